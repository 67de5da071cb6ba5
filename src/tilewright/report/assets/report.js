// Puts the page together. A finding leads to the tiles that it names, or whose FIFOs and buffers it names.

const data = JSON.parse(document.getElementById("data").textContent);
const run = data.run;

const wording = (finding) => [finding.message, ...finding.notes.map((note) => note.message)].join("\n");
const names = (text, name) => Boolean(name) && text.includes(`'${name}'`);
const allWording = data.findings.map(wording).join("\n");

function concerns(text, agent) {
  return agent.kind === "core" ? text.includes(agent.name) : text.includes(agent.name) || names(text, agent.fifo);
}

function tilesIn(text) {
  const named = run.tiles.filter((t) => text.includes(`tile ${tileName(t.tile)}`) || t.buffers.some((b) => names(text, b.name)));
  const serving = run.agents.filter((agent) => agent.kind === "channel" && concerns(text, agent));
  return new Set([...named, ...serving].map((item) => tileName(item.tile)));
}

function summary() {
  if (!run) return "Nothing ran on the NPU.";
  if (!run.timeline) return run.device;
  const time = `${run.cycles.toLocaleString("en")} cycles (estimated)`;
  if (!run.finished) return `${run.device}: the run failed after ${time}.`;
  const limit = run.bottleneck && `The bottleneck is ${run.bottleneck.name}, busy ${Math.round(100 * run.bottleneck.busy)}% of the time.`;
  return `${run.device}: the run took ${time}. ${limit ?? ""}`;
}

function choose(name) {
  for (const group of document.querySelectorAll(".tile")) group.classList.toggle("chosen", group.dataset.tile === name);
  drawMemory(run.tiles.find((tile) => tileName(tile.tile) === name), (part) => names(allWording, part.name) || names(allWording, part.fifo));
  timeline?.choose(name);
}

document.title = document.getElementById("title").textContent = data.title;
document.getElementById("summary").textContent = summary();
document.getElementById("views").hidden = !run;
for (const finding of data.findings) {
  const box = element("div", document.getElementById("findings"), undefined, { class: `finding ${finding.severity}` });
  element("pre", box, finding.text);
  for (const name of run ? tilesIn(wording(finding)) : []) element("button", box, `tile ${name}`).addEventListener("click", () => choose(name));
}
document.getElementById("time").hidden = !run?.timeline;
const timeline = run?.timeline && new Timeline(run, data.spanNames, (lane) => concerns(allWording, lane));
if (run?.timeline?.cut) element("span", document.getElementById("legend"), "The run was too long to record whole, so the lanes stop early.");
if (run) {
  const blamed = tilesIn(allWording);
  drawArray(run, blamed, choose);
  const fullest = run.tiles.find((tile) => tile.worker) ?? run.tiles.find((tile) => tile.buffers.length) ?? run.tiles[0];
  choose([...blamed][0] ?? tileName(fullest.tile));
  timeline?.draw();
}
