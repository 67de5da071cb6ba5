"""What a table of builtins is made of. A builtin is one operation of a core's vector units.

Each core's table is the one home of which operations it has, in which shapes. The C++ declarations,
the host's estimate of cycles, the emulator's shapes and the code generator's patterns come from it.
What an operation computes is in the lane library, `include/tilewright/lanes`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, StrEnum
from importlib import import_module
from typing import NamedTuple, Self

from tilewright.frozen import frozen


class Element(Enum):
    """A kind of lane. Signs belong to operations, and not to lanes."""

    I4 = "i4", 4
    I8 = "i8", 8
    I16 = "i16", 16
    I32 = "i32", 32
    I64 = "i64", 64
    BF16 = "bf16", 16
    F32 = "f32", 32
    BFP16 = "bfp16", 8

    def __init__(self, label: str, bits: int) -> None:
        self.label, self.bits = label, bits

    def __mul__(self, count: int) -> Lanes:
        return Lanes(self, count)


class Lanes(NamedTuple):
    """The type of an operand. One lane is a scalar."""

    element: Element
    length: int

    def __str__(self) -> str:
        return f"{self.length}{self.element.label}"


class Unit(StrEnum):
    """Operations that are issued alike. Host code knows them by their places here, from 1."""

    MULTIPLIER = "multiplier"
    ALU = "alu"
    CONVERTER = "converter"
    FLOAT_MULTIPLIER = "float_multiplier"
    UPSHIFT = "upshift"
    WIDENER = "widener"
    ROUNDER = "rounder"
    UNPACKER = "unpacker"
    FUNCTION = "function"
    LOOK_UP = "look_up"
    BROADCAST = "broadcast"


class Issue(NamedTuple):
    """The slot, the cycles to the result, and those if a load can do it on the way."""

    slot: str
    latency: int
    from_memory: int = 0


#: As the instruction tables have them, which would take host code too long to read.
ISSUES = {
    Unit.MULTIPLIER: Issue("vec", 6),
    Unit.FLOAT_MULTIPLIER: Issue("vec", 6),
    Unit.ALU: Issue("mv", 2),
    Unit.BROADCAST: Issue("mv", 2),
    Unit.CONVERTER: Issue("st", 2),
    Unit.ROUNDER: Issue("st", 4),
    Unit.UPSHIFT: Issue("mv", 3, 9),
    Unit.WIDENER: Issue("mv", 2, 7),
    Unit.UNPACKER: Issue("ldb", 7, 7),
    Unit.LOOK_UP: Issue("ldb", 7),
    Unit.FUNCTION: Issue("alu", 4),
}


@frozen
class Builtin:
    """`family` is its name in C++, where `builtins/host.hpp` gives it its function of lanes.

    `modes` are the mode registers that it reads. `variant` tells apart those of a family whose
    types are equal.
    """

    family: str
    result: Lanes
    operands: tuple[Lanes, ...]
    unit: Unit
    modes: tuple[str, ...] = ()
    variant: int = 0

    @property
    def symbol(self) -> str:
        variant = f"_{self.variant}" if self.variant else ""
        return f"tw_{self.family}_{self.operands[0]}_{self.result}{variant}"


class Kind(StrEnum):
    ELEMENTWISE = "elementwise"
    MATRIX = "matrix"
    TRANSPOSED = "transposed"  # The second factor lies column by column.
    CONVOLUTION = "convolution"


class Shape(NamedTuple):
    """Which elements a product multiplies and adds; `lanes/multiply.h` has the formula."""

    kind: Kind
    rows: int
    terms: int
    columns: int
    channels: int

    @property
    def sums(self) -> int:
        return self.rows * self.columns * self.channels

    @property
    def strides(self) -> tuple[int, int, int, int]:
        """`x_row`, `x_term`, `y_column` and `y_term`."""
        channels, row = self.channels, self.terms * self.channels
        return {
            Kind.ELEMENTWISE: (0, channels, 0, channels),
            Kind.MATRIX: (row, channels, channels, self.columns * channels),
            Kind.TRANSPOSED: (row, channels, row, channels),
            Kind.CONVOLUTION: (channels, channels, 0, channels),
        }[self.kind]

    def __str__(self) -> str:
        """As in the names of Peano's intrinsics."""
        channels = f"_{self.channels}ch" if self.channels > 1 else ""
        if self.kind is Kind.ELEMENTWISE:
            return f"elem_{self.channels}" + (f"_{self.terms}" if self.terms > 1 else "")
        if self.kind is Kind.CONVOLUTION:
            return f"conv_{self.rows}x{self.terms}{channels}"
        mark = "T" if self.kind is Kind.TRANSPOSED else ""
        return f"{self.rows}x{self.terms}_{self.terms}x{self.columns}{mark}{channels}"


def elementwise(lanes: int, terms: int = 1) -> Shape:
    return Shape(Kind.ELEMENTWISE, 1, terms, 1, lanes)


def matrix(rows: int, terms: int, columns: int, channels: int = 1) -> Shape:
    return Shape(Kind.MATRIX, rows, terms, columns, channels)


def transposed(rows: int, terms: int, columns: int) -> Shape:
    return Shape(Kind.TRANSPOSED, rows, terms, columns, 1)


