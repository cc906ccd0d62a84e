// Puts each chart in its figure, with its menus, legend and buttons.

// On a touch screen, a swipe over a chart must scroll the page.
const DRAG = matchMedia("(any-pointer: coarse)").matches ? false : "zoom";

// Returns a function that draws the figure anew. A board's figures share `hidden`.
function prepareFigure(figure, board, hidden, redrawAll) {
  const chart = CHARTS[figure.dataset.chart], plot = figure.querySelector(".plot");
  const menus = Object.entries(chart.menus?.(board) ?? {}).map(([name, choices]) => {
    const menu = element("select", {name, onchange: draw});
    fillSelect(menu, choices);
    figure.querySelector(".controls").append(element("label", {hidden: choices.length < 2}, name, menu));
    return menu;
  });
  const shown = () => board.methods.filter((method) => !hidden.has(method.name));
  const choices = () => menus.map((menu) => Number(menu.value));
  const drawing = (methods) => chart.draw(board, methods, ...choices());

  function draw() {
    const {traces, layout, leastWidth = 0, height = 320} = drawing(shown());
    Object.assign(plot.style, {minWidth: `${leastWidth}px`, height: `${height}px`});
    const size = {width: plot.clientWidth, height, margin: {l: 8, r: 8, t: 16, b: 8}};
    Plotly.react(plot, traces, {font: FONT, dragmode: DRAG, uirevision: `at ${choices()}`, ...layout, ...size, showlegend: false}, {...PLOT, responsive: false, displayModeBar: false});
    if (layout.showlegend !== false) showLegend(figure.querySelector(".legend"), board.methods, hidden, redrawAll);
    if (chart.tabulate) fillTable(figure.querySelector("table"), ...chart.tabulate(board, shown(), ...choices()), 1);
  }

  function save(format) {
    const {traces, layout, leastWidth, height} = drawing(shown());
    const facts = [board.title, ...menus.map((menu) => `${menu.name}: ${menu.selectedOptions[0].text}`), ...(chart.facts ?? [])];
    // The reader may have zoomed in.
    for (const name of ["xaxis", "yaxis"]) layout[name] = structuredClone(plot.layout[name]);
    savePicture(format, traces, {font: FONT, ...layout, width: leastWidth, height}, figure.querySelector("h3").textContent, facts);
  }

  for (const button of figure.querySelectorAll("[data-format]")) button.onclick = () => save(button.dataset.format);
  figure.hidden = drawing(board.methods).traces.length === 0;
  return () => figure.hidden || draw();
}

function showBoard(section, board) {
  board.methods.forEach((method, k) => (method.colour = colour(k)));
  const hidden = new Set(), redrawAll = () => draws.forEach((draw) => draw());
  const draws = Array.from(section.querySelectorAll("figure"), (figure) => prepareFigure(figure, board, hidden, redrawAll));
  let width;
  const fit = () => {
    if (width === section.clientWidth) return;
    width = section.clientWidth;
    redrawAll();
  };
  addEventListener("resize", fit);
  fit();
}

document.querySelectorAll(".board").forEach((section, k) => showBoard(section, DATA.boards[k]));
if (DATA.scenes.length) showScenes(DATA.scenes);
