const PALETTE = {{ palette | tojson }};
const EDGES = [[0, 1], [2, 3], [4, 5], [6, 7], [0, 2], [1, 3], [4, 6], [5, 7], [0, 4], [1, 5], [2, 6], [3, 7]];
const FONT = {family: "system-ui, sans-serif", size: 13, color: "#1f2933"};
// Plotly's own choice of buttons has one that uploads the scene to its cloud.
const BUTTONS = [["toImage"], ["zoom3d", "pan3d", "orbitRotation", "tableRotation"], ["resetCameraLastSave3d"]];
const PLOT = {responsive: true, displayModeBar: "hover", displaylogo: false, showSendToCloud: false};

const byId = (id) => document.getElementById(id);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
// Plotly reads markup in its labels.
const asText = (name) => name.replace(/[&<>%]/g, (c) => `&#${c.charCodeAt(0)};`);

function fillSelect(select, names) {
  const chosen = select.selectedOptions[0]?.text;
  select.replaceChildren(...names.map((name, k) => new Option(name, k, false, name === chosen)));
}

function pointTrace(scene, colouring, ceiling) {
  const xyz = unpack(scene.points, Uint16Array);
  const at = (i, axis) => scene.low[axis] + xyz[3 * i + axis] * scene.step;
  const rows = [...Array(xyz.length / 3).keys()].filter((i) => at(i, 2) <= ceiling);
  const marker = {size: 1.15};
  if (colouring.rgb) {
    // Paler than the scan, so that boxes stand out.
    const rgb = unpack(colouring.rgb, Uint8Array).map((value) => 70 + 0.65 * value);
    marker.color = rows.map((i) => `rgb(${rgb[3 * i]},${rgb[3 * i + 1]},${rgb[3 * i + 2]})`);
  } else if (colouring.values) {
    const values = unpack(colouring.values, Uint8Array);
    Object.assign(marker, {
      color: rows.map((i) => (values[i] / 255) * colouring.top),
      colorscale: [[0, "#d9dee3"], [0.3, "#f2b134"], [1, "#b2182b"]],
      cmin: 0, cmax: colouring.top, colorbar: {len: 0.4, thickness: 12, x: 0, y: 0.25},
    });
  } else {
    Object.assign(marker, {color: rows.map((i) => at(i, 2)), colorscale: [[0, "#c9d1d9"], [1, "#364350"]]});
  }
  const [x, y, z] = [0, 1, 2].map((axis) => rows.map((i) => at(i, axis)));
  return {type: "scatter3d", mode: "markers", x, y, z, marker, hoverinfo: "skip", showlegend: false};
}

function isShown(box, leastScore) {
  if (leastScore === null) return box.listed;
  return box.score === null || leastScore === 0 || (box.best && box.score >= leastScore);
}

function boxTrace(layer, leastScore) {
  const trace = {x: [], y: [], z: [], text: []};
  let shown = 0;
  for (const box of layer.boxes.filter((box) => isShown(box, leastScore))) {
    const label = asText(box.label) + (box.score === null ? "" : ` ${box.score.toFixed(2)}`);
    for (const corner of EDGES.flatMap(([a, b]) => [box.corners[a], box.corners[b], [null, null, null]])) {
      ["x", "y", "z"].forEach((axis, k) => trace[axis].push(corner[k]));
      trace.text.push(label);
    }
    shown += 1;
  }
  const line = {width: layer.truth ? 3 : 5, color: layer.truth ? "#111" : PALETTE[layer.colour % PALETTE.length]};
  return {type: "scatter3d", mode: "lines", ...trace, line, name: `${asText(layer.name)} (${shown})`, hoverinfo: "text"};
}

function showScenes(scenes) {
  const current = () => scenes[byId("scene").value];
  function draw() {
    const scene = current(), height = Number(byId("height").value);
    const score = byId("by-class").checked ? null : Number(byId("score").value);
    byId("height-shown").value = `${height.toFixed(1)} m`;
    byId("score-shown").value = score?.toFixed(2) ?? "";
    const traces = [
      pointTrace(scene, scene.colourings[byId("colouring").value], scene.floor + height),
      ...scene.layers.map((layer) => boxTrace(layer, score)),
    ];
    const hidden = {visible: false};
    Plotly.react("view", traces, {
      font: FONT, margin: {l: 0, r: 0, t: 0, b: 0}, uirevision: byId("scene").value, showlegend: true,
      legend: {x: 1, xanchor: "right", y: 0.92, bgcolor: "rgba(255,255,255,0.8)"},
      scene: {aspectmode: "data", xaxis: hidden, yaxis: hidden, zaxis: hidden, camera: {eye: {x: 0.5, y: -1.1, z: 2.0}, center: {x: 0, y: -0.12, z: -0.1}}},
    }, {...PLOT, modeBarButtons: BUTTONS});
  }
  function open() {
    const scene = current();
    fillSelect(byId("colouring"), scene.colourings.map((each) => each.name));
    Object.assign(byId("height"), {max: scene.height, value: scene.cut});
    draw();
  }
  fillSelect(byId("scene"), scenes.map((scene) => scene.name));
  byId("score").value = DATA.least_score ?? 0.35;
  byId("by-class").checked = DATA.least_score === null;
  byId("score").oninput = () => (byId("by-class").checked = false);
  byId("scene").onchange = open;
  for (const id of ["colouring", "height", "score", "by-class"]) byId(id).onchange = draw;
  open();
}