def convolution(outputs: int, points: int, channels: int = 1) -> Shape:
    return Shape(Kind.CONVOLUTION, outputs, points, 1, channels)


@frozen
class Product:
    """One shape of the multiplier, which has it with no, one or two accumulators to add.

    `x` and `y` are whole registers, of which the shape may use less. `mode` is bits 1 to 7 of the
    configuration word, if they are known. A sparse `y` counts the zeros that it leaves out.
    """

    shape: Shape
    x: Lanes
    y: Lanes
    sum: Element
    mode: int | None = None
    is_sparse: bool = False

    @property
    def result(self) -> Lanes:
        return self.sum * self.shape.sums

    @property
    def symbol(self) -> str:
        sparse = "_sparse" if self.is_sparse else ""
        return f"tw_multiply_{self.shape}_{self.x}_{self.y}{sparse}_{self.sum.label}"

    @property
    def lanes_shape(self) -> str:
        """As the initialiser of a `lanes_shape`."""
        s, bits = self.shape, (self.x.element.bits, self.y.element.bits, self.sum.bits)
        fields = (*bits, s.rows, s.columns, s.channels, s.terms, *s.strides)
        return f"{{{', '.join(map(str, fields))}}}"

    @property
    def lane_function(self) -> str:
        names = {Element.BF16: "bf16", Element.BFP16: "blocks"}
        return f"lanes_multiply_{names.get(self.x.element, 'integers')}"

    @property
    def is_native(self) -> bool:
        """Whether the code generator has an instruction for it. Any other is a function in C."""
        is_long_block = self.y.element is Element.BFP16 and self.y.length > 64
        return self.mode is not None and not self.is_sparse and not is_long_block

    @property
    def unit(self) -> Unit:
        return _multiplier(self.sum)

    def rule(self, sums: int) -> str:
        """Its key among a core's patterns, with so many accumulators to add."""
        x, y = (
            "blocks" if element is Element.BFP16 else "x" if element.bits * length <= 512 else "y"
            for element, length in (self.x, self.y)
        )
        return f"multiply{'_floats' * (self.sum is Element.F32)}.{sums}.{x}.{y}"

    def sparse(self) -> Self:
        return replace(self, is_sparse=True)


def _multiplier(sums: Element) -> Unit:
    return Unit.FLOAT_MULTIPLIER if sums is Element.F32 else Unit.MULTIPLIER


def mode(accumulator: int, factors: int, variant: int) -> int:
    return accumulator | factors << 2 | variant << 4


@frozen
class BuiltinTable:
    """`table_run` is the number of bytes that a look-up table repeats.

    The multiplier takes `multiplier_latency` cycles over integers, and reads accumulators in its
    cycle `sum_stage`. One load or store moves at most `access_bytes`.
    """

    builtins: tuple[Builtin, ...]
    products: tuple[Product, ...]
    accumulator_bits: int
    shuffle_modes: int
    table_run: int
    multiplier_latency: int
    sum_stage: int
    access_bytes: int

    def family(self, name: str) -> list[Builtin]:
        return [builtin for builtin in self.builtins if builtin.family == name]


I4, I8, I16, I32, I64, BF16, F32, BFP16 = Element
WORD, BYTES = I32 * 1, I8 * 64


def conversions(*rows: tuple[Element, Element, int]) -> Iterator[Builtin]:
    """The ways into and out of an accumulator, for each narrow lane, wide lane and length."""
    for narrow, wide, length in rows:
        small, large = narrow * length, wide * length
        if wide is F32:
            yield Builtin("from_bf16", large, (small,), Unit.WIDENER)
            yield Builtin("to_bf16", small, (large,), Unit.CONVERTER, ("rounding",))
        else:
            yield Builtin("upshift", large, (small, WORD, WORD), Unit.UPSHIFT, ("saturation",))
            both = ("saturation", "rounding")
            yield Builtin("shift_round", small, (large, WORD, WORD), Unit.ROUNDER, both)


def packings(*widths: int) -> Iterator[Builtin]:
    """For each width in bits of the unpacked vector."""
    for narrow, wide in ((I4, I8), (I8, I16)):
        for width in widths:
            small, large = narrow * (width // wide.bits), wide * (width // wide.bits)
            yield Builtin("unpack", large, (small, WORD), Unit.UNPACKER)
            yield Builtin("pack", small, (large, WORD), Unit.CONVERTER, ("saturation",))


def common_builtins(accumulator_bits: int) -> Iterator[Builtin]:
    """Those that both cores have alike."""
    for element in (I32, I64, F32):
        sums = element * (accumulator_bits // (64 if element is F32 else element.bits))
        yield Builtin("add_sums", sums, (sums, sums, WORD), _multiplier(element))
    yield Builtin("floor_bf16", I32 * 16, (BF16 * 16, WORD), Unit.CONVERTER)
    yield Builtin("shuffle", BYTES, (BYTES, BYTES, WORD), Unit.ALU)
    yield Builtin("shift", BYTES, (BYTES, BYTES, WORD, WORD), Unit.ALU)


def builtins_of(architecture: str) -> BuiltinTable:
    table: BuiltinTable = import_module(f"{__package__}.{architecture}.builtins").BUILTINS
    return table
