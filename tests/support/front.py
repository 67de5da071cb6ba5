"""Small IRON designs, and ways to look at what they report."""

import linecache

import numpy as np

import aie.iron as iron
from aie.iron import CompileTime, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.algorithms import transform


def array(*shape, dtype=np.int32):
    return np.ndarray[shape, np.dtype[dtype]]


def one_core(work, *extra, length=64, piece=16, dtype=np.int32, **worker_options):
    """The program in which `work(source, sink, *extra)` stands between a fill and a drain."""
    inbox = ObjectFifo(array(piece, dtype=dtype), name="inbox")
    outbox = ObjectFifo(array(piece, dtype=dtype), name="outbox")

    def sequence(x, y, source, sink):
        source.fill(x)
        sink.drain(y, wait=True)

    whole = array(length, dtype=dtype)
    worker = Worker(work, [inbox.cons(), outbox.prod(), *extra], **worker_options)
    runtime = Runtime(sequence, [whole, whole, inbox.prod(), outbox.cons()])
    return Program(iron.get_current_device(), runtime, [worker])


@iron.jit
def add(x: In, y: Out, *, amount: CompileTime[int]):
    return transform(lambda value: value + amount, array(64))


def added_by(design, *args, **named):
    """How much a design of 64 elements adds to each."""
    x, y = iron.arange(64, dtype=np.int32), iron.zeros(64, dtype=np.int32)
    design(x, y, *args, **named)
    (amount,) = set((y.numpy() - x.numpy()).tolist())
    return amount


def blamed_line(caught):
    """The source text that a caught error points at."""
    where = caught.value.diagnostic.location
    return linecache.getline(where.file, where.line).strip()
