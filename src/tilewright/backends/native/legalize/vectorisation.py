"""Vectorises plain loops over integers.

The loop is one block that counts up by one, reads and writes arrays at its counter, and works on
each element alone. A copy of it on vectors runs first, if the arrays are aligned and apart, and
the loop itself does what is left. Floats stay scalar: the vector unit rounds them differently.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from tilewright.backends.native.legalize import intrinsics
from tilewright.llvmir import Block, Builder, Function, Instruction, Int, Local, Value
from tilewright.llvmir.types import I1, I32, I64, POINTER, Type, vector
from tilewright.llvmir.values import natural, number, poison, zero

#: Marks an access that none of another iteration can reach.
INDEPENDENT = "tw.independent"
_REGISTER_BITS, _ALIGN = 512, 32
_ELEMENTWISE = ("add", "sub", "mul", "and", "or", "xor", "icmp", "select", "trunc", "zext", "sext")
_SHIFTS = ("shl", "lshr", "ashr")
_INTRINSICS = ("smin", "smax", "umin", "umax", "abs")


class _Loop(NamedTuple):
    """`work` is all but the counter, its step and its test."""

    block: Block
    entry: str
    exit: str
    counter: Instruction
    start: Value
    bound: Value
    work: list[Instruction]


def _counted(block: Block) -> _Loop | None:
    if len(block.instructions) < 2 or block.instructions[0].opcode != "phi":
        return None
    counter, *rest, branch = block.instructions
    made: dict[Value, Instruction] = {each.result: each for each in rest if each.name}
    sources = {label: value for value, label in counter.incoming}
    step = made.get(sources.pop(block.label, counter.result))
    test = made.get(branch.operands[0]) if branch.opcode == "br" and branch.operands else None
    if not (step and test and len(sources) == 1 and counter.type in (I32, I64)):
        return None
    if step.opcode != "add" or list(step.operands) != [counter.result, Int(counter.type, 1)]:
        return None
    ((entry, start),) = sources.items()
    if (
        test.opcode != "icmp"
        or test.predicate not in ("eq", "slt", "ult")
        or natural(start) is None
    ):
        return None
    (tested, bound), ends = test.operands, test.predicate == "eq"
    if branch.targets[ends] != block.label or bound in made:
        return None
    if tested == counter.result and (last := natural(bound)) is not None:
        bound = Int(bound.type, last + 1)
    elif tested != step.result:
        return None
    work = [each for each in rest if each not in (step, test)]
    return _Loop(block, entry, branch.targets[not ends], counter, start, bound, work)


def _is_lane(type_: Type) -> bool:
    return type_.kind == "int" and type_.bits in (1, 8, 16, 32)


def _accesses(loop: _Loop) -> dict[Instruction, Instruction] | None:
    """Each access with its address, if everything in the loop can be done on vectors."""
    inside = {each.result for each in loop.block.instructions if each.name}
    counters = {loop.counter.result}
    addresses: dict[Value, Instruction] = {}
    lanes: set[Value] = set()
    found = {}
    for each in loop.work:
        operands, name = list(each.operands), intrinsics.plain_name(each.callee_name)
        if each.opcode == "trunc" and operands[0] in counters and each.type == I32:
            counters.add(each.result)
            continue
        if each.opcode == "getelementptr" and len(operands) == 2 and operands[1] in counters:
            if operands[0] not in inside and each.type == POINTER:
                addresses[each.result] = each
                continue
        if each.opcode in ("load", "store"):
            address, lane = (
                addresses.get(operands.pop()),
                operands[0].type if operands else each.type,
            )
            if (
                each.flags
                or not (address and address.source_type)
                or address.source_type.size != lane.size
            ):
                return None
            if not _is_lane(lane) or lane == I1:
                return None
            found[each] = address
        elif each.opcode in _SHIFTS:
            if operands[1] in inside:
                return None
        elif each.opcode not in _ELEMENTWISE and not (
            each.callee_name.startswith("llvm.") and name in _INTRINSICS
        ):
            return None
        if any(not _is_lane(x.type) or (x in inside and x not in lanes) for x in operands):
            return None
        if each.name:
            if not _is_lane(each.type):
                return None
            lanes.add(each.result)
    return found if any(each.opcode == "store" for each in found) else None


class _Vectoriser:
    def __init__(self, loop: _Loop, accesses: dict[Instruction, Instruction]) -> None:
        self._loop, self._accesses = loop, accesses
        self._b = Builder(f"{loop.block.label}.vector.")
        self._b.place = loop.block.terminator.place
        self._lanes = _REGISTER_BITS // min(8 * self._size(each) for each in accesses)
        self._vectors: dict[Value, Value] = {}

    def _size(self, access: Instruction) -> int:
        return (access.type if access.opcode == "load" else access.operands[0].type).size

    def _word(self, value: Value) -> Value:
        if isinstance(value, Int):
            return Int(I32, value.value)
        return value if value.type == I32 else self._b.cast("trunc", value, I32)

    def _is_safe(self, restricted: set[Value], count: Value) -> Value:
        """Whether there is a vector's worth, and the arrays are aligned and apart."""
        b, first = self._b, self._word(self._loop.start)
        arrays = {(at.operands[0], self._size(each)): None for each, at in self._accesses.items()}
        outputs = [
            (at.operands[0], self._size(each))
            for each, at in self._accesses.items()
            if each.opcode == "store"
        ]
        starts = {
            (base, size): b.op(
                "add", b.cast("ptrtoint", base, I32), b.op("mul", first, Int(I32, size))
            )
            for base, size in arrays
        }
        safe = b.icmp("sgt", count, Int(I32, 0))
        for start in starts.values():
            safe = b.op(
                "and", safe, b.icmp("eq", b.op("and", start, Int(I32, _ALIGN - 1)), Int(I32, 0))
            )
        for one, other in ((x, y) for x in dict.fromkeys(outputs) for y in arrays if x != y):
            if one[0] == other[0] or not restricted.issuperset((one[0], other[0])):
                ends = [
                    b.op("add", starts[x], b.op("mul", count, Int(I32, x[1]))) for x in (one, other)
                ]
                apart = b.icmp("ule", ends[0], starts[other]), b.icmp("ule", ends[1], starts[one])
                safe = b.op("and", safe, b.op("or", *apart))
        return safe

    def _vector(self, value: Value) -> Value:
        b, type_ = self._b, vector(self._lanes, value.type)
        if isinstance(value, Int):
            return number(type_, value.value)
        if value not in self._vectors:
            one = b.op("insertelement", poison(type_), value, Int(I32, 0))
            self._vectors[value] = b.op(
                "shufflevector", one, poison(type_), zero(vector(self._lanes, I32))
            )
        return self._vectors[value]

    def _widen(self, each: Instruction, index: Value) -> None:
        b, self._b.place = self._b, each.place
        operands = list(each.operands)
        if address := self._accesses.get(each):
            assert address.source_type is not None
            place = b.element_address(address.source_type, address.operands[0], index)
            operands = [*map(self._vector, operands[:-1]), place]
        else:
            operands = [
                x if each.callee_name and x.type == I1 else self._vector(x) for x in operands
            ]
        type_ = vector(self._lanes, each.type) if each.name else each.type
        copy = replace(
            each, type=type_, operands=operands, align=_ALIGN if address else None, flags=()
        )
        result = b.insert(copy)
        if address:
            copy.attachments = {**copy.attachments, INDEPENDENT: 0}
        if each.name:
            self._vectors[each.result] = result

    def blocks(self, restricted: set[Value]) -> list[Block]:
        """A test, the loop on vectors, a test for leftovers, and the way into the old loop."""
        b, loop = self._b, self._loop
        test, body, after, rest = (b.fresh() for _ in range(4))
        first, total = self._word(loop.start), self._word(loop.bound)
        count = b.op("and", b.op("sub", total, first), Int(I32, -self._lanes))
        end = b.op("add", first, count)
        b.branch(self._is_safe(restricted, count), body, rest)
        blocks = [Block(test, b.take())]
        following = Local(I32, b.fresh())
        index = b.phi((first, test), (following, body))
        skipped = {*self._accesses.values()}
        for each in loop.work:
            if (
                each not in skipped
                and loop.counter.result not in each.operands
                and each.type != POINTER
            ):
                self._widen(each, index)
        b.place = loop.block.terminator.place
        b.op("add", index, Int(I32, self._lanes), name=following.name)
        b.branch(b.icmp("eq", following, end), after, body)
        blocks.append(Block(body, b.take()))
        b.branch(b.icmp("eq", end, total), loop.exit, rest)
        blocks.append(Block(after, b.take()))
        resume = b.phi((first, test), (end, after))
        self.resume = resume if loop.counter.type == I32 else b.cast("zext", resume, I64)
        b.jump(loop.block.label)
        return [*blocks, Block(rest, b.take())]


