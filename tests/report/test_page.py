"""The HTML report, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.support.arrays import Bench
from tests.support.pipelines import run_pipeline
from tilewright.records import from_json, to_json
from tilewright.report.outputs import Results
from tilewright.report.page import render_page
from tilewright.report.picture import design_picture
from tilewright.sim.describe import describe_design
from tilewright.sim.result import RunResult

BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "msedge"))), None)
MARKUP = "</script><img src=x>{{style}}"

# Acts as a user would, and leaves what it then sees in the document.
PROBE = """<script>
const text = (id) => document.getElementById(id).textContent;
const buttons = [...document.querySelectorAll(".finding button")];
buttons.find((b) => b.textContent === "tile (0, 1)").click();
const canvas = document.getElementById("timeline"), box = canvas.getBoundingClientRect();
const at = { clientX: box.left + box.width * 0.7, clientY: box.top + 27, cancelable: true };
const whole = timeline.to - timeline.from;
canvas.dispatchEvent(new WheelEvent("wheel", { ...at, deltaY: -400 }));
canvas.dispatchEvent(new PointerEvent("pointermove", at));
const pixels = canvas.getContext("2d").getImageData(LABELS, 0, 400, canvas.height).data;
element("pre", document.body, JSON.stringify({
  title: text("title"), memory: text("memory"), hover: text("hover"),
  chosen: document.querySelector(".tile.chosen").dataset.tile,
  images: document.images.length, routes: document.querySelectorAll(".route").length,
  zoom: whole / (timeline.to - timeline.from), drawn: pixels.includes(0x9e),
}), { id: "probe" });
</script></body>"""


def test_a_design_has_a_picture_before_it_has_run():
    layout = describe_design(Bench().through_memory(8).xclbin())
    page = html.unescape(re.search(r'srcdoc="([^"]*)"', design_picture(layout))[1])
    run = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["run"]
    assert [route["links"] for route in run["routes"]] == [[[0, 0, 0, 1, 0]], [[0, 1, 0, 0, 0]]]


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_finding_leads_to_its_tile_and_names_stay_text(tmp_path, monkeypatch):
    for name, value in (("JOURNAL", str(tmp_path)), ("TIMELINE", "1"), ("DETAILS", "1")):
        monkeypatch.setenv(f"TILEWRIGHT_{name}", value)
    run_pipeline(staged=True, objects=12, fill=3000, stages=2)
    results = Results.read(str(tmp_path), 0)
    run = from_json(
        RunResult, json.loads(to_json(results.shown_run()).replace("in_cons_buff_0", MARKUP))
    )
    page = tmp_path / "report.html"
    page.write_text(render_page(MARKUP, run, results.findings).replace("</body>", PROBE), "utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        "--window-size=1300,900",
        f"--user-data-dir={tmp_path}/b",
    ]
    shown = subprocess.run(
        [BROWSER, *flags, "--dump-dom", page.as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    ).stdout
    seen = json.loads(html.unescape(re.search(r'<pre id="probe">(.*?)</pre>', shown)[1]))
    assert (seen["title"], seen["images"]) == (MARKUP, 0)
    assert seen["chosen"] == "(0, 1)" and MARKUP in seen["memory"]
    assert seen["routes"] == 3 and seen["drawn"] and seen["zoom"] > 2
    assert seen["hover"].startswith("the worker 'body' on tile (0, 2): ")
