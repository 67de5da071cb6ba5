"""Triton kernels for the tests. Run as a module, it prints the table of functions and types."""

import itertools
import math
import os
import sys

import numpy as np
import triton
import triton.language as tl
from ml_dtypes import bfloat16, finfo

import tilewright.triton as npu


@triton.jit
def pointwise(xs, ys, out, scale, length, FUNCTION: tl.constexpr, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    live = at < length
    tl.store(out + at, FUNCTION(tl.load(xs + at, live), tl.load(ys + at, live), scale), live)


@triton.jit
def add(x, y, scale):
    return x + y


@triton.jit
def axpy(x, y, scale):
    return scale * x + y


@triton.jit
def relu(x, y, scale):
    return tl.maximum(x, 0)


@triton.jit
def leaky_relu(x, y, scale):
    return tl.where(x < 0, x * 0.125, x)


@triton.jit
def sigmoid(x, y, scale):
    return tl.sigmoid(x.to(tl.float32))


@triton.jit
def silu(x, y, scale):
    return x * tl.sigmoid(x.to(tl.float32))


@triton.jit
def swiglu(x, y, scale):
    return silu(x, y, scale) * y


@triton.jit
def gelu(x, y, scale):
    return 0.5 * x * (1 + tl.erf(x.to(tl.float32) * 0.7071067811865476))


def _logistic(x):
    return 1 / (1 + np.exp(-x))


def _normal_cdf(x):
    return np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


SCALE = 3
FLOATS, ALL = (bfloat16, np.float32), (bfloat16, np.float32, np.int16, np.int8)
FUNCTIONS = {
    "vec-add": (add, lambda x, y: x + y, ALL),
    "axpy": (axpy, lambda x, y: SCALE * x + y, ALL),
    "relu": (relu, lambda x, y: np.maximum(x, 0), ALL),
    "leaky_relu": (leaky_relu, lambda x, y: np.where(x < 0, x / 8, x), FLOATS),
    "sigmoid": (sigmoid, lambda x, y: _logistic(x), FLOATS),
    "silu": (silu, lambda x, y: x * _logistic(x), FLOATS),
    "swiglu": (swiglu, lambda x, y: x * _logistic(x) * y, FLOATS),
    "gelu": (gelu, lambda x, y: x * _normal_cdf(x), FLOATS),
}
LENGTHS = (2048, 2001)


def wrong_elements(name, dtype, length):
    """A float may be off by its own rounding, and four float32 roundings at the inputs' size."""
    function, reference, _ = FUNCTIONS[name]
    random, out = np.random.default_rng(length), np.full(length + 8, 7, dtype)
    if dtype in FLOATS:
        x, y = random.normal(0, 2, (2, length)).astype(dtype)
    else:
        x, y = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, length), dtype, True)
    pointwise[(triton.cdiv(length, 1024),)](x, y, out, SCALE, length, function, 1024)
    wide = [array.astype(np.float64 if dtype in FLOATS else np.int64) for array in (x, y)]
    expected, got = reference(*wide), out[:length]
    if dtype in FLOATS:
        size = np.abs(expected) + np.abs(wide[0])
        allowed = float(finfo(dtype).eps) / 2 * np.abs(expected) + 4 * 2.0**-24 * size
        if function is axpy:  # The product is rounded too.
            allowed += float(finfo(dtype).eps) / 2 * np.abs(SCALE * wide[0])
        right = np.abs(got.astype(np.float64) - expected) <= allowed
    else:
        right = got == expected.astype(dtype)
    return int((~right).sum() + (out[length:] != 7).sum())


@triton.jit
def softmax(xs, out, rows, columns, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        x = tl.load(xs + row * columns + at, at < columns, float("-inf")).to(tl.float32)
        weights = tl.exp(x - tl.max(x, 0))
        tl.store(out + row * columns + at, weights / tl.sum(weights, 0), at < columns)


@triton.jit
def norm(xs, gains, biases, out, scales, columns, eps, CENTRE: tl.constexpr, WIDTH: tl.constexpr):
    """Layer norm, or without CENTRE, RMS norm."""
    xs += tl.program_id(0) * columns
    out += tl.program_id(0) * columns
    mean = 0.0
    if CENTRE:
        sums = tl.zeros([WIDTH], tl.float32)
        for start in range(0, columns, WIDTH):
            at = start + tl.arange(0, WIDTH)
            sums += tl.load(xs + at, at < columns, 0.0)
        mean = tl.sum(sums) / columns
    squares = tl.zeros([WIDTH], tl.float32)
    for start in range(0, columns, WIDTH):
        at = start + tl.arange(0, WIDTH)
        distance = tl.where(at < columns, tl.load(xs + at, at < columns) - mean, 0.0)
        squares += distance * distance
    scale = 1 / tl.sqrt(tl.sum(squares) / columns + eps)
    tl.store(scales + tl.program_id(0), scale)
    for start in range(0, columns, WIDTH):
        at = start + tl.arange(0, WIDTH)
        live = at < columns
        scaled = (tl.load(xs + at, live) - mean) * scale
        tl.store(out + at, scaled * tl.load(gains + at, live) + tl.load(biases + at, live), live)


@triton.jit
def matmul(a, b, c, m, n, k, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    across = tl.cdiv(n, SIDE)
    rows = tl.program_id(0) // across * SIDE + tl.arange(0, SIDE)
    columns = tl.program_id(0) % across * SIDE + tl.arange(0, SIDE)
    inner = tl.arange(0, DEPTH)
    left = a + (rows % m)[:, None] * k + inner[None, :]
    right = b + inner[:, None] * n + (columns % n)[None, :]
    total = tl.zeros((SIDE, SIDE), c.dtype.element_ty)
    for step in range(tl.cdiv(k, DEPTH)):
        live = inner < k - step * DEPTH
        x, y = tl.load(left, live[None, :], 0), tl.load(right, live[:, None], 0)
        total = tl.dot(x, y, total, out_dtype=total.dtype)
        left += DEPTH
        right += DEPTH * n
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], total, inside)


def main():
    npu.activate()
    failures = 0
    print(f"{'device':8}{'kernel':12}{'dtype':10}" + "".join(f"{n:<8}" for n in LENGTHS))
    for device, name in itertools.product(("npu1", "npu2"), FUNCTIONS):
        os.environ["TILEWRIGHT_DEVICE"] = device
        for dtype in FUNCTIONS[name][2]:
            wrong = [wrong_elements(name, dtype, length) for length in LENGTHS]
            failures += any(wrong)
            cells = "".join(f"{'FAIL' if count else 'pass':8}" for count in wrong)
            print(f"{device:8}{name:12}{np.dtype(dtype).name:10}{cells}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
