"""What a tile's trace unit records, first by event names and then as register settings."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from tilewright.ir import codecs
from tilewright.ir.codecs import BOOL, I32, REFERENCE, STRING, SYMBOL
from tilewright.ir.dialects.aie.array import DeviceOp, RuntimeSequenceOp, index
from tilewright.ir.dialects.attributes import (
    BUNDLE,
    DIRECTION,
    EVENT,
    keywords,
    parse_event_name,
    print_event_name,
)
from tilewright.ir.fields import attribute, operand, region
from tilewright.ir.op import Op
from tilewright.target import Bundle, Direction

TRACE_MODES = ("Event-Time", "Event-PC", "Execution")
PACKET_TYPES = ("core", "mem", "shimtile", "memtile")
COMBO_LOGICS = ("AND", "AND_NOT", "OR", "OR_NOT")
_PACKET_TYPE = keywords(PACKET_TYPES)


class TraceOp(Op):
    """The settings of one trace unit of a tile."""

    name = "aie.trace"
    tile: SSAValue = operand(index)
    sym_name: str = attribute(SYMBOL)
    body: Region = region()
    syntax = " $sym_name($tile) $body$attrs"
    parents = (DeviceOp.name,)
    implicit_end = True


class TraceSetting(Op):
    parents = (TraceOp.name,)


class TraceModeOp(TraceSetting):
    name = "aie.trace.mode"
    mode: str = attribute(keywords(TRACE_MODES, quoted=True))
    syntax = " $mode$attrs"


class TraceEventOp(TraceSetting):
    """Records an event in the next of the unit's eight slots."""

    name = "aie.trace.event"
    event: str = attribute(EVENT)
    label: str | None = attribute(STRING, default=None)
    syntax = " $event[[ label = $label]]$attrs"


class TracePacketOp(TraceSetting):
    """The header of the unit's packets. Its type also says which unit of a core tile is meant."""

    name = "aie.trace.packet"
    id: int | None = attribute(codecs.integer(32, low=1, high=31), default=None)
    type: str = attribute(_PACKET_TYPE)
    syntax = "[[ id = $id]] type = $type$attrs"


class TracePortOp(TraceSetting):
    """Chooses the stream port behind the `PORT_*_<slot>` events."""

    name = "aie.trace.port"
    slot: int = attribute(codecs.integer(32, low=0, high=7))
    port: Bundle = attribute(BUNDLE)
    channel: int = attribute(I32)
    direction: Direction = attribute(DIRECTION)
    syntax = "<$slot> port = $port channel = $channel direction = $direction$attrs"


class TraceTrigger(TraceSetting):
    broadcast: int | None = attribute(I32, default=None)
    event: str | None = attribute(EVENT, default=None)
    syntax = "[[ broadcast = $broadcast]][[ event = $event]]$attrs"


class TraceStartEventOp(TraceTrigger):
    name = "aie.trace.start"


class TraceStopEventOp(TraceTrigger):
    name = "aie.trace.stop"


class TraceComboEventOp(TraceSetting):
    """Defines `COMBO_EVENT_<slot>` from two other events."""

    name = "aie.trace.combo_event"
    slot: int = attribute(I32)
    eventA: str = attribute(EVENT)
    logic: str = attribute(keywords(COMBO_LOGICS))
    eventB: str = attribute(EVENT)
    syntax = "<$slot> $eventA $logic $eventB$attrs"


class TraceEdgeEventOp(TraceSetting):
    """Defines `EDGE_DETECTION_EVENT_<slot>` as a change of another event."""

    name = "aie.trace.edge_event"
    slot: int = attribute(I32)
    event: str = attribute(EVENT)
    trigger: str = attribute(keywords(("RISING", "FALLING", "BOTH"), first=1))
    syntax = "<$slot> event = $event trigger = $trigger$attrs"


class TraceConfigOp(Op):
    """An `aie.trace` as register settings."""

    name = "aie.trace.config"
    tile: SSAValue = operand(index)
    sym_name: str = attribute(SYMBOL)
    packet_type: str | None = attribute(_PACKET_TYPE, default=None)
    body: Region = region()
    syntax = " $sym_name($tile)[[ packet_type = $packet_type]] $body$attrs"
    parents = (DeviceOp.name,)
    implicit_end = True


def _parse_setting(parser: Parser) -> int | str | None:
    number = parser.parse_optional_integer(allow_boolean=False)
    if number is not None and parser.parse_optional_punctuation(":"):
        parser.parse_type()
    return parse_event_name(parser) if number is None else number


def _print_setting(printer: Printer, value: int | str) -> None:
    if isinstance(value, int):
        printer.print_string(str(value))
    else:
        print_event_name(printer, value)


def _decode_setting(attr: Attribute) -> Any:
    return (I32 if isinstance(attr, IntegerAttr) else EVENT).decode(attr)


_SETTING = codecs.Codec(
    lambda value: (EVENT if isinstance(value, str) else I32).encode(value),
    _decode_setting,
    _parse_setting,
    _print_setting,
    "a number or an event",
)


class TraceRegOp(Op):
    """Sets one field of a register, or with a mask several at once."""

    name = "aie.trace.reg"
    reg_name: str = attribute(STRING)
    field: str | None = attribute(STRING, default=None)
    value: int | str = attribute(_SETTING)
    mask: int | None = attribute(I32, default=None)
    comment: str | None = attribute(STRING, default=None)
    syntax = (
        " register = $reg_name[[ field = $field]] value = $value[[ mask = $mask]]"
        "[[ comment = $comment]]$attrs"
    )
    parents = (TraceConfigOp.name,)


class TraceHostConfigOp(Op):
    """Where the packets go: a further host buffer, or the end of the sequence's last one.

    Older designs name the buffer's argument with `arg_idx`, where -1 means the last one's end.
    """

    name = "aie.trace.host_config"
    buffer_size: int = attribute(I32)
    reuse_output_buffer: bool = attribute(BOOL, default=False)
    routing: str = attribute(keywords(("single",)), default="single")
    egress_shim_col: int = attribute(I32, default=0)
    arg_idx: int | None = attribute(I32, default=None)
    older_syntax = (
        " buffer_size = $buffer_size[[ arg_idx = $arg_idx]][[ routing = $routing]]$attrs",
    )
    parents = (RuntimeSequenceOp.name,)

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        positional = parser._current_token.text == "buffer_size"
        op = cls._syntaxes()[positional].parse(parser)
        assert isinstance(op, TraceHostConfigOp)
        if positional and op.arg_idx is None:
            op.arg_idx = 4
        return op

    def adopt_older_form(self) -> None:
        if self.arg_idx == -1:
            self.arg_idx, self.reuse_output_buffer = None, True


class TraceStartConfigOp(Op):
    """Applies a trace's settings at this point of a runtime sequence."""

    name = "aie.trace.start_config"
    trace_config: str = attribute(REFERENCE)
    syntax = " $trace_config$attrs"
