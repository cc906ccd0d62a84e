const colour = (k) => PALETTE[k % PALETTE.length];
const named = (method, k) => ({name: asText(method.name), legendgroup: k, marker: {color: colour(k)}, line: {color: colour(k), width: 2}});
const axis = (title, more) => ({title: {text: title, standoff: 8}, automargin: true, gridcolor: "#e8ecf0", zerolinecolor: "#c9d1d9", ...more});
const SHARE = {range: [0, 1.02]};
const THRESHOLDS = ["0.25", "0.5"];

function bars(board, pick, title, more) {
  const traces = board.methods.map((method, k) => {
    const [names, y] = pick(method);
    return {type: "bar", x: names.map(asText), y, ...named(method, k)};
  });
  return [traces, {xaxis: axis("", {type: "category"}), yaxis: axis(title, more), bargap: 0.3}];
}

const columns = (figures) => [Object.keys(figures), Object.values(figures)];
const loggedFigures = (board) => [...new Set(["loss", ...board.methods.flatMap((method) => method.training.flatMap(Object.keys))])];

// Each chart gives the choices of its menus, and draws itself for the chosen places in them.
const CHARTS = {
  classes: {
    choices: () => [THRESHOLDS],
    draw: (board, t) => bars(board, (method) => [board.classes, method.aps[THRESHOLDS[t]]], "AP", SHARE),
  },
  curves: {
    choices: (board) => [THRESHOLDS, ["mean of all", ...board.classes]],
    draw: (board, t, c) => [
      board.methods.map((method, k) => ({x: DATA.recalls, y: method.curves[THRESHOLDS[t]][c], mode: "lines", ...named(method, k)})),
      {xaxis: axis("recall", SHARE), yaxis: axis("precision", SHARE)},
    ],
  },
  latency: {
    draw(board) {
      const traces = board.methods.map((method, k) => {
        const [low, high] = method.interval ?? [method.mean, method.mean];
        const error_y = {array: [high - method.mean], arrayminus: [method.mean - low], color: colour(k)};
        const text = asText(method.costs.hardware);
        return {x: [method.costs.latency_ms], y: [method.mean], error_y, text, mode: "markers", ...named(method, k), marker: {color: colour(k), size: 11}};
      });
      const timed = traces.filter((trace) => trace.x[0] !== null);
      const slowest = Math.max(...timed.map((trace) => trace.x[0]));
      return [timed, {xaxis: axis("ms a scene", {range: [0, slowest * 1.15]}), yaxis: axis("mAP@0.25")}];
    },
  },
  training: {
    choices: (board) => [loggedFigures(board)],
    draw(board, f) {
      const figure = loggedFigures(board)[f];
      const traces = board.methods.flatMap((method, k) => method.training.flatMap((run, seed) => {
        const starts = {};
        Object.entries(run.loss ?? {}).reduce((start, [stage, [steps]]) => (starts[stage] = start) + steps.at(-1), 0);
        return Object.entries(run[figure] ?? {}).map(([stage, [steps, y]], place) => ({
          x: steps.map((step) => step + (starts[stage] ?? 0)), y, text: asText(stage), ...named(method, k),
          mode: steps.length < 10 ? "lines+markers" : "lines", opacity: 0.8, showlegend: seed + place === 0,
        }));
      }));
      const positive = traces.every((trace) => trace.y.every((value) => value > 0));
      return [traces, {xaxis: axis("step"), yaxis: axis(asText(figure), figure === "loss" && positive ? {type: "log", dtick: "D2", tickformat: "~g"} : {})}];
    },
  },
  errors: {draw: (board) => bars(board, (method) => columns(method.errors), "mAP lost", {rangemode: "tozero"})},
  sizes: {draw: (board) => bars(board, (method) => columns(method.sizes), "mAP", SHARE)},
  confusion: {
    choices: (board) => [board.methods.map((method) => method.name)],
    draw(board, m) {
      const names = board.classes.map(asText);
      const z = board.methods[m].confusion.map((row) => row.map((count) => (count ? count / row.reduce((a, b) => a + b) : null)));
      const trace = {
        type: "heatmap", z, x: [...names, "(none)"], y: names, zmin: 0, zmax: 1, showscale: false, xgap: 1, ygap: 1,
        colorscale: [[0, "#f5f7fa"], [1, colour(m)]], hoverongaps: false, hovertemplate: "%{y} taken for %{x}: %{z:.1%}<extra></extra>",
        text: z.map((row) => row.map((share) => (share >= 0.005 ? Math.round(100 * share) : ""))), texttemplate: "%{text}",
      };
      const side = {type: "category", showgrid: false, dtick: 1};
      return [[trace], {xaxis: axis("detected as, %", side), yaxis: axis("true class", {...side, autorange: "reversed"}), showlegend: false}];
    },
  },
  calibration: {
    draw: (board) => [
      board.methods.filter((method) => method.calibration.length).map((method) => ({
        x: method.calibration.map((bin) => bin[0]), y: method.calibration.map((bin) => bin[1]),
        text: method.calibration.map((bin) => `${bin[2]} detections`), mode: "lines+markers", ...named(method, board.methods.indexOf(method)),
      })),
      {
        xaxis: axis("score", SHARE), yaxis: axis("share right", SHARE),
        shapes: [{type: "line", x0: 0, y0: 0, x1: 1, y1: 1, line: {color: "#9aa5b1", dash: "dot", width: 1}}],
      },
    ],
  },
};

function showChart(figure, board) {
  const chart = CHARTS[figure.dataset.chart], menus = [...figure.querySelectorAll("select")];
  function draw() {
    const [traces, layout] = chart.draw(board, ...menus.map((menu) => Number(menu.value)));
    figure.hidden = traces.length === 0;
    if (figure.hidden) return;
    const legend = {orientation: "h", x: 0, y: 1.02, yanchor: "bottom"};
    Plotly.react(figure.querySelector(".plot"), traces, {font: FONT, margin: {l: 8, r: 8, t: 8, b: 8}, showlegend: true, legend, ...layout}, {...PLOT, displayModeBar: false});
  }
  chart.choices?.(board).forEach((names, k) => fillSelect(menus[k], names));
  for (const menu of menus) menu.onchange = draw;
  draw();
}

document.querySelectorAll(".board").forEach((section, k) => {
  for (const figure of section.querySelectorAll("figure")) showChart(figure, DATA.boards[k]);
});
if (DATA.scenes.length) showScenes(DATA.scenes);
