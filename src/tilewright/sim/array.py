"""A simulated array: it is configured by a PDI, and runs instruction streams on host buffers."""

from __future__ import annotations

import contextlib
import dataclasses
import struct
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from tilewright import hostcode
from tilewright.diagnostics import DesignError, Diagnostic, Location, Note
from tilewright.formats import transaction
from tilewright.formats.extras import Extras
from tilewright.formats.transaction import UpdateFunction
from tilewright.progress import activity
from tilewright.settings import Settings
from tilewright.sim.console import Console
from tilewright.sim.engine import binding
from tilewright.sim.engine.ops import Program, RefusedOp, lower_configuration, lower_instructions
from tilewright.sim.engine.protocol import (
    MAX_REGIONS,
    RECORDING_TRACE,
    Counter,
    Notice,
    NoticeKind,
    Status,
)
from tilewright.sim.findings import notices
from tilewright.sim.job import Job, Outcome
from tilewright.sim.memory import AddressSpace, HostRange
from tilewright.sim.observation import Observer, observers
from tilewright.target import BlockWrite, Device, Tile
from tilewright.target.registers import PROGRAM_MEMORY

if TYPE_CHECKING:
    from tilewright.sim.counters import Counters
    from tilewright.sim.emulator import Machine
    from tilewright.sim.findings.names import Names
    from tilewright.sim.trace import TraceUnits

#: How long, in cycles, the array goes on after a stream has ended, unless it stands still sooner.
_LINGER = 1_000_000
_MOST_WORDINGS = 64
_NOTHING = b""
_OF_COUNTERS = (NoticeKind.COUNTERS_WRITTEN, NoticeKind.COUNTERS_READ, NoticeKind.COUNTERS_RESET)
_DISPLACED = Note(
    "another context has run since this one last did, so the tiles have lost their state"
)


