import subprocess
import sys
from pathlib import Path

SUITE = """
import numpy as np
import pytest
import aie.iron as iron
from tests.support.front import add, one_core

def run(design=add, **values):
    design(np.zeros(64, np.int32), np.zeros(64, np.int32), **values)

@iron.jit
def careless(x: iron.In, y: iron.Out):
    def work(source, sink):
        source.acquire(1), sink.acquire(1)
        source.release(1), sink.release(1)
    return one_core(work).resolve_program()

@pytest.mark.npu(device="npu1", cycles=100_000)
def test_within_budget():
    run(amount=1)
    assert "NPU1" in type(iron.get_current_device()).__name__

def test_unmarked():
    assert "NPU2" in type(iron.get_current_device()).__name__

@pytest.mark.npu(cycles=10)
def test_slow():
    run(amount=1)

@pytest.mark.npu
def test_warned():
    run(careless)

@pytest.mark.npu(strict=True)
def test_strict():
    run(careless)

@pytest.mark.npu(devise="npu1")
def test_misspelt():
    pass
"""


def test_the_mark_sets_the_device_holds_a_budget_and_lists_findings(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-rA", "--strict-markers", "--tb=line", tmp_path]
    root = Path(__file__).parents[2]
    shown = subprocess.run(command, capture_output=True, text=True, cwd=root).stdout
    outcomes = {
        words[1].partition("::")[2]: words[0]
        for words in map(str.split, shown.partition("short test summary")[2].splitlines())
        if words[0] in ("PASSED", "FAILED", "ERROR")
    }
    assert outcomes == {
        "test_within_budget": "PASSED",
        "test_unmarked": "PASSED",
        "test_warned": "PASSED",
        "test_slow": "FAILED",
        "test_strict": "FAILED",
        "test_misspelt": "ERROR",
    }, shown
    assert "cycles, and the budget is 10" in shown
    summary = shown.partition("NPU findings")[2]
    assert "test_warned: " in summary and "warning[uninitialized]" in summary
