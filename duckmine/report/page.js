// Builds the page from its JSON. Text only ever enters as text nodes, never as markup.
const ROWS_AT_ONCE = 15;
const LINES_AT_FIRST = 26;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const span = (className, ...children) => make("span", { className }, ...children);
const button = (words, onclick) => make("button", { type: "button", onclick }, words);
const whole = (number) => number.toLocaleString("en", { maximumFractionDigits: 0 });

function swatch(colour, width = "") {
  const element = make("i");
  Object.assign(element.style, { background: colour, width });
  return element;
}

function shown(value, kind) {
  if (typeof value !== "number") return value ?? "";
  if (kind === "share" && isFinite(value)) return value.toLocaleString("en", { style: "percent", minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
  if (kind === "whole" || Math.abs(value) >= 1000) return whole(value);
  return value !== 0 && Math.abs(value) < 1e-4 ? value.toExponential(2) : value.toPrecision(Math.abs(value) < 10 ? 3 : 4);
}

function table({ columns, kinds, rows, total }) {
  // JSON has no infinity, so it comes as text.
  rows = rows.map((row) => row.map((value, at) => (kinds[at] === "text" || value === null ? value : Number(value))));
  const alignment = (column) => (kinds[column] === "text" ? "" : "number");
  const texts = new Map(rows.map((row) => [row, row.filter((_, at) => kinds[at] === "text").join(" ").toLowerCase()]));
  const body = make("tbody"), status = make("span", { role: "status" });
  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search", oninput: () => show(0) });
  const previous = button("Previous", () => show(first - ROWS_AT_ONCE));
  const next = button("Next", () => show(first + ROWS_AT_ONCE));
  const headings = columns.map((name, column) => make("th", { className: alignment(column) }, button(name, () => sort(column))));
  let first = 0;

  function show(from) {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((word) => texts.get(row).includes(word)));
    const part = found.slice((first = from), first + ROWS_AT_ONCE);
    const cell = (value, column) => make("td", { className: alignment(column) }, shown(value, kinds[column]));
    body.replaceChildren(...part.map((row) => make("tr", {}, ...row.map(cell))));
    status.textContent =
      (found.length ? `${whole(first + 1)} to ${whole(first + part.length)} of ${whole(found.length)}` : "Nothing found") +
      (rows.length < total ? `; ${whole(total - rows.length)} more are not in this page` : "");
    previous.disabled = first === 0;
    next.disabled = first + ROWS_AT_ONCE >= found.length;
  }

  function sort(column) {
    const isText = kinds[column] === "text", before = headings[column].ariaSort;
    const rising = before ? before === "descending" : isText;
    const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b || 0;
    const missing = (row) => row[column] === null;
    rows.sort((a, b) => missing(a) - missing(b) || (rising ? 1 : -1) * compare(a[column], b[column]));
    for (const heading of headings) heading.ariaSort = null;
    headings[column].ariaSort = rising ? "ascending" : "descending";
    show(0);
  }

  show(0);
  return [
    make("div", { className: "controls" }, search, status, previous, next),
    make("div", { className: "scrolls" }, make("table", {}, make("thead", {}, make("tr", {}, ...headings)), body)),
  ];
}

// Nodes come after their parents, the largest first, so the first view unfolds what matters most.
// The lines are one flat list, since browsers stall on elements that are nested hundreds deep.
function tree({ nodes, headings, key }) {
  const cells = (test, answer, bar, rows) => [span("test", test), span("answer", answer), span("bar", ...bar), span("number", rows)];
  const [test, answer, bar, rows] = headings;
  const heading = make("div", { className: "node heading" }, span("mark"), ...cells(test, answer, [bar], rows));
  const lines = make("div", { className: "tree scrolls" });
  for (const node of nodes) {
    Object.assign(node, { children: [], depth: node.parent < 0 ? 0 : nodes[node.parent].depth + 1 });
    nodes[node.parent]?.children.push(node);
  }
  let room = LINES_AT_FIRST;
  for (const node of nodes) {
    node.open = (room -= node.children.length) > 0 || node.depth === 0;
    node.children.sort((a, b) => b.order - a.order);
  }

  function lineOf(node) {
    const indent = span("indent"), parts = node.bar.map(([colour, share]) => swatch(colour, `${100 * share}%`));
    indent.style.width = `${18 * node.depth}px`;
    const content = [indent, span("mark"), ...cells(node.test, node.answer, parts, whole(node.rows))];
    if (!node.children.length) return make("div", { className: "node leaf" }, ...content);
    const onclick = () => {
      node.open = !node.open;
      show();
      node.line.focus({ preventScroll: true });
    };
    return make("button", { type: "button", className: "node", onclick }, ...content);
  }

  function show() {
    const visible = [heading], waiting = [nodes[0]], scrolled = lines.scrollTop;
    while (waiting.length) {
      const node = waiting.pop();
      visible.push((node.line ??= lineOf(node)));
      if (node.children.length) node.line.ariaExpanded = node.open;
      if (node.open) waiting.push(...node.children);
    }
    lines.replaceChildren(...visible);
    lines.scrollTop = scrolled;
  }

  function unfold(open) {
    for (const node of nodes) node.open = open || node.depth === 0;
    show();
  }

  show();
  const legend = span("key", ...key.flatMap(([colour, name]) => [swatch(colour), name]));
  return [make("div", { className: "controls" }, button("Unfold all", () => unfold(true)), button("Fold all", () => unfold(false)), legend), lines];
}

// Vega keeps values as keys of plain objects, and fails on one such as "constructor". A space of no width sets it apart.
function withoutObjectKeys(chart) {
  return JSON.parse(JSON.stringify(chart), (_, value) => (typeof value === "string" && value in {} ? `${value}\u200b` : value));
}

async function draw(figure) {
  const element = make("figure", { className: figure.wide ? "wide" : "" }, make("h2", {}, figure.title), make("p", {}, figure.caption));
  document.querySelector("main").append(element);
  if (figure.table) return element.append(...table(figure.table));
  if (figure.tree) return element.append(...tree(figure.tree));
  const font = "system-ui, sans-serif", text = { labelFontSize: 11, titleFontSize: 12, titleFontWeight: "normal", labelColor: "#3e4c59", titleColor: "#3e4c59" };
  await vegaEmbed(element.appendChild(make("div")), withoutObjectKeys(figure.chart), {
    renderer: "svg",
    ast: true, // Expressions are interpreted, since the page allows no eval.
    actions: { export: true, source: false, compiled: false, editor: false },
    scaleFactor: 2,
    config: {
      font,
      aria: false, // Vega-Lite would write axis titles, which may be the user's, into expressions.
      view: { stroke: null },
      axis: { ...text, gridColor: "#edf0f3", domainColor: "#c3cbd5", tickColor: "#c3cbd5", titlePadding: 8, titleLimit: 420, labelSeparation: 6 },
      legend: { ...text, gradientThickness: 10 },
    },
  });
}

const page = JSON.parse(document.getElementById("content").textContent);
const facts = Object.entries(page.facts).map(([name, value]) => make("div", { className: "fact" }, make("b", {}, value), name));
document.querySelector("header").append(
  make("h1", {}, page.title),
  make("p", {}, page.summary),
  ...(facts.length ? [make("div", { className: "facts" }, ...facts)] : []),
  ...(page.notes.length ? [make("ul", {}, ...page.notes.map((note) => make("li", {}, note)))] : []),
);
await Promise.all(page.figures.map(draw));
document.body.ariaBusy = "false";
