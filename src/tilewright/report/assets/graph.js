// The design as a graph of workers and FIFOs, with the data flowing from left to right.

const NODE = { width: 124, height: 28, across: 160, down: 38 };

function designGraph(run) {
  const nodes = new Map(), workers = new Map(run.tiles.map((tile) => [tileName(tile.tile), tile.worker]));
  const node = (id, label, kind, key = id) => nodes.get(id) ?? nodes.set(id, { label, kind, key, inputs: [] }).get(id);
  const fifoNode = (fifo) => node(`fifo:${fifo.name}`, `${shorten(fifo.name, 13)} ×${fifo.depth}`, "fifo");
  const endNode = (place, side, fifo) => {
    const name = tileName(place), key = `tile:${name}`;
    if (place[1] === 0) return node(`${side}:${fifo.name}`, `host ${name}`, "shim", `fifo:${fifo.name}`);
    return node(key, `${shorten(workers.get(name) ?? "tile", 11)} ${name}`, workers.get(name) ? "core" : "memory");
  };
  for (const fifo of run.fifos.filter((each) => each.ends.length)) {
    const [producer, ...consumers] = fifo.ends, sources = run.fifos.filter((other) => fifo.sources.includes(other.name));
    fifoNode(fifo).inputs.push(...(sources.length ? sources.map(fifoNode) : [endNode(producer, "from", fifo)]));
    const links = run.fifos.filter((other) => other.ends.length && other.sources.includes(fifo.name)).map((other) => tileName(other.ends[0]));
    for (const end of consumers) if (!links.includes(tileName(end))) endNode(end, "to", fifo).inputs.push(fifoNode(fifo));
  }
  return [...nodes.values()];
}

// The longest way to a node. Setting it first ends the walk where the design has a loop.
function layerOf(node) {
  if (node.layer === undefined) {
    node.layer = -1;
    node.layer = 1 + Math.max(-1, ...node.inputs.map(layerOf));
  }
  return node.layer;
}

function drawGraph(run) {
  const svg = emptied("graph"), nodes = designGraph(run), heights = [];
  byId("design").hidden = !nodes.length;
  for (const node of nodes) {
    const layer = layerOf(node);
    heights[layer] = (heights[layer] ?? 0) + 1;
    Object.assign(node, { x: 3 + layer * NODE.across, y: 3 + (heights[layer] - 1) * NODE.down });
  }
  svg.setAttribute("width", heights.length * NODE.across);
  svg.setAttribute("height", Math.max(0, ...heights) * NODE.down);
  for (const { x, y, inputs } of nodes) {
    for (const from of inputs) {
      const [left, start, end] = [from.x + NODE.width, from.y + NODE.height / 2, y + NODE.height / 2];
      element("path", svg, undefined, { class: "edge", d: `M${left} ${start}C${left + 18} ${start} ${x - 22} ${end} ${x - 2} ${end}m-5 -3l5 3l-5 3` });
    }
  }
  for (const { x, y, label, kind, key } of nodes) {
    const group = selectable(element("g", svg, undefined, { class: `tile used ${kind}` }), key);
    element("rect", group, undefined, { x, y, width: NODE.width, height: NODE.height, rx: kind === "fifo" ? 14 : 5 });
    element("text", group, label, { x: x + NODE.width / 2, y: y + 18, class: "label" });
    element("title", group, key.replace(":", " "));
  }
}
