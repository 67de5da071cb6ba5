"""Scalarises a function's long vectors into loops over their lanes.

That is slower than a scalar instruction for each lane, but a fraction of the code.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

from tilewright.backends.native.legalize.scalarisation_plan import Step, in_memory, is_long, plan
from tilewright.llvmir import (
    Aggregate,
    Block,
    Builder,
    Function,
    Instruction,
    Int,
    Local,
    Special,
    Splat,
    Value,
    Variable,
)
from tilewright.llvmir.types import I1, I8, I16, I32, Type, array, vector
from tilewright.llvmir.values import natural, poison, symbol


def _word(number: int) -> Int:
    return Int(I32, number)


def _size(type_: Type) -> int:
    return in_memory(type_).stored_bytes


def _home_alignment(type_: Type) -> int:
    return 32 if _size(type_) % 32 == 0 else 4


def _uniform(value: Value) -> Value:
    """The lane of a constant whose lanes are all alike."""
    return (
        value.operands[0] if isinstance(value, Splat) else replace(value, type=value.type.element)
    )


def _alignment(access: Instruction) -> int:
    return min(4, access.align or 1)


def _is_local(step: Step | None) -> bool:
    if step is None or step.kind == "phi":
        return False
    return all(each.block == step.block and each.kind != "phi" for each in step.readers)


class _Scalariser:
    def __init__(self, name: str, source: Function) -> None:
        self._name, self._source = name, source
        self._plan = plan(source)
        steps = [step for block in self._plan.values() for step in block if step.instruction.name]
        self._steps: dict[Value, Step] = {s.instruction.result: s for s in steps if is_long(s.type)}
        self._blocks = [Block("lanes.entry")]
        self._rooms = Builder("lanes.room", self._blocks[0].instructions)
        self._b = Builder("lanes.")
        self._homes: dict[Value, Value] = {}
        self._free: dict[int, list[Value]] = defaultdict(list)
        self._known: dict[tuple[Value, Value], Value] = {}
        self.tables: dict[Value, Variable] = {}

    def _begin(self, label: str) -> None:
        self._blocks.append(Block(label))
        self._b.into = self._blocks[-1].instructions

    def _room(self, type_: Type, shared: bool = False) -> Value:
        if shared and self._free[_size(type_)]:
            return self._free[_size(type_)].pop()
        return self._rooms.alloca(array(_size(type_), I8), align=_home_alignment(type_))

    def _table(self, value: Value) -> Value:
        count, cell = value.type.count, in_memory(value.type).element
        lanes = value.operands if isinstance(value, Aggregate) else [_uniform(value)] * count
        listed = Aggregate(array(count, cell), tuple(replace(lane, type=cell) for lane in lanes))
        name = f"{self._name}.table{len(self.tables)}"
        table = Variable(name, "constant", listed.type, listed, linkage="private")
        return symbol(self.tables.setdefault(listed, table).name)

    def _home(self, value: Value) -> Value:
        """Where a value lies. Only one that stays in its block shares its room with others."""
        if not isinstance(value, Local):
            return self._table(value)
        if value not in self._homes:
            self._homes[value] = self._room(value.type, _is_local(self._steps.get(value)))
        return self._homes[value]

    def _read(self, type_: Type, address: Value, index: Value, align: int = 4) -> Value:
        b, cell = self._b, in_memory(type_).element
        word = b.load(cell, b.element_address(cell, address, index), min(align, cell.stored_bytes))
        return word if cell == type_.element else b.cast("trunc", word, type_.element)

    def _lane(self, value: Value, index: Value) -> Value:
        if isinstance(value, Special | Splat):
            return _uniform(value)
        if (value, index) not in self._known:
            if not is_long(value.type):
                found = self._b.op("extractelement", value, index)
            elif (step := self._steps.get(value)) and step.fused:
                found = self._compute(step, index)
            else:
                found = self._read(value.type, self._home(value), index)
            self._known[value, index] = found
        return self._known[value, index]

    def _compute(self, step: Step, index: Value) -> Value:
        b, instruction, operands = self._b, step.instruction, step.instruction.operands
        if step.kind == "load":
            return self._read(step.type, operands[0], index, _alignment(instruction))
        if step.kind == "view":
            return self._read(step.type, self._home(operands[0]), index)
        if step.kind == "shuffle":
            return self._shuffled(step, index)
        if step.kind == "insert":
            is_here = b.icmp("eq", index, self._index(operands[2]))
            return b.op("select", is_here, operands[1], self._lane(operands[0], index))
        lanes = [self._lane(each, index) if each.type.is_vector else each for each in operands]
        return b.insert(replace(instruction, type=step.type.element, operands=lanes))

    def _index(self, operand: Value) -> Value:
        if (number := natural(operand)) is not None:
            return _word(number)
        return operand if operand.type == I32 else self._b.cast("zext", operand, I32)

    def _shuffled(self, step: Step, index: Value) -> Value:
        b, (first, second), mask = self._b, step.operands, step.mask
        count, fixed = first.type.count, natural(index)
        if fixed is not None or len(set(mask)) == 1:
            side, lane = divmod(mask[fixed or 0], count)
            return self._lane(step.operands[side], _word(lane))
        start = 0 if step.needs_homes else mask[0] - mask[0] % count
        if len({later - earlier for earlier, later in pairwise(mask)}) == 1:
            scaled = b.op("mul", index, _word(mask[1] - mask[0]))
            source = b.op("add", scaled, _word(mask[0] - start))
        else:
            small = vector(len(mask), I8 if max(mask) < 256 else I16)
            listed = Aggregate(small, tuple(Int(small.element, lane - start) for lane in mask))
            source = b.cast("zext", self._read(small, self._table(listed), index), I32)
        if not step.needs_homes:
            return self._lane(second if start else first, source)
        is_first = b.icmp("ult", source, _word(count))
        within = b.op("select", is_first, source, b.op("sub", source, _word(count)))
        if not is_long(first.type):
            return b.op("select", is_first, self._lane(first, within), self._lane(second, within))
        home = b.op("select", is_first, self._home(first), self._home(second))
        return self._read(first.type, home, within)

    @contextmanager
    def _loop(self, lanes: int) -> Iterator[Value]:
        b, before = self._b, self._blocks[-1].label
        body, after, following = b.fresh(), b.fresh(), Local(I32, b.fresh())
        b.jump(body)
        self._begin(body)
        yield (index := b.phi((_word(0), before), (following, body)))
        b.op("add", index, _word(1), name=following.name)
        b.branch(b.icmp("eq", following, _word(lanes)), after, body)
        self._begin(after)

    def _fill(self, step: Step) -> None:
        """Puts the lanes of a step into its home."""
        b, home, cell = self._b, self._home(step.instruction.result), in_memory(step.type).element
        with self._loop(step.type.count) as index:
            lane = self._compute(step, index)
            if cell != step.type.element:
                lane = b.cast("zext", lane, cell)
            b.store(lane, b.element_address(cell, home, index))

    def _copy(self, type_: Type, target: Value, source: Value, align: int = 4) -> None:
        arguments = target, source, _word(_size(type_)), Int(I1, 0)
        self._b.call("llvm.memcpy", *arguments, attributes=[{"align": align}] * 2)

    def _put(self, target: Value, value: Value, align: int = 4) -> None:
        if isinstance(value, Special):
            arguments = target, Int(I8, 0), _word(_size(value.type)), Int(I1, 0)
            self._b.call("llvm.memset", *arguments, attributes=[{"align": align}])
        else:
            self._copy(value.type, target, self._home(value), align)

    def _reduce(self, step: Step) -> None:
        """Each iteration reduces what came before, and one lane."""
        b, before, total = self._b, self._blocks[-1].label, step.instruction.result
        *start, value = step.instruction.operands
        with self._loop(value.type.count) as index:
            first = start[0] if start else poison(total.type)
            sofar = b.phi((first, before), (total, self._blocks[-1].label))
            lane = self._lane(value, index)
            both = b.call(step.instruction.callee_name, sofar, lane, returns=total.type)
            goes_on = Int(I1, 1) if start else b.icmp("ne", index, _word(0))
            b.op("select", goes_on, both, lane, name=total.name)

    def _whole(self, value: Value) -> Value:
        """An operand as a vector again, for an instruction that has no loop."""
        if not is_long(value.type) or not isinstance(value, Local):
            return value
        whole = self._b.load(in_memory(value.type), self._home(value), _home_alignment(value.type))
        return whole if whole.type == value.type else self._b.cast("trunc", whole, value.type)

    def _keep(self, value: Value) -> None:
        cells, home = in_memory(value.type), self._home(value)
        self._b.store(
            value if cells == value.type else self._b.cast("zext", value, cells),
            home,
            _home_alignment(value.type),
        )

    def _rewrite(self, step: Step) -> None:
        b, instruction, operands = self._b, step.instruction, step.instruction.operands
        if not step.kind or not (is_long(step.type) or any(is_long(v.type) for v in operands)):
            b.into.append(replace(instruction, operands=[*map(self._whole, operands)]))
            if is_long(step.type) and instruction.name:
                self._keep(instruction.result)
        elif step.kind == "store":
            self._put(operands[1], operands[0], _alignment(instruction))
        elif step.kind == "load":
            home = self._home(instruction.result)
            self._copy(step.type, home, operands[0], _alignment(instruction))
        elif step.kind == "reduce":
            self._reduce(step)
        elif step.kind == "extract":
            index = self._index(operands[1])
            if natural(index) is None:
                index = b.op("urem", index, _word(operands[0].type.count))
            b.op("freeze", self._lane(operands[0], index), name=instruction.name)
        elif is_long(step.type):
            self._fill(step)
        else:
            built: Value = poison(step.type)
            for index in map(_word, range(step.type.count)):
                built = b.op("insertelement", built, self._compute(step, index), index)
            b.op("freeze", built, name=instruction.name)

    def _rewrite_block(self, label: str, carriers: dict[Step, Value]) -> None:
        steps = self._plan[label]
        self._begin(label)
        self._b.into += [s.instruction for s in steps if s.kind == "phi" and s not in carriers]
        endings: dict[int, list[Value]] = defaultdict(list)
        for step in steps:
            self._b.place, self._known = step.instruction.place, {}
            for phi, carrier in carriers.items() if step is steps[-1] else ():
                for value, source in dict.fromkeys(phi.instruction.incoming):
                    if source == label:
                        self._put(carrier, value)
            if step in carriers:
                self._copy(step.type, self._home(step.instruction.result), carriers[step])
            elif not step.fused and step.kind != "phi":
                self._rewrite(step)
            if step.instruction.name and step.instruction.result in self._homes and _is_local(step):
                last = max(each.position for each in (step, *step.readers))
                endings[last].append(step.instruction.result)
            for done in endings.pop(step.position, ()):
                self._free[_size(done.type)].append(self._homes[done])

    def run(self) -> Function:
        # A phi's value is left for it in a place of its own, by the block that comes before.
        carriers = {s: self._room(s.type) for s in self._steps.values() if s.kind == "phi"}
        self._begin("lanes.start")
        for parameter in self._source.parameters:
            if is_long(parameter.type):
                self._keep(parameter.value)
        self._b.jump(self._source.blocks[0].label)
        ends = {}
        for label in self._plan:
            self._rewrite_block(label, carriers)
            ends[label] = self._blocks[-1].label
        self._rooms.jump("lanes.start")
        for block in (block for block in self._blocks if block.label in ends):
            block.instructions = [_from_ends(each, ends) for each in block.instructions]
        return replace(self._source, body=self._blocks)


def _from_ends(instruction: Instruction, ends: dict[str, str]) -> Instruction:
    """A phi now comes from the last of the blocks that each old one became."""
    if instruction.opcode != "phi":
        return instruction
    return replace(instruction, labels=[ends[label] for label in instruction.labels])


def scalarise(name: str, source: Function) -> tuple[Function, list[Variable]]:
    """The new function, and the constant tables that it reads."""
    scalariser = _Scalariser(name, source)
    return scalariser.run(), list(scalariser.tables.values())
