"""C = A @ B on every core. Each core owns one tile of C at a time, and sums over K.

A row of cores shares its tiles of A, and a column its tiles of B. Memory tiles cut the tiles into
blocks on the way in, and put a column's tiles of C together again on the way out.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.iron import CompileTime, ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import range_
from aie.iron.device import Tile

TILE = 64
ROWS = 4


class Format(NamedTuple):
    input: Any
    output: Any
    cpp_types: tuple[str, str]
    blocks: dict[str, tuple[int, int, int]]  # The (M, K, N) of one `mmul`, by architecture.


FORMATS = {
    "int8": Format(np.int8, np.int32, ("int8", "int32"), {"aie2": (4, 8, 8), "aie2p": (8, 8, 8)}),
    "int16": Format(
        np.int16, np.int32, ("int16", "int32"), {"aie2": (4, 4, 4), "aie2p": (4, 4, 8)}
    ),
    "bf16": Format(
        bfloat16, np.float32, ("bfloat16", "float"), {"aie2": (4, 8, 4), "aie2p": (8, 8, 8)}
    ),
}


def _array(dtype: Any, *shape: int) -> Any:
    return np.ndarray[shape, np.dtype[dtype]]  # type: ignore[valid-type]


def _in_blocks(height: int, width: int) -> list[tuple[int, int]]:
    """Reads a row-major tile block by block."""
    return [(TILE // height, height * TILE), (TILE // width, width), (height, TILE), (width, 1)]


def _from_blocks(height: int, width: int) -> list[tuple[int, int]]:
    """Reads a tile that is stored block by block in row-major order."""
    return [
        (TILE // height, height * TILE),
        (height, width),
        (TILE // width, height * width),
        (width, 1),
    ]


def _kernels(form: Format, block: tuple[int, int, int]) -> list[ExternalFunction]:
    tile_in, tile_out = _array(form.input, TILE, TILE), _array(form.output, TILE, TILE)
    names = ("TILE", "INPUT", "OUTPUT", "BLOCK_M", "BLOCK_K", "BLOCK_N")
    flags = [
        f"-D{name}={value}"
        for name, value in zip(names, (TILE, *form.cpp_types, *block), strict=True)
    ]
    source = str(Path(__file__).with_name("matmul.cc"))
    return [
        ExternalFunction(name, "matmul.o", source, arg_types=types, compile_flags=flags)
        for name, types in (("clear", [tile_out]), ("multiply_add", [tile_in, tile_in, tile_out]))
    ]


@iron.jit
def matmul(
    a: In,
    b: In,
    c: Out,
    *,
    m: CompileTime[int],
    k: CompileTime[int],
    n: CompileTime[int],
    dtype: CompileTime[str],
) -> Any:
    """M must be a multiple of 4 tiles, K of one, and N of as many as the array has columns."""
    device, form = iron.get_current_device(), FORMATS[dtype]
    assert device is not None
    columns = device.cols
    block_m, block_k, block_n = block = form.blocks[device.arch.name.lower()]
    tile_in, tile_out = _array(form.input, TILE, TILE), _array(form.output, TILE, TILE)

    def spread(name: str, column: int, layout: list[tuple[int, int]]) -> tuple[ObjectFifo, Any]:
        fifo = ObjectFifo(tile_in, name=name)
        return fifo, fifo.cons().forward(
            Tile(column, 1), name=f"{name}_blocks", dims_to_stream=layout
        )

    a_rows = [
        spread(f"a{row}", row * columns // ROWS, _in_blocks(block_m, block_k))
        for row in range(ROWS)
    ]
    b_columns = [
        spread(f"b{column}", column, _in_blocks(block_k, block_n)) for column in range(columns)
    ]
    c_type, c_layout = _array(form.output, ROWS * TILE, TILE), _from_blocks(block_m, block_n)
    c_columns = [
        ObjectFifo(c_type, name=f"c{column}", dims_to_stream=c_layout) for column in range(columns)
    ]

    def compute(a_tiles: Any, b_tiles: Any, c_tiles: Any, clear: Any, multiply_add: Any) -> None:
        total = c_tiles.acquire(1)
        clear(total)
        for _ in range_(k // TILE):
            multiply_add(a_tiles.acquire(1), b_tiles.acquire(1), total)
            a_tiles.release(1)
            b_tiles.release(1)
        c_tiles.release(1)

    kernels, workers = _kernels(form, block), []
    for column, whole in enumerate(c_columns):
        offsets = [row * TILE * TILE for row in range(ROWS)]
        parts = whole.prod().join(
            offsets, Tile(column, 1), depths=[1] * ROWS, obj_types=[tile_out] * ROWS
        )
        for row, part in enumerate(parts):
            ends = [a_rows[row][1].cons(), b_columns[column][1].cons(), part.prod()]
            workers.append(Worker(compute, [*ends, *kernels], tile=Tile(column, 2 + row)))

    ends = [*(fifo.prod() for fifo, _ in a_rows + b_columns), *(fifo.cons() for fifo in c_columns)]
    buffers = [_array(form.input, m, k), _array(form.input, k, n), _array(form.output, m, n)]
    runtime = Runtime(lambda *arguments: _move(m, k, n, *arguments), [*buffers, *ends])
    return Program(device, runtime, workers=workers).resolve_program()


def _move(m: int, k: int, n: int, a: Any, b: Any, c: Any, *ends: Any) -> None:
    """One band of C at a time: as high as the array, and as wide as C."""
    columns = (len(ends) - ROWS) // 2
    width, steps = columns * TILE, k // TILE
    passes = n // width
    for top in range(0, m, ROWS * TILE):
        band = iron.TaskGroup()
        for row, end in enumerate(ends[:ROWS]):
            shape = {"sizes": [passes, steps, TILE, TILE], "strides": [0, TILE, k, 1]}
            end.fill(a, offset=(top + row * TILE) * k, group=band, **shape)
        for column, end in enumerate(ends[ROWS:-columns]):
            shape = {"sizes": [passes, steps, TILE, TILE], "strides": [width, TILE * n, n, 1]}
            end.fill(b, offset=column * TILE, group=band, **shape)
        for column, end in enumerate(ends[-columns:]):
            shape = {"sizes": [1, passes, ROWS * TILE, TILE], "strides": [0, width, n, 1]}
            end.drain(c, offset=top * n + column * TILE, group=band, wait=True, **shape)
        band.finish()
