"""Loading, storing and viewing arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from aie.helpers.util import mlir_type, np_dtype_to_mlir_type
from aie.ir import Attribute, DenseElementsAttr, MemRefType, Operation, Type
from aie.ir._graph import as_value
from aie.ir._values import INDEX, coerce, dense_array, standard_op
from aie.ir._values import MemRefValue as MemRefValue
from aie.ir._values import subview as subview


def load(memref: Any, indices: Any, **ignored: object) -> Any:
    return as_value(memref)[indices]


def store(value: Any, memref: Any, indices: Any, **ignored: object) -> None:
    as_value(memref)[indices] = value


def copy(source: Any, target: Any, **ignored: object) -> Operation:
    return Operation("memref.copy", {"source": source, "destination": target})


def cast(dest: Type, source: Any, **ignored: object) -> Any:
    return Operation("memref.cast", {"input": source}, [dest]).result


def view(source: Any, shape: Sequence[int], dtype: Any = None, shift: Any = 0) -> Any:
    """An array of `dtype` inside an array of bytes, from `shift` of its own elements on."""
    source = as_value(source)
    element = source.dtype if dtype is None else mlir_type(dtype)
    start = coerce(shift * (element.width // 8), INDEX, "the shift")
    return standard_op("memref.view", [source, start], MemRefType(shape, element))


def collapse_shape(result: Type, src: Any, reassociation: Sequence[Sequence[int]]) -> Any:
    groups = Attribute(str([list(group) for group in reassociation]))
    return standard_op("memref.collapse_shape", [src], result, reassociation=groups)


def reinterpret_cast(
    result: Type,
    source: Any,
    offsets: Sequence[Any],
    sizes: Sequence[Any],
    strides: Sequence[Any],
    static_offsets: Sequence[int],
    static_sizes: Sequence[int],
    static_strides: Sequence[int],
    **ignored: object,
) -> Any:
    """The same memory with another shape. Run-time values stand for the dynamic entries."""
    return standard_op(
        "memref.reinterpret_cast",
        [source, *offsets, *sizes, *strides],
        result,
        static_offsets=dense_array("i64", static_offsets),
        static_sizes=dense_array("i64", static_sizes),
        static_strides=dense_array("i64", static_strides),
        operandSegmentSizes=dense_array("i32", [1, *map(len, (offsets, sizes, strides))]),
    )


def _allocate(name: str, sizes: Sequence[int], element_type: Any, **ignored: object) -> Any:
    type_ = MemRefType(sizes, mlir_type(element_type))
    return standard_op(name, [], type_, operandSegmentSizes=dense_array("i32", [0, 0]))


alloc, alloca = partial(_allocate, "memref.alloc"), partial(_allocate, "memref.alloca")


def global_(
    initial_value: Any = None,
    sym_name: str | None = None,
    type: Any = None,
    sym_visibility: str | None = "private",
    constant: bool | None = None,
    **ignored: object,
) -> Operation:
    if type is None:
        type = MemRefType(initial_value.shape, np_dtype_to_mlir_type(initial_value.dtype))
    type = mlir_type(type)
    contents = None if initial_value is None else DenseElementsAttr(initial_value, type)
    fields = {"sym_name": sym_name, "type": type, "sym_visibility": sym_visibility}
    return Operation("memref.global", {**fields, "initial_value": contents, "constant": constant})


def get_global(*args: Any, **ignored: object) -> Any:
    """Takes the global's op, or its type and then its name."""
    type_, name = args if len(args) == 2 else (args[0].type, args[0].sym_name)
    return standard_op("memref.get_global", [], type_, name=Attribute(f'@"{name}"'))


LoadOp, StoreOp, CopyOp = load, store, copy
ReinterpretCastOp = reinterpret_cast
