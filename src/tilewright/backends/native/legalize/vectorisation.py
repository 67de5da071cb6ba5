"""Vectorises plain loops.

A copy of the loop on vectors runs first, if the arrays are aligned and apart, and the loop itself
does what is left.
"""

from __future__ import annotations

from dataclasses import replace

from tilewright.backends.native.legalize.plain_loops import Array, PlainLoop, Reduction, plain_loop
from tilewright.llvmir import Block, Builder, Function, Instruction, Int, Local, Value
from tilewright.llvmir.types import I1, I8, I32, I64, vector
from tilewright.llvmir.values import number, poison, zero

#: Marks an access that none of another iteration can reach.
INDEPENDENT = "tw.independent"
_REGISTER_BYTES, _ALIGN = 64, 32
# A number that comes in twice changes the result of these.
_COUNTING = ("add", "xor")


class _Vectoriser:
    """The new blocks are a test, the loop on vectors, a test for leftovers, the way into the old
    loop, and the way out of both.
    """

    def __init__(self, loop: PlainLoop) -> None:
        self._loop = loop
        self._b = b = Builder(f"{loop.block.label}.vector.")
        b.place = loop.block.terminator.place
        self._test, self._body, self._after, self._rest, self._join = (b.fresh() for _ in range(5))
        self._lanes = _REGISTER_BYTES // min(array.size for array in loop.accesses.values())
        self._vectors: dict[Value, Value] = {}
        # What the old loop's phis start from, and what its results are called from now on.
        self._resumed: dict[Instruction, Value] = {}
        self._joined: dict[Value, Value] = {}

    def _word(self, value: Value) -> Value:
        if isinstance(value, Int):
            return Int(I32, value.value)
        return value if value.type == I32 else self._b.cast("trunc", value, I32)

    def _address(self, array: Array, index: Value) -> Value:
        b = self._b
        element = b.op("add", index, self._word(array.offset))
        return b.element_address(I8, array.base, b.op("mul", element, Int(I32, array.size)))

    def _is_safe(self, restricted: set[Value], first: Value, count: Value) -> Value:
        """Whether there is a vector's worth, and the arrays are aligned and apart."""
        b, accesses = self._b, self._loop.accesses
        arrays = dict.fromkeys(accesses.values())
        outputs = dict.fromkeys(array for each, array in accesses.items() if each.opcode == "store")
        starts = {array: b.cast("ptrtoint", self._address(array, first), I32) for array in arrays}
        safe = b.icmp("sgt", count, Int(I32, 0))
        for start in starts.values():
            is_aligned = b.icmp("eq", b.op("and", start, Int(I32, _ALIGN - 1)), Int(I32, 0))
            safe = b.op("and", safe, is_aligned)
        for pair in ((x, y) for x in outputs for y in arrays if x != y):
            bases = {array.base for array in pair}
            if len(bases) == 1 or not bases <= restricted:
                ends = [b.op("add", starts[x], b.op("mul", count, Int(I32, x.size))) for x in pair]
                apart = (b.icmp("ule", ends[n], starts[pair[1 - n]]) for n in range(2))
                safe = b.op("and", safe, b.op("or", *apart))
        return safe

    def _vector(self, value: Value) -> Value:
        b, type_ = self._b, vector(self._lanes, value.type)
        if isinstance(value, Int):
            return number(type_, value.value)
        if value not in self._vectors:
            one = b.op("insertelement", poison(type_), value, Int(I32, 0))
            everywhere = zero(vector(self._lanes, I32))
            self._vectors[value] = b.op("shufflevector", one, poison(type_), everywhere)
        return self._vectors[value]

    def _widen(self, each: Instruction, index: Value) -> None:
        b, self._b.place = self._b, each.place
        if array := self._loop.accesses.get(each):
            operands = [*map(self._vector, each.operands[:-1]), self._address(array, index)]
        else:
            is_flag = [bool(each.callee_name) and x.type == I1 for x in each.operands]
            pairs = zip(each.operands, is_flag, strict=True)
            operands = [x if flag else self._vector(x) for x, flag in pairs]
        type_ = vector(self._lanes, each.type) if each.name else each.type
        copy = replace(each, type=type_, operands=operands, align=array and _ALIGN, flags=())
        result = b.insert(copy)
        if array:
            copy.attachments = {**copy.attachments, INDEPENDENT: 0}
        if each.name:
            self._vectors[each.result] = result

    def _seed(self, reduction: Reduction) -> Value:
        is_counting = reduction.operation in _COUNTING
        return self._vector(Int(reduction.start.type, 0) if is_counting else reduction.start)

    def _total(self, reduction: Reduction) -> Value:
        operation, start, result = reduction
        lanes = self._vectors[result]
        total = self._b.call(f"llvm.vector.reduce.{operation}", lanes, returns=start.type)
        return self._b.op(operation, total, start) if operation in _COUNTING else total

    def _vector_loop(self, first: Value, end: Value, seeds: list[Value]) -> Block:
        b, loop = self._b, self._loop
        following = Local(I32, b.fresh())
        index = b.phi((first, self._test), (following, self._body))
        for phi, seed in zip(loop.reductions, seeds, strict=True):
            self._vectors[phi.result] = b.phi((seed, self._test), (seed, self._body))
        carried = b.into[1:]
        for each in loop.work:
            self._widen(each, index)
        for phi, reduction in zip(carried, loop.reductions.values(), strict=True):
            phi.operands = [phi.operands[0], self._vectors[reduction.result]]
        b.place = loop.block.terminator.place
        b.op("add", index, Int(I32, self._lanes), name=following.name)
        b.branch(b.icmp("eq", following, end), self._after, self._body)
        return Block(self._body, b.take())

    def _way_in(self, first: Value, end: Value, totals: list[Value]) -> Block:
        b, loop = self._b, self._loop
        index = b.phi((first, self._test), (end, self._after))
        for (phi, reduction), total in zip(loop.reductions.items(), totals, strict=True):
            self._resumed[phi] = b.phi((reduction.start, self._test), (total, self._after))
        self._resumed |= {phi: self._address(array, index) for phi, array in loop.pointers.items()}
        is_wide = loop.counter.type == I64
        self._resumed[loop.counter] = b.cast("zext", index, I64) if is_wide else index
        b.jump(loop.block.label)
        return Block(self._rest, b.take())

    def _way_out(self, totals: list[Value]) -> Block:
        b, loop = self._b, self._loop
        for (_, _, result), total in zip(loop.reductions.values(), totals, strict=True):
            self._joined[result] = b.phi((result, loop.block.label), (total, self._after))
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
        return replace(each, operands=operands, labels=[labels.get(x, x) for x in each.labels])

    def run(self, function: Function) -> Function:
        b, loop = self._b, self._loop
        restricted: set[Value] = {p.value for p in function.parameters if "noalias" in p.attributes}
        first, total = self._word(loop.start), self._word(loop.bound)
        count = b.op("and", b.op("sub", total, first), Int(I32, -self._lanes))
        end, seeds = b.op("add", first, count), [*map(self._seed, loop.reductions.values())]
        b.branch(self._is_safe(restricted, first, count), self._body, self._rest)
        before = [Block(self._test, b.take()), self._vector_loop(first, end, seeds)]
        totals = [*map(self._total, loop.reductions.values())]
        b.branch(b.icmp("eq", end, total), self._join, self._rest)
        before += [Block(self._after, b.take()), self._way_in(first, end, totals)]
        after = self._way_out(totals)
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
            function = _Vectoriser(loop).run(function)
    return function
