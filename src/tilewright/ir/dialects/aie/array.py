"""The device, its tiles, and what lives on a tile: cores, buffers and locks."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IndexType,
    MemRefType,
    TensorType,
)
from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, Pure, SymbolTable

from tilewright.diagnostics import DesignError
from tilewright.ir import codecs
from tilewright.ir.codecs import BOOL, I32, I64, NATURAL, POSITIVE, STRING, STRINGS, SYMBOL
from tilewright.ir.dialects.attributes import (
    BUNDLE,
    DEVICE,
    LOCK_ACTION,
    LOCK_BLOCKING,
    TILE_KIND,
    LockAction,
    LockBlocking,
)
from tilewright.ir.fields import Scalar, attribute, operand, region, result, scalar
from tilewright.ir.locations import error, location_of
from tilewright.ir.op import Op
from tilewright.ir.syntax import Parsed
from tilewright.target import Bundle, Device, Tile, TileKind, device_named

index = IndexType()
ELEMENTS = codecs.attribute(DenseIntOrFPElementsAttr, "a dense<...> value")
_KIND_NAMES = {
    TileKind.CORE: "core",
    TileKind.MEMORY: "mem",
    TileKind.SHIM: "shim_noc",
    TileKind.SHIM_PL: "shim_pl",
}


class DeviceOp(Op):
    """A whole design for one device."""

    name = "aie.device"
    device: str = attribute(DEVICE)
    sym_name: str = attribute(SYMBOL, default="main")
    body: Region = region()
    syntax = "($device)[[ $sym_name]] $body$attrs"
    traits = traits_def(IsolatedFromAbove(), SymbolTable())
    parents = ("builtin.module",)
    implicit_end = True

    @property
    def target(self) -> Device:
        return device_named(self.device)


def device_of(op: Operation) -> DeviceOp | None:
    node: Any = op  # An op, a block or a region.
    while node is not None and type(node) is not DeviceOp:
        node = node.parent
    return node


def target_of(op: Operation) -> Device:
    """Ops outside any `aie.device` are for the first Versal device, as the oldest files were."""
    device = device_of(op)
    return device.target if device else device_named("xcvc1902")


class EndOp(Op):
    """Ends a core's program, a descriptor chain or a region."""

    name = "aie.end"
    traits = traits_def(IsTerminator())


class TileOp(Op):
    """The tile at a column and row."""

    name = "aie.tile"
    col: int = attribute(NATURAL)
    row: int = attribute(NATURAL)
    allocation_scheme: str | None = attribute(STRING, default=None)
    result: OpResult = result(index)
    syntax = "($col, $row)$attrs"
    traits = traits_def(Pure())

    @cached_property  # No pass moves a tile, and most ops ask where theirs is.
    def position(self) -> Tile:
        return Tile(self.col, self.row)

    @property
    def kind(self) -> TileKind:
        return target_of(self).kind(self.position)

    def result_name(self) -> str:
        inside = target_of(self).contains(self.position)
        prefix = f"{_KIND_NAMES[self.kind]}_" if inside and self.kind != TileKind.CORE else ""
        return f"{prefix}tile_{self.col}_{self.row}"


class LogicalTileOp(Op):
    """A tile of some kind, for the placer to choose; a column or row may be fixed already."""

    name = "aie.logical_tile"
    tile_type: TileKind = attribute(TILE_KIND)
    col: int | None = attribute(NATURAL, default=None)
    row: int | None = attribute(NATURAL, default=None)
    allocation_scheme: str | None = attribute(STRING, default=None)
    result: OpResult = result(index)
    syntax = "<$tile_type>($place())$attrs"
    place_keys = ("col", "row")

    @property
    def kind(self) -> TileKind:
        return self.tile_type

    def result_name(self) -> str:
        return f"logical_{_KIND_NAMES[self.tile_type]}"

    @classmethod
    def parse_place(cls, parser: Parser, parsed: Parsed) -> None:
        for key in cls.place_keys:
            if key == "row":
                parser.parse_punctuation(",")
            if not parser.parse_optional_punctuation("?"):
                parsed.properties[key] = I32.encode(parser.parse_integer(allow_boolean=False))

    def print_place(self, printer: Printer) -> None:
        printer.print_string(", ".join("?" if n is None else str(n) for n in (self.col, self.row)))


