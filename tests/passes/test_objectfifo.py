import numpy as np
import pytest
from xdsl.dialects import memref, scf

from tests.support.compiler import (
    acquire,
    adder,
    build,
    core,
    design,
    fifo,
    lowered,
    ops,
    refusal,
    release,
    run,
    run_build,
    summing,
    through,
    transfer,
    words,
)
from tilewright.ir.dialects import aie
from tilewright.passes import Pass

LOWER = "aie-objectFifo-stateful-transform"


def link(ins, outs, sources="", dests=""):
    return f"aie.objectfifo.link [{ins}] -> [{outs}]([{sources}] [{dests}])\n"


def via_memory_tile(size_in, size_out, layout="", attributes="", depth="2 : i32"):
    fifos = fifo("in", "%shim", "%mem", size_in, depth)
    return (
        fifos
        + fifo("out", f"%mem {layout}", "%shim", size_out, depth, attributes)
        + link("@in", "@out")
    )


def test_neighbours_share_memory_and_others_use_dmas():
    device = lowered(design(fifo("near", "%a", "%b", 8) + fifo("distant", "%a", "%far", 8)), LOWER)
    assert len(ops(device, aie.FlowOp)) == 1
    homes = {op.sym_name: op.position for op in ops(device, aie.BufferOp)}
    assert (homes["near_buff_1"], homes["distant_cons_buff_1"]) == ((0, 2), (2, 4))
    assert "near_cons_buff_0" not in homes


def test_a_layout_change_transposes_each_object():
    layout = "dimensionsToStream [<size = 4, stride = 1>, <size = 3, stride = 4>]"
    _, result = run(through(via_memory_tile(12, 12, layout), 24), words(24))
    assert np.array_equal(result, words(24).reshape(2, 3, 4).transpose(0, 2, 1).ravel())


@pytest.mark.parametrize("depth", ["1 : i32", "2 : i32"])
def test_a_repeat_count_sends_each_object_again(depth):
    text = through(via_memory_tile(4, 4, attributes="repeat_count = 3 : i32", depth=depth), 12, 36)
    assert np.array_equal(run(text, words(12))[1], np.repeat(words(12).reshape(3, 4), 3, 0).ravel())


def test_padding_surrounds_each_object_with_zeros():
    layout = "dimensionsToStream [<size = 2, stride = 3>, <size = 3, stride = 1>]"
    pads = (
        "<const_pad_before = 1, const_pad_after = 0>, <const_pad_before = 0, const_pad_after = 2>"
    )
    fifos = via_memory_tile(6, 15, layout, f"padDimensions = #aie<bd_pad_layout_array[{pads}]>")
    expected = np.pad(words(12).reshape(2, 2, 3), [(0, 0), (1, 0), (0, 2)])
    assert np.array_equal(run(through(fifos, 12, 30), words(12))[1], expected.ravel())


def test_initial_values_come_out_first():
    constants = fifo("out", "%mem", "%shim", 2).rstrip()
    constants += " = [dense<[1, 2]> : memref<2xi32>, dense<[3, 4]> : memref<2xi32>]"
    assert run(through(constants, 4, fill=" "))[1].tolist() == [1, 2, 3, 4]


def test_objects_that_overflow_a_memory_tile_lie_in_its_neighbour():
    built = build(through(via_memory_tile(100_000, 100_000), 300_000))
    assert {op.position for op in ops(built.device(), aie.BufferOp)} == {(0, 1), (1, 1)}
    assert np.array_equal(run_build(built, words(300_000))[1], words(300_000))


def sliding_window(rounds, width):
    names = [f"%x{n}" for n in range(width)]
    body = acquire("in", "Consume", 4, *names) + acquire("out", "Produce", 4, "%y")
    body += summing("%y", names, 4) + release("in", "Consume") + release("out", "Produce")
    fifos = fifo("in", "%shim", "%a", 4) + fifo("out", "%a", "%shim", 4)
    return through(fifos + core("%a", body, rounds), 4 * (rounds + width - 1), 4 * rounds)


@pytest.mark.parametrize(("rounds", "width"), [(1, 1), (7, 2), (14, 3)])
@pytest.mark.parametrize("unroll", [False, True])
def test_a_sliding_window_sees_the_same_objects_unrolled_or_not(rounds, width, unroll):
    built = build(sliding_window(rounds, width))
    if unroll:
        Pass("aie-objectFifo-unroll").run(built.module)
        assert not ops(built.module, scf.IndexSwitchOp)
        assert not ops(built.module, memref.AllocaOp)
    rows = words(4 * (rounds + width - 1)).reshape(-1, 4)
    expected = sum(rows[start : start + rounds] for start in range(width))
    assert np.array_equal(run_build(built, rows.ravel())[1], expected.ravel())


@pytest.mark.parametrize("unroll", [False, True])
def test_a_release_under_a_condition_moves_the_window_only_then(unroll):
    body = acquire("in", "Consume", 4, "%x") + acquire("out", "Produce", 4, "%y")
    body += summing("%y", ["%x"], 4) + release("out", "Produce")
    body += "%odd = arith.andi %round, %one : index\n%second = arith.cmpi eq, %odd, %one : index\n"
    body += f"scf.if %second {{ {release('in', 'Consume')} }}\n"
    fifos = fifo("in", "%shim", "%a", 4) + fifo("out", "%a", "%shim", 4)
    built = build(through(fifos + core("%a", body, 6), 12, 24))
    if unroll:
        Pass("aie-objectFifo-unroll").run(built.module)
    expected = np.repeat(words(12).reshape(3, 4), 2, axis=0).ravel()
    assert np.array_equal(run_build(built, words(12))[1], expected)


def test_fifos_can_travel_as_packets():
    fifos = fifo("in", "%shim", "%far", 4) + fifo("out", "%far", "%shim", 4)
    text = through(fifos + adder("%far", ["in"], "out", 4, 5), 16)
    assert np.array_equal(run(text, words(16), packet_sw_objfifos=True)[1], words(16) + 5)


def test_releasing_more_than_was_acquired_is_refused():
    body = acquire("f", "Consume", 4, "%x") + release("f", "Consume", 2)
    message, line, _ = refusal(design(fifo("f", "%a", "%b", 4) + core("%b", body)))
    assert message == "this loop releases 2 objects of 'f' but acquires only 1"
    assert "acquire" in line


def test_the_host_cannot_fill_a_fifo_between_cores():
    sequence = (
        f"aie.runtime_sequence(%x : memref<4xi32>) {{{transfer('f', '%x : memref<4xi32>', 4)}}}"
    )
    assert "has no end on a shim" in refusal(design(fifo("f", "%a", "%b", 4) + sequence))[0]


def test_a_shallow_broadcast_in_a_repeating_loop_is_refused():
    fifos = fifo("spread", "%mem", "%a, %b", 4, "1 : i32")
    text = design(fifos + fifo("back", "%a", "%mem", 4, attributes="repeat_count = 2 : i32"))
    assert "at least 2" in refusal(text, lambda t: lowered(t, "aie-objectfifo-liveness"))[2]
    assert lowered(text.replace("1 : i32", "2 : i32"), "aie-objectfifo-liveness")
