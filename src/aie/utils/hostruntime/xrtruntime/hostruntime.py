"""The runtime on XRT, with and without a cache of contexts."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections import OrderedDict
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from aie.iron.device import Device, from_name
from aie.utils.hostruntime.hostruntime import (
    HostRuntime,
    KernelHandle,
    KernelResult,
    runtime_error,
)
from aie.utils.hostruntime.xrtruntime.context import Context, FileVersion, Program
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from aie.utils.hostruntime.xrtruntime.tensor import XRTTensor
from aie.utils.trace.config import TraceConfig
from tilewright.settings import current_settings
from tilewright.xrt.hardware import MODELS, choose_device

if TYPE_CHECKING:
    from aie.utils.npukernel import NPUKernel


class XRTKernelHandle(KernelHandle):
    """It reaches XRT's objects through their owner, so it never delays their release."""

    def __init__(self, source: NPUKernel, owner: Context, program: Program) -> None:
        self.source, self.owner, self.program = source, owner, program
        self.name, self.is_full_elf = source.kernel_name, owner.xclbin is None

    kernel = property(lambda self: self.program.kernel)
    insts = property(lambda self: self.program.insts)
    insts_bo = property(lambda self: self.program.insts_bo)
    context = property(lambda self: self.owner.hw_context)
    xclbin = property(lambda self: self.owner.xclbin)

    @property
    def _is_valid(self) -> bool:
        return self.program.kernel is not None


CachedXRTKernelHandle = XRTKernelHandle


class XRTKernelResult(KernelResult):
    def __init__(self, ret: Any, npu_time: int, trace_config: TraceConfig | None = None) -> None:
        super().__init__(npu_time, trace_config)
        self.ret = ret

    def is_success(self) -> bool:
        return bool(self.ret == type(self.ret).ERT_CMD_STATE_COMPLETED)


def _device_tensors(args: list[Any]) -> list[XRTTensor]:
    tensors = [arg for arg in args if not callable(arg)]
    for index, tensor in enumerate(tensors):
        if not isinstance(tensor, XRTTensor):
            raise runtime_error(
                f"argument {index} is a {type(tensor).__name__}, which the device cannot reach",
                help="make it with iron.tensor(...), iron.zeros(...) or one of their kin",
            )
    return tensors


class XRTHostRuntime(HostRuntime):
    """Every `load` makes a context, which lasts as long as its handle."""

    NPU_MODELS = MODELS

    def __init__(self) -> None:
        self._driver = current_driver()
        self._device = self._driver.device
        self.npu_str = choose_device(current_settings()).family
        self._array = from_name(self.npu_str, n_cols=None)
        self._lock = threading.RLock()

    @property
    def xrt_device(self) -> Any:
        return self._device

    def device(self) -> Device:
        return self._array

    @classmethod
    def read_insts(cls, insts_path: Path) -> Any:
        if Path(insts_path).suffix.lower() == ".elf":
            pyxrt = current_driver().pyxrt
            return pyxrt.module(pyxrt.elf(str(insts_path)))
        return super().read_insts(insts_path)

    def _context(self, image: FileVersion, is_full_elf: bool, retry: bool) -> Context:
        return Context(self._driver, image.path, is_full_elf)

    def load(self, npu_kernel: NPUKernel, retry: bool = True, **options: Any) -> XRTKernelHandle:
        self.check_device_consistency()
        if npu_kernel.elf_path is not None:
            image, insts = FileVersion.of(npu_kernel.elf_path, "full ELF"), None
        elif npu_kernel.xclbin_path is None or npu_kernel.insts_path is None:
            raise runtime_error("an NPUKernel needs an xclbin and instructions, or a full ELF")
        else:
            image = FileVersion.of(npu_kernel.xclbin_path, "xclbin")
            insts = FileVersion.of(npu_kernel.insts_path, "instruction file")
        with self._lock:
            owner = self._context(image, insts is None, retry)
            return XRTKernelHandle(npu_kernel, owner, owner.program(npu_kernel.kernel_name, insts))

    def run(
        self,
        kernel_handle: KernelHandle,
        args: list[Any],
        trace_config: TraceConfig | None = None,
        fail_on_error: bool = True,
        only_if_loaded: bool = False,
        **options: Any,
    ) -> XRTKernelResult:
        """Runs to the end. A handle whose context was evicted is loaded again."""
        if not isinstance(kernel_handle, XRTKernelHandle):
            raise runtime_error("run() takes the handle that load() returned")
        tensors = _device_tensors(args)
        with self._lock:
            if kernel_handle._is_valid and kernel_handle.owner.has_traced:
                # A trace seldom fills its buffer, so its transfer is still writing to the old one.
                self._discard(kernel_handle.owner)
                kernel_handle = self.load(kernel_handle.source)
            if not kernel_handle._is_valid:
                if only_if_loaded:
                    raise runtime_error("Kernel not loaded: its context was evicted")
                kernel_handle = self.load(kernel_handle.source)
            kernel_handle.owner.has_traced = trace_config is not None
            for tensor in tensors:
                tensor.to("npu")
            buffers = [t.storage.window(t.storage_offset, t.nbytes) for t in tensors]
            start = time.perf_counter_ns()
            try:
                run = kernel_handle.program.start(buffers)
                state = run.wait()
                # A simulated run knows how long a chip would take; a real one has just taken it.
                elapsed = getattr(run, "nanoseconds", time.perf_counter_ns() - start)
                result = XRTKernelResult(state, elapsed, trace_config)
                del run  # It must not outlive a context that is discarded below.
            except BaseException:
                self._discard(kernel_handle.owner)
                raise
            finally:
                for tensor in tensors:
                    tensor.storage.note_device_write()
            if not result.is_success():
                self._discard(kernel_handle.owner)
                if fail_on_error:
                    raise runtime_error(f"the run ended in the state {state}")
        return result

    def _discard(self, context: Context) -> None:
        """A run that failed leaves cores and DMAs halfway, so the next one starts afresh."""
        context.close()


