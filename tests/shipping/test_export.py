"""Exported folders: what they hold, that they run and build elsewhere, and what is refused."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
import tilewright
from aie.iron import CompileTime, ExternalFunction, In, Out
from aie.iron.algorithms import transform
from aie.utils.recording import recording_calls
from tests.support.compiler import ADD_ONE, words
from tilewright import cli
from tilewright.diagnostics import Diagnostic
from tilewright.inspection.machine_code import Program, machine_code
from tilewright.installation.layout import environment
from tilewright.shipping import export, host
from tilewright.shipping.package import export_call

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_one.py"
KERNEL = """
#include "../common/step.h"
#include <step.h>
#include "%s"
extern "C" void shift(int *x, int *y, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i] * FACTOR + step + bias;
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iron.set_current_device(None)
    yield
    iron.set_current_device(None)


@iron.jit
def shifted(x: In, y: Out, *, source: CompileTime[str]):
    row = np.ndarray[(16,), np.dtype[np.int32]]
    kernel = ExternalFunction(
        "shift",
        source_file=source,
        arg_types=[row, row, np.int32],
        include_dirs=["my $rc/common"],
        compile_flags=["-DFACTOR=(1 + 2)"],
        symbol_prefix="p",
    )
    return transform(kernel, np.ndarray[(64,), np.dtype[np.int32]], tile_size=16)


@pytest.fixture
def source():
    for name, text in {
        "my $rc/kernel/sh ift.cc": KERNEL % Path("bias.h").absolute().as_posix(),
        "my $rc/common/step.h": "#pragma once\nconst int step = 5;\n",
        "bias.h": "const int bias = 2;\n",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return "my $rc/kernel/sh ift.cc"


def recorded_output(folder):
    return np.fromfile(Path(folder, "data/1.after.bin"), np.int32)


@pytest.mark.parametrize(("device", "arch"), [("npu1", "aie2"), ("npu2", "aie2p")])
def test_a_script_becomes_machine_code_with_a_host_that_checks_it(device, arch, capsys):
    assert cli.main(["export", str(EXAMPLE), "-o", "out", "--device", device]) == 0
    assert [program.file.arch for program in machine_code("out/final.xclbin")] == [arch]
    assert np.array_equal(recorded_output("out"), np.arange(4096) + 1)
    assert cli.main(["run", "--device", device, "out/host.py"]) == 0
    np.arange(4096, dtype=np.int32).tofile("out/data/1.after.bin")
    assert cli.main(["run", "--device", device, "out/host.py"]) == 1
    assert (
        "argument y: 4096 of 4096 elements differ; element 0 is 1, not 0" in capsys.readouterr().out
    )


@pytest.mark.skipif(os.name == "nt" or not shutil.which("make"), reason="needs make")
def test_the_makefile_builds_it_again_elsewhere_without_the_original_sources(source):
    result = iron.zeros(64, dtype=np.int32)
    made = export(shifted, "out", words(64), result, source=source)
    assert (made.backend, made.outputs, result.numpy().any()) == ("native", ("y",), False)
    assert np.array_equal(recorded_output("out"), words(64) * 3 + 7)
    shutil.rmtree("my $rc")
    os.remove("bias.h")
    os.rename("out", "moved away")
    variables = os.environ | environment(os.environ)
    done = subprocess.run(["make", "run"], cwd="moved away", env=variables, capture_output=True)
    assert done.returncode == 0 and b"PASS!" in done.stdout, done.stderr.decode()


def test_mlir_is_exported_and_an_earlier_export_is_replaced():
    Path("design.mlir").write_text(ADD_ONE)
    for start in (0, 9):
        np.save("x.npy", words(64) + start)
        assert cli.main(["export", "design.mlir", "-o", "out", "--in=0=x.npy"]) == 0
    assert np.array_equal(recorded_output("out"), words(64) + 10)


def test_a_full_elf_is_exported_from_python_and_from_its_mlir():
    design = runpy.run_path(str(EXAMPLE))["add_one"].specialize(full_elf=True)
    export(design, "first", words(256), np.zeros(256, np.int32), length=256)
    assert cli.main(["export", "first/design.mlir", "-o", "second"]) == 0
    for name in ("first", "second"):
        assert json.loads(Path(name, "manifest.json").read_text())["image"] == "design.elf"
        assert subprocess.call([sys.executable, "-m", "tilewright", "run", f"{name}/host.py"]) == 0


def test_machine_code_that_disagrees_or_has_a_hazard_is_not_written(source, monkeypatch):
    with recording_calls() as calls:
        shifted(iron.tensor(words(64)), iron.zeros(64, dtype=np.int32), source=source)
    x, y = calls[0].arguments
    other = calls[0]._replace(arguments=[x, y._replace(after=bytes(4) + y.after[4:])])
    with pytest.raises(tilewright.DesignError, match=r"(?s)mismatch.*y: 1 of 64 elements differ"):
        export_call(other, Path("out"), "native")
    monkeypatch.setattr(Program, "diagnostics", lambda *_: [Diagnostic("read too early")])
    with pytest.raises(tilewright.DesignError, match=r"(?s)hazards.*read too early"):
        export_call(calls[0], Path("out"), "native")
    assert not Path("out").exists()


def test_tensors_that_share_memory_are_refused(source):
    both = words(64)
    with pytest.raises(tilewright.DesignError, match="arguments 0 and 1 share memory"):
        export(shifted, "out", both, both, source=source)


@pytest.mark.parametrize(
    ("script", "target", "status", "message"),
    [
        ("raise SystemExit(3)", "out", 1, "ended with status 3"),
        ("", "out", 2, "calls no design"),
        ("", ".", 2, "is not an earlier export"),
        ("", "s.py", 2, "cannot export to"),
    ],
)
def test_a_failure_writes_nothing(script, target, status, message, capsys):
    Path("s.py").write_text(script)
    assert cli.main(["export", "s.py", "-o", target]) == status
    assert message in capsys.readouterr().err
    assert os.listdir() == ["s.py"]


@pytest.mark.parametrize(
    ("dtype", "found", "recorded", "agrees"),
    [
        (np.int32, [1 << 30], [(1 << 30) + 1], False),
        (np.float32, [1 + 2**-22, np.nan, np.inf], [1, np.nan, np.inf], True),
        (np.float32, [1e9, 1, 1.001], [1e9, 1, 1], False),
        (np.float32, [np.nan], [1], False),
        (bfloat16, [129, 1], [128, 1], True),
        (bfloat16, [136], [128], False),
    ],
)
def test_only_floats_may_differ_and_only_by_rounding(dtype, found, recorded, agrees):
    buffers = (np.array(values, dtype).tobytes() for values in (found, recorded))
    assert (host.difference(*buffers, np.dtype(dtype).name) is None) == agrees
