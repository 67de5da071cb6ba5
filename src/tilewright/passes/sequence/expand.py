"""Making a sequence explicit: chains become tasks, names become channels, loops are unrolled."""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, Region

from tilewright.ir.builder import (
    Builder,
    Symbols,
    body_of,
    children,
    host_ops,
    of_kinds,
    replace,
)
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.rolls import Roller
from tilewright.passes import canonicalize, control_flow
from tilewright.passes.sequence.evaluation import Replay, check_length


def materialize_chains(device: aie.DeviceOp) -> None:
    """Replaces each start of an `aie.bd_chain` by a task that is a copy of the chain."""
    symbols = Symbols(device)
    for op in of_kinds(device, aiex.DMAStartBdChainOp | aiex.DMAStartBdChainForOp):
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
    for op in host_ops(device, aiex.DMAConfigureTaskForOp):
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
        check_length(sequence)
        if rolled:
            _unroll_into_rolls(body_of(sequence))
        else:
            _settle(sequence)


def _unroll_into_rolls(block: Block) -> None:
    roller, op = Roller(sees_all_uses=True), block.first_op
    while op is not None:
        previous, following = op.prev_op, op.next_op
        if isinstance(op, scf.ForOp) and (turns := control_flow.iterations(op)) is not None:
            Replay(op, roller, _settle).unroll(turns)
        elif canonicalize.fold_op(op):
            following = previous.next_op if previous else block.first_op
        else:
            _settle(op)
            roller.take(op)
        op = following
    roller.finish()


def _settle(op: Operation) -> None:
    canonicalize.rewrite_inside(op, _unroll_or_fold)


def _unroll_or_fold(op: Operation) -> bool:
    if isinstance(op, scf.ForOp) and (turns := control_flow.iterations(op)) is not None:
        replace(op, *control_flow.peel(op, turns, op.iter_args, Builder.before(op)))
        return True
    return canonicalize.fold_op(op)
