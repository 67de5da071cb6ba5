"""`tilewright diff`."""

import json

import pytest

from tilewright import cli
from tilewright.report.json_output import json_text
from tilewright.sim.result import Kernel, RunResult


def run(design, cycles, finished=True):
    kernels = (Kernel("scale", 4, cycles // 2, 1),)
    return RunResult("npu2", finished, cycles, 2 * 10**9, kernels=kernels, design=design)


def diff(folder, *texts):
    for name, text in zip("ab", texts, strict=True):
        (folder / name).write_text(text, "utf-8")
    return cli.main(["diff", str(folder / "a"), str(folder / "b")])


def test_designs_are_compared_in_order_by_their_last_runs(tmp_path, capsys):
    before = json_text(0, [], [run("x", 1), run("y", 8), run("x", 8000)])
    assert diff(tmp_path, before, json_text(1, [], [run("z", 6000, finished=False)])) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "design 1",
        "the second run failed, so its time says little",
        "4.0 -> 3.0 -25.0% time in us",
        "8,000 -> 6,000 -25.0% cycles",
        "1,000 -> 750 -25.0% cycles a call of scale",
        "design 2 is only in the first file",
    ]


def test_a_file_that_names_no_clock_was_timed_at_one_gigahertz(tmp_path, capsys):
    old = json.dumps({"version": 1, "runs": [{"finished": True, "cycles": 8000}]})
    assert diff(tmp_path, "\ufeff" + old, json_text(0, [], [run("x", 8000)])) == 0
    assert "-50.0%  time in us" in capsys.readouterr().out


@pytest.mark.parametrize("text", ["", "[]", '{"version": 9}', '{"version": 1, "runs": [{}]}'])
def test_another_file_is_wrong_usage(tmp_path, capsys, text):
    assert diff(tmp_path, text, text) == 2
    assert "is not a file of `tilewright run --json`" in capsys.readouterr().err
