"""A design with no core: DMAs reorder data as they move it, and so transpose a matrix."""

import numpy as np

import aie.iron as iron
from aie.helpers.taplib import TensorTiler2D
from aie.iron import CompileTime, In, ObjectFifo, Out, Program, Runtime
from aie.utils.verify import assert_pass

TILE = 16


def matrix(rows, cols):
    return np.ndarray[(rows, cols), np.dtype[np.float32]]


@iron.jit
def transpose(a: In, b: Out, *, rows: CompileTime[int], cols: CompileTime[int]):
    tiles = ObjectFifo(matrix(TILE, TILE), name="tiles")
    # A memory tile sends each tile on column by column: (size, stride) pairs, outermost first.
    turned = tiles.cons().forward(dims_to_stream=[(TILE, 1), (TILE, TILE)], name="turned")
    down, across = rows // TILE, cols // TILE
    (read,) = TensorTiler2D.group_tiler((rows, cols), (TILE, TILE), (down, across))
    (write,) = TensorTiler2D.group_tiler(
        (cols, rows), (TILE, TILE), (across, down), tile_group_col_major=True
    )

    def sequence(a, b, source, sink):
        source.fill(a, tap=read)  # The tiles of a, row by row,
        sink.drain(b, tap=write, wait=True)  # are those of b, column by column.

    types = [matrix(rows, cols), matrix(cols, rows)]
    runtime = Runtime(sequence, [*types, tiles.prod(), turned.cons()])
    return Program(iron.get_current_device(), runtime).resolve_program()


if __name__ == "__main__":
    a = iron.rand(64, 96, generator=np.random.default_rng(0))
    b = iron.zeros(96, 64)
    transpose(a, b, rows=64, cols=96)
    assert_pass(b, a.numpy().T)
