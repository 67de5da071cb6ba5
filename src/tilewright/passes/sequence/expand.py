"""Making a sequence explicit: chains become tasks, names become channels, loops are unrolled."""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.ir import Operation, Region

from tilewright import limits
from tilewright.ir import error
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, replace, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.rolls import Roller
from tilewright.passes import canonicalize, control_flow

_PEELED_AT_ONCE = 32


def materialize_chains(device: aie.DeviceOp) -> None:
    """Replaces each start of an `aie.bd_chain` by a task that is a copy of the chain."""
    symbols = Symbols(device)
    for op in list(walk(device)):
        if not isinstance(op, aiex.DMAStartBdChainOp | aiex.DMAStartBdChainForOp):
            continue
        if isinstance(op, aiex.DMAStartBdChainOp):
            channel = op.tile, op.direction, op.channel
        else:
            named = symbols.need(op, op.alloc, aie.ShimDMAAllocationOp)
            channel = named.tile, named.channel_dir, named.channel_index
        body = symbols.need(op, op.symbol, aie.BDChainOp).body.clone()
        entry = body.blocks[0]
        for parameter, value in zip(entry.args, op.args, strict=True):
            parameter.replace_all_uses_with(value)
            entry.erase_arg(parameter)
        at = Builder.before(op)
        task = at(aiex.DMAConfigureTaskOp(*channel, op.issue_token, op.repeat_count, body=body))
        at(aiex.DMAStartTaskOp(task))
        replace(op, task.result)


def substitute_allocations(device: aie.DeviceOp) -> None:
    """Gives each task that names a shim allocation that allocation's tile and channel."""
    symbols = Symbols(device)
    for op in descendants(device, aiex.DMAConfigureTaskForOp):
        named = symbols.need(op, op.alloc, aie.ShimDMAAllocationOp)
        body = Region()
        op.body.move_blocks(body)
        task = aiex.DMAConfigureTaskOp(
            named.tile,
            named.channel_dir,
            named.channel_index,
            op.issue_token,
            op.repeat_count,
            op.repeat_count_val,
            packet=named.packet,
            body=body,
        )
        replace(op, Builder.before(op)(task).result)


def unroll_loops(device: aie.DeviceOp, *, rolled: bool = False) -> None:
    """Unrolls a sequence's loops of constant length: the controller has no branches."""
    for sequence in children(device, aie.RuntimeSequenceOp):
        unroller, roller, block = _Unroller(), Roller(sees_all_uses=True), body_of(sequence)
        canonicalize.rewrite_block(block, unroller.rewrite, roller.take if rolled else None)
        roller.finish()


class _Unroller:
    def __init__(self) -> None:
        self.budget = limits.OPS

    def rewrite(self, op: Operation) -> bool:
        """Peels a few iterations off a loop, so that a long one is never all there at once."""
        values = control_flow.iterations(op) if isinstance(op, scf.ForOp) else None
        if values is None or not isinstance(op, scf.ForOp):
            return canonicalize.fold_op(op)
        count, size = control_flow.trip_count(values), sum(1 for _ in walk(op))
        if _unrolled_size(op) > self.budget:
            message = f"unrolled, this loop makes the sequence longer than {limits.OPS:,} ops"
            raise error(op, message, help="let a transfer's repeat count do the repeating")
        now, at = values[:_PEELED_AT_ONCE], Builder.before(op)
        self.budget -= len(now) * size
        results = control_flow.peel(op, now, op.iter_args, at)
        if len(now) == count:
            replace(op, *results)
        else:
            start = at.constant(values[len(now)], op.lb.type)  # type: ignore[arg-type]
            op.operands = [start, op.ub, op.step, *results]
        return True


def _unrolled_size(op: Operation) -> int:
    """The ops that a nest of loops becomes, as far as their bounds are known yet."""
    values = control_flow.iterations(op) if isinstance(op, scf.ForOp) else None
    if values is None:
        return 1
    return control_flow.trip_count(values) * sum(map(_unrolled_size, body_of(op).ops))
