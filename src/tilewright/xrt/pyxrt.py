"""XRT's Python module, on the simulated NPU. The lower-case class names are XRT's.

A run is simulated when it is started. If it fails, `wait` raises the finding as a `DesignError`,
where a real device would give a timeout. The timeout of a wait counts the device's time.
"""

from __future__ import annotations

import copy
import ctypes
import operator
import sys
from datetime import timedelta
from enum import IntEnum, IntFlag
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from tilewright.diagnostics import InputError, TilewrightError, caller_location
from tilewright.files import read_bytes
from tilewright.formats import xclbin as xclbin_format
from tilewright.xrt import driver, misuse
from tilewright.xrt.buffers import Buffer, DriverError, check_flags

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray


class xclBOSyncDirection(IntEnum):
    XCL_BO_SYNC_BO_TO_DEVICE = 0
    XCL_BO_SYNC_BO_FROM_DEVICE = 1


class ert_cmd_state(IntEnum):
    ERT_CMD_STATE_NEW = 1
    ERT_CMD_STATE_QUEUED = 2
    ERT_CMD_STATE_COMPLETED = 4
    ERT_CMD_STATE_ERROR = 5
    ERT_CMD_STATE_ABORT = 6
    ERT_CMD_STATE_SUBMITTED = 7
    ERT_CMD_STATE_TIMEOUT = 8
    ERT_CMD_STATE_NORESPONSE = 9
    ERT_CMD_STATE_SKERROR = 10
    ERT_CMD_STATE_SKCRASHED = 11


class cv_status(IntEnum):
    no_timeout = 0
    timeout = 1


class xrt_info_device(IntEnum):
    bdf, interface_uuid, kdma, max_clock_frequency_mhz, m2m = range(5)
    name = 5  # type: ignore[assignment]
    nodma, offline, electrical, thermal, mechanical, memory, platform, pcie_info = range(6, 14)
    host, dynamic_regions, vmr = 14, 17, 18


class xrt_msg_level(IntEnum):
    emergency, alert, critical, error, warning, notice, info, debug = range(8)


def log_message(level: xrt_msg_level, tag: str, message: str) -> None:
    """XRT's default verbosity shows warnings and what is worse."""
    if level <= xrt_msg_level.warning:
        print(f"[{tag}] {level.name.upper()}: {message}", file=sys.stderr)


XCL_BO_FLAGS_NONE = 0


def _parsed(parse: Callable[[bytes], Any], source: str | bytes) -> Any:
    if isinstance(source, bytes | bytearray | memoryview):
        return parse(bytes(source))
    if not isinstance(source, str):
        raise TypeError(f"XRT takes a file's name as a str, not a {type(source).__name__}")
    try:
        data = read_bytes(source)
    except InputError as error:
        raise DriverError(error.diagnostic.message) from None
    try:
        return parse(data)
    except InputError as error:
        raise InputError(f"{source}: {error.diagnostic.message}") from None


