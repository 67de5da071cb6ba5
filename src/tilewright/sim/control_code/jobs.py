"""A model of the CERT job runner: pages in order on each uC, and a page's jobs in turns.

It executes the bytes of the pages. A job runs until it waits or yields, and the uC's DMA is taken
to finish at once. The array is asked for a token or a register only when no job can go on without.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

from tilewright import limits
from tilewright.diagnostics import DesignError, Location
from tilewright.formats.binary import WORD_MASK
from tilewright.formats.cert.code import ADDRESS_IN_REGISTER, VALUE_IN_REGISTER, Instruction, Job
from tilewright.formats.cert.pages import DecodedPage, PagedCode
from tilewright.formats.transaction import MaskPoll, Sync
from tilewright.sim.control_code.memory import PageMemory
from tilewright.sim.control_code.waits import Bus, Meeting, Turns, Wait, Waits
from tilewright.target import Device, MaskWrite, Write
from tilewright.target import control_code as facts

_ENDED = object()


@dataclass
class _Controller:
    """`loaded` holds the id and first page of the last load of each kind."""

    number: int
    registers: dict[int, int] = field(default_factory=dict)
    loaded: dict[str, tuple[int, int]] = field(default_factory=dict)
    depth: int = 0
    is_switching: bool = False
    was_preempted: bool = False


@dataclass
class _Page:
    memory: PageMemory
    deferred: dict[int, Job]
    launched: list[Job] = field(default_factory=list)


def run_control_code(code: PagedCode, device: Device, bus: Bus, *, preempt: bool = False) -> None:
    """Runs every uC to its end, or raises `error[deadlock]`.

    With `preempt`, another context takes the array at each preemption point.
    """
    count = facts.microcontrollers(device)
    if beyond := [number for number in code.images if number >= count]:
        raise DesignError(f"there is code for uC {beyond[0]}, and {device.name} has {count} uCs")
    _Runner(code, device, bus, preempt).run()


class _Runner:
    def __init__(self, code: PagedCode, device: Device, bus: Bus, preempt: bool) -> None:
        self.code, self.device, self.bus, self.preempt = code, device, bus, preempt
        self.waits = Waits(bus, sorted(code.images))

    def run(self) -> None:
        streams = [self.pages(_Controller(number), 0) for number in sorted(self.code.images)]
        seen = -1
        while streams := _one_turn_each(streams):
            if self.waits.progress == seen:
                self.waits.ask_array()
            seen = self.waits.progress

    def pages(self, controller: _Controller, first: int) -> Turns:
        for page in self.code.pages_from(controller.number, first):
            _check_slots(page)
            yield from self._page(controller, page)

    def _page(self, controller: _Controller, decoded: DecodedPage) -> Turns:
        deferred = {job.id: job for job in decoded.jobs if job.start == "start_job_deferred"}
        page = _Page(PageMemory(self.code.target, decoded.body, self.bus), deferred)
        unstarted = deque(job for job in decoded.jobs if job.id not in deferred)
        running: list[Turns] = []
        gate = None
        while True:
            launched, page.launched = page.launched, []
            running += [_Job(self, controller, job, page).turns() for job in launched]
            running = _one_turn_each(running)
            while unstarted and gate not in running:
                turns = _Job(self, controller, job := unstarted.popleft(), page).turns()
                gate = turns if _holds_later_jobs(job) else None
                running += _one_turn_each([turns])
            if not (running or page.launched):
                break
            yield None
        for job in deferred.values():
            message = f"the simulator does not model a page that never launches its job {job.id}"
            raise DesignError(message, job.location, kind="unmodelled")


def _one_turn_each(streams: list[Turns]) -> list[Turns]:
    """Returns those that have not ended."""
    return [stream for stream in streams if next(stream, _ENDED) is not _ENDED]


def _holds_later_jobs(job: Job) -> bool:
    swaps = any(each.name in (*facts.LOADS, "preempt") for each in job.instructions)
    return swaps or job.start == "start_cond_job_preempt"


def _check_slots(page: DecodedPage) -> None:
    slots: dict[int, Job] = {}
    for job in page.jobs:
        if (other := slots.setdefault(job.id % facts.JOB_SLOTS, job)) is not job:
            message = f"jobs {other.id} and {job.id} share a place in their page's table"
            hint = f"give them ids that differ modulo {facts.JOB_SLOTS}"
            raise DesignError(message, job.location, help=hint, kind="deadlock")


class _Job:
    def __init__(self, runner: _Runner, controller: _Controller, job: Job, page: _Page) -> None:
        self.runner, self.controller, self.job, self.page = runner, controller, job, page
        self.waits = runner.waits
        self.own: dict[int, int] = {}

    def _file(self, register: int) -> dict[int, int]:
        return self.own if register < facts.JOB_REGISTERS else self.controller.registers

    def _get(self, register: int) -> int:
        return self._file(register).get(register, 0)

    def _set(self, register: int, value: int) -> None:
        self._file(register)[register] = value & WORD_MASK

    def _wait(self, instruction: Instruction, needs: Sync | MaskPoll | None = None) -> Wait:
        return Wait(self.controller.number, self.job.id, instruction, needs)

    def turns(self) -> Turns:
        is_conditional = self.job.start == "start_cond_job_preempt"
        if not is_conditional or self.controller.was_preempted:
            for instruction in self.job.instructions:
                self.waits.progress += 1
                if not self._at_once(instruction):
                    yield from self._with_waiting(instruction)
        if is_conditional:
            end = self._wait(Instruction("end_job", (), self.job.location))
            yield from self.waits.meet_all("after a job that follows preemption", end)
        self.waits.progress += 1

    def _at_once(self, instruction: Instruction) -> bool:
        bus, location = self.runner.bus, instruction.location
        match instruction.name, instruction.operands:
            case "write32", (address, value):
                bus.write(Write(address, value), location)
            case "maskwrite32", (address, mask, value):
                bus.write(MaskWrite(address, value, mask), location)
            case "write32_d", (flags, address, value):
                address = self._get(address) if flags & ADDRESS_IN_REGISTER else address
                value = self._get(value) if flags & VALUE_IN_REGISTER else value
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
                self.page.memory.patch(table, entries, argument, location)
            case "uc_dma_write_des" | "uc_dma_write_des_sync", (*_, chain):
                self.page.memory.push(chain, location)
            case "launch_job", (number,):
                if number not in self.page.deferred:
                    raise DesignError(f"no deferred job {number} is left to launch", location)
                self.page.launched.append(self.page.deferred.pop(number))
            case "wait_uc_dma" | "nop" | "sleep" | "save_timestamps", _:
                pass  # The DMA has finished, and the model keeps neither a clock nor a log.
            case "save_register", (address, _):
                bus.read(address, location)
            case "rel_acq_sync", _:
                bus.meet_at_lock(location)
            case _:
                return False
        return True

    def _with_waiting(self, instruction: Instruction) -> Turns:
        waits, location = self.waits, instruction.location
        match instruction.name, instruction.operands:
            case "local_barrier", (barrier, count):
                meeting = Meeting(f"at lb{barrier}", self.controller.number)
                yield from waits.meet(meeting, self._wait(instruction), count)
            case "remote_barrier", (barrier, mask):
                party = [n for n in range(facts.PARTY_BITS) if mask >> n & 1]
                yield from waits.meet(Meeting(f"at rb{barrier}"), self._wait(instruction), party)
            case "wait_tcts", (tile, actor, count):
                for _ in range(count):
                    yield from waits.block(
                        self._wait(instruction, self._sync(tile, actor, location))
                    )
            case "poll32", (address, value):
                yield from waits.block(self._wait(instruction, MaskPoll(address, value, WORD_MASK)))
            case "maskpoll32", (address, mask, value):
                yield from waits.block(self._wait(instruction, MaskPoll(address, value, mask)))
            case "load_pdi" | "load_cores", _:
                yield from self._load(instruction)
            case "load_last_pdi", _:
                yield from self._load_again(location)
            case "preempt", _:
                yield from self._preempt(instruction)
            case "yield", _:
                yield None
            case name, _:
                message = f"the simulator does not model {facts.INSTRUCTIONS[name].mnemonic}"
                raise DesignError(message, location, kind="unmodelled")

    def _sync(self, number: int, actor: int, location: Location | None) -> Sync:
        tile = facts.tile_with_id(number)
        for (direction, channel), sender in facts.actors(self.runner.device, tile).items():
            if sender == actor:
                return Sync(*tile, direction, channel)
        message = f"this waits for tokens of channel {actor} of tile {tile}, and there is none such"
        raise DesignError(message, location, kind="deadlock")

    def _section(self, first: int, location: Location | None) -> Turns:
        controller = self.controller
        if controller.depth > 2 * limits.NESTED_LOADS:
            raise DesignError("the sections load each other without end", location, kind="deadlock")
        controller.depth += 1
        yield from self.runner.pages(controller, first)
        controller.depth -= 1

    def _load(self, instruction: Instruction) -> Turns:
        """The firmware skips what it loaded last, and the uCs meet all the same."""
        (number, first), loaded = instruction.operands, self.controller.loaded
        if instruction.name not in loaded or loaded[instruction.name][0] != number:
            if instruction.name == "load_pdi":
                loaded.clear()
                self.runner.bus.reset()
            loaded[instruction.name] = number, first
            yield from self._section(first, instruction.location)
        yield from self.waits.meet_all("after a load", self._wait(instruction))

    def _load_again(self, location: Location | None) -> Turns:
        if "load_pdi" not in self.controller.loaded:
            message = f"uC {self.controller.number} has loaded no PDI that it could load again"
            raise DesignError(message, location, help="load one first", kind="deadlock")
        for _, first in list(self.controller.loaded.values()):
            yield from self._section(first, location)

    def _preempt(self, instruction: Instruction) -> Turns:
        (point, save, restore), controller = instruction.operands, self.controller
        yield from self.waits.meet_all(f"at preemption point {point}", self._wait(instruction))
        if self.runner.preempt and not controller.is_switching:
            controller.is_switching = True
            yield from self._section(save, instruction.location)
            switch = self.runner.bus.switch_context
            yield from self.waits.meet_all("after saving", self._wait(instruction), switch)
            yield from self._section(restore, instruction.location)
            controller.is_switching, controller.was_preempted = False, True
