"""Who waits for whom, in designs whose slowest part is known."""

import numpy as np
import pytest

import aie.iron as iron
import tilewright
from aie.iron import In, ObjectFifo, Out, Program, Runtime, Worker
from tests.sim.test_timing import words, zeros
from tests.support.arrays import MM2S, S2MM, Bench, ramp
from tests.support.pipelines import ADD_ONE, run_pipeline
from tilewright import journal
from tilewright.sim.result import RunResult

SLOW = ADD_ONE.replace("in[i] + 1", "in[i] * 4099 / (4099 + (in[i] < 0)) + 1")
PRODUCTS = """\
#include <aie_api/aie.hpp>
extern "C" void add_one(int32_t *in, int32_t *out) {
  for (int i = 0; i < COUNT; i += 16) {
    aie::mmul<4, 4, 8, int16, int16> sum;
    sum.mul(aie::load_v<16>((int16 *)(in + i)), aie::load_v<32>((int16 *)(in + i)));
    aie::store_v((int16 *)(out + i), sum.to_vector<int16>());
  }
}
"""


def recorded(folder, work, **settings):
    with tilewright.configured(journal=folder, details=True, timeline=True, **settings):
        work()
    return journal.read(folder, RunResult)


@pytest.mark.parametrize("slow", [0, 1])
def test_the_slow_stage_is_the_critical_path_and_stalls_the_other(tmp_path, slow):
    (run,) = recorded(tmp_path, lambda: run_pipeline(stages=2, at=slow, kernel=SLOW, objects=16))
    fast, slowest = sorted((a for a in run.agents if a.kind == "core"), key=lambda a: a.busy)
    path = {step.agent: step.cycles for step in run.critical_path}
    assert sum(path.values()) == run.cycles and path[slowest.id] > 0.9 * run.cycles
    assert run.critical_path[0].agent == run.agents[-1].id  # the sequence
    assert fast.stalled_by[0].agent == slowest.id
    for agent in run.agents:
        assert sum(s.cycles for s in agent.stalled_by) == agent.on_locks + agent.on_streams
    in_kernel = (s.end - s.start for s in run.timeline.spans(slowest) if s.kernel == "changed")
    assert sum(in_kernel) == next(k.cycles for k in run.kernels if k.name == "changed")


@pytest.mark.parametrize("backend", ["host", "native"])
def test_a_kernels_products_are_counted_and_the_counting_takes_no_time(tmp_path, backend):
    def work():
        run_pipeline(kernel=PRODUCTS)

    with tilewright.configured(journal=tmp_path, backend=backend):
        work()
    plain, run = recorded(tmp_path, work, backend=backend)
    (core,), (kernel,) = (a for a in run.agents if a.kind == "core"), run.kernels
    assert (kernel.name, kernel.calls, kernel.issues) == ("changed", 4, 64)
    assert core.products == 64 * 4 * 4 * 8 and plain.cycles == run.cycles


def test_a_sequence_that_waits_for_each_transfer_leaves_the_path_to_the_transfers(tmp_path):
    bench = Bench().through_memory(1 << 16)
    for _ in range(3):
        bench.transfer(MM2S, 0, 1 << 16).transfer(S2MM, 1, 1 << 16).wait()
    (run,) = recorded(tmp_path, lambda: bench.run(ramp(1 << 16), ramp(1 << 16)))
    sequence, *others = run.critical_path
    assert sequence.cycles < 3 * 5000 and sum(step.cycles for step in others) > 6 << 16


@iron.jit
def joined(a: In, b: Out):
    whole = ObjectFifo(words(64), name="whole")
    parts = whole.prod().join([0, 32], obj_types=[words(32)] * 2)

    def body(sink):
        out = sink.acquire(1)
        for n in range(32):
            out[n] = n
        sink.release(1)

    runtime = Runtime(lambda a, b, out: out.drain(b, wait=True), [words(256)] * 2 + [whole.cons()])
    workers = [Worker(body, [part.prod()]) for part in parts]
    return Program(iron.get_current_device(), runtime, workers).resolve_program()


def test_a_joined_fifo_fills_by_parts_in_every_run(tmp_path):
    for run in recorded(tmp_path, lambda: [joined(*zeros(256)) for _ in range(2)]):
        fill = run.timeline.fills["whole"]
        counts = np.frombuffer(fill.steps, "<u4")[1::2].tolist()
        # Its workers fill it before the run, and again after the drain.
        assert (fill.parts, counts[0], counts[-1]) == (2, 4, 4) and 3 in counts
        assert np.abs(np.diff(counts)).sum() == 2 * 4 * fill.parts
