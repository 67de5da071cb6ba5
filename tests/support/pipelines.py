"""A pipeline of IRON workers with a knob for each mistake that people make."""

from dataclasses import dataclass

import numpy as np

import aie.iron as iron
from aie.helpers.taplib import TensorAccessPattern
from aie.iron import CompileTime, ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import range_
from tilewright import DesignError, collect_findings

ADD_ONE = """\
#include <stdint.h>
extern "C" void add_one(int32_t *in, int32_t *out) {
  for (int i = 0; i < COUNT; i++)
    out[i] = in[i] + 1;
}
"""


@dataclass(frozen=True)
class Knobs:
    """As it stands, a design that adds `stages` to each word. The knobs act on stage `at`."""

    stages: int = 1
    at: int = 0
    words: int = 256
    objects: int = 4
    depth: int = 2
    staged: bool = False
    fill: int | None = None
    drain: int | None = None
    window: int = 1
    release_in: bool = True
    release_out: bool = True
    rounds: int | None = None
    kernel: str = ADD_ONE
    kernel_words: int | None = None
    late_store: bool = False

    def fifo(self, number):
        return "in" if number == 0 else "out" if number == self.stages else f"link{number}"


def words_of(count):
    return np.ndarray[(count,), np.dtype[np.int32]]


def worker(knobs, number, source, sink):
    k = knobs if number == knobs.at else Knobs(words=knobs.words)
    count = k.kernel_words or k.words
    name = "add_one" if k.kernel_words is None and k.kernel == ADD_ONE else "changed"
    text = f"#define COUNT {count}\n" + k.kernel.replace("add_one", name)
    kernel = ExternalFunction(name, source_string=text, arg_types=[words_of(k.words)] * 2)

    def body(source, sink, kernel):
        for _ in range_(k.rounds or 1):
            x = source.acquire(k.window)
            y = sink.acquire(1)
            kernel(x if k.window == 1 else x[0], y)
            if k.release_in:
                source.release(1)
            if k.release_out:
                sink.release(1)
            if k.late_store:
                y[0] = 7

    return Worker(body, [source.cons(), sink.prod(), kernel], while_true=k.rounds is None)


def first_words(total, count):
    return TensorAccessPattern((1, total), 0, [1, 1, 1, count or total], [0, 0, 0, 1])


@iron.jit
def pipeline(a: In, b: Out, *, knobs: CompileTime[Knobs]):
    total = knobs.words * knobs.objects
    fifos = [
        ObjectFifo(
            words_of(knobs.words), name=knobs.fifo(n), depth=knobs.depth if n == knobs.at else 2
        )
        for n in range(knobs.stages + 1)
    ]
    entry = fifos[0]
    if knobs.staged:
        fifos[0] = entry.cons().forward(name="in_core")
    workers = [worker(knobs, n, *fifos[n : n + 2]) for n in range(knobs.stages)]

    def sequence(a, b, src, out):
        src.fill(a, first_words(total, knobs.fill))
        out.drain(b, first_words(total, knobs.drain), wait=True)

    runtime = Runtime(sequence, [words_of(total), words_of(total), entry.prod(), fifos[-1].cons()])
    return Program(iron.get_current_device(), runtime, workers=workers).resolve_program()


def attempt(design, size, expected, **arguments):
    """Whether the design gave `expected(input)`, and what was found."""
    a = iron.arange(size, dtype=np.int32, device="npu")
    b = iron.zeros_like(a)
    with collect_findings() as found:
        try:
            design(a, b, **arguments)
        except DesignError as error:
            return False, found or [error.diagnostic]
    return np.array_equal(b.numpy(), expected(a.numpy())), found


def run_pipeline(**changes):
    knobs = Knobs(**changes)
    return attempt(pipeline, knobs.words * knobs.objects, lambda a: a + knobs.stages, knobs=knobs)


def line_of(item):
    """The source text at a finding or a note."""
    return item.location.source_line().strip()
