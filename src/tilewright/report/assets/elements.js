// What all views use to make elements and to word figures.

function element(tag, parent, text, attributes = {}) {
  const inSvg = parent.namespaceURI.endsWith("svg");
  const made = inSvg ? document.createElementNS(parent.namespaceURI, tag) : document.createElement(tag);
  if (text !== undefined) made.textContent = text;
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return parent.appendChild(made);
}

const tileName = ([column, row]) => `(${column}, ${row})`;
const shorten = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

// One colour for each name, the same in routes and in memory maps.
const colours = new Map();
function colourOf(name) {
  if (!colours.has(name)) colours.set(name, `hsl(${(210 + 137.5 * colours.size) % 360} 62% 46%)`);
  return colours.get(name);
}

function swatch(parent, colour) {
  element("span", parent, undefined, { class: "swatch" }).style.background = colour;
}

const byId = (id) => document.getElementById(id);
const figure = (value) => Math.round(value).toLocaleString("en");
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * Math.min(1, share))}%`;

function emptied(id) {
  byId(id).replaceChildren();
  return byId(id);
}

function tableRow(table, tag, cells) {
  const row = element("tr", table);
  for (const cell of cells) element(tag, row, cell);
  return row;
}
