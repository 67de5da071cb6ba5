"""Makes one loop of a nest of two or three, whose pointers then take 2-D or 3-D steps.

The pipeline fills and drains once, and not for each run of the inner loop. The nest must have fixed
counts and do all its work in its innermost block, which uses the counters only for addresses.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tilewright.backends.native import flow
from tilewright.backends.native.aliases import Linear, Sums, address_of
from tilewright.backends.native.code import Block, Function, Op, Operand, Value, Wrap, signed
from tilewright.backends.native.flow import Loop
from tilewright.backends.native.select.loops import Rewriter, defined_in, simple_loops
from tilewright.backends.native.select.unrolling import cloned
from tilewright.backends.native.words import Builder
from tilewright.isa.convention import POINTER_BANK

_MOST_LEVELS = 3
# Each takes a set of address registers, of which 3-D steps have four.
_MOST_POINTERS = 4
_MOST_ITERATIONS = 1 << 19


class _Level(NamedTuple):
    loop: Loop
    iterations: int


class _Sweep(NamedTuple):
    """Addresses that are a fixed distance apart: what they start from, and each level's stride."""

    terms: frozenset[tuple[Operand, int]]
    strides: tuple[int, ...]


class _Nest:
    """The innermost level comes first."""

    def __init__(self, levels: Sequence[_Level], sums: Sums) -> None:
        self._levels, self._sums = levels, sums
        self._body, self._outer = levels[0].loop.header, levels[-1].loop
        self._inside = defined_in(self._outer)
        self._starts = {
            phi: sources[loop.entries[0]]
            for loop, _ in levels
            for phi, sources in loop.header.phis.items()
        }
        # Of each counter: its level, and what an iteration adds to it.
        self._steps: dict[Operand, tuple[int, int]] = {}
        for depth, (loop, _) in enumerate(levels):
            for phi, sources in loop.header.phis.items():
                last, strides = self._first(sums[sources[loop.latches[0]]], depth)
                terms, step = last.plus(sums[phi], -1)
                if not terms:
                    ends = zip(strides, levels, strict=False)
                    self._steps[phi] = depth, step + sum(n * (at.iterations - 1) for n, at in ends)

    def _first(self, word: Linear, depth: int) -> tuple[Linear, tuple[int, ...]]:
        """What it is in the first iteration of so many levels, and how each of them moves it."""
        strides = [0] * depth
        for level in range(depth):
            for term, times in list(word.terms.items()):
                at, step = self._steps.get(term, (-1, 0))
                if at == level and isinstance(term, Value):
                    word = word.plus(
                        self._sums[self._starts[term]].plus(Linear({term: 1}), -1), times
                    )
                    strides[level] = signed(strides[level] + times * step)
        return word, tuple(strides)

    def sweeps(self) -> dict[_Sweep, list[tuple[Op, int]]]:
        """The accesses that move evenly, each with its offset."""
        found = defaultdict(list)
        for op in (op for op in self._body.ops if op.at is not None):
            start, strides = self._first(self._sums[address_of(op)], len(self._levels))
            if any(strides) and self._inside.isdisjoint(start.terms):
                found[_Sweep(frozenset(start.terms.items()), strides)].append((op, start.number))
        return found

    def needs_counters(self, function: Function, swept: set[Op]) -> bool:
        """Whether anything but these accesses' addresses tells one iteration from another."""

        def inputs(op: Op) -> list[Operand]:
            return [w for n, w in enumerate(op.args) if op not in swept or n != op.at]

        def earlier(word: Operand) -> list[Operand]:
            return inputs(word.op) if isinstance(word, Value) and word.op else []

        needed = [word for op in self._body.ops[:-1] if not op.is_pure for word in inputs(op)]
        later = [block for block in function.blocks if block not in self._outer.blocks]
        escaping = [word for block in later for op in block.ops for word in op.args]
        escaping += [w for block in later for each in block.phis.values() for w in each.values()]
        reached = flow.postorder(needed, lambda w: earlier(w) if w in self._inside else ())
        return not (self._inside.isdisjoint(escaping) and self._starts.keys().isdisjoint(reached))

    def _wraps(self, strides: Sequence[int]) -> list[Wrap]:
        """A level's stride replaces what the level within it has added."""
        return [
            Wrap(level.iterations, signed(outer - inner * level.iterations))
            for level, inner, outer in zip(self._levels, strides, strides[1:], strict=False)
        ]

    def flatten(self, function: Function, sweeps: dict[_Sweep, list[tuple[Op, int]]]) -> None:
        body, (entry,), (latch,) = self._body, self._outer.entries, self._outer.latches
        ahead, b = Builder([], entry.ops[-1].location), Builder([], body.ops[-1].location)
        known: dict[Operand, Operand] = {}

        def at_start(word: Operand) -> Operand:
            if isinstance(word, Value) and word in self._inside and word not in known:
                if word.op is None:
                    known[word] = at_start(self._starts[word])
                else:
                    results = cloned(ahead, word.op, [*map(at_start, word.op.args)])
                    known.update(zip(word.op.results, results, strict=True))
            return known.get(word, word)

        own = defined_in(self._levels[0].loop)
        phis: dict[Value, dict[Block, Operand]] = {}
        for sweep, accesses in sweeps.items():
            pointer, (first, origin) = Value(POINTER_BANK), accesses[0]
            following = b.offset(pointer, sweep.strides[0])
            if any(wrap.jump for wrap in self._wraps(sweep.strides)):
                following = b.walk(following, 0, self._wraps(sweep.strides))
            phis[pointer] = {entry: at_start(address_of(first)), body: following}
            for op, offset in accesses:
                op.args[-1] = b.offset(pointer, offset - origin)
        for op in body.ops[:-1]:
            op.args = [word if word in own else at_start(word) for word in op.args]
            if op.memory:
                op.memory.own_iteration = None
        counted = b.add(counter := Value(), 1)
        goes_on = b.binary("ne", counted, math.prod(level.iterations for level in self._levels))
        body.ops = [*b.ops, *body.ops[:-1], Op("branch", [], [goes_on], b.location, effect=True)]
        body.phis = {**phis, counter: {entry: 0, body: counted}}
        body.scopes = frozenset().union(*(block.scopes for block in self._outer.blocks))
        (after,) = (target for target in latch.targets if target is not self._outer.header)
        body.targets = [body, after]
        for sources in after.phis.values():
            sources[body] = sources.pop(latch)
        entry.ops[-1:-1] = ahead.ops
        entry.targets = [body if each is self._outer.header else each for each in entry.targets]
        function.blocks = [x for x in function.blocks if x is body or x not in self._outer.blocks]


