"""The simulator as the child of a C++ host. `sdk/link.c` describes the messages."""

from __future__ import annotations

import contextlib
import io
import itertools
import mmap
import os
import queue
import signal
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO

from tilewright.diagnostics import TilewrightError
from tilewright.formats.xclbin import Xclbin
from tilewright.sim.memory import Pages
from tilewright.xrt import driver, misuse, pyxrt, queries
from tilewright.xrt.buffers import Buffer, DriverError, check_flags

PROTOCOL = 1
_HEAD = struct.Struct("<4Q")

Request = tuple[str, tuple[int, ...], bytes]
Reply = tuple[int, str]


def _share(size: int, number: int) -> tuple[Pages, str, Callable[[], object]]:
    """New memory, the name under which the host can map it, and what to do once it has."""
    if sys.platform == "win32":
        name = f"tilewright-{os.getpid()}-{number}"
        return Pages(size, mmap.mmap(-1, size, tagname=name)), name, lambda: None
    with contextlib.ExitStack() as steps:
        if hasattr(os, "memfd_create") and os.path.isdir(folder := f"/proc/{os.getpid()}/fd"):
            file = os.memfd_create("tilewright")
            name = f"{folder}/{file}"
        else:
            import tempfile

            file, name = tempfile.mkstemp(prefix="tilewright-")
            steps.callback(os.unlink, name)
        steps.callback(os.close, file)
        os.ftruncate(file, size)
        return Pages(size, mmap.mmap(file, size)), name, steps.pop_all().close


class _Objects(dict[int, Any]):
    def __missing__(self, number: int) -> Any:
        raise DriverError("the handle is null, or has been closed")


class Session:
    """The objects of one host, by number. Each method `do_X` answers the request X."""

    def __init__(self) -> None:
        self._objects = _Objects()
        self._numbers = itertools.count(1)
        self._once_mapped: dict[int, Callable[[], object]] = {}
        self._data = b""

    def answer(self, name: str, numbers: tuple[int, ...], data: bytes) -> Reply:
        self._data = data
        result = getattr(self, f"do_{name}")(*numbers)
        return result if isinstance(result, tuple) else (result or 0, "")

    def _keep(self, value: object) -> int:
        number = next(self._numbers)
        self._objects[number] = value
        return number

    def do_release(self, number: int) -> None:
        del self._objects[number]

    def do_device(self, index: int) -> int:
        return self._keep(driver.open_npu(index))

    def do_device_info(self, npu: int, what: int) -> Reply:
        return 0, driver.BUS_ADDRESS if what == pyxrt.xrt_info_device.bdf else self._objects[
            npu
        ].model

    def do_xclbin(self) -> int:
        return self._keep(Xclbin.from_bytes(self._data))

    def do_xclbin_uuid(self, xclbin: int) -> Reply:
        return 0, pyxrt.uuid(self._objects[xclbin].uuid).to_string()

    def do_xclbin_kernel(self, xclbin: int, index: int) -> Reply:
        found = self._objects[xclbin].kernels[index : index + 1]
        return (found[0].arguments, found[0].name) if found else (0, "")

    def do_xclbin_table(self, xclbin: int) -> Reply:
        return 0, queries.table(self._objects[xclbin], self._data.decode())

    def do_xclbin_of(self, number: int) -> int:
        """Of a context or a kernel. 0 if that was made from an ELF."""
        image = getattr(self._objects[number], "context", self._objects[number]).image
        return self._keep(image) if isinstance(image, Xclbin) else 0

    def do_partition_size(self, elf: int) -> int:
        return int(self._objects[elf].columns or 0)

    def do_log(self, level: int) -> None:
        tag, _, text = self._data.decode(errors="replace").partition("\0")
        pyxrt.log_message(pyxrt.xrt_msg_level(level), tag, text)

    def do_elf(self) -> int:
        from tilewright.formats.control_elf import ControlElf

        return self._keep(ControlElf.from_bytes(self._data))

    def do_register(self, npu: int, xclbin: int) -> None:
        self._objects[npu].register(self._objects[xclbin])

    def do_context(self, npu: int) -> int:
        image = self._objects[npu].registered(bytes.fromhex(self._data.decode().replace("-", "")))
        return self._keep(driver.Context(self._objects[npu], image, locate=lambda: None))

    def do_elf_context(self, npu: int, elf: int) -> int:
        image = self._objects[npu].full_elf(self._objects[elf])
        return self._keep(driver.Context(self._objects[npu], image, locate=lambda: None))

    def do_kernel(self, context: int, module: int) -> int:
        name = self._data.decode(errors="replace")
        return self._keep(driver.Kernel(self._objects[context], name, self._objects.get(module)))

    def do_group(self, kernel: int, argument: int) -> int:
        return int(self._objects[kernel].memory_group(argument))

    def _shared_buffer(self, npu: driver.Npu, size: int) -> Reply:
        if size == 0:
            raise DriverError("a buffer cannot have 0 bytes")
        pages, name, finish = _share(size, next(self._numbers))
        number = self._keep(Buffer.allocate(npu.space, size, pages))
        self._once_mapped[number] = finish
        return number, name

    def do_buffer(self, npu: int, size: int, flags: int = pyxrt.bo.host_only) -> Reply:
        check_flags(flags)
        return self._shared_buffer(self._objects[npu], size)

    def do_buffer_mapped(self, buffer: int) -> None:
        self._once_mapped.pop(buffer)()

    def do_buffer_part(self, parent: int, size: int, offset: int) -> int:
        return self._keep(self._objects[parent].part(size, offset))

    def do_buffer_address(self, buffer: int) -> int:
        return int(self._objects[buffer].address)

    def do_buffer_read(self, buffer: int, size: int, offset: int) -> None:
        misuse.check_read(self._objects[buffer], size, offset, None)

    def do_buffer_viewed(self, buffer: int) -> None:
        misuse.watch_mapping(self._objects[buffer], None)

    def do_sync(self, buffer: int, to_device: int, size: int, offset: int) -> None:
        self._objects[buffer].sync(bool(to_device), size, offset)

    def do_run(self, kernel: int) -> int:
        return self._keep(driver.Run(self._objects[kernel]))

    def do_set_buffer(self, run: int, index: int, buffer: int) -> None:
        self._objects[run].set_argument(index, self._objects[buffer])

    def do_set_number(self, run: int, index: int, value: int) -> None:
        self._objects[run].set_argument(index, value)

    def do_argument_index(self, run: int) -> int:
        kernel, name = self._objects[run].kernel, self._data.decode(errors="replace")
        if name not in kernel.argument_names:
            raise DriverError(f"the kernel '{kernel.name}' has no argument '{name}'")
        return int(kernel.argument_names.index(name))

    def do_argument_count(self, run: int) -> int:
        return int(self._objects[run].kernel.arguments)

    def do_number_size(self, run: int, index: int) -> int:
        """The bytes of an argument that is a number, or 0 for a buffer."""
        self._objects[run].check_argument(index)
        kernel: driver.Kernel = self._objects[run].kernel
        if index == kernel.instruction_argument or index >= kernel.first_buffer:
            return 0
        return 4 if index else 8

    def do_scratchpad_size(self, run: int) -> int:
        return int(self._objects[run].get_scratchpad().size)

    def do_scratchpad(self, number: int) -> Reply:
        run: driver.Run = self._objects[number]
        reply = self._shared_buffer(run.kernel.context.npu, run.get_scratchpad().size)
        run.scratchpad = self._objects[reply[0]]
        return reply

    def do_runlist_check(self, context: int, run: int) -> None:
        self._objects[run].check_context(self._objects[context])

    def do_wait(self, milliseconds: int) -> int:
        """The data are the numbers of the runs."""
        runs = [self._objects[int(number)] for number in self._data.split()]
        return int(driver.wait_for(runs, milliseconds))

    def do_start(self, run: int) -> Reply:
        try:
            self._objects[run].execute()
        except TilewrightError as error:
            print(error, file=sys.stderr)
            return driver.failure_state(error), error.diagnostic.message
        return pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED, ""


