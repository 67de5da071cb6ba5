"""Kernels on one row of a transformer's activations. `cols` is another name for `tile_size`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import (
    APPROXIMATE,
    array,
    bind,
    contract_of,
    integers,
    require_multiple,
)
from aie.iron.kernels.core import conv_even


def _on_rows(
    name: str, file: str, size: int, rows: int, dtype: type, step: int, reference: Any
) -> ExternalFunction:
    require_multiple(name, size, step)
    contract = contract_of("i" * (rows - 1) + "on", reference, APPROXIMATE, size)
    return bind(name, file, [array(size, dtype)] * rows + integers(1), contract=contract)


def rms_norm(tile_size: int = 1024, *, cols: int | None = None) -> ExternalFunction:
    """`(source, destination, count)` on bfloat16, with an epsilon of 1e-5."""
    return _on_rows("rms_norm", "rms_norm.cc", cols or tile_size, 2, bfloat16, 1, rms_norm_ref)


def layer_norm(tile_size: int = 1024, *, cols: int | None = None) -> ExternalFunction:
    """`(source, destination, count)` on bfloat16, with no weights and an epsilon of 1e-5."""
    return _on_rows(
        "layer_norm", "layer_norm.cc", cols or tile_size, 2, bfloat16, 16, layer_norm_ref
    )


def layer_norm_f32(cols: int = 4096) -> ExternalFunction:
    """`layer_norm` on float32."""
    return _on_rows("layer_norm_f32", "layer_norm.cc", cols, 2, np.float32, 16, layer_norm_ref)


def rope(
    tile_size: int = 1024, two_halves: bool = False, *, cols: int | None = None
) -> ExternalFunction:
    """`(source, angles, destination, count)` rotates pairs; an angle is a cosine and a sine."""
    name, step = ("rope_two_halves", 32) if two_halves else ("rope", 16)
    reference = partial(rope_ref, two_halves=two_halves)
    return _on_rows(name, "rope.cc", cols or tile_size, 3, bfloat16, step, reference)


def mm_activation_epilogue(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count, mode)` on float32: 0 copies, 1 is SiLU, 2 GELU and 3 ReLU."""
    require_multiple("mm_activation_epilogue", tile_size, 16)
    types = [array(tile_size, np.float32)] * 2 + integers(2)
    return bind("mm_activation_epilogue_row", "mm_activation_epilogue.cc", types)


def rms_norm_eps(tile_size: int = 1024, *, cols: int | None = None) -> ExternalFunction:
    """`(source, destination, count, epsilon)` on bfloat16."""
    return _with_epsilon("rms_norm", cols or tile_size, 1, rms_norm_ref)


def layer_norm_eps(tile_size: int = 1024, *, cols: int | None = None) -> ExternalFunction:
    """`(source, destination, count, epsilon)` on bfloat16."""
    return _with_epsilon("layer_norm", cols or tile_size, 16, layer_norm_ref)


def _with_epsilon(name: str, size: int, step: int, reference: Any) -> ExternalFunction:
    require_multiple(f"{name}_eps", size, step)
    types = [*[array(size, bfloat16)] * 2, np.int32, np.float32]
    contract = contract_of(
        "ionp", lambda x, eps: reference(x, eps=eps), APPROXIMATE, size, setup=conv_even
    )
    return bind(f"{name}_eps", f"{name}.cc", types, contract=contract)


def layer_norm_affine_cast(cols: int = 4096) -> ExternalFunction:
    """`(source, weights, destination, count)` from float32 to bfloat16: gains, then offsets."""
    require_multiple("layer_norm_affine_cast", cols, 16)
    types = [array(cols, np.float32), array(2 * cols, np.float32), array(cols, bfloat16), np.int32]
    contract = contract_of("ipon", layer_norm_affine_cast_ref, APPROXIMATE, cols)
    return bind("layer_norm_affine_cast", "layer_norm.cc", types, contract=contract)


def rms_norm_ref(x: NDArray[Any], *, eps: float = 1e-5) -> NDArray[Any]:
    rows = np.asarray(x, np.float64)
    return np.asarray(rows * (np.square(rows).mean(-1, keepdims=True) + eps) ** -0.5, x.dtype)


def layer_norm_ref(x: NDArray[Any], *, eps: float = 1e-5) -> NDArray[Any]:
    rows = np.asarray(x, np.float64)
    return rms_norm_ref(rows - rows.mean(-1, keepdims=True), eps=eps).astype(x.dtype)


layer_norm_f32_ref = layer_norm_ref


def layer_norm_affine_cast_ref(x: NDArray[Any], gamma_beta: NDArray[Any]) -> NDArray[Any]:
    gains, offsets = np.reshape(gamma_beta, (2, -1))
    return np.asarray(layer_norm_ref(x) * gains + offsets, bfloat16)


def rope_ref(x: NDArray[Any], lut: NDArray[Any], *, two_halves: bool = False) -> NDArray[Any]:
    values, turns = np.array(x, np.float32), np.array(lut, np.float32).view(np.complex64)
    if not two_halves:
        return np.asarray((values.view(np.complex64) * turns).view(np.float32), x.dtype)
    across, up = np.split(values, 2, axis=-1)
    turned = (across + 1j * up) * turns
    return np.asarray(np.concatenate([turned.real, turned.imag], axis=-1), x.dtype)
