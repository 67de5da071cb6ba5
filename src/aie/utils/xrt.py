"""The host helpers of 2025: a loaded design whose buffers go by the kernel's argument numbers."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from aie.utils.trace.packets import create_ctrl_pkt as create_ctrl_pkt
from aie.utils.trace.packets import extract_tile as extract_tile
from aie.utils.trace.packets import overflowed_tiles, status_requests
from aie.utils.trace.packets import parity as parity
from tilewright import files
from tilewright.formats.older_streams import from_text

_START = 3  # The opcode.
_INSTRUCTIONS, _FIRST, _SECOND, _THIRD, _REQUESTS, _TRACE = 1, 3, 4, 5, 6, 7


class AIE_Application_Error(Exception):
    """The design could not be loaded, or its run did not complete."""


def read_insts(insts_path: Any) -> NDArray[np.uint32]:
    """The words of an instruction file, which may be hexadecimal text."""
    data = from_text(files.read_bytes(Path(insts_path)))
    if len(data) % 4:
        raise misuse(f"'{insts_path}' is not a whole number of instruction words")
    return np.frombuffer(data, np.uint32)


read_insts_binary = read_insts_sequence = read_insts


class AIE_Buffer:
    """A buffer object for one argument. Reading and writing sync it."""

    def __init__(
        self, application: AIE_Application, group_id: int, dtype: Any, shape: Any, flags: Any = None
    ) -> None:
        self._xrt, self.dtype, self.shape = application.xrt, dtype, shape
        self.len_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        place = self._xrt.bo.host_only if flags is None else flags
        bank = application.kernel.group_id(group_id)
        self.bo = self._xrt.bo(application.device, self.len_bytes, place, bank)

    def sync_to_device(self) -> None:
        self.bo.sync(self._xrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)

    def sync_from_device(self) -> None:
        self.bo.sync(self._xrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)

    def write(self, v: NDArray[Any], offset: int = 0) -> None:
        self.bo.write(np.ascontiguousarray(v).reshape(-1).view(np.uint8), offset)
        self.sync_to_device()

    def read(self) -> Any:
        self.sync_from_device()
        return np.frombuffer(self.bo.read(self.len_bytes, 0), self.dtype).reshape(self.shape)


class AIE_Application:
    def __init__(self, xclbin_path: Any, insts_path: Any, kernel_name: str = "PP_FD_PRE") -> None:
        self.xrt, self.device, _ = current_driver()
        self.xclbin = self.xrt.xclbin(str(xclbin_path))
        if kernel_name not in (names := [each.get_name() for each in self.xclbin.get_kernels()]):
            raise AIE_Application_Error(f"the xclbin has no kernel '{kernel_name}', only {names}")
        self.device.register_xclbin(self.xclbin)
        context = self.xrt.hw_context(self.device, self.xclbin.get_uuid())
        self.kernel: Any = self.xrt.kernel(context, kernel_name)
        self.n_insts = len(words := read_insts(insts_path))
        self.insts_buffer = AIE_Buffer(
            self, _INSTRUCTIONS, np.uint32, self.n_insts, self.xrt.bo.cacheable
        )
        self.insts_buffer.write(words)
        self.buffers: list[Any] = [None] * (_TRACE + 1)
        self.context = context

    def __del__(self) -> None:
        vars(self).pop("insts_buffer", None)  # It must not outlive the context.

    def register_buffer(self, group_id: int, *args: Any, **kwargs: Any) -> None:
        self.buffers[group_id] = AIE_Buffer(self, group_id, *args, **kwargs)

    def call(self) -> Any:
        """Starts a run, and gives it."""
        buffers = (each.bo for each in self.buffers if each is not None)
        return self.kernel(_START, self.insts_buffer.bo, self.n_insts, *buffers)

    def run(self) -> None:
        self.insts_buffer.sync_to_device()
        if (state := self.call().wait()) != self.xrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
            raise AIE_Application_Error(f"the run ended with {state}")


def setup_aie(
    xclbin_path: Any,
    insts_path: Any,
    in_0_shape: Any,
    in_0_dtype: Any,
    in_1_shape: Any,
    in_1_dtype: Any,
    out_buf_shape: Any,
    out_buf_dtype: Any,
    enable_trace: bool = False,
    kernel_name: str = "MLIR_AIE",
    trace_size: int = 16384,
    verbosity: int = 0,
    trace_after_output: bool = False,
) -> AIE_Application:
    """For one input or two, and an output. A trace has a buffer, or follows the output."""
    output = out_buf_dtype, out_buf_shape
    if enable_trace and trace_after_output:
        output = np.uint8, (np.prod(out_buf_shape) * np.dtype(out_buf_dtype).itemsize + trace_size,)
    layout = {_FIRST: (in_0_dtype, in_0_shape)} if in_0_shape and in_0_dtype else {}
    if in_1_shape and in_1_dtype:
        layout |= {_SECOND: (in_1_dtype, in_1_shape), _THIRD: output}
    else:
        layout |= {_SECOND: output, _THIRD: (np.uint32, (1,))}
    if enable_trace and not trace_after_output:
        layout |= {_REQUESTS: (np.uint32, (8,)), _TRACE: (np.uint8, (4 * trace_size,))}
    application = AIE_Application(xclbin_path, insts_path, kernel_name)
    for number, (dtype, shape) in layout.items():
        application.register_buffer(number, dtype, shape)
    return application


def execute_timed(
    app: AIE_Application,
    input_one: Any = None,
    input_two: Any = None,
    enable_trace: bool = False,
    enable_ctrl_pkts: bool = False,
    trace_after_output: bool = False,
    verbosity: int = 0,
) -> tuple[Any, ...]:
    """The output, the trace's buffer if it has one, and the nanoseconds on the host's clock."""
    has_trace = enable_trace and not trace_after_output
    requests = status_requests() if has_trace and enable_ctrl_pkts else None
    for number, contents in ((_FIRST, input_one), (_SECOND, input_two), (_REQUESTS, requests)):
        if contents is not None:
            app.buffers[number].write(contents)
    began = time.perf_counter_ns()
    app.run()
    taken = time.perf_counter_ns() - began
    results = [_SECOND if input_two is None else _THIRD, *[_TRACE] * has_trace]
    return *(app.buffers[number].read() for number in results), taken


def execute(app: AIE_Application, *args: Any, **options: Any) -> Any:
    """As `execute_timed`, without the time."""
    *results, _ = execute_timed(app, *args, **options)
    return tuple(results) if len(results) > 1 else results[0]


def extract_trace(
    out_buf: NDArray[Any], out_buf_shape: Any, out_buf_dtype: Any, trace_size: int
) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """Parts an output from the trace that follows it."""
    octets = out_buf.reshape(-1).view(np.uint8)
    output, trace = np.split(octets, [octets.size - trace_size])
    return output.view(out_buf_dtype).reshape(out_buf_shape), trace.view(np.uint32)


def write_out_trace(trace: Any, file_name: Any) -> None:
    words = np.trim_zeros(np.asarray(trace), "b").tolist()
    files.write_whole(Path(file_name), "\n".join(f"{word:08x}" for word in words))


def setup_and_run_aie(
    in1_dtype: Any,
    in2_dtype: Any,
    out_dtype: Any,
    in1_data: Any,
    in2_data: Any,
    out_data: Any,
    in1_volume: Any,
    in2_volume: Any,
    out_volume: int,
    ref: Any,
    opts: Any,
    trace_after_output: bool = False,
    enable_ctrl_pkts: bool = False,
) -> int:
    """Runs the design that `opts` name, compares with `ref`, and gives an exit status."""
    size = opts.trace_size
    types = in1_volume, in1_dtype, in2_volume, in2_dtype, out_volume, out_dtype
    tracing: Any = {"enable_trace": size > 0, "trace_after_output": trace_after_output}
    app = setup_aie(opts.xclbin, opts.instr, *types, trace_size=size, **tracing)
    output, *traces, taken = execute_timed(
        app, in1_data, in2_data, enable_ctrl_pkts=enable_ctrl_pkts, **tracing
    )
    print(f"npu_time: {taken / 1000} us")
    if traces:
        words, answers = np.split(traces[0].view(np.uint32), [size // 4])
        write_out_trace(words, opts.trace_file)
        for tile in overflowed_tiles(answers) if enable_ctrl_pkts else ():
            print(f"The trace unit of tile {tile} overran, so events are missing.")
    elif size > 0:
        output, words = extract_trace(output, out_volume, out_dtype, size)
        write_out_trace(words, opts.trace_file)
    wrong = np.count_nonzero(np.not_equal(ref, output)) if opts.verify else 0
    print(f"\nFailed: {wrong} elements are wrong." if wrong else "\nPASS!")
    return int(wrong > 0)
