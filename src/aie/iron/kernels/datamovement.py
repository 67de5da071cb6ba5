"""Kernels that fill, convert and rearrange tiles, with NumPy references."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import (
    ONE_ROUNDING,
    array,
    bind,
    contract_of,
    integers,
    require_multiple,
    require_sizes,
)
from aie.iron.kernels.core import conv_even
from aie.iron.kernels.transformer import rope as rope
from aie.iron.kernels.transformer import rope_ref as rope_ref
from aie.utils._tolerance import Tolerance


def zero(
    tile_size: int | tuple[int, ...] = 1024,
    dtype: Any = np.int32,
    *,
    vectorized: bool = True,
    use_chess: bool = False,
) -> ExternalFunction:
    """`(destination)` clears a tile of that size or shape."""
    shape = tuple(map(int, np.atleast_1d(tile_size)))
    require_multiple("zero", min(shape, default=0), 1)
    flag = f"-DBYTES={math.prod(shape) * np.dtype(dtype).itemsize}"
    contract = contract_of("o", partial(np.zeros, (1, *shape), dtype), Tolerance.exact())
    return bind("zero_tile", "zero_tile.cc", [array(shape, dtype)], flag, contract=contract)


def axpy(tile_size: int = 1024, vectorized: bool = True) -> ExternalFunction:
    """`(x, y, a, result, count)` computes `a * x + y`, with `a` rounded to bfloat16."""
    require_multiple("axpy", tile_size, 64 if vectorized else 1)
    tile = array(tile_size, bfloat16)
    types = [tile, tile, np.float32 if vectorized else bfloat16, tile, np.int32]
    contract = contract_of("iipon", axpy_ref, ONE_ROUNDING, tile_size, setup=conv_even)
    return bind("saxpy" if vectorized else "saxpy_scalar", "axpy.cc", types, contract=contract)


def convert_copy(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)` rounds float32 to the nearest bfloat16."""
    require_multiple("convert_copy", tile_size, 16)
    types = [array(tile_size, np.float32), array(tile_size, bfloat16), np.int32]
    contract = contract_of("ion", convert_copy_ref, Tolerance.exact(), tile_size)
    return bind("cast_f32_bf16_row", "cast_f32_bf16.cc", types, contract=contract)


