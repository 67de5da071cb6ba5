// A lane of spans for each core and channel, and of the fill of each FIFO.
// Drawing costs a search for each pixel, not each span.

const LANE = 18, SPAN_COLOURS = ["#2e9e5b", "#f2b84b", "#9db8e8", "#c9a2e6"];
const NARROWEST_NAME = 36; // pixels
const STANDSTILL = 1.2; // A deadlock's timeline goes on, so that even the last wait can be seen.

function agentLane(run, agent) {
  const stall = run.stalls.find((each) => each.agent === agent.id);
  const label = agent.name.replace(/^the (worker )?|channel |(of|on) tile /g, "");
  return { ...agent, ...run.timeline.lanes[agent.id], key: `agent:${agent.id}`, label, stall };
}

function fillLane([fifo, fill]) {
  const name = `the fill of '${fifo}' on tile ${tileName(fill.tile)}`;
  return { ...fill, kind: "fill", key: `fifo:${fifo}`, name, label: `'${fifo}' fill, 0 to ${fill.most}` };
}

// Start, end and code of each span; `lanes.py` has the format.
function spansOf({ packed, count }) {
  const bytes = atob(packed), spans = new Uint32Array(3 * count);
  let at = 0, time = 0;
  const next = () => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      const byte = bytes.charCodeAt(at++);
      value += (byte & 127) * scale;
      more = byte > 127;
    }
    return value;
  };
  for (let n = 0; n < spans.length; n += 3) {
    const head = next();
    spans[n] = time += head & 1 ? next() : 0;
    spans[n + 1] = time += next();
    spans[n + 2] = head / 2;
  }
  return spans;
}

// Done when a lane first comes into view. `sums[4 * n + kind]` is the time of one kind before span n.
function unpack(lane) {
  if (lane.spans) return;
  const spans = (lane.spans = spansOf(lane));
  if (lane.kind === "fill") return;
  const sums = (lane.sums = new Uint32Array(4 * (lane.count + 1)));
  for (let n = 0; n < lane.count; n++) {
    for (let kind = 0; kind < 4; kind++) sums[4 * n + 4 + kind] = sums[4 * n + kind];
    sums[4 * n + 4 + (spans[3 * n + 2] & 3)] += spans[3 * n + 1] - spans[3 * n];
  }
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

// How long the lane has spent in one kind of span up to `time`, where `n` is the span after that time.
function spent({ spans, sums, count }, n, kind, time) {
  return sums[4 * n + kind] + (n < count && (spans[3 * n + 2] & 3) === kind ? Math.max(0, time - spans[3 * n]) : 0);
}

const pixelOf = (colour) => new Uint32Array(Uint8Array.from(`${colour.trim()}ff`.match(/\w\w/g), (hex) => parseInt(hex, 16)).buffer)[0];

// Each column shows the share of each kind in its stretch of time. A rectangle for each would be too slow to pan.
function paintBars(pixels, width, lane, from, step, fillColour) {
  const tall = LANE - 4, colours = SPAN_COLOURS.map(pixelOf), filled = pixelOf(fillColour);
  const stack = (x, bottom, height, colour) => {
    const top = Math.max(0, bottom - height);
    for (let y = top; y < bottom; y++) pixels[y * width + x] = colour;
    return top;
  };
  for (let x = 0, first = spanAfter(lane, from); x < width; x++) {
    const start = from + x * step, end = from + (x + 1) * step, next = spanAfter(lane, end);
    if (lane.kind === "fill") stack(x, tall, Math.ceil((tall * lane.spans[3 * first + 2]) / (lane.most * lane.parts)), filled);
    for (let kind = 0, bottom = tall, sum = 0; lane.sums && kind < 4; kind++) {
      const share = (spent(lane, next, kind, end) - spent(lane, first, kind, start)) / step;
      if (share > 0) bottom = stack(x, bottom, Math.max(1, Math.round((sum += share) * tall) - (tall - bottom)), colours[kind]);
    }
    first = next;
  }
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
    const shown = this.lanes.slice(first, first + Math.ceil(clientHeight / LANE) + 1);
    shown.forEach((lane, n) => this.drawLane(pen, lane, (first + n) * LANE - scrollTop));
    if (shown.length && this.width) this.drawBars(pen, shown, first * LANE - scrollTop);
    this.drawAxis(this.prepare(this.axis, 22));
  }

  drawBars(pen, lanes, top) {
    const width = this.width - this.labels, image = new ImageData(width, lanes.length * LANE), pixels = new Uint32Array(image.data.buffer);
    lanes.forEach((lane, n) => {
      unpack(lane);
      paintBars(pixels.subarray((n * LANE + 2) * width), width, lane, this.from, (this.to - this.from) / width, this.theme.chosen);
    });
    const bars = new OffscreenCanvas(width, image.height);
    bars.getContext("2d").putImageData(image, 0, 0);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(bars, this.labels, top);
    lanes.forEach((lane, n) => lane.kind === "core" && this.drawKernelNames(pen, lane, top + n * LANE));
  }

  // Only a span that is wide enough has room, and each such span lies under one of these probes.
  drawKernelNames(pen, lane, top) {
    pen.fillStyle = "#000";
    for (let x = this.labels; x < this.width; x += NARROWEST_NAME) {
      const n = spanAfter(lane, this.timeAt(x)), [start, end, code] = lane.spans.subarray(3 * n, 3 * n + 3);
      const name = !(code & 3) && this.run.timeline.kernels[code >> 2];
      const left = Math.max(this.labels, this.xOf(start)), room = Math.min(this.width, this.xOf(end)) - left;
      if (!name || room < NARROWEST_NAME) continue;
      pen.fillText(shorten(name, Math.floor(room / 6.5)), left + 3, top + 13, room - 6);
      pen.fillRect(left, top + 2, 1, LANE - 4);
      x = Math.max(x, left + room - NARROWEST_NAME + 1);
    }
  }

  drawLane(pen, lane, top) {
    const paint = (colour, ...rectangle) => {
      pen.fillStyle = colour;
      pen.fillRect(...rectangle);
    };
    const isCause = lane.stall?.role === "cause";
    if (this.chosen.has(lane.key)) paint(this.theme.marked, 0, top, this.width, LANE);
    pen.fillStyle = isCause ? this.theme.error : this.theme.ink;
    pen.fillText(shorten(lane.label, Math.floor(this.labels / 6)), 4, top + 13, this.labels - 8);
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
    unpack(lane);
    const cycles = (value) => figure(value * this.run.timeline.unit);
    if (time >= lane.last && this.isStuck(lane)) return `${lane.name}: ${lane.stall.text}, from cycle ${cycles(lane.last)} on`;
    const n = spanAfter(lane, time), [start, end, code] = lane.spans.subarray(3 * n, 3 * n + 3);
    if (time < this.from || !(start <= time)) return [lane.name, lane.location].filter(Boolean).join(", ");
    if (lane.kind === "fill") {
      const part = code % lane.parts ? ` and ${code % lane.parts}/${lane.parts} of one` : "";
      return `${lane.name}: ${counted(Math.floor(code / lane.parts), "object")}${part}, from cycle ${cycles(start)}`;
    }
    const { locks, kernels } = this.run.timeline;
    const what = [kernels[code >> 2] && `runs ${kernels[code >> 2]}`, `waits for ${locks[code >> 2]}`][code & 3] ?? data.spanNames[code & 3];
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
