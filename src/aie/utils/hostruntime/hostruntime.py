"""What every runtime does, whichever driver is behind it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.utils.hostruntime import bfloat16_safe_allclose
from aie.utils.hostruntime.selection import chosen
from aie.utils.tensor_factory import tensor
from tilewright import files
from tilewright.diagnostics import DesignError

if TYPE_CHECKING:
    from aie.iron.device import Device
    from aie.utils.npukernel import NPUKernel
    from aie.utils.trace.config import TraceConfig


class HostRuntimeError(DesignError):
    """A design could not be loaded or run."""


def _logger() -> Any:
    import logging  # Few runs have anything to log.

    return logging.getLogger(__name__)


def runtime_error(message: str, help: str | None = None) -> DesignError:
    return misuse(message, help=help, error=HostRuntimeError)


class KernelHandle:
    """A loaded design, to pass to `run`."""


class KernelResult(ABC):
    """How a run ended. `npu_time` is its time on the device with the launch, in nanoseconds."""

    def __init__(self, npu_time: int, trace_config: TraceConfig | None = None) -> None:
        self.npu_time, self.trace_config = npu_time, trace_config

    def has_trace(self) -> bool:
        return self.trace_config is not None

    @abstractmethod
    def is_success(self) -> bool: ...


class HostRuntime(ABC):
    @abstractmethod
    def device(self) -> Device: ...

    @abstractmethod
    def load(self, npu_kernel: NPUKernel, **options: Any) -> KernelHandle: ...

    @abstractmethod
    def run(
        self,
        kernel_handle: KernelHandle,
        args: list[Any],
        trace_config: TraceConfig | None = None,
        fail_on_error: bool = True,
        only_if_loaded: bool = False,
        **options: Any,
    ) -> KernelResult: ...

    def cleanup(self) -> None:  # noqa: B027
        """Releases whatever the runtime has cached."""

    def evict_context(self, xclbin_path: Path) -> None:  # noqa: B027
        """Releases what is cached for one file."""

    def check_device_consistency(self) -> None:
        wanted = chosen().device
        if wanted is None:
            return
        present = self.device()
        if wanted.arch != present.arch or wanted.cols > present.cols:
            raise runtime_error(
                f"a design for {wanted} is not loadable on runtime device {present}",
                help="set TILEWRIGHT_DEVICE to npu1 or npu2 to choose the simulated device",
            )

    def load_and_run(
        self, npu_kernel: NPUKernel, run_args: list[Any], **options: Any
    ) -> tuple[KernelHandle, KernelResult]:
        """Runs a design once. With a trace, `run_args` gains the buffers that tracing needs."""
        handle = self.load(npu_kernel, **options)
        trace = npu_kernel.trace_config
        if trace is None:
            return handle, self.run(handle, run_args)
        output = run_args[-1] if run_args and trace.reuse_output_buffer else None
        self.prepare_args_for_trace(run_args, trace)
        if npu_kernel.num_host_bos is not None and len(run_args) > npu_kernel.num_host_bos:
            raise runtime_error(
                "a trace_config was given, but the design has no host buffer argument for a trace",
                help="call enable_trace(trace_config.trace_size, ...) on the Program",
            )
        result = self.run(handle, run_args, trace_config=trace)
        self.process_trace(*self.extract_trace_from_args(run_args, trace), trace)
        if output is not None:
            output[...] = run_args[-1]
            run_args[-1] = output
        return handle, result

    def run_test(
        self,
        npu_kernel: NPUKernel,
        io_args: Any,
        ref: Mapping[int, Any] | None,
        verify: bool = True,
        verbosity: int = 0,
    ) -> int:
        """Runs a design and compares the arguments that `ref` numbers. Gives an exit status."""
        args = io_args if isinstance(io_args, list) else [] if io_args is None else [io_args]
        _, result = self.load_and_run(npu_kernel, args)
        if verbosity:
            print(f"npu_time: {result.npu_time / 1000} us")
        return int(verify and self.verify_results(args, ref, verbosity) > 0)

    @classmethod
    def verify_results(
        cls, io_args: list[Any], refs: Mapping[int, Any] | None = None, verbosity: int = 0
    ) -> int:
        """How many arguments differ from their references."""
        wrong = 0
        for index, expected in (refs or {}).items():
            if index >= len(io_args):
                raise runtime_error(f"there is no argument {index} among the {len(io_args)} given")
            if not bfloat16_safe_allclose(expected.dtype, expected, io_args[index]):
                _logger().error("argument %d differs from its reference", index)
                wrong += 1
        return wrong

    @classmethod
    def read_insts_binary(cls, insts_path: Path) -> NDArray[np.uint32]:
        data = files.read_bytes(insts_path)
        if len(data) % 4:
            raise runtime_error(f"'{insts_path}' is not a whole number of instruction words")
        return np.frombuffer(data, np.uint32)

    @classmethod
    def read_insts(cls, insts_path: Path) -> Any:
        if Path(insts_path).suffix.lower() != ".bin":
            raise runtime_error(f"'{insts_path}' is neither a .bin nor an .elf of instructions")
        return cls.read_insts_binary(insts_path)

    @classmethod
    def prepare_args_for_trace(cls, args: list[Any], trace_config: TraceConfig) -> list[Any]:
        """Adds room for the trace to `args`: a further buffer, or a longer last one."""
        if trace_config.reuse_output_buffer:
            last = np.asarray(args.pop()) if args else np.zeros(0, np.uint8)
            trace_config.last_tensor_shape, trace_config.last_tensor_dtype = last.shape, last.dtype
            room = np.zeros(trace_config.trace_size, np.uint8)
            args.append(tensor(np.concatenate([last.reshape(-1).view(np.uint8), room])))
            return args
        extra = [tensor((trace_config.trace_size,), dtype=np.uint8)]
        if trace_config.enable_ctrl_pkts:
            from aie.utils.trace.packets import status_requests

            extra = [tensor(status_requests()), tensor((4 * extra[0].nbytes,), dtype=np.uint8)]
        while len(args) + len(extra) <= (trace_config.ddr_id or 0):
            args.append(tensor((1,), dtype=np.uint32))
        args += extra
        return args

    @classmethod
    def extract_trace_from_args(
        cls, args: list[Any], trace_config: TraceConfig
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32] | None]:
        """The trace words, and any answers to control packets. Undoes a longer last buffer."""
        data = np.array(args[-1]).reshape(-1).view(np.uint8)
        if trace_config.reuse_output_buffer:
            shape, dtype = trace_config.last_tensor_shape, np.dtype(trace_config.last_tensor_dtype)
            size = math.prod(shape or ()) * dtype.itemsize
            args[-1], data = data[:size].view(dtype).reshape(shape or ()), data[size:]
        words, answers = np.split(data.view(np.uint32), [trace_config.trace_size // 4])
        return words, answers if trace_config.enable_ctrl_pkts else None

    @classmethod
    def process_trace(
        cls, trace_buffer: Any, ctrl_buffer: Any, trace_config: TraceConfig, verbosity: int = 0
    ) -> None:
        trace_config.write_trace(trace_buffer)
        if ctrl_buffer is not None:
            from aie.utils.trace.packets import overflowed_tiles

            for tile in overflowed_tiles(ctrl_buffer):
                _logger().warning(
                    "the trace unit of tile %s overflowed, so events are missing", tile
                )
