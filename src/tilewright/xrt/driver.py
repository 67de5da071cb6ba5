"""The driver: hardware contexts, and running kernels in them. Both XRT interfaces stand on it."""

from __future__ import annotations

import sys
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tilewright import journal
from tilewright.collector import importing
from tilewright.delivery import listening
from tilewright.diagnostics import (
    DesignError,
    Diagnostic,
    Location,
    TilewrightError,
    caller_location,
)
from tilewright.formats.transaction import Opcode, Transaction, stream_size
from tilewright.formats.xclbin import Xclbin, kernel_arguments
from tilewright.settings import current_settings
from tilewright.sim.job import Job, Outcome
from tilewright.sim.memory import AddressSpace
from tilewright.target import device_named, npu_with
from tilewright.xrt import misuse
from tilewright.xrt.buffers import Buffer, DriverError

if TYPE_CHECKING:
    from tilewright.formats.control_elf import ControlElf, Sequence
    from tilewright.sim.array import Array

BUS_ADDRESS = "0000:00:00.0"

#: Finds the line of the host program that is calling, if that can be known.
Locate = Callable[[], Location | None]

_CONTEXT_LIMITS = {"npu1": 6, "npu2": 32}
# The driver numbers chips, not architectures: the first with AIE2P was its fourth.
_MODELS = {"npu1": "RyzenAI-npu1", "npu2": "RyzenAI-npu4"}
MOST_ARGUMENTS = 128
_FEWEST_ELF_ARGUMENTS = 3  # AMD's full ELFs declare so many, whatever their sequence takes.
_MOST_XCLBINS = 1024
_STATE_ERROR, _STATE_TIMEOUT = 5, 8


class Npu:
    """One simulated device, shared by the whole process."""

    def __init__(self, family: str) -> None:
        self.family, self.model = family, _MODELS[family]
        self.space = AddressSpace()
        self.contexts: weakref.WeakSet[Context] = weakref.WeakSet()
        self.lock = threading.RLock()
        self._residents: list[weakref.ref[Context]] = []  # the one that ran last comes last
        self._registered: dict[bytes, Xclbin] = {}

    def register(self, xclbin: Xclbin) -> None:
        with self.lock:
            self._registered.pop(xclbin.uuid, None)
            self._registered[xclbin.uuid] = xclbin
            if len(self._registered) > _MOST_XCLBINS:
                del self._registered[next(iter(self._registered))]

    def registered(self, uuid: bytes) -> Xclbin:
        if uuid not in self._registered:
            raise DriverError("no xclbin with this UUID is registered; call register_xclbin first")
        return self._registered[uuid]

    def full_elf(self, image: ControlElf) -> ControlElf:
        if self.family == "npu1":
            raise DriverError("the driver takes no full ELF on npu1; build an xclbin")
        return image

    def allocate(self, size: int, is_managed: bool = False) -> Buffer:
        """The syncs of a buffer that `is_managed` are made by our own code."""
        return Buffer.allocate(self.space, size, is_managed=is_managed)

    def occupy(self, context: Context) -> bool:
        """Gives a context the array. Returns whether its tiles are as its last run left them.

        Contexts take turns on all of npu2. On npu1 they lie side by side while columns last.
        """
        with self.lock:
            if self._residents and self._residents[-1]() is context:
                return True
            living = [each for resident in self._residents if (each := resident())]
            others = [each for each in living if each is not context]
            room = device_named(self.family).columns - context.device.columns
            while others and (
                self.family != "npu1" or sum(c.device.columns for c in others) > room
            ):
                others.pop(0)
            self._residents = [*map(weakref.ref, (*others, context))]
            return context in living


@cache
def npu_of(family: str) -> Npu:
    return Npu(family)


def open_npu(index: int = 0) -> Npu:
    if index != 0:
        raise DriverError(f"No such device with index '{index}'")
    return npu_of(current_settings().family)


def failure_state(error: TilewrightError) -> int:
    """The state in which XRT would find a run that failed in this way."""
    return _STATE_TIMEOUT if error.diagnostic.kind in ("deadlock", "watchdog") else _STATE_ERROR


