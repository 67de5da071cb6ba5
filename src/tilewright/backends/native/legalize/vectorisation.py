"""Vectorises plain loops.

A copy of the loop on vectors runs first, if the arrays are aligned and apart, and the loop itself
does what is left.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tilewright.backends.native.legalize.counters import SHORT, short_tests
from tilewright.backends.native.legalize.inductions import advanced, count_of
from tilewright.backends.native.legalize.plain_loops import PlainLoop, Reduction, plain_loop
from tilewright.backends.native.legalize.vectors.values import FLOOR, NARROWING, REGISTER_BYTES
from tilewright.backends.native.legalize.widening import ALIGN, Widener, saturation_for
from tilewright.llvmir import Block, Builder, Function, Instruction, Int, Local, Value
from tilewright.llvmir.types import I32

#: Marks an access that none of another iteration can reach.
INDEPENDENT = "tw.independent"
# A number that comes in twice changes the result of these.
_COUNTING = ("add", "xor")


class _Array(NamedTuple):
    """`start` is the lowest address of its first vector, and lies in the object `root`.

    It must be `skew` bytes past an aligned address.
    """

    start: Value
    stride: int
    root: Value
    skew: int


class _Vectoriser:
    """The new blocks are a test, the loop on vectors, a test for leftovers, the way into the old
    loop, and the way out of both.
    """

    def __init__(self, function: Function, loop: PlainLoop) -> None:
        self._function, self._loop = function, loop
        self._b = b = Builder(f"{loop.block.label}.vector.")
        b.place = loop.block.terminator.place
        self._test, self._body, self._after, self._rest, self._join = (b.fresh() for _ in range(5))
        self._lanes = REGISTER_BYTES // min(map(abs, loop.strides.values()))
        self._definitions, self._first = function.definitions(), loop.inductions.first(b)
        self._wide = Widener(loop, b, self._lanes, self._definitions, self._first)
        self._arrays: dict[Value, _Array] = {}
        self._saturation, self._short_tests = saturation_for(loop), short_tests(function)
        # What the old loop's phis start from, and what its results are called from now on.
        self._resumed: dict[Instruction, Value] = {}
        self._joined: dict[Value, Value] = {}

    def _origin(self, pointer: Value) -> tuple[Value, int | None]:
        """The pointer that an address is derived from, and its first offset if that is known."""
        made, inductions = self._definitions.get(pointer), self._loop.inductions
        if made in inductions.steps:
            return self._origin(inductions.ends(made)[0])
        if not made or made.opcode != "getelementptr" or not made.source_type:
            return pointer, 0
        root, offset = self._origin(made.operands[0])
        index = inductions.known_first(made.operands[-1]) if len(made.operands) == 2 else None
        is_known = offset is not None and index is not None
        return root, (offset or 0) + (index or 0) * made.source_type.size if is_known else None

    def _find_arrays(self) -> None:
        """One that is only read, and at a known odd offset, is shifted into place."""
        strides = self._loop.strides
        written = {each.operands[-1] for each in strides if each.opcode == "store"}
        for address, stride in {each.operands[-1]: n for each, n in strides.items()}.items():
            lowest = Int(I32, (self._lanes - 1) * (stride < 0))
            start = advanced(self._b, self._first(address), stride, lowest)
            root, offset = self._origin(address)
            skew = 0 if address in written or stride < 0 else (offset or 0) % ALIGN
            self._arrays[address] = _Array(start, stride, root, skew - skew % stride)

    def _conditions(self, count: Value) -> Iterator[Value]:
        """That there is a vector's worth, and that the arrays are aligned and apart."""
        b, parameters = self._b, self._function.parameters
        restricted: set[Value] = {p.value for p in parameters if "noalias" in p.attributes}
        words = {array: b.cast("ptrtoint", array.start, I32) for array in self._arrays.values()}
        yield b.icmp("sgt", count, Int(I32, 0))
        low_bits: Value = Int(I32, 0)
        for array, word in words.items():
            low_bits = b.op("or", low_bits, b.op("sub", word, Int(I32, array.skew)))
        yield b.icmp("eq", b.op("and", low_bits, Int(I32, ALIGN - 1)), Int(I32, 0))

        def extent(array: _Array) -> tuple[Value, Value]:
            near = b.op("add", words[array], Int(I32, max(-array.stride, 0) * self._lanes))
            far = advanced(b, near, array.stride, count)
            return (near, far) if array.stride > 0 else (far, near)

        stores = (each for each in self._loop.strides if each.opcode == "store")
        for x in dict.fromkeys(self._arrays[each.operands[-1]] for each in stores):
            for y in (each for each in words if each != x):
                if x.root == y.root or not {x.root, y.root} <= restricted:
                    (x_low, x_high), (y_low, y_high) = extent(x), extent(y)
                    yield b.op("or", b.icmp("ule", x_high, y_low), b.icmp("ule", y_high, x_low))

    def _set_modes(self, rounding: Value, saturation: Value) -> None:
        self._b.call("tw_set_rounding", rounding)
        self._b.call("tw_set_saturation", saturation)

    def _seed(self, reduction: Reduction) -> Value:
        is_counting = reduction.operation in _COUNTING
        return self._wide.broadcast(
            Int(reduction.start.type, 0) if is_counting else reduction.start
        )

    def _total(self, reduction: Reduction) -> Value:
        operation, start, result = reduction
        lanes = self._wide.vector(result)
        total = self._b.call(f"llvm.vector.reduce.{operation}", lanes, returns=start.type)
        return self._b.op(operation, total, start) if operation in _COUNTING else total

    def _vector_loop(self, count: Value, seeds: dict[Instruction, Value]) -> Block:
        b, loop, wide = self._b, self._loop, self._wide
        following = Local(I32, b.fresh())
        wide.index = b.phi((Int(I32, 0), self._test), (following, self._body))
        for phi, seed in seeds.items():
            held = wide.vectors if phi in loop.reductions else wide.earlier
            held[phi.result] = b.phi((seed, self._test), (seed, self._body))
        carried = b.into[1:]
        for each in loop.work:
            b.place = each.place
            if each not in loop.strides:
                wide.compute(each)
                continue
            array = self._arrays[each.operands[-1]]
            address = advanced(b, array.start, array.stride, wide.index)
            wide.access(each, address, array.skew)
        for new, old in zip(carried, seeds, strict=True):
            new.operands = [new.operands[0], wide.vector(loop.inductions.ends(old)[1])]
        for each in b.into:
            if each.opcode in ("load", "store"):
                each.attachments = {**each.attachments, INDEPENDENT: 0}
            if self._saturation is not None:
                each.attachments = {**each.attachments, NARROWING: self._saturation}
        b.place = loop.block.terminator.place
        b.op("add", wide.index, Int(I32, self._lanes), name=following.name)
        b.branch(b.icmp("eq", following, count), self._after, self._body)
        return Block(self._body, b.take())

    def _left_by_vectors(self) -> dict[Instruction, Value]:
        loop, last = self._loop, Int(I32, self._lanes - 1)
        left = {phi: self._total(reduction) for phi, reduction in loop.reductions.items()}
        for phi in loop.delays:
            lanes = self._wide.vector(loop.inductions.ends(phi)[1])
            left[phi] = self._b.op("extractelement", lanes, last)
        return left

    def _way_in(self, count: Value, left: dict[Instruction, Value], modes: list[Value]) -> Block:
        b, inductions = self._b, self._loop.inductions
        done = b.phi((Int(I32, 0), self._test), (count, self._after))
        for phi, value in left.items():
            self._resumed[phi] = b.phi((inductions.ends(phi)[0], self._test), (value, self._after))
        for phi, step in inductions.steps.items():
            self._resumed[phi] = advanced(b, inductions.ends(phi)[0], step, done)
        if modes:
            self._set_modes(*modes)
        b.jump(self._loop.block.label)
        return Block(self._rest, b.take())

    def _way_out(self, left: dict[Instruction, Value]) -> Block:
        b, loop = self._b, self._loop
        for phi, (_, _, result) in loop.reductions.items():
            self._joined[result] = b.phi((result, loop.block.label), (left[phi], self._after))
        b.jump(loop.exit)
        return Block(self._join, b.take())

    def _rewired(self, each: Instruction, block: Block) -> Instruction:
        """An old instruction, with the ways in and out of the loop going by the new blocks."""
        loop, is_phi = self._loop, each.opcode == "phi"
        if block is loop.block:
            labels = {loop.entry: self._rest} if is_phi else {loop.exit: self._join}
            operands = [*each.operands]
            if is_phi:
                operands[[*each.labels].index(loop.entry)] = self._resumed[each]
        else:
            labels = {loop.block.label: self._join if is_phi else self._test}
            operands = [self._joined.get(value, value) for value in each.operands]
        new = replace(each, operands=operands, labels=[labels.get(x, x) for x in each.labels])
        if each in self._short_tests:
            new.attachments = {**each.attachments, SHORT: 0}
        return new

    def run(self) -> Function:
        b, loop, function = self._b, self._loop, self._function
        total, safe = count_of(b, loop.ending, self._first(loop.ending.tested))
        count = b.op("and", total, Int(I32, -self._lanes))
        self._find_arrays()
        for condition in self._conditions(count):
            safe = b.op("and", safe, condition)
        seeds = {phi: self._seed(reduction) for phi, reduction in loop.reductions.items()}
        seeds |= {phi: self._wide.broadcast(loop.inductions.ends(phi)[0]) for phi in loop.delays}
        modes = []
        if self._saturation is not None:
            modes = [b.call(f"tw_get_{name}", returns=I32) for name in ("rounding", "saturation")]
            self._set_modes(Int(I32, FLOOR), Int(I32, self._saturation))
        b.branch(safe, self._body, self._rest)
        before = [Block(self._test, b.take()), self._vector_loop(count, seeds)]
        left = self._left_by_vectors()
        if modes:
            self._set_modes(*modes)
        b.branch(b.icmp("eq", count, total), self._join, self._rest)
        before += [Block(self._after, b.take()), self._way_in(count, left, modes)]
        after = self._way_out(left)
        blocks = [
            Block(block.label, [self._rewired(each, block) for each in block.instructions])
            for block in function.blocks
        ]
        at = function.blocks.index(loop.block)
        return replace(function, body=[*blocks[:at], *before, blocks[at], after, *blocks[at + 1 :]])


def vectorised(function: Function) -> Function:
    for label in [each.label for each in function.blocks if each.label in each.terminator.targets]:
        block = next(each for each in function.blocks if each.label == label)
        if loop := plain_loop(function, block):
            function = _Vectoriser(function, loop).run()
    return function
