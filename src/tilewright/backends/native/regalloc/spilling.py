"""Keeps elsewhere, or makes anew, the values that find no register."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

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
from tilewright.backends.native.regalloc.graph import Graph
from tilewright.isa.convention import INDEX_BANK, MODIFIER_BANK, POINTER_BANK, SHIFT_BANK

# That bank is large, and a move is much quicker than a load.
_WAIT_IN_GENERAL_REGISTERS = (POINTER_BANK, MODIFIER_BANK, INDEX_BANK, SHIFT_BANK)


def constants_of(function: Function) -> dict[Value, Op]:
    """The values that are cheaper to make again than to keep."""
    written = Counter(result for op in function.ops() for result in op.results)
    return {
        value: op
        for op in function.ops()
        if op.code in ("copy", "address", "offset", "undefine") and not flow.registers(op.args)
        if isinstance(value := op.results[0], Value) and written[value] == 1
    }


class Spiller:
    """Gives each use and each result of a spilled value a short-lived one."""

    def __init__(self, function: Function, graph: Graph, spilled: Sequence[Value]) -> None:
        self._graph, constants = graph, constants_of(function)
        self._remade = {value: constants[value] for value in spilled if value in constants}
        self._homes: dict[Value, Local | Value] = {}
        self._read = {word for op in function.ops() for word in op.args}
        self.temporaries: set[Value] = set()
        # Only interference within a bank is known, so each bank has its own homes.
        shared: dict[str, list[Local]] = defaultdict(list)
        for value in spilled:
            if value in self._remade:
                continue
            if value.bank in _WAIT_IN_GENERAL_REGISTERS:
                self._homes[value] = Value()
            else:
                taken = {self._homes.get(neighbour) for neighbour in graph.interference[value]}
                home = next((h for h in shared[value.bank] if h not in taken), None)
                if home is None:
                    size = graph.core.convention.part_bytes.get(value.bank, WORD_BYTES)
                    shared[value.bank].append(home := function.reserve(size, size, "spill"))
                self._homes[value] = home
        for block in function.blocks:
            block.ops = [new for op in block.ops for new in self._rewrite(op)]

    def _form(self, code: str, value: Value, home: Local) -> str:
        patterns = self._graph.core.patterns
        if rule := patterns.rules.get(f"{code}.{value.bank}.{home.slot.size}"):
            return str(rule.accesses.stack)
        return patterns.reload if code == "load" else patterns.spill

    def _fetch(self, target: Register, value: Operand, like: Op) -> Op:
        assert isinstance(value, Value)
        if made := self._remade.get(value):
            return Op(made.code, [target], list(made.args), like.location)
        if isinstance(home := self._homes[value], Value):
            return Op("copy", [target], [home], like.location)
        memory = aliases.on_stack(home, home.slot.size, writes=False)
        return Op(self._form("load", value, home), [target], [home], like.location, memory)

    def _save(self, source: Operand, value: Operand, like: Op) -> Op:
        assert isinstance(value, Value)
        if isinstance(home := self._homes[value], Value):
            return Op("copy", [home], [source], like.location)
        memory = aliases.on_stack(home, home.slot.size, writes=True)
        return Op(self._form("store", value, home), [], [source, home], like.location, memory)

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
        kept = self._read.intersection(op.results)
        after = [self._save(new, old, op) for old, new in stand_ins.items() if old in kept]
        op.args = [stand_ins.get(word, word) for word in op.args]
        op.results = [stand_ins.get(word, word) for word in op.results]
        return [*before, op, *after]
