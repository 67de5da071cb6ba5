"""Reads acquires and releases as mlir-aie spells them since it has pools.

There an acquire gives the objects themselves, and an access of an endpoint names no port.
"""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation

from tilewright.ir.builder import Builder, ancestor, children, replace
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import FifoPort, ObjectFifoSubviewType
from tilewright.ir.locations import error


def respell(op: aie.LaterAccess) -> None:
    """Replaces a parsed access by the ops that passes see."""
    at, port = Builder.before(op), _port_of(op, op.objFifo_name) if op.port is None else op.port
    if not op.results:
        at(aie.ObjectFifoReleaseOp(port, op.objFifo_name, op.size))
        replace(op)
        return
    type_, *others = op.result_types
    if not isinstance(type_, MemRefType) or others != [type_] * (op.size - 1):
        raise error(op, f"this acquires {op.size} objects, so it gives {op.size} equal memrefs")
    held = at(aie.ObjectFifoAcquireOp(port, op.objFifo_name, op.size, ObjectFifoSubviewType(type_)))
    objects = (aie.ObjectFifoSubviewAccessOp(held.result, n, type_) for n in range(op.size))
    replace(op, *(at(access).result for access in objects))


def _port_of(op: Operation, name: str) -> FifoPort:
    device = ancestor(op, aie.DeviceOp)
    for endpoint in children(device, aie.CoreEndpointOp) if device else ():
        if endpoint.sym_name == name:
            return endpoint.role
    raise error(op, f"'{name}' is no core endpoint", help="for a FIFO, say Produce or Consume")
