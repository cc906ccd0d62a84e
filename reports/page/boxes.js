// Which boxes show, and with which verdict. The matching itself comes from the evaluator.

const VERDICTS = {
  right: {mark: "──", colour: "#007a5a", width: 5},
  false: {mark: "✕ ╌╌", colour: "#d7191c", width: 5, dash: "dash", symbol: "x"},
  missed: {mark: "◆ ┈┈", colour: "#7b3294", width: 6, dash: "dot", symbol: "diamond"},
  "ground truth": {mark: "──", colour: INK, width: 2},
};

// As `Layer.shown`: a `leastScore` of null stands for each class's own threshold.
function isShown(box, leastScore) {
  if (leastScore === null) return box.listed;
  return box.score === null || leastScore === 0 || (box.distinct && box.score >= leastScore);
}

// Returns a row for each of the layer's shown boxes, and for each object that they miss.
function layerRows(scene, layer, leastScore, threshold) {
  const found = layer.boxes.filter((box) => isShown(box, leastScore)).map((box) => {
    const {nearest, iou, errors} = leastScore === 0 ? box.all : box.distinct;
    const error = errors[threshold];
    return {layer, box, nearest, iou, error, verdict: scene.truth && (error ? "false" : "right")};
  });
  const byObject = Map.groupBy(found, (row) => row.nearest);
  const missed = (scene.truth ?? []).flatMap((box, k) => {
    const near = byObject.get(k) ?? [];
    if ((scene.by_class && box.label !== layer.name) || near.some((row) => row.verdict === "right")) return [];
    return {layer, box, iou: near.length ? Math.max(...near.map((row) => row.iou)) : null, verdict: "missed"};
  });
  return [...found, ...missed];
}

function tally(scene, rows) {
  if (!scene.truth) return `${rows.length}`;
  return ["right", "false", "missed"].map((verdict) => `${rows.filter((row) => row.verdict === verdict).length} ${verdict}`).join(", ");
}

function errorsFirst(rows) {
  const place = (row) => ["false", "missed", "right"].indexOf(row.verdict);
  return rows.toSorted((a, b) => place(a) - place(b) || b.box.score - a.box.score);
}

// The text of a row, by the name of each column that the scene has.
function columnsOf(scene) {
  return {
    ...(scene.truth && {verdict: (row) => (row.error ? `false: ${errorName(row.error)}` : row.verdict)}),
    ...(!scene.by_class && scene.layers.length > 1 && {method: (row) => row.layer?.name ?? ""}),
    class: (row) => row.box.label,
    score: (row) => fixed(row.box.score, 2),
    ...(scene.truth && {IoU: (row) => fixed(row.iou, 3)}),
    size: (row) => row.box.size.map((side) => side.toFixed(2)).join(" × "),
  };
}
