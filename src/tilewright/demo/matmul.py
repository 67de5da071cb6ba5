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
Shape = tuple[int, int, int]  # M, K, N


class Format(NamedTuple):
    input: Any
    output: Any
    cpp_types: tuple[str, str]
    blocks: dict[str, Shape]  # That of one `mmul`, by architecture.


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


def _in_blocks(rows: int, columns: int, height: int, width: int) -> list[tuple[int, int]]:
    """Reads a row-major tile block by block."""
    across = (columns // width, width)
    return [(rows // height, height * columns), across, (height, columns), (width, 1)]


def _from_blocks(rows: int, columns: int, height: int, width: int) -> list[tuple[int, int]]:
    """Reads a tile that is stored block by block in row-major order."""
    across = (columns // width, height * width)
    return [(rows // height, height * columns), (height, width), across, (width, 1)]


def _tile_types(form: Format, tile: Shape) -> list[Any]:
    """Of A, B and C."""
    m, k, n = tile
    return [_array(form.input, m, k), _array(form.input, k, n), _array(form.output, m, n)]


def _kernels(form: Format, tile: Shape, block: Shape) -> list[ExternalFunction]:
    tiles = _tile_types(form, tile)
    names = ("TILE_M", "TILE_K", "TILE_N", "INPUT", "OUTPUT", "BLOCK_M", "BLOCK_K", "BLOCK_N")
    values = (*tile, *form.cpp_types, *block)
    flags = [f"-D{name}={value}" for name, value in zip(names, values, strict=True)]
    source = str(Path(__file__).with_name("matmul.cc"))
    return [
        ExternalFunction(name, "matmul.o", source, arg_types=types, compile_flags=flags)
        for name, types in (("clear", tiles[2:]), ("multiply_add", tiles))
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
    tile_m: CompileTime[int] = TILE,
    tile_k: CompileTime[int] = TILE,
    tile_n: CompileTime[int] = TILE,
) -> Any:
    """M must be a multiple of 4 tiles, K of one, and N of as many as the array has columns."""
    device, form = iron.get_current_device(), FORMATS[dtype]
    assert device is not None
    columns = device.cols
    block_m, block_k, block_n = block = form.blocks[device.arch.name.lower()]
    tile = tile_m, tile_k, tile_n
    if m % (ROWS * tile_m) or k % tile_k or n % (columns * tile_n) or any(x % 16 for x in tile):
        raise ValueError("the tiles must be multiples of 16 that divide the matrices evenly")
    tile_a, tile_b, tile_out = _tile_types(form, tile)

    def spread(name: str, column: int, type_: Any, layout: Any) -> tuple[ObjectFifo, Any]:
        fifo = ObjectFifo(type_, name=name)
        return fifo, fifo.cons().forward(
            Tile(column, 1), name=f"{name}_blocks", dims_to_stream=layout
        )

    a_layout = _in_blocks(tile_m, tile_k, block_m, block_k)
    b_layout = _in_blocks(tile_k, tile_n, block_k, block_n)
    c_layout = _from_blocks(tile_m, tile_n, block_m, block_n)
    a_rows = [spread(f"a{row}", row * columns // ROWS, tile_a, a_layout) for row in range(ROWS)]
    b_columns = [spread(f"b{column}", column, tile_b, b_layout) for column in range(columns)]
    c_type = _array(form.output, ROWS * tile_m, tile_n)
    c_columns = [
        ObjectFifo(c_type, name=f"c{column}", dims_to_stream=c_layout) for column in range(columns)
    ]

    def compute(a_tiles: Any, b_tiles: Any, c_tiles: Any, clear: Any, multiply_add: Any) -> None:
        total = c_tiles.acquire(1)
        clear(total)
        for _ in range_(k // tile_k):
            multiply_add(a_tiles.acquire(1), b_tiles.acquire(1), total)
            a_tiles.release(1)
            b_tiles.release(1)
        c_tiles.release(1)

    kernels, workers = _kernels(form, tile, block), []
    for column, whole in enumerate(c_columns):
        offsets = [row * tile_m * tile_n for row in range(ROWS)]
        parts = whole.prod().join(
            offsets, Tile(column, 1), depths=[1] * ROWS, obj_types=[tile_out] * ROWS
        )
        for row, part in enumerate(parts):
            ends = [a_rows[row][1].cons(), b_columns[column][1].cons(), part.prod()]
            workers.append(Worker(compute, [*ends, *kernels], tile=Tile(column, 2 + row)))

    ends = [*(fifo.prod() for fifo, _ in a_rows + b_columns), *(fifo.cons() for fifo in c_columns)]
    buffers = _tile_types(form, (m, k, n))
    runtime = Runtime(lambda *arguments: _move((m, k, n), tile, *arguments), [*buffers, *ends])
    return Program(device, runtime, workers=workers).resolve_program()


def _move(whole: Shape, tile: Shape, a: Any, b: Any, c: Any, *ends: Any) -> None:
    """One band of C at a time: as high as the array, and as wide as C."""
    columns = (len(ends) - ROWS) // 2
    (m, k, n), (tile_m, tile_k, tile_n) = whole, tile
    width, steps = columns * tile_n, k // tile_k
    passes = n // width
    for top in range(0, m, ROWS * tile_m):
        band = iron.TaskGroup()
        for row, end in enumerate(ends[:ROWS]):
            shape = {"sizes": [passes, steps, tile_m, tile_k], "strides": [0, tile_k, k, 1]}
            end.fill(a, offset=(top + row * tile_m) * k, group=band, **shape)
        for column, end in enumerate(ends[ROWS:-columns]):
            shape = {"sizes": [passes, steps, tile_k, tile_n], "strides": [width, tile_k * n, n, 1]}
            end.fill(b, offset=column * tile_n, group=band, **shape)
        for column, end in enumerate(ends[-columns:]):
            shape = {"sizes": [1, passes, ROWS * tile_m, tile_n], "strides": [0, width, n, 1]}
            end.drain(c, offset=top * n + column * tile_n, group=band, wait=True, **shape)
        band.finish()
