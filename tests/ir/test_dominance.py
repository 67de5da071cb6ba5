import random

import pytest
from xdsl.ir import Block

from tilewright.ir.dialects import aie
from tilewright.ir.dominance import dominator_tree


def reached(edges, without=None):
    seen, pending = set(), [0]
    while pending:
        if (node := pending.pop()) != without and node not in seen:
            seen.add(node)
            pending += edges[node]
    return seen


@pytest.mark.parametrize("seed", range(30))
def test_a_block_dominates_those_that_cannot_be_reached_without_it(seed):
    rng, blocks = random.Random(seed), [Block() for _ in range(9)]
    edges = [rng.sample(range(9), rng.choice([1, 2, 2])) for _ in blocks]
    for block, targets in zip(blocks, edges, strict=True):
        block.add_op(aie.EndOp.create(successors=[blocks[n] for n in targets]))
    tree = dominator_tree(blocks)

    def below(block):
        return {blocks.index(block)}.union(*map(below, tree[block]))

    for node in reached(edges) - {0}:
        assert below(blocks[node]) == reached(edges) - reached(edges, node)
