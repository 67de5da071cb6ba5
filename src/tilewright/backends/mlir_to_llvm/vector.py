"""Lowers the `vector` dialect. Vectors are flat, so every rearrangement is one shuffle.

A shuffle's mask is found by doing the rearrangement on a NumPy array of lane numbers.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import DYNAMIC_INDEX, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from tilewright.backends.mlir_to_llvm import memory, values
from tilewright.backends.mlir_to_llvm.arith import binary
from tilewright.backends.mlir_to_llvm.emitter import Emitter, Table
from tilewright.backends.mlir_to_llvm.values import FLOAT_BITS, INDEX, element_of, llvm_type
from tilewright.ir.dialects import std

TABLE = Table()

Lanes = NDArray[np.intp]


def _shape(type_: Attribute) -> tuple[int, ...]:
    return type_.get_shape() if isinstance(type_, VectorType) else ()


def _lanes(value: SSAValue) -> Lanes:
    shape = _shape(value.type)
    return np.arange(int(np.prod(shape))).reshape(shape)


def _as_vector(code: Emitter, value: SSAValue) -> tuple[str, str]:
    """Type and value; a scalar becomes a vector of one."""
    type_ = llvm_type(value.type)
    if values.lanes_of(type_):
        return type_, code.scalar(value)
    one = f"<1 x {type_}>"
    return one, code.emit(f"insertelement {one} poison, {code.typed(value)}, i32 0")


def _as_result(code: Emitter, vector: str, result: SSAValue) -> str:
    if isinstance(result.type, VectorType):
        return vector
    return code.emit(f"extractelement <1 x {llvm_type(result.type)}> {vector}, i32 0")


def _shuffle(code: Emitter, type_: str, a: str, b: str, lanes: Lanes) -> str:
    mask = ", ".join(f"i32 {lane}" for lane in np.ravel(lanes))
    return code.emit(f"shufflevector {type_} {a}, {type_} {b}, <{np.size(lanes)} x i32> <{mask}>")


def _pick(code: Emitter, value: SSAValue, lanes: Lanes) -> str:
    return _shuffle(code, *_as_vector(code, value), "poison", lanes)


def _overlay(code: Emitter, whole: tuple[str, str], part: tuple[str, str], lanes: Lanes) -> str:
    """`whole`, with the lanes of `part` put at `lanes`."""
    count, lanes = values.lanes_of(whole[0]) or 1, np.ravel(lanes)
    spread, choice = np.zeros(count, np.intp), np.arange(count)
    spread[lanes] = np.arange(len(lanes))
    choice[lanes] += count
    return _shuffle(code, *whole, _shuffle(code, *part, "poison", spread), choice)


@TABLE.lowers("vector.broadcast", "vector.splat")
def _broadcast(code: Emitter, op: Operation) -> str:
    source = op.operands[0]
    return _pick(code, source, np.broadcast_to(_lanes(source), _shape(op.results[0].type)))


@TABLE.lowers("vector.shape_cast", "vector.bitcast")
def _cast(code: Emitter, op: Operation) -> str:
    return code.emit(f"bitcast {code.typed(op.operands[0])} to {llvm_type(op.results[0].type)}")


@TABLE.lowers("vector.transpose")
def _transpose(code: Emitter, op: std.TransposeOp) -> str:
    return _pick(code, op.vector, _lanes(op.vector).transpose(op.permutation))


def _from_two(code: Emitter, a: SSAValue, b: SSAValue, lanes: Lanes) -> str:
    """Picks from the lanes of `a` followed by those of `b`."""
    sizes = _lanes(a).size, _lanes(b).size
    wide = max(sizes)
    padded = [_pick(code, v, np.arange(wide) % n) for v, n in zip((a, b), sizes, strict=True)]
    type_ = f"<{wide} x {element_of(llvm_type(a.type))}>"
    return _shuffle(
        code, type_, padded[0], padded[1], lanes + (lanes >= sizes[0]) * (wide - sizes[0])
    )


@TABLE.lowers("vector.shuffle")
def _shuffle_op(code: Emitter, op: Any) -> str:
    first, second = np.atleast_1d(_lanes(op.v1), _lanes(op.v2))
    rows = np.concatenate([first, second + first.size])
    return _from_two(code, op.v1, op.v2, rows[list(op.mask.get_values())])


@TABLE.lowers("vector.interleave")
def _interleave(code: Emitter, op: std.InterleaveOp) -> str:
    lanes = _lanes(op.lhs)
    return _from_two(code, op.lhs, op.rhs, np.stack([lanes, lanes + lanes.size], axis=-1))


def _window(offsets: Sequence[int], sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(offsets, sizes, strict=True))


@TABLE.lowers("vector.extract_strided_slice")
def _extract_slice(code: Emitter, op: std.ExtractStridedSliceOp) -> str:
    return _pick(code, op.vector, _lanes(op.vector)[_window(op.offsets, op.sizes)])


@TABLE.lowers("vector.insert_strided_slice")
def _insert_slice(code: Emitter, op: std.InsertStridedSliceOp) -> str:
    shape = _shape(op.source.type)
    lanes = _lanes(op.dest)[_window(op.offsets, (1,) * (len(op.offsets) - len(shape)) + shape)]
    return _overlay(code, _as_vector(code, op.dest), _as_vector(code, op.source), lanes)


def _first_lane(code: Emitter, op: Any, whole: SSAValue) -> int | str:
    dynamic, shape = iter(op.dynamic_position), _shape(whole.type)
    first: int | str = 0
    for dimension, fixed in enumerate(op.static_position.get_values()):
        index = code.number(next(dynamic)) if fixed in (DYNAMIC_INDEX, -(2**63)) else fixed
        first = code.add(first, code.multiply(index, int(np.prod(shape[dimension + 1 :]))))
    return first


def _gather(code: Emitter, type_: str, scalars: Sequence[str]) -> str:
    result = "poison"
    for lane, value in enumerate(scalars):
        result = code.emit(
            f"insertelement {type_} {result}, {element_of(type_)} {value}, i32 {lane}"
        )
    return result


@TABLE.lowers("vector.extract")
def _extract(code: Emitter, op: Any) -> str:
    first, source = _first_lane(code, op, op.vector), code.typed(op.vector)
    if isinstance(first, int):
        return _as_result(code, _pick(code, op.vector, first + _lanes(op.result)), op.result)
    lanes = [code.add(first, lane) for lane in range(_lanes(op.result).size)]
    scalars = [code.emit(f"extractelement {source}, {INDEX} {lane}") for lane in lanes]
    is_vector = isinstance(op.result.type, VectorType)
    return _gather(code, llvm_type(op.result.type), scalars) if is_vector else scalars[0]


@TABLE.lowers("vector.insert")
def _insert(code: Emitter, op: Any) -> str:
    first, part = _first_lane(code, op, op.dest), _as_vector(code, op.source)
    type_, result = _as_vector(code, op.dest)
    if isinstance(first, int):
        return _overlay(code, (type_, result), part, first + _lanes(op.source))
    for lane in range(_lanes(op.source).size):
        value = (
            f"{element_of(type_)} {code.emit(f'extractelement {part[0]} {part[1]}, i32 {lane}')}"
        )
        result = code.emit(
            f"insertelement {type_} {result}, {value}, {INDEX} {code.add(first, lane)}"
        )
    return result


@TABLE.lowers("vector.from_elements")
def _from_elements(code: Emitter, op: std.FromElementsOp) -> str:
    return _gather(code, llvm_type(op.result.type), [code.scalar(v) for v in op.elements])


@TABLE.lowers("vector.step")
def _step(code: Emitter, op: std.StepOp) -> str:
    return _gather(code, llvm_type(op.result.type), [str(n) for n in _lanes(op.result)])


@TABLE.lowers("vector.create_mask")
def _create_mask(code: Emitter, op: Operation) -> str:
    flags = []
    for position in np.ndindex(*_shape(op.results[0].type)):
        flag = "true"
        for index, size in zip(position, op.operands, strict=True):
            flag = code.emit(f"and i1 {flag}, {code.emit(f'icmp sgt {code.typed(size)}, {index}')}")
        flags.append(flag)
    return _gather(code, llvm_type(op.results[0].type), flags)


def _combine(code: Emitter, kind: Any, type_: str, a: str, b: str) -> str:
    name = "add" if kind is None else str(getattr(kind.data, "value", kind.data))
    if name in ("add", "mul", "and", "or", "xor"):
        name += "f" if element_of(type_) in FLOAT_BITS else "i"
    return binary(code, name, type_, a, b)


def _reduce(code: Emitter, op: Any, source: SSAValue, dimensions: Sequence[int]) -> str:
    result = op.results[0]
    rows = np.moveaxis(_lanes(source), dimensions, range(len(dimensions)))
    rows = rows.reshape(-1, _lanes(result).size)
    type_ = f"<{rows.shape[1]} x {element_of(llvm_type(source.type))}>"
    total = _as_vector(code, op.acc)[1] if op.acc else None
    for row in rows:
        picked = _pick(code, source, row)
        total = _combine(code, op.kind, type_, total, picked) if total else picked
    return _as_result(code, total or "poison", result)


@TABLE.lowers("vector.reduction")
def _reduction(code: Emitter, op: Any) -> str:
    return _reduce(code, op, op.vector, range(len(_shape(op.vector.type))))


@TABLE.lowers("vector.multi_reduction")
def _multi_reduction(code: Emitter, op: std.MultiReductionOp) -> str:
    return _reduce(code, op, op.source, op.reduction_dims)


def _product(code: Emitter, type_: str, *factors: tuple[SSAValue, Lanes]) -> str:
    """Multiplies in the accumulator's type, to which narrower factors are widened."""
    is_float, widened = element_of(type_) in FLOAT_BITS, []
    for value, lanes in factors:
        narrow = values.with_element(type_, element_of(llvm_type(value.type)))
        picked = _pick(code, value, lanes)
        if narrow != type_:
            picked = code.emit(f"{'fpext' if is_float else 'sext'} {narrow} {picked} to {type_}")
        widened.append(picked)
    return binary(code, "mulf" if is_float else "muli", type_, *widened)