def _rewired(block: Block, loop: _Loop, new: list[Block], resume: Value) -> Block:
    """An old block, with the ways in and out of the loop going by the new ones."""
    instructions = list(block.instructions)
    for position, each in enumerate(instructions):
        if each is loop.counter:
            sources = [
                (resume, new[-1].label) if at == loop.entry else (v, at) for v, at in each.incoming
            ]
        elif each.opcode == "phi" and block.label == loop.exit:
            sources = each.incoming + [
                (v, new[2].label) for v, at in each.incoming if at == loop.block.label
            ]
        else:
            continue
        instructions[position] = replace(
            each, operands=[v for v, _ in sources], labels=[at for _, at in sources]
        )
    if block.label == loop.entry:
        labels = [new[0].label if at == loop.block.label else at for at in block.terminator.labels]
        instructions[-1] = replace(block.terminator, labels=labels)
    return Block(block.label, instructions)


def _escapes(loop: _Loop, function: Function) -> bool:
    inside = {each.result for each in loop.block.instructions if each.name}
    outside = (
        each for block in function.blocks if block is not loop.block for each in block.instructions
    )
    return any(not inside.isdisjoint(each.operands) for each in outside)


def vectorised(function: Function) -> Function:
    restricted: set[Value] = {p.value for p in function.parameters if "noalias" in p.attributes}
    for label in [
        block.label for block in function.blocks if block.label in block.terminator.targets
    ]:
        blocks = function.blocks
        position = [block.label for block in blocks].index(label)
        if (loop := _counted(blocks[position])) and (accesses := _accesses(loop)):
            is_short = natural(loop.bound) is not None and (natural(loop.bound) or 0) < 32
            if not is_short and not _escapes(loop, function):
                vectoriser = _Vectoriser(loop, accesses)
                new = vectoriser.blocks(restricted)
                old = [_rewired(block, loop, new, vectoriser.resume) for block in blocks]
                function = replace(function, body=[*old[:position], *new, *old[position:]])
    return function
