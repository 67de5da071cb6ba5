// Puts the page together, and makes every view follow the selection.

const timeline = new Timeline();
let drawnRun;

function drawRun(run) {
  drawnRun = run;
  for (const draw of [drawFindings, drawAnswer, drawGraph, drawArray]) draw(run);
  timeline.open(run);
  [...byId("runs").children].forEach((button, number) => button.setAttribute("aria-pressed", number === selection.run));
  const [causes, victims] = ["cause", "victim"].map((role) => new Set(stalledKeys(run, role)));
  for (const node of document.querySelectorAll(".tile[data-key]")) {
    if (causes.has(node.dataset.key)) node.classList.add("cause");
    else if (victims.has(node.dataset.key)) node.classList.add("victim");
  }
}

function refresh() {
  const run = data.runs[selection.run];
  if (!run) return;
  if (run !== drawnRun) drawRun(run);
  const keys = selectedKeys(run);
  for (const node of document.querySelectorAll("[data-key]")) {
    node.classList.toggle("chosen", keys.has(node.dataset.key));
    if (node.hasAttribute("aria-pressed")) node.setAttribute("aria-pressed", node.dataset.key === selection.key);
  }
  byId("array").classList.toggle("one-route", selection.key.startsWith("fifo:"));
  const chosen = run.tiles.find((tile) => keys.has(`tile:${tileName(tile.tile)}`));
  const text = run.findings.map((number) => wording(data.findings[number])).join("\n");
  drawMemory(chosen ?? run.tiles.find((tile) => tile.worker) ?? run.tiles.find((tile) => tile.buffers.length) ?? run.tiles[0],
    (part) => text.includes(`'${part.name}'`) || keys.has(`fifo:${part.fifo}`));
  const fifo = run.fifos.find((each) => keys.has(`fifo:${each.name}`));
  const stall = run.stalls.find((each) => keys.has(`agent:${each.agent}`));
  drawSource(emptied("source"), (!selection.key.startsWith("fifo:") && stall?.location) || fifo?.location);
  timeline.choose(keys);
}

document.title = byId("title").textContent = data.title;
byId("views").hidden = !data.runs.length;
drawVerdict();
drawRuns();
if (!data.runs.length) drawFindings();
readFragment();
refresh();
addEventListener("hashchange", () => {
  const before = JSON.stringify(selection);
  readFragment();
  if (JSON.stringify(selection) !== before) refresh();
});
