"""Fuses a conversion with the load that feeds it, or with the store that takes its result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tilewright.backends.native import flow
from tilewright.backends.native.aliases import address_of, must_follow
from tilewright.backends.native.code import Block, Function, Op, Operand, Value, is_wide
from tilewright.isa import CoreTarget
from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK
from tilewright.isa.patterns import Rule

# A conversion as a whole or one half of it: its rule, its wide arguments and its results.
_Part = tuple[Rule, Sequence[Operand], Sequence[Operand]]


class _Fuser:
    def __init__(self, function: Function, core: CoreTarget) -> None:
        self._core, self._uses = core, flow.use_counts(function)
        self._ops: list[Op] = []
        self._positions: dict[Op, int] = {}

    def _with_access(self, op: Op) -> Rule:
        """A move to an accumulator is a conversion too, which a plain load can do."""
        assert op.rule is not None
        rules, first = self._core.patterns.rules, op.results[0]
        if op.rule != rules["move"] or not isinstance(first, Value) or first.bank == VECTOR_BANK:
            return op.rule
        size = self._core.convention.part_bytes[ACCUMULATOR_BANK]
        return Rule("", fused=rules[f"load.accumulator.{size}"].form)

    def _choices(self, op: Op) -> Iterator[list[_Part]]:
        rule, wide = self._with_access(op), [word for word in op.args if is_wide(word)]
        is_by_halves = not rule.form and len(op.results) == 2
        if rule.fused and not is_by_halves:
            yield [(rule, wide, op.results)]
        if rule.half or is_by_halves:
            half = self._core.patterns.rules.get(rule.half, rule)
            n, m = len(wide) // 2, len(op.results) // 2
            yield [(half, wide[:n], op.results[:m]), (half, wide[n:], op.results[m:])]

    def _between(self, first: Op, second: Op) -> list[Op]:
        return self._ops[self._positions[first] + 1 : self._positions[second]]

    def _is_plain(self, access: Op | None, code: str, leaves: Sequence[Operand]) -> bool:
        """Whether it moves just these leaves, whole, and nothing else needs them."""
        if access not in self._positions or access is None or access.code != code:
            return False
        size = len(leaves) * self._core.convention.part_bytes[VECTOR_BANK]
        moved = access.results if code == "load" else access.args[:-1]
        is_plain = access.rule == self._core.patterns.rules.get(f"{code}.vector.{size}")
        return is_plain and list(moved) == list(leaves) and all(self._uses[w] == 1 for w in leaves)

    def _load_for(self, op: Op, leaves: Sequence[Operand]) -> Op | None:
        load = leaves[0].op if isinstance(leaves[0], Value) else None
        if not (load and load.memory and self._is_plain(load, "load", leaves)):
            return None
        passed = self._between(load, op)
        held_back = any(
            x.effect or (x.memory and must_follow(load.memory, x.memory)) for x in passed
        )
        return None if held_back or load.memory.volatile else load

    def _store_for(self, op: Op, leaves: Sequence[Operand], stores: dict[Operand, Op]) -> Op | None:
        store = stores.get(leaves[0])
        if not (store and self._is_plain(store, "store", leaves)):
            return None
        return None if any(x.effect for x in self._between(op, store)) else store

    @staticmethod
    def _fused(op: Op, part: _Part, access: Op) -> Op:
        rule, wide, results = part
        loads = access.code == "load"
        args = [*(() if loads else wide), *(w for w in op.args if not is_wide(w)), *rule.fixed]
        fused = replace(
            access,
            results=[each for each in results if loads and isinstance(each, Value)],
            args=[*args, address_of(access)],
            rule=Rule(rule.fused, modes=rule.modes),
            at=len(args),
            reads_modes=op.reads_modes,
        )
        for result in fused.results:
            assert isinstance(result, Value)
            result.op = fused
        return fused

    def fuse(self, block: Block) -> None:
        self._ops, self._positions = block.ops, {op: n for n, op in enumerate(block.ops)}
        stores = {op.args[0]: op for op in block.ops if op.code == "store" and op.rule}
        changes: dict[Op, list[Op]] = {}
        for op in (op for op in block.ops if op.code == "vector"):
            for parts in self._choices(op):
                loads = (
                    "load" in self._core.isa.forms[Rule(parts[0][0].fused).accesses.offset].flags
                )
                found = [
                    self._load_for(op, wide) if loads else self._store_for(op, results, stores)
                    for _, wide, results in parts
                ]
                if all(found):
                    changes[op] = []
                    for part, access in zip(parts, filter(None, found), strict=True):
                        changes[access] = []
                        changes[op if loads else access].append(self._fused(op, part, access))
                    break
        block.ops = [new for op in block.ops for new in changes.get(op, [op])]


def fuse_conversions(function: Function, core: CoreTarget) -> None:
    fuser = _Fuser(function, core)
    for block in function.blocks:
        if block.has_vectors:
            fuser.fuse(block)