AnyTile = TileOp | LogicalTileOp


def tile_op(value: SSAValue) -> AnyTile:
    tile = value.owner
    if not isinstance(tile, AnyTile):
        culprit = tile if isinstance(tile, Operation) else tile.parent_op()
        raise DesignError("this value is used as a tile, but is not one", location_of(culprit))
    return tile


def position_of(value: SSAValue, user: Operation | None = None) -> Tile:
    """Where the tile `value` is, which must have been placed."""
    tile = tile_op(value)
    if isinstance(tile, LogicalTileOp):
        raise error(
            user or tile, "a tile here has no place yet", help="run --aie-place-tiles first"
        )
    return tile.position


class OnTile(Op):
    """An op that belongs to the tile that is its first operand."""

    tile: SSAValue = operand(index)

    @property
    def position(self) -> Tile:
        return position_of(self.tile)

    def result_name(self) -> str | None:
        if "sym_name" in self.properties:
            return str(STRING.decode(self.properties["sym_name"]))
        tile = self.tile.owner
        if isinstance(tile, AnyTile) and tile.col is not None and tile.row is not None:
            return f"{self.name.partition('.')[2]}_{tile.col}_{tile.row}"
        return None


class CoreOp(OnTile):
    """The program of a tile's core."""

    name = "aie.core"
    stack_size: int | None = attribute(POSITIVE, default=None)
    link_with: str | None = attribute(STRING, default=None)
    link_files: tuple[str, ...] | None = attribute(STRINGS, default=None)
    link_merge_files: tuple[str, ...] | None = attribute(STRINGS, default=None)
    elf_file: str | None = attribute(STRING, default=None)
    dynamic_objfifo_lowering: bool | None = attribute(BOOL, default=None)
    emit_parameter_sync_preamble: bool | None = attribute(BOOL, default=None)
    body: Region = region()
    result: OpResult = result(index)
    syntax = "($tile) $body$attrs"

    DEFAULT_STACK = 1024

    @property
    def stack_bytes(self) -> int:
        return self.stack_size or self.DEFAULT_STACK


def parse_contents(parser: Parser, type_: Attribute) -> Attribute | None:
    """Parses `dense<...>` or `uninitialized` for a memref; the value takes a tensor type."""
    if parser.parse_optional_keyword("uninitialized"):
        return None
    if not isinstance(type_, MemRefType) or not type_.has_static_shape():
        parser.raise_error("only a memref of fixed shape can have an initial value")
    parser.parse_keyword("dense")
    return parser.parse_dense_int_or_fp_elements_attr(TensorType(type_.element_type, type_.shape))


class _Named(OnTile):
    """Later versions of mlir-aie write its name in front, as in `aie.lock @full(%tile)`."""

    @classmethod
    def parse_symbol(cls, parser: Parser, parsed: Parsed) -> None:
        if name := parser.parse_optional_symbol_name():
            parsed.properties["sym_name"] = name

    def print_symbol(self, printer: Printer) -> None:
        """The name is printed among the attributes."""


class BufferOp(_Named):
    """A piece of a tile's memory."""

    name = "aie.buffer"
    result: OpResult[MemRefType] = result()
    sym_name: str | None = attribute(STRING, default=None)
    address: int | None = attribute(I32, default=None)
    initial_value: DenseIntOrFPElementsAttr | None = attribute(ELEMENTS, default=None)
    mem_bank: int | None = attribute(I32, default=None)
    aligned: bool = attribute(BOOL, default=True)
    syntax = "$symbol()($tile)$attrs : $result:type $contents()"
    contents_keys = ("initial_value",)

    @classmethod
    def parse_contents(cls, parser: Parser, parsed: Parsed) -> None:
        if parser.parse_optional_punctuation("=") and (
            contents := parse_contents(parser, parsed.types["result"][0])
        ):
            parsed.properties["initial_value"] = contents

    def print_contents(self, printer: Printer) -> None:
        if self.initial_value is not None:
            printer.print_string("= ")
            self.initial_value.print_without_type(printer)


