// The array with its routes, and the memory map of the chosen tile.

const CELL = { width: 104, height: 76, gap: 26 };

function drawArray(run) {
  const svg = emptied("array");
  svg.setAttribute("viewBox", `0 0 ${run.columns * CELL.width} ${run.rows * CELL.height}`);
  svg.style.minWidth = `${run.columns * 70}px`;
  const centre = (column, row) => [(column + 0.5) * CELL.width, (run.rows - row - 0.5) * CELL.height];
  drawRoutes(run, svg, centre);
  const ends = run.routes.flatMap((route) => route.links.flatMap((l) => [l.slice(0, 2), l.slice(2, 4)]));
  const routed = new Set(ends.filter(([, row]) => row < 2).map(tileName));
  for (const tile of run.tiles) {
    const name = tileName(tile.tile), [x, y] = centre(...tile.tile);
    const used = routed.has(name) || tile.worker || tile.buffers.length > 0;
    const group = element("g", svg, undefined, { class: `tile ${tile.kind} ${used ? "used" : ""}` });
    const [width, height] = [CELL.width - CELL.gap, CELL.height - CELL.gap];
    element("rect", group, undefined, { x: x - width / 2, y: y - height / 2, width, height, rx: 5 });
    element("text", group, name, { x, y: y - 8 });
    if (!used) continue;
    element("text", group, shorten(tile.worker ?? tile.kind, 12), { x, y: y + 6, class: "label" });
    const core = run.agents.find((agent) => agent.kind === "core" && tileName(agent.tile) === name);
    if (core && run.finished) element("text", group, `busy ${percent(core.busy / run.cycles)}`, { x, y: y + 19 });
    element("title", group, `${tile.kind} tile ${name} ${tile.worker ?? ""}`);
    selectable(group, `tile:${name}`);
  }
}

// A wire across the gap between two tiles, with an arrowhead.
function wire(centre, [column, row, toColumn, toRow, channel]) {
  const [from, to] = [centre(column, row), centre(toColumn, toRow)];
  const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
  const [dx, dy] = [(to[0] - from[0]) / length, (to[1] - from[1]) / length];
  // Wires that run one way lie on one side of the centre line, and the others opposite.
  const side = (dx ? 5 : 6) * (channel + 0.7), short = ((dy ? CELL.height : CELL.width) - CELL.gap) / 2 + 1;
  const at = (along, across) => `${from[0] + dx * along - dy * across} ${from[1] + dy * along + dx * across}`;
  const tip = length - short;
  return `M${at(0, side)}L${at(tip, side)}M${at(tip - 5, side - 3)}L${at(tip, side)}L${at(tip - 5, side + 3)}`;
}

function drawRoutes(run, svg, centre) {
  const routed = new Set(run.routes.map((route) => route.name));
  const shared = run.fifos.filter((fifo) => !routed.has(fifo.name)).map(({ name, ends: [from, ...others] }) => {
    const links = others.filter((to) => tileName(to) !== tileName(from)).map((to) => [...from, ...to, 3]);
    return { name, links, style: "shared" };
  });
  const routes = [...run.routes, ...shared].filter((route) => route.links.length), list = emptied("routes");
  for (const { name, links, style = "" } of routes) {
    const d = links.map((link) => wire(centre, link)).join("");
    const path = element("path", svg, undefined, { class: `route ${style}`, d, stroke: colourOf(name), "data-key": `fifo:${name}` });
    element("title", path, name);
  }
  for (const name of new Set(routes.map((route) => route.name))) {
    const button = selectable(element("button", list), `fifo:${name}`);
    swatch(button, colourOf(name));
    button.append(name);
  }
}

function drawMemory(tile, isNamed) {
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
    const row = element("tr", table, undefined, { class: isNamed(part) ? "named" : "" });
    const cell = element("td", row);
    swatch(cell, colour);
    cell.append(part.name);
    element("td", row, "0x" + part.address.toString(16).padStart(5, "0"));
    element("td", row, part.size.toLocaleString("en"));
  }
}
