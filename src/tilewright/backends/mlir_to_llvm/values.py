"""How MLIR's types and values appear in LLVM IR."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import builtin
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr, VectorType
from xdsl.ir import Attribute

from tilewright.diagnostics import DesignError
from tilewright.ir.dialects.attributes import BlockFloatType

# An index is 32 bits wide in memory, but is computed in 64, since designs loop to 2**63 - 1.
INDEX = "i64"
FLOAT_BITS = {"bfloat": 16, "half": 16, "float": 32, "double": 64}

_FLOATS = {
    builtin.BFloat16Type: "bfloat",
    builtin.Float16Type: "half",
    builtin.Float32Type: "float",
    builtin.Float64Type: "double",
}


def llvm_type(type_: Attribute) -> str:
    """Vectors of any rank become flat, in row-major order."""
    if isinstance(type_, builtin.IntegerType):
        return f"i{type_.bitwidth}"
    if isinstance(type_, builtin.IndexType):
        return INDEX
    if isinstance(type_, VectorType):
        return f"<{type_.element_count()} x {llvm_type(type_.element_type)}>"
    if isinstance(type_, MemRefType | builtin.UnrankedMemRefType | builtin.FunctionType):
        return "ptr"
    if isinstance(type_, BlockFloatType):
        return f"[{type_.BYTES[type_.data]} x i8]"
    if name := next((name for kind, name in _FLOATS.items() if isinstance(type_, kind)), None):
        return name
    raise DesignError(f"a core cannot compute with values of type {type_}", kind="unmodelled")


def stored_type(type_: Attribute) -> str:
    element = type_.element_type if isinstance(type_, VectorType) else type_
    computed = llvm_type(type_)
    return with_element(computed, "i32") if isinstance(element, builtin.IndexType) else computed


def lanes_of(type_: str) -> int | None:
    return int(type_[1:].partition(" ")[0]) if type_.startswith("<") else None


def element_of(type_: str) -> str:
    return type_.strip("<>").rpartition(" ")[2]


def with_element(type_: str, element: str) -> str:
    return f"<{lanes_of(type_)} x {element}>" if lanes_of(type_) else element


def element_bits(type_: str) -> int:
    element = element_of(type_)
    return FLOAT_BITS.get(element) or int(element[1:])


def splat(type_: str, value: int) -> str:
    return f"splat ({element_of(type_)} {value})" if lanes_of(type_) else str(value)


class MemRef(NamedTuple):
    """`offset` and `strides` count elements. A number that is known is an `int`."""

    base: str
    offset: int | str
    sizes: tuple[int | str, ...]
    strides: tuple[int | str, ...]


Value = str | MemRef


def layout_of(type_: Attribute) -> list[int | None]:
    """The offset, sizes and strides that a memref's type fixes, with None for the others."""
    if not isinstance(type_, MemRefType):
        return [None]
    sizes = [size if size >= 0 else None for size in type_.get_shape()]
    if isinstance(type_.layout, StridedLayoutAttr):
        return [type_.layout.get_offset(), *sizes, *type_.layout.get_strides()]
    if not isinstance(type_.layout, builtin.NoneAttr):
        raise DesignError(f"the layout of {type_} is not modelled", kind="unmodelled")
    strides: list[int | None] = []
    stride: int | None = 1
    for size in reversed(sizes):
        strides.insert(0, stride)
        stride = None if stride is None or size is None else stride * size
    return [0, *sizes, *strides]


def is_memref(type_: Attribute) -> bool:
    return isinstance(type_, MemRefType | builtin.UnrankedMemRefType)


def flat_types(types: Sequence[Attribute]) -> list[str]:
    """What carries such values over an edge or a call: a memref is several words."""
    flat = []
    for type_ in types:
        flat.append(llvm_type(type_))
        if is_memref(type_):
            flat += [INDEX for number in layout_of(type_) if number is None]
    return flat


def flatten(value: Value, type_: Attribute) -> list[str]:
    if isinstance(value, str):
        return [value]
    numbers = zip((value.offset, *value.sizes, *value.strides), layout_of(type_), strict=False)
    return [value.base, *(str(number) for number, fixed in numbers if fixed is None)]


def unflatten(words: Iterator[str], type_: Attribute) -> Value:
    first = next(words)
    if not is_memref(type_):
        return first
    offset, *rest = (next(words) if fixed is None else fixed for fixed in layout_of(type_))
    return MemRef(first, offset, tuple(rest[: len(rest) // 2]), tuple(rest[len(rest) // 2 :]))
