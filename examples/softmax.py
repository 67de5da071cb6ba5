"""Softmax over the rows of a bfloat16 matrix, on one core of every column."""

import numpy as np
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.iron import CompileTime, In, Out, kernels
from aie.iron.algorithms import transform_parallel
from aie.utils.verify import assert_pass

ROW = 1024


@iron.jit
def softmax(scores: In, shares: Out, *, rows: CompileTime[int]):
    matrix = np.ndarray[(rows, ROW), np.dtype[bfloat16]]
    return transform_parallel(kernels.softmax(tile_size=ROW), matrix, tile_size=ROW)


if __name__ == "__main__":
    scores = iron.tensor(np.random.default_rng(0).normal(size=(32, ROW)).astype(bfloat16))
    shares = iron.zeros_like(scores)
    softmax(scores, shares, rows=32)
    powers = np.exp(scores.numpy().astype(np.float32))
    expected = powers / powers.sum(axis=1, keepdims=True)
    assert_pass(shares, expected, rtol=0.04)
