"""A rolled sequence must give the bytes and the lines that its plain ops give."""

import random

import numpy as np
import pytest

import aie.iron as iron
from aie.dialects import aiex as builders
from aie.dialects import arith
from aie.extras import types as T
from aie.ir._rolling import Roll
from aie.iron import ObjectFifo, Program, Runtime, TaskGroup
from aie.iron.controlflow import range_
from tests.support.compiler import fifo, ops, refusal, run_build, through, transfer, words
from tests.support.front import array
from tilewright import DesignError, ir, limits, rolling
from tilewright.compiler import Options, compile_module
from tilewright.formats.xclbin import Xclbin
from tilewright.ir.dialects import aiex
from tilewright.ir.rolls import Roller
from tilewright.passes import Pass
from tilewright.settings import Settings

LOOP = fifo("in", "%shim", "%mem", 16) + fifo("out", "%mem", "%shim", 16)
LOOP += "aie.objectfifo.link [@in] -> [@out]([] [])\n"
LENGTH = 1 << 14


def outcome(module):
    built = compile_module(module, Options(Settings()))
    (lines,) = Xclbin.from_bytes(built.xclbin()).extras.debug_map.sequences
    rolls = ops(built.module, aiex.RolledOp)
    return built.instructions(), [lines.location_of(n) for n in range(len(lines.steps))], rolls


def assert_rolling_changes_nothing(make, monkeypatch):
    monkeypatch.setattr(rolling, "PLAIN_OPS", 1 << 30)
    *plain, rolls = outcome(make())
    assert not rolls
    monkeypatch.setattr(rolling, "PLAIN_OPS", 5)
    *rolled, rolls = outcome(make())
    assert rolls
    assert rolled == plain


def recorded(sequence, dtype=np.int32):
    inbox = ObjectFifo(array(16, dtype=dtype), name="inbox")
    outbox = inbox.cons().forward(name="outbox")
    whole = array(LENGTH, dtype=dtype)
    runtime = Runtime(sequence, [whole, whole, inbox.prod(), outbox.cons()])
    return Program(iron.get_current_device(), runtime).resolve_program()


def overlapping_groups(seed):
    def sequence(x, y, source, sink):
        rng, pending = random.Random(seed), []
        for _ in range(80):
            pending.append(TaskGroup())
            shape = rng.choice([([16], [1]), ([2, 8], [64, 1]), ([1031, 4], [8, 1])])
            for move, data in ((source.fill, x), (sink.drain, y)):
                place = {"offset": 4 * rng.randrange(500), "sizes": shape[0], "strides": shape[1]}
                move(data, wait=data is y, group=pending[-1], **place)
            if rng.random() < 0.02:
                builders.npu_preempt(1)  # Ends a roll while its tasks are still in flight.
            while len(pending) > rng.randrange(3):
                pending.pop(0).finish()
        for group in pending:
            group.finish()

    return sequence


@pytest.mark.parametrize(("seed", "dtype"), [(0, np.int32), (1, np.int8), (2, np.int16)])
def test_a_python_loop_of_tasks(seed, dtype, monkeypatch):
    def make():
        return recorded(overlapping_groups(seed), dtype).to_xdsl(rolled=True)

    assert_rolling_changes_nothing(make, monkeypatch)


def test_repeated_transfers_make_no_ops_and_the_same_instructions(monkeypatch):
    def sequence(x, y, source, sink):
        rng = random.Random(0)
        for _ in range(600):
            at, group = rng.randrange(200), TaskGroup()
            ways = [
                {},
                {"tap": x[at : at + 16]},
                {"offset": at, "sizes": [16]},
                {"offset": at, "sizes": [2, 8], "strides": [rng.choice([8, 32]), 1]},
                {"offset": at, "sizes": [16], "transfer_len": 16},
                {"offset": np.int64(at), "sizes": [16]},
            ]
            source.fill(rng.choice([x, y]), group=group, **rng.choice(ways))
            sink.drain(y, group=group, wait=rng.random() < 0.5, **rng.choice(ways))
            group.finish()

    repeated, repeat = [], Roll.repeat
    monkeypatch.setattr(Roll, "repeat", lambda *given: repeated.append(1) or repeat(*given))
    assert_rolling_changes_nothing(lambda: recorded(sequence).to_xdsl(rolled=True), monkeypatch)
    assert len(repeated) > 2000


