"""The types of Peano's intrinsics, and how an overload is written."""

from __future__ import annotations

import re
from typing import NamedTuple

from tilewright.isa.builtins import BF16, BFP16, F32, I4, I8, I16, I32, I64, Element, Lanes
from tilewright.kernels.headers.builtins import type_of


class Scalar(NamedTuple):
    """An element as Peano names it."""

    name: str
    element: Element
    is_signed: bool = True
    parts: int = 1

    @property
    def bits(self) -> int:
        return self.element.bits * self.parts

    def __mul__(self, length: int) -> Vector:  # type: ignore[override]
        return Vector(self, length)

    def filling(self, bits: int) -> Vector:
        return Vector(self, bits // self.bits)


class Vector(NamedTuple):
    scalar: Scalar
    length: int
    is_sparse: bool = False

    def __str__(self) -> str:
        return f"v{self.length}{self.scalar.name}" + "_sparse" * self.is_sparse

    @property
    def bits(self) -> int:
        return self.length * self.scalar.bits

    def lanes(self, value: str) -> str:
        """`value`, of this type, as builtins take it."""
        lanes = Lanes(self.scalar.element, self.length * self.scalar.parts)
        return f"(({type_of(lanes, self.is_sparse)}){value})"


INTEGERS = tuple(
    Scalar(f"{'u' * (not signed)}int{element.bits}", element, signed)
    for element in (I4, I8, I16, I32)
    for signed in (True, False)
)
BFLOAT16, FLOAT = Scalar("bfloat16", BF16), Scalar("float", F32)
ACC32, ACC64, ACCFLOAT = Scalar("acc32", I32), Scalar("acc64", I64), Scalar("accfloat", F32)
BLOCKS = {size: Scalar(f"bfp16ebs{size}", BFP16) for size in (8, 16)}
COMPLEX = Scalar("cint16", I32), Scalar("cint32", I64)
CACC64 = Scalar("cacc64", I64, parts=2)
ELEMENTS = (*INTEGERS, BFLOAT16, FLOAT)
ACCUMULATORS = {scalar.element: scalar for scalar in (ACC32, ACC64, ACCFLOAT)}


def factors_of(element: Element) -> list[Scalar]:
    return [each for each in (*ELEMENTS, *BLOCKS.values()) if each.element is element]


def overload(result: object, name: str, parameters: str, value: str) -> str:
    """`value` is converted to the result. In it, `$` stands for our namespace."""
    value = re.sub(r"\$(?=\w)", "tilewright::", value)
    return f"inline {result} {name}({parameters}) {{ return ({result})({value}); }}"