def _only_counts(loop: Loop, inner: Loop) -> bool:
    """Whether it has one way through, and nothing to do but for the inner loop."""
    if len(loop.entries) != 1 or len(loop.latches) != 1 or loop.latches[0] in inner.blocks:
        return False
    return all(
        len(block.targets) == 1 + (block in loop.latches)
        and (block is loop.header or not block.phis)
        and not any(op.memory or op.effect or op.reads_modes for op in block.ops[:-1])
        for block in loop.blocks - inner.blocks
    ) and all(each in loop.blocks for each in inner.latches[0].targets)


def _levels(function: Function, innermost: Loop, sums: Sums) -> list[_Level]:
    around = [each for each in flow.find_loops(function) if innermost.blocks < each.blocks]
    levels: list[_Level] = []
    for loop in [innermost, *reversed(around)][:_MOST_LEVELS]:
        if levels and not _only_counts(loop, levels[-1].loop):
            break
        count = Rewriter(function, loop, sums).iterations()
        if not isinstance(count, int) or not 0 < count < _MOST_ITERATIONS:
            break
        levels.append(_Level(loop, count))
    return levels


def flatten_nests(function: Function) -> None:
    for loop in simple_loops(function):
        body = loop.header
        if len(loop.blocks) > 1 or not body.has_vectors or body.ops[-1].code != "branch":
            continue
        sums = Sums(function)
        levels = _levels(function, loop, sums)
        for depth in range(len(levels), 1, -1):
            nest = _Nest(levels[:depth], sums)
            sweeps = nest.sweeps()
            swept = [(sweep, op) for sweep, each in sweeps.items() for op, _ in each]
            pointers = {(sweep, op.code) for sweep, op in swept}
            fits = len(pointers) <= _MOST_POINTERS
            fits &= math.prod(level.iterations for level in levels[:depth]) < _MOST_ITERATIONS
            if fits and not nest.needs_counters(function, {op for _, op in swept}):
                nest.flatten(function, sweeps)
                flow.remove_dead_code(function)
                break
