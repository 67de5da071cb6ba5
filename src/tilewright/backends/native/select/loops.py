"""Rewrites inner loops for the hardware: self-stepping pointers, and counted iterations."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from tilewright.backends.native import flow
from tilewright.backends.native.aliases import Sums, address_of
from tilewright.backends.native.code import (
    WORD_BITS,
    WORD_MASK,
    Block,
    Function,
    Memory,
    Op,
    Operand,
    Value,
    Wrap,
    is_wide,
    maker,
)
from tilewright.backends.native.flow import Loop
from tilewright.backends.native.words import OPPOSITES, Builder
from tilewright.isa import CoreTarget
from tilewright.isa.convention import POINTER_BANK

# So many pointer registers stay free for other addresses.
_SPARE_POINTERS = 2
# A shorter hardware loop is padded out to the distance that its set-up needs.
_FEWEST_OPS_WITHOUT_PADDING = 20
# More accesses than this along a base that stands still are out of reach of offsets.
_MOST_BY_OFFSET = 4
# Beyond so many pointers, those that stay a fixed distance apart become one.
_MOST_UNSHARED = 4
_NOT_IN_HARDWARE_LOOPS = ("call", "acquire", "release", "barrier")


class Course(NamedTuple):
    """A word that is `start` in the first iteration, and grows by `step` in each."""

    start: Operand
    step: Operand
    wraps: tuple[Wrap, ...] = ()


def simple_loops(function: Function) -> list[Loop]:
    """The inner loops with one way in, one way back and no call."""
    loops = flow.innermost(flow.find_loops(function))
    return [
        each for each in loops if len(each.entries) == len(each.latches) == 1 and not each.calls
    ]


def defined_in(loop: Loop) -> set[Operand]:
    words: set[Operand] = {phi for block in loop.blocks for phi in block.phis}
    return words | {word for block in loop.blocks for op in block.ops for word in op.results}


class Rewriter:
    def __init__(self, function: Function, loop: Loop, sums: Sums) -> None:
        self._function, self._loop, self._sums = function, loop, sums
        (self._entry,), (self._latch,) = loop.entries, loop.latches
        self._inside = defined_in(loop)
        self._before: list[Op] = []
        self._b = Builder(self._before, self._entry.ops[-1].location)
        self._courses: dict[Operand, Course] = {}
        order = flow.postorder([loop.header], lambda b: [t for t in b.targets if t in loop.blocks])
        self._blocks = order[::-1]
        for phi, sources in loop.header.phis.items():
            self._follow_phi(phi, sources)
        for op in (op for block in self._blocks for op in block.ops):
            if course := self._follow(op):
                self._courses[op.results[0]] = course
        accesses = (op for op in loop.header.ops if op.rule and op.at is not None)
        steps = (each.step for op in accesses if (each := self._course(address_of(op))))
        self._walks_vectors = any(isinstance(step, int) and step != 0 for step in steps)

    def _course(self, word: Operand) -> Course | None:
        return self._courses.get(word) if word in self._inside else Course(word, 0)

    def _follow_phi(self, phi: Value, sources: dict[Block, Operand]) -> None:
        following, wraps = sources[self._latch], tuple[Wrap, ...]()
        if walk := maker(following, "walk"):
            following, wraps = walk.args[0], walk.wraps
        terms, number = self._sums[following].plus(self._sums[phi], -1)
        if self._inside.isdisjoint(terms):
            step: Operand = number
            for term, times in terms.items():
                step = self._b.add(step, self._b.mul(term, times))
            self._courses[phi] = Course(sources[self._entry], step, wraps)

    def _follow(self, op: Op) -> Course | None:
        if op.code not in ("add", "sub", "padd", "mul", "shift"):
            return None
        b, x, y = self._b, self._course(op.args[0]), self._course(op.args[1])
        if x is None or y is None:
            return None
        if op.code == "padd":
            return Course(b.offset(x.start, y.start), b.add(x.step, y.step), x.wraps)
        start = b.binary(op.code, x.start, y.start)
        if op.code in ("add", "sub"):
            return Course(start, b.binary(op.code, x.step, y.step))
        if op.code == "shift":
            goes_left = isinstance(op.args[1], int) and op.args[1] >= 0
            return Course(start, b.left(x.step, op.args[1])) if goes_left else None
        x, y = (y, x) if x.step == 0 else (x, y)
        return Course(start, b.mul(x.step, y.start)) if y.step == 0 else None

    def _runs_each_iteration(self, block: Block) -> bool:
        ends = (self._loop.header, self._latch)
        return block in ends or self._latch not in flow.reached(self._loop.header, without=block)

    def _describe(self, memory: Memory, course: Course) -> None:
        """Two pointers that step alike stay as far apart as they start."""
        terms, memory.offset = self._sums[course.start]
        memory.base = frozenset(terms.items()), course.step, course.wraps
        memory.wraps = course.wraps
        memory.step = course.step if isinstance(course.step, int) else None

    def _streams(self) -> list[list[Op]]:
        """The accesses along each base that is worth a pointer of its own."""
        self._sums.learn(self._before)
        own: dict[object, list[Op]] = defaultdict(list)
        shared: dict[object, list[Op]] = defaultdict(list)
        for block in self._blocks:
            is_certain = self._runs_each_iteration(block)
            for op in block.ops:
                if op.memory and op.at is not None and (course := self._course(address_of(op))):
                    base = op.memory.base
                    self._describe(op.memory, course)
                    if is_certain and (course.step != 0 or op.rule or course.wraps):
                        own[base, op.memory.writes].append(op)
                        shared[op.memory.base, op.memory.writes].append(op)
        apart, together = ([*filter(self._is_stream, each.values())] for each in (own, shared))
        return apart if len(apart) <= _MOST_UNSHARED else together

    def _is_stream(self, ops: list[Op]) -> bool:
        course = self._course(address_of(ops[0]))
        assert course is not None
        is_far = len(ops) > _MOST_BY_OFFSET and isinstance(course.start, Value)
        return course.step != 0 or bool(course.wraps) or is_far

    def step_pointers(self, most: int) -> None:
        """Gives the accesses along one base a pointer, which each moves on to the next."""
        for ops in self._streams()[:most]:
            course = self._course(address_of(ops[0]))
            assert course is not None
            offsets = [op.memory.offset for op in ops if op.memory]
            steps: list[Operand] = [later - each for each, later in pairwise(offsets)]
            last = self._b.add(course.step, offsets[0] - offsets[-1])
            first = pointer = Value(POINTER_BANK)
            for op, step in zip(ops, [*steps, 0 if course.wraps else last], strict=True):
                op.args[-1:] = [pointer, step] if step != 0 else [pointer]
                if step != 0:
                    op.results.append(pointer := Value(POINTER_BANK, op))
            if course.wraps:
                assert isinstance(last, int)
                b, block = Builder([], ops[-1].location), self._latch
                pointer = b.walk(pointer, last, course.wraps)
                block.ops[block.ops.index(ops[-1]) + 1 : 0] = b.ops
            self._loop.header.phis[first] = {self._entry: course.start, self._latch: pointer}

    def _quotient(self, distance: Operand, step: int) -> Operand | None:
        if isinstance(distance, int):
            return (distance & WORD_MASK) // step
        return self._b.right(distance, step.bit_length() - 1) if step.bit_count() == 1 else None

    def _iterations_until_equal(self, x: Course, y: Course) -> Operand | None:
        b, step = self._b, self._b.sub(x.step, y.step)
        if not isinstance(step, int) or step == 0:
            return None
        distance = b.sub(y.start, x.start) if step > 0 else b.sub(x.start, y.start)
        if isinstance(distance, int) and (distance & WORD_MASK) % step:
            return None
        further = self._quotient(distance, abs(step))
        return None if further is None else b.add(further, 1)

    def _iterations_while_below(self, test: str, words: list[Operand]) -> Operand | None:
        """The loop goes on while `test` holds, for a word that nears a bound from either side."""
        low, high = words if test.startswith("lt") else words[::-1]
        b, x, y = self._b, self._course(low), self._course(high)
        if not x or not y or (x.step == 0) == (y.step == 0):
            return None
        step, sign = b.sub(x.step, y.step), not test.endswith("u")
        mover, bound = (low, high) if y.step == 0 else (high, low)
        if not isinstance(step, int) or step <= 0:
            return None
        assert isinstance(mover, Value)
        is_exact = ("signed" if sign else "unsigned") in mover.exact and (sign or y.step == 0)
        edge = (1 << WORD_BITS - 1) * sign
        room = (bound + edge) & WORD_MASK if isinstance(bound, int) else None
        is_far = room is not None and step <= (WORD_MASK - room if y.step == 0 else room)
        # An address leaves memory long before its counter could wrap.
        is_address = mover.bank == POINTER_BANK or self._walks_vectors
        if not (step == 1 or is_exact or is_far or is_address):
            return None  # It might step over the bound by wrapping around.
        starts = (x.start, y.start) if test.startswith("lt") else (y.start, x.start)
        distance = b.sub(b.sub(y.start, x.start), int(test.startswith("lt")))
        further = self._quotient(distance, step)
        return None if further is None else b.select(b.binary(test, *starts), b.add(further, 2), 1)

    def iterations(self) -> Operand | None:
        block = self._latch
        (condition,) = block.ops[-1].args
        made = condition.op if isinstance(condition, Value) else None
        test, words = (
            (made.code, made.args) if made and made.code in OPPOSITES else ("nez", [condition])
        )
        test = test if block.targets[0] is self._loop.header else OPPOSITES[test]
        if test in ("ne", "nez"):
            x, y = self._course(words[0]), self._course(words[1] if test == "ne" else 0)
            return self._iterations_until_equal(x, y) if x and y else None
        return None if test.startswith("eq") else self._iterations_while_below(test, words)

    def count(self) -> None:
        """Makes a zero-overhead loop of one block whose iterations are known when it starts."""
        block = self._loop.header
        if len(self._loop.blocks) > 1 or block.ops[-1].code != "branch":
            return
        if any(op.code in _NOT_IN_HARDWARE_LOOPS for op in block.ops):
            return
        if (iterations := self.iterations()) is None or iterations == 0:
            return
        (after,) = (target for target in block.targets if target is not block)
        block.targets = [block, after]
        block.ops[-1] = Op("repeat", [], [], block.ops[-1].location, effect=True)
        self._entry.ops[-1] = Op("enter", [], [iterations], block.ops[-1].location, effect=True)
        flow.split_edge(self._function, block, after)

    def finish(self) -> None:
        self._entry.ops[-1:-1] = self._before


def restore_counters(function: Function) -> None:
    """LLVM gives a loop of two iterations a flag for a counter, and lists both cases of a phi."""
    sums = Sums(function)
    for loop in flow.find_loops(function):
        header, entry, latch = loop.header, loop.entries[0], loop.latches[0]
        flag = latch.ops[-1].args[0] if latch.ops[-1].code == "branch" else None
        stays = int(latch.targets[0] is header)
        if not isinstance(flag, Value) or header.phis.get(flag) != {entry: stays, latch: 1 - stays}:
            continue
        b, inside = Builder([], latch.ops[-1].location), defined_in(loop)
        for phi, sources in header.phis.items():
            terms, step = sums[sources[latch]].plus(sums[sources[entry]], -1)
            if not terms and sources[latch] not in inside and not is_wide(phi):
                add = b.offset if phi.bank == POINTER_BANK else b.add
                sources[latch] = add(phi, step)
        latch.ops[-1:-1] = b.ops


def add_preheaders(function: Function) -> None:
    """Gives each simple loop a block of its own in front, for what it computes only once."""
    for loop in simple_loops(function):
        flow.split_edge(function, loop.entries[0], loop.header)


def _forget_scopes(loop: Loop) -> None:
    """A `restrict` that was inlined into a loop says nothing about other iterations."""
    scopes = frozenset().union(*(block.scopes for block in loop.blocks))
    for op in (op for block in loop.blocks for op in block.ops) if scopes else ():
        if op.memory:
            op.memory.noalias -= scopes
            if op.memory.scopes & scopes:
                op.memory.scopes = frozenset()


def rewrite_loops(function: Function, core: CoreTarget, sums: Sums, compact: bool) -> None:
    for loop in simple_loops(function):
        _forget_scopes(loop)
        rewriter = Rewriter(function, loop, sums)
        rewriter.step_pointers(len(core.convention.banks[POINTER_BANK]) - _SPARE_POINTERS)
        if not compact or len(loop.header.ops) >= _FEWEST_OPS_WITHOUT_PADDING:
            rewriter.count()
        rewriter.finish()
