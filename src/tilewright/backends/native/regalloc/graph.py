"""The interference graph."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from tilewright.backends.native import flow
from tilewright.backends.native.code import Function, Op, Register, Value
from tilewright.backends.native.regalloc.webs import Webs
from tilewright.backends.native.registers import register_file
from tilewright.isa import CoreTarget
from tilewright.isa.convention import VECTOR_UNIT_BANKS

_LOOP_WEIGHT = 8


class Graph:
    """Which values interfere, being live at the same time, and what each would cost in memory."""

    def __init__(self, function: Function, core: CoreTarget) -> None:
        self.core, self.banks = core, core.convention.banks
        self.bank, self.webs = register_file(core).bank, Webs(function, core)
        self.interference: dict[Value, set[Value]] = defaultdict(set)
        self.barred: dict[Value, set[str]] = defaultdict(set)
        self.cost: Counter[Value] = Counter()
        self.copies: Counter[tuple[Register, Register]] = Counter()
        self.positions: dict[Register, list[int]] = defaultdict(list)
        depths, self.live_out = flow.loop_depths(function), flow.live_at_ends(function)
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
            self._scan(reversed(block.ops), self.live_out[block], weight)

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
            for bank in VECTOR_UNIT_BANKS if op.code == "call" else ():
                for kept in (each for each in live[bank] if isinstance(each, Value)):
                    self.barred[kept].update(self.banks[bank])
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
