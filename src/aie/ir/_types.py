"""Types and attributes. Each is known by its MLIR spelling, so none of them needs a parser."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie._errors import misuse

DYNAMIC = -(1 << 63)


class Attribute:
    def __init__(self, text: str) -> None:
        self.text = text

    @staticmethod
    def parse(text: str, context: object = None) -> Attribute:
        return Attribute(text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attribute) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


class Type(Attribute):
    @staticmethod
    def parse(text: str, context: object = None) -> Type:
        text = text.strip()
        if match := re.fullmatch(r"([su]?)i(\d+)", text):
            return IntegerType(int(match[2]), match[1])
        if match := re.fullmatch(r"(memref|vector)<((?:(?:\d+|\?)x)*)([^,]+)>", text):
            shape = [DYNAMIC if n == "?" else int(n) for n in match[2].split("x")[:-1]]
            shaped = MemRefType if match[1] == "memref" else VectorType
            return shaped(shape, Type.parse(match[3]))
        plain = (kind() for kind in (IndexType, BF16Type, F16Type, F32Type, F64Type))
        return next((type_ for type_ in plain if type_.text == text), Type(text))

    @classmethod
    def isinstance(cls, other: object) -> bool:
        return isinstance(other, cls)


class IntegerType(Type):
    def __init__(self, width: int, sign: str = "") -> None:
        super().__init__(f"{sign}i{width}")
        self.width = width
        self.is_signless, self.is_signed, self.is_unsigned = (sign == s for s in ("", "s", "u"))

    @classmethod
    def get_signless(cls, width: int, context: object = None) -> IntegerType:
        return cls(width)

    @classmethod
    def get_signed(cls, width: int, context: object = None) -> IntegerType:
        return cls(width, "s")

    @classmethod
    def get_unsigned(cls, width: int, context: object = None) -> IntegerType:
        return cls(width, "u")


class _NamedType(Type):
    spelling: ClassVar[str]
    width: ClassVar[int]

    def __init__(self) -> None:
        super().__init__(self.spelling)

    @classmethod
    def get(cls, context: object = None) -> Type:
        return cls()


class IndexType(_NamedType):
    spelling, width = "index", 32


class FloatType(_NamedType):
    pass


class BF16Type(FloatType):
    spelling, width = "bf16", 16


class F16Type(FloatType):
    spelling, width = "f16", 16


class F32Type(FloatType):
    spelling, width = "f32", 32


class F64Type(FloatType):
    spelling, width = "f64", 64


class ShapedType(Type):
    keyword: ClassVar[str]

    def __init__(self, shape: Iterable[int], element_type: Type, suffix: str = "") -> None:
        self.shape, self.element_type = [int(n) for n in shape], element_type
        self.rank, self.has_static_shape = len(self.shape), DYNAMIC not in self.shape
        extents = "".join("?x" if n == DYNAMIC else f"{n}x" for n in self.shape)
        super().__init__(f"{self.keyword}<{extents}{element_type}{suffix}>")

    @classmethod
    def get(cls, shape: Iterable[int], element_type: Type, **ignored: object) -> Any:
        return cls(shape, element_type)

    @staticmethod
    def get_dynamic_size() -> int:
        return DYNAMIC


class VectorType(ShapedType):
    keyword = "vector"


class RankedTensorType(ShapedType):
    keyword = "tensor"


class MemRefType(ShapedType):
    """`layout` is (strides, offset), or None if the elements lie in order from the start."""

    keyword = "memref"
    memory_space = None

    def __init__(
        self,
        shape: Iterable[int] | Type,
        element_type: Type | None = None,
        layout: tuple[Sequence[int], int] | None = None,
    ) -> None:
        """Given only a type, this is MLIR's cast."""
        if isinstance(shape, MemRefType):
            element_type, layout, shape = shape.element_type, shape.layout, shape.shape
        if isinstance(shape, Type) or element_type is None:
            raise misuse(f"{shape} is not a memref type")
        self.layout: tuple[Sequence[int], int] | None = layout
        suffix = ""
        if layout is not None:
            offset = f", offset: {'?' if layout[1] == DYNAMIC else layout[1]}" * (layout[1] != 0)
            suffix = f", strided<{list(layout[0])}{offset}>"
        super().__init__(shape, element_type, suffix)

    @classmethod
    def get(  # type: ignore[override]
        cls,
        shape: Iterable[int],
        element_type: Type,
        layout: Any = None,
        memory_space: Any = None,
        loc: object = None,
    ) -> MemRefType:
        """`layout` is that of another memref type."""
        if memory_space is not None or not isinstance(layout, tuple | None):
            raise misuse(
                "a memref type with a memory space or a layout of its own is not modelled",
                help="leave both out; memref.subview gives a strided view",
                kind="unmodelled",
            )
        return cls(shape, element_type, layout)

    def get_strides_and_offset(self) -> tuple[list[int], int]:
        if self.layout is not None:
            return list(self.layout[0]), self.layout[1]
        return [int(np.prod(self.shape[axis + 1 :])) for axis in range(self.rank)], 0


