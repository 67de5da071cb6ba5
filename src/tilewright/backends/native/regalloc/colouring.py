"""Register allocation by colouring: copies are merged, and what finds no register is spilled.

Where several registers would do, a value takes the one that has rested longest. The scheduler
runs afterwards, and can overlap only what uses different registers.
"""

from __future__ import annotations

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tilewright.backends.native import aliases, flow
from tilewright.backends.native.code import (
    WORD_BYTES,
    Function,
    Local,
    Op,
    Operand,
    Register,
    Value,
)
from tilewright.isa import CoreTarget

_LOOP_WEIGHT = 8


class _Graph:
    """Which values interfere, being live at the same time, and what each would cost in memory."""

    def __init__(self, function: Function, core: CoreTarget) -> None:
        self.core, self.banks = core, core.convention.banks
        self.bank_of = {name: bank for bank, names in self.banks.items() for name in names}
        self.interference: dict[Value, set[Value]] = defaultdict(set)
        self.barred: dict[Value, set[str]] = defaultdict(set)
        self.cost: Counter[Value] = Counter()
        self.copies: Counter[tuple[Register, Register]] = Counter()
        self.positions: dict[Register, list[int]] = defaultdict(list)
        depths, live_out = flow.loop_depths(function), flow.live_at_ends(function)
        position = 0
        for block in function.blocks:
            weight = _LOOP_WEIGHT ** min(depths[block], 5)
            for op in block.ops:
                position += 1
                for register in flow.registers(
                    [*op.args, *(op.results if op.code != "call" else ())]
                ):
                    self.positions[register].append(position)
                    if isinstance(register, Value):
                        self.cost[register] += weight
            self._scan(reversed(block.ops), live_out[block], weight)

    def bank(self, register: Operand) -> str | None:
        if isinstance(register, Value):
            return register.bank
        return self.bank_of.get(register) if isinstance(register, str) else None

    def _scan(self, ops: Iterable[Op], live_out: set[Register], weight: int) -> None:
        live: dict[str | None, set[Register]] = defaultdict(set)
        for register in live_out:
            live[self.bank(register)].add(register)
        for op in ops:
            read = flow.registers(op.args)
            source = read[0] if op.code == "copy" and read else None
            if source and self.bank(source) == self.bank(op.results[0]):
                self.copies[op.results[0], source] += weight
            # The set-up of a loop still reads its count after writing its result.
            for register in (*op.results, *(read if op.code == "enter" else ())):
                live[self.bank(register)].add(register)
            for result in op.results:
                self._interfere(result, live[self.bank(result)] - {result, source})
            for result in op.results:
                live[self.bank(result)].discard(result)
            for register in read:
                live[self.bank(register)].add(register)

    def _interfere(self, result: Register, others: set[Register]) -> None:
        for other in others:
            if isinstance(other, Value) and isinstance(result, Value):
                self.interference[other].add(result)
                self.interference[result].add(other)
            elif isinstance(other, Value):
                self.barred[other].add(str(result))
            elif isinstance(result, Value):
                self.barred[result].add(other)


def rename(function: Function, names: Mapping[Value, Register]) -> None:
    """Renames results too, and drops the copies that then do nothing."""
    function.replace(names)
    for block in function.blocks:
        for op in block.ops:
            op.results = [names.get(r, r) if isinstance(r, Value) else r for r in op.results]
        block.ops = [op for op in block.ops if op.code != "copy" or op.results != op.args]


def _merge_copies(function: Function, core: CoreTarget) -> None:
    graph = _Graph(function, core)
    merged: dict[Value, Value] = {}

    def leader(value: Value) -> Value:
        while value in merged:
            value = merged[value]
        return value

    for (target, source), _ in graph.copies.most_common():
        if isinstance(target, Value) and isinstance(source, Value):
            gone, kept = leader(target), leader(source)
            if gone is not kept and gone not in graph.interference[kept]:
                merged[gone] = kept
                for neighbour in graph.interference.pop(gone, ()):
                    graph.interference[neighbour].discard(gone)
                    graph.interference[neighbour].add(kept)
                    graph.interference[kept].add(neighbour)
    rename(function, {value: leader(value) for value in merged})


def _constants(function: Function) -> dict[Value, Op]:
    """The values that are cheaper to make again than to keep."""
    written = Counter(result for op in function.ops() for result in op.results)
    return {
        value: op
        for op in function.ops()
        if op.code in ("copy", "address", "offset") and not flow.registers(op.args)
        if isinstance(value := op.results[0], Value) and written[value] == 1
    }


def _colouring_order(graph: _Graph, prices: Mapping[Value, float]) -> list[Value]:
    """Last come those that are sure to find a register, and before them the cheapest to spill."""
    spare = {
        value: len(graph.banks[value.bank])
        - len(graph.barred[value])
        - len(graph.interference[value])
        for value in graph.cost
    }
    easy = [value for value, count in spare.items() if count > 0]
    cheapest = iter(sorted(spare, key=lambda v: prices[v] / (len(graph.interference[v]) + 1)))
    first = {value: index for index, value in enumerate(spare)}
    removed: dict[Value, None] = {}
    while len(removed) < len(spare):
        value = easy.pop() if easy else next(cheapest)
        if value not in removed:
            removed[value] = None
            for neighbour in graph.interference[value]:
                spare[neighbour] += 1
            freed = (r for r in graph.interference[value] if spare[r] == 1 and r not in removed)
            easy += sorted(freed, key=first.__getitem__)
    return list(removed)[::-1]