def test_a_loop_that_the_compiler_unrolls(monkeypatch):
    def sequence(x, y, source, sink):
        for outer in range_(3):
            for inner in range_(40):
                group, at = TaskGroup(), arith.index_cast(outer * 640 + inner * 16, to=T.i32())
                source.fill(x, offset=at, sizes=[16], group=group)
                sink.drain(y, offset=at, sizes=[16], group=group, wait=True)
                group.finish()

    assert_rolling_changes_nothing(lambda: recorded(sequence).to_xdsl(rolled=True), monkeypatch)


def copying_text(count):
    buffer = f"memref<{16 * count}xi32>"
    steps = ""
    for n in range(count):
        task = transfer("in", f"%x : {buffer}", 16, name=f"%t{n}")
        steps += task.replace("offset = 0", f"offset = {16 * (count - 1 - n)}")
        steps += f"""
        aiex.npu.dma_memcpy_nd(%y[0, 0, {n}, 0][1, 1, 1, 16][0, 0, 16, 1])
            {{id = 9 : i64, metadata = @out}} : {buffer}
        aiex.npu.dma_wait {{symbol = @out}}
        aiex.dma_free_task(%t{n})"""
    return through(LOOP, 16 * count, fill=steps, drain="\n")


def rolled(text):
    return ir.parse_module(text, "design.mlir", rolled=True)


def test_text_keeps_the_line_of_each_turn(monkeypatch):
    assert_rolling_changes_nothing(lambda: rolled(copying_text(30)), monkeypatch)


def test_a_printed_roll_compiles_and_runs(monkeypatch):
    monkeypatch.setattr(rolling, "PLAIN_OPS", 5)
    text = ir.print_module(rolled(copying_text(30)))
    assert text.count("aie.dma_bd") < 5
    result = run_build(compile_module(rolled(text), Options(Settings())), words(480))[1]
    assert np.array_equal(result, words(480).reshape(30, 16)[::-1].ravel())
    message, *_ = refusal(text.replace("rows = array<i64: 0, ", "rows = array<i64: 77, "))
    assert message.startswith("row 0 names step 77")


def test_an_error_in_a_late_turn_names_its_own_line(monkeypatch):
    monkeypatch.setattr(rolling, "PLAIN_OPS", 5)
    text = copying_text(30).replace("aiex.dma_free_task(%t21)", "aiex.dma_free_task(%t20) // this")
    message, line, _ = refusal(
        text, lambda text: compile_module(rolled(text), Options(Settings())).instructions()
    )
    assert message == "this task has been freed already"
    assert line.endswith("// this")


def test_users_see_the_ops_that_they_made(monkeypatch):
    texts, digests = [], set()
    for plain in (1 << 30, 5):
        monkeypatch.setattr(rolling, "PLAIN_OPS", plain)
        texts.append(str(recorded(overlapping_groups(0))))
        digests |= {recorded(overlapping_groups(seed)).digest() for seed in (0, 1)}
    assert texts[0] == texts[1]
    assert len(digests) == 4


def test_a_loop_that_carries_a_task_and_branches(monkeypatch):
    steps = f"""
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c9 = arith.constant 9 : index
    %start = arith.constant 0 : i32
    %step = arith.constant 20 : i32
    {transfer("in", f"%x : memref<{LENGTH}xi32>", 16, name="%first")}
    %last:2 = scf.for %i = %c0 to %c9 step %c1 iter_args(%before = %first, %at = %start)
        -> (index, i32) {{
      %kind = arith.remui %i, %c3 : index
      %rare = arith.cmpi eq, %kind, %c0 : index
      %from = arith.select %rare, %x, %y : memref<{LENGTH}xi32>
      %task = aiex.dma_configure_task_for @in {{
        aie.dma_bd(%from : memref<{LENGTH}xi32> offset = %at len = 16)
        aie.end
      }}
      aiex.dma_start_task(%task)
      aiex.dma_free_task(%before)
      scf.for %j = %c0 to %i step %c1 {{
        %row = arith.index_cast %j : index to i64
        %size = arith.index_cast %i : index to i64
        scf.if %rare {{
          aiex.npu.dma_memcpy_nd(%y[0, 0, %row, %row][1, 1, 1, %size][0, 0, 64, 1])
              {{id = 9 : i64, metadata = @out}} : memref<{LENGTH}xi32>
        }} else {{
          aiex.npu.dma_wait {{symbol = @out}}
        }}
      }}
      %next = arith.addi %at, %step : i32
      scf.yield %task, %next : index, i32
    }}
    aiex.dma_free_task(%last#0)"""
    text = through(LOOP, LENGTH, fill=steps, drain="\n")
    assert_rolling_changes_nothing(lambda: ir.parse_module(text, "design.mlir"), monkeypatch)
    peeled = ir.parse_module(text, "design.mlir")
    Pass("aie-unroll-runtime-sequence-loops").run(peeled)
    assert outcome(rolled(text))[:2] == outcome(peeled)[:2]