def expand(tile_size: int = 1024, group_size: int = 32) -> ExternalFunction:
    """`(source, destination)` scales uint4. The source ends with a bfloat16 for each group."""
    if group_size <= 0 or group_size % 32:
        raise misuse("expand(): group_size must be a positive multiple of 32")
    require_multiple("expand", tile_size, group_size)
    packed = array(tile_size // 2 + 2 * (tile_size // group_size), np.uint8)
    reference = partial(expand_ref, tile_size=tile_size, group_size=group_size)
    return bind(
        "expand_uint4_to_bfloat16",
        "expand.cc",
        [packed, array(tile_size, bfloat16)],
        f"-DTILE_SIZE={tile_size}",
        f"-DGROUP_SIZE={group_size}",
        contract=contract_of("io", reference, ONE_ROUNDING),
    )


def transpose(
    dim_m: int = 32, dim_n: int = 32, subtile: int = 4, dtype: type = bfloat16
) -> ExternalFunction:
    """`(source, destination)` transposes each square block of `dim_n` rows of `dim_m` elements."""
    width = np.dtype(dtype).itemsize
    if subtile not in (4, 8) or width not in (1, 2, 4):
        raise misuse("transpose(): subtile must be 4 or 8, and an element 1, 2 or 4 bytes")
    # The shapes are those that mlir-aie's kernel takes, since that one runs on a chip.
    strip = max(subtile, min(dim_m, 128 // width // subtile))
    if min(dim_m, dim_n) <= 0 or dim_n % subtile or dim_m % strip or strip * width < 16:
        rule = f"dim_n must be a multiple of {subtile}, and dim_m of {max(strip, 16 // width)}"
        raise misuse(f"transpose(): {rule}")
    reference = partial(transpose_ref, dim_m=dim_m, dim_n=dim_n, subtile=subtile)
    return bind(
        f"transpose_{subtile}x{subtile}",
        "transpose.cc",
        [array(dim_m * dim_n, dtype)] * 2,
        *(f"-DDIM_m={dim_m}", f"-DDIM_n={dim_n}", f"-DBIT_WIDTH={8 * width}"),
        contract=contract_of("io", reference, Tolerance.exact()),
    )


def limbs_f32(tile_size: int = 320) -> ExternalFunction:
    """`(source, destination, count)` writes the six planes of `limbs_f32_ref`."""
    require_multiple("limbs_f32", tile_size, 32)
    types = [array(tile_size, np.float32), array(6 * tile_size, bfloat16), np.int32]
    contract = contract_of("ion", limbs_f32_ref, Tolerance.exact(), tile_size)
    return bind("limbs_f32", "limbs_f32.cc", types, contract=contract)


def affine_cast(rows: int = 96, cols: int = 32) -> ExternalFunction:
    """`(source, weights, destination, rows, cols)` to bfloat16: each column's gain, then offset."""
    require_sizes("affine_cast", 1, rows=rows)
    require_sizes("affine_cast", 16, cols=cols)
    types = [array(size, np.float32) for size in (rows * cols, 2 * cols)]
    types += [array(rows * cols, bfloat16), *integers(2)]
    shape = (3, rows), (4, cols)
    contract = contract_of("ipopp", affine_cast_ref, ONE_ROUNDING, parameter_bindings=shape)
    return bind("affine_cast_f32_bf16", "affine_cast.cc", types, contract=contract)


def merge_rows(
    block: int = 64, *, audio_token: int, image_token: int, audio_at: int, vision_at: int
) -> ExternalFunction:
    """`(tokens, rows, number)`: a token's position, or for a placeholder its kind's next row."""
    require_sizes("merge_rows", 1, block=block)
    if audio_token == image_token or min(audio_at, vision_at) < 0:
        raise misuse("merge_rows(): the two placeholders must differ, and no row may be negative")
    given: dict[str, Any] = {"audio_token": audio_token, "image_token": image_token}
    given |= {"audio_at": audio_at, "vision_at": vision_at}

    def sample(random: np.random.Generator, calls: int) -> list[NDArray[Any]]:
        return [random.choice([audio_token, image_token, 0, 1], (calls, block)).astype(np.int32)]

    reference = partial(merge_rows_ref, **given)
    return bind(
        "merge_rows",
        "merge_rows.cc",
        [*[array(block, np.int32)] * 2, np.int32],
        *(f"-D{name.upper()}={value}" for name, value in {"block": block, **given}.items()),
        contract=contract_of("ion", reference, Tolerance.exact(), call_index=2, sample=sample),
    )


def row_addresses(
    rows: int = 8,
    table_rows: int = 1024,
    row_bytes: int = 4096,
    *,
    low_bits: int = 29,
    aperture: int = 0x80000000,
) -> ExternalFunction:
    """`(indices, words, low, high)` for a table at `(high << low_bits) + low + aperture`."""
    require_sizes("row_addresses", 1, rows=rows, table_rows=table_rows)
    require_sizes("row_addresses", 4, row_bytes=row_bytes)
    if not 0 <= low_bits <= 30:
        raise misuse(f"row_addresses(): low_bits must be 0 to 30, but is {low_bits}")
    given = {"table_rows": table_rows, "row_bytes": row_bytes}
    given |= {"low_bits": low_bits, "aperture": aperture}
    return bind(
        "row_addresses",
        "row_addresses.cc",
        [array(rows, np.int32), array(2 * rows, np.uint32), *integers(2)],
        *(f"-D{name.upper()}={value}" for name, value in {"rows": rows, **given}.items()),
        contract=contract_of("iopp", partial(row_addresses_ref, **given), Tolerance.exact()),
    )


def limbs_f32_ref(x: NDArray[Any]) -> NDArray[Any]:
    rest, limbs = np.array(x, np.float32), []
    for _ in range(3):
        limbs.append(rest.astype(bfloat16))
        rest -= limbs[-1]
    return np.concatenate([limbs[n] for n in (0, 1, 0, 2, 1, 0)], axis=-1)


def affine_cast_ref(x: NDArray[Any], gamma_beta: NDArray[Any]) -> NDArray[Any]:
    gains, offsets = np.asarray(gamma_beta, np.float64).reshape(2, -1)
    return np.asarray(np.reshape(x, (-1, gains.size)) * gains + offsets, bfloat16).reshape(x.shape)


def merge_rows_ref(
    ids: NDArray[Any], *, audio_token: int, image_token: int, audio_at: int, vision_at: int
) -> NDArray[Any]:
    kinds = [np.ravel(ids) == token for token in (audio_token, image_token)]
    rows = [at + np.cumsum(kind) - 1 for kind, at in zip(kinds, (audio_at, vision_at), strict=True)]
    return np.asarray(np.select(kinds, rows, np.arange(ids.size)), np.int32).reshape(ids.shape)


def row_addresses_ref(
    ids: Any, lo: int, hi: int, *, table_rows: int, row_bytes: int, low_bits: int, aperture: int
) -> NDArray[Any]:
    rows = np.asarray(ids, np.int64).clip(-table_rows, table_rows - 1) % table_rows
    table = (int(hi) % 2**32 << low_bits) + int(lo) % 2**32 + aperture
    return np.asarray((table + rows * row_bytes) & (2**48 - 4), "<i8").view("<u4")


def axpy_ref(x: NDArray[Any], y: NDArray[Any], a: float) -> NDArray[Any]:
    return np.asarray(np.multiply(x, a, dtype=np.float32) + np.asarray(y, np.float32))


def convert_copy_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(x, bfloat16)


def expand_ref(payload: NDArray[Any], *, tile_size: int, group_size: int) -> NDArray[Any]:
    packed, scales = np.split(np.atleast_2d(payload), [tile_size // 2], axis=-1)
    groups = np.stack([packed % 16, packed // 16], -1).reshape(-1, group_size)
    factors = scales.copy().view(bfloat16).astype(np.float32).reshape(-1, 1)
    return np.reshape(groups * factors, (-1, tile_size))


def transpose_ref(x: NDArray[Any], *, dim_m: int, dim_n: int, subtile: int) -> NDArray[Any]:
    return np.reshape(x, (-1, subtile, dim_m // subtile, subtile)).swapaxes(1, 3).reshape(x.shape)