class Context:
    """A partition of the array, configured for one xclbin or full ELF."""

    def __init__(
        self, npu: Npu, image: Xclbin | ControlElf, locate: Locate = caller_location
    ) -> None:
        self._instruction_buffers: weakref.WeakSet[Buffer] = weakref.WeakSet()
        self.npu, self.image, self.locate = npu, image, locate
        self._made_at = locate()
        self.settings = current_settings()
        self.reporter = misuse.Reporter(self.settings)
        self._array: Array | None = None
        self._lock = threading.RLock()
        if image.columns is None:
            raise DriverError(
                "an ELF with only instructions cannot make a context; pass the xclbin"
            )
        if not 0 < image.columns <= (available := device_named(npu.family).columns):
            raise DriverError(
                f"the design needs {image.columns} columns, and {npu.family} has {available}; "
                "TILEWRIGHT_DEVICE chooses the simulated device"
            )
        self.device = npu_with(npu.family, image.columns)
        with npu.lock:
            if len(npu.contexts) >= (limit := _CONTEXT_LIMITS[npu.family]):
                raise DriverError(f"cannot create a hardware context: {npu.family} allows {limit}")
            npu.contexts.add(self)

    def __del__(self) -> None:
        if getattr(self, "_array", None) and not sys.is_finalizing():
            self._discard_array()
            if self._instruction_buffers:
                self.reporter.warn_late(misuse.lifetime(self.locate() or self._made_at))

    def _new_array(self) -> Array:
        with importing("tilewright.sim.array"):  # A process that only compiles does without it.
            from tilewright.sim.array import Array

        extras = self.image.extras
        return Array(self.device, self.npu.space, extras, self.settings, self.reporter.warn)

    def _discard_array(self) -> None:
        if self._array:
            self._array.close()
        self._array = None

    def uses_instructions(self, buffer: Buffer) -> None:
        self._instruction_buffers.add(buffer)

    def _checksums(self, buffers: list[Buffer | None]) -> list[int]:
        if not self.settings.checksums:
            return []
        return [zlib.crc32(buffer.device) if buffer else 0 for buffer in buffers]

    def run(self, pdi: bytes | None, job: Job, buffers: list[Buffer | None]) -> Outcome:
        unsent = {n: buffer for n, buffer in enumerate(buffers) if buffer and buffer.has_unsent()}
        with self._lock:
            if not self.npu.occupy(self) and self._array:
                self._array.displace()
            array = self._array = self._array or self._new_array()
            outcome, before = None, self._checksums(buffers)
            found: list[Diagnostic] = []
            try:
                with listening(found) if self.settings.journal else nullcontext():
                    if pdi is not None:
                        array.load(pdi, job)
                    outcome = array.run(job)
            except DesignError as error:
                from tilewright.sim.state import state_of

                error.state = state_of(array.names)
                found += error.diagnostics
                raise
            finally:
                if self.settings.journal:
                    from tilewright.sim.describe import describe_run

                    result = describe_run(array, outcome, before, self._checksums(buffers), found)
                    journal.append(self.settings.journal, result)
                # A run that fails may have written too, and that is no change of the host's.
                uses = outcome.uses if outcome else array.uses
                for buffer, use in zip(buffers, uses, strict=False):
                    if buffer and use:
                        buffer.mark_used(use)
                if outcome is None:  # As the driver does after a timeout, start afresh.
                    self._discard_array()
            for number, changed in unsent.items():
                if use := outcome.uses[number]:
                    what = array.names.argument(number)
                    self.reporter.warn(misuse.unsent(changed, what, self.locate(), use))
            return outcome


class Kernel:
    """An entry point of a context. Its instructions come from an ELF, or else with each run."""

    def __init__(self, context: Context, name: str, module: ControlElf | None = None) -> None:
        self.context, self.name = context, name
        self.pdi: bytes | None = None
        self.elf, self.sequence = module, module.sequences[0] if module else None
        self.instruction_argument: int | None = None
        self.argument_names: list[str] = []
        image = context.image
        if isinstance(image, Xclbin):
            found = [k for k in image.kernels if k.name == name.partition(":")[0]]
            if not found:
                known = ", ".join(k.name for k in image.kernels)
                raise DriverError(f"the xclbin has no kernel '{name}'; it has {known}")
            if name.partition(":")[2].strip("{}") not in ("", found[0].instance):
                raise DriverError(f"'{name}' is no instance; the kernel's is {found[0].instance}")
            self.pdi, self.instruction_argument = found[0].pdi, found[0].instruction_argument
            self.first_buffer, self.arguments = found[0].first_buffer, found[0].arguments
            self.argument_names = [name for name, _, _ in kernel_arguments(found[0])]
        else:
            self.elf, self.sequence = image, sequence_named(image, name)
            self.first_buffer = 0
            self.arguments = max(self.sequence.arguments, _FEWEST_ELF_ARGUMENTS)
        self.packets: Buffer | None = None
        if self.sequence and (packets := self.sequence.control_packets):
            self.packets = context.npu.allocate(len(packets))
            self.packets.host[:] = packets
            self.packets.sync(True, len(packets), 0)

    def memory_group(self, argument: int) -> int:
        """Instructions lie in bank 1, and all other buffers in bank 0."""
        return int(argument == self.instruction_argument)