class Array:
    """The state of one hardware context, which lasts from run to run."""

    def __init__(
        self,
        device: Device,
        space: AddressSpace,
        extras: Extras,
        settings: Settings,
        warn: Callable[[Diagnostic], None],
    ) -> None:
        self.device, self.settings = device, settings
        self.engine = binding.Engine(device, settings)
        self._space, self._extras, self._warn = space, extras, warn
        self._loader = hostcode.Loader(
            settings.checks, hostcode.Probes(settings.debug, settings.numerics)
        )
        self._console = Console()
        self.machines: dict[Tile, Machine] = {}
        self._pdi = _NOTHING
        self._job = Job(_NOTHING, ())
        self._program = Program(device)
        self._ranges: list[HostRange | None] = []
        self._state_table = _NOTHING
        self._names: Names | None = None
        self._losses: list[Note] = []
        self._risks: dict[int, Diagnostic] = {}  # by channel: a push that may yet be lost
        self._traces: TraceUnits | None = None
        self._counters: Counters | None = None
        self._counts_work = settings.timeline  # Counting slows core code, so it waits to be needed.
        self._runs = 0
        self._was_displaced = False
        self._wordings: dict[Hashable, Diagnostic | None] = {}
        self._observers: tuple[Observer, ...] = ()
        self.started = 0  # the cycle at which the last run began
        self.switch = 0  # the cycles that it took, before that, to bring its design back

    def close(self) -> None:
        self.engine.close()
        self._loader.close()

    @property
    def names(self) -> Names:
        if self._names is None:
            from tilewright.sim.findings.names import Names

            debug_map = self._extras.debug_map
            if self._job.extras and self._job.extras is not self._extras:
                debug_map += self._job.extras.debug_map
            self._names = Names(
                self.engine, debug_map, self._pdi, self._job.instructions, self.machines
            )
        return self._names

    @property
    def uses(self) -> list[int]:
        """What the last run has done with each of its arguments."""
        return self.engine.region_uses(min(len(self._job.arguments), len(self._ranges)))

    @property
    def design(self) -> str:
        """Tells what last ran from other designs."""
        from tilewright.formats.debug_map import digest

        return digest(self._pdi + self._job.instructions)

    def load(self, pdi: bytes, first: Job | None = None) -> None:
        """Configures the array, unless `pdi` is the last that was loaded, and lets it settle.

        Its cores start now, so they must know whether the `first` job will trace them.
        """
        self.switch = 0
        if pdi is self._pdi or pdi == self._pdi:
            return
        with contextlib.suppress(RefusedOp):  # The run will say so.
            coming = first and lower_instructions(self.device, first.instructions, first.folded)
            self._counts_work |= bool(coming and coming.watches_cores)
        self._job, self._program = Job(_NOTHING, ()), Program(self.device)
        self.switch = self._configure(pdi) * bool(self._runs)
        self._begin(0)
        self._drive()

    def _begin(self, regions: int) -> int:
        if self._counters:
            self._counters.end_run()
        return self.engine.begin(self._program.ops, regions)

    def displace(self) -> None:
        """Another context has had the tiles, so nothing is left of their state."""
        self.engine.reset()
        self.engine.lose_memory()
        self._pdi, self._names, self._traces, self._was_displaced = _NOTHING, None, None, True

    def run(self, job: Job) -> Outcome:
        """Runs a stream to its end. After a `DesignError` the array is of no further use."""
        self._job, self._names, self._losses, self._ranges = job, None, [], []
        try:
            self._program = lower_instructions(self.device, job.instructions, job.folded)
        except RefusedOp as refusal:
            self._refuse(refusal, self.names.op_location(refusal.op))
        self._counts_work |= self._program.watches_cores
        if job.pdis:
            self.switch = 0
        self._map_arguments(job.arguments)
        self._runs += 1
        self._show_observers()
        for observer in self._observers:
            observer.began(self.names)
        self.started = self._begin(len(self._ranges))
        self._drive()
        cycles = self.engine.counter(Counter.CONTROLLER_TIME) - self.started
        is_slow = cycles > notices.DRIVER_TIMEOUT * self.engine.timing.clock
        if is_slow and not (self.settings.debug or self.settings.numerics):
            self.report(notices.slow_run(self.names, cycles))
        self._check_drains()
        if self.settings.checks and (agent := self.engine.leftover()) is not None:
            from tilewright.sim.findings.leftover import explain_leftover

            if finding := self._worded(agent, lambda: explain_leftover(self.names, agent)):
                self.report(finding)
        if self._was_displaced and self.settings.checks:
            if finding := self._worded(_DISPLACED, lambda: notices.lost_statics(self.names)):
                self.report(finding)
        self._was_displaced = False
        for observer in self._observers:
            observer.ended(self.names, cycles)
        return Outcome(cycles, self.uses, self.engine.timing.nanoseconds(cycles))

    def _show_observers(self) -> None:
        """Lets those of this moment choose what to watch in the design that is loaded."""
        if self._observers:
            self.engine.watch_nothing()
        self._observers = observers()
        for observer in self._observers:
            observer.configured(self.names)

    def _check_drains(self) -> None:
        for channel in self.engine.unawaited():
            from tilewright.sim.findings.ordering import unawaited

            cause = "unawaited", channel, self.engine.state(channel).awaited
            if finding := self._worded(cause, partial(unawaited, self.names, channel)):
                self.report(finding)

    def report(self, finding: Diagnostic) -> None:
        if self._was_displaced and finding.kind in ("uninitialized", "deadlock"):
            finding = dataclasses.replace(finding, notes=(*finding.notes, _DISPLACED))
        if finding.severity == "error":
            raise DesignError(finding)
        self._warn(finding)

    def _worded(self, cause: Hashable, word: Callable[[], Diagnostic | None]) -> Diagnostic | None:
        """Wording is slow, and a design called in a loop gives the same causes each time."""
        key = (self._pdi, self._job.instructions, cause)
        if key not in self._wordings:
            if len(self._wordings) >= _MOST_WORDINGS:
                self._wordings.clear()
            self._wordings[key] = word()
        return self._wordings[key]

    def _refuse(self, refusal: RefusedOp, location: Location | None = None) -> NoReturn:
        kind = None if refusal.kind == "wrong-device" else refusal.kind
        raise DesignError(str(refusal), location, kind=kind) from None

    def _configure(self, pdi: bytes) -> int:
        """Returns the cycles that the firmware would take over it."""
        try:
            configuration = lower_configuration(self.device, pdi)
        except RefusedOp as refusal:
            self._refuse(refusal)
        if self._pdi:
            self.engine.reset()
        self._pdi, self._names = pdi, None
        self._console.printers.clear()
        self._counts_work |= configuration.watches_cores
        self.engine.configure(configuration.ops)
        self._show_observers()
        return self.engine.timing.loading(len(pdi))

    def _map_arguments(self, arguments: Sequence[HostRange | None]) -> None:
        self._ranges = []
        for part in (*arguments, *[None] * (self._program.arguments - len(arguments))):
            self._map(part)

    def _map(self, part: HostRange | None) -> None:
        self.engine.set_region(len(self._ranges), part)
        self._ranges.append(part)

    # The loop around the engine

    def _drive(self) -> None:
        try:
            self._run_engine()
        finally:
            self.engine.dismiss()
            self._console.flush()

    def _run_engine(self) -> None:
        status = self.engine.run(_LINGER)
        if status != Status.FINISHED or self.engine.counter(Counter.RECORDING):
            # Under a debugger, the time is the user's own.
            with contextlib.nullcontext() if self.settings.debug else activity("simulating"):
                status = self._go_on(status)
        for agent in list(self._risks):
            self.report(self._risks.pop(agent))
        if status == Status.STUCK:
            from tilewright.sim.findings.deadlock import explain_deadlock

            self.report(explain_deadlock(self.names, self._losses))

    def _go_on(self, status: int) -> int:
        """Serves the engine each time that it stops, until it has nothing more to do."""
        engine, watchdog = self.engine, None
        while True:
            if status == Status.NOTICE:
                for notice in engine.take_notices():
                    self._attend(notice)
            elif status == Status.PAUSED:
                from tilewright.sim.watchdog import Watchdog

                watchdog = watchdog or Watchdog(
                    engine, 0 if self.settings.debug else self.settings.watchdog
                )
                if finding := watchdog.look(lambda: self.names):
                    self.report(finding)
            elif not self._flush_traces():
                return status
            status = engine.run(_LINGER)

    def _flush_traces(self) -> bool:
        """Lets the trace units send what they have seen. False if that is nothing."""
        if not self.engine.counter(Counter.RECORDING) & RECORDING_TRACE:
            return False
        if self._traces is None:
            from tilewright.sim.trace import TraceUnits

            self._traces = TraceUnits(self.engine, self._kept_counters(), self.report)
        return self._traces.flush(self._runs)

    def _kept_counters(self) -> Counters:
        if self._counters is None:
            from tilewright.sim.counters import Counters

            self._counters = Counters(self.engine)
        return self._counters

    def _attend(self, notice: Notice) -> None:
        if notice.kind == NoticeKind.CORE_ENABLED:
            self._start_core(notice.agent)
        elif notice.kind == NoticeKind.ASKED:
            self._firmware(self._program.asked[notice.first], notice.first)
        elif notice.kind == NoticeKind.UNKNOWN_ADDRESS:
            self._find_buffer(notice.first)
        elif notice.kind == NoticeKind.CORE_FAULT:
            self._attend_core(notice)
        elif notice.kind in (NoticeKind.RELEASED, NoticeKind.TASK_STARTED):
            for observer in self._observers:
                observer.noticed(notice)
        elif notice.kind in _OF_COUNTERS:
            self._kept_counters().attend(notice)
        elif notice.kind == NoticeKind.HEADER_FROM_DATA:
            self._attend_header(notice)
        elif finding := self._worded(
            notice, lambda: notices.word_notice(self.names, notice, self._ranges)
        ):
            if notice.kind == NoticeKind.QUEUE_FULL:
                self._risks[notice.agent] = finding
                return
            if notice.kind == NoticeKind.PUSH_DROPPED:
                self._risks.pop(notice.agent, None)
            if notice.kind in (NoticeKind.PUSH_DROPPED, NoticeKind.NO_RULE):
                self._losses.append(Note(f"earlier, {finding.message}", finding.location))
            self.report(finding)

    def _attend_header(self, notice: Notice) -> None:
        """A word that could be a header is worth telling of only if the run then hangs."""
        if finding := self._worded(notice, lambda: notices.header_from_data(self.names, notice)):
            text = f"earlier, {finding.message}; if that is no header, {finding.help}"
            self._losses.append(Note(text, finding.location))
            if finding.severity != "remark":
                self.report(finding)

    def _attend_core(self, notice: Notice) -> None:
        tile, _ = self.engine.place_of(notice.agent)
        found: Diagnostic | str | None
        if tile in self.machines:
            from tilewright.sim.emulator import in_array

            found = in_array.attend(self.names, tile, notice.first)
        else:
            found = notices.word_fault(self.names, notice)
        if isinstance(found, str):
            self._console.write(tile, found)
        elif found:
            self.report(found)

    def _start_core(self, agent: int) -> None:
        tile, _ = self.engine.place_of(agent)
        program = self.engine.read(tile, PROGRAM_MEMORY, self.device.limits(tile).program_size)
        self._names = None
        self._show_observers()  # Register writes may have loaded another design.
        if not hostcode.is_image(program):
            from tilewright.sim.emulator import in_array

            machine = self.machines[tile] = in_array.make_machine(
                self.names, tile, program, self.settings, self._counts_work
            )
            self.engine.start_core(tile, machine.entry, machine.address, self._counts_work)
            if self.settings.numerics:
                self.report(notices.numerics_unwatched())
            return
        self.machines.pop(tile, None)
        blobs = self._extras.blobs
        if self._job.extras and self._job.extras is not self._extras:
            blobs = {**blobs, **self._job.extras.blobs}
        self._loader.counts_work = self._counts_work
        entry = self._loader.entry(tile, program, blobs)
        self.engine.start_core(tile, entry, None, self._counts_work)
        if self._loader.prints(tile, program):
            self._console.printers.add(tile)

    def _find_buffer(self, address: int) -> None:
        """A host may put a buffer's address into a descriptor by itself, instead of passing it."""
        allocation = self._space.find(address)
        passed = any(part and part.allocation is allocation for part in self._ranges)
        if allocation and not passed and len(self._ranges) < MAX_REGIONS:
            self._map(HostRange(allocation, 0, allocation.size))
            self.engine.use_regions(len(self._ranges))

    # What the firmware does besides writing registers

    def _firmware(self, op: transaction.Op, number: int) -> None:
        try:
            if isinstance(op, transaction.LoadPdi):
                if not self._job.pdis and not op.address:
                    return  # Only a full ELF gives it an image; without one the firmware goes on.
                if op.id not in self._job.pdis:
                    raise RefusedOp(f"the sequence loads PDI {op.id}, which its file does not hold")
                # The firmware skips a PDI that it loaded last, and the array keeps its state.
                if self._job.pdis[op.id] is not self._pdi:
                    self._load_in_run(self._job.pdis[op.id])
            elif isinstance(op, transaction.CreateScratchpad):
                if self._job.scratchpad is None:
                    raise RefusedOp("the sequence has a scratchpad, which only an ELF can supply")
                self._state_table = bytes(self._job.scratchpad[: op.size])
            elif isinstance(op, transaction.UpdateRegister):
                self._update_register(op, number)
        except RefusedOp as refusal:
            self._refuse(refusal, self.names.op_location(number))

    def _load_in_run(self, pdi: bytes) -> None:
        """A stream with one PDI loads it only when another context has run, as for an xclbin."""
        loads = (op for op in self._program.asked.values() if isinstance(op, transaction.LoadPdi))
        if len({op.id for op in loads}) > 1:
            self.engine.spend(self.engine.timing.loading(len(pdi)))
            self._configure(pdi)
        else:
            self.switch = self._configure(pdi) * (self._runs > 1)

    def _update_register(self, op: transaction.UpdateRegister, number: int) -> None:
        if 4 * op.index + 4 > len(self._state_table):
            raise RefusedOp(
                f"word {op.index} is outside the {len(self._state_table)}-byte scratchpad"
            )
        (value,) = struct.unpack_from("<I", self._state_table, 4 * op.index)
        step = -op.argument if op.function == UpdateFunction.DECR else op.argument
        change = value * step if op.function == UpdateFunction.MUL else value + step
        update = Program(self.device)
        tile, offset = self.device.split_address(update.checked(op.address, 2))
        # Designs that pass on chips add to words that nothing has written, and find zeros.
        low, high = (
            0 if self.engine.is_unwritten(tile, at) else self.engine.read_word(tile, at)
            for at in (offset, offset + 4)
        )
        if self.engine.is_unwritten(tile, offset):
            self.report(notices.update_of_unwritten(self.names, number, tile, offset))
        total = ((high & 0xFFFF) << 32 | low & ~3) + change
        if total % 4 and not tile.row:
            self.report(notices.odd_address(self.names, number, "its buffer", total % 4))
        words = (total & 0xFFFFFFFC, high & ~0xFFFF | total >> 32 & 0xFFFF)
        self.engine.configure(update.extend([BlockWrite(op.address, words)]).ops)
