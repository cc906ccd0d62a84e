// The confusion matrix. Of many classes, it shows one page of rows at a time.

const CLASSES_A_PAGE = 20;
const FOREIGN_COLUMNS = 8;
const CELL = 28;

const sum = (values) => values.reduce((a, b) => a + b, 0);
const onPage = (items, page) => items.slice(page * CLASSES_A_PAGE, (page + 1) * CLASSES_A_PAGE);

function pageNames(count, order = "") {
  if (count <= CLASSES_A_PAGE) return ["all"];
  const starts = Array.from({length: Math.ceil(count / CLASSES_A_PAGE)}, (_, page) => page * CLASSES_A_PAGE);
  return starts.map((start) => `${start + 1} to ${Math.min(start + CLASSES_A_PAGE, count)} of ${count}${order}`);
}

// Returns the classes of a page's rows and columns: the most often mistaken, and what they pass for.
function confusedClasses(counts, page) {
  const all = [...counts.keys()];
  if (all.length <= CLASSES_A_PAGE) return [all, all];
  const most = (classes, count) => classes.toSorted((a, b) => count(b) - count(a));
  const rows = onPage(most(all, (k) => (sum(counts[k]) ? sum(counts[k]) - counts[k][k] : -1)), page);
  const taken = (k) => sum(rows.map((row) => counts[row][k]));
  const foreign = most(all.filter((k) => !rows.includes(k) && taken(k)), taken).slice(0, FOREIGN_COLUMNS);
  return [rows, [...rows, ...foreign]];
}

function confusionChart(classes, method, page) {
  const counts = method.confusion, [rows, columns] = confusedClasses(counts, page);
  const partial = columns.length < classes.length;
  const z = rows.map((row) => {
    const listed = columns.map((k) => counts[row][k]), missed = counts[row].at(-1), total = sum(counts[row]);
    return [...listed, ...(partial ? [total - sum(listed) - missed] : []), missed].map((count) => (total ? count / total : null));
  });
  const x = [...columns.map((k) => classes[k]), ...(partial ? ["(another class)"] : []), "(not detected)"].map(asText);
  const y = rows.map((k) => asText(classes[k]));
  const trace = {
    type: "heatmap", z, x, y, zmin: 0, zmax: 1, showscale: false, xgap: 1, ygap: 1, colorscale: [[0, "#f0f3f7"], [1, `${method.colour}99`]],
    hoverongaps: false, hovertemplate: "%{y} taken for %{x}: %{z:.1%}<extra></extra>", texttemplate: "%{text}", textfont: {size: 12, color: INK},
    text: z.map((row) => row.map((share) => (share >= 0.005 ? Math.round(100 * share) : ""))),
  };
  const side = {type: "category", showgrid: false, dtick: 1}, labels = 50 + 7 * Math.max(...y.map((name) => name.length));
  return {
    traces: [trace],
    layout: {xaxis: axis("detected as", {...side, tickangle: -45}), yaxis: axis("true class", {...side, autorange: "reversed"}), showlegend: false},
    leastWidth: labels + CELL * x.length,
    height: Math.max(340, labels + 30 + CELL * y.length),
  };
}
