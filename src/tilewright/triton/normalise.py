"""Rewrites a kernel into fewer kinds of op: branches become `scf.if`, and atomics stores."""

from __future__ import annotations

from tilewright.triton.ttir import Block, Op, Value

ATOMIC = "atomic_rmw_op"  # The property of a store that combines with what is there.


def normalise(function: Op) -> Op:
    entry = function.regions[0]
    if len(function.regions) > 1:
        blocks = {block.label: block for block in function.regions}
        function.regions = [Block(entry.arguments, _structured(entry, blocks, {}))]
    used = {value for op in function.walk() for value in op.operands}
    for op in function.walk():
        if op.name == "tt.atomic_rmw" and op.result not in used:
            op.name, op.results = "tt.store", []
        elif op.name == "tt.reshape" and op.result.shape == op.operands[0].shape:
            op.name = "tt.broadcast"  # Which ties its axes, where a reshape would pin them.
    return function


def _structured(block: Block, blocks: dict[str, Block], copies: dict[Value, Value]) -> list[Op]:
    """All that runs from `block` on. Triton branches only for a `return`, and never backwards."""
    *ops, end = (op.clone(copies) for op in block.ops)

    def follow(label: str, values: list[Value]) -> list[Op]:
        passed = dict(zip(blocks[label].arguments, values, strict=True))
        return _structured(blocks[label], blocks, copies | passed)

    if end.name == "cf.br":
        return ops + follow(end.successors[0], end.operands)
    if end.name == "cf.cond_br":
        split = 1 + end.numbers("operandSegmentSizes")[1]
        arms = zip(end.successors, (end.operands[1:split], end.operands[split:]), strict=True)
        regions = [Block(ops=[*follow(*arm), Op("scf.yield", [])]) for arm in arms]
        end = Op("scf.if", end.operands[:1], end.location, regions=regions)
    return [*ops, end]
