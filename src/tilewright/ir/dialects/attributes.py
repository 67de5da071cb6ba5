"""The types, attributes and enumerations of `aie` and `aiex`, and their codecs."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from xdsl.dialects.builtin import MemRefType, StringAttr
from xdsl.ir import Attribute, Data, OpaqueSyntaxAttribute, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from tilewright.ir import codecs
from tilewright.ir.codecs import Codec
from tilewright.target import Bundle, Direction, TileKind


class LockAction(IntEnum):
    Acquire = 0
    Release = 1
    AcquireGreaterEqual = 2


class LockBlocking(IntEnum):
    NonBlocking = 0
    Blocking = 1


class FifoPort(IntEnum):
    Produce = 0
    Consume = 1


class Dim(NamedTuple):
    """One dimension of an access pattern, in elements."""

    size: int
    stride: int


class Pad(NamedTuple):
    const_pad_before: int
    const_pad_after: int


#: Stands for the id of a packet route that leaves the choice to the compiler.
ANY_PACKET_ID = 0xFFFF


class Packet(NamedTuple):
    pkt_type: int
    pkt_id: int


class Iteration(NamedTuple):
    size: int
    stride: int
    current: int


class _Structured(Data[Any]):
    """An attribute that holds a named tuple of integers, nested `depth` lists deep."""

    record: ClassVar[Any]
    depth: ClassVar[int] = 0
    defaults: ClassVar[dict[str, int]] = {}

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        return cls.parse_at(parser, cls.depth)

    def print_parameter(self, printer: Printer) -> None:
        self.print_at(printer, self.data, self.depth)

    @classmethod
    def parse_at(cls, parser: AttrParser, depth: int) -> Any:
        if depth:
            return tuple(
                parser.parse_comma_separated_list(
                    parser.Delimiter.SQUARE, lambda: cls.parse_at(parser, depth - 1)
                )
            )

        def parse_entry() -> tuple[str, int]:
            key = parser.parse_identifier()
            parser.parse_punctuation("=")
            return key, parser.parse_integer(allow_boolean=False, allow_negative=False)

        start = parser.pos
        entries = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_entry)
        entries += [each for each in cls.defaults.items() if each[0] not in dict(entries)]
        if sorted(key for key, _ in entries) != sorted(cls.record._fields):
            parser.raise_error(f"expected each of {', '.join(cls.record._fields)} once", start)
        return cls.record(**dict(entries))

    @classmethod
    def print_at(cls, printer: Printer, value: Any, depth: int) -> None:
        if depth:
            with printer.in_square_brackets():
                printer.print_list(value, lambda item: cls.print_at(printer, item, depth - 1))
        else:
            entries = ", ".join(f"{key} = {number}" for key, number in value._asdict().items())
            printer.print_string(f"<{entries}>")

    @classmethod
    def normalized(cls, value: Any, depth: int) -> Any:
        if depth:
            return tuple(cls.normalized(item, depth - 1) for item in value)
        if len(value) != len(cls.record._fields) or min(value) < 0:
            raise ValueError(f"made of ({', '.join(cls.record._fields)}), none of them negative")
        return cls.record(*map(int, value))

    @classmethod
    def codec(cls) -> Codec:
        """In an op's own syntax the attribute's name may be left out."""
        description = f"a #{cls.name}"

        def decode(attr: Attribute) -> Any:
            if not isinstance(attr, cls):
                raise ValueError(description)
            return attr.data

        def parse(parser: AttrParser) -> Any:
            if parser._current_token.text in ("<", "["):
                return cls.parse_parameter(parser)
            attr = parser.parse_optional_attribute()
            return attr.data if isinstance(attr, cls) else None

        return Codec(
            lambda value: cls(cls.normalized(value, cls.depth)),
            decode,
            parse,
            lambda printer, value: cls.print_at(printer, value, cls.depth),
            description,
        )


class DimAttr(_Structured):
    name = "aie.bd_dim_layout"
    record = Dim


class DimsAttr(_Structured, OpaqueSyntaxAttribute):
    name = "aie.bd_dim_layout_array"
    record, depth = Dim, 1


class DimsListAttr(_Structured, OpaqueSyntaxAttribute):
    name = "aie.bd_dim_layout_array_array"
    record, depth = Dim, 2


class PadAttr(_Structured):
    name = "aie.bd_pad_layout"
    record = Pad


class PadsAttr(_Structured, OpaqueSyntaxAttribute):
    name = "aie.bd_pad_layout_array"
    record, depth = Pad, 1


class PadsListAttr(_Structured, OpaqueSyntaxAttribute):
    name = "aie.bd_pad_layout_array_array"
    record, depth = Pad, 2


class PacketAttr(_Structured):
    name = "aie.packet_info"
    record = Packet
    defaults: ClassVar = {"pkt_type": 0, "pkt_id": ANY_PACKET_ID}


class IterationAttr(_Structured):
    name = "aie.bd_iteration"
    record = Iteration


class TraceEventAttr(Data[str]):
    """An event's name, bare or with its enumeration as in `CoreEventAIE2::LOCK_STALL`."""

    name = "aie.trace_event"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.expect(lambda: parse_event_name(parser), "expected an event")

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_event_name(printer, self.data)


