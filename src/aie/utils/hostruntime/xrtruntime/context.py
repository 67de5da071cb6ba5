"""A hardware context with everything attached to it, so that they go in the right order."""

from __future__ import annotations

import os
import stat
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aie.utils.hostruntime.hostruntime import HostRuntime, runtime_error
from aie.utils.hostruntime.xrtruntime.driver import Driver
from tilewright.xrt.hardware import refuse_host_code

_START_OPCODE = 3
_LEADING_ARGUMENTS = 3  # The opcode, the instructions and their length.
_MOST_PROGRAMS = 32


class FileVersion(NamedTuple):
    """A file as it is now; rewriting it gives another."""

    path: str
    identity: tuple[int, ...]

    @classmethod
    def of(cls, path: str | os.PathLike[str], what: str) -> FileVersion:
        try:
            status = os.stat(path)
        except OSError:
            status = None
        if status is None or not stat.S_ISREG(status.st_mode):
            raise runtime_error(f"the {what} '{path}' does not exist as a file")
        identity = (
            status.st_dev,
            status.st_ino,
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
        )
        return cls(os.fspath(path), identity)


@dataclass(eq=False, repr=False)
class Program:
    """A kernel of a context, with the instructions that it runs."""

    pyxrt: Any
    kernel: Any
    insts: Any = None
    insts_bo: Any = None
    most_buffers: int | None = None

    def start(self, buffers: list[Any]) -> Any:
        if self.most_buffers is not None and len(buffers) > self.most_buffers:
            raise runtime_error(
                f"the design takes {self.most_buffers} host buffer arguments, not {len(buffers)}"
            )
        if self.insts_bo is not None:
            return self.kernel(_START_OPCODE, self.insts_bo, self.insts.nbytes, *buffers)
        if self.insts is not None:
            return self.kernel(_START_OPCODE, 0, 0, *buffers)
        run = self.pyxrt.run(self.kernel)
        for index, buffer in enumerate(buffers):
            run.set_arg(index, buffer)
        run.start()
        return run

    def close(self) -> None:
        self.insts_bo = None
        self.kernel = None
        self.insts = None


class Context:
    """Windows crashes if a context goes before its attachments, so `close` drops it last."""

    def __init__(self, driver: Driver, path: str, is_full_elf: bool) -> None:
        self._programs: OrderedDict[tuple[str | None, FileVersion | None], Program] = OrderedDict()
        self._pyxrt, self._device = pyxrt, device = driver.pyxrt, driver.device
        self._is_chip = driver.is_chip
        self._admit(path)
        self.has_traced = False
        self.xclbin = None if is_full_elf else pyxrt.xclbin(path)
        if self.xclbin is None:
            self.hw_context = pyxrt.hw_context(device, pyxrt.elf(path))
        else:
            device.register_xclbin(self.xclbin)
            self.hw_context = pyxrt.hw_context(device, self.xclbin.get_uuid())

    def _admit(self, path: str) -> None:
        if self._is_chip:
            refuse_host_code(path)

    def program(self, name: str | None, insts: FileVersion | None) -> Program:
        key = (name, insts)
        if key not in self._programs:
            if len(self._programs) >= _MOST_PROGRAMS:
                self._programs.popitem(last=False)[1].close()
            self._programs[key] = self._attach(name, insts)
        self._programs.move_to_end(key)
        return self._programs[key]

    def _attach(self, name: str | None, insts: FileVersion | None) -> Program:
        pyxrt = self._pyxrt
        if self.xclbin is None or insts is None:
            return Program(pyxrt, pyxrt.ext.kernel(self.hw_context, name))
        declared = {kernel.get_name(): kernel for kernel in self.xclbin.get_kernels()}
        name = next(iter(declared), "") if name is None else name
        if name not in declared:
            known = ", ".join(declared) or "none"
            raise runtime_error(f"kernel '{name}' not found in xclbin, which has {known}")
        self._admit(insts.path)  # Instructions can load cores too.
        most_buffers = declared[name].get_num_args() - _LEADING_ARGUMENTS
        if insts.path.lower().endswith(".elf"):
            module = pyxrt.module(pyxrt.elf(insts.path))
            return Program(
                pyxrt, pyxrt.ext.kernel(self.hw_context, module, name), module, None, most_buffers
            )
        words = HostRuntime.read_insts(Path(insts.path))
        kernel = pyxrt.kernel(self.hw_context, name)
        buffer = pyxrt.bo(self._device, words.nbytes, pyxrt.bo.cacheable, kernel.group_id(1))
        np.frombuffer(buffer.map(), np.uint32)[:] = words
        buffer.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
        return Program(pyxrt, kernel, words, buffer, most_buffers)

    def close(self) -> None:
        while self._programs:
            self._programs.popitem()[1].close()
        self.hw_context = None

    __del__ = close
