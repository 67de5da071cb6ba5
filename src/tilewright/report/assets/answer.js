// What the page opens with: the verdict, the runs, the findings, and the chain of waits or the bottleneck.

function drawVerdict() {
  const errors = data.findings.filter((finding) => finding.severity === "error");
  const warnings = data.findings.filter((finding) => finding.severity === "warning").length;
  let text = warnings ? `Finished with ${counted(warnings, "warning")}.` : "Finished with no errors or warnings.";
  if (errors.length) text = `${errors[0].kind === "deadlock" ? "It hangs" : "It failed"}: ${errors[0].message}.`;
  else if (data.status) text = `The program failed with exit status ${data.status}. No error was found on the NPU: see the program's own output.`;
  else if (!data.runs.some((run) => run.count)) text = "Nothing has run on the NPU.";
  Object.assign(byId("verdict"), { textContent: text, className: errors.length || data.status ? "error" : warnings ? "warning" : "" });
}

function drawRuns() {
  byId("runs").hidden = data.runs.length < 2;
  data.runs.forEach((run, number) => {
    const named = run.kernels.length ? run.kernels.map((kernel) => kernel.name) : run.tiles.map((tile) => tile.worker);
    const name = shorten([...new Set(named.filter(Boolean))].join(", ") || run.design, 40);
    const facts = [run.finished ? counted(run.cycles, "cycle") : "failed", counted(run.findings.length, "finding")];
    if (run.count > 1) facts.push(`longest of ${figure(run.count)} runs`);
    element("button", byId("runs"), `${number + 1}. ${name}: ${facts.join(", ")}`).addEventListener("click", () => select("", number));
  });
}

function drawSource(parent, place) {
  if (!place) return;
  const [file, line] = place, box = element("div", parent, undefined, { class: "source" });
  element("small", box, line ? `${file}:${line}` : file);
  for (const [number, text] of Object.entries(data.sources[file] ?? {})) {
    if (Math.abs(number - line) <= 3) element(Number(number) === line ? "mark" : "code", box, `${number.padStart(4)}  ${text}`);
  }
}

function drawFindings(run) {
  const [own, others] = ["findings", "other-findings"].map(emptied), owned = new Set(data.runs.flatMap((each) => each.findings));
  data.findings.forEach((finding, number) => {
    if (owned.has(number) && !run.findings.includes(number)) return;
    // Which design a finding of the compiler or the host belongs to is known only if there is just one.
    const list = owned.has(number) || data.runs.length < 2 ? own : others;
    if (list === others && !list.children.length) element("h2", list, "Of the whole program: found while building, or on the host");
    const box = element("section", list, undefined, { class: `finding pair ${finding.severity}` }), words = element("div", box);
    const label = finding.kind ? `${finding.severity}[${finding.kind}]` : finding.severity;
    selectable(element("button", words, `${label}: ${finding.message}`), `finding:${number}`);
    for (const { message, location: place } of finding.notes) {
      const note = element("p", words, message), quote = place && data.sources[place[0]]?.[place[1]];
      if (place) element("code", note, `${place[0].split(/[\\/]/).pop()}:${place[1]}  ${quote?.trim() ?? ""}`);
    }
    if (finding.help) element("p", words, `help: ${finding.help}`);
    drawSource(box, finding.location);
  });
}

function drawChain(run, box) {
  element("h2", box, `The chain of waits, at cycle ${figure(lastCycle(run))}`);
  const list = element("ol", box, undefined, { id: "chain" });
  for (const stall of run.stalls.filter((each) => each.role !== "bystander")) {
    const item = element("li", list), agent = run.agents.find((each) => each.id === stall.agent);
    selectable(element("button", item, `${agent.name} ${stall.text}`), `agent:${agent.id}`);
    if (stall.role === "cause") element("strong", item, "the cause");
  }
}

function drawAnswer(run) {
  const box = emptied("answer");
  if (run.stalls.length) drawChain(run, box);
  else if (run.finished) drawBottleneck(run, box);
  box.hidden = !box.children.length;
  const time = `${counted(lastCycle(run), "cycle")} (estimated)`;
  byId("summary").textContent = run.count ? `${run.device}: this run ${run.finished ? "took" : "stopped after"} ${time}.` : run.device;
}
