"""A model of the CERT job runner: pages in order on each uC, and a page's jobs in turns.

A job runs until it waits or yields, and the uC's DMA is taken to finish at once. The array is
asked for a token or a register only when no job can go on without it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tilewright.diagnostics import DesignError, Location, Note
from tilewright.formats import control_code, transaction
from tilewright.formats.binary import WORD_MASK
from tilewright.formats.control_code import ControlCode, Instruction, Page
from tilewright.formats.transaction import AddressPatch, MaskPoll, Sync
from tilewright.sim.findings.wording import count_of
from tilewright.target import BlockWrite, Device, Direction, MaskWrite, Write
from tilewright.target import control_code as facts
from tilewright.target.registers import DESCRIPTOR_STRIDE

_MOST_NESTED_LOADS = 16


class Bus(Protocol):
    """The array, as a uC reaches it."""

    def write(self, op: transaction.Op, location: Location | None) -> None: ...

    def read(self, address: int, location: Location | None) -> int: ...

    def wait(self, op: Sync | MaskPoll, location: Location | None) -> bool:
        """Lets the array run until `op` is met, or until it stands still: then False."""

    def meet_at_lock(self, location: Location | None) -> None:
        """Releases a lock, and waits to acquire it again."""

    def standstill(self) -> Sequence[Note]:
        """Why the last wait was not met."""


@dataclass
class _Controller:
    number: int
    registers: dict[int, int] = field(default_factory=dict)
    loaded: int | None = None
    depth: int = 0


@dataclass
class _Wait:
    """A job that stands at `instruction`, until `met` is set or the array gives `needs`."""

    controller: int
    job: int
    instruction: Instruction
    needs: Sync | MaskPoll | None = None
    met: bool = False


_Turns = Iterator[_Wait | None]
"""Yields at the end of each turn: what it waits for, or None if it can go on."""


def run_control_code(code: ControlCode, device: Device, bus: Bus) -> None:
    """Runs every uC to its end, or raises `error[deadlock]`."""
    _Runner(code, device, bus).run()


class _Runner:
    def __init__(self, code: ControlCode, device: Device, bus: Bus) -> None:
        self.code, self.device, self.bus = code, device, bus
        self.barriers: dict[tuple[int | None, int], list[_Wait]] = defaultdict(list)
        self.waits: list[_Wait] = []
        self.progress = 0

    def run(self) -> None:
        pages = sorted(self.code.pages.items())
        streams = [self.pages(_Controller(number), own) for number, own in pages]
        seen = -1
        for _ in _in_turns(streams):
            if self.progress == seen:
                self._ask_array()
            seen = self.progress

    def _ask_array(self) -> None:
        for wait in self.waits:
            if wait.needs and not wait.met and self.bus.wait(wait.needs, wait.instruction.location):
                wait.met = True
                break
        if not any(wait.met for wait in self.waits):
            raise self._deadlock()

    def pages(self, controller: _Controller, pages: Sequence[Page]) -> _Turns:
        for page in pages:
            patches: dict[str, list[tuple[int, int]]] = defaultdict(list)
            yield from _in_turns([_Job(self, controller, job, patches).turns() for job in page])

    def block(self, wait: _Wait) -> _Turns:
        self.waits.append(wait)
        while not wait.met:
            yield wait
        self.waits.remove(wait)
        self.progress += 1

    def meet(self, barrier: tuple[int | None, int], wait: _Wait, expected: int) -> _Turns:
        self.barriers[barrier].append(wait)
        if len(self.barriers[barrier]) >= expected:
            for arrived in self.barriers.pop(barrier):
                arrived.met = True
        yield from self.block(wait)

    def _deadlock(self) -> DesignError:
        # Those that wait for the array come first: whoever waits at a barrier waits for them.
        first, *others = sorted(self.waits, key=lambda wait: wait.needs is None)
        notes = [Note(self._wording(wait), wait.instruction.location) for wait in others]
        if first.needs and not self.bus.wait(first.needs, first.instruction.location):
            notes += self.bus.standstill()
        message = f"the control code can never finish: {self._wording(first)}"
        return DesignError(message, first.instruction.location, notes=tuple(notes), kind="deadlock")

    def _wording(self, wait: _Wait) -> str:
        who, (name, operands, _) = f"job {wait.job} of uC {wait.controller}", wait.instruction
        if isinstance(wait.needs, Sync):
            tile, direction = facts.tile_with_id(operands[0]), Direction(wait.needs.direction)
            return f"{who} waits for a token from {direction.name} {wait.needs.channel} of {tile}"
        if isinstance(wait.needs, MaskPoll):
            return f"{who} polls {wait.needs.address:#x} for {wait.needs.value:#x}"
        if name == "local_barrier":
            come = len(self.barriers[wait.controller, operands[0]])
            wanted = count_of(operands[1], "job")
            return f"{who} waits at lb{operands[0]} for {wanted}, with {come} there"
        there = {other.controller for other in self.barriers[None, operands[0]]}
        absent = (n for n in range(facts.PARTY_BITS) if operands[1] >> n & 1 and n not in there)
        return f"{who} waits at rb{operands[0]} for uC {', '.join(map(str, absent))}"


def _in_turns(streams: list[_Turns]) -> _Turns:
    """Gives each a turn, and yields after each round, until all have ended."""
    ended = object()
    while streams := [stream for stream in streams if next(stream, ended) is not ended]:
        yield None


class _Job:
    def __init__(
        self,
        runner: _Runner,
        controller: _Controller,
        job: control_code.Job,
        patches: dict[str, list[tuple[int, int]]],
    ) -> None:
        self.runner, self.controller, self.job, self.patches = runner, controller, job, patches
        self.own: dict[int, int] = {}

    def _file(self, register: int) -> dict[int, int]:
        return self.own if register < facts.JOB_REGISTERS else self.controller.registers

    def _get(self, register: int) -> int:
        return self._file(register).get(register, 0)

    def _set(self, register: int, value: int) -> None:
        self._file(register)[register] = value & WORD_MASK

    def turns(self) -> _Turns:
        for instruction in self.job.instructions:
            self.runner.progress += 1
            if not self._at_once(instruction):
                yield from self._with_waiting(instruction)

    def _at_once(self, instruction: Instruction) -> bool:
        bus, location = self.runner.bus, instruction.location
        match instruction.name, instruction.operands:
            case "write32", (address, value):
                bus.write(Write(address, value), location)
            case "maskwrite32", (address, mask, value):
                bus.write(MaskWrite(address, value, mask), location)
            case "write32_d", (flags, address, value):
                address = (
                    self._get(address) if flags & control_code.ADDRESS_IN_REGISTER else address
                )
                value = self._get(value) if flags & control_code.VALUE_IN_REGISTER else value
                bus.write(Write(address, value), location)
            case "read32", (register, address):
                self._set(register, bus.read(address, location))
            case "read32_d", (pointer, register):
                self._set(register, bus.read(self._get(pointer), location))
            case "mov", (register, value):
                self._set(register, value)
            case "add", (register, value):
                self._set(register, self._get(register) + value)
            case "apply_offset_57", (table, entries, argument):
                self._patch(table, entries, argument, location)
            case "uc_dma_write_des" | "uc_dma_write_des_sync", (*_, chain):
                self._push(chain, location)
            case "wait_uc_dma" | "nop" | "preempt", _:  # Nothing else ever wants the array.
                pass
            case "sleep" | "save_timestamps", _:  # The model keeps neither a clock nor a log.
                pass
            case "save_register", (address, _):
                bus.read(address, location)
            case "rel_acq_sync", _:
                bus.meet_at_lock(location)
            case _:
                return False
        return True

    def _with_waiting(self, instruction: Instruction) -> _Turns:
        runner, number = self.runner, self.controller.number

        def wait(needs: Sync | MaskPoll | None = None) -> _Wait:
            return _Wait(number, self.job.id, instruction, needs)

        match instruction.name, instruction.operands:
            case "local_barrier", (barrier, count):
                yield from runner.meet((number, barrier), wait(), count)
            case "remote_barrier", (barrier, mask):
                yield from runner.meet((None, barrier), wait(), mask.bit_count())
            case "wait_tcts", (tile, actor, count):
                for _ in range(count):
                    yield from runner.block(wait(self._sync(tile, actor, instruction.location)))
            case "poll32", (address, value):
                yield from runner.block(wait(MaskPoll(address, value, WORD_MASK)))
            case "maskpoll32", (address, mask, value):
                yield from runner.block(wait(MaskPoll(address, value, mask)))
            case "load_pdi", (pdi, section):
                yield from self._load(pdi, section, instruction.location)
            case _:
                yield None
                runner.progress += 1

    def _sync(self, number: int, actor: int, location: Location | None) -> Sync:
        tile = facts.tile_with_id(number)
        for (direction, channel), sender in facts.actors(self.runner.device, tile).items():
            if sender == actor:
                return Sync(*tile, direction, channel)
        message = f"this waits for tokens of channel {actor} of tile {tile}, and there is none such"
        raise DesignError(message, location, kind="deadlock")

    def _load(self, pdi: int, section: str, location: Location | None) -> _Turns:
        controller = self.controller
        if controller.depth > _MOST_NESTED_LOADS:
            raise DesignError("the sections load each other without end", location, kind="deadlock")
        if pdi != controller.loaded:
            controller.loaded, controller.depth = pdi, controller.depth + 1
            yield from self.runner.pages(controller, self.runner.code.sections[section])
            controller.depth -= 1

    def _patch(self, table: str, entries: int, argument: int, location: Location | None) -> None:
        if argument == facts.OWN_ADDRESS or self.patches[table]:
            message = "the simulator models only one patch of a table, with an argument's address"
            raise DesignError(message, location, kind="unmodelled")
        self.patches[table] = [(n * DESCRIPTOR_STRIDE // 4 + 1, argument) for n in range(entries)]

    def _push(self, chain: str, location: Location | None) -> None:
        code, bus = self.runner.code, self.runner.bus
        for table, address, length, has_next in code.chains[chain]:
            words = code.tables[table]
            if length > len(words):
                message = f"'{chain}' copies {length} words from '{table}', which has {len(words)}"
                raise DesignError(message, location, kind="out-of-bounds")
            bus.write(BlockWrite(address, tuple(words[:length])), location)
            for word, argument in self.patches[table]:
                if word + 1 < length:
                    offset = words[word] | (words[word + 1] & 0xFFFF) << 32
                    bus.write(AddressPatch(address + 4 * word, argument, offset), location)
            if not has_next:
                return
        message = f"the last descriptor of '{chain}' is not marked as the last"
        raise DesignError(message, location, kind="out-of-bounds")
