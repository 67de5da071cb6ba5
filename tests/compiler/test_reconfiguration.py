"""One sequence runs two designs in turn, by each of the ways that the array can be set up anew."""

import numpy as np
import pytest

from tests.support.compiler import adder, build, fifo, refusal, run_checked, through, words
from tilewright.formats.control_elf import ControlElf
from tilewright.xrt.launch import Design

BUFFERS = "memref<32xi32>, memref<32xi32>"
MAIN = f"""aie.device(npu2) {{
  aie.runtime_sequence(%x : memref<32xi32>, %y : memref<32xi32>, %z : memref<32xi32>) {{
    aiex.configure @add2 {{ aiex.run @sequence(%x, %y) : ({BUFFERS}) }}
    aiex.configure @add30 {{ aiex.run @sequence(%y, %z) : ({BUFFERS}) }}
  }}
}}
"""


def adding(constant):
    fifos = fifo("in", "%shim", "%a", 16) + fifo("out", "%a", "%shim", 16)
    tiles = "%shim = aie.tile(0, 0)\n%a = aie.tile(0, 2)\n"
    text = through(fifos + adder("%a", ["in"], "out", 16, constant), 32, tiles=tiles)
    return text.replace("(npu2)", f"(npu2) @add{constant}")


@pytest.mark.parametrize("how", [None, "expand_load_pdis", "load_pdi_to_ctrl_pkt"])
def test_two_designs_run_in_turn(how):
    options = {how: True, "packet_sw_objfifos": how == "load_pdi_to_ctrl_pkt"} if how else {}
    elf = ControlElf.from_bytes(build(MAIN + adding(2) + adding(30), **options).full_elf())
    _, first, second = run_checked(Design(elf, None, "main:sequence"), [words(32)])[:3]
    assert np.array_equal(first, words(32) + 2)
    assert np.array_equal(second, words(32) + 32)


def test_a_run_with_the_wrong_arguments_names_both_lists():
    text = (
        MAIN.replace(f"(%x, %y) : ({BUFFERS})", "(%x) : (memref<32xi32>)") + adding(2) + adding(30)
    )
    message, line, _ = refusal(text, lambda source: build(source).full_elf())
    assert message == f"this gives (memref<32xi32>), but 'sequence' takes ({BUFFERS})"
    assert "@add2" in line