def _read_requests(stream: BinaryIO, requests: queue.SimpleQueue[Request]) -> None:
    """Runs on a thread of its own, so that the host's end is noticed even in mid-run."""
    while len(head := stream.read(_HEAD.size)) == _HEAD.size:
        protocol, name_size, count, size = _HEAD.unpack(head)
        if protocol > PROTOCOL:
            print("error: this program was linked with a later Tilewright", file=sys.stderr)
            break
        name, numbers, data = stream.read(name_size), stream.read(8 * count), stream.read(size)
        if len(numbers) + len(data) < 8 * count + size:
            break
        requests.put((name.decode(), struct.unpack(f"<{count}Q", numbers), data))
    sys.stderr.flush()
    os._exit(0)


def _allow_many_files() -> None:
    """Each shared buffer keeps a file open."""
    if sys.platform != "win32":
        import resource

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the host, and that ends us.
    _allow_many_files()
    # Copies, so that the compilers which we start can neither read nor write the host's pipes.
    incoming, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(incoming, requests), daemon=True).start()
    session, failed, value, text, printed = Session(), False, 0, "", io.StringIO()
    while True:  # The first reply answers no request: it says that we have started.
        parts = [part.encode(errors="replace") for part in (text, printed.getvalue())]
        try:
            replies.write(_HEAD.pack(failed, value, *map(len, parts)) + b"".join(parts))
            replies.flush()
        except OSError:
            os._exit(0)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                failed, (value, text) = False, session.answer(*requests.get())
            except (TilewrightError, DriverError, OSError, OverflowError) as error:
                failed, value, text = True, 0, str(error)


if __name__ == "__main__":
    serve()
