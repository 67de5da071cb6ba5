"""Nothing that a run gives depends on the number of the engine's threads."""

import threading

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import CompileTime, ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.device import Tile
from tilewright import collect_findings, configured
from tilewright.demo.problem import Problem

WORDS, OBJECTS, COLUMNS = 256, 96, 3
OBJECT = np.ndarray[(WORDS,), np.dtype[np.uint32]]
WHOLE = np.ndarray[(COLUMNS * OBJECTS * WORDS,), np.dtype[np.uint32]]

# Its length depends on the data, and its static on every earlier call.
STIR = """
#include <stdint.h>
static uint32_t carried;
extern "C" void stir(uint32_t *in, uint32_t *out) {
  event0();
  for (uint32_t round = 0; round < 3 + in[0] % 3; round++)
    for (int i = 0; i < 256; i++) out[i] = carried = (carried >> 3) * 5 + in[i];
  event1();
}
"""


@iron.jit
def chains(a: In, b: Out, *, fault: CompileTime[str], neighbours: CompileTime[bool]):
    kernel = ExternalFunction("stir", source_string=STIR, arg_types=[OBJECT] * 2)

    def body(source, sink, stir):
        given, made = source.acquire(1), sink.acquire(1)
        if fault == "early input":
            source.release(1)
        if fault == "early output":
            sink.release(1)
        stir(given, made)
        if fault == "none, in Python":
            made[1] = given[2]
        if fault != "early input":
            source.release(1)
        if fault != "early output":
            sink.release(1)

    workers, ends = [], []
    for column in range(COLUMNS):
        first, middle, last = (ObjectFifo(OBJECT, name=f"{name}{column}") for name in "abc")
        workers += [
            Worker(body, [first.cons(), middle.prod(), kernel], tile=Tile(column, 2)),
            Worker(
                body, [middle.cons(), last.prod(), kernel], tile=Tile(column, 5 - 2 * neighbours)
            ),
        ]
        ends += [first.prod(), last.cons()]

    def sequence(a, b, *ends):
        size = OBJECTS * WORDS
        for column in range(COLUMNS):
            part = {"offset": column * size, "sizes": [1, 1, 1, size], "strides": [0, 0, 0, 1]}
            ends[2 * column].fill(a, **part)
            ends[2 * column + 1].drain(b, wait=True, **part)

    runtime = Runtime(sequence, [WHOLE, WHOLE, *ends])
    return Program(iron.get_current_device(), runtime, workers=workers).resolve_program()


@pytest.fixture
def started(monkeypatch):
    """The engine's threads so far."""
    threads, start = [], threading.Thread.start

    def note(thread):
        if getattr(thread._target, "__name__", "") == "tw_assist":
            threads.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", note)
    return threads


def outcome(threads, backend, **choices):
    data = np.random.default_rng(0).integers(
        1 << 32, size=COLUMNS * OBJECTS * WORDS, dtype=np.uint32
    )
    with configured(threads=threads, backend=backend), collect_findings() as found:
        a = iron.tensor(data, dtype=np.uint32, device="npu")
        b, runs = iron.zeros_like(a), []
        for _ in range(2):
            runs.append((chains(a, b, **choices)[1].npu_time, b.numpy().tobytes()))
    return runs, [(each.kind, each.message) for each in found]


@pytest.mark.parametrize(
    ("backend", "fault", "neighbours"),
    [
        ("host", "none", False),
        ("host", "none, in Python", True),
        ("host", "early input", False),
        ("host", "early output", True),
        ("native", "none", True),
        ("native", "early input", False),
    ],
)
def test_even_a_race_has_one_outcome(backend, fault, neighbours, started):
    alone = outcome(1, backend, fault=fault, neighbours=neighbours)
    assert bool(alone[1]) == fault.startswith("early")
    assert not started
    for threads in (2, 3):
        assert outcome(threads, backend, fault=fault, neighbours=neighbours) == alone
    assert started
    assert not any(thread.is_alive() for thread in started)


def test_broadcasts_reach_cores_on_other_threads(started):
    times = set()
    for threads in (1, 2, 4):
        with configured(threads=threads):
            problem = Problem(512, "int16")
            times.add(problem.run())
            assert problem.wrong_elements() == 0
    assert len(times) == 1
    assert started
