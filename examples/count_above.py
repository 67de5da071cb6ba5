"""A reduction with a parameter that the runtime sequence writes into the core's memory."""

import numpy as np

import aie.iron as iron
from aie.iron import (
    Buffer,
    CompileTime,
    In,
    ObjectFifo,
    Out,
    Program,
    Runtime,
    Worker,
    WorkerRuntimeBarrier,
)
from aie.iron.controlflow import if_, range_
from aie.utils.verify import assert_pass

PIECE, LENGTH = 512, 8192


def array(length):
    return np.ndarray[(length,), np.dtype[np.int32]]


@iron.jit
def count_above(x: In, counts: Out, *, limits: CompileTime[tuple[int, ...]]):
    values, totals = ObjectFifo(array(PIECE), name="values"), ObjectFifo(array(1), name="totals")
    limit, limit_is_set = Buffer(array(1), name="limit", use_write_rtp=True), WorkerRuntimeBarrier()

    def work(source, sink, limit, limit_is_set):
        limit_is_set.wait_for_value(1)  # Or the core could read the limit before it is written.
        bound = limit[0]
        limit_is_set.release_with_value(1)  # The barrier is now 2, so the next pass waits again.
        total = sink.acquire(1)
        total[0] = 0
        for _ in range_(LENGTH // PIECE):
            piece = source.acquire(1)
            for i in range_(PIECE):
                with if_(piece[i] > bound):
                    total[0] += 1
            source.release(1)
        sink.release(1)

    def sequence(x, counts, source, sink):
        for position, value in enumerate(limits):
            limit[0] = value
            limit_is_set.set(1)
            one_pass = iron.TaskGroup()
            source.fill(x, group=one_pass)
            sink.drain(counts, offset=position, sizes=[1], wait=True, group=one_pass)
            one_pass.finish()

    worker = Worker(work, [values.cons(), totals.prod(), limit, limit_is_set])
    runtime = Runtime(sequence, [array(LENGTH), array(len(limits)), values.prod(), totals.cons()])
    return Program(iron.get_current_device(), runtime, [worker]).resolve_program()


if __name__ == "__main__":
    x = iron.randint(0, 1000, LENGTH, dtype=np.int32, generator=np.random.default_rng(0))
    counts, limits = iron.zeros(3, dtype=np.int32), (100, 500, 990)
    count_above(x, counts, limits=limits)
    assert_pass(counts, [np.sum(x.numpy() > limit) for limit in limits])
