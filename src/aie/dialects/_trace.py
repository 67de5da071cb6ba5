"""Builders for the ops that set up a trace unit."""

from __future__ import annotations

from typing import Any

from aie.dialects import _aie_ops_gen as ops
from aie.dialects._aie_enum_gen import TracePacketType
from aie.extras.meta import region_op

trace = region_op(ops.TraceOp)


def event_name(event: Any) -> Any:
    """An event is a name, a member of an enumeration, or an object whose `code` is one."""
    return getattr(getattr(event, "code", event), "name", event)


def trace_event(event: Any, **more: Any) -> Any:
    return ops.TraceEventOp(event_name(event), **more)


def trace_packet(id: int | None = None, type: Any = None, **place: Any) -> Any:
    return ops.TracePacketOp(id, TracePacketType(type or 0), **place)


def trace_start(*, event: Any = None, **more: Any) -> Any:
    return ops.TraceStartEventOp(event=event_name(event), **more)


def trace_stop(*, event: Any = None, **more: Any) -> Any:
    return ops.TraceStopEventOp(event=event_name(event), **more)


def trace_combo_event(slot: int, eventA: Any, logic: Any, eventB: Any, **place: Any) -> Any:
    return ops.TraceComboEventOp(slot, event_name(eventA), logic, event_name(eventB), **place)


def trace_edge_event(slot: int, event: Any, trigger: Any, **place: Any) -> Any:
    return ops.TraceEdgeEventOp(slot, event_name(event), trigger, **place)


def trace_start_config(name: Any, **place: Any) -> Any:
    return ops.TraceStartConfigOp(name, **place)
