import pytest

from tests.support.compiler import acquire, core, design, fifo, lowered, refusal
from tilewright import DesignError


def chain(program, tile, bd, type_="64xi32"):
    return f"""%x = aie.buffer({tile}) : memref<{type_}>
    aie.{program}({tile}) {{
      aie.dma_start(MM2S, 0, ^bd, ^end)
    ^bd:
      aie.dma_bd(%x : memref<{type_}> {bd})
      aie.next_bd ^bd
    ^end:
      aie.end
    }}"""


SHIM_TO_A = fifo("f", "%shim", "%a", 8)
CASES = [
    ("%t = aie.tile(9, 2)", "the column is 9, but npu2 has columns 0 to 7", "aie.tile(9"),
    ("%t = aie.logical_tile<MemTile>(0, 2)", "is a memory tile", "logical_tile"),
    ("aie.core(%mem) { aie.end }", "aie.core needs a core tile", "aie.core"),
    ("aie.core(%a) { aie.end }\naie.core(%a) { aie.end } {x}", "already has a core", "{x}"),
    ("%l = aie.lock(%a, 16)", "this tile has locks 0 to 15", "aie.lock"),
    (
        "%l = aie.lock(%a)\naie.core(%far) {\naie.use_lock(%l, Release, 1)\naie.end\n}",
        "is used on tile (2, 4), which cannot reach it",
        "aie.lock",
    ),
    ("aie.flow(%later, DMA : 0, %a, DMA : 0)\n%later = aie.tile(1, 2)", "used before", "aie.flow"),
    (SHIM_TO_A + SHIM_TO_A.replace("2 :", "3 :"), "the name 'f' is taken", "3 :"),
    (fifo("f", "%a", "%b", 8, "[1, 2, 3]"), "has 2 ends, but 3 depths", "@f"),
    (SHIM_TO_A + core("%b", acquire("f", "Consume", 8, "%x")), "not a consumer of 'f'", "aie.core"),
    (SHIM_TO_A + core("%a", acquire("f", "Consume", 4, "%x")), "are memref<8xi32>", "acquire"),
    (SHIM_TO_A + core("%a", acquire("g", "Consume", 8, "%x")), "no aie.objectfifo named 'g'", "@g"),
    (
        SHIM_TO_A + fifo("g", "%mem", "%b", 8) + "aie.objectfifo.link [@f] -> [@g]([] [])",
        "must meet on one tile",
        "link",
    ),
    (chain("mem", "%a", "len = 3", "64xi8"), "not a whole number of 32-bit words", "dma_bd"),
    (
        chain("mem", "%a", "sizes = [9, 8] strides = [8, 1]"),
        "reach element 71 of a buffer of 64",
        "bd(",
    ),
    (
        chain("mem", "%a", "sizes = [1, 1, 1, 1] strides = [1, 1, 1, 1]"),
        "core tile allows 3",
        "bd(",
    ),
    (
        "aie.switchbox(%mem) {\naie.connect<South : 0, North : 1>\n}",
        "no wire from South:0",
        "connect",
    ),
    ("aie.packet_flow(1) {\naie.packet_source<%a, DMA : 0>\n}", "aie.packet_dest", "packet_flow"),
    ("aie.cascade_flow(%a, %far)", "a cascade joins neighbours", "cascade_flow"),
    ("aie.core(%a) {\nfunc.call @missing() : () -> ()\naie.end\n}", "named 'missing'", "func.call"),
    ("aie.runtime_sequence() {\naiex.npu.dma_wait {symbol = @x}\n}", "named 'x'", "dma_wait"),
    (
        "aie.trace @t(%a) {\naie.trace.event<CoreEventAIE2P::LOCK_STAL>\n}",
        "no event 'LOCK_STAL'",
        "event",
    ),
]


@pytest.mark.parametrize(("body", "reason", "culprit"), CASES, ids=[case[1] for case in CASES])
def test_an_invalid_op_is_refused_at_its_line(body, reason, culprit):
    message, line, _ = refusal(design(body), lowered)
    assert reason in message
    assert culprit in line


def test_each_device_gets_its_own_error():
    text = "".join(f"aie.device(npu1) @{name} {{\n%t = aie.tile(4, 0)\n}}\n" for name in "xy")
    with pytest.raises(DesignError) as caught:
        lowered(text)
    assert [found.location.line for found in caught.value.diagnostics] == [2, 5]
