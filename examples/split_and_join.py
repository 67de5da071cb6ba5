"""Four cores share the work: a memory tile deals each block out, and gathers the results."""

import numpy as np

import aie.iron as iron
from aie.iron import In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import else_, if_, range_
from aie.utils.verify import assert_pass

CORES, SHARE, LENGTH = 4, 128, 8192


def array(length):
    return np.ndarray[(length,), np.dtype[np.int32]]


def magnitudes(source, sink):
    signed, unsigned = source.acquire(1), sink.acquire(1)
    for i in range_(SHARE):
        with if_(signed[i] < 0) as negative:  # The core decides; a plain `if` could not.
            unsigned[i] = -signed[i]
        with else_(negative):
            unsigned[i] = signed[i]
    source.release(1)
    sink.release(1)


@iron.jit
def absolute(x: In, y: Out):
    blocks_in = ObjectFifo(array(CORES * SHARE), name="blocks_in")
    blocks_out = ObjectFifo(array(CORES * SHARE), name="blocks_out")
    offsets, shares = [core * SHARE for core in range(CORES)], [array(SHARE)] * CORES
    dealt = blocks_in.cons().split(offsets, obj_types=shares)
    gathered = blocks_out.prod().join(offsets, obj_types=shares)
    workers = [
        Worker(magnitudes, [a.cons(), b.prod()]) for a, b in zip(dealt, gathered, strict=True)
    ]

    def sequence(x, y, source, sink):
        source.fill(x)
        sink.drain(y, wait=True)

    runtime = Runtime(sequence, [array(LENGTH), array(LENGTH), blocks_in.prod(), blocks_out.cons()])
    return Program(iron.get_current_device(), runtime, workers).resolve_program()


if __name__ == "__main__":
    x = iron.randint(-999, 999, LENGTH, dtype=np.int32, generator=np.random.default_rng(0))
    y = iron.zeros_like(x)
    absolute(x, y)
    assert_pass(y, abs(x.numpy()))
