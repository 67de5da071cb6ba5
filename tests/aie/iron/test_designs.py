import numpy as np
import pytest

import aie.iron as iron
from aie.dialects.aie import AIETileType, DMAChannelDir
from aie.dialects.aiex import dma_await_task, dma_start_task, shim_dma_single_bd_task
from aie.iron import (
    Acquire,
    Bd,
    Buffer,
    CompileTime,
    DmaChannel,
    Flow,
    In,
    Lock,
    ObjectFifo,
    Out,
    Program,
    Release,
    Runtime,
    TileDma,
    Worker,
    algorithms,
)
from aie.iron.controlflow import range_, yield_
from aie.iron.device import Tile
from aie.iron.placers import SequentialPlacer
from tests.support.front import added_by, array, one_core


def through(make_module, x, length=None):
    @iron.jit
    def design(x: In, y: Out):
        return make_module()

    y = iron.zeros(length or x.size, dtype=x.dtype)
    design(iron.tensor(x), y)
    return y.numpy()


@pytest.mark.parametrize(
    ("dtype", "formula"),
    [
        (np.int32, lambda v: (7 - v * 3) // 4 ^ (v << 2) & ~v | v >> 1),
        (np.int16, lambda v: np.int16(300) * v + -v),
        (np.float32, lambda v: -(v * 0.5 + 1) / 4 - v),
    ],
)
def test_operators_compute_what_numpy_does(dtype, formula):
    x = np.arange(-32, 32).astype(dtype)
    result = through(lambda: algorithms.transform(formula, array(64, dtype=dtype)), x)
    assert np.array_equal(result, formula(x))


def test_parallel_lanes_each_get_their_own_part():
    @iron.jit
    def subtract(a: In, b: In, c: Out):
        return algorithms.transform_parallel_binary(lambda p, q: p - q, array(512))

    a, b = iron.arange(512, dtype=np.int32), iron.arange(0, 1536, 3, dtype=np.int32)
    subtract(a, b, c := iron.zeros_like(a))
    assert np.array_equal(c, -2 * a.numpy())


def test_a_loop_carries_values_and_slices_are_views():
    def work(source, sink):
        piece, result = source.acquire(1), sink.acquire(1)
        for i, total, final in range_(8, iter_args=[0]):  # noqa: B007
            yield_([total + piece[8:][i]])
        for i in range_(16):
            result[i] = final
        source.release(1)
        sink.release(1)

    x = np.arange(64, dtype=np.int32)
    result = through(lambda: one_core(work).resolve_program(), x)
    assert np.array_equal(result, x.reshape(4, 16)[:, 8:].sum(1).repeat(16))


def test_a_memory_tile_pads_and_repeats():
    def build():
        rows = ObjectFifo(array(8), depth=1)
        padding = {"dims_to_stream": [(8, 1)], "pad_dimensions": [(1, 3)]}
        padded = rows.cons().forward(obj_type=array(12), repeat_count=2, **padding)

        def sequence(x, y, source, sink):
            source.fill(x)
            sink.drain(y, wait=True)

        runtime = Runtime(sequence, [array(8), array(24), rows.prod(), padded.cons()])
        return Program(iron.get_current_device(), runtime).resolve_program()

    x = np.arange(1, 9, dtype=np.int32)
    assert np.array_equal(through(build, x, 24), np.tile(np.pad(x, (1, 3)), 2))


def test_a_dma_programmed_by_hand_reverses_halves():
    def build():
        shim, memory = Tile(0, 0), Tile(0, 1, tile_type=AIETileType.MemTile)
        store, free, full = Buffer(array(16)), Lock(memory, init=1), Lock(memory)
        receive = Bd(store, acquires=[Acquire(free)], releases=[Release(full, 2)])
        upper = Bd(store, 8, 8, [Acquire(full)], [Release(free, 0)], next=1)
        lower = Bd(store, 0, 8, [Acquire(full)], [Release(free)], next=0)

        def sequence(x, y):
            send = shim_dma_single_bd_task("up", x.op, sizes=[16])
            fetch = shim_dma_single_bd_task("down", y.op, sizes=[16], issue_token=True)
            dma_start_task(send, fetch)
            dma_await_task(fetch)

        runtime = Runtime(sequence, [array(16), array(16)])
        runtime.add_flow(Flow(shim, memory, shim_symbol="up"))
        runtime.add_flow(Flow(memory, shim, shim_symbol="down"))
        channels = (
            DmaChannel(DMAChannelDir.S2MM, 0, [receive]),
            DmaChannel(DMAChannelDir.MM2S, 0, [upper, lower]),
        )
        runtime.add_tile_dma(TileDma(memory, channels))
        return Program(iron.get_current_device(), runtime).resolve_program()

    x = np.arange(16, dtype=np.int32)
    assert np.array_equal(through(build, x), np.roll(x, 8))


def test_the_oldest_form_of_a_design_runs():
    @iron.jit(is_placed=False)
    def design(x, y, amount):
        inbox, outbox = ObjectFifo(array(16), 2, "inbox"), ObjectFifo(array(16))
        setting, ready = Buffer(array(1), use_write_rtp=True), iron.WorkerRuntimeBarrier()

        def work(source, sink, setting, ready):
            ready.wait_for_value(1)
            before, after = source.acquire(1), sink.acquire(1)
            for i in range_(16):
                after[i] = before[i] + setting[0]
            source.release(1)
            sink.release(1)

        rt = Runtime()
        with rt.sequence(array(x.numel()), array(y.numel())) as (a, b):
            rt.inline_ops(lambda buffer: buffer.__setitem__(0, amount), [setting])
            rt.set_barrier(ready, 1)
            rt.start(
                Worker(work, [inbox.cons(), outbox.prod(), setting, ready], placement=Tile(1, 3))
            )
            group = rt.task_group()
            rt.fill(inbox.prod(), a, task_group=group, placement=Tile(1, 0))
            for half in (0, 32):
                rt.drain(outbox.cons(), b, task_group=group, wait=True, offset=half, sizes=[32])
            rt.finish_task_group(group)
        return Program(iron.get_current_device(), rt).resolve_program(SequentialPlacer())

    assert [added_by(design, 4), added_by(design, 6)] == [4, 6]


def test_one_set_of_objects_resolves_again_to_the_same_text():
    program = one_core(lambda source, sink: source.release(1))
    assert str(program.resolve_program()) == str(program.resolve_program())


def test_compile_time_values_reach_helpers():
    @iron.jit(amount=2)
    def design(x: In, y: Out, *, amount: CompileTime[int]):
        return algorithms.transform(lambda v: v + iron.get_compile_arg("amount"), array(64))

    assert [added_by(design), added_by(design, amount=5)] == [2, 5]
