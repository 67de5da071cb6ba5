"""Rules for pools, their endpoints and routes."""

from __future__ import annotations

from itertools import zip_longest

from tilewright import limits
from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import FifoPort
from tilewright.ir.locations import error
from tilewright.ir.op import Op
from tilewright.ir.verifiers.registry import Scope, rule


def _refuse_other_attributes(op: Op) -> None:
    for key in op.attributes:
        if "." not in key:  # One with a dot belongs to some dialect, and may be dropped.
            raise error(op, f"the attribute '{key}' of {op.name} is not supported")


@rule(aie.PoolOp)
def _pool(op: aie.PoolOp, scope: Scope) -> None:
    _refuse_other_attributes(op)
    if max(op.depth, op.repeatCount) > limits.FIFO_OBJECTS:
        raise error(op, f"'{op.sym_name}' would hold or repeat far more than a lock can count")
    if len(op.buffers) not in (0, op.depth) or len(op.initValues) > op.depth:
        raise error(op, f"the buffers and contents of '{op.sym_name}' must fit its depth")
    if op.buffers and op.initValues:
        raise error(op, "a pool that names its buffers leaves their contents to them")
    for name in op.buffers:
        if scope.symbols(op).need(op, name, aie.BufferOp).result.type != op.elemType:
            raise error(op, f"the buffer '{name}' is no {op.elemType}")
    covered = 0
    for segment in children(op, aie.PoolSegmentOp):
        _refuse_other_attributes(segment)
        if segment.offset != covered:
            raise error(segment, f"segments follow each other, so this must start at {covered}")
        covered += segment.size
        for lock in filter(None, (segment.produceLock, segment.consumeLock)):
            scope.symbols(op).need(segment, lock, aie.LockOp)
    if covered != (count := op.elemType.element_count()):
        raise error(op, f"the segments of '{op.sym_name}' have {covered} of its {count} elements")


@rule(aie.PoolEndpoint)
def _endpoint(op: aie.PoolEndpoint, scope: Scope) -> None:
    _refuse_other_attributes(op)
    pool = scope.symbols(op).need(op, op.pool, aie.PoolOp)
    known = [segment.sym_name for segment in children(pool, aie.PoolSegmentOp)]
    if [name for name in known if name in op.segments] != list(op.segments):
        raise error(op, f"the segments of '{op.pool}' are {', '.join(known)}, in this order")
    if len(known) > 1 and not op.segments:
        raise error(op, f"'{op.pool}' has several segments, so say which ones this uses")
    numbers = [number for number, _ in op.segments_in(pool)]
    if isinstance(op, aie.DMAEndpointOp):
        _check_layouts(op, len(numbers))
    elif numbers and numbers[-1] - numbers[0] >= len(numbers):
        raise error(op, "a core's segments must follow each other, since it gets them as one view")


def _check_layouts(op: aie.DMAEndpointOp, segments: int) -> None:
    for name in ("dimensions", "padDimensions"):
        if len(getattr(op, name)) not in (0, segments):
            raise error(op, f"'{name}' has one entry for each of the endpoint's segments")
    for dims, pads in zip_longest(op.dimensions, op.padDimensions, fillvalue=()):
        if pads and (len(pads) != len(dims) or op.role is FifoPort.Produce):
            raise error(op, "only an endpoint that drains can pad, once for each of its dimensions")


@rule(aie.RouteEndpointOp)
def _route_endpoint(op: aie.RouteEndpointOp, scope: Scope) -> None:
    _refuse_other_attributes(op)


@rule(aie.RouteOp)
def _route(op: aie.RouteOp, scope: Scope) -> None:
    _refuse_other_attributes(op)
    if not op.destinations:
        raise error(op, "a route needs a destination")
    for position, name in enumerate((op.source, *op.destinations)):
        if not scope.symbols(op).find(name, aie.RouteEndpointOp):
            end = scope.symbols(op).need(op, name, aie.DMAEndpointOp)
            if (end.role is FifoPort.Produce) != bool(position):
                raise error(op, "a route goes from an endpoint that drains to those that fill")
