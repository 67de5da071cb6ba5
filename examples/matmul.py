"""A tiled matrix product on one core, with a kernel from the library."""

import numpy as np

import aie.iron as iron
from aie.helpers.taplib import TensorTiler2D
from aie.iron import CompileTime, In, ObjectFifo, Out, Program, Runtime, TaskGroup, Worker, kernels
from aie.iron.controlflow import range_
from aie.utils.verify import assert_pass

TILE = 32


def in_blocks(height, width):
    """The walk over a tile that visits it in the small blocks that the core multiplies at once."""
    return [(TILE // height, height * TILE), (TILE // width, width), (height, TILE), (width, 1)]


@iron.jit
def matmul(a: In, b: In, c: Out, *, size: CompileTime[int]):
    multiply = kernels.mm(TILE, TILE, TILE, input_dtype=np.int16, output_dtype=np.int32)
    r, s, t = multiply.mac_dims
    a_type, b_type, c_type = multiply.arg_types()
    count = size // TILE
    a_tiles, b_tiles = ObjectFifo(a_type, name="a_tiles"), ObjectFifo(b_type, name="b_tiles")
    a_blocks = a_tiles.cons().forward(dims_to_stream=in_blocks(r, s))
    b_blocks = b_tiles.cons().forward(dims_to_stream=in_blocks(s, t))
    c_blocks = ObjectFifo(c_type, name="c_blocks")
    c_tiles = c_blocks.cons(dims_from_stream=in_blocks(r, t)).forward()

    def work(a_source, b_source, sink):
        total = sink.acquire(1)
        multiply.zero(total)
        for _ in range_(count):
            multiply(a_source.acquire(1), b_source.acquire(1), total)
            a_source.release(1)
            b_source.release(1)
        sink.release(1)

    shapes = (size, size), (TILE, TILE)
    a_rows = TensorTiler2D.group_tiler(*shapes, (1, count), pattern_repeat=count)
    (b_columns,) = TensorTiler2D.group_tiler(*shapes, (count, count), tile_group_col_major=True)
    c_rows = TensorTiler2D.group_tiler(*shapes, (1, count))

    def sequence(a, b, c, a_source, b_source, sink):
        for a_row, c_row in zip(a_rows, c_rows, strict=True):
            row = TaskGroup()  # A shim has 16 descriptors; finishing a group frees its own.
            a_source.fill(a, a_row, group=row)
            b_source.fill(b, b_columns, group=row)
            sink.drain(c, c_row, wait=True, group=row)
            row.finish()

    factor, product = (np.ndarray[(size, size), np.dtype[kind]] for kind in (np.int16, np.int32))
    worker = Worker(work, [a_blocks.cons(), b_blocks.cons(), c_blocks.prod()])
    ends = [a_tiles.prod(), b_tiles.prod(), c_tiles.cons()]
    runtime = Runtime(sequence, [factor, factor, product, *ends])
    return Program(iron.get_current_device(), runtime, [worker]).resolve_program()


if __name__ == "__main__":
    random = np.random.default_rng(0)
    a, b = (iron.randint(-99, 99, (128, 128), dtype=np.int16, generator=random) for _ in range(2))
    c = iron.zeros(128, 128, dtype=np.int32)
    matmul(a, b, c, size=128)
    assert_pass(c, a.numpy().astype(np.int32) @ b.numpy())
