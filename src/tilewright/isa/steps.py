"""Places the steps of one instruction in time, as the instruction table's stages demand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from tilewright.isa.model import Access, Form, Instruction
from tilewright.isa.step_codes import BYPASSES, IN_FRAME, IS_CONSTANT, Fault

if TYPE_CHECKING:
    from tilewright.isa.target import CoreTarget

#: Takes a `Steps`, and then the arguments that the form's row gives.
Meaning = Callable[..., None]


class Step(NamedTuple):
    """`time` counts half cycles from the issue: reads and computing are even, and writes odd."""

    kind: str
    time: int
    operands: tuple[int, ...] = ()
    constant: int = 0
    detail: int = 0


class Latch(NamedTuple):
    """A value in the bundle's frame, which is there from `stage` on."""

    place: int
    size: int
    stage: int


Value = Access | Latch | int


class Unmodelled(Exception):
    """The instruction names a register that the emulator does not keep."""


class Steps:
    """Collects the steps of `instruction`. `link` is the address after its delay slots."""

    def __init__(self, core: CoreTarget, instruction: Instruction, link: int = 0) -> None:
        self.core, self.isa, self._model = core, core.isa, core.emulation
        self.instruction, self.form, self.link = instruction, instruction.form, link
        self.steps: list[Step] = []
        self._operands = {operand.name: operand for operand in self.form.operands}
        latches = self._model.latch_bytes
        self._free = sum(latches[slot] for slot in takewhile(self.form.slot.__ne__, latches))
        self._end = self._free + latches[self.form.slot]

    def has(self, *letters: str) -> str:
        """The first of these operands that the instruction has, if any."""
        return next((letter for letter in letters if letter in self._operands), "")

    def class_of(self, letter: str) -> str:
        """The name of an operand's register class. An immediate has none."""
        registers = self._operands[letter].registers
        return registers.name if registers else ""

    def updates(self, letter: str) -> bool:
        return letter in self._operands and self._operands[letter].write is not None

    def size(self, name: str) -> int:
        """The bytes of an operand, by its letter, or of a register."""
        register = str(self.instruction[name]) if name in self._operands else name
        return max(4, self.isa.bits(register) // 8)

    def number(self, letter: str) -> int:
        """An immediate, or the number in the name of a register."""
        value = self.instruction[letter]
        return value if isinstance(value, int) else int("".join(filter(str.isdigit, str(value))))

    def read(self, name: str, bypassed: bool = True) -> Value:
        """An operand by its letter, or else an implicit one by the name of its register."""
        if name not in self._operands:
            return next((a for a in self.form.reads if a.register == name), Access(name, 1))
        operand, value = self._operands[name], self.instruction[name]
        if isinstance(value, int):
            return value
        return Access(str(value), operand.read or 1, operand.bypass_for(str(value)) * bypassed)

    def latched(self, value: Value) -> Value:
        """A register's value as it is read, kept for later."""
        if not isinstance(value, Access):
            return value
        return Latch(self._place(value, time=-1), self.size(value.register), value.stage)

    def run(
        self,
        kind: str,
        results: Sequence[int],
        *inputs: Value,
        detail: int = 0,
        constant: int = 0,
        stage: int = 1,
        writes: bool = False,
    ) -> list[Latch]:
        """Adds a step once its inputs are read, and returns latches of the sizes in `results`.

        A step that `writes` runs in the second half of its cycle.
        """
        stage = max([stage, *(each.stage for each in inputs if not isinstance(each, int))])
        time, places = 2 * (stage - 1) + writes, []
        for each in inputs:
            if isinstance(each, int):
                value = each & 0xFFFFFFFF
                if constant != value and (constant or IS_CONSTANT in places):
                    each = self.run("move_4", [4], value, detail=0xFFFFFFFF)[0]
                else:
                    constant = value
            places.append(self._place(each, time))
        latches = [self._latch(size, stage) for size in results]
        operands = (*(latch.place for latch in latches), *places)
        self.steps.append(Step(kind, time, operands, constant, detail))
        return latches

    def write(self, name: str, value: Value, stepped: bool = False) -> None:
        """Lands a result. A pointer that is `stepped` is still taken to be in the same buffer."""
        if name in self._operands:
            operand, register = self._operands[name], str(self.instruction[name])
            target = Access(register, operand.write or 1, operand.bypass_for(register))
        else:
            target = next((a for a in self.form.writes if a.register == name), Access(name, 1))
        register, time = target.register, 2 * target.stage - 1
        if self.isa.leaves(register)[0] not in self._model.offsets:
            return  # A status flag, which may be cleared but not read.
        source = self._place(value, time)
        constant = value & 0xFFFFFFFF if isinstance(value, int) else 0
        for offset, size in self._stretches(register):
            if target.bypass and isinstance(value, Latch) and value.stage < target.stage:
                bypass = _bypass(target, size)
                self.steps.append(Step("forward", time - 2, (offset, source), size, bypass))
            if register == self.core.registers.stack:
                self.steps.append(Step("set_stack", time, (source,), constant))
            elif register in self._model.pointers and not stepped:
                number = self._model.pointers.index(register)
                self.steps.append(Step("set_pointer", time, (offset, source), constant, number))
            else:
                mask = (1 << self._kept_bits(register)) - 1 if size == 4 else 0
                self.steps.append(Step(f"move_{size}", time, (offset, source), constant, mask))
            source += size

    def _kept_bits(self, register: str) -> int:
        return self._model.kept_bits.get(register) or self.isa.bits(register)

    def _stretches(self, register: str) -> list[tuple[int, int]]:
        """The offset and size of each run of the register's parts. In a latch they are joined."""
        found: list[tuple[int, int]] = []
        for leaf in self.isa.leaves(register):
            if (offset := self._model.offsets.get(leaf)) is None:
                raise Unmodelled(register)
            size = max(4, self.isa.bits(leaf) // 8)
            if found and sum(found[-1]) == offset:
                offset, size = found[-1][0], found.pop()[1] + size
            found.append((offset, size))
        return found

    def _latch(self, size: int, stage: int) -> Latch:
        size = max(size, 8)
        start = self._free + -self._free % (32 if size >= 32 else 8)
        self._free = start + size
        assert self._free <= self._end, f"{self.form.name} needs more latches"
        return Latch(IN_FRAME + start, size, stage)

    def _place(self, value: Value, time: int) -> int:
        """Where a step at `time` finds a value. A register that is read sooner waits in a latch."""
        if isinstance(value, int):
            return IS_CONSTANT
        if isinstance(value, Latch):
            return value.place
        stretches, read = self._stretches(value.register), 2 * (value.stage - 1)
        if read == time and not value.bypass and len(stretches) == 1:
            return stretches[0][0]
        place = start = self._latch(sum(size for _, size in stretches), value.stage).place
        for offset, size in stretches:
            self.steps.append(Step(f"move_{size}", read, (place, offset), 0, 0xFFFFFFFF))
            if value.bypass:
                bypass = _bypass(value, size)
                self.steps.append(Step("overtake", read, (place, offset), size, bypass))
            place += size
        return start


def _bypass(access: Access, size: int) -> int:
    return BYPASSES.index(access.bypass if size >= 32 else f"{access.bypass} narrow")


@lru_cache(1 << 16)
def steps_of(core: CoreTarget, instruction: Instruction, link: int = 0) -> tuple[Step, ...]:
    """An instruction that is not modelled becomes a step that refuses it."""
    if instruction.form.meaning:
        name, *arguments = instruction.form.meaning
        steps = Steps(core, instruction, link)
        try:
            core.meanings[name](steps, *arguments)
            return tuple(steps.steps)
        except Unmodelled:
            pass
    return (Step("refuse", 0, detail=Fault.INSTRUCTION),)


def executes(form: Form) -> bool:
    return "nop" in form.flags or bool(form.meaning)
