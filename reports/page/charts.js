// The report's charts. Each names its menus, and draws the shown methods for the places chosen in them.

const SHARE = {range: [0, 1.02]};
const DASHES = ["solid", "dash", "dot", "dashdot"];
const DIAGNOSED = ["IoU 0.25"];

const named = (method) => ({name: asText(method.name), marker: {color: method.colour}, line: {color: method.colour, width: 2}});
// Zooming changes an axis's range in place, so each axis gets its own copy.
const axis = (title, more) => ({title: {text: title, standoff: 8}, automargin: true, gridcolor: "#e8ecf0", zerolinecolor: "#c9d1d9", ...structuredClone(more)});
const loggedFigures = (board) => [...new Set(["loss", ...board.methods.flatMap((method) => method.training.flatMap(Object.keys))])];

function bars(methods, names, valuesOf, title, more) {
  return {
    traces: methods.map((method) => ({type: "bar", x: names.map(asText), y: valuesOf(method), ...named(method)})),
    layout: {xaxis: axis("", {type: "category", dtick: 1}), yaxis: axis(title, more), bargap: 0.3},
    leastWidth: 60 + names.length * Math.max(24, 8 * methods.length),
    height: names.length > 8 ? 400 : 320,
  };
}

// Returns a trace for each stage of a run that logged the figure, after the steps of earlier stages.
function stageTraces(method, run, figure) {
  const stages = Object.keys(run.loss ?? {}), lengths = stages.map((stage) => run.loss[stage][0].at(-1));
  return Object.entries(run[figure] ?? {}).map(([stage, [steps, y]]) => {
    const place = Math.max(stages.indexOf(stage), 0), start = sum(lengths.slice(0, place));
    return {
      x: steps.map((step) => start + step), y, text: asText(stage), ...named(method), showlegend: false,
      mode: steps.length < 10 ? "lines+markers" : "lines", line: {color: method.colour, width: 2, dash: DASHES[place % DASHES.length]},
      meta: stages.length > 1 ? `stage ${place + 1}: ${asText(stage)}` : "",
    };
  });
}

function trainingChart(methods, figure) {
  const runs = methods.map((method) => method.training.map((run) => stageTraces(method, run, figure)));
  const traces = runs.flat(2), firstSeeds = runs.map(([first]) => first).filter((stages) => stages.length);
  for (const [first] of firstSeeds) first.showlegend = true;
  const logarithmic = figure === "loss" && traces.every((trace) => trace.y.every((value) => value > 0));
  const annotations = firstSeeds.flat().filter((trace) => trace.meta).map(({x, y, meta, line}) => ({
    x: x[0], y: logarithmic ? Math.log10(y[0]) : y[0], text: meta, font: {color: line.color, size: 12}, bgcolor: "#ffffffcc",
    xanchor: "left", ax: 12, ay: -12, arrowhead: 0, arrowwidth: 1, arrowcolor: line.color,
  }));
  const yaxis = logarithmic ? axis("loss (log scale)", {type: "log", dtick: "D2", tickformat: "~g"}) : axis(asText(figure));
  return {traces, layout: {xaxis: axis("training step"), yaxis, annotations}, leastWidth: annotations.length ? 600 : 0};
}

const CHARTS = {
  classes: {
    menus: (board) => ({IoU: DATA.ious, Classes: pageNames(board.classes.length)}),
    draw: (board, methods, t, page) => bars(methods, onPage(board.classes, page), (method) => onPage(method.aps[DATA.ious[t]], page), "AP", SHARE),
    tabulate: (board, methods, t) => [
      [`AP@${DATA.ious[t]}`, ...methods.map((method) => method.name)],
      board.classes.map((name, k) => [name, ...methods.map((method) => fixed(method.aps[DATA.ious[t]][k], 3, "n/a"))]),
    ],
  },
  curves: {
    menus: (board) => ({IoU: DATA.ious, Class: ["mean of all", ...board.classes]}),
    draw: (board, methods, t, c) => ({
      traces: methods.map((method) => ({x: DATA.recalls, y: method.curves[DATA.ious[t]][c], mode: "lines", ...named(method)})),
      layout: {xaxis: axis("recall", SHARE), yaxis: axis("precision", SHARE)},
    }),
  },
  latency: {
    facts: DIAGNOSED,
    draw(board, methods) {
      const traces = methods.filter((method) => method.costs.latency_ms !== null).map((method) => {
        const [low, high] = method.interval ?? [method.mean, method.mean];
        return {
          x: [method.costs.latency_ms], y: [method.mean], text: asText(method.costs.hardware), mode: "markers", ...named(method),
          error_y: {array: [high - method.mean], arrayminus: [method.mean - low], color: method.colour}, marker: {color: method.colour, size: 11},
        };
      });
      const slowest = Math.max(0, ...traces.map((trace) => trace.x[0]));
      return {traces, layout: {xaxis: axis("latency per scene, ms", {range: [0, slowest * 1.15]}), yaxis: axis("mAP@0.25")}};
    },
  },
  training: {
    menus: (board) => ({Measure: loggedFigures(board)}),
    draw: (board, methods, f) => trainingChart(methods, loggedFigures(board)[f]),
  },
  errors: {
    facts: DIAGNOSED,
    draw: (board, methods) => bars(methods, Object.keys(board.methods[0].errors).map(errorName), (method) => Object.values(method.errors), "mAP lost", {rangemode: "tozero"}),
  },
  sizes: {
    facts: DIAGNOSED,
    draw: (board, methods) => bars(methods, Object.keys(board.methods[0].sizes), (method) => Object.values(method.sizes), "mAP", SHARE),
  },
  confusion: {
    facts: [...DIAGNOSED, "% of each true class"],
    menus: (board) => ({Method: board.methods.map((method) => method.name), Classes: pageNames(board.classes.length, ", most errors first")}),
    draw: (board, methods, m, page) => confusionChart(board.classes, board.methods[m], page),
  },
  calibration: {
    facts: DIAGNOSED,
    draw: (board, methods) => ({
      traces: methods.filter((method) => method.calibration.length).map((method) => ({
        x: method.calibration.map((bin) => bin[0]), y: method.calibration.map((bin) => bin[1]),
        text: method.calibration.map((bin) => `${bin[2]} detections`), mode: "lines+markers", ...named(method),
      })),
      layout: {
        xaxis: axis("score", SHARE), yaxis: axis("share that is right", SHARE),
        shapes: [{type: "line", x0: 0, y0: 0, x1: 1, y1: 1, line: {color: "#9aa5b1", dash: "dot", width: 1}}],
      },
    }),
  },
};
