// Menus and legends. Names go in as text nodes, so none is ever read as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fillSelect(select, names, chosen) {
  select.replaceChildren(...names.map((name, k) => new Option(name, k, false, name === chosen)));
}

// Plotly's own legend covers a small plot, and forgets an entry that has nothing to draw.
// `hidden` is the set of hidden names, which outlives the entries.
function showLegend(legend, entries, hidden, changed) {
  const focused = [...legend.children].indexOf(document.activeElement);
  const buttons = entries.map(({name, mark = "■", colour, detail = ""}) => {
    const onclick = () => {
      if (!hidden.delete(name)) hidden.add(name);
      changed();
    };
    const swatch = element("span", {className: "mark", ariaHidden: true, style: `color: ${colour}`}, mark);
    return element("button", {onclick, ariaPressed: !hidden.has(name)}, swatch, element("span", {}, name), element("small", {}, detail));
  });
  if (entries.length > 4) {
    const hiding = entries.every(({name}) => !hidden.has(name));
    const onclick = () => {
      for (const {name} of entries) hidden[hiding ? "add" : "delete"](name);
      changed();
    };
    buttons.unshift(element("button", {onclick}, hiding ? "Hide all" : "Show all"));
  }
  legend.replaceChildren(...buttons);
  buttons[focused]?.focus({preventScroll: true});
}
