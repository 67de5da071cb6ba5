"""The HTML report, in a real browser."""

import html
import json
import re
from dataclasses import replace

import pytest

from tests.support.arrays import Bench
from tests.support.browser import BROWSER, chromium
from tests.support.pipelines import run_pipeline
from tilewright.diagnostics import Diagnostic
from tilewright.records import from_json, to_json
from tilewright.report.outputs import Results
from tilewright.report.page import render_page
from tilewright.report.picture import design_picture
from tilewright.sim.describe import describe_design
from tilewright.sim.result import RunResult

MARKUP = "</script><img src=x>{{style}}"
# The colours in the timeline's last column of pixels, or in all of them.
COLOURS = """(all) => {
  const { width, height } = timeline.canvas, left = all ? timeline.labels : width - 1;
  const pixels = timeline.canvas.getContext("2d").getImageData(left, 0, width - left, height).data;
  return [...new Set(new Uint32Array(pixels.buffer))];
}"""
ALL_READOUTS = """() => {
  const [lane] = timeline.lanes, starts = lane.spans.filter((_, n) => n % 3 === 0);
  return [...starts].map((time) => timeline.describe(lane, time)).join();
}"""
BUSY, CAUSE, VICTIM = 0xFF5B9E2E, 0xFF082DB9, 0xFFA5938A  # alpha, blue, green, red


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A design that works, and one whose input ends in the middle of an object."""
    folder = str(tmp_path_factory.mktemp("journal"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (("JOURNAL", folder), ("TIMELINE", "1"), ("DETAILS", "1")):
            patch.setenv(f"TILEWRIGHT_{name}", value)
        run_pipeline(staged=True, objects=12, stages=2)
        run_pipeline(staged=True, objects=12, fill=3000, stages=2)
    return Results.read(folder, 0)


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    if not BROWSER:
        pytest.skip("needs Chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, results, tmp_path):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def opened(shown=results, title="design.py"):
        file = tmp_path / "report.html"
        file.write_text(render_page(title, shown.status, shown.runs, shown.findings), "utf-8")
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert not errors


def test_a_design_has_a_picture_before_it_has_run(browser):
    picture = design_picture(describe_design(Bench().through_memory(8).xclbin()))
    text = html.unescape(re.search(r'srcdoc="([^"]*)"', picture)[1])
    (run,) = json.loads(re.search(r'application/json">(.*?)</script>', text)[1])["runs"]
    assert [route["links"] for route in run["routes"]] == [[[0, 0, 0, 1, 0]], [[0, 1, 0, 0, 0]]]
    page = browser.new_page()
    page.set_content(picture)
    page.frame_locator("iframe").locator('[data-key="tile:(0, 1)"]').click()
    assert "(0, 1)" in page.frame_locator("iframe").locator("#memory-title").inner_text()


def test_a_hang_leads_from_the_verdict_to_its_cause(show):
    page = show()
    assert page.inner_text("#verdict").startswith("It hangs: the drain of 'out'")
    assert "out.drain(" in page.inner_text(".finding mark")
    first, *_, last = page.locator("#chain li").all_text_contents()
    assert first == "the runtime sequence waits for the drain of 'out'"
    assert re.fullmatch(r"'in' \(MM2S .*\) has no transfer leftthe cause", last)
    assert {CAUSE, VICTIM} <= set(page.evaluate(COLOURS, False))
    page.click(".finding button")
    page.reload()  # The selection is in the URL.
    assert page.locator("#array .tile.cause.chosen").get_attribute("data-key") == "tile:(0, 0)"
    assert page.locator("#graph .fifo.chosen").get_attribute("data-key") == "fifo:in"
    assert "src.fill(" in page.inner_text("#source mark")


def test_a_run_that_works_has_its_own_findings_its_bottleneck_and_its_kernels(show):
    page = show()
    page.click("#runs button >> nth=0")
    assert page.locator(".finding").count() == 0
    assert page.inner_text("#answer h2").startswith("The bottleneck: ")
    assert page.locator("#kernels td").all_inner_texts()[:2] == ["add_one", "24"]
    assert page.locator(".route.shared").get_attribute("data-key") == "fifo:link1"
    page.fill("#filter", "worker")
    page.hover("#timeline", position={"x": 700, "y": 9})
    assert re.match(r"the worker 'body' .* for [\d,]+ cycles", page.inner_text("#hover"))
    assert page.evaluate("timeline.lanes.length") == 2
    assert "add_one" in page.evaluate(ALL_READOUTS)
    assert "the worker 'body'" in page.inner_text("#path")
    assert re.search(r"\d+% for 'in_core'", page.inner_text("#agents"))


def test_the_page_has_every_span_as_it_was_recorded(show, results):
    page, lanes = show(), results.runs[1].timeline.lanes
    for agent, packed in lanes.items():
        spans = page.evaluate(f"[...spansOf(data.runs[1].timeline.lanes[{agent}])]")
        assert spans == list(memoryview(packed).cast("I"))


def test_a_run_that_multiplies_lies_under_its_roof(show, results):
    run = results.runs[0]
    agents = tuple(
        replace(a, issues=500, products=500 * 64) if a.kind == "core" else a for a in run.agents
    )
    page = show(Results(0, (), (replace(run, agents=agents),)))
    roof, point = (page.locator(f"#roofline {part}").bounding_box() for part in (".roof", "circle"))
    assert roof["y"] < point["y"] and roof["x"] < point["x"] < roof["x"] + roof["width"]
    assert "GOP/s at 5.2 operations a byte" in page.inner_text("#answer")


def test_a_fill_ends_with_the_part_of_an_object_that_came(show):
    readout = "timeline.describe(timeline.lanes.find((l) => l.key === 'fifo:in'), timeline.end)"
    assert "0 objects and 184/256 of one" in show().evaluate(readout)


def test_a_fill_rises_once_for_each_object_and_stays_within_the_depth(results):
    counts = list(memoryview(results.runs[0].timeline.fills["link1"].steps).cast("I"))[1::2]
    assert (counts[0], counts[-1], len(counts)) == (0, 0, 1 + 2 * 12)
    assert max(counts) <= 2


def test_a_finding_from_no_run_is_not_pinned_on_one(show, results):
    warning = Diagnostic("'in' is odd", severity="warning")
    page = show(replace(results, findings=(*results.findings, warning)))
    assert page.locator("#findings .finding").count() == 1
    page.click("#other-findings button")
    assert page.locator(".tile.chosen").count() == 0


def test_equal_cores_are_the_bottleneck_together(show, results):
    run = results.runs[0]
    agents = tuple(replace(a, busy=run.cycles * (a.kind == "core")) for a in run.agents)
    page = show(Results(0, (), (replace(run, agents=agents),)))
    assert "2 equally busy cores, busy 100%" in page.inner_text("#answer h2")


@pytest.mark.parametrize("runs", [0, 1])
def test_a_program_that_fails_by_itself_does_not_look_clean(show, results, runs):
    page = show(Results(3, (), results.runs[:runs]))
    assert "failed with exit status 3" in page.inner_text("#verdict.error")


def test_the_keyboard_selects_and_zooms(show):
    page = show()
    page.press('#array [data-key="tile:(0, 1)"]', "Enter")
    assert "(0, 1)" in page.inner_text("#memory-title")
    page.focus("#filter")
    for key in ("Tab", "+", "ArrowDown"):
        page.keyboard.press(key)
    assert page.evaluate("timeline.end / (timeline.to - timeline.from)") == pytest.approx(2)
    assert page.inner_text("#hover").startswith("the runtime sequence")


@pytest.mark.parametrize(("width", "scheme", "run"), [(390, "dark", 0), (1300, "light", 1)])
def test_the_page_fits_has_bars_and_is_accessible(show, width, scheme, run):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    page = show()
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.click(f"#runs button >> nth={run}")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert BUSY in page.evaluate(COLOURS, True)
    red = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).background"))[0])
    assert (red < 128) == (scheme == "dark")
    found = axe.run(page).response["violations"]
    assert [(v["id"], v["nodes"][0]["html"]) for v in found] == []


def test_names_stay_text(show, results):
    text = to_json(results.runs[1])
    for name in ("in_cons_buff_0", "link1", "body"):
        text = text.replace(name, MARKUP + name)
    page = show(replace(results, runs=(from_json(RunResult, json.loads(text)),)), MARKUP)
    page.click('#array [data-key="tile:(0, 1)"]')
    assert page.inner_text("#title") == MARKUP and MARKUP in page.inner_text("#memory")
    assert page.locator("img").count() == 0
