"""Faults planted in examples/feed_forward, each found by the steps of docs/wrong-numbers.md."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright

EXAMPLES = Path(__file__).parents[2] / "examples"
ROUNDING = "  aie::set_rounding(aie::rounding_mode::conv_even);\n  for (int token"


@pytest.fixture
def planted(tmp_path):
    def plant(suffix, right, wrong):
        for source in EXAMPLES.glob("feed_forward.*"):
            text = source.read_text("utf-8")
            if source.suffix == suffix:
                assert text.count(right) == 1
                text = text.replace(right, wrong)
            (tmp_path / source.name).write_text(text, "utf-8")
        return runpy.run_path(str(tmp_path / "feed_forward.py"))

    return plant


def first_wrong_stage(example):
    operands = example["operands"]()
    with tilewright.capture() as run:
        example["feed_forward"](*operands, np.zeros_like(operands[0]))
    with pytest.raises(AssertionError) as caught:
        example["check_stages"](run, *operands)
    return caught.value, run.findings


def line(finding):
    return finding.location.source_line().strip()


def test_a_transposed_tile_is_found_at_the_split_that_turns_it(planted):
    # A DMA moves whole words, so what it can transpose is a tile of pairs.
    turned = '("w2", TILE), dims_to_stream=[[(WIDTH // 2, 2), (WIDTH, WIDTH), (2, 1)]] * LANES)'
    error, _ = first_wrong_stage(planted(".py", '("w2", TILE))', turned))
    assert (error.fifo, error.object, error.index) == ("w2_0", 0, (0, 2))
    assert line(error.diagnostic).startswith("tiles2 = second.cons().split(")
    assert "right values in another order" in error.diagnostic.help


def test_a_kernel_that_reads_its_tile_transposed_is_found_at_its_call(planted):
    turned = "aie::vector<bfloat16, WIDTH> weights; for (int n = 0; n < WIDTH; n++) weights[n] = w[n * WIDTH + k];"  # noqa: E501
    example = planted(".cc", "const auto weights = aie::load_v<WIDTH>(w + k * WIDTH);", turned)
    error, _ = first_wrong_stage(example)
    assert error.fifo == "hidden_0"
    assert line(error.diagnostic).startswith("expand(x.acquire(1)")


def test_a_wrong_stride_is_found_at_the_fill(planted):
    error, _ = first_wrong_stage(planted(".py", "[WIDTH, HIDDEN, 1]", "[WIDTH, WIDTH, 1]"))
    assert (error.fifo, error.object, error.index) == ("w1", 0, (1, 0))
    assert line(error.diagnostic) == "to_w1.fill(w1, columns)"


def test_floor_rounding_is_found_at_the_call_and_named(planted):
    error, _ = first_wrong_stage(planted(".cc", ROUNDING, "  for (int token"))
    assert (error.fifo, error.object) == ("hidden_0", 0)
    assert line(error.diagnostic).startswith("expand(x.acquire(1)")
    assert "the worker 'up' on tile" in str(error)
    assert "rounds to floor" in error.diagnostic.help


def test_an_accumulator_that_is_never_zeroed_is_found_at_its_load(planted):
    error, findings = first_wrong_stage(planted(".py", "        clear(total)\n", ""))
    assert findings[0].kind == "uninitialized"
    assert line(findings[0]).startswith("const row_sums before(")
    assert (error.fifo, error.object) == ("share_0", 0)
    assert line(error.diagnostic).startswith("contract(hidden.acquire(1)")


def test_an_overflow_is_found_at_its_stage_and_then_at_its_operation(planted):
    huge = "aie::mul(active, bfloat16(1e30f)).to_vector<bfloat16>()"
    example = planted(".cc", "aie::mul(active, active)", f"aie::mul({huge}, {huge})")
    error, findings = first_wrong_stage(example)
    assert (error.fifo, findings) == ("hidden_0", [])
    assert "--numerics" in error.diagnostic.help
    with tilewright.configured(numerics=True):
        _, (first, *_) = first_wrong_stage(example)
    assert first.message == "the kernel 'expand' makes an infinity from finite operands"
    assert line(first).startswith("const auto squared =")


def test_numerics_finds_nothing_in_the_example_and_leaves_its_numbers():
    command = [sys.executable, "-m", "tilewright", "run", "--numerics", "--strict"]
    done = subprocess.run([*command, EXAMPLES / "feed_forward.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("PASS!\n", "")


@pytest.mark.skipif(not shutil.which("gdb") or sys.platform != "linux", reason="needs gdb on Linux")
def test_gdb_stops_at_a_condition_and_shows_variables(monkeypatch):
    example = runpy.run_path(str(EXAMPLES / "feed_forward.py"))
    x, w1, _ = operands = example["operands"]()
    with tilewright.capture() as run:
        example["feed_forward"](*operands, np.zeros_like(x))
    with pytest.raises(AssertionError) as caught:
        run.expect("hidden_2", np.ones_like(x))
    column, row = map(int, str(caught.value).split("on tile (")[1].split(")")[0].split(","))
    lines = (EXAMPLES / "feed_forward.cc").read_text("utf-8").splitlines()
    number = next(n for n, text in enumerate(lines, 1) if "const auto squared" in text)
    here = f"tw_tile.column == {column} && tw_tile.row == {row}"
    commands = [
        "set breakpoint pending on",
        "set print repeats unlimited",
        f"break feed_forward.cc:{number} if token == 3 && {here}",
        "run",
        "print token",
        "print active.data",
        "next",
        "delete",
        "continue",
    ]
    monkeypatch.setenv("TILEWRIGHT_DEBUG", "1")
    gdb = ["gdb", "-nx", "-batch", *(word for each in commands for word in ("-ex", each))]
    program = ["--args", sys.executable, EXAMPLES / "feed_forward.py"]
    shown = subprocess.run([*gdb, *program], capture_output=True, text=True, timeout=300).stdout
    assert "$1 = 3\n" in shown
    lanes = [float(lane) for lane in shown.split("$2 = {")[1].split("}")[0].split(",")]
    sums = x[3].astype(np.float32) @ w1[:, 64:96].astype(np.float32)
    np.testing.assert_allclose(lanes, np.maximum(sums, 0), rtol=0.01)
    assert f"{number + 1}\t{lines[number]}\n" in shown
    assert "PASS!" in shown
