"""Text, JSON and traces, drawn from results that no simulator made."""

import json
import re
import struct
import subprocess
import sys
from dataclasses import replace

from tilewright import journal
from tilewright.diagnostics import DesignError, Diagnostic, Location, Note
from tilewright.report.json_output import json_text
from tilewright.report.outputs import Results
from tilewright.report.page import render_page
from tilewright.report.profile import designs_text, profile_text
from tilewright.report.roofline import Roofline
from tilewright.report.timeline import perfetto_json
from tilewright.sim.result import (
    Agent,
    Buffer,
    Kernel,
    Layout,
    Route,
    RunResult,
    Share,
    TileUse,
    Timeline,
)

CORE = Agent(7, "the worker", "core", (1, 2), "a.py:3", None, 1500, 500, 0, 0)
CHANNEL = Agent(2, "'in'", "channel", (1, 0), None, "in", 200, 0, 9000, 64)
TILE = TileUse((1, 2), "core", 65536, "body", 1024, (Buffer("in_0", 1024, 64, "in"),))
RUN = RunResult(
    *("npu2", True, 2000, 2_000_000_000, {0: 11}, {1: 22}),
    Layout("main", "npu2", 8, 6, (TILE,), (Route("in", ((1, 0, 1, 1, 3),)),)),
    (CHANNEL, CORE),
    Timeline(10, {2: b"", 7: struct.pack("<6I", 0, 50, 5 << 2 | 1, 50, 200, 0)}, {5: "x"}, False),
)
RACE = Diagnostic("late", Location("a.py", 3), (Note("why"),), "wait", "race", "warning")


def test_the_profile_goes_by_the_runs_clock_and_puts_the_busiest_first():
    assert profile_text(RUN).splitlines() == [
        "estimated device time: 2,000 cycles, 1.0 us at 2 GHz",
        "bottleneck: the worker, busy 75% of the time",
        "host memory: 256 bytes at 0.3 GB/s",
        "   busy  on memory  on locks  on streams   GB/s",
        "    75%         0%       25%          0%         the worker",
        "    10%         0%        0%        100%    0.3  'in'",
    ]


def test_the_profile_names_who_stalls_whom_the_critical_path_and_a_kernels_share_of_the_peak():
    agents = replace(CHANNEL, stalled_by=(Share(7, 1800), Share(2, 1))), CORE
    kernels, path = (Kernel("k", 3, 1200, 1, 300),), (Share(2, 500), Share(7, 1500))
    text = profile_text(replace(RUN, agents=agents, kernels=kernels, critical_path=path))
    assert [" ".join(line.split()) for line in text.splitlines()[-6:]] == [
        "stalls 90% for the worker",
        "calls cycles a call cores of their time of the peak kernel",
        "3 400 1 60% 25% k",
        "cycles of the path critical path, in order",
        "500 25% 'in'",
        "1,500 75% the worker",
    ]


def test_the_roofline_has_the_cores_peak_and_the_rate_of_the_channels_in_use():
    run = replace(
        RUN, agents=(CHANNEL, replace(CORE, issues=100, products=6400)), host_bandwidth=10**11
    )
    assert Roofline.of(run) == Roofline(12800 / 256, 12.8e9, 128 * 2e9, 4 * 2e9, 1)
    assert "5% of what the multipliers can give" in profile_text(run)
    assert Roofline.of(RUN) is None


def test_the_profile_counts_the_agents_that_it_leaves_out():
    cores = tuple(replace(CORE, busy=100 * n) for n in range(15))
    assert profile_text(replace(RUN, agents=cores)).endswith("and 3 less busy")


def test_equal_cores_share_a_row():
    text = profile_text(replace(RUN, agents=(CORE,) * 15))
    assert text.endswith("the worker, and 14 more cores")


def test_each_design_of_a_program_has_a_row_with_its_mean_time():
    runs = [replace(RUN, design=d, cycles=n) for d, n in (("x", 2000), ("y", 8000), ("x", 6000))]
    assert designs_text(runs).splitlines()[1:] == [
        "      2        2.0  1, on npu2: the worker",
        "      1        4.0  2, on npu2: the worker",
    ]


def test_the_json_file_has_the_documented_keys():
    bare = RunResult("npu1", False, 5, 1)
    content = json.loads(json_text(1, [RACE], [RUN, bare]))
    bottleneck = {"name": "the worker", "busy": 0.75}
    assert [run.pop("cycles_per_second") for run in content["runs"]] == [2_000_000_000, 1]
    assert content.pop("runs") == [
        {"device": "npu2", "finished": True, "cycles": 2000, "bottleneck": bottleneck},
        {"device": "npu1", "finished": False, "cycles": 5},
    ]
    finding = {"kind": "race", "severity": "warning", "message": "late", "help": "wait"}
    finding["location"] = {"file": "a.py", "line": 3, "column": 0}
    finding["notes"] = [{"message": "why", "location": None}]
    assert content == {"version": 1, "status": 1, "findings": [finding]}


def test_a_trace_is_in_microseconds_and_says_what_is_waited_for():
    events = json.loads(perfetto_json(RUN))["traceEvents"]
    spans = [(e["name"], e["ts"], e["dur"]) for e in events if e["ph"] == "X"]
    assert spans == [("waits for x", 0, 0.25), ("busy", 0.25, 0.75)]
    assert json.loads(perfetto_json(None))["traceEvents"] == []


def test_markup_in_a_name_cannot_end_the_pages_data():
    markup = "</script><img src=x>{{style}}"
    page = render_page(markup, 0, [RUN], [replace(RACE, message=markup)])
    data = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert "<img" not in page
    assert data["title"] == data["findings"][0]["message"] == markup
    assert data["runs"][0]["timeline"]["locks"] == {"5": "x"}


def test_the_failed_run_is_shown_or_else_the_longest():
    longer, failed = replace(RUN, cycles=3000), replace(RUN, cycles=1, finished=False)
    assert Results(0, (), (RUN, longer, RUN)).shown_run() is longer
    assert Results(1, (), (longer, failed)).shown_run() is failed
    assert Results(0, (), (RunResult("npu2", True, 9, 1),)).shown_run() is None


def test_results_come_back_whole_from_a_journal_whose_last_line_is_cut(tmp_path):
    for record in (RUN, RACE, RUN):
        journal.append(str(tmp_path), record)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    assert Results.read(str(tmp_path), 0) == Results(0, (RACE,), (RUN,))


def test_an_error_fails_a_program_that_ended_well_and_is_listed_once(tmp_path):
    error = replace(RACE, severity="error")
    journal.append(str(tmp_path), error)
    assert Results.read(str(tmp_path), 0, DesignError(error)) == Results(1, (error,), ())


def test_drawing_loads_no_simulator():
    modules = ", ".join(f"tilewright.report.{name}" for name in ("outputs", "picture", "profile"))
    shown = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True
    )
    loaded = {name for name in shown.split() if name.startswith(("tilewright.sim.", "numpy"))}
    assert loaded == {"tilewright.sim.result"}
