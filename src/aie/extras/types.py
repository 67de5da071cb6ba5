"""Short names for types, usually imported as `T`."""

from __future__ import annotations

from functools import partial
from typing import Any

from aie.ir import (
    BF16Type,
    F16Type,
    F32Type,
    F64Type,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    RankedTensorType,
    ShapedType,
    VectorType,
)
from aie.ir import Type as Type

bool, i8, i16, i32, i64 = (partial(IntegerType, width) for width in (1, 8, 16, 32, 64))
si8, si16, si32, si64 = (partial(IntegerType, width, "s") for width in (8, 16, 32, 64))
ui8, ui16, ui32, ui64 = (partial(IntegerType, width, "u") for width in (8, 16, 32, 64))
i, si, ui = IntegerType, IntegerType.get_signed, IntegerType.get_unsigned
index, bf16, f16, f32, f64 = IndexType, BF16Type, F16Type, F32Type, F64Type
function = FunctionType


def _shaped(kind: type[ShapedType], *shape: Any, element_type: Type | None = None) -> Any:
    """The element type is named, or else comes after the extents."""
    return kind(shape, element_type) if element_type else kind(shape[:-1], shape[-1])


memref, vector, tensor = (partial(_shaped, k) for k in (MemRefType, VectorType, RankedTensorType))
