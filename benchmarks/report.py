"""The report page with a million spans. It needs Chromium and Playwright."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import IMPORT, Measurement, Result, importing_numpy
from tests.support.browser import chromium
from tilewright.report.page import render_page
from tilewright.sim.result import Agent, Layout, RunResult, TileUse, Timeline

LANES, SPANS = 200, 5000
PAN = """async () => {
  const frame = () => new Promise(requestAnimationFrame), times = [];
  timeline.box.scrollIntoView();
  timeline.zoom(0.25);
  for (let n = 0; n < 60; n++) {
    const start = performance.now();
    timeline.pan(10);
    await frame();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[30];
}"""


def _run() -> RunResult:
    ends = np.random.default_rng(0).integers(1, 200, (LANES, SPANS)).cumsum(axis=1)
    lanes = {
        n: np.c_[np.r_[0, row[:-1]], row, np.arange(SPANS) % 3].astype("<u4").tobytes()
        for n, row in enumerate(ends)
    }
    agents = tuple(Agent(n, f"lane {n}", "core", (0, 2), None, None, n, 0, 0, 0) for n in lanes)
    layout = Layout("main", "npu2", 8, 6, (TileUse((0, 2), "core", 65536, "body", 0, ()),), ())
    timeline = Timeline(1, lanes, {0: "a lock"}, cut=False)
    return RunResult("npu2", True, int(ends.max()), 10**9, {}, {}, layout, agents, timeline)


def opening() -> Result:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        file = Path(folder, "report.html")
        file.write_text(render_page("benchmark", 0, [_run()], ()), "utf-8")
        page = browser.new_page()
        start = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate("new Promise(requestAnimationFrame)")
        seconds, frame = time.perf_counter() - start, page.evaluate(PAN)
    return Result(seconds, importing_numpy(), f"the median frame of a pan takes {frame:.0f} ms")


if __name__ == "__main__":
    print(Measurement("open a report of a million spans", opening, IMPORT, 20).result())
