"""Dominators, by Cooper, Harvey and Kennedy's iteration in reverse postorder."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from xdsl.ir import Block


def _successors(block: Block) -> Iterator[Block]:
    return iter(block.last_op.successors if block.last_op else ())


def _postorder(entry: Block) -> list[Block]:
    order, seen, path = [], {entry}, [(entry, _successors(entry))]
    while path:
        following = next((block for block in path[-1][1] if block not in seen), None)
        if following is None:
            order.append(path.pop()[0])
        else:
            seen.add(following)
            path.append((following, _successors(following)))
    return order


def dominator_tree(blocks: Sequence[Block]) -> dict[Block, list[Block]]:
    """Each block's children. Blocks that nothing reaches hang from the entry."""
    tree: dict[Block, list[Block]] = {block: [] for block in blocks}
    if len(blocks) < 2:
        return tree
    entry, order = blocks[0], _postorder(blocks[0])
    rank = {block: number for number, block in enumerate(order)}
    sources: dict[Block, list[Block]] = defaultdict(list)
    for block in order:
        for successor in _successors(block):
            sources[successor].append(block)
    above, changed = {entry: entry}, True
    while changed:
        changed = False
        for block in reversed(order[:-1]):
            common, *others = (source for source in sources[block] if source in above)
            for other in others:
                while common is not other:
                    if rank[common] < rank[other]:
                        common = above[common]
                    else:
                        other = above[other]
            changed |= above.get(block) is not common
            above[block] = common
    for block in blocks[1:]:
        tree[above.get(block, entry)].append(block)
    return tree
