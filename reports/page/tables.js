// Tables that scripts fill, and the button that copies any table.

const fixed = (value, digits, missing = "") => value?.toFixed(digits) ?? missing;

// The columns from `firstNumber` on are set flush right.
function fillTable(table, header, rows, firstNumber) {
  const line = (tag, texts) => element("tr", {}, ...texts.map((text, k) => {
    const cell = element(tag, {className: k < firstNumber ? "" : "number"}, text);
    cell.dataset.column = header[k];
    return cell;
  }));
  const body = element("tbody");
  for (const row of rows) body.append(line("td", row));
  table.replaceChildren(element("thead", {}, line("th", header)), body);
}

function tabSeparated(table) {
  // A spreadsheet would run a name such as "=1+1" as a formula.
  const inert = (text) => (/^[=@"]|^[+-](?![\d.]+( |$))/.test(text) ? `'${text}` : text);
  const cellText = (cell) => inert(cell.textContent.replace(/\s+/g, " ").trim());
  return Array.from(table.rows, (row) => `${Array.from(row.cells, cellText).join("\t")}\n`).join("");
}

for (const button of document.querySelectorAll(".copy")) {
  const table = button.closest(".table").querySelector("table");
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(tabSeparated(table));
      button.textContent = "Copied";
    } catch {
      // A page in a frame or served over plain HTTP may not write to the clipboard.
      getSelection().selectAllChildren(table);
      button.textContent = "Selected: now copy it";
    }
  };
}