class ExternalBufferOp(Op):
    """A buffer in the host's memory, at a fixed address."""

    name = "aie.external_buffer"
    result: OpResult[MemRefType] = result()
    sym_name: str | None = attribute(STRING, default=None)
    address: int | None = attribute(I64, default=None)
    syntax = "$attrs : $result:type"

    def result_name(self) -> str | None:
        return self.sym_name


class LockOp(_Named):
    """A semaphore of a tile."""

    name = "aie.lock"
    lockID: int | None = attribute(NATURAL, default=None)
    init: int | None = attribute(I32, default=None)
    sym_name: str | None = attribute(STRING, default=None)
    result: OpResult = result(index)
    syntax = "$symbol()($tile[[, $lockID]])$attrs"


class UseLockOp(Op):
    """Adds `value` to a lock, or waits for it to equal or reach `value`; the latter takes it."""

    name = "aie.use_lock"
    lock: SSAValue = operand(index)
    action: LockAction = attribute(LOCK_ACTION)
    value: Scalar = scalar(default=1)
    blocking: LockBlocking | None = attribute(LOCK_BLOCKING, default=None)
    acq_en: bool = attribute(BOOL, default=True)
    syntax = "($lock, $action, $value[[, $blocking]])$attrs"
    older_syntax = ("($lock, $action[[, $blocking]])$attrs",)


class DebugOp(Op):
    """Keeps a value alive for a debugger."""

    name = "aie.debug"
    arg: SSAValue = operand()
    syntax = "($arg : $arg:type)$attrs"


class EventOp(Op):
    """Raises the core's instruction event 0 or 1, for a trace."""

    name = "aie.event"
    val: int = attribute(codecs.integer(32, low=0, high=1))
    syntax = "($val)$attrs"


class GetStreamOp(Op):
    """Waits for a value from one of the core's stream ports."""

    name = "aie.get_stream"
    channel: SSAValue = operand()
    result: OpResult = result()
    syntax = "($channel : $channel:type)$attrs : $result:type"


class PutStreamOp(Op):
    """Sends a value through one of the core's stream ports."""

    name = "aie.put_stream"
    channel: SSAValue = operand()
    stream_value: SSAValue = operand()
    syntax = "($channel : $channel:type, $stream_value : $stream_value:type)$attrs"


class GetCascadeOp(Op):
    """Waits for a value from the neighbouring core's cascade output."""

    name = "aie.get_cascade"
    result: OpResult = result()
    syntax = "()$attrs : $result:type"


class PutCascadeOp(Op):
    """Sends a value to the neighbouring core's cascade input."""

    name = "aie.put_cascade"
    cascade_value: SSAValue = operand()
    syntax = "($cascade_value : $cascade_value:type)$attrs"


class CascadeFlowOp(Op):
    """Joins the cascades of two adjacent cores."""

    name = "aie.cascade_flow"
    source_tile: SSAValue = operand(index)
    dest_tile: SSAValue = operand(index)
    syntax = "($source_tile, $dest_tile)$attrs"


class ConfigureCascadeOp(OnTile):
    """The sides on which a core's cascade comes in and goes out."""

    name = "aie.configure_cascade"
    inputDir: Bundle = attribute(BUNDLE)
    outputDir: Bundle = attribute(BUNDLE)
    syntax = "($tile, $inputDir, $outputDir)$attrs"
    parents = (DeviceOp.name,)


class RuntimeSequenceOp(Op):
    """What the NPU's controller does on each run; its arguments are the host's buffers."""

    name = "aie.runtime_sequence"
    sym_name: str = attribute(SYMBOL, default="sequence")
    emit_parameter_sync_preamble: bool | None = attribute(BOOL, default=None)
    body: Region = region()
    syntax = "[[ $sym_name]]$body:args"
    parents = (DeviceOp.name,)
    implicit_end = True
    terminated_in_generic_form = False