def _bytes_at(capsule: object, size: int) -> bytes:
    """XRT's module takes a C pointer as a capsule."""
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"XRT takes a pointer as a PyCapsule, not a {type(capsule).__name__}")
    kind = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    name = kind(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    kind = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return ctypes.string_at(kind(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name), size)


def _is_called_by_user() -> bool:
    """Whether the caller's caller is the user's code, and not a tensor of `aie`, say."""
    module = sys._getframe(2).f_globals.get("__name__") or ""
    return not module.startswith(("aie.", "tilewright."))


def _milliseconds(timeout: timedelta | float) -> float:
    """As a C++ duration is read: a plain number counts seconds."""
    return 1000 * (timeout.total_seconds() if isinstance(timeout, timedelta) else timeout)


class uuid:
    def __init__(self, value: bytes) -> None:
        self._value = bytes(value)

    def to_string(self) -> str:
        text = self._value.hex()
        return "-".join((text[:8], text[8:12], text[12:16], text[16:20], text[20:]))

    __str__ = to_string

    def __eq__(self, other: object) -> bool:
        return isinstance(other, uuid) and self._value == other._value

    def __hash__(self) -> int:
        return hash(self._value)


class xclbin:
    class xclbinkernel:
        def __init__(self, kernel: xclbin_format.Kernel) -> None:
            self._kernel = kernel

        def get_name(self) -> str:
            return self._kernel.name

        def get_num_args(self) -> int:
            return self._kernel.arguments

    class xclbinmem:
        def __init__(self, index: int) -> None:
            self._index = index

        def get_index(self) -> int:
            return self._index

        def get_tag(self) -> str:
            return xclbin_format.BANKS[self._index][1].decode()

        def get_size_kb(self) -> int:
            return xclbin_format.BANKS[self._index][0]

        def get_base_address(self) -> int:
            return xclbin_format.BANK_ADDRESS

        def get_used(self) -> bool:
            return True

    def __init__(self, source: str | bytes) -> None:
        self._image: xclbin_format.Xclbin = _parsed(xclbin_format.Xclbin.from_bytes, source)

    def get_uuid(self) -> uuid:
        return uuid(self._image.uuid)

    def get_kernels(self) -> list[xclbinkernel]:
        return [self.xclbinkernel(kernel) for kernel in self._image.kernels]

    def get_mems(self) -> list[xclbinmem]:
        return list(map(self.xclbinmem, range(len(xclbin_format.BANKS))))

    def get_xsa_name(self) -> str:
        return ""


class elf:
    def __init__(self, source: Any, size: int | None = None) -> None:
        """Takes a file's name, or a pointer and a size."""
        from tilewright.formats.control_elf import ControlElf

        source = source if size is None else _bytes_at(source, size)
        self._image: ControlElf = _parsed(ControlElf.from_bytes, source)


class module:
    def __init__(self, elf: elf) -> None:
        self._image = elf._image


class program:
    def __init__(self, source: elf) -> None:
        self._image = source._image

    def get_partition_size(self) -> int:
        if self._image.columns is None:
            raise DriverError("an ELF with only instructions has no partition size")
        return self._image.columns


class graph:
    def __init__(self, *arguments: object) -> None:
        raise DriverError("ADF graphs are not supported")


def enumerate_devices() -> int:
    return 1


class device:
    def __init__(self, index: int | str = 0) -> None:
        self._npu = driver.open_npu(0 if isinstance(index, str) else index)
        self._last: uuid | None = None

    def register_xclbin(self, image: xclbin) -> uuid:
        self._npu.register(image._image)
        self._last = image.get_uuid()
        return self._last

    def load_xclbin(self, image: xclbin | str) -> uuid:
        raise DriverError("an NPU does not support load_xclbin; call register_xclbin instead")

    def get_xclbin_uuid(self) -> uuid:
        return self._last or uuid(bytes(16))

    def get_info(self, what: xrt_info_device) -> str:
        if what not in (xrt_info_device.bdf, xrt_info_device.name):
            raise DriverError(f"the simulated NPU has no '{what.name}'; it has 'bdf' and 'name'")
        return driver.BUS_ADDRESS if what is xrt_info_device.bdf else self._npu.model


class hw_context:
    """Priorities and sharing decide only between contexts that compete, which these never do."""

    class access_mode(IntEnum):
        exclusive = 0
        shared = 1

    exclusive, shared = access_mode

    def __init__(self, *args: Any, **named: Any) -> None:
        """Takes a device; a UUID, an xclbin, its file's name or an ELF; then QoS or a mode."""
        names = ("device", "uuid", "xclbin", "xclbin_path", "elf", "cfg_param", "mode")
        owner, image, *options = *args, *(named.pop(name) for name in names if name in named)
        image = xclbin(image) if isinstance(image, str) else image
        if named or not isinstance(image, xclbin | uuid | elf):
            raise TypeError("hw_context takes a device, and a uuid, an xclbin, a str or an elf")
        self._uuid = owner.register_xclbin(image) if isinstance(image, xclbin) else image
        self._device, self._npu = owner, owner._npu
        self._mode = next((o for o in options if isinstance(o, self.access_mode)), self.shared)
        if isinstance(self._uuid, elf):
            self._context = driver.Context(self._npu, self._npu.full_elf(self._uuid._image))
        else:
            self._context = driver.Context(self._npu, self._npu.registered(self._uuid._value))

    def get_device(self) -> Any:
        return self._device

    def get_xclbin_uuid(self) -> uuid:
        return self._uuid if isinstance(self._uuid, uuid) else uuid(bytes(16))

    def get_xclbin(self) -> xclbin:
        if not isinstance(self._context.image, xclbin_format.Xclbin):
            raise DriverError("this context was made from an ELF, so it has no xclbin")
        found = xclbin.__new__(xclbin)
        found._image = self._context.image
        return found

    def get_mode(self) -> Any:
        return self._mode

    def add_config(self, elf: elf) -> None:
        raise DriverError("add_config is not supported; make a context for each ELF")


class _Flags(IntFlag):
    normal = 0
    cacheable = 1 << 24
    svm = 1 << 27
    device_only = 1 << 28
    host_only = 1 << 29
    p2p = 1 << 30


class bo:
    """`bo(device, size, flags, group)`, or a part of another: `bo(parent, size, offset)`."""

    flags = _Flags
    normal, cacheable, svm = _Flags.normal, _Flags.cacheable, _Flags.svm
    device_only, host_only, p2p = _Flags.device_only, _Flags.host_only, _Flags.p2p

    def __init__(self, *args: Any, **named: Any) -> None:
        names = ("device", "hwctx", "size", "flags", "group")
        owner, size, *rest = *args, *(named.pop(name) for name in names if name in named)
        if isinstance(owner, bo) and len(rest) == 1:
            self._buffer: Buffer = owner._buffer.part(int(size), int(rest[0]))
            return
        if named or len(rest) not in ((1, 2) if isinstance(owner, hw_context) else (2,)):
            raise TypeError("bo takes (device, size, flags, group) or (parent, size, offset)")
        check_flags(rest[0] if len(rest) == 2 else bo.normal)
        self._buffer = owner._npu.allocate(int(size), is_managed=not _is_called_by_user())

    def size(self) -> int:
        return self._buffer.size

    def address(self) -> int:
        return self._buffer.address

    def map(self) -> memoryview:
        # A tensor of `aie` maps its buffer too, and syncs it by itself when it is read.
        if _is_called_by_user():
            self._buffer.hand_to_user()
            misuse.watch_mapping(self._buffer, caller_location())
        return self._buffer.host[:]

    def sync(self, direction: xclBOSyncDirection, *span: int) -> None:
        if len(span) not in (0, 2):
            raise TypeError("sync takes a direction alone, or with both a size and an offset")
        size, offset = span or (self._buffer.size, 0)
        self._buffer.sync(direction == xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE, size, offset)

    def write(self, data: Any, offset: int) -> None:
        content = data.tobytes() if hasattr(data, "tobytes") else bytes(data)
        self._buffer.check(len(content), offset)
        self._buffer.hand_to_user()
        self._buffer.host[offset : offset + len(content)] = content

    def read(self, size: int, offset: int) -> NDArray[Any]:
        import numpy as np

        self._buffer.check(size, offset)
        misuse.check_read(self._buffer, size, offset, caller_location())
        return np.frombuffer(self._buffer.host, np.int8, size, offset).copy()


class _Access(IntFlag):
    none = local = 0
    read, write, read_write, shared, process, hybrid = 1, 2, 3, 4, 8, 16


class _ExtendedBo(bo):
    """`ext.bo` is always the host's memory. No other process is there to share it with."""

    def __init__(self, device: Any, size: int, access: _Access = _Access.read_write) -> None:
        self._buffer = device._npu.allocate(int(size))


class kernel:
    class cu_access_mode(IntEnum):
        exclusive, shared, none = range(3)

    exclusive, shared, none = cu_access_mode

    def __init__(self, context: hw_context | device, *identity: Any) -> None:
        """Takes `(context, name)`, `(context, module, name)` or `(device, uuid, name)`."""
        if isinstance(context, device):
            context, identity = hw_context(context, identity[0]), identity[1:2]
        code = identity[0]._image if isinstance(identity[0], module) else None
        self._kernel = driver.Kernel(context._context, identity[1 if code else 0], code)

    def group_id(self, argument: int) -> int:
        return self._kernel.memory_group(argument)

    def __call__(self, *arguments: bo | int) -> run:
        started, is_users = run(self), _is_called_by_user()
        for index, value in enumerate(arguments):
            # XRT's call passes over a number that set_arg would refuse, or that has no argument.
            is_declared = index < self._kernel.arguments
            if isinstance(value, bo) or (is_declared and -(1 << 31) <= value < 1 << 31):
                started._set(index, value, is_users)
        started.start()
        return started


class run:
    def __init__(self, owner: kernel) -> None:
        self._run = driver.Run(owner._kernel)
        self._state = ert_cmd_state.ERT_CMD_STATE_NEW
        self._failure: TilewrightError | None = None
        #: Not in XRT: the last execution's cycles on the device, and its time with the launch.
        self.cycles = self.nanoseconds = 0
        self._is_pending = self._is_listed = False

    def __del__(self) -> None:
        if vars(self).get("_is_pending") and not (self._is_listed or sys.is_finalizing()):
            self._run.kernel.context.reporter.warn_late(misuse.dropped_run(caller_location()))
        self._print_unseen()

    def _print_unseen(self) -> None:
        """A host that never waits would otherwise not learn what went wrong."""
        if getattr(self, "_unseen", False):
            print(self._failure, file=sys.stderr)
        self._unseen = False

    def set_arg(self, index: int, value: bo | int) -> None:
        if not isinstance(value, bo) and not -(1 << 31) <= operator.index(value) < 1 << 31:
            raise TypeError(f"set_arg takes a bo or a signed integer of 32 bits, not {value}")
        self._set(index, value, _is_called_by_user())

    def _set(self, index: int, value: bo | int, is_users: bool) -> None:
        if is_users and isinstance(value, bo):
            value._buffer.hand_to_user()
        self._run.set_argument(index, value._buffer if isinstance(value, bo) else int(value))

    def start(self) -> None:
        if self._is_listed:
            raise DriverError("this run belongs to a runlist; execute the list instead")
        self._launch()

    def _launch(self) -> None:
        if self._is_pending:
            raise DriverError("this run has been started already; wait for it first")
        self._print_unseen()
        try:
            outcome = self._run.execute()
            self.cycles, self.nanoseconds = outcome.cycles, outcome.nanoseconds
            self._state, self._failure = ert_cmd_state.ERT_CMD_STATE_COMPLETED, None
        except TilewrightError as error:
            self._state = ert_cmd_state(driver.failure_state(error))
            self._failure, self._unseen = error.with_traceback(None), True
        self._is_pending = not self._failure

    def state(self) -> ert_cmd_state:
        self._is_pending = False
        return self._state

    def wait(self, timeout_ms: int = 0) -> ert_cmd_state:
        if self._failure:
            self._unseen = False
            raise copy.copy(self._failure)
        has_ended = driver.wait_for([self._run], timeout_ms)
        self._is_pending &= not has_ended
        return self._state if has_ended else ert_cmd_state.ERT_CMD_STATE_TIMEOUT

    def wait2(self, timeout: timedelta | float | None = None) -> cv_status | None:
        return _wait_for_all([self], timeout)

    def add_callback(self, *arguments: object) -> None:
        raise TypeError("XRT's module cannot pass a Python function to add_callback; call wait()")

    def get_ctrl_scratchpad_bo(self) -> bo:
        scratchpad = bo.__new__(bo)
        scratchpad._buffer = self._run.get_scratchpad()
        return scratchpad


def _wait_for_all(runs: list[run], timeout: timedelta | float | None) -> cv_status | None:
    if timeout and not driver.wait_for((each._run for each in runs), _milliseconds(timeout)):
        return cv_status.timeout
    for each in runs:
        each.wait()
    return None if timeout is None else cv_status.no_timeout


class runlist:
    """Runs in order, up to the first that fails."""

    def __init__(self, context: hw_context) -> None:
        self._context = context._context
        self._runs: list[run] = []

    def add(self, item: run) -> None:
        self._check_idle()
        item._run.check_context(self._context)
        item._is_listed = True
        self._runs.append(item)

    def __del__(self) -> None:
        for item in vars(self).get("_runs", ()):
            item._is_listed = False

    def _check_idle(self) -> None:
        if any(item._is_pending for item in self._runs):
            raise DriverError("this runlist is being executed; wait for it first")

    def execute(self) -> None:
        self._check_idle()
        for item in self._runs:
            item._launch()
            if item._failure:
                return

    def wait(self, timeout: timedelta | float | None = None) -> cv_status | None:
        return _wait_for_all(self._runs, timeout)


ext = SimpleNamespace(bo=_ExtendedBo, kernel=kernel, access_mode=_Access, **_Access.__members__)
