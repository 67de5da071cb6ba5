"""Runs a program's integer arithmetic ahead of time, to learn what it will load and store.

Whatever depends on loaded data, a reduction or floating point is unknown, and held as None.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tilewright.triton.axes import ACCESSES, VIEWS, Kernel
from tilewright.triton.core_source import Settings
from tilewright.triton.scalars import is_float
from tilewright.triton.ttir import BYTES, Block, Op, Value, literal

Array = np.ndarray[Any, Any]
_UNKNOWN = "depends on loaded data, a reduction or floating point"
_WHY = "the DMA transfers are planned before the kernel runs"


class Affine(NamedTuple):
    """Integers that rise evenly along each dimension. Most offsets are, however large the block."""

    base: int
    strides: tuple[int, ...]

    def bounds(self, shape: Sequence[int]) -> tuple[int, int]:
        low = high = self.base
        for stride, size in zip(self.strides, shape, strict=True):
            if stride < 0:
                low += stride * (size - 1)
            else:
                high += stride * (size - 1)
        return low, high


# An array has size 1 in the dimensions along which it does not change.
Integers = Affine | Array


class Pointer(NamedTuple):
    argument: Value
    offsets: Integers


@dataclass(eq=False)
class Access:
    """One execution of a load or store. `mask` is None if it is absent, all true or unknown."""

    op: Op
    pointer: Pointer
    mask: Array | None


class Sum(NamedTuple):
    """The loads of a `dot`, which take turns piece by piece."""

    op: Op
    loads: list[Any]


def dense(numbers: Integers, shape: Sequence[int]) -> Array:
    if not isinstance(numbers, Affine):
        return numbers
    total = np.full((1,) * len(shape), numbers.base, np.int64)
    for n, (stride, size) in enumerate(zip(numbers.strides, shape, strict=True)):
        if stride:
            total = total + stride * np.arange(size).reshape(-1, *(1,) * (len(shape) - n - 1))
    return total


def _simplest(array: Array) -> Integers:
    base = int(array.flat[0])
    strides = tuple(
        int(array.take([1], n).flat[0]) - base if size > 1 else 0
        for n, size in enumerate(array.shape)
    )
    guess = Affine(base, strides)
    small = all(abs(stride) < 2**40 for stride in strides)
    return guess if small and (dense(guess, array.shape) == array).all() else array


def _typed(array: Array, element: str, kind: str = "i") -> Array:
    if element == "i1":
        truth = array if array.dtype == bool else (array & 1).astype(bool)
        return truth if kind == "u" else -truth.astype(np.int8)
    return array.astype(f"{kind}{BYTES[element]}")


def _constant(number: int, value: Value) -> Integers:
    bits = 8 * BYTES[value.element]
    signed = (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    return Affine(signed, (0,) * len(value.shape))


def _remainder(a: Array, b: Array) -> Any:
    return np.where(b == 0, a, np.fmod(a, b))


def _places(b: Array) -> Any:
    return b & (63 if b.itemsize == 8 else 31)


def _same(a: Array) -> Array:
    return a


_TESTS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_UNSIGNED = {"arith.andi", "arith.ori", "arith.xori"}  # Besides those whose names end in "ui".
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": lambda a, b: (a - _remainder(a, b)) // b,
    "arith.divui": np.floor_divide,
    "arith.remsi": _remainder,
    "arith.remui": _remainder,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": lambda a, b: a << _places(b),
    "arith.shrsi": lambda a, b: a >> _places(b),
    "arith.shrui": lambda a, b: a >> _places(b),
    "arith.maxsi": np.maximum,
    "arith.maxui": np.maximum,
    "arith.minsi": np.minimum,
    "arith.minui": np.minimum,
    "arith.select": np.where,
    "math.absi": np.abs,
    **dict.fromkeys(("arith.extsi", "arith.extui", "arith.trunci"), _same),
    **dict.fromkeys(("arith.bitcast", "tt.bitcast"), _same),
}


def _linear(name: str, operands: Sequence[Any]) -> Affine | None:
    if not all(isinstance(operand, Affine) for operand in operands):
        return None
    a, b = operands[0], operands[-1]
    if name in ("arith.addi", "arith.subi"):
        combine = operator.add if name == "arith.addi" else operator.sub
        return Affine(combine(a.base, b.base), tuple(map(combine, a.strides, b.strides)))
    if name == "arith.muli" and not (any(a.strides) and any(b.strides)):
        strides = (x * b.base + y * a.base for x, y in zip(a.strides, b.strides, strict=True))
        return Affine(a.base * b.base, tuple(strides))
    return None


def _arithmetic(op: Op, operands: Sequence[Integers]) -> Integers | None:
    result = op.result
    if result.element != "i1" and (line := _linear(op.name, operands)):
        low, high = line.bounds(result.shape)
        if max(-low, high) < 2 ** (8 * BYTES[result.element] - 1):
            return line
    function: Callable[..., Any] | None = _FUNCTIONS.get(op.name)
    unsigned = op.name.endswith("ui") or op.name in _UNSIGNED
    if op.name == "arith.cmpi":
        unsigned = op.number("predicate") >= len(_TESTS)
        function = _TESTS[op.number("predicate") - 4 * unsigned]
    if function is None:
        return None
    arrays = [
        _typed(dense(numbers, value.shape), value.element, "u" if unsigned else "i")
        for numbers, value in zip(operands, op.operands, strict=True)
    ]
    with np.errstate(all="ignore"):
        array = np.asarray(function(*arrays))
    if result.element == "i1":
        return _typed(array, "i1", "u")
    return _simplest(_typed(array, result.element).astype(np.int64))


def _view(op: Op, source: Integers) -> Integers:
    shape = op.operands[0].shape
    if op.name == "tt.reshape":
        array = np.broadcast_to(dense(source, shape), shape).reshape(op.result.shape)
        return array if array.dtype == bool else _simplest(array)
    order: list[int | None] = list(range(len(shape)))
    if op.name == "tt.splat":
        order = [None] * len(op.result.shape)
    elif op.name == "tt.expand_dims":
        order.insert(op.number("axis"), None)
    elif op.name == "tt.trans":
        order = [*op.numbers("order")]
    if isinstance(source, Affine):
        strides = (0 if n is None or shape[n] == 1 else source.strides[n] for n in order)
        return Affine(source.base, tuple(strides))
    moved = source.transpose([n for n in order if n is not None])
    return moved.reshape([1 if n is None else source.shape[n] for n in order])


def _advance(op: Op, pointer: Pointer, step: Integers) -> Pointer:
    shape = op.result.shape
    line = _linear("arith.addi", [pointer.offsets, step])
    offsets = line or _simplest(np.asarray(dense(pointer.offsets, shape) + dense(step, shape)))
    return Pointer(pointer.argument, offsets)


class Tracer:
    def __init__(self, kernel: Kernel, settings: Settings) -> None:
        self._body, self._grid = kernel.body, settings.grid
        self._program: Sequence[int] = ()
        self._known: dict[Value, Any] = {}
        for value in kernel.body.arguments:
            if value.is_pointer:
                self._known[value] = Pointer(value, Affine(0, ()))
            elif not is_float(value.element):
                self._known[value] = _constant(int(settings.scalars[value]), value)

    def trace(self, program: Sequence[int]) -> list[Access | Sum]:
        self._program = program
        events: list[Access | Sum] = []
        self._run(self._body, events)
        return events

    def _run(self, block: Block, events: list[Access | Sum]) -> list[Any]:
        """Returns what the block yields."""
        operands: list[Any] = []
        for op in block.ops:
            operands = [self._known.get(value) for value in op.operands]
            if op.name in ACCESSES:
                events.append(self._access(op, operands))
            elif op.name in ("scf.for", "scf.if"):
                results = self._control(op, operands, events)
                self._known.update(zip(op.results, results, strict=True))
            elif op.name == "tt.dot" and op.regions:
                events.append(loads := Sum(op, []))
                self._run(op.regions[0], loads.loads)
            elif op.results and not op.regions and all(x is not None for x in operands):
                self._known[op.result] = self._evaluate(op, operands)
            elif op.results:
                self._known[op.result] = None
        return operands

    def _access(self, op: Op, operands: list[Any]) -> Access:
        if operands[0] is None:
            raise op.refusal(f"this address {_UNKNOWN}, but {_WHY}")
        masks = operands[2:] if op.name == "tt.store" else operands[1:2]
        if masks and masks[0] is None and op.name == "tt.store":
            raise op.refusal(
                f"the mask of this store {_UNKNOWN}, but {_WHY}",
                help="load the old values, and store tl.where(mask, new, old)",
            )
        if not masks or masks[0] is None:
            return Access(op, operands[0], None)
        mask = _typed(dense(masks[0], op.operands[0].shape), "i1", "u")
        return Access(op, operands[0], None if mask.all() else mask)

    def _control(self, op: Op, operands: list[Any], events: list[Access | Sum]) -> list[Any]:
        if any(number is None for number in operands[:3]):
            if any(inner.name in ACCESSES for inner in op.walk()):
                raise op.refusal(f"whether this loads or stores {_UNKNOWN}, but {_WHY}")
            return [None] * len(op.results)
        numbers = [int(dense(number, ())) for number in operands[:3]]
        if op.name == "scf.if":
            return self._run(op.regions[0 if numbers[0] & 1 else 1], events)
        if numbers[2] <= 0:
            raise op.refusal(f"the step of this loop is {numbers[2]}, but must be positive")
        body, carried = op.regions[0], operands[3:]
        for count in range(*numbers):
            self._known.update(zip(body.arguments, [Affine(count, ()), *carried], strict=True))
            carried = self._run(body, events)
        return carried

    def _evaluate(self, op: Op, operands: list[Any]) -> Any:
        if op.result.is_pointer:
            return self._pointer(op, operands)
        if is_float(op.result.element):
            return None
        if op.name in VIEWS:
            return _view(op, operands[0])
        if op.name == "arith.constant":
            return _constant(int(literal(op)), op.result)
        if op.name == "tt.make_range":
            return Affine(op.number("start"), (1,))
        if op.name in ("tt.get_program_id", "tt.get_num_programs"):
            numbers = self._program if op.name == "tt.get_program_id" else self._grid
            return Affine(numbers[op.number("axis")], ())
        return _arithmetic(op, operands) if operands else None

    def _pointer(self, op: Op, operands: list[Any]) -> Any:
        if op.name == "tt.addptr":
            return _advance(op, *operands)
        if op.name in VIEWS:
            return Pointer(operands[0].argument, _view(op, operands[0].offsets))
        if op.name == "arith.select":
            if op.operands[0].shape:
                raise op.refusal("`where` on blocks of pointers is not supported on the NPU")
            return operands[1 if int(dense(operands[0], ())) & 1 else 2]
        return operands[0] if operands else None
