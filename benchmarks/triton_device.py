"""Device time of Triton kernels, less the launch: `python -m benchmarks.triton_device [NAME...]`.

A name is `linear` or one of the elementwise functions. `TILEWRIGHT_DEVICE` and `TILEWRIGHT_BACKEND`
apply.
"""

import sys

import numpy as np
import triton
import triton.language as tl
from ml_dtypes import bfloat16

import aie.iron as iron
import tilewright.triton as npu
from tests.triton import kernels
from tilewright.demo.problem import Problem
from tilewright.target.device import device_named
from tilewright.target.timing import timing_model
from tilewright.triton.clock import measure

SIZE, SIDE, BYTES, WIDTH = 512, 64, 2**23, 4096


@triton.jit
def linear(xs, weights, biases, out, SIZE: tl.constexpr, SIDE: tl.constexpr):
    rows = tl.program_id(0) * SIDE + tl.arange(0, SIDE)
    columns = tl.program_id(1) * SIDE + tl.arange(0, SIDE)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, SIZE, SIDE):
        inner = start + tl.arange(0, SIDE)
        x = tl.load(xs + rows[:, None] * SIZE + inner[None, :])
        w = tl.load(weights + columns[None, :] * SIZE + inner[:, None])
        total = tl.dot(x, w, total)
    total = tl.maximum(total + tl.load(biases + columns)[None, :], 0)
    tl.store(out + rows[:, None] * SIZE + columns[None, :], total)


def seconds(call, timing):
    return measure(call) / 1e3 - timing.launch / 1e9


def cores():
    schedule = npu.last_design().schedule
    return f"{schedule.rows * schedule.columns} cores"


def time_linear(timing):
    x, weights = np.random.default_rng(0).integers(-4, 5, (2, SIZE, SIZE)).astype(bfloat16)
    biases, out = np.arange(SIZE, dtype=np.float32), np.zeros((SIZE, SIZE), np.float32)
    grid = (SIZE // SIDE,) * 2
    ours = seconds(lambda: linear[grid](x, weights, biases, out, SIZE, SIDE), timing)
    expected = x.astype(np.float32) @ weights.astype(np.float32).T + biases
    np.testing.assert_array_equal(out, np.maximum(expected, 0))
    demo = (Problem(SIZE, "bf16").run() - timing.launch) / 1e9
    print(f"linear: {ours * timing.clock:,.0f} cycles on {cores()}, {ours / demo:.2f} x the demo's")


def time_elementwise(name, dtype, timing, bandwidth):
    length, function = BYTES // np.dtype(dtype).itemsize, kernels.FUNCTIONS[name][0]
    x, y, out = (np.random.default_rng(n).normal(0, 2, length).astype(dtype) for n in range(3))
    launch = kernels.pointwise[(length // WIDTH,)]
    taken = seconds(lambda: launch(x, y, out, 3, length, function, WIDTH), timing)
    design = npu.last_design()
    rate = BYTES * (len(design.inputs.regions) + len(design.outputs.regions)) / taken
    share = f"{rate / bandwidth:.0%} of host memory's"
    print(f"{name}, {np.dtype(dtype).name}: {rate / 1e9:.1f} GB/s on {cores()}, {share}")


def main(names):
    npu.activate()
    device = device_named(iron.get_current_device().kind.name)
    timing = timing_model(device.family)
    for name in names or ("linear", *kernels.FUNCTIONS):
        if name == "linear":
            time_linear(timing)
            continue
        for dtype in kernels.FLOATS:
            time_elementwise(name, dtype, timing, timing.bandwidth(device.burst_lengths[-1]))


if __name__ == "__main__":
    main(sys.argv[1:])
