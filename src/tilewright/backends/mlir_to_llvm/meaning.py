"""Stops a core where an op that stands for a Python operator would give another number."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation

from tilewright.backends.mlir_to_llvm.emitter import Emitter, Lowering
from tilewright.backends.mlir_to_llvm.values import INDEX, element_bits, llvm_type
from tilewright.ir.meaning import DIFFERENCES, stands_for_python

_Test = Callable[[Emitter, Any], str]


def _sides(code: Emitter, op: Operation) -> tuple[str, str, str]:
    return llvm_type(op.operands[0].type), *map(code.scalar, op.operands)  # type: ignore[return-value]


def _any(code: Emitter, flags: Iterable[str]) -> str:
    return reduce(lambda a, b: code.emit(f"or i1 {a}, {b}"), flags, "false")


def _unlike_signs(code: Emitter, op: Operation) -> str:
    type_, a, b = _sides(code, op)
    return code.emit(f"icmp slt {type_} {code.emit(f'xor {type_} {a}, {b}')}, 0")


def _inexact(code: Emitter, op: Operation) -> str:
    type_, a, b = _sides(code, op)
    return code.emit(f"icmp ne {type_} {code.emit(f'srem {type_} {a}, {b}')}, 0")


def _remainder(code: Emitter, op: Operation) -> str:
    return code.emit(f"and i1 {_unlike_signs(code, op)}, {_inexact(code, op)}")


def _float_remainder(code: Emitter, op: Operation) -> str:
    type_, a, b = _sides(code, op)
    rest = code.emit(f"frem {type_} {a}, {b}")
    below = [code.emit(f"fcmp olt {type_} {value}, zeroinitializer") for value in (rest, b)]
    inexact = code.emit(f"fcmp one {type_} {rest}, zeroinitializer")
    return code.emit(f"and i1 {inexact}, {code.emit(f'xor i1 {below[0]}, {below[1]}')}")


def _unordered(code: Emitter, op: Operation) -> str:
    return code.emit("fcmp uno {} {}, {}".format(*_sides(code, op)))


def _too_far(code: Emitter, op: Operation) -> str:
    type_, _, amount = _sides(code, op)
    return code.emit(f"icmp uge {type_} {amount}, {element_bits(type_)}")


def _changes(code: Emitter, op: Operation) -> str:
    value, narrow = code.scalar(op.operands[0]), llvm_type(op.results[0].type)
    if llvm_type(op.operands[0].type) == "i1":  # True would become -1.
        return value
    back = code.resize(code.resize(value, INDEX, narrow), narrow, INDEX, signed=narrow != "i1")
    return code.emit(f"icmp ne {INDEX} {value}, {back}")


def _negative_index(code: Emitter, op: Operation) -> str:
    given = op.operands[op.name == "memref.store" :]
    indices = (code.scalar(value) for value in given if isinstance(value.type, IndexType))
    return _any(code, (code.emit(f"icmp slt {INDEX} {index}, 0") for index in indices))


def _overlap(code: Emitter, op: Any) -> str:
    """Of two views of one array. They share an element at some distances between their starts."""
    source, target = code.memref(op.source), code.memref(op.destination)
    distances, least = 1, 0  # Bit n stands for the distance `least + n`.
    for view, sign in ((source, 1), (target, -1)):
        for size, stride in zip(view.sizes, view.strides, strict=True):
            step, count = sign * int(stride), int(size)
            distances = reduce(int.__or__, (distances << abs(step) * n for n in range(count)), 0)
            least += min(0, step * (count - 1))
    if source.strides == target.strides:  # Copying a slice onto itself changes nothing.
        distances &= ~(1 << -least)
    apart = code.emit(f"sub {INDEX} {target.offset}, {source.offset}")

    def within(run: re.Match[str]) -> str:
        beyond = code.emit(f"sub {INDEX} {apart}, {least + run.start()}")
        return code.emit(f"icmp ult {INDEX} {beyond}, {len(run[0])}")

    return _any(code, map(within, re.finditer("1+", f"{distances:b}"[::-1])))


_TESTS: dict[str, _Test] = {
    "arith.remsi": _remainder,
    "arith.remf": _float_remainder,
    "arith.divsi": _inexact,
    "arith.cmpi": _unlike_signs,
    "arith.cmpf": _unordered,
    "arith.index_cast": _changes,
    "arith.shli": _too_far,
    "arith.shrsi": _too_far,
    "memref.load": _negative_index,
    "memref.store": _negative_index,
    "memref.subview": _negative_index,
    "memref.copy": _overlap,
}


def guarded(table: Mapping[str, Lowering]) -> Mapping[str, Lowering]:
    """The same lowerings, with a test before each op that stands for Python's."""

    def guard(lowering: Lowering) -> Lowering:
        def lower(code: Emitter, op: Operation) -> Any:
            if stands_for_python(op):
                code.mark(op, "not-python", "\n".join(DIFFERENCES[op.name]))
                differs, agrees = code.branch(_TESTS[op.name](code, op))
                code.begin(differs)
                code.machine.abort(code, "not-python\n" + "\n".join(DIFFERENCES[op.name]))
                code.do("unreachable")
                code.begin(agrees)
            return lowering(code, op)

        return lower

    return {**table, **{name: guard(table[name]) for name in _TESTS}}
