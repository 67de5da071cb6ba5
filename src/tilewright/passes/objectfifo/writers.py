"""Which ops of a core may write the objects that it produces, for findings to point at."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation

from tilewright.ir.builder import children, descendants
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import FifoPort

_WRITES = ("func.call", "memref.store", "memref.copy", "vector.store", "vector.transfer_write")


def writers_of(device: aie.DeviceOp) -> dict[str, list[Operation]]:
    """For each FIFO that a core produces: the calls and stores that get an object, in order."""
    found: dict[str, list[Operation]] = {}
    for core in children(device, aie.CoreOp):
        fifo_of: dict[object, str] = {}
        for op in descendants(core, Operation):
            if isinstance(op, aie.ObjectFifoAcquireOp):
                if op.port is FifoPort.Produce:
                    fifo_of[op.result] = op.objFifo_name
                    found.setdefault(op.objFifo_name, [])
                continue
            for name in dict.fromkeys(fifo_of[each] for each in op.operands if each in fifo_of):
                fifo_of |= {r: name for r in op.results if isinstance(r.type, MemRefType)}
                if op.name in _WRITES:
                    found[name].append(op)
    return found
