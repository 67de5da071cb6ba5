"""Runs machine code on one core with no array around it, for tests, benchmarks and the fuzzer."""

from __future__ import annotations

import ctypes
from collections import deque
from collections.abc import Iterator
from ctypes import CFUNCTYPE, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from typing import TYPE_CHECKING, Any, NamedTuple

from tilewright.diagnostics import DesignError, Diagnostic, InputError
from tilewright.isa.cores import core_target
from tilewright.isa.target import CoreTarget
from tilewright.sim.emulator import faults, layout
from tilewright.sim.emulator.state import Area, Machine, Program
from tilewright.sim.engine.protocol import ESTIMATES, SITE_IS_ADDRESS
from tilewright.target.windows import WINDOWS

if TYPE_CHECKING:
    from tilewright.formats.core_elf import ObjectFile

_SLICE = 2_000_000  # bundles between looks at Ctrl-C
_CASCADE_BYTES = 64

#: `tw_services`: each one's result, and its parameters after the core.
SERVICES = {
    "acquire": (None, c_uint32, c_int32),
    "release": (None, c_uint32, c_int32),
    "stream_get": (c_uint64,),
    "stream_put": (None, c_uint32, c_uint32),
    "cascade_get": (None, c_void_p),
    "cascade_put": (None, c_void_p),
    "event": (None, c_uint32),
    "read_register": (c_uint32, c_uint32),
    "write_register": (None, c_uint32, c_uint32),
    "yield": (None,),
    "fault": (None, c_void_p),
    "stream_try_get": (c_int64,),
    "stream_try_put": (c_uint32, c_uint32, c_uint32),
    "open_window": (None, c_uint32),
    "cross": (None,),
}


class Interface(ctypes.Structure):
    """`tw_core`."""

    _fields_ = (
        ("cycles", c_int64),
        ("deadline", c_int64),
        ("services", c_void_p),
        ("image", c_void_p),
        ("window", c_void_p * len(WINDOWS)),
        ("written", c_void_p * len(WINDOWS)),
        ("stack_bytes", c_uint32),
        ("column", c_uint32),
        ("row", c_uint32),
        ("site", c_uint32),
        ("place", c_void_p),
        ("context", c_void_p),
        ("run", c_uint32),
        ("closed", c_uint32),
        ("meter", c_void_p),
        ("request", c_void_p),
        ("is_between_calls", c_uint32),
        ("follows_calls", c_uint32),
    )


class Step(NamedTuple):
    """The bundle that is about to issue."""

    cycle: int
    address: int
    text: str


class _Blocked(Exception):
    """The core waits for something that nothing will bring."""


