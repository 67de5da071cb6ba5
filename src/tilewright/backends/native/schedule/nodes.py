"""What the schedulers know of an op: the instructions that could do it, and what it waits for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from tilewright.backends.native import aliases
from tilewright.backends.native.code import Op, Operand, Register, Value
from tilewright.backends.native.registers import register_file
from tilewright.frozen import frozen
from tilewright.isa import CoreTarget, Instruction, Symbol
from tilewright.isa.convention import GENERAL_BANK
from tilewright.isa.model import Form, RegisterClass, Resource


class Choice(NamedTuple):
    instruction: Instruction
    slot: str
    resources: tuple[Resource, ...]


class Touch(NamedTuple):
    """A read or a write of a leaf. Where its bypass depends on the register, that ends in `?`."""

    leaf: Register
    stage: int
    bypass: str = ""


@frozen
class Timing:
    """All choices read and write at the same stages.

    After `reach` cycles the op constrains nothing but a lock, so a block may end there.
    """

    choices: tuple[Choice, ...]
    reads: tuple[Touch, ...]
    writes: tuple[Touch, ...]
    reach: int


class Node(NamedTuple):
    op: Op
    timing: Timing

    @property
    def instruction(self) -> Instruction:
        return self.timing.choices[0].instruction

    def choice(self, form: str) -> Choice:
        return next(each for each in self.timing.choices if each.instruction.form.name == form)


#: What issues in one cycle, each instruction with its op.
Row = list[tuple[Instruction, Op]]


class Edge(NamedTuple):
    """`second` issues at least `latency` cycles after the `first` of so many `iterations` ago."""

    first: int
    second: int
    latency: int
    iterations: int = 0


def _forms(core: CoreTarget, code: str, args: Sequence[Operand]) -> Sequence[str]:
    patterns = core.patterns
    if code != "copy":
        return patterns.equivalents.get(code, (code,))
    if isinstance(source := args[0], str | Value):
        return patterns.register_moves
    short = core.isa.forms[patterns.number_moves[0]].operands[-1]
    is_short = isinstance(source, int) and short.fits(source)
    return patterns.number_moves if is_short else (patterns.literal,)


def _instruction(
    core: CoreTarget, form: Form, results: Sequence[Operand], args: Sequence[Operand]
) -> Instruction | None:
    file = register_file(core)
    operands = (file.name(bound) for bound in file.bind(form, results, args))
    values = tuple(word for word in operands if isinstance(word, str | int | Symbol))
    return Instruction(form, values) if form.fits(values) else None


@cache
def _unread(core: CoreTarget) -> frozenset[str]:
    """The flags that no code of ours reads."""
    return frozenset(core.isa.classes["status"].codes) - {core.registers.stream_status}


def _of_address_set(core: CoreTarget, sets: RegisterClass, name: str, writes: bool) -> list[Touch]:
    """A step in 2-D or 3-D reads all of its registers, and writes the counts."""
    named = sets.also_writes[name] if writes else (name, *sets.also_reads.get(name, ()))
    return [Touch(leaf, 1) for each in named for leaf in core.isa.leaves(each)]


def _touches(
    core: CoreTarget, form: Form, results: Sequence[Operand], args: Sequence[Operand]
) -> Iterator[tuple[Touch, ...]]:
    """Its reads, and then its writes."""
    bounds = list(register_file(core).bind(form, results, args))
    for implied, writes in ((form.reads, False), (form.writes, True)):
        found = [Touch(leaf, a.stage) for a in implied for leaf in core.isa.leaves(a.register)]
        for operand, words, _ in bounds:
            if operand.registers and (stage := operand.write if writes else operand.read):
                bypass = operand.bypass + "?" * (operand.bypassed is not None)
                found += [Touch(w, stage, bypass) for w in words if isinstance(w, str | Value)]
            if operand.registers and operand.registers.also_writes:
                found += _of_address_set(core, operand.registers, str(words[0]), writes)
        yield tuple(touch for touch in found if not writes or touch.leaf not in _unread(core))


@lru_cache(1 << 14)
def _timing(
    core: CoreTarget, code: str, results: tuple[Operand, ...], args: tuple[Operand, ...]
) -> Timing:
    forms = map(core.isa.forms.__getitem__, _forms(core, code, args))
    args = args * 2 if code == "copy" else args
    found = [each for form in forms if (each := _instruction(core, form, results, args))]
    assert found, f"no instruction does {code} {results} {args}"
    choices = tuple(Choice(each, each.form.slot, each.resources()) for each in found)
    reads, writes = _touches(core, found[0].form, results, args)
    stages = [touch.stage for touch in reads + writes]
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


def _until_read(write: Touch, read: Touch) -> int:
    """A read takes a register as its stage begins, and a write lands as its stage ends."""
    is_bypassed = write.bypass == read.bypass != "" and not write.bypass.endswith("?")
    return write.stage - read.stage + 1 - is_bypassed


def _until_overwritten(read: Touch, write: Touch) -> int:
    may_be_bypassed = write.bypass.rstrip("?") == read.bypass.rstrip("?") != ""
    return read.stage - write.stage + may_be_bypassed


def _register_edges(nodes: Sequence[Node]) -> Iterator[tuple[int, int, int]]:
    writer: dict[Register, tuple[int, Touch]] = {}
    readers: dict[Register, list[tuple[int, Touch]]] = defaultdict(list)
    for index, (_, timing) in enumerate(nodes):
        for read in timing.reads:
            if earlier := writer.get(read.leaf):
                yield earlier[0], index, _until_read(earlier[1], read)
            readers[read.leaf].append((index, read))
        for write in timing.writes:
            if (earlier := writer.get(write.leaf)) and earlier[0] != index:
                yield earlier[0], index, earlier[1].stage - write.stage + 1
            for reader, read in readers.pop(write.leaf, ()):
                if reader != index:
                    yield reader, index, _until_overwritten(read, write)
            writer[write.leaf] = index, write


def _is_event(node: Node) -> bool:
    return node.instruction.form.meaning[:1] == ("event",)


def _effect_latency(core: CoreTarget, first: Node, second: Node) -> int | None:
    """Between two ops of which one at least has an effect, and the other one too or an access."""
    for node, unordered in ((first, "receives"), (second, "sends")):
        other = second if node is first else first
        if node.op.memory and (
            aliases.is_private(node.op.memory) or unordered in other.instruction.form.flags
        ):
            return None
    if (first.op.memory or second.op.memory) and _is_event(first) | _is_event(second):
        return 0  # An event marks when accesses issue, and waits for none.
    landing = first.instruction.form.memory[-1] - 1 if first.op.memory else 1
    return max(core.isa.memory_latency(first.instruction, second.instruction) or 1, landing)


def _order_edges(core: CoreTarget, nodes: Sequence[Node], loops: bool) -> Iterator[Edge]:
    ordered = [(i, node) for i, node in enumerate(nodes) if node.op.memory or node.op.effect]
    for position, (i, first) in enumerate(ordered):
        for j, second in ordered if loops else ordered[position + 1 :]:
            a, b = first.op.memory, second.op.memory
            if a is None or b is None:
                iterations, wait = int(j <= i), _effect_latency(core, first, second)
            else:
                follows = i < j and aliases.must_follow(a, b)
                apart = 0 if follows else aliases.iterations_apart(a, b) if loops else None
                if apart is None:
                    continue
                iterations, wait = (
                    apart,
                    core.isa.memory_latency(first.instruction, second.instruction) or 1,
                )
            if wait is not None:
                yield Edge(i, j, wait, iterations)


def latency(core: CoreTarget, first: Node, second: Node) -> int | None:
    """The fewest cycles between two ops of different blocks, or None if any order will do."""
    (_, one), (_, other) = first, second
    needs = [_until_read(w, r) for w in one.writes for r in other.reads if w.leaf == r.leaf]
    for write in other.writes:
        needs += [_until_overwritten(r, write) for r in one.reads if r.leaf == write.leaf]
        needs += [w.stage - write.stage + 1 for w in one.writes if w.leaf == write.leaf]
    a, b = first.op.memory, second.op.memory
    if a and b:
        if aliases.may_conflict(a, b):
            needs.append(core.isa.memory_latency(first.instruction, second.instruction) or 1)
    elif (a or first.op.effect) and (b or second.op.effect):
        needs += [wait] if (wait := _effect_latency(core, first, second)) is not None else []
    return max(needs, default=None)


def dependences(core: CoreTarget, nodes: Sequence[Node], loops: bool = False) -> list[Edge]:
    """With `loops`, also those from one iteration to later ones."""
    count = len(nodes)
    edges = [
        Edge(first, second % count, wait, second // count)
        for first, second, wait in _register_edges([*nodes, *nodes] if loops else nodes)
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
            if not _make_a_bundle(self._core, (*self._slots.get(cycle % interval, ()), slot)):
                continue
            holds = (((r.unit, (cycle + r.stage) % interval), r.exclusive) for r in resources)
            if not any(key in units and (alone or units[key]) for key, alone in holds):
                self.hold(Choice(instruction, slot, resources), cycle)
                return instruction
        return None

    def hold(self, choice: Choice, cycle: int) -> None:
        now = cycle % self._interval
        self._slots[now] = (*self._slots.get(now, ()), choice.slot)
        for unit, stage, alone, _ in choice.resources:
            key = unit, (cycle + stage) % self._interval
            self._units[key] = alone or self._units.get(key, False)
