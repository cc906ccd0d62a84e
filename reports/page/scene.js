// A scene's points and boxes as Plotly's traces.

const EDGES = [[0, 1], [2, 3], [4, 5], [6, 7], [0, 2], [1, 3], [4, 6], [5, 7], [0, 4], [1, 5], [2, 6], [3, 7]];
const GAP = [null, null, null];
// How many dashes an edge has, and the share of the edge that they cover.
const STROKES = {solid: [1, 1], dash: [3, 0.75], dot: [7, 0.55]};
const MARK_HEIGHT = 0.25;

const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
const byAxis = (make) => ({x: make(0), y: make(1), z: make(2)});
const traceOf = (points, more) => ({type: "scatter3d", showlegend: false, ...byAxis((axis) => points.map((point) => point[axis])), ...more});

function pointTrace(scene, colouring, ceiling) {
  const xyz = unpack(scene.points, Uint16Array);
  const at = (i, axis) => scene.low[axis] + xyz[3 * i + axis] * scene.step;
  const rows = [...Array(xyz.length / 3).keys()].filter((i) => at(i, 2) <= ceiling);
  // Translucent, so that a box shows behind a wall.
  const marker = {size: 1.15, opacity: 0.45};
  if (colouring.rgb) {
    const rgb = unpack(colouring.rgb, Uint8Array).map((value) => 50 + 0.7 * value);
    marker.color = rows.map((i) => `rgb(${rgb[3 * i]},${rgb[3 * i + 1]},${rgb[3 * i + 2]})`);
  } else if (colouring.values) {
    const values = unpack(colouring.values, Uint8Array);
    Object.assign(marker, {
      color: rows.map((i) => (values[i] / 255) * colouring.top),
      colorscale: [[0, "#d9dee3"], [0.3, "#f2b134"], [1, "#b2182b"]],
      opacity: 1, cmin: 0, cmax: colouring.top, colorbar: {len: 0.4, thickness: 12, x: 0, y: 0.25},
    });
  } else {
    Object.assign(marker, {color: rows.map((i) => at(i, 2)), colorscale: [[0, "#c9d1d9"], [1, "#364350"]]});
  }
  return traceOf([], {mode: "markers", ...byAxis((axis) => rows.map((i) => at(i, axis))), marker, hoverinfo: "skip"});
}

const between = (from, to, share) => from.map((value, axis) => (1 - share) * value + share * to[axis]);

// Plotly's own dashes are so long in 3D that a chair's box falls apart.
function outline({corners}, dash) {
  const [count, covered] = STROKES[dash], length = covered / count;
  const starts = Array.from({length: count}, (_, k) => k && (k * (1 - length)) / (count - 1));
  return EDGES.flatMap(([a, b]) => starts.flatMap((start) => [between(corners[a], corners[b], start), between(corners[a], corners[b], start + length), GAP]));
}

// Drawn as lines across the box's top, since Plotly's "x" marker is faint in most fonts.
const cross = ({corners}) => [[1, 7], [3, 5]].flatMap(([a, b]) => [between(corners[a], corners[b], 0.2), between(corners[a], corners[b], 0.8), GAP]);

function outlineTrace(name, rows, {width, dash = "solid", symbol}, colourOf, describe) {
  const outlines = rows.map(({box}) => [...outline(box, dash), ...(symbol === "x" ? cross(box) : [])]);
  const atEachEnd = (value) => rows.flatMap((row, k) => Array(outlines[k].length).fill(value(row)));
  return traceOf(outlines.flat(), {name, mode: "lines", line: {width, color: atEachEnd(colourOf)}, text: atEachEnd(describe), hoverinfo: "text"});
}

// Each method has its own place above a box, so that its mark does not hide the others'.
function markPlace(scene, {layer, box}) {
  const along = scene.by_class ? 0.5 : (scene.layers.indexOf(layer) + 1) / (scene.layers.length + 1);
  const [x, y, z] = between(box.corners[1], box.corners[7], along);
  return [x, y, z + MARK_HEIGHT];
}

// A few traces hold all boxes, since Plotly slows down with a trace for each of 200 classes.
function boxTraces(scene, rows, colourOf) {
  const columns = Object.entries(columnsOf(scene));
  const describe = (row) => columns.filter(([, text]) => text(row)).map(([name, text]) => `${name}: ${asText(text(row))}`).join("<br>");
  return [...Map.groupBy(rows, (row) => row.verdict)].flatMap(([verdict, own]) => {
    const style = VERDICTS[verdict ?? "right"];
    const outlines = outlineTrace(verdict ?? "boxes", own, style, colourOf, describe);
    if (verdict !== "missed") return outlines;
    const marker = {symbol: style.symbol, size: 6, color: own.map(colourOf)};
    return [outlines, traceOf(own.map((row) => markPlace(scene, row)), {name: "missed marks", mode: "markers", marker, text: own.map(describe), hoverinfo: "text"})];
  });
}

function highlightTrace(row) {
  return outlineTrace("chosen", [row], {width: 14}, () => "#ffc400", () => asText(row.box.label));
}

const firstCamera = () => ({eye: {x: 0.55, y: -1.3, z: 2.2}, center: {x: 0, y: 0, z: -0.2}, up: {x: 0, y: 0, z: 1}});

// Fixed ranges keep the room still while points and boxes come and go. Its points set the scale.
function sceneLayout(scene, shape) {
  const xyz = unpack(scene.points, Uint16Array), halves = [0, 0, 0];
  xyz.forEach((value, i) => (halves[i % 3] = Math.max(halves[i % 3], (value * scene.step) / 2)));
  const centre = halves.map((half, axis) => scene.low[axis] + half);
  const corners = [scene.truth ?? [], ...scene.layers.map((layer) => layer.boxes)].flat().flatMap((box) => box.corners);
  const reach = halves.map((half, axis) => MARK_HEIGHT + 0.1 + corners.reduce((most, corner) => Math.max(most, Math.abs(corner[axis] - centre[axis])), half));
  const scale = (2 * Math.min(shape, 1.05)) / Math.max(Math.hypot(...halves), 0.5);
  const {x, y, z} = byAxis((axis) => ({visible: false, range: [centre[axis] - reach[axis], centre[axis] + reach[axis]]}));
  return {
    xaxis: x, yaxis: y, zaxis: z, aspectmode: "manual", aspectratio: byAxis((axis) => reach[axis] * scale),
    camera: firstCamera(),
  };
}

function legendTrace(name, colour, {width, dash, symbol} = VERDICTS.right) {
  const mode = symbol ? "lines+markers" : "lines";
  return traceOf([GAP], {name: asText(name), showlegend: true, mode, line: {width: width / 2, dash, color: colour}, marker: {symbol, size: 11, color: colour}});
}
