// What is slow: the bottleneck, the roofline and the profile's tables.

const EQUALLY_BUSY = 0.01; // of the run
const CHART = { width: 380, height: 220, left: 52, bottom: 36, margin: 12 };

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function drawTable(parent, { id, subject, columns, rows }) {
  const heading = capitalised(subject || "core or channel"), hasStalls = rows.some((row) => row.stalled_by);
  const box = element("div", parent, undefined, { class: "scrolls short table", tabindex: 0, role: "group", "aria-label": heading });
  const table = element("table", box, undefined, { id });
  tableRow(table, "th", [heading, ...columns.map(capitalised), ...(hasStalls ? ["Stalls"] : [])]);
  for (const { name, figures, key, stalled_by: stalls } of rows) {
    const row = tableRow(table, "td", [key ? "" : name, ...figures]);
    if (key) selectable(element("button", row.firstChild, name), key);
    if (hasStalls) element("td", row, stalls, { class: "words" });
  }
  if (hasStalls) table.rows[0].lastChild.className = "words";
}

// Both axes are logarithmic, and reach from below the run and the ridge to beyond them.
function drawRoofline(parent, { intensity, rate, peak, bandwidth }) {
  const { width, height, left, bottom, margin } = CHART, ridge = peak / bandwidth, log = Math.log10;
  const xs = [Math.floor(log(Math.min(intensity, ridge)) - 0.5), Math.ceil(log(Math.max(intensity, ridge)) + 0.3)];
  const ys = [Math.floor(log(Math.min(rate, bandwidth * 10 ** xs[0]))), Math.ceil(log(peak) + 0.15)];
  const x = (value) => left + ((log(value) - xs[0]) / (xs[1] - xs[0])) * (width - left - 2 * margin);
  const y = (value) => height - bottom - ((log(value) - ys[0]) / (ys[1] - ys[0])) * (height - bottom - margin);
  const svg = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
  for (const pair of Object.entries({ id: "roofline", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The run under its roofline" })) svg.setAttribute(...pair);
  const label = (text, across, down, anchor) => element("text", svg, text, { x: across, y: down, "text-anchor": anchor });
  const tick = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3, notation: "compact" });
  for (let power = xs[0]; power <= xs[1]; power++) {
    element("path", svg, undefined, { class: "grid", d: `M${x(10 ** power)} ${margin}V${height - bottom}` });
    label(tick(10 ** power), x(10 ** power), height - bottom + 14, "middle");
  }
  for (let power = ys[0]; power <= ys[1]; power++) {
    element("path", svg, undefined, { class: "grid", d: `M${left} ${y(10 ** power)}H${x(10 ** xs[1])}` });
    label(tick(10 ** (power - 9)), left - 5, y(10 ** power) + 4, "end");
  }
  label("operations for a byte of host memory", (left + width) / 2, height - 4, "middle");
  label("GOP/s", -(height - bottom) / 2, 11, "middle").setAttribute("transform", "rotate(-90)");
  element("path", svg, undefined, { class: "roof", d: `M${left} ${y(bandwidth * 10 ** xs[0])}L${x(ridge)} ${y(peak)}H${x(10 ** xs[1])}` });
  label("the multipliers' peak", x(10 ** xs[1]) - 3, y(peak) - 5, "end");
  element("circle", svg, undefined, { cx: x(intensity), cy: y(rate), r: 4.5 });
  label("this run", x(intensity), y(rate) + 16, "middle");
}

function drawBottleneck(run, box) {
  const agents = [...run.agents].sort((a, b) => b.busy - a.busy), [top] = agents;
  if (!top) return;
  const equals = agents.filter((agent) => agent.kind === top.kind && top.busy - agent.busy <= EQUALLY_BUSY * run.cycles);
  const who = equals.length > 1 ? `${equals.length} equally busy ${top.kind}s` : top.name;
  element("h2", box, `The bottleneck: ${who}, busy ${percent(top.busy / (run.cycles || 1))} of the time`);
  const pair = element("div", box, undefined, { class: "pair" }), words = element("div", pair);
  for (const line of run.summary.filter((each) => !each.startsWith("bottleneck"))) element("p", words, `${capitalised(line)}.`);
  for (const table of run.tables) drawTable(table.id === "agents" ? box : words, table);
  if (run.roofline) drawRoofline(element("div", pair), run.roofline);
}
