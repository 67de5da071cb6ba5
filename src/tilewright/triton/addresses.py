"""Runs a program's integer arithmetic ahead of time, to learn what it will load and store.

Integers that are loaded are read from the tensors. Whatever depends on floating-point data or on a
reduction is unknown, and held as None.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tilewright.triton import floats
from tilewright.triton.axes import VIEWS, Kernel
from tilewright.triton.pointers import AddressSpace, Array, Placement
from tilewright.triton.scalars import is_float
from tilewright.triton.steering import ACCESSES, CONTROL, has_access
from tilewright.triton.ttir import BYTES, Block, Op, Value, literal

_UNKNOWN = "depends on floating-point data, a reduction or a rearranged block"
_MOST_ITERATIONS = 100_000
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
    tensor: Placement
    offsets: Integers


@dataclass(eq=False)
class Access:
    """One execution of a load or store. Nothing is wanted outside `mask`, if there is one."""

    op: Op
    tensor: Placement
    offsets: Integers
    mask: Array | None


class Sum(NamedTuple):
    """The accesses of a `dot` or a sweep, which take turns tile by tile."""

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


def _on_floats(op: Op, operands: Sequence[Integers]) -> Integers | None:
    arrays = [
        dense(given, v.shape) if is_float(v.element) else _typed(dense(given, v.shape), v.element)
        for given, v in zip(operands, op.operands, strict=True)
    ]
    array, element = floats.evaluate(op, arrays), op.result.element
    if array is None or array.dtype.kind != "i":
        return array
    return _simplest(_typed(array, element).astype(np.int64))


def _view(op: Op, source: Integers) -> Integers:
    shape = op.operands[0].shape
    if op.name == "tt.reshape":
        array = np.broadcast_to(dense(source, shape), shape).reshape(op.result.shape)
        return _simplest(array) if array.dtype.kind == "i" else array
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
    return Pointer(pointer.tensor, offsets)


def _pointer_into(op: Op, tensor: Placement, distances: Array) -> Pointer:
    """The op's result, given its bytes from the start of the tensor's region."""
    size = BYTES[op.result.element]
    if tensor.extent and (distances % size).any():
        raise op.refusal(f"this pointer into '{tensor.name}' is not aligned to {size} bytes")
    tensor = tensor._replace(start=tensor.start - tensor.start % size, size=size)
    return Pointer(tensor, _simplest(np.asarray((distances - tensor.start) // size)))


def _distances(pointer: Pointer, value: Value) -> Array:
    tensor, offsets = pointer
    return np.asarray(tensor.start + dense(offsets, value.shape) * tensor.size)


def _check(op: Op, condition: Integers | None) -> None:
    if condition is None:
        raise op.refusal(f"this assertion {_UNKNOWN}, so it cannot be checked on the NPU")
    if not _typed(dense(condition, op.operands[0].shape), "i1", "u").all():
        raise op.refusal(f"the assertion {op.properties['message']} fails")


class Tracer:
    def __init__(
        self,
        kernel: Kernel,
        grid: Sequence[int],
        arguments: Mapping[Value, Placement | int],
        space: AddressSpace | None,
    ) -> None:
        self._body, self._steering, self._grid = kernel.body, kernel.steering, grid
        self._space = space
        self._program: Sequence[int] = ()
        self._known: dict[Value, Any] = {
            value: _constant(given, value)
            if isinstance(given, int)
            else Pointer(given, Affine(0, ()))
            for value, given in arguments.items()
        }

    def trace(
        self, program: Sequence[int], watch: Callable[[Access], None] | None = None
    ) -> list[Access | Sum]:
        """`watch` sees each access before anything is read for it."""
        self._program, self._watch = program, watch
        events: list[Access | Sum] = []
        self._run(self._body, events)
        return events

    def _run(self, block: Block, events: list[Access | Sum]) -> list[Any]:
        """Returns what the block yields."""
        operands: list[Any] = []
        for op in block.ops:
            operands = [self._known.get(value) for value in op.operands]
            if op.name in ACCESSES:
                events.append(access := self._access(op, operands[0]))
                if self._watch:
                    self._watch(access)
                if op.results and op.result in self._steering.values:
                    self._known[op.result] = self._loaded(access, operands)
            elif op.name in ("tt.dot", "sweep") and op.regions:
                events.append(loads := Sum(op, []))
                self._run(op.regions[0], loads.loads)
            elif op.name == "tt.assert":
                _check(op, operands[0])
            elif op.name in CONTROL:
                if has_access(op) or self._steering.values.intersection(op.results):
                    results = self._control(op, operands, events)
                    self._known.update(zip(op.results, results, strict=True))
            elif op.results and op.result in self._steering.values:
                is_known = not op.regions and all(x is not None for x in operands)
                self._known[op.result] = self._evaluate(op, operands) if is_known else None
        return operands

    def _access(self, op: Op, pointer: Pointer | None) -> Access:
        if pointer is None:
            raise op.refusal(f"this address {_UNKNOWN}, but {_WHY}")
        return Access(op, *pointer, self._mask(op))

    def _mask(self, op: Op) -> Array | None:
        masks = op.operands[2:] if op.name == "tt.store" else op.operands[1:2]
        if not masks or op in self._steering.late_stores:
            return None
        must_be_known = op.name == "tt.store" or op in self._steering.zeroed_loads
        if must_be_known and self._known.get(masks[0]) is None:
            raise op.refusal(f"this mask {_UNKNOWN}, but {_WHY}")
        mask = self._at_most(masks[0])
        return None if mask.all() else mask

    def _at_most(self, mask: Value) -> Array:
        """Where a mask may be true."""
        if (known := self._known.get(mask)) is not None:
            return _typed(dense(known, mask.shape), "i1", "u")
        if mask.op and mask.op.name == "arith.andi":
            return np.asarray(np.logical_and(*map(self._at_most, mask.op.operands)))
        if mask.op and mask.op.name in VIEWS:
            return dense(_view(mask.op, self._at_most(mask.op.operands[0])), mask.shape)
        return np.ones((1,) * len(mask.shape), bool)

    def _loaded(self, access: Access, operands: list[Any]) -> Integers | None:
        if any(operand is None for operand in operands):
            return None
        result, tensor = access.op.result, access.tensor
        offsets, wanted, other = np.broadcast_arrays(
            dense(access.offsets, result.shape),
            True if access.mask is None else access.mask,
            dense(operands[2], result.shape) if operands[2:] else 0,
        )
        if (strays := offsets[wanted & ~tensor.holds(offsets)]).size:
            raise tensor.overrun(access.op, int(strays[0]))
        values = other.astype(np.int64)
        values[wanted] = tensor.integers(offsets[wanted])
        return _simplest(values)

    def _unknown(self, op: Op) -> list[Any]:
        if has_access(op):
            raise op.refusal(f"whether this loads or stores {_UNKNOWN}, but {_WHY}")
        return [None] * len(op.results)

    def _while(self, op: Op, carried: list[Any], events: list[Access | Sum]) -> list[Any]:
        before, after = op.regions
        for _ in range(_MOST_ITERATIONS):
            self._known.update(zip(before.arguments, carried, strict=True))
            condition, *passed = self._run(before, events)
            if condition is None:
                return self._unknown(op)
            if not int(dense(condition, ())) & 1:
                return passed
            self._known.update(zip(after.arguments, passed, strict=True))
            carried = self._run(after, events)
        raise op.refusal(f"this loop has not ended after {_MOST_ITERATIONS:,} iterations")

    def _control(self, op: Op, operands: list[Any], events: list[Access | Sum]) -> list[Any]:
        if op.name == "scf.while":
            return self._while(op, operands, events)
        if any(number is None for number in operands[:3]):
            return self._unknown(op)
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
        if op.name == "tt.ptr_to_int":
            return _simplest(
                _distances(operands[0], op.operands[0]) + self._base(operands[0].tensor)
            )
        if op.name in VIEWS:
            return _view(op, operands[0])
        if any(is_float(value.element) for value in (*op.operands, op.result)):
            return _on_floats(op, operands)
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
            return Pointer(operands[0].tensor, _view(op, operands[0].offsets))
        if op.name == "arith.select":
            if op.operands[0].shape:
                raise op.refusal("`where` on blocks of pointers is not supported on the NPU")
            return operands[1 if int(dense(operands[0], ())) & 1 else 2]
        if op.name == "tt.int_to_ptr":
            assert self._space
            addresses = dense(operands[0], op.result.shape)
            tensor = self._space.tensor_at(addresses)
            return _pointer_into(op, tensor, addresses - self._base(tensor))
        if op.name == "tt.bitcast" and BYTES[op.result.element] != BYTES[op.operands[0].element]:
            return _pointer_into(op, operands[0].tensor, _distances(operands[0], op.operands[0]))
        return operands[0] if operands else None

    def _base(self, tensor: Placement) -> int:
        assert self._space
        return self._space.bases[tensor.region]
