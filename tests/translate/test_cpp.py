"""The C++ instruction builder, compiled and held against the compiler."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.compiler import fifo, through, transfer
from tilewright.cli import aie_opt, aie_translate
from tilewright.formats.transaction import Transaction
from tilewright.installation.host import find_program
from tilewright.target import BlockWrite, Write

LOWER_SEQUENCE = [
    *("--aie-objectFifo-stateful-transform", "--aie-substitute-shim-dma-allocations"),
    *("--aie-lower-dynamic-bd-pool", "--aie-assign-runtime-sequence-bd-ids"),
    *("--aie-dma-tasks-to-npu", "--aie-dma-to-npu"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def looped(count, stride, arguments=""):
    """`count` fills of a strided pattern; each of the two is a number or a scalar argument."""
    source = "%x : memref<4096xi32>"
    step = transfer("in", source, 32, shape=f"sizes = [4, 8] strides = [{stride}, 1]", wait=True)
    bound = f"%n = arith.constant {count} : index" if isinstance(count, int) else ""
    text = f"""{bound}
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %i = %c0 to %n step %c1 {{ {step}\naiex.dma_free_task(%in_task) }}"""
    whole = through(fifo("in", "%shim", "%a", 8), 4096, fill=text, drain=" ")
    return whole.replace("%y : memref<4096xi32>", f"%y : memref<4096xi32>{arguments}")


def register_state(words_):
    """What each push finds in its descriptor: the same, however the words were written."""
    state, seen = {}, []
    for op in Transaction.from_bytes(words_).ops:
        if isinstance(op, BlockWrite):
            state |= {op.address + 4 * n: word for n, word in enumerate(op.words)}
        elif isinstance(op, Write):
            state[op.address] = op.value
        else:
            seen.append((op, dict(state)))
    return seen


@pytest.mark.skipif(not find_program("c++"), reason="needs a C++ compiler")
def test_an_instruction_builder_agrees_with_the_compiler_and_refuses_what_does_not_fit():
    Path("dynamic.mlir").write_text(looped("%n", "%stride", ", %n : index, %stride : i64"))
    assert aie_opt.main([*LOWER_SEQUENCE, "dynamic.mlir", "-o", "lowered.mlir"]) == 0
    assert aie_translate.main(["--aie-npu-to-cpp", "lowered.mlir", "-o", "builder.h"]) == 0
    Path("main.cpp").write_text("""#include "builder.h"
    #include <cstdio>
    #include <cstdlib>
    int main(int, char **argv) {
      auto words = generate_txn_main_sequence(atoi(argv[1]), atoi(argv[2]));
      for (auto word : words.value_or(std::vector<uint32_t>())) printf("%u ", word);
    }""")
    subprocess.run([find_program("c++"), "-std=c++17", "main.cpp", "-o", "build.exe"], check=True)

    def built(*arguments):
        output = subprocess.check_output([Path("build.exe").resolve(), *map(str, arguments)])
        return np.array(output.split(), np.uint32).tobytes()

    for count, stride in ((1, 8), (20, 100)):
        Path("fixed.mlir").write_text(looped(count, stride))
        aie_opt.main(
            ["--aie-unroll-runtime-sequence-loops", *LOWER_SEQUENCE, "fixed.mlir", "-o", "x"]
        )
        aie_translate.main(["--aie-npu-to-binary", "x", "-o", "fixed.bin"])
        assert register_state(built(count, stride)) == register_state(
            Path("fixed.bin").read_bytes()
        )
    assert built(1, (1 << 20) + 1) == b""