@TABLE.lowers("vector.outerproduct")
def _outer_product(code: Emitter, op: std.OuterProductOp) -> str:
    type_ = llvm_type(op.result.type)
    left, right = np.meshgrid(_lanes(op.lhs), _lanes(op.rhs), indexing="ij")
    product = _product(code, type_, (op.lhs, left), (op.rhs, right))
    return _combine(code, op.kind, type_, code.scalar(op.acc), product) if op.acc else product


@TABLE.lowers("vector.contract")
def _contract(code: Emitter, op: Any) -> str:
    left, right, kept = ([term.position for term in m.data.results] for m in op.indexing_maps)
    sizes = dict(zip(left + right, _shape(op.lhs.type) + _shape(op.rhs.type), strict=True))
    summed = [dimension for dimension in sorted(sizes) if dimension not in kept]
    grid = dict(zip(kept, np.indices([sizes[d] for d in kept]), strict=True))
    shape = _shape(op.acc.type)
    type_, total = _as_vector(code, op.acc)
    for step in itertools.product(*(range(sizes[d]) for d in summed)):
        at = {**grid, **dict(zip(summed, step, strict=True))}
        factors = [
            (value, np.broadcast_to(_lanes(value)[tuple(at[d] for d in dimensions)], shape))
            for value, dimensions in ((op.lhs, left), (op.rhs, right))
        ]
        total = _combine(code, op.kind, type_, total, _product(code, type_, *factors))
    return _as_result(code, total, op.result)


