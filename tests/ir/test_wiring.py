"""Our quick ways of making and linking ops must leave what xDSL's own leave."""

import random

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Region

from tilewright.ir.wiring import create, link


def test_ops_and_their_uses_are_as_xdsl_makes_them():
    rng = random.Random(0)
    ours, theirs = Block(arg_types=[i32] * 3), Block(arg_types=[i32] * 3)
    for _ in range(60):
        kind, results = rng.choice([(arith.AddiOp, 1), (scf.YieldOp, 0), (scf.IfOp, 2)])
        chosen = [rng.randrange(3) for _ in range(rng.randrange(4))]
        regions = [[Region(Block()) for _ in range(2 * (kind is scf.IfOp))] for _ in range(2)]
        place = rng.randrange(len(ours.ops) + 1)
        op = create(kind, [ours.args[n] for n in chosen], [i32] * results, regions[0])
        link(op, ours, [*ours.ops, None][place])
        twin = kind.create(
            operands=[theirs.args[n] for n in chosen],
            result_types=[i32] * results,
            regions=regions[1],
        )
        if place == len(theirs.ops):
            theirs.add_op(twin)
        else:
            theirs.insert_op_before(twin, list(theirs.ops)[place])
        if rng.random() < 0.2:
            ours.erase_op(op), theirs.erase_op(twin)

    def uses(block):
        index = block.get_operation_index
        return [[(index(use.operation), use.index) for use in arg.uses] for arg in block.args]

    assert ours.is_structurally_equivalent(theirs)
    assert list(reversed(ours.ops)) == list(ours.ops)[::-1]
    assert uses(ours) == uses(theirs)