class _Colouring:
    def __init__(self, graph: _Graph, order: Iterable[Value]) -> None:
        self._graph = graph
        self._partners: dict[Register, list[Register]] = defaultdict(list)
        for (target, source), _ in graph.copies.most_common():
            self._partners[target].append(source)
            self._partners[source].append(target)
        self._busy = {name: list(graph.positions.get(name, ())) for name in graph.bank_of}
        self.names: dict[Value, str] = {}
        self.failed: list[Value] = []
        for value in order:
            if name := self._choose(value):
                self.names[value] = name
                for position in graph.positions[value]:
                    bisect.insort(self._busy[name], position)
            else:
                self.failed.append(value)

    def _wishes(self, value: Value) -> list[str | None]:
        return [self.names.get(p) if isinstance(p, Value) else p for p in self._partners[value]]

    def _rest(self, name: str, value: Value) -> float:
        """How far from the value's life the register is last or next in use."""
        busy, own = self._busy[name], self._graph.positions[value]
        index = bisect.bisect(busy, own[0])
        before = own[0] - busy[index - 1] if index else math.inf
        return min(before, busy[index] - own[-1] if index < len(busy) else math.inf)

    def _choose(self, value: Value) -> str | None:
        neighbours = self._graph.interference[value]
        taken = self._graph.barred[value].union(
            self.names.get(neighbour, "") for neighbour in neighbours
        )
        free = [name for name in self._graph.banks[value.bank] if name not in taken]
        if wish := next((name for name in self._wishes(value) if name in free), None):
            return wish
        waiting = (
            neighbour
            for neighbour in neighbours
            if neighbour in self._partners and neighbour not in self.names
        )
        core = self._graph.core
        # A selection takes its condition only from one register.
        wanted = {
            core.patterns.select.register,
            *(name for neighbour in waiting for name in self._wishes(neighbour)),
        }

        def merit(name: str) -> tuple[bool, bool, float]:
            is_paid_for = name not in core.convention.preserved or bool(self._busy[name])
            return is_paid_for, name not in wanted, self._rest(name, value)

        return max(free, key=merit, default=None)


class _Spiller:
    """Gives each use and each result of a spilled value a short-lived one."""

    def __init__(self, function: Function, graph: _Graph, spilled: Sequence[Value]) -> None:
        self._graph, constants = graph, _constants(function)
        self._remade = {value: constants[value] for value in spilled if value in constants}
        self._homes: dict[Operand, Local] = {}
        self.temporaries: set[Value] = set()
        # Only interference within a bank is known, so each bank has its own homes.
        shared: dict[str, list[Local]] = defaultdict(list)
        for value in spilled:
            if value not in self._remade:
                taken = {self._homes.get(neighbour) for neighbour in graph.interference[value]}
                home = next((h for h in shared[value.bank] if h not in taken), None)
                if home is None:
                    shared[value.bank].append(home := function.reserve(WORD_BYTES, kind="spill"))
                self._homes[value] = home
        for block in function.blocks:
            block.ops = [new for op in block.ops for new in self._rewrite(op)]

    def _fetch(self, target: Register, value: Operand, like: Op) -> Op:
        if isinstance(value, Value) and value in self._remade:
            made = self._remade[value]
            return Op(made.code, [target], list(made.args), like.location)
        memory = aliases.on_stack(self._homes[value], WORD_BYTES, writes=False)
        return Op(
            self._graph.core.patterns.reload, [target], [self._homes[value]], like.location, memory
        )

    def _save(self, source: Operand, value: Operand, like: Op) -> Op:
        memory = aliases.on_stack(self._homes[value], WORD_BYTES, writes=True)
        return Op(
            self._graph.core.patterns.spill, [], [source, self._homes[value]], like.location, memory
        )

    def _is_spilled(self, word: Operand) -> bool:
        return isinstance(word, Value) and (word in self._homes or word in self._remade)

    def _rewrite(self, op: Op) -> list[Op]:
        if op.results and op.results[0] in self._remade:
            return []
        if op.code == "copy" and self._graph.bank(op.args[0]) == self._graph.bank(op.results[0]):
            (target,), (source,) = op.results, op.args
            if self._is_spilled(source) and not self._is_spilled(target):
                return [self._fetch(target, source, op)]
            if self._is_spilled(target) and not self._is_spilled(source):
                return [self._save(source, target, op)]
        spilled = [
            w for w in (*op.args, *op.results) if isinstance(w, Value) and self._is_spilled(w)
        ]
        stand_ins: dict[Operand, Value] = {value: Value(value.bank) for value in spilled}
        self.temporaries.update(stand_ins.values())
        before = [self._fetch(new, old, op) for old, new in stand_ins.items() if old in op.args]
        after = [self._save(new, old, op) for old, new in stand_ins.items() if old in op.results]
        op.args = [stand_ins.get(word, word) for word in op.args]
        op.results = [stand_ins.get(word, word) for word in op.results]
        return [*before, op, *after]


def allocate(function: Function, core: CoreTarget) -> dict[Value, str]:
    """Adds the spill code that is needed, and returns a register for each value."""
    _merge_copies(function, core)
    kept: set[Register] = {r for op in function.ops() if op.code == "enter" for r in op.results}
    while True:
        graph, constants = _Graph(function, core), _constants(function)
        prices = {
            value: math.inf if value in kept else cost / (4 if value in constants else 1)
            for value, cost in graph.cost.items()
        }
        colouring = _Colouring(graph, _colouring_order(graph, prices))
        if not colouring.failed:
            return colouring.names
        spilled = {
            # One that cannot be spilled again pushes out a neighbour.
            min(graph.interference[v], key=lambda r: (prices[r], graph.positions[r]))
            if v in kept
            else v: None
            for v in colouring.failed
        }
        kept |= _Spiller(function, graph, list(spilled)).temporaries
