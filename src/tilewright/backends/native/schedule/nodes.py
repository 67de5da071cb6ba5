"""What the schedulers know of an op: the instructions that could do it, and what it waits for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from tilewright.backends.native import aliases
from tilewright.backends.native.code import Op, Operand
from tilewright.isa import CoreTarget, Instruction, Symbol
from tilewright.isa.convention import GENERAL_BANK
from tilewright.isa.model import Resource


class Choice(NamedTuple):
    instruction: Instruction
    slot: str
    resources: tuple[Resource, ...]


@dataclass(frozen=True)
class Timing:
    """All choices read and write at the same stages.

    After `reach` cycles the op constrains nothing but a lock, so a block may end there.
    """

    choices: tuple[Choice, ...]
    reads: tuple[tuple[str, int], ...]
    writes: tuple[tuple[str, int], ...]
    reach: int


class Node(NamedTuple):
    op: Op
    timing: Timing

    @property
    def instruction(self) -> Instruction:
        return self.timing.choices[0].instruction


class Edge(NamedTuple):
    """`second` issues at least `latency` cycles after the `first` of so many `iterations` ago."""

    first: int
    second: int
    latency: int
    iterations: int = 0


def _instructions(
    core: CoreTarget, code: str, results: Sequence[Operand], args: Sequence[Operand]
) -> Iterator[Instruction]:
    patterns = core.patterns
    names = patterns.equivalents.get(code, (code,))
    if code == "copy":
        (source,) = args
        if isinstance(source, str):
            names, args = patterns.register_moves, [source, source]
        elif isinstance(source, int) and core.isa.forms[patterns.number_moves[0]].operands[-1].fits(
            source
        ):
            names = patterns.number_moves
        else:
            names = (patterns.literal,)
    for form in map(core.isa.forms.__getitem__, names):
        written, read = iter(results), iter(args)
        operands = [
            next(written if o.registers and o.read is None else read) for o in form.operands
        ]
        values = tuple(word for word in operands if isinstance(word, str | int | Symbol))
        if form.fits(values):
            yield Instruction(form, values)


@lru_cache(1 << 14)
def _timing(
    core: CoreTarget, code: str, results: tuple[Operand, ...], args: tuple[Operand, ...]
) -> Timing:
    found = list(_instructions(core, code, results, args))
    assert found, f"no instruction does {code} {results} {args}"
    choices = tuple(Choice(each, each.form.slot, each.resources()) for each in found)
    reads, writes = (
        tuple(
            (leaf, a.stage)
            for a in accesses
            if a.register != core.registers.carry  # No code of ours reads it.
            for leaf in core.isa.leaves(a.register)
        )
        for accesses in (found[0].reads(), found[0].writes())
    )
    stages = [stage for _, stage in reads + writes]
    stages += [resource.stage for choice in choices for resource in choice.resources]
    stages += [core.isa.memory_latency(found[0], _a_store(core)) or 1]
    return Timing(choices, reads, writes, max(stages))


@cache
def _a_store(core: CoreTarget) -> Instruction:
    return Instruction(
        core.isa.forms[core.patterns.spill], (core.convention.banks[GENERAL_BANK][0], -4)
    )


def lock_delay(core: CoreTarget, node: Node) -> int:
    """A lock keeps its distance from an access that may have ended the block before."""
    is_lock = "lock" in node.instruction.form.flags
    return (core.isa.memory_latency(_a_store(core), node.instruction) or 1) - 1 if is_lock else 0


def node_of(core: CoreTarget, op: Op) -> Node:
    return Node(op, _timing(core, op.code, tuple(op.results), tuple(op.args)))


def _register_edges(nodes: Sequence[Node]) -> Iterator[tuple[int, int, int]]:
    """A read takes a register as its stage begins, and a write lands as its stage ends."""
    writer: dict[str, tuple[int, int]] = {}
    readers: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for index, (_, timing) in enumerate(nodes):
        for register, stage in timing.reads:
            if register in writer:
                yield writer[register][0], index, writer[register][1] - stage + 1
            readers[register].append((index, stage))
        for register, stage in timing.writes:
            if register in writer:
                yield writer[register][0], index, writer[register][1] - stage + 1
            for reader, read in readers.pop(register, ()):
                if reader != index:
                    yield reader, index, read - stage
            writer[register] = index, stage


def _effect_latency(core: CoreTarget, first: Node, second: Node) -> int | None:
    """Between two ops of which one at least has an effect, and the other one too or an access."""
    for node, unordered in ((first, "receives"), (second, "sends")):
        other = second if node is first else first
        if node.op.memory and (
            aliases.is_private(node.op.memory) or unordered in other.instruction.form.flags
        ):
            return None
    landing = first.instruction.form.memory[-1] - 1 if first.op.memory else 1
    return max(core.isa.memory_latency(first.instruction, second.instruction) or 1, landing)


def _order_edges(core: CoreTarget, nodes: Sequence[Node], loops: bool) -> Iterator[Edge]:
    ordered = [(i, node) for i, node in enumerate(nodes) if node.op.memory or node.op.effect]
    for position, (i, first) in enumerate(ordered):
        for j, second in ordered if loops else ordered[position + 1 :]:
            a, b = first.op.memory, second.op.memory
            if a is None or b is None:
                iterations, latency = int(j <= i), _effect_latency(core, first, second)
            else:
                follows = i < j and aliases.must_follow(a, b)
                apart = 0 if follows else aliases.iterations_apart(a, b) if loops else None
                if apart is None:
                    continue
                iterations, latency = (
                    apart,
                    core.isa.memory_latency(first.instruction, second.instruction) or 1,
                )
            if latency is not None:
                yield Edge(i, j, latency, iterations)


def dependences(core: CoreTarget, nodes: Sequence[Node], loops: bool = False) -> list[Edge]:
    """With `loops`, also those from one iteration to later ones."""
    count = len(nodes)
    edges = [
        Edge(first, second % count, latency, second // count)
        for first, second, latency in _register_edges([*nodes, *nodes] if loops else nodes)
        if first < count
    ]
    return [*edges, *_order_edges(core, nodes, loops)]


@cache
def _make_a_bundle(core: CoreTarget, slots: tuple[str, ...]) -> bool:
    return bool(core.isa.sizes(slots))


class Reservations:
    """The slots and units that are taken in each cycle. A loop repeats them after `interval`."""

    def __init__(self, core: CoreTarget, interval: int = 1 << 30) -> None:
        self._core, self._interval = core, interval
        self._slots: dict[int, tuple[str, ...]] = {}
        self._units: dict[tuple[str, int], bool] = {}

    def take(self, node: Node, cycle: int) -> Instruction | None:
        """Reserves the first of the node's instructions that fits."""
        interval, units = self._interval, self._units
        for instruction, slot, resources in node.timing.choices:
            slots = (*self._slots.get(cycle % interval, ()), slot)
            if not _make_a_bundle(self._core, slots):
                continue
            holds = [((r.unit, (cycle + r.stage) % interval), r.exclusive) for r in resources]
            if any(key in units and (alone or units[key]) for key, alone in holds):
                continue
            self._slots[cycle % interval] = slots
            for key, alone in holds:
                units[key] = alone or units.get(key, False)
            return instruction
        return None
