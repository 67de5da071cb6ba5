"""From a host script's command line to the kernel that it runs."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from aie._errors import misuse
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from aie.utils.npukernel import NPUKernel
from aie.utils.trace.config import TraceConfig


def create_default_argparser() -> argparse.ArgumentParser:
    """The options of host scripts written before `add_runtime_args`."""
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("-x", "--xclbin", required=True, help="the design's xclbin")
    add("-k", "--kernel", default="MLIR_AIE", help="the kernel's name in the xclbin")
    add("-i", "--instr", default="instr.txt", help="the design's instruction file")
    add("-v", "--verbosity", type=int, default=0, help="how much to print")
    add("--verify", default=True, help="whether to check the output")
    add("--iters", type=int, default=1, help="timed runs")
    add("--warmup", dest="warmup_iters", type=int, default=0, help="runs before the timed ones")
    add("-t", "--trace-sz", dest="trace_size", type=int, default=0, help="bytes of trace")
    add("--trace-file", default="trace.txt", help="where the trace goes")
    add("--trace-after-output", action="store_true", help="trace into the last buffer's end")
    add(
        "--ddr-id", type=int, default=4, help="the argument for the trace; -1 is the last one's end"
    )
    add("--enable-ctrl-pkts", action="store_true", help="read the trace status by control packets")
    for short, buffer in (("-i1s", "in1"), ("-i2s", "in2"), ("-os", "out")):
        add(short, f"--{buffer}-size", default=0, help=f"bytes in the buffer '{buffer}'")
    parser.set_defaults(trace_at_ddr_id=True)
    return parser


def create_npu_kernel(opts: argparse.Namespace) -> argparse.Namespace:
    """Adds `npu_kernel` to parsed options."""
    given = vars(opts)
    trace = None
    if given.get("trace_size", 0) > 0:
        trace = TraceConfig(
            opts.trace_size,
            given.get("trace_file", TraceConfig.DEFAULT_TRACE_FILE),
            given.get("reuse_output_buffer") or given.get("trace_after_output", False),
            given.get("enable_ctrl_pkts", False),
            ddr_id=opts.ddr_id if given.get("trace_at_ddr_id") else None,
        )
    opts.npu_kernel = NPUKernel(
        opts.xclbin, opts.instr, kernel_name=opts.kernel, trace_config=trace
    )
    return opts


def parse_args(args: Sequence[str] | None) -> argparse.Namespace:
    return create_npu_kernel(create_default_argparser().parse_args(args))


def init_xrt_load_kernel(opts: argparse.Namespace) -> tuple[Any, Any]:
    """The device, and the xclbin's first kernel with `opts.kernel` in its name."""
    xrt, device, _ = current_driver()
    xclbin = xrt.xclbin(str(opts.xclbin))
    names = [each.get_name() for each in xclbin.get_kernels()]
    name = next((name for name in names if opts.kernel in name), None)
    if name is None:
        raise misuse(f"'{opts.xclbin}' has no kernel '{opts.kernel}', only {names}")
    device.register_xclbin(xclbin)
    return device, xrt.kernel(xrt.hw_context(device, xclbin.get_uuid()), name)
