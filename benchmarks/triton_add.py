"""Times a warm vector addition beside Triton's interpreter: `python -m benchmarks.triton_add`."""

import numpy as np
import torch
import triton
import triton.language as tl
from triton.runtime.interpreter import InterpretedFunction

import tilewright.triton as npu
from benchmarks.timing import best_of

LENGTH, WIDTH = 2**20, 1024


def add(xs, ys, out, length, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    live = at < length
    tl.store(out + at, tl.load(xs + at, live) + tl.load(ys + at, live), live)


def seconds(kernel, count):
    x, y, out = torch.randn(LENGTH), torch.randn(LENGTH), torch.zeros(LENGTH)
    best = best_of(count, lambda: kernel[(LENGTH // WIDTH,)](x, y, out, LENGTH, WIDTH))
    np.testing.assert_array_equal(out, x + y)
    return best


if __name__ == "__main__":
    npu.activate()
    # The second is what `triton.jit` makes under TRITON_INTERPRET=1.
    ours, theirs = seconds(triton.jit(add), 20), seconds(InterpretedFunction(add), 2)
    print(f"NPU {ours * 1e3:.1f} ms, interpreter {theirs * 1e3:.0f} ms: {theirs / ours:.0f} x")
