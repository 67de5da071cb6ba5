"""The demo's own check, and the patterns that feed its kernel. Nothing here compiles."""

import numpy as np
import pytest

from aie.utils.compile.jit.snapshot import snapshot
from tilewright.demo.matmul import ROWS, TILE, _from_blocks, _in_blocks, matmul
from tilewright.demo.problem import Problem


def visited(pattern):
    sizes, strides = zip(*pattern, strict=True)
    return np.tensordot(strides, np.indices(sizes), 1).ravel()


@pytest.mark.parametrize(("height", "width"), [(4, 4), (4, 8), (8, 4), (8, 8)])
def test_a_tile_goes_into_blocks_and_comes_back(height, width):
    tile = np.arange(32 * TILE)
    blocked = tile[visited(_in_blocks(32, TILE, height, width))]
    second_block = tile.reshape(32, TILE)[:height, width : 2 * width]
    assert np.array_equal(blocked.reshape(-1, height, width)[1], second_block)
    assert np.array_equal(blocked[visited(_from_blocks(32, TILE, height, width))], tile)


def test_matrices_are_padded_with_zeros_to_whole_tiles_for_each_core():
    problem = Problem(TILE + 1, "int8")
    assert (problem.m, problem.k) == (ROWS * TILE, 2 * TILE)
    assert problem.n == problem.cores // ROWS * TILE
    for matrix in problem.inputs:
        assert np.count_nonzero(matrix) == np.count_nonzero(matrix[: TILE + 1, : TILE + 1]) > 0


@pytest.mark.parametrize(("dtype", "error"), [("int16", 1), ("bf16", 0.01), ("bf16", np.nan)])
def test_one_slightly_wrong_element_is_counted(dtype, error):
    problem = Problem(20, dtype)
    a, b = (matrix.astype(np.float32) for matrix in problem.inputs)
    product = a @ b
    problem.tensors[2][:] = product
    assert problem.wrong_elements() == 0
    problem.tensors[2][3, 4] = product[3, 4] + error
    assert problem.wrong_elements() == 1


def test_a_warm_call_need_not_run_the_designs_function_again():
    assert snapshot(matmul.compilable.mlir_generator)