def sequence_named(elf: ControlElf, name: str) -> Sequence:
    found = [s for s in elf.sequences if name in (s.kernel, f"{s.kernel}:{s.name}")]
    if len(found) != 1:
        known = ", ".join(f"{s.kernel}:{s.name}" for s in elf.sequences)
        raise DriverError(f"the ELF has no one kernel '{name}'; it has {known}")
    return found[0]


class Run:
    """A kernel with its arguments. It can be executed any number of times."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.arguments: dict[int, Buffer | int] = {}
        self.scratchpad: Buffer | None = None
        self._time_to_wait = 0

    def check_argument(self, index: int) -> None:
        if not 0 <= index < self.kernel.arguments:
            raise DriverError(
                f"the kernel '{self.kernel.name}' has no argument {index}: it declares "
                f"{self.kernel.arguments}, counted from 0, and one more crashes XRT"
            )

    def set_argument(self, index: int, value: Buffer | int) -> None:
        self.check_argument(index)
        self.arguments[index] = value

    def get_scratchpad(self) -> Buffer:
        if self.scratchpad is None:
            sequence = self.kernel.sequence
            if not (size := _scratchpad_size(sequence.instructions) if sequence else 0):
                raise DriverError(f"the kernel '{self.kernel.name}' has no scratchpad")
            self.scratchpad = self.kernel.context.npu.allocate(size)
        return self.scratchpad

    def check_context(self, context: Context) -> None:
        if self.kernel.context is not context:
            raise DriverError("a runlist takes only runs of its own hardware context")

    def execute(self) -> Outcome:
        """Runs to the end, or raises what the simulator found."""
        context, self._time_to_wait = self.kernel.context, 0
        try:
            buffers = self._buffers()
            outcome = context.run(self.kernel.pdi, self._job(buffers), buffers)
        except TilewrightError as error:
            context.reporter.failed(error)
            raise
        self._time_to_wait = outcome.nanoseconds
        return outcome

    def wait(self, time: int | None) -> int | None:
        """Lets so many of the device's nanoseconds pass, or all. Returns what is left of `time`."""
        passed = self._time_to_wait if time is None else min(time, self._time_to_wait)
        self._time_to_wait -= passed
        return None if time is None else time - passed

    @property
    def is_running(self) -> bool:
        return self._time_to_wait > 0

    def _buffers(self) -> list[Buffer | None]:
        kernel, first = self.kernel, self.kernel.first_buffer
        given: Mapping[int, Buffer | int] = self.arguments
        if kernel.packets and kernel.sequence and kernel.sequence.packet_argument is not None:
            given = {**given, first + kernel.sequence.packet_argument: kernel.packets}
        values = (given.get(n) for n in range(first, max(given, default=0) + 1))
        return [value if isinstance(value, Buffer) else None for value in values]

    def _job(self, buffers: list[Buffer | None]) -> Job:
        kernel, ranges = self.kernel, [buffer.range if buffer else None for buffer in buffers]
        if kernel.elf and kernel.sequence:
            instructions = kernel.sequence.instructions
            pad = self.get_scratchpad().device if _scratchpad_size(instructions) else None
            return Job(instructions, ranges, False, kernel.elf.pdis, pad, kernel.elf.extras)
        place = kernel.instruction_argument or 0
        buffer = self.arguments.get(place)
        if not isinstance(buffer, Buffer):
            raise DriverError(f"argument {place} of '{kernel.name}' must be the instruction buffer")
        kernel.context.uses_instructions(buffer)
        if buffer.has_unsent():
            kernel.context.reporter.warn(
                misuse.unsent(buffer, "the instruction buffer", kernel.context.locate())
            )
        # Hosts pass the length in words or in bytes; the firmware goes by the stream's header.
        return Job(bytes(buffer.device[: max(stream_size(buffer.device), 16)]), ranges)


def wait_for(runs: Iterable[Run], milliseconds: float) -> bool:
    """Whether runs that follow each other end within a timeout, in device time. 0 means none."""
    time = int(milliseconds * 1e6) or None
    for run in runs:
        time = run.wait(time)
        if run.is_running:
            return False
    return True


@lru_cache(maxsize=64)
def _scratchpad_size(instructions: bytes) -> int:
    pads = Transaction.from_bytes(instructions).of_kind(Opcode.CREATE_SCRATCHPAD)
    return max((pad.size for _, _, pad in pads), default=0)
