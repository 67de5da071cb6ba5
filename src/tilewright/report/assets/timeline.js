// A lane of spans for each core and channel. Drawing costs a search for each pixel, not each span.

const LANE = 18, LABELS = 330;
const SPAN_COLOURS = ["#2e9e5b", "#f2b84b", "#9db8e8", "#c9a2e6"];

class Timeline {
  constructor(run, spanNames, blamed) {
    Object.assign(this, { run, spanNames, blamed, chosen: null });
    const order = { sequence: 0, core: 1, channel: 2 };
    this.lanes = run.agents.map((agent) => this.unpack(agent)).sort((a, b) => order[a.kind] - order[b.kind]);
    this.end = Math.max(1, run.cycles / run.timeline.unit, ...this.lanes.map((l) => l.spans[l.spans.length - 2] ?? 0));
    [this.from, this.to] = [0, this.end];
    [this.canvas, this.axis] = ["timeline", "axis"].map((id) => document.getElementById(id));
    spanNames.forEach((name, kind) => {
      const item = element("span", document.getElementById("legend"));
      swatch(item, SPAN_COLOURS[kind]);
      item.append(name);
    });
    this.listen();
  }

  // `sums[kind][n]` is the time of one kind before span n, so that a pixel can show its share of any stretch.
  unpack(agent) {
    const text = atob(this.run.timeline.lanes[agent.id]), bytes = new Uint8Array(text.length);
    for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
    const spans = new Uint32Array(bytes.buffer), count = spans.length / 3;
    const sums = SPAN_COLOURS.map(() => new Float64Array(count + 1));
    sums.forEach((sum, kind) => {
      for (let n = 0; n < count; n++) sum[n + 1] = sum[n] + ((spans[3 * n + 2] & 3) === kind ? spans[3 * n + 1] - spans[3 * n] : 0);
    });
    return { ...agent, spans, count, sums };
  }

  // The first span that ends after `time`.
  search(lane, time) {
    let [low, high] = [0, lane.count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (lane.spans[3 * middle + 1] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  // How long the lane has spent in each kind of span up to `time`.
  totals(lane, time) {
    const n = this.search(lane, time), totals = lane.sums.map((sum) => sum[n]);
    if (n < lane.count) totals[lane.spans[3 * n + 2] & 3] += Math.max(0, time - lane.spans[3 * n]);
    return totals;
  }

  timeAt(x) {
    return this.from + ((x - LABELS) / (this.width - LABELS)) * (this.to - this.from);
  }

  show(from, to) {
    const length = Math.min(this.end, Math.max(to - from, 10));
    this.from = Math.min(Math.max(from, 0), this.end - length);
    this.to = this.from + length;
    this.draw();
  }

  choose(tile) {
    this.chosen = tile;
    const first = this.lanes.findIndex((lane) => lane.kind !== "sequence" && tileName(lane.tile) === tile);
    const box = this.canvas.parentElement, top = first * LANE;
    if (first >= 0 && (top < box.scrollTop || top + LANE > box.scrollTop + box.clientHeight)) box.scrollTop = top;
    this.draw();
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
    const box = this.canvas.parentElement;
    this.width = Math.max(box.clientWidth, LABELS + 100);
    const pen = this.prepare(this.canvas, this.lanes.length * LANE);
    const first = Math.floor(box.scrollTop / LANE), visible = Math.ceil(box.clientHeight / LANE) + 1;
    this.lanes.slice(first, first + visible).forEach((lane, n) => this.drawLane(pen, lane, (first + n) * LANE));
    this.drawAxis(this.prepare(this.axis, 22));
  }

  drawLane(pen, lane, top) {
    const tile = lane.kind === "sequence" ? "" : tileName(lane.tile);
    pen.fillStyle = tile === this.chosen ? "#eaf1fd" : "#fff";
    pen.fillRect(0, top, this.width, LANE);
    pen.fillStyle = this.blamed(lane) ? "#c4320a" : "#1d2430";
    pen.fillText(shorten(lane.name, 54), 4, top + 13, LABELS - 10);
    const pixel = this.timeAt(1) - this.timeAt(0);
    let before = this.totals(lane, this.from);
    for (let x = LABELS; x < this.width; x++) {
      const after = this.totals(lane, this.timeAt(x + 1));
      let bottom = top + LANE - 2;
      after.forEach((total, kind) => {
        const share = (total - before[kind]) / pixel;
        if (share <= 0) return;
        const height = Math.max(1, Math.min(1, share) * (LANE - 4));
        pen.fillStyle = SPAN_COLOURS[kind];
        pen.fillRect(x, (bottom -= height), 1, height);
      });
      before = after;
    }
  }

  drawAxis(pen) {
    const unit = this.run.timeline.unit, rough = ((this.to - this.from) * unit) / 7;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    pen.fillStyle = "#667085";
    pen.fillText("cycles", 4, 14);
    for (let cycle = Math.ceil((this.from * unit) / step) * step; cycle <= this.to * unit; cycle += step) {
      const x = LABELS + ((cycle / unit - this.from) / (this.to - this.from)) * (this.width - LABELS);
      pen.fillRect(x, 4, 1, 18);
      pen.fillText(cycle.toLocaleString("en"), x + 4, 14);
    }
  }

  describe(x, y) {
    const lane = this.lanes[Math.floor(y / LANE)], time = this.timeAt(x);
    if (!lane) return "\u00a0";
    const n = this.search(lane, time), [start, end, code] = lane.spans.subarray(3 * n, 3 * n + 3);
    if (x < LABELS || !(start <= time)) return [lane.name, lane.location].filter(Boolean).join(", ");
    const what = (code & 3) === 1 ? `waits for ${this.run.timeline.locks[code >> 2]}` : this.spanNames[code & 3];
    const cycles = (value) => (value * this.run.timeline.unit).toLocaleString("en");
    return `${lane.name}: ${what}, cycles ${cycles(start)} to ${cycles(end)}`;
  }

  listen() {
    this.canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < LABELS) return; // Over the names, the wheel scrolls the lanes.
      event.preventDefault();
      const at = this.timeAt(event.offsetX), factor = Math.exp(event.deltaY / 400);
      this.show(at - (at - this.from) * factor, at + (this.to - at) * factor);
    }, { passive: false });
    this.canvas.addEventListener("pointermove", (event) => {
      const moved = this.timeAt(0) - this.timeAt(event.movementX);
      if (event.buttons) this.show(this.from + moved, this.to + moved);
      document.getElementById("hover").textContent = this.describe(event.offsetX, event.offsetY);
    });
    this.canvas.addEventListener("dblclick", () => this.show(0, this.end));
    this.canvas.parentElement.addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => this.draw());
  }
}
