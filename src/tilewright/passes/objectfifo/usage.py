"""What a design's use of its FIFOs says before it runs: likely deadlocks, and cut depths."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.ir import Operation

from tilewright.diagnostics import Diagnostic
from tilewright.ir import location_of, note
from tilewright.ir.builder import children, contains, descendants, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import FifoPort
from tilewright.ir.fields import constant_of
from tilewright.passes.objectfifo.emit import FIFO_NAME_FIELDS
from tilewright.passes.objectfifo.plan import Plan

# These can start a shim's channel without naming its FIFO.
_NAMELESS_STARTS = (
    aiex.NpuPushQueueOp,
    aiex.NpuWrite32Op,
    aiex.NpuMaskWrite32Op,
    aiex.NpuControlPacketOp,
    aiex.DMAConfigureTaskOp,
    aiex.DMAStartBdChainOp,
    aie.ObjectFifoRegisterExternalBuffersOp,
)


def likely_deadlocks(device: aie.DeviceOp) -> list[Diagnostic]:
    """It must see the device before its FIFOs are lowered, and before traces add their writes."""
    fifos = {op.sym_name: op for op in children(device, aie.ObjectFifoOp)}
    accesses = {op: descendants(op, aie.FifoAccess) for op in children(device, aie.CoreOp)}
    accesses = {
        core: [op for op in ops if op.objFifo_name in fifos] for core, ops in accesses.items()
    }
    found = [each for ops in accesses.values() for each in _never_released(ops, fifos)]
    sequences = children(device, aie.RuntimeSequenceOp)
    if fifos and sequences and not contains(device, *_NAMELESS_STARTS):
        users = {op.objFifo_name: op for ops in accesses.values() for op in reversed(ops)}
        found += _never_moved(device, fifos, users)
    return found


def _never_released(
    accesses: list[aie.FifoAccess], fifos: dict[str, aie.ObjectFifoOp]
) -> Iterator[Diagnostic]:
    inputs = [op for op in accesses if op.port is FifoPort.Consume]
    settled = {op.objFifo_name for op in inputs if isinstance(op, aie.ObjectFifoReleaseOp)}
    for op in inputs:
        fifo = fifos[name := op.objFifo_name]
        if name in settled or fifo.initValues or fifo.disable_synchronization or not _repeats(op):
            continue
        settled.add(name)
        yield Diagnostic(
            f"this loop acquires from '{name}' and never releases it, so every round gets the "
            "first object again, and later ones are stuck",
            location_of(op),
            help=f"release '{name}' when the worker is done with an object, or acquire it once, "
            "before the loop",
            kind="deadlock",
            severity="warning",
        )


def _repeats(op: Operation) -> bool:
    while not isinstance(op := op.parent_op() or op, aie.CoreOp):
        if isinstance(op, scf.WhileOp):
            return True
        if isinstance(op, scf.ForOp):
            low, high, step = map(constant_of, (op.lb, op.ub, op.step))
            if low is None or high is None or step is None or high - low > step:
                return True
    return False


def _never_moved(
    device: aie.DeviceOp, fifos: dict[str, aie.ObjectFifoOp], users: dict[str, aie.FifoAccess]
) -> Iterator[Diagnostic]:
    # Another device's sequence can configure this one, and then name its FIFOs.
    starts = (op for op in walk(device.parent_op() or device) if type(op) in FIFO_NAME_FIELDS)
    moved = {
        getattr(op, FIFO_NAME_FIELDS[type(op)])
        for op in starts
        if not isinstance(op, aiex.NpuDmaWaitOp)
    }
    links = children(device, aie.ObjectFifoLinkOp)
    for name, fifo in fifos.items() if moved else ():
        rows = [aie.position_of(tile, fifo).row for tile in fifo.operands]
        if name in moved or all(rows) or fifo.plio:
            continue
        reached = _linked(name, links, downstream=not rows[0])
        if user := next((users[each] for each in reached if each in users), None):
            verb = "drain" if rows[0] else "fill"
            yield Diagnostic(
                f"no sequence {verb}s '{name}', and a worker needs it",
                location_of(fifo),
                (note(user, f"the worker will wait for '{user.objFifo_name}' for ever"),),
                f"{verb} '{name}' in the runtime sequence, or remove it",
                "deadlock",
                "warning",
            )


def _linked(name: str, links: list[aie.ObjectFifoLinkOp], downstream: bool) -> list[str]:
    names = [name]
    for each in names:
        for link in links:
            near, far = (link.fifoIns, link.fifoOuts)[:: 1 if downstream else -1]
            names += [other for other in far if each in near and other not in names]
    return names


def cut_depths(plan: Plan) -> Iterator[Diagnostic]:
    """A remark for each FIFO that gets fewer objects in a core's memory than it asks for."""
    for name, fifo in plan.fifos.items():
        asked = fifo.op.elemNumber
        pools = (end.pool for end in fifo.ends if end.pool and end.pool.fifo is fifo.op)
        cut = [p for p in pools if p.tile.row and isinstance(asked, int) and p.depth < asked]
        if cut:
            yield Diagnostic(
                f"'{name}' has a depth of {cut[0].depth} on tile {cut[0].tile}, not {asked}: a "
                "core gets one object more than it acquires at once",
                location_of(fifo.op),
                help="to keep it, list a depth for each end; in Python, make them unequal",
                kind="fifo-depth",
                severity="remark",
            )
