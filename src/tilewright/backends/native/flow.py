"""Control and data flow: block order, loops, liveness, and the removal of what nothing needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tilewright.backends.native.code import Block, Function, Op, Operand, Register, Value

NodeT = TypeVar("NodeT")


def postorder(roots: Iterable[NodeT], following: Callable[[NodeT], Sequence[NodeT]]) -> list[NodeT]:
    """What `roots` reach, each node after those that it leads to, cycles aside."""
    finished: list[NodeT] = []
    seen: set[NodeT] = set()
    path: list[tuple[NodeT | None, Iterator[NodeT]]] = [(None, iter(roots))]
    while path:
        node = next((node for node in path[-1][1] if node not in seen), None)
        if node is not None:
            seen.add(node)
            path.append((node, iter(following(node))))
        elif (done := path.pop()[0]) is not None:
            finished.append(done)
    return finished


def predecessors(function: Function) -> dict[Block, list[Block]]:
    found: dict[Block, list[Block]] = {block: [] for block in function.blocks}
    for block in function.blocks:
        for target in block.targets:
            found[target].append(block)
    return found


@dataclass(eq=False)
class Loop:
    """`entries` and `latches` jump to the header, from outside and from inside."""

    header: Block
    blocks: set[Block]
    entries: list[Block]
    latches: list[Block]

    @property
    def calls(self) -> bool:
        return any(op.code == "call" for block in self.blocks for op in block.ops)


def reached(start: Block, without: Block | None = None) -> set[Block]:
    return set(postorder([start], lambda block: () if block is without else block.targets))


def find_loops(function: Function) -> list[Loop]:
    """The loops that can be entered only by their header, the outer ones first."""
    before = predecessors(function)
    order = postorder(function.blocks[:1], lambda block: block.targets)[::-1]
    position = {block: index for index, block in enumerate(order)}
    loops = []
    for header in order:
        latches = [block for block in before[header] if position[block] >= position[header]]
        body = postorder(latches, {**before, header: []}.__getitem__) if latches else []
        if latches and order[0] not in body:
            entries = [block for block in before[header] if block not in latches]
            loops.append(Loop(header, set(body), entries, latches))
    return loops


def innermost(loops: Sequence[Loop]) -> list[Loop]:
    headers = {loop.header for loop in loops}
    return [loop for loop in loops if len(headers & loop.blocks) == 1]


def loop_depths(function: Function) -> Counter[Block]:
    return Counter(block for loop in find_loops(function) for block in loop.blocks)


def split_edge(function: Function, source: Block, target: Block) -> Block:
    """Puts an empty block between two."""
    middle = Block([Op("jump", [], [], source.ops[-1].location, effect=True)], [target])
    source.targets[source.targets.index(target)] = middle
    for sources in target.phis.values():
        sources[middle] = sources.pop(source)
    blocks = function.blocks
    leaves_loop = source in source.targets
    blocks.insert(blocks.index(source) + 1 if leaves_loop else blocks.index(target), middle)
    return middle


def join_blocks(function: Function) -> None:
    """Joins each block to the only one that leads to it, if that has no other way on."""
    before, joined = predecessors(function), set()
    for block in function.blocks:
        while block not in joined and block.ops[-1].code == "jump":
            (target,) = block.targets
            if len(before[target]) > 1 or target is block:
                break
            if target.phis:
                function.replace({phi: sources[block] for phi, sources in target.phis.items()})
            block.ops[-1:], block.targets = target.ops, target.targets
            block.scopes |= target.scopes
            block.holds_unrolled_loop |= target.holds_unrolled_loop
            for sources in (each for later in block.targets for each in later.phis.values()):
                sources[block] = sources.pop(target)
            target.ops, target.phis = [], {}
            joined.add(target)
    function.blocks = [block for block in function.blocks if block not in joined]


def remove_dead_code(function: Function) -> None:
    made_from: dict[Operand, Sequence[Operand]] = {}
    for block in function.blocks:
        made_from.update({phi: list(sources.values()) for phi, sources in block.phis.items()})
        made_from.update({result: op.args for op in block.ops for result in op.results})
    needed = [operand for op in function.ops() if not op.is_pure for operand in op.args]
    live = set(postorder(needed, lambda value: made_from.get(value, ())))
    for block in function.blocks:
        block.phis = {phi: sources for phi, sources in block.phis.items() if phi in live}
        block.ops = [op for op in block.ops if not op.is_pure or not live.isdisjoint(op.results)]


def use_counts(function: Function) -> Counter[Operand]:
    counts = Counter(operand for op in function.ops() for operand in op.args)
    for block in function.blocks:
        counts.update(operand for sources in block.phis.values() for operand in sources.values())
    return counts


def registers(operands: Iterable[Operand]) -> list[Register]:
    return [operand for operand in operands if isinstance(operand, Value | str)]


def live_at_ends(function: Function) -> dict[Block, set[Register]]:
    """The registers that are still needed after each block of a function without phis."""
    live_in: dict[Block, set[Register]] = {}
    written: dict[Block, set[Register]] = {}
    for block in function.blocks:
        live_in[block], written[block] = set(), set()
        for op in block.ops:
            live_in[block].update(r for r in registers(op.args) if r not in written[block])
            written[block].update(op.results)
    live_out: dict[Block, set[Register]] = {block: set() for block in function.blocks}
    before = predecessors(function)
    pending = dict.fromkeys(function.blocks)
    while pending:
        block, _ = pending.popitem()
        for source in before[block]:
            if new := live_in[block] - live_out[source]:
                live_out[source] |= new
                live_in[source] |= new - written[source]
                pending[source] = None
    return live_out