class _Transfer:
    """How the lanes of a vector map onto a memref's elements, for any op that loads or stores."""

    def __init__(self, code: Emitter, op: Any, vector: SSAValue) -> None:
        self.code = code
        self.memref: SSAValue = next(v for v in op.operands if values.is_memref(v.type))
        self.vector = vector
        self.element = memory.element_type(self.memref)
        self.start = memory.indices_of(code, op)
        self.shape = _shape(vector.type)
        rank = len(self.start)
        self.axes: list[int | None] = list(range(rank - len(self.shape), rank))
        self.bounded = [False] * len(self.shape)
        self.mask: SSAValue | None = getattr(op, "mask", None)
        if op.name.startswith("vector.transfer"):
            terms = op.permutation_map.data.results
            self.axes = [t.position if isinstance(t, AffineDimExpr) else None for t in terms]
            self.bounded = [not flag.value.data for flag in op.in_bounds] or [True] * len(terms)

    def indices(self, position: Sequence[int]) -> list[int | str]:
        indices = list(self.start)
        for axis, step in zip(self.axes, position, strict=True):
            if axis is not None:
                indices[axis] = self.code.add(indices[axis], step)
        return indices

    def pointer(self, position: Sequence[int]) -> str:
        return memory.address(self.code, self.memref, self.indices(position))

    def is_inside(self, position: Sequence[int]) -> str:
        code, flag = self.code, "true"
        indices, sizes = self.indices(position), code.memref(self.memref).sizes
        for axis, bounded in zip(self.axes, self.bounded, strict=True):
            if bounded and axis is not None:
                inside = code.emit(f"icmp slt {INDEX} {indices[axis]}, {sizes[axis]}")
                flag = code.emit(f"and i1 {flag}, {inside}")
        return flag

    def spare(self) -> str:
        """Where a lane that is masked or out of bounds is read from or written to."""
        return self.code.emit_at_entry("alloca i64, align 8", "spare")

    def lane_pointers(self, spare: str) -> list[tuple[str, str]]:
        """For each lane, whether it takes part, and the pointer to use for it."""
        found = []
        for lane, position in enumerate(np.ndindex(*self.shape)):
            flag = self.is_inside(position)
            if self.mask is not None:
                chosen = self.code.emit(f"extractelement {self.code.typed(self.mask)}, i32 {lane}")
                flag = self.code.emit(f"and i1 {flag}, {chosen}")
            pointer = f"select i1 {flag}, ptr {self.pointer(position)}, ptr {spare}"
            found.append((flag, self.code.emit(pointer)))
        return found

    def run(self, by_rows: Callable[[], list[str]], by_lanes: Callable[[], list[str]],
            results: Sequence[Attribute]) -> Sequence[values.Value]:  # fmt: skip
        """Moves whole rows where they are contiguous and turn out to lie inside the memref."""
        code, strides = self.code, self.code.memref(self.memref).strides
        if self.mask or not self.axes or self.axes[-1] is None or strides[self.axes[-1]] != 1:
            return by_lanes()
        if not any(self.bounded):
            return by_rows()
        after = code.label(results)
        labels = code.branch(self.is_inside([size - 1 for size in self.shape]))
        for label, way in zip(labels, (by_rows, by_lanes), strict=True):
            code.begin(label)
            code.jump(after, way())
        return code.begin(after)

    def rows(self) -> list[tuple[str, Lanes]]:
        lanes = _lanes(self.vector)
        return [(self.pointer((*p, 0)), lanes[p]) for p in np.ndindex(*self.shape[:-1])]

    @property
    def row_type(self) -> Attribute:
        return VectorType(self.element, self.shape[-1:])


