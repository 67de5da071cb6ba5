// A lane of spans for each core and channel, and of the fill of each FIFO.
// Drawing costs a search for each pixel, not each span.

const LANE = 18, SPAN_COLOURS = ["#2e9e5b", "#f2b84b", "#9db8e8", "#c9a2e6"];
const STANDSTILL = 1.2; // A deadlock's timeline goes on, so that even the last wait can be seen.

function words(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Uint32Array(bytes.buffer);
}

// `sums[kind][n]` is the time of one kind before span n, so that a pixel can show its share of any stretch.
function agentLane(run, agent) {
  const spans = words(run.timeline.lanes[agent.id]), count = spans.length / 3;
  const sums = SPAN_COLOURS.map(() => new Float64Array(count + 1));
  sums.forEach((sum, kind) => {
    for (let n = 0; n < count; n++) sum[n + 1] = sum[n] + ((spans[3 * n + 2] & 3) === kind ? spans[3 * n + 1] - spans[3 * n] : 0);
  });
  const label = agent.name.replace(/^the (worker )?|channel |(of|on) tile /g, ""), stall = run.stalls.find((s) => s.agent === agent.id);
  return { ...agent, key: `agent:${agent.id}`, label, stall, spans, count, sums, last: spans.at(-2) ?? 0 };
}

// A fill's spans hold the count of objects in place of an activity.
function fillLane([fifo, fill]) {
  const steps = words(fill.steps), count = steps.length / 2, spans = new Uint32Array(3 * count);
  let most = 1;
  for (let n = 0; n < count; n++) {
    spans[3 * n] = steps[2 * n];
    spans[3 * n + 1] = steps[2 * n + 2] ?? 2 ** 32 - 1;
    most = Math.max(most, (spans[3 * n + 2] = steps[2 * n + 1]));
  }
  const name = `the fill of '${fifo}' on tile ${tileName(fill.tile)}`;
  return { kind: "fill", key: `fifo:${fifo}`, name, label: `'${fifo}' fill, 0 to ${most}`, spans, count, most, last: 0 };
}

function lanesOf(run) {
  if (!run.timeline) return [];
  const order = { sequence: 0, core: 1, fill: 2, channel: 3 };
  return (run.lanes ??= [...run.agents.map((agent) => agentLane(run, agent)), ...Object.entries(run.timeline.fills).map(fillLane)]
    .sort((a, b) => order[a.kind] - order[b.kind]));
}

// Cores run ahead of the simulator's clock, so a failed run lasts until the last of them has stopped.
const lastCycle = (run) => Math.max(run.cycles ?? 0, ...(run.finished ? [] : lanesOf(run).map((lane) => lane.last * run.timeline.unit)));