def _close_all(contexts: OrderedDict[FileVersion, Context]) -> None:
    while contexts:
        contexts.popitem()[1].close()


class CachedXRTRuntime(XRTHostRuntime):
    """Keeps contexts for reuse, dropping the least recently used before passing the limit."""

    NPU_CONTEXT_CACHE_SIZE = {"npu1": 6, "npu2": 32}
    instances: ClassVar[weakref.WeakSet[CachedXRTRuntime]] = weakref.WeakSet()

    def __init__(self) -> None:
        super().__init__()
        limit = current_settings().context_cache_size
        self._cache_size = limit or self.NPU_CONTEXT_CACHE_SIZE[self.npu_str]
        self._context_cache: OrderedDict[FileVersion, Context] = OrderedDict()
        weakref.finalize(self, _close_all, self._context_cache)  # Also runs at exit.
        self.instances.add(self)

    def _evict_oldest(self) -> None:
        self._context_cache.popitem(last=False)[1].close()

    def _make_room(self) -> bool:
        """Evicts a context of this runtime, or else of another that is not running just now."""
        for runtime in sorted(self.instances, key=lambda runtime: runtime is not self):
            if runtime.npu_str == self.npu_str and runtime._lock.acquire(blocking=False):
                try:
                    if runtime._context_cache:
                        runtime._evict_oldest()
                        return True
                finally:
                    runtime._lock.release()
        return False

    def _context(self, image: FileVersion, is_full_elf: bool, retry: bool) -> Context:
        cache = self._context_cache
        while image not in cache:
            while cache and len(cache) >= self._cache_size:
                self._evict_oldest()
            try:
                cache[image] = super()._context(image, is_full_elf, retry)
            except RuntimeError:  # Other runtimes and processes draw on the same few contexts.
                if not (retry and self._make_room()):
                    raise
        cache.move_to_end(image)
        return cache[image]

    def _discard(self, context: Context) -> None:
        for image in [image for image, held in self._context_cache.items() if held is context]:
            del self._context_cache[image]
        context.close()

    def evict_context(self, xclbin_path: Path) -> None:
        with self._lock:
            for image, context in list(self._context_cache.items()):
                if os.path.abspath(image.path) == os.path.abspath(xclbin_path):
                    self._discard(context)

    def cleanup(self) -> None:
        with self._lock:
            _close_all(self._context_cache)
