"""The emulator's speed: `python -m benchmarks.emulator [XCLBIN INSTRUCTIONS]`.

The files are those of a 512^3 int16 GEMM with int32 results, compiled for npu1 by AMD's tools.
Without them, the work is an inner loop of such a GEMM in our own assembly.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import Measurement, best_of
from tilewright.backends.native.link.linker import link
from tilewright.formats.xclbin import Xclbin
from tilewright.isa import assemble
from tilewright.isa.aie2 import AIE2
from tilewright.settings import Settings
from tilewright.sim.array import Array
from tilewright.sim.emulator import Core
from tilewright.sim.emulator.state import Program
from tilewright.sim.job import Job
from tilewright.sim.memory import AddressSpace, HostRange
from tilewright.target import npu_with

SIZE = 512
WANTED_RATE = 20e6
_RETURN = "ret lr\n" + "nop\n" * 5

# An 8x8 block of results from tiles of 4x4, with every load slot and the multiplier kept busy.
_PRODUCTS = """
vlda.2d wl0, [p0], d0 ; vldb.2d wl4, [p1], d1 ; vmac cm0, cm0, x2, x6, r1
vlda.2d wl1, [p0], d0 ; vldb.2d wl5, [p1], d1 ; vmac cm1, cm1, x2, x7, r1
vmac cm2, cm2, x3, x6, r1
vmac cm3, cm3, x3, x7, r1
vlda.2d wl2, [p0], d0 ; vldb.2d wl6, [p1], d1 ; vmac cm0, cm0, x0, x4, r1
vlda.2d wl3, [p0], d0 ; vldb.2d wl7, [p1], d1 ; vmac cm1, cm1, x0, x5, r1
vmac cm2, cm2, x1, x4, r1
"""
_LAST_PRODUCT = "vmac cm3, cm3, x1, x5, r1"
_INT16_4X4X4 = 0x33A

SCALAR_LOOP = """
.Lloop:
lda r2, [p0, #0] ; add r0, r0, #-1
jnz r0, #.Lloop
mul r3, r2, r0
xor r4, r4, r0
add r5, r5, r3
st r5, [p0, #0]
add r4, r4, r5
"""


def _core(text: str) -> Core:
    return Core(link(AIE2, [assemble(f".globl k\nk:\n{text}\n{_RETURN}", AIE2)], "k"))


def _own_gemm() -> tuple[Callable[[], int], list[Program]]:
    setup = "movxm ls, #.Lfirst\nmovxm le, #.Llast\nmov lc, r0\n" + "nop\n" * 48
    core = _core(f"{setup}.Lfirst:{_PRODUCTS}.Llast:\n{_LAST_PRODUCT}")
    core.write(0x71000, np.random.default_rng(0).bytes(0x4000))
    walks = {"dj0": 32, "dn0": 255, "m0": -255 * 32, "dj1": 32, "dn1": 255, "m1": -255 * 32}
    rounds = SIZE**3 // 64 // 8
    run = partial(
        core.call, "k", 10**9, r0=rounds, r1=_INT16_4X4X4, p0=0x71000, p1=0x73000, **walks
    )
    return run, [core.program]


def _given_gemm(xclbin: Path, instructions: Path) -> tuple[Callable[[], int], list[Program]]:
    image, space = Xclbin.from_bytes(xclbin.read_bytes()), AddressSpace()
    array = Array(npu_with("npu1", image.columns or 1), space, image.extras, Settings(), print)
    a, b = np.random.default_rng(0).integers(-1000, 1000, (2, SIZE, SIZE), dtype=np.int16)
    buffers = [space.allocate(size * SIZE**2) for size in (2, 2, 4)]
    buffers[0].view[:], buffers[1].view[:] = a.tobytes(), b.tobytes()
    job = Job(instructions.read_bytes(), [HostRange(each, 0, each.size) for each in buffers])
    array.load(image.kernels[0].pdi or b"")

    def run() -> int:
        before = sum(machine.status.now for machine in array.machines.values())
        array.run(job)
        return int(sum(machine.status.now for machine in array.machines.values()) - before)

    run()
    assert np.array_equal(np.frombuffer(buffers[2].view, np.int32), (a.astype(float) @ b).ravel())
    return run, [machine.program for machine in array.machines.values()]


def gemm(*files: Path) -> tuple[float, float]:
    run, programs = _given_gemm(*files) if files else _own_gemm()
    for program in programs:
        program.translate()
    return best_of(5, run), run() / WANTED_RATE


def interpret(rounds: int) -> int:
    """What `SCALAR_LOOP` leaves in `r4`, by a plain interpreter with delayed writes."""
    isa, text = AIE2.isa, SCALAR_LOOP.replace(".Lloop:", "").replace(".Lloop", "0")
    parsed = [[isa.parse(part) for part in line.split(";")] for line in text.strip().splitlines()]
    program: list[list[Any]] = [
        [(each.form.name, *each.operands) for each in bundle] for bundle in parsed
    ]
    registers = defaultdict(int, r0=rounds)
    landing: defaultdict[int, list[tuple[str, int]]] = defaultdict(list)
    memory, pc, now = {0: 1}, 0, 0
    while pc < len(program):
        for name, first, second, *rest in program[pc]:
            if name == "jnz":
                landing[now + 5] += [("pc", int(second))] if registers[first] else []
            elif name == "st/off":
                landing[now].append(("memory", registers[first]))
            elif name == "lda/off":
                landing[now + 6].append((first, memory[0]))
            else:
                a, b = registers[second], rest[0] if name == "add/ri" else registers[rest[0]]
                value = a * b if name == "mul" else a ^ b if name == "xor" else a + b
                landing[now + (name == "mul")].append((first, value & 0xFFFFFFFF))
        pc += 1
        for target, value in landing.pop(now, ()):
            if target == "pc":
                pc = value
            elif target == "memory":
                memory[0] = value
            else:
                registers[target] = value
        now += 1
    return registers["r4"]


def scalar() -> tuple[float, float]:
    rounds, core = 100_000, _core(SCALAR_LOOP)
    core.program.translate()
    core.write(0x71000, b"\1")
    run = partial(core.call, "k", r0=rounds, p0=0x71000)
    run()
    assert core.register("r4") == interpret(rounds)
    return best_of(5, run), best_of(3, lambda: interpret(rounds))


def measurements(*files: Path) -> list[Measurement]:
    work = f"the {SIZE}^3 GEMM" if files else f"the products of a {SIZE}^3 GEMM"
    rate, python = f"{1e9 / WANTED_RATE:g} ns a bundle", "a Python interpreter"
    return [
        Measurement(f"{work}, emulated", partial(gemm, *files), rate, 1),
        Measurement("a scalar loop, emulated", scalar, python, round(1 / 30, 3)),
    ]


MEASUREMENTS = measurements()

if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit(__doc__)
    for row in measurements(*map(Path, sys.argv[1:])):
        print(row.result(), flush=True)