// The first span that ends after `time`.
function spanAfter(lane, time) {
  let low = 0, high = lane.count;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lane.spans[3 * middle + 1] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

// How long the lane has spent in each kind of span up to `time`.
function totals(lane, time) {
  const n = spanAfter(lane, time), spent = lane.sums.map((sum) => sum[n]);
  if (n < lane.count) spent[lane.spans[3 * n + 2] & 3] += Math.max(0, time - lane.spans[3 * n]);
  return spent;
}

class Timeline {
  constructor() {
    [this.canvas, this.axis, this.box] = ["timeline", "axis", "lanes"].map(byId);
    this.chosen = new Set();
    [...data.spanNames, "waits for ever", "the cause"].forEach((name, kind) => {
      const item = element("span", byId("legend"));
      swatch(item, [...SPAN_COLOURS, "var(--victim)", "var(--error)"][kind]);
      item.append(name);
    });
    this.listen();
  }

  open(run) {
    this.run = run;
    byId("time").hidden = !run.timeline;
    if (!run.timeline) return;
    byId("cut").hidden = !run.timeline.cut;
    const last = Math.max(1, run.cycles / run.timeline.unit, ...lanesOf(run).map((lane) => lane.last));
    [this.from, this.to] = [0, (this.end = last * (run.stalls.length ? STANDSTILL : 1))];
    this.filter();
  }

  filter() {
    const wanted = byId("filter").value.toLowerCase();
    this.lanes = lanesOf(this.run).filter((lane) => lane.name.toLowerCase().includes(wanted));
    byId("all-lanes").style.height = `${this.lanes.length * LANE}px`;
    this.draw();
  }

  choose(keys) {
    if (!this.run.timeline) return;
    this.chosen = keys;
    const top = this.lanes.findIndex((lane) => keys.has(lane.key)) * LANE, { scrollTop, clientHeight } = this.box;
    if (top >= 0 && !keys.has(this.cursor) && (top < scrollTop || top + LANE > scrollTop + clientHeight)) this.box.scrollTop = top;
    this.draw();
  }

  timeAt(x) {
    return this.from + ((x - this.labels) / (this.width - this.labels)) * (this.to - this.from);
  }

  xOf(time) {
    return this.labels + ((time - this.from) / (this.to - this.from)) * (this.width - this.labels);
  }

  show(from, to) {
    const length = Math.min(this.end, Math.max(to - from, 10));
    this.from = Math.min(Math.max(from, 0), this.end - length);
    this.to = this.from + length;
    this.draw();
  }

  zoom(factor, at = (this.from + this.to) / 2) {
    this.show(at - (at - this.from) * factor, at + (this.to - at) * factor);
  }

  pan(pixels) {
    const moved = this.timeAt(pixels) - this.timeAt(0);
    this.show(this.from + moved, this.to + moved);
  }

  prepare(canvas, height) {
    Object.assign(canvas, { width: this.width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${this.width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    return pen;
  }

  draw() {
    if (!this.run?.timeline) return;
    const { clientWidth, clientHeight, scrollTop } = this.box, style = getComputedStyle(this.box);
    this.theme = Object.fromEntries(["ink", "faint", "error", "victim", "chosen", "marked"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    [this.width, this.labels] = [clientWidth, Math.round(Math.min(240, 0.38 * clientWidth))];
    const pen = this.prepare(this.canvas, Math.min(clientHeight, this.lanes.length * LANE)), first = Math.floor(scrollTop / LANE);
    this.lanes.slice(first, first + Math.ceil(clientHeight / LANE) + 1).forEach((lane, n) => this.drawLane(pen, lane, (first + n) * LANE - scrollTop));
    this.drawAxis(this.prepare(this.axis, 22));
  }

  drawLane(pen, lane, top) {
    const paint = (colour, ...rectangle) => {
      pen.fillStyle = colour;
      pen.fillRect(...rectangle);
    };
    const isCause = lane.stall?.role === "cause", pixel = this.timeAt(1) - this.timeAt(0);
    if (this.chosen.has(lane.key)) paint(this.theme.marked, 0, top, this.width, LANE);
    pen.fillStyle = isCause ? this.theme.error : this.theme.ink;
    pen.fillText(shorten(lane.label, Math.floor(this.labels / 6)), 4, top + 13, this.labels - 8);
    let before = lane.sums && totals(lane, this.from);
    for (let x = this.labels; x < this.width; x++) {
      let bottom = top + LANE - 2;
      if (lane.kind === "fill") {
        const height = ((LANE - 4) * lane.spans[3 * spanAfter(lane, this.timeAt(x)) + 2]) / lane.most;
        paint(this.theme.chosen, x, bottom - height, 1, height);
        continue;
      }
      const after = totals(lane, this.timeAt(x + 1));
      for (let kind = 0; kind < after.length; kind++) {
        const share = (after[kind] - before[kind]) / pixel, height = Math.max(1, Math.min(1, share) * (LANE - 4));
        if (share > 0) paint(SPAN_COLOURS[kind], x, (bottom -= height), 1, height);
      }
      before = after;
    }
    if (this.isStuck(lane)) paint(isCause ? this.theme.error : this.theme.victim, Math.max(this.labels, this.xOf(lane.last)), top + 2, this.width, LANE - 4);
  }

  // A lane that was cut does not tell when its last wait began.
  isStuck({ stall }) {
    return stall && !this.run.timeline.cut && (stall.waits || stall.role === "cause");
  }

  drawAxis(pen) {
    const unit = this.run.timeline.unit, rough = ((this.to - this.from) * unit * 90) / (this.width - this.labels);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, power * [1, 2, 5, 10].find((factor) => factor * power >= rough));
    pen.fillStyle = this.theme.faint;
    pen.fillText("cycles", 4, 14);
    for (let cycle = Math.ceil((this.from * unit) / step) * step; cycle <= this.to * unit; cycle += step) {
      pen.fillRect(this.xOf(cycle / unit), 4, 1, 18);
      pen.fillText(figure(cycle), this.xOf(cycle / unit) + 4, 14);
    }
  }

  describe(lane, time) {
    const cycles = (value) => figure(value * this.run.timeline.unit);
    if (time >= lane.last && this.isStuck(lane)) return `${lane.name}: ${lane.stall.text}, from cycle ${cycles(lane.last)} on`;
    const n = spanAfter(lane, time), [start, end, code] = lane.spans.subarray(3 * n, 3 * n + 3);
    if (time < this.from || !(start <= time)) return [lane.name, lane.location].filter(Boolean).join(", ");
    if (lane.kind === "fill") return `${lane.name}: ${counted(code, "object")} from cycle ${cycles(start)}`;
    const what = (code & 3) === 1 ? `waits for ${this.run.timeline.locks[code >> 2]}` : data.spanNames[code & 3];
    return `${lane.name}: ${what} for ${cycles(end - start)} cycles, ${cycles(start)} to ${cycles(end)}`;
  }

  step(by) {
    const at = this.lanes.findIndex((lane) => lane.key === selection.key), lane = this.lanes[at + by];
    if (!lane) return;
    this.cursor = undefined;
    select(lane.key);
    byId("hover").textContent = this.describe(lane, (this.from + this.to) / 2);
  }

  listen() {
    const laneAt = (event) => this.lanes[Math.floor((event.offsetY + this.box.scrollTop) / LANE)];
    const actions = {
      "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), 0: () => this.show(0, this.end),
      ArrowLeft: () => this.pan(-80), ArrowRight: () => this.pan(80), ArrowUp: () => this.step(-1), ArrowDown: () => this.step(1),
    };
    for (const button of document.querySelectorAll("[data-action]")) button.addEventListener("click", actions[button.dataset.action]);
    this.box.addEventListener("keydown", (event) => {
      if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    });
    this.canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // The plain wheel scrolls, as everywhere else.
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 400), this.timeAt(event.offsetX));
    }, { passive: false });
    let pressedAt;
    this.canvas.addEventListener("pointerdown", (event) => (pressedAt = event.clientX));
    this.canvas.addEventListener("pointermove", (event) => {
      if (event.buttons) this.pan(-event.movementX);
      if (laneAt(event)) byId("hover").textContent = this.describe(laneAt(event), this.timeAt(event.offsetX));
    });
    this.canvas.addEventListener("click", (event) => {
      if (!laneAt(event) || Math.abs(event.clientX - pressedAt) > 3) return;
      select((this.cursor = laneAt(event).key));
      this.cursor = undefined;
      byId("hover").textContent = this.describe(laneAt(event), this.timeAt(event.offsetX));
    });
    this.canvas.addEventListener("dblclick", actions[0]);
    byId("filter").addEventListener("input", () => this.filter());
    this.box.addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }
}