class Core:
    """A core with all four memories. Its locks, streams and cascade are plain collections."""

    def __init__(
        self, executable: ObjectFile | tuple[CoreTarget, bytes], errata: bool = False
    ) -> None:
        """Bare code has no header that names its core, so it comes with one."""
        self.target = (
            executable[0] if isinstance(executable, tuple) else core_target(executable.arch)
        )
        windows = self.target.memory.windows
        self._addresses = range(windows.start, windows.stop)
        self.warnings: list[Diagnostic] = []
        self.locks: dict[int, int] = {}
        self.stream_in: deque[int] = deque()
        self.stream_out: list[int] = []
        self.cascade_in: deque[bytes] = deque()
        self.cascade_out: list[bytes] = []
        self.events: list[int] = []
        self.event_cycles: list[int] = []
        self.tile_registers: dict[int, int] = {}
        self._memory = ctypes.create_string_buffer(len(self._addresses))
        self._written = ctypes.create_string_buffer(len(self._addresses) // 4)
        self._symbols: dict[str, int] = {}
        self._functions: list[tuple[int, str]] = []
        self._error: BaseException | None = None
        code, areas = (
            (executable[1], []) if isinstance(executable, tuple) else self._load(executable)
        )
        self.program = Program(self.target, code, kept=False)
        self._machine = Machine(self.program, windows, areas, errata=errata)
        self._machine.status.is_alone = True
        self._callbacks = [self._callback(name) for name in SERVICES]
        addresses = (ctypes.cast(each, c_void_p) for each in self._callbacks)
        self._services = (c_void_p * len(SERVICES))(*addresses)
        self._interface = Interface(services=ctypes.addressof(self._services), row=2)
        for number, start in enumerate(range(0, len(self._addresses), windows.step)):
            self._interface.window[number] = ctypes.addressof(self._memory) + start
            self._interface.written[number] = ctypes.addressof(self._written) + start // 4

    def _load(self, executable: ObjectFile) -> tuple[bytes, list[Area]]:
        code, areas = bytearray(), []
        for section in executable.sections:
            if section.kind == "code":
                code += bytes(max(0, section.address - len(code)))
                code[section.address : section.address + len(section.data)] = section.data
            elif section.size:
                self.write(section.address, section.data)
                areas.append(Area(section.address, section.size))
        self._symbols = {symbol.name: symbol.value for symbol in executable.symbols}
        self._functions = sorted(
            (s.value, s.name) for s in executable.symbols if s.kind == "function"
        )
        return bytes(code), areas

    def _offset(self, address: int, size: int) -> int:
        if not self._addresses.start <= address <= self._addresses.stop - size:
            raise InputError(f"a core has no {size} bytes of data memory at {address:#x}")
        return address - self._addresses.start

    def write(self, address: int, data: bytes) -> None:
        start = self._offset(address, len(data))
        ctypes.memmove(ctypes.addressof(self._memory) + start, bytes(data), len(data))

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(ctypes.addressof(self._memory) + self._offset(address, size), size)

    def _span(self, register: str) -> tuple[str, int]:
        isa, offsets = self.target.isa, self.target.emulation.offsets
        if register not in isa.registers or isa.leaves(register)[0] not in offsets:
            raise InputError(f"the emulator has no register '{register}'")
        return isa.leaves(register)[0], max(4, isa.bits(register) // 8)

    def register(self, name: str) -> int:
        return int.from_bytes(self._machine.read(*self._span(name)), "little")

    def set_register(self, name: str, value: int) -> None:
        first, size = self._span(name)
        self._machine.write(first, (value % (1 << 8 * size)).to_bytes(size, "little"))

    @property
    def stack_used(self) -> int:
        return int(self._machine.status.stack_top - self._machine.status.stack_base)

    def call(self, function: str | int = 0, limit: int = 100_000_000, **registers: int) -> int:
        """Runs until the function returns or the core is done, and gives the cycles taken."""
        machine, status, record = self._machine, self._machine.status, self.program.record
        began = self._enter(function, registers)
        while not status.stop:
            if status.now - began > limit:
                raise self._failure(f"has not finished after {limit} cycles", status.pc, "watchdog")
            machine.runtime.tw_emulate(machine.address, min(_SLICE, limit + 1))
            if record.heat > record.hot and not status.stop:
                self.program.translate(whole=False)
        if self._error:
            raise self._error
        return int(status.now - began)

    def steps(self, function: str | int = 0, **registers: int) -> Iterator[Step]:
        """As `call`, but pauses before each bundle. A register shows what has arrived by then."""
        machine, status = self._machine, self._machine.status
        began = self._enter(function, registers)
        while not status.stop:
            if status.pc != layout.RETURN_ADDRESS:
                yield Step(
                    int(status.now - began), int(status.pc), faults.bundle_text(machine, status.pc)
                )
            machine.runtime.tw_emulate(machine.address, 1)
        if self._error:
            raise self._error

    def _enter(self, function: str | int, registers: dict[str, int]) -> int:
        if isinstance(function, str) and function not in self._symbols:
            raise InputError(f"the program has no symbol '{function}'")
        roles, stack = self.target.registers, self.target.memory.own.start
        for name, value in {
            roles.stack: stack,
            roles.link: layout.RETURN_ADDRESS,
            **registers,
        }.items():
            self.set_register(name, value)
        machine, status = self._machine, self._machine.status
        status.pc = status.last = self._symbols[function] if isinstance(function, str) else function
        began, self._error = status.now, None
        machine.runtime.tw_attach(machine.address, ctypes.addressof(self._interface))
        return int(began)

    @property
    def _context(self) -> faults.Context:
        def function(address: int) -> str:
            return max((f for f in self._functions if f[0] <= address), default=(0, ""))[1]

        return faults.Context(function=function)

    def _failure(self, doing: str, address: int, kind: str) -> DesignError:
        notes = tuple(faults.whereabouts(self._machine, address, self._context))
        return DesignError(f"the core {doing}", notes=notes, kind=kind)

    def _callback(self, name: str) -> Any:
        result, *parameters = SERVICES[name]

        def serve(_: int, *arguments: int) -> int | None:
            try:
                self._interface.cycles += ESTIMATES["SERVICE_CYCLES"] * (name != "fault")
                answer: int | None = getattr(self, f"_{name}")(*arguments)
                return answer
            except _Blocked as blocked:
                address = self._interface.site - SITE_IS_ADDRESS
                self._error = self._failure(f"waits for ever for {blocked}", address, "deadlock")
            except BaseException as error:  # It cannot pass through C, so `call` raises it.
                self._error = error
            self._machine.status.stop = layout.Stop.FAULT
            return None if result is None else 0

        return CFUNCTYPE(result, c_void_p, *parameters)(serve)  # type: ignore[arg-type]

    def _acquire(self, lock: int, value: int) -> None:
        held = self.locks.get(lock, 0)
        if held < -value if value < 0 else held != value:
            raise _Blocked(f"lock {lock}")
        self.locks[lock] = held + min(value, 0)

    def _release(self, lock: int, value: int) -> None:
        self.locks[lock] = self.locks.get(lock, 0) + value

    def _stream_get(self) -> int:
        if not self.stream_in:
            raise _Blocked("a word on its stream")
        return self.stream_in.popleft()

    def _stream_put(self, word: int, last: int) -> None:
        self.stream_out.append(word | last << 32)

    def _stream_try_get(self) -> int:
        return self.stream_in.popleft() if self.stream_in else -1

    def _stream_try_put(self, word: int, last: int) -> int:
        self._stream_put(word, last)
        return 1

    def _cascade_get(self, address: int) -> None:
        if not self.cascade_in:
            raise _Blocked("the cascade")
        data = self.cascade_in.popleft().ljust(_CASCADE_BYTES, b"\0")
        ctypes.memmove(address, data, _CASCADE_BYTES)

    def _cascade_put(self, address: int) -> None:
        self.cascade_out.append(ctypes.string_at(address, _CASCADE_BYTES))

    def _event(self, number: int) -> None:
        self.events.append(number)
        self.event_cycles.append(int(self._machine.status.now))

    def _read_register(self, offset: int) -> int:
        return self.tile_registers.get(offset, 0)

    def _write_register(self, offset: int, value: int) -> None:
        self.tile_registers[offset] = value

    def _fault(self, address: int) -> None:
        finding = faults.explain(faults.Report.read(address), self._machine, self._context)
        if finding.severity == "error":
            raise DesignError(finding)
        self.warnings.append(finding)