@TABLE.lowers("vector.load", "vector.transfer_read", "vector.maskedload", "affine.vector_load")
def _read(code: Emitter, op: Any) -> Sequence[values.Value]:
    code.mark(op, "access")
    transfer, type_ = _Transfer(code, op, op.results[0]), llvm_type(op.results[0].type)
    if isinstance(transfer.element, VectorType):
        return [
            memory.load(
                code, transfer.element, memory.address(code, transfer.memref, transfer.start)
            )
        ]

    def by_rows() -> list[str]:
        result = "poison"
        for pointer, lanes in transfer.rows():
            row = llvm_type(transfer.row_type), memory.load(code, transfer.row_type, pointer)
            result = _overlay(code, (type_, result), row, lanes)
        return [result]

    def by_lanes() -> list[str]:
        pointers = transfer.lane_pointers(transfer.spare())
        loaded = _gather(code, type_, [memory.load(code, transfer.element, p) for _, p in pointers])
        other = getattr(op, "padding", None) or getattr(op, "pass_thru", None)
        if other is None:
            return [loaded]
        flags = values.with_element(type_, "i1")
        chosen = _gather(code, flags, [flag for flag, _ in pointers])
        fill = _pick(code, other, np.broadcast_to(_lanes(other), transfer.shape))
        return [code.emit(f"select {flags} {chosen}, {type_} {loaded}, {type_} {fill}")]

    return transfer.run(by_rows, by_lanes, op.result_types)


@TABLE.lowers("vector.store", "vector.transfer_write", "vector.maskedstore", "affine.vector_store")
def _write(code: Emitter, op: Any) -> None:
    code.mark(op, "access")
    vector = op.value_to_store if op.name == "vector.maskedstore" else op.operands[0]
    transfer = _Transfer(code, op, vector)
    if isinstance(transfer.element, VectorType):
        pointer = memory.address(code, transfer.memref, transfer.start)
        return memory.store(code, vector.type, code.scalar(vector), pointer)

    def by_rows() -> list[str]:
        for pointer, lanes in transfer.rows():
            memory.store(code, transfer.row_type, _pick(code, vector, lanes), pointer)
        return []

    def by_lanes() -> list[str]:
        for lane, (_, pointer) in enumerate(transfer.lane_pointers(transfer.spare())):
            value = code.emit(f"extractelement {code.typed(vector)}, i32 {lane}")
            memory.store(code, transfer.element, value, pointer)
        return []

    transfer.run(by_rows, by_lanes, ())
    return None
