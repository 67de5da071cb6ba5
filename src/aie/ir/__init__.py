"""The part of MLIR's Python API that designs use."""

from __future__ import annotations

from typing import Self

from aie.ir import _values as _values  # Gives values their operators.
from aie.ir._affine import AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap, AffineMapAttr
from aie.ir._graph import Block, BlockList, InsertionPoint, MLIRError, Region, Value
from aie.ir._module import Context, Module
from aie.ir._operation import Operation, OpView
from aie.ir._types import (
    ArrayAttr,
    Attribute,
    BF16Type,
    BoolAttr,
    DenseElementsAttr,
    DenseI32ArrayAttr,
    DenseI64ArrayAttr,
    F16Type,
    F32Type,
    F64Type,
    FlatSymbolRefAttr,
    FloatAttr,
    FloatType,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    RankedTensorType,
    ShapedType,
    StringAttr,
    Type,
    TypeAttr,
    UnitAttr,
    VectorType,
)
from tilewright import diagnostics

__all__ = [
    "AffineConstantExpr",
    "AffineDimExpr",
    "AffineExpr",
    "AffineMap",
    "AffineMapAttr",
    "ArrayAttr",
    "Attribute",
    "BF16Type",
    "Block",
    "BlockList",
    "BoolAttr",
    "Context",
    "DenseElementsAttr",
    "DenseI32ArrayAttr",
    "DenseI64ArrayAttr",
    "F16Type",
    "F32Type",
    "F64Type",
    "FlatSymbolRefAttr",
    "FloatAttr",
    "FloatType",
    "FunctionType",
    "IndexType",
    "InsertionPoint",
    "IntegerAttr",
    "IntegerType",
    "Location",
    "MLIRError",
    "MemRefType",
    "Module",
    "OpView",
    "Operation",
    "RankedTensorType",
    "Region",
    "ShapedType",
    "StringAttr",
    "Type",
    "TypeAttr",
    "UnitAttr",
    "Value",
    "VectorType",
]


class Location(Context, diagnostics.Location):
    """A place to pass as `loc=`. Ops without one, or with an unknown one, get the user's line."""

    @classmethod
    def unknown(cls, context: object = None) -> Self:
        return cls("")

    def __bool__(self) -> bool:
        return bool(self.file)
