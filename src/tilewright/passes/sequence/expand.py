"""Making a sequence explicit: chains become tasks, names become channels, loops are unrolled."""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.ir import Operation, Region, SSAValue

from tilewright.ir import error
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, replace, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.passes import canonicalize, control_flow

MAX_UNROLLED_OPS = 2_000_000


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


def unroll_loops(device: aie.DeviceOp) -> None:
    """Unrolls a sequence's loops of constant length: the controller has no branches."""
    for sequence in children(device, aie.RuntimeSequenceOp):
        budget = MAX_UNROLLED_OPS

        def rewrite(op: Operation) -> bool:
            nonlocal budget
            values = control_flow.iterations(op) if isinstance(op, scf.ForOp) else None
            if values is None or not isinstance(op, scf.ForOp):
                return canonicalize.fold_op(op)
            budget -= control_flow.trip_count(values) * sum(1 for _ in walk(op))
            if budget < 0:
                message = (
                    f"unrolled, this loop makes the sequence longer than {MAX_UNROLLED_OPS} ops"
                )
                raise error(op, message, help="let a transfer's repeat count do the repeating")
            results: list[SSAValue] = control_flow.peel(
                op, values, op.iter_args, Builder.before(op)
            )
            replace(op, *results)
            return True

        canonicalize.rewrite_block(body_of(sequence), rewrite)
