"""Ten times the work, each size in a process of its own: CPU time, and memory besides buffers.

`python -m benchmarks.scaling CASE COUNT` is that process.
"""

from __future__ import annotations

import gc
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import aie.iron as iron
from aie.dialects import arith
from aie.extras import types
from aie.iron import In, ObjectFifo, Out, Program, Runtime, TaskGroup, Worker
from aie.iron.algorithms import transform
from aie.iron.controlflow import range_
from benchmarks.simulator import pipeline, warm_call, words_of
from benchmarks.timing import Measurement, Result

PIECE = 16
TEXT = """aie.device(npu2) {{
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  aie.objectfifo @in(%shim, {{%memory}}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
  aie.objectfifo @out(%memory, {{%shim}}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
  aie.objectfifo.link [@in] -> [@out]([] [])
  aie.runtime_sequence(%in : {type}, %out : {type}) {{
"""
COPY = """    aiex.npu.dma_memcpy_nd(%{end}[0, 0, 0, {at}][1, 1, 1, 16][0, 0, 0, 1]) \
{{id = {id} : i64, metadata = @{end}}} : {type}
"""


def peak_megabytes() -> float:
    if sys.platform == "win32":
        return 0
    if sys.platform == "linux":  # There `ru_maxrss` starts at the parent's peak.
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def compile_and_run(total: int, make: Callable[[], Any]) -> tuple[int, Any]:
    @iron.jit(use_cache=False)
    def design(a: In, b: Out):
        return make()

    a = iron.arange(total, dtype=np.int32)
    design(a, b := iron.zeros_like(a))
    return 8 * total, b.numpy()


