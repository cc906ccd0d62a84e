// The 3D view, with its controls, legends and list of boxes.

// Plotly's own reset would also bring back the first scene's proportions.
const RESET = {name: "Reset the camera", icon: Plotly.Icons.home, click: (view) => Plotly.relayout(view, {"scene.camera": firstCamera()})};
// Plotly's own choice of buttons has one that uploads the scene to its cloud.
const BUTTONS = [["zoom3d", "pan3d", "orbitRotation", "tableRotation"], [RESET]];
// The points take long to draw, so they wait for a slider to rest.
const REST_MS = 120;

function showScenes(scenes) {
  const view = byId("view");
  // What the reader chose, which outlives the scene.
  const chosen = {score: DATA.least_score ?? 0.35, height: null, colouring: null, row: null, hiddenLayers: new Set(), hiddenVerdicts: new Set()};
  let scene, drawn, timer;

  const leastScore = () => (byId("by-class").checked ? null : chosen.score);
  const height = () => Math.min(chosen.height ?? scene.cut, scene.height);
  const iou = () => DATA.ious[byId("iou").value];
  const byVerdict = () => scene.truth && byId("box-colouring").value === "0";
  const isVisible = ({name}) => !chosen.hiddenLayers.has(name);
  const isChosen = (row) => row.box === chosen.row?.box && row.layer === chosen.row.layer;

  function update() {
    byId("height-shown").value = `${height().toFixed(1)} m`;
    byId("score-shown").value = fixed(leastScore(), 2);
    const byLayer = scene.layers.map((layer) => layerRows(scene, layer, leastScore(), iou()));
    const objects = (scene.truth ?? []).filter((box) => !scene.by_class || isVisible({name: box.label}));
    const rows = [...byLayer.flat().filter((row) => isVisible(row.layer)), ...objects.map((box) => ({box, verdict: "ground truth"}))];
    showLegends(byLayer, rows);
    drawn = rows.filter((row) => !chosen.hiddenVerdicts.has(row.verdict));
    showList(errorsFirst(drawn.filter((row) => row.layer)));
    drawSoon();
  }

  function showLegends(byLayer, rows) {
    const layers = scene.layers.map(({name, colour: k}, place) => ({name, mark: byVerdict() ? "" : "■", colour: colour(k), detail: tally(scene, byLayer[place])}));
    const verdicts = Object.entries(VERDICTS).map(([name, {mark, colour}]) => (
      {name, mark, colour: byVerdict() ? colour : INK, detail: rows.filter((row) => row.verdict === name).length}
    ));
    showLegend(byId("layers"), layers, chosen.hiddenLayers, update);
    showLegend(byId("verdicts"), verdicts, chosen.hiddenVerdicts, update);
  }

  function showList(rows) {
    const columns = columnsOf(scene), names = Object.keys(columns);
    fillTable(byId("boxes"), names, rows.map((row) => names.map((name) => columns[name](row))), names.indexOf("score"));
    const lines = [...byId("boxes").tBodies[0].rows];
    const markChosen = () => lines.forEach((line, k) => line.classList.toggle("chosen", isChosen(rows[k])));
    lines.forEach((line, k) => {
      line.tabIndex = 0;
      if (scene.truth) line.cells[0].style.color = VERDICTS[rows[k].verdict].colour;
      line.onkeydown = ({key}) => key === "Enter" && line.click();
      line.onclick = () => {
        chosen.row = isChosen(rows[k]) ? null : rows[k];
        markChosen();
        drawSoon();
      };
    });
    markChosen();
  }

  function traces() {
    const colourOf = (row) => (byVerdict() || !row.layer ? VERDICTS[row.verdict].colour : colour(row.layer.colour));
    // A solid outline would fill the gaps of a missed object's dotted one.
    const missed = new Set(drawn.filter((row) => row.verdict === "missed").map((row) => row.box));
    return [
      pointTrace(scene, scene.colourings[byId("colouring").value], scene.floor + height()),
      ...boxTraces(scene, drawn.filter((row) => row.layer || !missed.has(row.box)), colourOf),
      ...drawn.filter(isChosen).map(highlightTrace),
    ];
  }

  function drawSoon() {
    view.ariaBusy = true;
    clearTimeout(timer);
    const own = (timer = setTimeout(async () => {
      const layout = {font: FONT, margin: {l: 0, r: 0, t: 0, b: 0}, uirevision: "kept", scene: sceneLayout(scene, view.clientWidth / view.clientHeight)};
      await Plotly.react(view, traces(), layout, {...PLOT, displayModeBar: true, modeBarButtons: BUTTONS});
      view.ariaBusy = timer !== own;
    }, REST_MS));
  }

  function save() {
    const layers = byVerdict() ? [] : scene.layers.filter((layer) => drawn.some((row) => row.layer === layer));
    const verdicts = Object.entries(VERDICTS).filter(([name]) => drawn.some((row) => row.verdict === name));
    const legend = [
      ...verdicts.map(([name, style]) => legendTrace(name, byVerdict() ? style.colour : INK, style)),
      ...layers.map((layer) => legendTrace(layer.name, colour(layer.colour))),
    ];
    const facts = [
      ...(byVerdict() && !scene.by_class ? scene.layers.filter(isVisible).map((layer) => layer.name) : []),
      ...(scene.truth ? [`IoU ${iou()}`] : []),
      leastScore() === null ? "each class's own threshold" : `minimum score ${leastScore()}`,
    ];
    const layout = {font: FONT, height: 700, legend: {itemwidth: 60}, scene: {...sceneLayout(scene, 1), camera: structuredClone(view.layout.scene.camera)}};
    savePicture("png", [...traces(), ...legend], layout, scene.id, facts);
  }

  function open() {
    scene = scenes[byId("scene").value];
    const scores = scene.layers.flatMap((layer) => layer.boxes.flatMap((box) => box.score ?? []));
    for (const part of document.querySelectorAll(".judged")) part.hidden = !scene.truth;
    for (const part of document.querySelectorAll(".scored")) part.hidden = !scores.length;
    fillSelect(byId("colouring"), scene.colourings.map((each) => each.name), chosen.colouring);
    Object.assign(byId("height"), {max: scene.height, value: height()});
    Object.assign(byId("score"), {max: Math.ceil(scores.reduce((a, b) => Math.max(a, b), Math.max(1, chosen.score))), value: chosen.score});
    update();
  }

  const severalMethods = scenes.some((each) => !each.by_class && each.layers.length > 1);
  fillSelect(byId("scene"), scenes.map((each) => each.name));
  fillSelect(byId("iou"), DATA.ious);
  fillSelect(byId("box-colouring"), ["by verdict", scenes[0].by_class ? "by class" : "by method"], severalMethods && "by method");
  byId("by-class").checked = DATA.least_score === null;
  byId("scene").onchange = open;
  for (const id of ["box-colouring", "iou", "by-class"]) byId(id).onchange = update;
  byId("colouring").onchange = ({target}) => {
    chosen.colouring = target.selectedOptions[0].text;
    drawSoon();
  };
  byId("height").oninput = ({target}) => {
    chosen.height = target.valueAsNumber;
    update();
  };
  byId("score").oninput = ({target}) => {
    chosen.score = target.valueAsNumber;
    byId("by-class").checked = false;
    update();
  };
  byId("save-view").onclick = save;
  // Plotly notes the camera when a mouse button is released, but not when a finger is lifted.
  view.addEventListener("touchend", ({target}) => target.dispatchEvent(new MouseEvent("mouseup")), {capture: true});
  open();
}
