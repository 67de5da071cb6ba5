"""Rules for trace settings."""

from __future__ import annotations

from xdsl.ir import Operation

from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.ir.locations import error
from tilewright.ir.trace_units import event_number, module_of
from tilewright.ir.verifiers.registry import Scope, rule
from tilewright.target import Arch, Bundle, Direction

_EVENT_SLOTS = 8

_BROADCASTS = 16


def _trace_of(op: Operation) -> aie.TraceOp:
    trace = op.parent_op()
    assert isinstance(trace, aie.TraceOp)
    return trace


def _check_events(op: Operation, *events: str) -> None:
    for event in events:
        if not event:
            raise error(op, "an event needs a name")
        if "::" in event and aie.target_of(op).arch in (Arch.AIE2, Arch.AIE2P):
            event_number(op, event, module_of(_trace_of(op)))


@rule(aie.TraceOp)
def _trace(trace: aie.TraceOp, scope: Scope) -> None:
    aie.tile_op(trace.tile)
    if (count := len(children(trace, aie.TraceEventOp))) > _EVENT_SLOTS:
        raise error(
            trace, f"this records {count} events, and a trace unit has {_EVENT_SLOTS} slots"
        )
    for kind in (aie.TraceComboEventOp, aie.TraceEdgeEventOp, aie.TracePortOp):
        ops = [op for op in children(trace, Operation) if isinstance(op, kind)]
        slots = [op.slot for op in ops]
        for position, slot in enumerate(slots):
            if slot in slots[:position]:
                culprit = ops[slots.index(slot) if kind is aie.TracePortOp else position]
                raise error(culprit, f"slot {slot} of {kind.name} is used twice in this trace")


@rule(aie.TraceEventOp)
def _event(op: aie.TraceEventOp, scope: Scope) -> None:
    _check_events(op, op.event)


@rule(aie.TraceTrigger)
def _trigger(op: aie.TraceTrigger, scope: Scope) -> None:
    if (op.broadcast is None) == (op.event is None):
        raise error(op, f"{op.name} needs a broadcast or an event, and not both")
    if op.broadcast is not None and not 0 <= op.broadcast < _BROADCASTS:
        raise error(op, f"the broadcast is {op.broadcast}, but must be from 0 to {_BROADCASTS - 1}")


@rule(aie.TracePortOp)
def _port(op: aie.TracePortOp, scope: Scope) -> None:
    target, tile = aie.target_of(op), aie.tile_op(_trace_of(op).tile)
    if isinstance(tile, aie.TileOp):
        counter = target.dest_count if op.direction is Direction.S2MM else target.source_count
        count = (
            target.limits(tile.kind).channels
            if op.port is Bundle.DMA
            else counter(tile.position, op.port)
        )
        if not 0 <= op.channel < count:
            raise error(
                op, f"the switch of tile {tile.position} has no port {op.port}:{op.channel}"
            )


@rule(aie.TraceComboEventOp)
def _combination(op: aie.TraceComboEventOp, scope: Scope) -> None:
    if not 0 <= op.slot <= 2:
        raise error(op, f"the slot is {op.slot}, but combinations have slots 0, 1 and 2")
    _check_events(op, op.eventA, op.eventB)
    names = [event.rpartition("::")[2] for event in (op.eventA, op.eventB)]
    if op.slot == 2 and names != ["COMBO_EVENT_0", "COMBO_EVENT_1"]:
        raise error(op, "slot 2 always combines COMBO_EVENT_0 and COMBO_EVENT_1")
    if op.slot < 2 and any(name.startswith("COMBO_EVENT") for name in names):
        raise error(op, "slots 0 and 1 combine plain events, not other combinations")


@rule(aie.TraceEdgeEventOp)
def _edge(op: aie.TraceEdgeEventOp, scope: Scope) -> None:
    if op.slot not in (0, 1):
        raise error(op, f"the slot is {op.slot}, but edge detection has slots 0 and 1")
    _check_events(op, op.event)
    if op.event.rpartition("::")[2].startswith(("EDGE_DETECTION_EVENT", "COMBO_EVENT")):
        raise error(op, "edge detection watches a plain event, not an edge or a combination")


@rule(aie.TraceHostConfigOp)
def _host(op: aie.TraceHostConfigOp, scope: Scope) -> None:
    if op.buffer_size <= 0:
        raise error(op, f"the trace buffer's size is {op.buffer_size}, but must be positive")
    if op.egress_shim_col < 0:
        raise error(op, f"egress_shim_col is {op.egress_shim_col}, but columns count from 0")
