"""Damaged designs and artefacts end in a result or in an error of ours, never in a traceback.

`FUZZ_SEED=7 FUZZ_ROUNDS=5000 pytest tests/test_damaged_input.py` searches further.
"""

import os
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import compiler
from tests.support.damage import damaged_bytes, damaged_text
from tests.support.front import one_core
from tilewright import TilewrightError, ir, rolling
from tilewright.cli import main, txn2mlir
from tilewright.compiler import Options, compile_module
from tilewright.formats.cdo import write_cdo
from tilewright.formats.pdi import read_pdi
from tilewright.formats.xclbin import Xclbin
from tilewright.settings import Settings

SEED = os.environ.get("FUZZ_SEED", "0")
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
STORED = Path(__file__).parent / "formats/stored/1"
LINKED = compiler.through(
    compiler.fifo("in", "%shim", "%mem", 16)
    + compiler.fifo("out", "%mem", "%shim", 16)
    + "aie.objectfifo.link [@in] -> [@out]([] [])",
    64,
)


def halve(source, sink):
    x, y = source.acquire(1), sink.acquire(1)
    y[0] = x[1] // 2
    source.release(1)
    sink.release(1)


TEXTS = {
    "cores": lambda: compiler.ADD_ONE,
    "links": lambda: LINKED,
    "python": lambda: str(one_core(halve).resolve_program()),
    "rolled": lambda: ir.print_module(ir.parse_module(LINKED, rolled=True)),
    "laid out": lambda: ir.print_module(compiler.build(compiler.ADD_ONE).module),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_damaged_design_compiles_or_is_refused(name, monkeypatch):
    monkeypatch.setattr(rolling, "PLAIN_OPS", 0 if name == "rolled" else 1000)
    rng, original, compiled = random.Random(name + SEED), TEXTS[name](), 0
    for _ in range(ROUNDS):
        text = damaged_text(original, rng)
        try:
            module = ir.parse_module(text, "x.mlir", rolled=True)
            compile_module(module, Options(Settings(), allow_missing_kernels=True)).full_elf()
            compiled += 1
        except TilewrightError:
            pass
    assert 0 < compiled < ROUNDS


def damage(name, rng):
    """Writes the stored files with one of them damaged, and gives the commands that read it."""
    content = {path.name: path.read_bytes() for path in STORED.iterdir()}
    xclbin = Xclbin.from_bytes(content["design.xclbin"])
    (kernel,) = xclbin.kernels
    content |= {"pdi": kernel.pdi, "cdo": write_cdo(read_pdi(kernel.pdi))}
    content[name] = damaged_bytes(content[name], rng)
    if name == "pdi":
        kernel = replace(kernel, pdi=content["pdi"])
        content["design.xclbin"] = replace(xclbin, kernels=(kernel,)).to_bytes()
    for file, data in content.items():
        Path(file).write_bytes(data)
    yield main, ["inspect", name]
    if name == "insts.bin":
        yield txn2mlir.main, ["-f", name]
    if name == "full.elf":
        yield main, ["run", name]
    elif name != "cdo":
        yield main, ["run", "design.xclbin", "--insts", name if "insts" in name else "insts.bin"]


@pytest.mark.parametrize(
    "name", ["design.xclbin", "pdi", "cdo", "insts.bin", "insts.elf", "full.elf"]
)
def test_a_damaged_artefact_runs_or_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILEWRIGHT_WATCHDOG", "0.2")
    rng, statuses = random.Random(name + SEED), Counter()
    for _ in range(ROUNDS):
        statuses.update(command(words) for command, words in damage(name, rng))
    assert {0, 2} <= statuses.keys() <= {0, 1, 2}
