"""Matrix products. Each adds to its result, which the companion `.zero` clears."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, cast

import numpy as np
from ml_dtypes import bfloat16

from aie._errors import misuse
from aie.helpers.util import array_type, v8bfp16ebs8
from aie.iron.kernel import ExternalFunction, Kernel
from aie.iron.kernels._common import array, bind, current_arch, require_npu2, require_sizes

_SHORT_NAMES = {"int8": "i8", "int16": "i16", "int32": "i32", "bfloat16": "bf16", "float32": "f32"}
_CASCADE_TYPES = ("i16_i16", "i16_i32", "bf16_bf16", "bf16_f32")
_MM_TYPES = ("i8_i8", "i8_i16", "i8_i32", *_CASCADE_TYPES)
# As `shape_for` in mm.cc.
_MAC_DIMS = {
    "aie2": {"i8": (4, 8, 8), "i16": (4, 4, 4), "bf16": (4, 8, 4)},
    "aie2p": {"i8": (8, 8, 8), "i16": (4, 4, 8), "bf16": (4, 8, 8), "bfp16": (8, 8, 8)},
}


class MatrixKernel(ExternalFunction):
    """`mac_dims` is (r, s, t): A, B and C are stored in tiles of r by s, s by t and r by t."""

    mac_dims: tuple[int, int, int]
    zero: Kernel


class CascadeKernel(MatrixKernel):
    """The last link of a chain, with the first (`put_only`) and the middle ones (`put_get`)."""

    get_only: Kernel
    put_only: Kernel
    put_get: Kernel


def _short_names(factory: str, dtypes: tuple[type, type], allowed: Collection[str]) -> list[str]:
    names = [np.dtype(dtype).name for dtype in dtypes]
    short = [_SHORT_NAMES.get(name, name) for name in names]
    if "_".join(short) not in allowed:
        raise misuse(
            f"{factory}(): unsupported (input_dtype, output_dtype) of ({names[0]}, {names[1]})",
            help=f"only these pairs are supported: {', '.join(allowed).replace('_', ' to ')}",
        )
    return short


def _matrices(m: int, k: int, n: int, input_dtype: type, output_dtype: type) -> list[Any]:
    return [array(m * k, input_dtype), array(k * n, input_dtype), array(m * n, output_dtype)]


def mm(
    dim_m: int = 64,
    dim_k: int = 64,
    dim_n: int = 64,
    input_dtype: type = np.int16,
    output_dtype: type = np.int16,
    vectorized: bool = True,
    b_col_maj: bool = False,
    c_col_maj: bool = False,
    use_chess: bool = False,
    emulate_bf16_mmul_with_bfp16: bool = False,
) -> MatrixKernel:
    """`(A, B, C)` adds A times B to C. Vectorised, it takes them in tiles of `.mac_dims`."""
    source, result = _short_names("mm", (input_dtype, output_dtype), _MM_TYPES)
    arch = current_arch()
    emulated = emulate_bf16_mmul_with_bfp16 and arch == "aie2p" and source == "bf16"
    switches = {
        f"{source}_{result}_ONLY": True,
        "B_COL_MAJ": b_col_maj,
        "C_COL_MAJ": c_col_maj,
        "AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16": emulated,
    }
    flags = [f"-DDIM_M={dim_m}", f"-DDIM_K={dim_k}", f"-DDIM_N={dim_n}"]
    flags += [f"-D{name}" for name, wanted in switches.items() if wanted]
    types = _matrices(dim_m, dim_k, dim_n, input_dtype, output_dtype)
    variant = "" if vectorized else "_scalar"
    symbol = f"matmul{variant}_{source}_{result}"
    kernel = cast(MatrixKernel, bind(symbol, "mm.cc", types, *flags, kind=MatrixKernel))
    kernel.mac_dims = _MAC_DIMS[arch]["bfp16" if emulated else source]
    kernel.zero = Kernel(f"zero{variant}_{result}", kernel.object_file_name, types[2:])
    return kernel


def mv(
    dim_m: int = 32,
    dim_k: int = 32,
    input_dtype: type = np.int16,
    output_dtype: type = np.int32,
    vectorized: bool = True,
    use_chess: bool = False,
) -> MatrixKernel:
    """`(A, b, c)` adds A times b to c. Vectorised, it takes A transposed in 32-bit words."""
    _short_names("mv", (input_dtype, output_dtype), ("i16_i32",))
    types = _matrices(dim_m, dim_k, 1, input_dtype, output_dtype)
    variant = "vectorized" if vectorized else "scalar"
    flags = f"-DDIM_M={dim_m}", f"-DDIM_K={dim_k}"
    symbol = f"matvec_{variant}_i16_i32"
    kernel = cast(MatrixKernel, bind(symbol, "mv.cc", types, *flags, kind=MatrixKernel))
    kernel.zero = Kernel(f"zero_{variant}_i32", kernel.object_file_name, types[2:])
    return kernel


def cascade_mm(
    dim_m: int = 64,
    dim_k: int = 64,
    dim_n: int = 64,
    input_dtype: type = np.int16,
    output_dtype: type = np.int16,
    use_chess: bool = False,
) -> CascadeKernel:
    """`(A, B, C)` on plain matrices, summed along a cascade. Only the last core touches C."""
    source, result = _short_names("cascade_mm", (input_dtype, output_dtype), _CASCADE_TYPES)
    types = _matrices(dim_m, dim_k, dim_n, input_dtype, output_dtype)
    flags = f"-DDIM_M={dim_m}", f"-DDIM_K={dim_k}", f"-DDIM_N={dim_n}"
    last, first, middle = (
        f"matmul_scalar_cascade_{role}_{source}_{result}"
        for role in ("get_only", "put_only", "put_get")
    )
    kernel = cast(CascadeKernel, bind(last, "cascade_mm.cc", types, *flags, kind=CascadeKernel))
    kernel.get_only = kernel
    kernel.put_only = Kernel(first, kernel.object_file_name, types)
    kernel.put_get = Kernel(middle, kernel.object_file_name, types)
    kernel.zero = Kernel(f"zero_scalar_{result}", kernel.object_file_name, types[2:])
    kernel.mac_dims = (1, 1, 1)
    return kernel


def cascade_mm_put(
    dim_m: int = 64,
    dim_k: int = 64,
    dim_n: int = 64,
    input_dtype: type = np.int16,
    output_dtype: type = np.int16,
    use_chess: bool = False,
) -> MatrixKernel:
    """The first link of a `cascade_mm` chain, as a kernel of its own. It does not touch C."""
    last = cascade_mm(dim_m, dim_k, dim_n, input_dtype, output_dtype)
    symbol, flags = last.source_name.replace("get_only", "put_only"), last.recipe.compile_flags
    first = bind(symbol, "cascade_mm.cc", last.arg_types(), *flags, kind=MatrixKernel)
    kernel = cast(MatrixKernel, first)
    kernel.mac_dims = last.mac_dims
    return kernel


def _block_flags(factory: str, m: int, k: int, n: int) -> list[str]:
    require_npu2(factory)
    require_sizes(factory, 16, dim_m=m, dim_n=n)
    require_sizes(factory, 8, dim_k=k)
    return [f"-DDIM_M={m}", f"-DDIM_K={k}", f"-DDIM_N={n}"]


def mm_bfp(dim_m: int = 64, dim_k: int = 64, dim_n: int = 64, mixed: bool = False) -> MatrixKernel:
    """`(A, B, C)` in tiles of 8 by 8 bfp16, with B transposed. `mixed` makes A and C bfloat16."""
    flags = *_block_flags("mm_bfp", dim_m, dim_k, dim_n), "-DMATMUL_ONLY"
    sizes = dim_m * dim_k, dim_k * dim_n, dim_m * dim_n
    types = [array_type([size // 8], v8bfp16ebs8) for size in sizes]
    symbol, file = "matmul_vectorized_bfp16", "mm_bfp.cc"
    if mixed:
        types[::2] = [array(size, bfloat16) for size in sizes[::2]]
        symbol, file = "matmul_vectorized_different_datatypes", "mm_bfp_mixed.cc"
    kernel = cast(MatrixKernel, bind(symbol, file, types, *flags, kind=MatrixKernel))
    kernel.mac_dims = _MAC_DIMS["aie2p"]["bfp16"]
    return kernel


def mm_bfp_shuffle(
    dim_m: int = 64,
    dim_k: int = 64,
    dim_n: int = 64,
    *,
    in_shape: tuple[int, ...] | None = None,
    out_shape: tuple[int, ...] | None = None,
) -> ExternalFunction:
    """`(source, destination, width, height, back)` from rows of bfp16 to the tiles of `mm_bfp`."""
    flags = *_block_flags("mm_bfp_shuffle", dim_m, dim_k, dim_n), "-DSHUFFLE_ONLY"
    shapes = in_shape or [dim_m * dim_k // 8], out_shape or [dim_m * dim_n // 8]
    types = [*(array_type(shape, v8bfp16ebs8) for shape in shapes), *[np.int16] * 3]
    return bind("scalar_shuffle", "mm_bfp.cc", types, *flags)
