"""The device's time, as designs see it. The expected figures are worked out from the model."""

import numpy as np
import pytest

import aie.iron as iron
import tilewright
from aie.iron import CompileTime, ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.utils.benchmark import run_iters
from tilewright import journal
from tilewright.sim.result import RunResult
from tilewright.target.timing import timing_model

WORDS = 1 << 19
SLOW_COPY = """
#include <stdint.h>
extern "C" void slow_copy(int32_t *x, int32_t *y) {
  for (int i = 0; i < 1024; i++) y[i] = x[i] * x[(i * 7) % 1024];
}
"""


def words(count):
    return np.ndarray[(count,), np.dtype[np.int32]]


@iron.jit
def copy(a: In, b: Out, *, lanes: CompileTime[int], run: CompileTime[int]):
    """Each lane reads runs of `run` words from every second place, and writes them likewise."""
    inputs = [ObjectFifo(words(1024)) for _ in range(lanes)]
    ends = [end for fifo in inputs for end in (fifo.prod(), fifo.cons().forward().cons())]

    def sequence(a, b, *ends):
        share = WORDS // lanes
        shape = {"sizes": [1, share // run // 64, 64, run], "strides": [0, 128 * run, 2 * run, 1]}
        for n in range(lanes):
            ends[2 * n].fill(a, offset=2 * n * share, **shape)
            ends[2 * n + 1].drain(b, offset=2 * n * share, wait=True, **shape)

    runtime = Runtime(sequence, [words(2 * WORDS)] * 2 + ends)
    return Program(iron.get_current_device(), runtime).resolve_program()


@iron.jit
def compute(a: In, b: Out, *, depth: CompileTime[int]):
    kernel = ExternalFunction("slow_copy", source_string=SLOW_COPY, arg_types=[words(1024)] * 2)
    source, sink = (ObjectFifo(words(1024), depth=depth) for _ in range(2))

    def body(source, sink, kernel):
        kernel(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    def sequence(a, b, source, sink):
        source.fill(a)
        sink.drain(b, wait=True)

    runtime = Runtime(sequence, [words(32768), words(32768), source.prod(), sink.cons()])
    worker = Worker(body, [source.cons(), sink.prod(), kernel])
    return Program(iron.get_current_device(), runtime, [worker]).resolve_program()


def zeros(count):
    return [iron.zeros(count, dtype=np.int32) for _ in range(2)]


def copy_seconds(npu, **values):
    return (copy(*zeros(2 * WORDS), **values)[1].npu_time - timing_model(npu).launch) / 1e9


def test_one_stream_moves_a_word_in_each_cycle_of_the_devices_clock(npu):
    clock = {"npu1": 1e9, "npu2": 1.8e9}[npu]
    assert copy_seconds(npu, lanes=1, run=512) == pytest.approx(WORDS / clock, rel=0.02)


@pytest.mark.parametrize("lanes", [2, 4])
def test_short_runs_are_bound_by_host_memory_however_many_columns_move_them(npu, lanes):
    expected = 2 * 4 * WORDS / timing_model(npu).bandwidth(16)
    assert copy_seconds(npu, lanes=lanes, run=4) == pytest.approx(expected, rel=0.03)


def test_every_run_takes_the_same_time(npu):
    times = run_iters(copy, *zeros(2 * WORDS), lanes=4, run=4, iters=4).npu
    assert times.min_us == times.max_us


@pytest.mark.parametrize(("depth", "stalls"), [(1, 0), (2, 2 * 32768 / 32)])
def test_a_core_stalls_only_while_dmas_share_its_memory(tmp_path, depth, stalls):
    with tilewright.configured(journal=tmp_path, details=True):
        times = run_iters(compute, *zeros(32768), depth=depth, iters=3).npu
    # The first run enters the core's loop from above, and the others from its end.
    assert times.min_us == pytest.approx(times.max_us, abs=0.01)
    run = journal.read(tmp_path, RunResult)[-1]
    (core,) = (agent for agent in run.agents if agent.kind == "core")
    assert core.on_memory == pytest.approx(stalls, abs=100)  # Its code between locks counts too.
    (kernel,) = run.kernels
    assert (kernel.name, kernel.calls, kernel.cores) == ("slow_copy", 32, 1)
    assert kernel.cycles == pytest.approx(core.busy - core.on_memory, rel=0.02)
