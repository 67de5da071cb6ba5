// The array with its routes, and the memory map of the chosen tile.

const CELL = { width: 104, height: 76, gap: 22 };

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

function drawArray(run, blamed, choose) {
  const svg = document.getElementById("array");
  svg.setAttribute("viewBox", `0 0 ${run.columns * CELL.width} ${run.rows * CELL.height}`);
  const centre = (column, row) => [(column + 0.5) * CELL.width, (run.rows - row - 0.5) * CELL.height];
  drawRoutes(run, svg, centre);
  const ends = run.routes.flatMap((route) => route.links.flatMap((l) => [l.slice(0, 2), l.slice(2, 4)]));
  const shims = new Set(ends.filter(([, row]) => row === 0).map(tileName));
  for (const tile of run.tiles) {
    const name = tileName(tile.tile), [x, y] = centre(...tile.tile);
    const used = shims.has(name) || tile.worker || tile.buffers.length > 0;
    const classes = ["tile", tile.kind, used ? "used" : "", blamed.has(name) ? "blamed" : ""];
    const group = element("g", svg, undefined, { class: classes.join(" "), "data-tile": name });
    const [width, height] = [CELL.width - CELL.gap, CELL.height - CELL.gap];
    element("rect", group, undefined, { x: x - width / 2, y: y - height / 2, width, height, rx: 5 });
    element("text", group, name, { x, y: y - 8 });
    if (used) element("text", group, shorten(tile.worker ?? tile.kind, 13), { x, y: y + 9, class: "label" });
    element("title", group, `${tile.kind} tile ${name} ${tile.worker ?? ""}`);
    group.addEventListener("click", () => choose(name));
  }
}

function drawRoutes(run, svg, centre) {
  const paths = run.routes.map((route) => {
    const steps = route.links.map(([column, row, toColumn, toRow, channel]) => {
      // Wires that run one way lie on one side of the centre line, and the others opposite.
      const side = Math.sign(toColumn - column + toRow - row) * (channel + 0.7);
      const [dx, dy] = column === toColumn ? [6 * side, 0] : [0, 5 * side];
      const [from, to] = [centre(column, row), centre(toColumn, toRow)];
      return `M${from[0] + dx} ${from[1] + dy}L${to[0] + dx} ${to[1] + dy}`;
    });
    const path = element("path", svg, undefined, { class: "route", d: steps.join(""), stroke: colourOf(route.name) });
    element("title", path, route.name);
    return [route.name, path];
  });
  const list = document.getElementById("routes");
  for (const name of new Set(run.routes.map((route) => route.name))) {
    const button = element("button", list);
    swatch(button, colourOf(name));
    button.append(name);
    button.addEventListener("click", () => {
      const alone = !button.classList.contains("chosen");
      for (const other of list.children) other.classList.toggle("chosen", alone && other === button);
      for (const [owner, path] of paths) path.classList.toggle("dim", alone && owner !== name);
    });
  }
}

function drawMemory(tile, isBlamed) {
  const [bar, table] = ["memory-bar", "memory"].map((id) => document.getElementById(id));
  const stack = tile.stack ? [{ name: "stack", address: 0, size: tile.stack }] : [];
  const parts = [...stack, ...tile.buffers];
  const used = parts.reduce((sum, part) => sum + part.size, 0);
  const amount = tile.memory ? `${used.toLocaleString("en")} of ${tile.memory.toLocaleString("en")} bytes` : "it has none";
  document.getElementById("memory-title").textContent = `Memory of tile ${tileName(tile.tile)}: ${amount}`;
  bar.replaceChildren();
  table.replaceChildren();
  if (!parts.length) return;
  const head = element("tr", table);
  for (const title of ["Buffer", "Address", "Bytes"]) element("th", head, title);
  for (const part of parts) {
    const colour = part === stack[0] ? "#98a2b3" : colourOf(part.fifo ?? part.name);
    const block = element("div", bar, undefined, { title: part.name });
    const share = (bytes) => `${(100 * bytes) / tile.memory}%`;
    Object.assign(block.style, { left: share(part.address), width: share(part.size), background: colour });
    const row = element("tr", table, undefined, { class: isBlamed(part) ? "blamed" : "" });
    const cell = element("td", row);
    swatch(cell, colour);
    cell.append(part.name);
    element("td", row, "0x" + part.address.toString(16).padStart(5, "0"));
    element("td", row, part.size.toLocaleString("en"));
  }
}