def transfers(count: int, *, loop: Callable[[int], Any] = range, alike: bool = True) -> int:
    """Unless they are `alike`, each moves two half pieces with a gap of its own between them."""

    def shape(turn: int) -> dict[str, list[int]]:
        half = PIECE // 2
        return {"sizes": [PIECE]} if alike else {"sizes": [2, half], "strides": [half + turn, 1]}

    def sequence(a, b, source, sink):
        for turn in loop(count // 2):
            at = turn * PIECE
            at = at if isinstance(at, int) else arith.index_cast(at, to=types.i32())
            group = TaskGroup()
            source.fill(a, offset=at, **shape(turn), group=group)
            sink.drain(b, offset=at, **shape(turn), group=group, wait=True)
            group.finish()

    def make():
        inbox, whole = ObjectFifo(words_of(PIECE)), words_of(total)
        runtime = Runtime(sequence, [whole, whole, inbox.prod(), inbox.cons().forward().cons()])
        return Program(iron.get_current_device(), runtime).resolve_program()

    turns = np.arange(count // 2)[:, None]
    total = turns.size * (PIECE + (not alike))
    size, result = compile_and_run(total, make)
    moved = turns * PIECE + np.arange(PIECE)
    moved[:, PIECE // 2 :] += 0 if alike else turns
    assert np.array_equal(result, np.isin(np.arange(total), moved) * np.arange(total))
    return size


def transfers_in_text(count: int) -> int:
    from tilewright.xrt.launch import read_design, run_design

    given = np.arange(count // 2 * PIECE, dtype=np.int32)
    type_ = f"memref<{given.size}xi32>"
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "design.mlir")).open("w") as file:
            file.write(TEXT.format(type=type_))
            for at in range(0, given.size, PIECE):
                for number, end in enumerate(("in", "out")):
                    file.write(COPY.format(end=end, at=at, id=number, type=type_))
                file.write("    aiex.npu.dma_wait {symbol = @out}\n")
            file.write("  }\n}\n")
        design = read_design(path, None, None)
    assert np.array_equal(run_design(design, {0: given})[1], given)
    return 2 * given.nbytes


def core_ops(count: int) -> int:
    statements = count // 5

    def body(source, sink):
        x, y = source.acquire(1), sink.acquire(1)
        for n in range(statements):
            y[n % PIECE] = x[n % PIECE] + n
        source.release(1)
        sink.release(1)

    def sequence(a, b, source, sink):
        source.fill(a)
        sink.drain(b, wait=True)

    def make():
        piece = words_of(PIECE)
        inbox, outbox = ObjectFifo(piece), ObjectFifo(piece)
        runtime = Runtime(sequence, [piece, piece, inbox.prod(), outbox.cons()])
        worker = Worker(body, [inbox.cons(), outbox.prod()])
        return Program(iron.get_current_device(), runtime, [worker]).resolve_program()

    size, result = compile_and_run(PIECE, make)
    assert result.max() == statements - 1 + (statements - 1) % PIECE
    return size


def kernel_lines(count: int) -> int:
    """Each line has addresses of its own to check. The salt keeps the kernel out of the cache."""
    places = (f"[{n} * step - {n - n % PIECE}]" for n in range(count))
    lines = "".join(f"out{place} = in{place} + 1;\n" for place in places)
    source = (
        f'// {uuid.uuid4()}\nextern "C" void run(int *in, int *out, int step, int) {{\n{lines}}}'
    )
    types = [words_of(PIECE), words_of(PIECE), np.int32, np.int32]

    def make():
        kernel = iron.ExternalFunction("run", source_string=source, arg_types=types)
        return transform(kernel, words_of(PIECE), 1, tile_size=PIECE)

    size, result = compile_and_run(PIECE, make)
    assert np.array_equal(result, np.arange(PIECE) + 1)
    return size


def data(megabytes: int) -> int:
    a = iron.ones(megabytes << 18, dtype=np.int32)
    pipeline(a, b := iron.zeros_like(a), total=a.numel(), words=1024, cores=1, staged=True)
    assert b.numpy().min() == b.numpy().max() == 2
    return 2 * megabytes << 20


def calls(count: int) -> int:
    call = warm_call(1024, 256, 1, False)
    for _ in range(500):
        call()
    gc.collect()
    before = sys.getallocatedblocks(), peak_megabytes()
    for _ in range(count):
        call()
    gc.collect()
    blocks, megabytes = sys.getallocatedblocks() - before[0], peak_megabytes() - before[1]
    assert blocks < 500 and megabytes < 1, f"the calls kept {blocks} objects and {megabytes} MB"
    return 0


UNLIKE = "transfers, each of another shape"
CASES: dict[str, tuple[Callable[[int], int], int]] = {
    "transfers from a Python loop": (transfers, 100_000),
    "transfers from range_": (partial(transfers, loop=range_), 100_000),
    "transfers in MLIR text": (transfers_in_text, 100_000),
    UNLIKE: (partial(transfers, alike=False), 10_000),
    "straight lines in a kernel": (kernel_lines, 3_000),
    "ops in a core": (core_ops, 20_000),
    "MiB of data": (data, 640),
    "calls, which leak nothing": (calls, 10_000),
}


def growth(name: str, count: int) -> Result:
    def measured(size: int) -> list[float]:
        command = [sys.executable, "-m", __name__, name, str(size)]
        return [float(word) for word in subprocess.check_output(command).split()]

    measured(count // 100)  # Whatever is compiled on first use is compiled now.
    (few, least), (many, megabytes) = measured(count // 10), measured(count)
    target = "" if name == UNLIKE else " (target 300)"  # Each shape is ops of its own.
    memory = f"{megabytes:.0f} MB besides the buffers{target}"
    return Result(many, few, f"{memory}, {megabytes / (least or 1):.2g} x a tenth's (target 12)")


MEASUREMENTS = [
    Measurement(f"{count:,} {name}", partial(growth, name, count), "a tenth of them", 12)
    for name, (_, count) in CASES.items()
]

if __name__ == "__main__":
    start = sum(os.times()[:4])
    buffers = CASES[sys.argv[1]][0](int(sys.argv[2]))
    print(sum(os.times()[:4]) - start, max(0, peak_megabytes() - buffers / 1e6))
