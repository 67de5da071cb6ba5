"""Merges the two ends of each copy where it can, and makes the copies that stay few and wide."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tilewright.backends.native.code import Function, Op, Operand, Register, Value, is_wide
from tilewright.backends.native.regalloc.graph import Graph
from tilewright.backends.native.regalloc.webs import Webs
from tilewright.backends.native.registers import register_file
from tilewright.isa import CoreTarget
from tilewright.isa.convention import ACCUMULATOR_BANK

# A word is not tied for all its life to so few registers.
_FEW_REGISTERS = 4


def rename(function: Function, names: Mapping[Value, Register]) -> None:
    """Renames results too, and drops the copies that then do nothing, but for a timetable's."""
    function.replace(names)
    for block in function.blocks:
        for op in block.ops:
            op.results = [names.get(r, r) if isinstance(r, Value) else r for r in op.results]
        if not block.timetable:
            block.ops = [op for op in block.ops if op.code != "copy" or op.results != op.args]


def _narrows_a_word(graph: Graph, ends: Sequence[Value], starts: frozenset[int]) -> bool:
    had = max(len(graph.webs[end].starts) for end in ends)
    return not is_wide(ends[0]) and len(starts) <= _FEW_REGISTERS < had


def in_place(ops: Iterable[Op]) -> dict[Value, Value]:
    """A sum likes the register of the accumulator that it adds to."""
    return {
        result: word
        for op in ops
        if op.results and isinstance(result := op.results[0], Value) and is_wide(result)
        for word in op.args[:1]
        if isinstance(word, Value) and word.bank == result.bank and op.memory is None
    }


def _merge_copies(function: Function, core: CoreTarget, sums_in_place: bool) -> Webs:
    graph = Graph(function, core)
    interference, merged = graph.interference, dict[Value, Value]()

    def leader(value: Value) -> Value:
        while value in merged:
            value = merged[value]
        return value

    wanted = [pair for pair, _ in graph.copies.most_common()]
    if sums_in_place:
        wanted += (p for p in in_place(function.ops()).items() if p[0].bank == ACCUMULATOR_BANK)
    for target, source in wanted:
        if not (isinstance(target, Value) and isinstance(source, Value)):
            continue
        ends = leader(source), leader(target)
        starts, pairs = graph.webs.overlay(*ends)
        if not starts or _narrows_a_word(graph, ends, starts):
            continue
        if any(gone in interference[kept] for kept, gone in pairs):
            continue
        graph.webs.join(*ends)
        for kept, gone in pairs:
            merged[gone] = kept
            for neighbour in interference.pop(gone, ()):
                interference[neighbour].discard(gone)
                interference[neighbour].add(kept)
                interference[kept].add(neighbour)
    rename(function, {value: leader(value) for value in merged})
    return graph.webs


def _is_a_row(words: Sequence[Operand], webs: Webs) -> bool:
    """Whether these leaves will make up one register."""
    seats = [webs.seat(word) for word in words if isinstance(word, Value)]
    if len(seats) < len(words):
        return False
    web, first = seats[0]
    is_aligned = all((start + first) % len(words) == 0 for start in web.starts)
    return is_aligned and seats == [(web, first + n) for n in range(len(words))]


def _as_one_move(ops: Sequence[Op], webs: Webs, core: CoreTarget) -> Op | None:
    """One op for the copies that these start with."""
    file = register_file(core)
    for name in (
        core.patterns.wide_moves if ops[0].code == "copy" and is_wide(ops[0].args[0]) else ()
    ):
        registers = core.isa.forms[name].operands[0].registers
        shape = registers and file.shapes(registers).get(file.bank(ops[0].args[0]) or "")
        copies = [op for op in ops[: len(shape.layout) if shape else 0] if op.code == "copy"]
        targets, sources = [op.results[0] for op in copies], [op.args[0] for op in copies]
        if shape and len(copies) == len(shape.layout) > 1:
            if _is_a_row(targets, webs) and _is_a_row(sources, webs):
                return Op(name, targets, sources, ops[0].location)
    return None


def coalesce(function: Function, core: CoreTarget, sums_in_place: bool = False) -> None:
    """`sums_in_place` gives a chain of sums one accumulator: fewer registers, but less freedom."""
    webs = _merge_copies(function, core, sums_in_place)
    for block in function.blocks:
        ops, index = [], 0
        while index < len(block.ops):
            move = _as_one_move(block.ops[index : index + 4], webs, core)
            ops.append(move or block.ops[index])
            index += len(move.results) if move else 1
        block.ops = ops
