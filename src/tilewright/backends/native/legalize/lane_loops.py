"""Rewrites a function of LLVM's so that long vectors are handled in loops over their lanes.

That is slower than a scalar instruction for each lane, but a fraction of the code.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

from tilewright.backends.native.legalize import lane_plan
from tilewright.backends.native.legalize.lane_plan import OPERAND, VECTOR, Shape, Step
from tilewright.llvmir import reader
from tilewright.llvmir.reader import Block, Instruction, Variable


class _Rewriter:
    def __init__(self, name: str, source: reader.Function) -> None:
        self._name, self._source = name, source
        self._plan = lane_plan.plan(source)
        steps = [step for block in self._plan.values() for step in block]
        self._steps = {step.instruction.result: step for step in steps if step.shape.is_long}
        self._entry = Block("%lanes.entry")
        self._blocks = [self._entry]
        self._count = 0
        self._place: int | None = None
        self._homes: dict[str, str] = {}
        self._free: dict[int, list[str]] = defaultdict(list)
        self._known: dict[tuple[str, str], str] = {}
        self.tables: dict[str, Variable] = {}

    def _fresh(self) -> str:
        self._count += 1
        return f"%lanes.{self._count}"

    def _emit(self, text: str, result: str | None = None) -> str:
        result = result or self._fresh()
        self._blocks[-1].instructions.append(Instruction(result, text, self._place))
        return result

    def _room(self, shape: Shape, shared: bool = False) -> str:
        if shared and self._free[shape.size]:
            return self._free[shape.size].pop()
        room = self._fresh()
        self._entry.instructions.append(Instruction(room, f"alloca [{shape.size} x i8], align 4"))
        return room

    def _table(self, shape: Shape, value: str) -> str:
        items = reader.split_commas(value[1:-1]) if value[0] == "<" else []
        numbers = [item.split()[-1] for item in items] or [_uniform(value)] * shape.lanes
        numbers = [{"true": "1", "false": "0"}.get(number, number) for number in numbers]
        listed = f"[{', '.join(f'{shape.cell} {number}' for number in numbers)}]"
        name = f"{self._name}.table{len(self.tables)}"
        table = Variable(name, "constant", f"[{shape.lanes} x {shape.cell}]", listed, False)
        return f"@{self.tables.setdefault(listed, table).name}"

    def _home(self, shape: Shape, value: str) -> str:
        """Where a value lies. Only one that stays in its block shares its room with others."""
        if not value.startswith("%"):
            return self._table(shape, value)
        if value not in self._homes:
            self._homes[value] = self._room(shape, self._is_local(self._steps.get(value)))
        return self._homes[value]

    @staticmethod
    def _is_local(step: Step | None) -> bool:
        if step is None or step.kind == "phi":
            return False
        return all(each.block == step.block and each.kind != "phi" for each in step.readers)

    def _cell(self, shape: Shape, address: str, index: str) -> str:
        return self._emit(f"getelementptr {shape.cell}, ptr {address}, i32 {index}")

    def _read(self, shape: Shape, address: str, index: str, align: int = 4) -> str:
        align = min(align, shape.size // shape.lanes)
        cell = self._cell(shape, address, index)
        word = self._emit(f"load {shape.cell}, ptr {cell}, align {align}")
        if shape.cell == shape.element:
            return word
        return self._emit(f"trunc {shape.cell} {word} to {shape.element}")

    def _lane(self, shape: Shape, value: str, index: str) -> str:
        step = self._steps.get(value)
        if not value.startswith(("%", "<")):
            return _uniform(value)
        if (value, index) not in self._known:
            if not shape.is_long:
                found = self._emit(f"extractelement {shape} {value}, i32 {index}")
            elif step and step.fused:
                found = self._compute(step, index)
            else:
                found = self._read(shape, self._home(shape, value), index)
            self._known[value, index] = found
        return self._known[value, index]

    def _compute(self, step: Step, index: str) -> str:
        instruction, shape = step.instruction, step.shape
        parts = instruction.operands
        if step.kind == "load":
            return self._read(shape, reader.value_in(parts[1]), index, _alignment(instruction))
        if step.kind == "view":
            return self._read(shape, self._home(*step.operands[0]), index)
        if step.kind == "shuffle":
            return self._shuffled(step, index)
        if step.kind == "insert":
            is_here = self._emit(f"icmp eq i32 {index}, {self._index(parts[2])}")
            old = self._lane(*step.operands[0], index)
            return self._emit(f"select i1 {is_here}, {parts[1]}, {shape.element} {old}")
        lanes = [self._lane(*operand, index) for operand in step.operands]
        text = instruction.text
        if len(lanes) > len(OPERAND.findall(text)):
            text = f"{text[: -len(parts[-1])]}{lanes.pop()}"
        text = OPERAND.sub(lambda match: f"{match[1]} {lanes.pop(0)}", text)
        return self._emit(VECTOR.sub(r"\2", text))

    def _index(self, operand: str) -> str:
        if operand.startswith("i32 ") or reader.value_in(operand).isdigit():
            return reader.value_in(operand)
        return self._emit(f"zext {operand} to i32")

    def _shuffled(self, step: Step, index: str) -> str:
        (shape, first), (_, second), mask = *step.operands, step.mask
        if index.isdigit() or len(set(mask)) == 1:
            side, lane = divmod(mask[int(index) if index.isdigit() else 0], shape.lanes)
            return self._lane(*step.operands[side], str(lane))
        start = 0 if step.needs_homes else mask[0] - mask[0] % shape.lanes
        if len({b - a for a, b in pairwise(mask)}) == 1:
            scaled = self._emit(f"mul i32 {index}, {mask[1] - mask[0]}")
            source = self._emit(f"add i32 {scaled}, {mask[0] - start}")
        else:
            small = Shape(len(mask), "i8" if max(mask) < 256 else "i16")
            listed = f"<{', '.join(f'{small.element} {lane - start}' for lane in mask)}>"
            number = self._read(small, self._table(small, listed), index)
            source = self._emit(f"zext {small.element} {number} to i32")
        if not step.needs_homes:
            return self._lane(shape, second if start else first, source)
        is_first = self._emit(f"icmp ult i32 {source}, {shape.lanes}")
        beyond = self._emit(f"sub i32 {source}, {shape.lanes}")
        within = self._emit(f"select i1 {is_first}, i32 {source}, i32 {beyond}")
        if not shape.is_long:
            one, other = (self._lane(shape, value, within) for value in (first, second))
            return self._emit(
                f"select i1 {is_first}, {shape.element} {one}, {shape.element} {other}"
            )
        one, other = self._home(shape, first), self._home(shape, second)
        return self._read(
            shape, self._emit(f"select i1 {is_first}, ptr {one}, ptr {other}"), within
        )

    @contextmanager
    def _loop(self, lanes: int) -> Iterator[str]:
        before, body, after, following = self._blocks[-1].label, *(self._fresh() for _ in range(3))
        self._emit(f"br label {body}")
        self._blocks.append(Block(body))
        yield (index := self._emit(f"phi i32 [ 0, {before} ], [ {following}, {body} ]"))
        self._emit(f"add i32 {index}, 1", following)
        self._emit(
            f"br i1 {self._emit(f'icmp eq i32 {following}, {lanes}')}, label {after}, label {body}"
        )
        self._blocks.append(Block(after))

    def _fill(self, shape: Shape, room: str, step: Step | None, value: str = "") -> None:
        """Puts the lanes of a step, or else of a value, into `room`."""
        with self._loop(shape.lanes) as index:
            lane = self._compute(step, index) if step else self._lane(shape, value, index)
            if shape.cell != shape.element:
                lane = self._emit(f"zext {shape.element} {lane} to {shape.cell}")
            self._emit(f"store {shape.cell} {lane}, ptr {self._cell(shape, room, index)}")

    def _copy(self, shape: Shape, target: str, source: str, align: int = 4) -> None:
        ends = f"ptr align {align} {target}, ptr align {align} {source}"
        self._emit(f"call void @llvm.memcpy({ends}, i32 {shape.size}, i1 false)")

    def _put(self, shape: Shape, target: str, value: str, align: int = 4) -> None:
        if value in ("zeroinitializer", "poison", "undef"):
            self._emit(
                f"call void @llvm.memset(ptr align {align} {target}, i8 0, i32 {shape.size})"
            )
        else:
            self._copy(shape, target, self._home(shape, value), align)

    def _reduce(self, step: Step) -> None:
        """Each round reduces what came before, and one lane."""
        instruction, (shape, value) = step.instruction, step.operands[0]
        element, before, total = shape.element, self._blocks[-1].label, instruction.result
        *start, _ = instruction.arguments
        with self._loop(shape.lanes) as index:
            first = reader.value_in(start[0]) if start else "poison"
            sofar = self._emit(
                f"phi {element} [ {first}, {before} ], [ {total}, {self._blocks[-1].label} ]"
            )
            lane = self._lane(shape, value, index)
            both = self._emit(
                f"call {element} @{instruction.callee}({element} {sofar}, {element} {lane})"
            )
            goes_on = "true" if start else self._emit(f"icmp ne i32 {index}, 0")
            self._emit(f"select i1 {goes_on}, {element} {both}, {element} {lane}", total)

    def _whole(self, match: re.Match[str]) -> str:
        """An operand as a vector again, for an instruction that has no loop."""
        shape, value = Shape.of(match[1]), match[2]
        if not shape.is_long or not value.startswith("%"):
            return match[0]
        cells = Shape(shape.lanes, shape.cell)
        whole = self._emit(f"load {cells}, ptr {self._home(shape, value)}, align 4")
        if cells != shape:
            whole = self._emit(f"trunc {cells} {whole} to {shape}")
        return f"{shape} {whole}"

    def _keep(self, shape: Shape, value: str) -> None:
        cells, home = Shape(shape.lanes, shape.cell), self._home(shape, value)
        whole = value if cells == shape else self._emit(f"zext {shape} {value} to {cells}")
        self._emit(f"store {cells} {whole}, ptr {home}, align 4")

    def _rewrite(self, step: Step) -> None:
        instruction, shape, result = step.instruction, step.shape, step.instruction.result or ""
        has_long_operand = any(each.is_long for each, _ in step.operands)
        if not step.kind or not (shape.is_long or has_long_operand):
            text = OPERAND.sub(self._whole, instruction.text)
            self._blocks[-1].instructions.append(replace(instruction, text=text))
            if shape.is_long:
                self._keep(shape, result)
        elif step.kind == "store":
            target = reader.value_in(instruction.operands[1])
            self._put(step.operands[0][0], target, step.operands[0][1], _alignment(instruction))
        elif step.kind == "load":
            source = reader.value_in(instruction.operands[1])
            self._copy(shape, self._home(shape, result), source, _alignment(instruction))
        elif step.kind == "reduce":
            self._reduce(step)
        elif step.kind == "extract":
            vector, value = step.operands[0]
            index = self._index(instruction.operands[1])
            if not index.isdigit():
                index = self._emit(f"urem i32 {index}, {vector.lanes}")
            self._emit(f"freeze {vector.element} {self._lane(vector, value, index)}", result)
        elif shape.is_long:
            self._fill(shape, self._home(shape, result), step)
        else:
            built = "poison"
            for number in range(shape.lanes):
                lane = f"{shape.element} {self._compute(step, str(number))}"
                built = self._emit(f"insertelement {shape} {built}, {lane}, i32 {number}")
            self._emit(f"freeze {shape} {built}", result)

    def _rewrite_block(self, label: str, carriers: dict[Step, str]) -> None:
        steps = self._plan[label]
        self._blocks.append(Block(label))
        self._blocks[-1].instructions += [
            s.instruction for s in steps if s.kind == "phi" and s not in carriers
        ]
        endings: dict[int, list[Step]] = defaultdict(list)
        for step in steps:
            self._place, self._known = step.instruction.place, {}
            for phi, carrier in carriers.items() if step is steps[-1] else ():
                for value, source in dict.fromkeys(lane_plan.incoming(phi.instruction)):
                    if source == label:
                        self._put(phi.shape, carrier, value)
            if step in carriers:
                self._copy(
                    step.shape,
                    self._home(step.shape, step.instruction.result or ""),
                    carriers[step],
                )
            elif not step.fused and step.kind != "phi":
                self._rewrite(step)
            if step.instruction.result in self._homes and self._is_local(step):
                endings[max(each.position for each in (step, *step.readers))].append(step)
            for done in endings.pop(step.position, ()):
                self._free[done.shape.size].append(self._homes[done.instruction.result or ""])

    def run(self) -> reader.Function:
        # A phi's value is left for it in a place of its own, by the block that comes before.
        carriers = {s: self._room(s.shape) for s in self._steps.values() if s.kind == "phi"}
        self._blocks.append(Block("%lanes.start"))
        for type_, name in OPERAND.findall(", ".join(self._source.parameters)):
            if Shape.of(type_).is_long:
                self._keep(Shape.of(type_), name)
        self._emit(f"br label {self._source.blocks[0].label}")
        ends = {}
        for label in self._plan:
            self._rewrite_block(label, carriers)
            ends[label] = self._blocks[-1].label
        self._entry.instructions.append(Instruction(None, "br label %lanes.start"))
        for block in (block for block in self._blocks if block.label in ends):
            block.instructions = [_from_ends(each, ends) for each in block.instructions]
        return replace(self._source, blocks=self._blocks)


def _uniform(value: str) -> str:
    return value.strip(")").split()[-1]


def _alignment(access: Instruction) -> int:
    return min(4, int(access.operands[-1].removeprefix("align ")))


def _from_ends(instruction: Instruction, ends: dict[str, str]) -> Instruction:
    """A phi now comes from the last of the blocks that each old one became."""
    if instruction.opcode != "phi":
        return instruction
    text = re.sub(rf", (%{reader.NAME}) \]", lambda m: f", {ends[m[1]]} ]", instruction.text)
    return replace(instruction, text=text)


def with_lane_loops(name: str, source: reader.Function) -> tuple[reader.Function, list[Variable]]:
    """The new function, and the constant tables that it reads."""
    rewriter = _Rewriter(name, source)
    return rewriter.run(), list(rewriter.tables.values())
