"""Sizes and contents of the types that buffers have."""

from __future__ import annotations

import math
from functools import lru_cache

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FixedBitwidthType,
    IndexType,
    IntegerType,
    MemRefType,
    TensorType,
    UnrankedMemRefType,
    VectorType,
    i32,
)
from xdsl.ir import Attribute

from tilewright.diagnostics import DesignError
from tilewright.ir.dialects.attributes import BlockFloatType


def bits_of(type_: Attribute) -> int:
    """The width of a scalar or vector. An `index` is 32 bits wide on these devices."""
    if type(type_) is IntegerType:
        return type_.bitwidth
    if isinstance(type_, VectorType):
        return type_.element_count() * bits_of(type_.element_type)
    if isinstance(type_, BlockFloatType):
        return 8 * type_.BYTES[type_.data]
    if isinstance(type_, IndexType):
        return 32
    if isinstance(type_, FixedBitwidthType):
        return type_.bitwidth
    raise DesignError(f"the type {type_} has no size, so it cannot be kept in a buffer")


def element_bits(memref: Attribute) -> int:
    if not isinstance(memref, (MemRefType, UnrankedMemRefType)):
        raise DesignError(f"expected a memref, but this is {memref}")
    return bits_of(memref.element_type)


def element_count(memref: Attribute) -> int | None:
    """How many elements a memref has, if that is known when compiling."""
    if not isinstance(memref, MemRefType):
        return None
    sizes = [size.data for size in memref.shape.data]
    return None if DYNAMIC_INDEX in sizes else math.prod(sizes)


def byte_size(memref: Attribute) -> int:
    """The bytes that a memref of fixed shape takes. Elements under a byte are packed."""
    bits = element_bits(memref)
    return -(-(element_count(memref) or 0) * (8 if bits == 1 else bits) // 8)


def contents_of(values: DenseIntOrFPElementsAttr) -> bytes:
    """The bytes of a constant as they lie in a tile's memory."""
    data = values.data.data
    if isinstance(values.get_element_type(), IndexType):
        return b"".join(data[start : start + 4] for start in range(0, len(data), 8))
    return data


@lru_cache(maxsize=64)
def _words_type(count: int) -> TensorType[IntegerType]:
    return TensorType(i32, [count])


def words_attr(data: bytes) -> DenseIntOrFPElementsAttr:
    return DenseIntOrFPElementsAttr(_words_type(len(data) // 4), BytesAttr(data))
