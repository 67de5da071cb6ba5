"""The smallest design: one core adds 1 to every element that passes through it."""

import numpy as np

import aie.iron as iron
from aie.iron import CompileTime, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import range_
from aie.utils.verify import assert_pass

PIECE = 256


@iron.jit
def add_one(x: In, y: Out, *, length: CompileTime[int]):
    whole = np.ndarray[(length,), np.dtype[np.int32]]
    piece = np.ndarray[(PIECE,), np.dtype[np.int32]]
    inbox, outbox = ObjectFifo(piece, name="inbox"), ObjectFifo(piece, name="outbox")

    def work(source, sink):
        before, after = source.acquire(1), sink.acquire(1)
        for i in range_(PIECE):  # range_ is a loop on the core; range would unroll.
            after[i] = before[i] + 1
        source.release(1)
        sink.release(1)

    def sequence(x, y, source, sink):
        source.fill(x)
        sink.drain(y, wait=True)

    worker = Worker(work, [inbox.cons(), outbox.prod()])
    runtime = Runtime(sequence, [whole, whole, inbox.prod(), outbox.cons()])
    return Program(iron.get_current_device(), runtime, [worker]).resolve_program()


if __name__ == "__main__":
    x = iron.arange(4096, dtype=np.int32)
    y = iron.zeros_like(x)
    add_one(x, y, length=len(x))
    assert_pass(y, x.numpy() + 1)