TURN = """
    %t{n} = aiex.dma_configure_task_for @in {{ {inside}
      aie.dma_bd(%x : memref<4096xi32>{place}){fields} aie.end
    }}{location}
    aiex.dma_start_task(%t{n}) // %t0
    {indent}aiex.npu.dma_memcpy_nd(%y[0, 0, {row}, {at}][1, 1, 1, 16][0, 0, {stride}, 1]){gap}\
{{id = {id} : i64, metadata = @out}} : memref<4096xi32>
    aiex.dma_free_task(%t{n})"""


@pytest.mark.parametrize("seed", range(3))
def test_texts_that_only_look_alike_are_told_apart(seed, monkeypatch):
    rng, steps = random.Random(seed), ""

    def seldom(usual, *others):
        return rng.choice(others) if rng.random() < 0.15 else usual

    for n in range(90):
        at = rng.randrange(100) * seldom(8, 1)
        steps += TURN.format(
            n=n,
            at=at,
            inside=seldom("", "%c = arith.constant 4 : i32"),
            place=seldom(f" offset = {at} len = 16", f", {at}, 16", f" offset = {at:#x} len = 8"),
            fields=seldom("", " {offset = 64 : i32}"),
            location=seldom("", ' loc("other.py":3:1)'),
            indent=seldom("", "  "),
            row=rng.randrange(3),
            stride=seldom(16, 0, 32),
            gap=seldom(" ", "\n", " // aiex.npu.dma_wait\n"),
            id=seldom(9, 8),
        )
    text = through(LOOP, 4096, fill=steps, drain="\n")
    assert_rolling_changes_nothing(lambda: rolled(text), monkeypatch)


def test_repeated_text_is_not_parsed_again(monkeypatch):
    monkeypatch.setattr(rolling, "PLAIN_OPS", 5)
    taken, take = [], Roller.take
    monkeypatch.setattr(Roller, "take", lambda self, op: taken.append(op) or take(self, op))
    rolled(copying_text(300))
    assert len(taken) < 50
    message, *_ = refusal(copying_text(30).replace("%t21", "%t20"), rolled)
    assert message.endswith("value %t20 is already defined")


def test_a_nest_whose_inner_loop_grows_is_refused_before_it_is_unrolled(monkeypatch):
    monkeypatch.setattr(limits, "OPS", 5000)

    def sequence(x, y, source, sink):
        for outer in range_(200):
            for _ in range_(outer):
                builders.npu_preempt(1)

    with pytest.raises(DesignError, match="longer than 5,000 ops"):
        outcome(recorded(sequence).to_xdsl(rolled=True))


def test_an_endless_loop_of_tasks_that_never_end_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "OPEN_TASKS", 900)

    def sequence(x, y, source, sink):
        while True:
            source.fill(x)

    with pytest.raises(DesignError, match="more than 900 tasks and ended none"):
        recorded(sequence)


@pytest.mark.parametrize("limit", ["RECORDED_SEQUENCE", "RECORDED_CONTROL"])
def test_an_endless_loop_is_refused_with_or_without_inner_loops(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 3000)

    def sequence(x, y, source, sink):
        while True:
            for _ in range_(2) if limit == "RECORDED_CONTROL" else range(2):
                source.fill(x, group=(group := TaskGroup()))
                group.finish()

    with pytest.raises(DesignError, match="more than 3,000 ops"):
        recorded(sequence)