def parse_event_name(parser: AttrParser) -> str | None:
    if (quoted := parser.parse_optional_str_literal()) is not None:
        return quoted
    if (family := parser.parse_optional_identifier()) is None:
        return None
    parser.parse_punctuation(":")
    parser.parse_punctuation(":")
    return f"{family}::{parser.parse_identifier()}"


def print_event_name(printer: Printer, event: str) -> None:
    if "::" in event:
        printer.print_string(event)
    else:
        printer.print_string_literal(event)


def _decode_event(attr: Attribute) -> str:
    if not isinstance(attr, TraceEventAttr | StringAttr):
        raise ValueError("an event")
    return attr.data


class _OfMemRef(Data[MemRefType], TypeAttribute):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> MemRefType:
        with parser.in_angle_brackets():
            start, type_ = parser.pos, parser.parse_type()
        if not isinstance(type_, MemRefType):
            parser.raise_error("the objects of a FIFO must have a memref type", start)
        return type_

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(self.data)


class ObjectFifoType(_OfMemRef):
    name = "aie.objectfifo"


class ObjectFifoSubviewType(_OfMemRef):
    name = "aie.objectfifosubview"


class BlockFloatType(Data[str], TypeAttribute):
    """A block of mantissas that share one exponent."""

    name = "aiex.bfp"
    BYTES: ClassVar[dict[str, int]] = {"v8bfp16ebs8": 9, "v16bfp16ebs16": 17}

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            start, block = parser.pos, parser.parse_str_literal()
        if block not in cls.BYTES:
            parser.raise_error(f"the block formats are {' and '.join(cls.BYTES)}", start)
        return block

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f'<"{self.data}">')


def keywords(names: Sequence[str], *, first: int = 0, quoted: bool = False) -> Codec:
    """An enumeration whose Python values are its own keywords."""
    return codecs.enum({name: (name, n) for n, name in enumerate(names, first)}, quoted=quoted)


def _fifo_type() -> Codec:
    """Stored as `!aie.objectfifo<memref<...>>`; the Python value is the memref type inside."""
    whole = codecs.attribute(ObjectFifoType, "an !aie.objectfifo type")

    def parse(parser: AttrParser) -> MemRefType | None:
        type_ = parser.parse_optional_type()
        return type_.data if isinstance(type_, ObjectFifoType) else None

    return Codec(
        lambda t: t if isinstance(t, ObjectFifoType) else ObjectFifoType(t),
        lambda attr: whole.decode(attr).data,
        parse,
        lambda printer, memref: printer.print_attribute(ObjectFifoType(memref)),
        whole.description,
    )


BUNDLE = codecs.enum({bundle: (bundle.value, number) for number, bundle in enumerate(Bundle)})
DIRECTION = codecs.named(Direction)
TILE_KIND = codecs.enum(
    {
        TileKind.CORE: ("CoreTile", 0),
        TileKind.MEMORY: ("MemTile", 1),
        TileKind.SHIM: ("ShimNOCTile", 2),
        TileKind.SHIM_PL: ("ShimPLTile", 3),
    }
)
LOCK_ACTION = codecs.named(LockAction)
LOCK_BLOCKING = codecs.named(LockBlocking)
FIFO_PORT = codecs.named(FifoPort)
DEVICE = keywords(
    [
        *("xcvc1902", "xcve2302", "xcve2802"),
        *("npu1", "npu1_1col", "npu1_2col", "npu1_3col"),
        *("npu2", *(f"npu2_{columns}col" for columns in range(1, 8))),
        "xcve3858",
        "npu1_4col",
        *("npu3", "npu3_1col", "npu3_2col"),
    ],
    first=1,
)
FIFO_TYPE = _fifo_type()
DIMS = DimsAttr.codec()
DIMS_LIST = DimsListAttr.codec()
PADS = PadsAttr.codec()
PADS_LIST = PadsListAttr.codec()
PACKET = PacketAttr.codec()
ITERATION = IterationAttr.codec()
EVENT = Codec(
    TraceEventAttr,
    _decode_event,
    TraceEventAttr.parse_parameter,
    lambda printer, event: TraceEventAttr(event).print_parameter(printer),
    "an event",
)

AIE_ATTRIBUTES: list[type[Attribute]] = [
    *_Structured.__subclasses__(),
    TraceEventAttr,
    ObjectFifoType,
    ObjectFifoSubviewType,
]
