// One selection for all views, kept in the URL's fragment.
// Its key is `finding:NUMBER`, `agent:ID`, `tile:(COLUMN, ROW)` or `fifo:NAME`.

const data = JSON.parse(byId("data").textContent);
const selection = { run: data.first, key: "" };

function readFragment() {
  const fragment = new URLSearchParams(location.hash.slice(1)), run = Number(fragment.get("run")) - 1;
  Object.assign(selection, { run: data.runs[run] ? run : data.first, key: fragment.get("select") ?? "" });
}

function select(key, run = selection.run) {
  Object.assign(selection, { key, run });
  // A notebook's frame has no URL of its own.
  if (location.protocol !== "about:") location.hash = new URLSearchParams({ run: run + 1, select: key });
  refresh();
}

function selectable(node, key) {
  node.dataset.key = key;
  node.setAttribute("aria-pressed", false);
  const toggle = () => select(selection.key === key ? "" : key);
  node.addEventListener("click", toggle);
  if (node instanceof SVGElement) {
    node.setAttribute("role", "button");
    node.setAttribute("tabindex", 0);
    node.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle();
    });
  }
  return node;
}

const wording = (finding) => [finding, ...finding.notes].map((part) => part.message).join("\n");

function keysOf(agent) {
  if (agent.kind === "sequence") return [`agent:${agent.id}`];
  return [`agent:${agent.id}`, `tile:${tileName(agent.tile)}`, ...(agent.fifo ? [`fifo:${agent.fifo}`] : [])];
}

const stalledKeys = (run, role) =>
  run.stalls.filter((stall) => stall.role === role).flatMap((stall) => keysOf(run.agents.find((a) => a.id === stall.agent)));

// A deadlock leads to its cause, and any other finding to what it names.
function keysOfFinding(run, number) {
  if (!data.findings[number] || (data.runs.length > 1 && !run.findings.includes(number))) return [];
  if (data.findings[number].kind === "deadlock" && run.findings.includes(number) && run.stalls.length) return stalledKeys(run, "cause");
  const text = wording(data.findings[number]), names = (name) => name && text.includes(`'${name}'`);
  const tiles = run.tiles.filter((t) => text.includes(`tile ${tileName(t.tile)}`) || t.buffers.some((b) => names(b.name)));
  const agents = run.agents.filter((agent) => text.includes(agent.name) || names(agent.fifo));
  return [...tiles.map((tile) => `tile:${tileName(tile.tile)}`), ...agents.flatMap(keysOf)];
}

// The keys of everything that the selection stands for.
function selectedKeys(run) {
  const { key } = selection;
  if (key.startsWith("finding:")) return new Set([key, ...keysOfFinding(run, Number(key.split(":")[1]))]);
  const agents = run.agents.filter((agent) => keysOf(agent).includes(key));
  return new Set([key, ...agents.flatMap((agent) => (key.startsWith("agent:") ? keysOf(agent) : [`agent:${agent.id}`]))]);
}
