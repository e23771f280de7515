// Sorts, filters and pages the tables, and saves plots. Data only ever enters the page as text.
"use strict";

const PAGE_ROWS = 20;
const RULE = /([^\s<>=]+)\s*(<=|>=|<|>|=)\s*(\S+)/g;
const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": (a, b) => a === b,
};

const byId = (id) => document.getElementById(id);
const tables = JSON.parse(byId("data").textContent);
const collator = new Intl.Collator("en", { numeric: true });
const view = { table: null, sorted: [], rows: [], column: null, descending: false, start: 0 };

function make(tag, text, onclick) {
  return Object.assign(document.createElement(tag), { textContent: text, onclick: onclick ?? null });
}

const counted = (number) => number.toLocaleString("en");

function cellText(value) {
  if (typeof value !== "number") return value ?? "";
  if (Number.isInteger(value) && Math.abs(value) < 1e15) return String(value);
  const size = Math.abs(value);
  if (size >= 1e-3 && size < 1e3 && Number(value.toPrecision(2)) === value) return String(value);
  return size < 1e-3 || size >= 1e6 ? value.toExponential(2) : size >= 1e3 ? value.toFixed(0) : value.toPrecision(4);
}

// A rule on a column that the table has is a test. Every other word must be in one of the row's texts.
function testsOf(query, columns) {
  const tests = [];
  const words = query.replace(RULE, (whole, name, sign, operand) => {
    const column = columns.find((each) => each.name.toLowerCase() === name);
    if (!column || (column.numeric ? Number.isNaN(Number(operand)) : sign !== "=")) return whole;
    const holds = column.numeric
      ? (cell) => COMPARISONS[sign](cell, Number(operand))
      : (cell) => cell.toLowerCase() === operand;
    tests.push((row) => column.cells[row] !== null && holds(column.cells[row]));
    return " ";
  });
  const texts = columns.filter((column) => !column.numeric);
  for (const word of words.split(/\s+/).filter(Boolean)) {
    tests.push((row) => texts.some((column) => column.cells[row]?.toLowerCase().includes(word)));
  }
  return tests;
}

function filter() {
  const tests = testsOf(byId("filter").value.toLowerCase(), view.table.columns);
  view.rows = view.sorted.filter((row) => tests.every((test) => test(row)));
  show(0);
}

// Empty cells go last either way.
function sortBy(column) {
  view.descending = view.column === column && !view.descending;
  view.column = column;
  const { cells } = column;
  const compare = column.numeric ? (a, b) => (a > b) - (a < b) : collator.compare;
  const sign = view.descending ? -1 : 1;
  view.sorted.sort((a, b) =>
    cells[a] === null || cells[b] === null
      ? (cells[a] === null) - (cells[b] === null)
      : sign * compare(cells[a], cells[b]),
  );
  filter();
  byId("grid").querySelector("[aria-sort] button").focus({ preventScroll: true });
}

function show(start) {
  const { columns } = view.table;
  const grid = make("table", "");
  const head = grid.createTHead().insertRow();
  for (const column of columns) {
    const title = head.appendChild(make("th", ""));
    title.append(make("button", column.name, () => sortBy(column)));
    title.classList.toggle("number", column.numeric);
    if (column === view.column) title.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
  }
  const body = grid.createTBody();
  const page = view.rows.slice(start, start + PAGE_ROWS);
  for (const row of page) {
    const line = body.insertRow();
    for (const column of columns) {
      const cell = line.appendChild(make("td", cellText(column.cells[row])));
      cell.title = column.cells[row] ?? "";
      cell.classList.toggle("number", column.numeric);
    }
  }
  view.start = start;
  byId("grid").replaceChildren(grid);
  byId("range").textContent = page.length
    ? `${counted(start + 1)} to ${counted(start + page.length)} of ${counted(view.rows.length)}`
    : "No rows";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_ROWS >= view.rows.length;
}

function choose(table) {
  const held = table.columns[0]?.cells.length ?? 0;
  Object.assign(view, { table, sorted: [...Array(held).keys()], column: null });
  for (const each of tables) each.tab.setAttribute("aria-pressed", each === table);
  byId("cut").textContent =
    held < table.total
      ? `This page holds only the ${counted(held)} rows ${table.which}, of ${counted(table.total)}. All are in ${table.name}.tsv.`
      : `Click a heading to sort. ${table.name}.tsv has these rows at full precision.`;
  byId("filter").value = "";
  filter();
}

function save(figure) {
  const picture = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const link = make("a", "");
  link.href = URL.createObjectURL(new Blob([picture], { type: "image/svg+xml" }));
  link.download = `${figure.querySelector("h3").textContent.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/-$/, "")}.svg`;
  link.click();
}

for (const table of tables) {
  table.tab = byId("tabs").appendChild(make("button", table.name, () => choose(table)));
  table.tab.append(make("small", counted(table.total)));
}
for (const figure of document.querySelectorAll("figure")) {
  figure.append(make("button", "Save SVG", () => save(figure)));
}
byId("filter").oninput = filter;
byId("previous").onclick = () => show(view.start - PAGE_ROWS);
byId("next").onclick = () => show(view.start + PAGE_ROWS);
document.querySelector(".controls").hidden = false;
choose(tables.find((table) => table.total) ?? tables[0]);
