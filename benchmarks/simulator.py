"""The simulator's speed, each figure beside a yardstick from the same run."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np

import aie.iron as iron
from aie.iron import CompileTime, ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from benchmarks.timing import IMPORT, Measurement, best_of, importing_numpy

ADD_ONE = """
#include <aie_api/aie.hpp>
extern "C" void add_one(int32_t *in, int32_t *out) {
  for (int i = 0; i < %d; i += 16)
    aie::store_v(out + i, aie::add(aie::load_v<16>(in + i), 1));
}
"""


def words_of(count: int) -> type:
    return np.ndarray[(count,), np.dtype[np.int32]]


@iron.jit
def pipeline(
    a: In,
    b: Out,
    *,
    total: CompileTime[int],
    words: CompileTime[int],
    cores: CompileTime[int],
    staged: CompileTime[bool],
):
    kernel = ExternalFunction(
        "add_one", source_string=ADD_ONE % words, arg_types=[words_of(words)] * 2
    )
    fifos = [ObjectFifo(words_of(words), name=f"f{n}") for n in range(cores + 1)]
    entry, leaving = fifos[0], fifos[-1]
    if staged:
        fifos[0], leaving = entry.cons().forward(), leaving.cons().forward()

    def body(source, sink, kernel):
        kernel(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    def sequence(a, b, source, sink):
        source.fill(a)
        sink.drain(b, wait=True)

    workers = [Worker(body, [x.cons(), y.prod(), kernel]) for x, y in pairwise(fifos)]
    runtime = Runtime(sequence, [words_of(total), words_of(total), entry.prod(), leaving.cons()])
    return Program(iron.get_current_device(), runtime, workers=workers).resolve_program()


def warm_call(total: int, words: int, cores: int, staged: bool) -> Callable[[], object]:
    a = iron.arange(total, dtype=np.int32, device="npu")
    b = iron.zeros_like(a)

    def call() -> None:
        pipeline(a, b, total=total, words=words, cores=cores, staged=staged)

    call()
    assert np.array_equal(b.numpy(), a.numpy() + cores)
    return call


def on_threads(objects: int) -> None:
    queues = [queue.Queue(2) for _ in range(4)]

    def stage(source: queue.Queue, sink: queue.Queue) -> None:
        for _ in range(objects):
            sink.put(source.get() + 1)

    def feed() -> None:
        for item in np.zeros((objects, 16), np.int32):
            queues[0].put(item)

    threads = [threading.Thread(target=stage, args=pair) for pair in pairwise(queues)]
    for thread in [*threads, threading.Thread(target=feed)]:
        thread.start()
    for _ in range(objects):
        queues[-1].get()


def small_objects() -> tuple[float, float]:
    objects, fewer = 200_000, 10_000
    ours = best_of(5, warm_call(16 * objects, 16, 3, False))
    return ours, best_of(2, lambda: on_threads(fewer)) * objects / fewer


def bulk_data() -> tuple[float, float]:
    source, target = np.ones(16 << 20, np.int32), np.ones(16 << 20, np.int32)
    return best_of(5, warm_call(16 << 20, 1024, 1, True)), best_of(
        5, lambda: np.copyto(target, source)
    )


def warm_calls() -> tuple[float, float]:
    call = warm_call(1024, 256, 1, False)
    ours = best_of(3, lambda: [call() for _ in range(1000)])
    return ours, importing_numpy()


MEASUREMENTS = [
    Measurement("64-byte objects through three cores", small_objects, "Python threads", 0.004),
    Measurement("64 MiB in 4 KiB objects through a memory tile", bulk_data, "np.copyto", 15),
    Measurement("1,000 warm calls of a small design", warm_calls, IMPORT, 3),
]