class FunctionType(Type):
    def __init__(self, inputs: Iterable[Type], results: Iterable[Type]) -> None:
        self.inputs, self.results = list(inputs), list(results)
        sides = (", ".join(map(str, types)) for types in (self.inputs, self.results))
        super().__init__("({}) -> ({})".format(*sides))

    @classmethod
    def get(cls, inputs: Iterable[Type], results: Iterable[Type]) -> FunctionType:
        return cls(inputs, results)

    @property
    def value(self) -> FunctionType:
        return self


class IntegerAttr(int):
    """A number that also answers to `.value`. As an attribute that is set, it is true even if 0."""

    def __bool__(self) -> bool:
        return True

    @classmethod
    def get(cls, type: Type, value: int) -> IntegerAttr:
        return cls(value)

    @property
    def value(self) -> int:
        return int(self)


class FloatAttr(float):
    """A real number that also answers to `.value`."""

    @classmethod
    def get(cls, type: Type, value: float) -> FloatAttr:
        return cls(value)

    @property
    def value(self) -> float:
        return float(self)


class StringAttr(str):
    """A string that also answers to `.value`."""

    @classmethod
    def get(cls, value: str, context: object = None) -> StringAttr:
        return cls(value)

    @property
    def value(self) -> str:
        return str(self)


FlatSymbolRefAttr = StringAttr


class UnitAttr:
    @staticmethod
    def get(context: object = None) -> Attribute:
        return Attribute("unit")


class BoolAttr:
    @staticmethod
    def get(value: object, context: object = None) -> bool:
        return bool(value)


class TypeAttr:
    @staticmethod
    def get(value: Type, context: object = None) -> Type:
        return value


class ArrayAttr:
    @staticmethod
    def get(values: Iterable[Any], context: object = None) -> list[Any]:
        return list(values)


DenseI32ArrayAttr = DenseI64ArrayAttr = ArrayAttr


def numpy_dtype(type_: Type) -> Any:
    """The NumPy type that has the same values."""
    if isinstance(type_, IntegerType):
        sign = "u" * type_.is_unsigned
        return np.dtype(bool if type_.width == 1 else f"{sign}int{type_.width}")
    if isinstance(type_, BF16Type):
        return np.dtype(bfloat16)
    if isinstance(type_, FloatType | IndexType):
        return np.dtype(np.int64 if isinstance(type_, IndexType) else f"float{type_.width}")
    raise misuse(f"NumPy has no type for values of {type_}")


class DenseElementsAttr(Attribute):
    """A constant array, copied and converted when it is made. One value fills it all."""

    def __init__(self, values: Any, type_: ShapedType) -> None:
        array = np.asarray(values)
        if array.size not in (1, np.prod(type_.shape)):
            raise misuse(f"{array.size} initial values do not fill {type_}")
        array = np.resize(array, type_.shape).astype(numpy_dtype(type_.element_type))
        self.array: NDArray[Any] = array
        self.type = type_
        super().__init__(f"dense<{hashlib.sha256(array.tobytes()).hexdigest()}> : {type_}")

    @classmethod
    def get(cls, array: Any, *, type: Type, context: object = None) -> DenseElementsAttr:
        shaped = type if isinstance(type, ShapedType) else RankedTensorType(np.shape(array), type)
        return cls(array, shaped)
