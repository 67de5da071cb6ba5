"""Device time of a Triton linear layer and addition: `python -m benchmarks.triton_device`."""

import numpy as np
import triton
import triton.language as tl
from ml_dtypes import bfloat16

import tilewright.triton as npu
from benchmarks.triton_add import add
from tilewright.triton.clock import measure

SIZE, SIDE, LENGTH, WIDTH = 512, 64, 2**22, 4096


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


if __name__ == "__main__":
    npu.activate()
    random = np.random.default_rng(0)
    x, weights = random.integers(-4, 5, (2, SIZE, SIZE)).astype(bfloat16)
    biases, out = np.arange(SIZE, dtype=np.float32), np.zeros((SIZE, SIZE), np.float32)
    grid = (SIZE // SIDE,) * 2
    taken = measure(lambda: linear[grid](x, weights, biases, out, SIZE, SIDE))
    expected = x.astype(np.float32) @ weights.astype(np.float32).T + biases
    np.testing.assert_array_equal(out, np.maximum(expected, 0))
    print(f"linear layer: {taken * 1e3:.0f} us")
    a, b, total = random.random((3, LENGTH), np.float32)
    kernel = triton.jit(add)
    taken = measure(lambda: kernel[(LENGTH // WIDTH,)](a, b, total, LENGTH, WIDTH))
    np.testing.assert_array_equal(total, a + b)
    print(f"addition: {taken * 1e3:.0f} us, {3 * a.nbytes / taken / 1e6:.1f} GB/s")
