"""The meanings that only AIE2P has."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from tilewright.isa.meanings import SHARED, memory, scalar, vector
from tilewright.isa.steps import Latch, Meaning, Steps, Value

_BLOCKS_BYTES = 72  # 64 mantissas, and an exponent for each eight.
_FIFO_BYTES = 128


def _multiply_add(i: Steps, kind: str) -> None:
    i.write("d", i.run(kind, [4], *map(i.read, "tab"))[0])


def _scalar_function(i: Steps, kind: str = "") -> None:
    """Its argument may come in fixed point, scaled by `s`, and its result go so, scaled by `t`."""
    value = i.read("a")
    if i.has("s"):
        value = i.run("fixed_to_float", [4], value, i.read("s"))[0]
    if kind:
        value = i.run(kind, [4], value)[0]
    if i.has("t"):
        value = i.run("float_to_fixed", [4], value, i.read("t"))[0]
    i.write("d", i.latched(value))


def _vector_function(i: Steps, kind: str) -> None:
    i.write("d", i.run(kind, [32], i.read("a"))[0])


# A mode register chooses between an accumulator's lanes of 32 and 64 bits, and between packed
# lanes of 4 and 8.


def _upshift(i: Steps, times: str) -> None:
    vector.widen(i, 32 // int(times), 32, i.read("g"), i.read("crupsmode"))


def _shift_round_saturate(i: Steps, times: str) -> None:
    vector.narrow(i, 32 // int(times), 32, i.read("g"), i.read("crsrsmode"))


def _unpack(i: Steps) -> None:
    vector.widen(i, 4, 8, i.read("g"), i.read("crunpacksize"))


def _pack(i: Steps) -> None:
    vector.narrow(i, 4, 8, i.read("g"), i.read("crpacksize"))


def _blocks(i: Steps, lanes: str) -> Latch:
    floats = i.read("a")
    if i.size("a") == _BLOCKS_BYTES:
        floats = i.run("from_blocks", [256], floats)[0]
    return i.run("to_blocks", [_BLOCKS_BYTES], floats, i.read("crrnd"), detail=int(lanes))[0]


def _to_blocks(i: Steps, lanes: str) -> None:
    i.write("d", _blocks(i, lanes))


# The cascade as a part of an accumulator


def _cascade(i: Steps, source: str) -> Latch:
    position = i.latched(i.read("r31"))
    if source == "scd++":
        i.write("r31", i.run("sum", [4], position, 1)[0])
    return scalar.cascade_part(i, i.size("d"), position)


def _cascade_part(i: Steps, source: str) -> None:
    i.write("d", _cascade(i, source))


def _accumulate(i: Steps, name: str, second: str = "reg", are_floats: bool = False) -> None:
    vector.accumulate(i, name, are_floats, None if second == "reg" else _cascade(i, second))


# FIFOs, which runtime/fifo.c explains


def _move_on(i: Steps, pointer: Value, count: Value, position: Value) -> None:
    """A form with an amount leaves the FIFO empty, at that distance from the stream's position."""
    if i.has("m"):
        memory.step_pointer(i, position)
    else:
        i.write("p", pointer, stepped=True)
    i.write("n", 0 if i.has("m") else count)


def _pop(i: Steps, bits: str = "0") -> None:
    size = int(bits) // 8
    *moved, plan = i.run("plan_pop", [4, 4, 4, 16], i.read("p"), i.read("n"), detail=size)
    _move_on(i, *moved)
    fetched = i.run("fetch", [64], plan, stage=i.form.memory[0])[0]
    held, popped = i.run(
        "pop", [_FIFO_BYTES, _BLOCKS_BYTES], i.read("f"), fetched, plan, detail=size
    )
    i.write("f", held)
    if size:
        i.write("d", popped)


def _push(i: Steps, bits: str = "0", lanes: str = "") -> None:
    size = int(bits) // 8
    pushed = _blocks(i, lanes) if lanes else i.read("a") if size else 0
    detail = memory.access(i, size, writes=True)
    pointer, count, plan = i.run("plan_push", [4, 4, 16], i.read("p"), i.read("n"), detail=detail)
    _move_on(i, pointer, count, pointer)
    held, leaving = i.run("push", [_FIFO_BYTES, 64], i.read("f"), pushed, plan, detail=size)
    i.write("f", held)
    i.run("drain", [], leaving, plan, stage=i.form.memory[0], writes=True)


MEANINGS: Mapping[str, Meaning] = {
    **SHARED,
    "multiply_add": _multiply_add,
    "scalar_function": _scalar_function,
    "vector_function": _vector_function,
    "upshift": _upshift,
    "shift_round_saturate": _shift_round_saturate,
    "unpack": _unpack,
    "pack": _pack,
    "to_blocks": _to_blocks,
    "cascade_part": _cascade_part,
    "accumulate": _accumulate,
    "accumulate_floats": partial(_accumulate, are_floats=True),
    "fill": _pop,
    "pop": _pop,
    "push_fifo": _push,
    "flush_fifo": _push,
}
