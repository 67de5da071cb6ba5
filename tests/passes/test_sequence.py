import random

import numpy as np
import pytest

from tests.support.compiler import (
    build,
    design,
    fifo,
    lowered,
    ops,
    refusal,
    run,
    through,
    transfer,
    words,
)
from tilewright.formats.transaction import Transaction
from tilewright.ir.dialects import aie, aiex
from tilewright.target import Write

LOOP_BACK = fifo("in", "%shim", "%mem", 8) + fifo("out", "%mem", "%shim", 8)
LOOP_BACK += "aie.objectfifo.link [@in] -> [@out]([] [])\n"


def gathered(sizes, strides, size, *, as_task):
    """What the shim reads of 0, 1, 2, ... with a pattern; the sizes multiply to a multiple of 8."""
    source, count = f"%x : memref<{size}xi32>", int(np.prod(sizes))
    fill = f"aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0]{sizes}{strides})"
    fill += f" {{id = 9 : i64, metadata = @in}} : memref<{size}xi32>"
    if as_task:
        shape, repeats = (
            f"sizes = {sizes} strides = {strides}",
            f"repeat_count = {sizes[0] - 1} : i32",
        )
        fill = transfer("in", source, count // sizes[0], shape=shape, attributes=repeats)
    return run(through(LOOP_BACK, size, count, fill=fill), np.arange(size, dtype=np.int32))[1]


def expected(sizes, strides):
    return np.tensordot(strides, np.indices(sizes), 1).ravel()


@pytest.mark.parametrize("as_task", [False, True])
@pytest.mark.parametrize(
    ("sizes", "strides"),
    [
        ([1, 1, 1, 8], [0, 0, 0, 2]),
        ([32, 1, 64, 64], [4096, 64, 64, 1]),
        ([200, 1, 1, 8], [0, 0, 0, 1]),
        ([1, 1, 1, 2048], [0, 0, 0, 3]),
        ([1, 1, 1031, 8], [0, 0, 9, 1]),
        ([1, 3, 2000, 4], [0, 20_000, 5, 1]),
    ],
    ids=["every other", "advancing", "repeating", "factored", "sliced", "cut by rows"],
)
def test_a_shim_moves_the_elements_that_the_pattern_names(sizes, strides, as_task):
    want = expected(sizes, strides)
    assert np.array_equal(gathered(sizes, strides, want.max() + 2, as_task=as_task), want)


@pytest.mark.parametrize("seed", range(10))
def test_random_patterns_agree_with_numpy(seed):
    chance = random.Random(seed)
    sizes = [chance.randint(1, 5) for _ in range(3)]
    sizes.insert(chance.randrange(4), 8)
    strides = [chance.randint(0, 50), *(chance.randint(1, 30) for _ in range(3))]
    want = expected(sizes, strides)
    assert np.array_equal(gathered(sizes, strides, want.max() + 1, as_task=seed % 2), want)


def task(tile, bd, *, type_="4000000xi32", attributes=""):
    own = f"%x = aie.buffer({tile}) {{address = 1024 : i32}} : memref<8xi32>\n" * (tile != "%shim")
    argument, type_ = (f"%x : memref<{type_}>", type_) if tile == "%shim" else ("", "8xi32")
    return design(f"""{own}aie.runtime_sequence({argument}) {{
      %t = aiex.dma_configure_task({tile}, MM2S, 0) {{
        aie.dma_bd(%x : memref<{type_}> offset = 0 {bd})
        aie.end
      }} {{{attributes}}}
      aiex.dma_start_task(%t)
    }}""")


@pytest.mark.parametrize(("tile", "bits"), [("%shim", 20), ("%mem", 17), ("%a", 13)])
def test_a_step_may_be_two_to_the_bits_and_no_more(tile, bits):
    assert build(task(tile, f"len = 2 sizes = [2, 1] strides = [{1 << bits}, 1]")).instructions()
    message, line, hint = refusal(
        task(tile, f"len = 2 sizes = [2, 1] strides = [{(1 << bits) + 1}, 1]")
    )
    assert f"stride is {(1 << bits) + 1} words" in message
    assert f"at most {1 << bits}" in message
    assert "aie.dma_bd" in line
    assert hint


@pytest.mark.parametrize(("tile", "bits"), [("%mem", 17), ("%a", 14)])
def test_a_length_must_fit_its_field(tile, bits):
    assert build(task(tile, f"len = {(1 << bits) - 1}")).instructions()
    assert f"the length is {1 << bits} words" in refusal(task(tile, f"len = {1 << bits}"))[0]


def test_a_shim_length_must_fit_its_field():
    copy = "aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 65536, 65536][0, 0, 65536, 1])"
    text = through(LOOP_BACK, 8, fill=f"{copy} {{id = 9 : i64, metadata = @in}} : memref<8xi32>")
    assert "the length is 4294967296 words" in refusal(text)[0]


@pytest.mark.parametrize(
    ("program", "tile", "size"), [("mem", "%a", 256), ("memtile_dma", "%mem", 1024)]
)
def test_a_wrap_must_fit_its_field(program, tile, size):
    text = design(f"""%x = aie.buffer({tile}) : memref<4096xi32>
    aie.{program}({tile}) {{
      aie.dma_start(MM2S, 0, ^bd, ^end)
    ^bd:
      aie.dma_bd(%x : memref<4096xi32> len = {2 * size} sizes = [2, {size}] strides = [2048, 1])
      aie.next_bd ^bd
    ^end:
      aie.end
    }}""")
    message, _, hint = refusal(text)
    assert f"size is {size}" in message
    assert f"at most {size - 1}" in message
    assert "two dimensions" in hint


@pytest.mark.parametrize(
    ("bd", "how", "reason"),
    [
        ("len = 8", {"attributes": "repeat_count = 256 : i32"}, "the repeat count is 256"),
        ("len = 8 sizes = [65, 1, 1, 8] strides = [8, 0, 0, 1]", {}, "the outermost size is 65"),
        ("len = 16 sizes = [1, 1, 2, 8] strides = [0, 0, 0, 1]", {}, "stride"),
        (
            "len = 12 sizes = [2, 6] strides = [8, 1]",
            {"type_": "64xi8"},
            "size is 6 elements of 8 bits",
        ),
        ("len = 4 sizes = [4] strides = [2]", {"type_": "64xi16"}, "the innermost stride is 2"),
        ("len = 8 sizes = [2, 8] strides = [16, 1]", {}, "the three inner sizes make 16"),
        ("len = 1062961 sizes = [1, 1031, 1031] strides = [0, 4000, 2]", {}, "size is 1031"),
    ],
)
def test_what_a_descriptor_cannot_hold_is_refused_with_a_way_out(bd, how, reason):
    message, _, hint = refusal(task("%shim", bd, **how))
    assert reason in message
    assert hint


def test_a_memory_tile_descriptor_keeps_all_six_bits_when_pushed():
    push = "aiex.npu.push_queue(0, 1, MM2S : 1) bd_id 45 repeat 0 {issue_token = false} : i32, i32"
    stream = Transaction.from_bytes(
        build(design(f"aie.runtime_sequence() {{ {push} }}")).instructions()
    )
    assert stream.ops == (Write(0x1A063C, 45),)


def many_fills(count, after=""):
    source = "%x : memref<8xi32>"
    steps = (
        transfer("in", source, 8, name=f"%t{n}") + after.format(f"%t{n}") for n in range(count)
    )
    return through(LOOP_BACK, 8, fill="".join(steps), drain=" ")


def test_descriptors_are_reused_once_freed_and_run_out_otherwise():
    assert build(many_fills(40, "aiex.dma_free_task({})")).instructions()
    message, line, hint = refusal(many_fills(17))
    assert "all 16 descriptors" in message
    assert "%t16" in line
    assert "free" in hint


def test_a_wait_for_a_token_that_nobody_gives_is_refused():
    assert "gives no token" in refusal(many_fills(1, "aiex.dma_await_task({})"))[0]
    twice = transfer("out", "%y : memref<8xi32>", 8, wait=True) + "\naiex.dma_await_task(%out_task)"
    assert "no token is due from S2MM channel 0" in refusal(through(LOOP_BACK, 8, drain=twice))[0]


def test_constant_loops_are_unrolled():
    body = transfer("in", "%x : memref<32xi32>", 8, wait=True).replace("offset = 0", "offset = %at")
    loop = f"""%c0 = arith.constant 0 : i32
    %c8 = arith.constant 8 : i32
    %c24 = arith.constant 24 : i32
    %c32 = arith.constant 32 : i32
    scf.for %i = %c0 to %c32 step %c8 : i32 {{
      %at = arith.subi %c24, %i : i32
      {body}
    }}"""
    drain = transfer("out", "%y : memref<32xi32>", 32, attributes="issue_token = true")
    text = through(LOOP_BACK, 32, fill=drain + loop, drain="aiex.dma_await_task(%out_task)")
    assert np.array_equal(run(text, words(32))[1], words(32).reshape(4, 8)[::-1].ravel())


def test_a_chain_with_parameters_becomes_a_task():
    chain = """aie.bd_chain @halves(%p : memref<16xi32>) {
      aie.dma_bd(%p : memref<16xi32> offset = 8 len = 8)
      aie.next_bd ^second
    ^second:
      aie.dma_bd(%p : memref<16xi32> offset = 0 len = 8)
      aie.end
    }"""
    start = "%t = aiex.dma_start_bd_chain_for @halves(%x) : (memref<16xi32>) for @in"
    assert np.array_equal(
        run(through(LOOP_BACK + chain, 16, fill=start), words(16))[1], np.roll(words(16), 8)
    )


def test_a_task_does_not_take_the_descriptors_of_a_fifo():
    text = task("%mem", "len = 8").replace(
        "aie.runtime_sequence", LOOP_BACK + "aie.runtime_sequence"
    )
    device = lowered(
        text,
        "aie-objectFifo-stateful-transform",
        "aie-assign-bd-ids",
        "aie-assign-runtime-sequence-bd-ids",
    )
    ids = [bd.bd_id for bd in ops(device, aie.DMABDOp)]
    assert len(set(ids)) == len(ids) == 5
    assert ops(device, aiex.DMAConfigureTaskOp)


def test_a_task_on_a_shim_with_no_dma_is_refused():
    text = design(
        """aie.runtime_sequence(%x : memref<4xi32>) {
          %task = aiex.dma_configure_task(%shim, MM2S, 0) {
            aie.dma_bd(%x : memref<4xi32> offset = 0 len = 4) {bd_id = 0 : i32}
            aie.end
          }
        }""",
        "xcve2802",
    )
    message, line, _ = refusal(text, lambda text: lowered(text, "aie-dma-tasks-to-npu"))
    assert message == "tile (0, 0) of xcve2802 has no DMA"
    assert "dma_configure_task" in line
