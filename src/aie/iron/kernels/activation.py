"""Activation functions on tiles of bfloat16, and NumPy references to check them against."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie._absent import refusing
from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import (
    APPROXIMATE,
    ONE_ROUNDING,
    array,
    bind,
    contract_of,
    current_arch,
    require_fixed_tile,
    require_multiple,
)
from aie.iron.kernels.core import conv_even
from aie.utils._tolerance import Tolerance
from aie.utils.accuracy import round_to


def _activation(
    name: str, symbol: str, tile_size: int, roles: str, reference: Any, use_lut: bool = False
) -> ExternalFunction:
    require_fixed_tile(name, tile_size)
    types = [np.int32 if role == "n" else array(tile_size, bfloat16) for role in roles]
    flags = _table_flags(use_lut)
    tolerance = Tolerance.relative(0.128, 0.1 / tile_size) if name == "softmax" else APPROXIMATE
    contract = contract_of(roles, reference, tolerance, tile_size)
    shared = None if flags else f"{symbol}.o"
    return bind(symbol, f"{name}.cc", types, *flags, shared_object=shared, contract=contract)


def _table_flags(use_lut: bool) -> list[str]:
    """On npu2 a table is closer to tanh than the core's own unit. npu1 has only the table."""
    return ["-DTANH_BY_TABLE"] * (use_lut and current_arch() == "aie2p")


def softmax(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)`."""
    return _activation("softmax", "softmax_bf16", tile_size, "ion", softmax_ref)


def gelu(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination)`, in the form that uses tanh."""
    return _activation("gelu", "gelu_bf16", tile_size, "io", gelu_ref)


def silu(tile_size: int = 1024, use_lut: bool = False) -> ExternalFunction:
    """`(source, destination)`."""
    return _activation("silu", "silu_bf16", tile_size, "io", silu_ref, use_lut)


def swiglu(tile_size: int = 1024, use_lut: bool = False) -> ExternalFunction:
    """`(x, w1, w2, result)` computes `x * w1 * silu(x * w2)`."""
    return _activation("swiglu", "swiglu_bf16", tile_size, "iiio", swiglu_ref, use_lut)


def bf16_exp(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination)`."""
    return _activation("bf16_exp", "exp_bf16_1024", tile_size, "io", bf16_exp_ref)


def _sized(
    name: str, symbol: str, tile_size: int, reference: Any, use_lut: bool = False
) -> ExternalFunction:
    require_multiple(name, tile_size, 32)
    types = [*[array(tile_size, bfloat16)] * 2, np.int32]
    contract = contract_of("ion", reference, APPROXIMATE, tile_size, setup=conv_even)
    return bind(symbol, "activations_sized.cc", types, *_table_flags(use_lut), contract=contract)


def tanh(tile_size: int = 1024, use_lut: bool = False) -> ExternalFunction:
    """`(source, destination, count)`."""
    return _sized("tanh", "tanh_bf16", tile_size, tanh_ref, use_lut)


def sigmoid(tile_size: int = 1024, use_lut: bool = False) -> ExternalFunction:
    """`(source, destination, count)`."""
    return _sized("sigmoid", "sigmoid_bf16", tile_size, sigmoid_ref, use_lut)


def silu_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)`."""
    return _sized("silu_sized", "silu_bf16_size", tile_size, silu_ref)


def gelu_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)`."""
    return _sized("gelu_sized", "gelu_bf16_size", tile_size, gelu_ref)


def leaky_relu(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count, slope)` takes the greater of `x` and `slope * x`."""
    require_multiple("leaky_relu", tile_size, 32)
    types = [*[array(tile_size, bfloat16)] * 2, np.int32, bfloat16]
    contract = contract_of("ionp", leaky_relu_ref, ONE_ROUNDING, tile_size, setup=conv_even)
    return bind("leaky_relu_bf16", "activations_sized.cc", types, contract=contract)


def exp2f_vec(tile_size: int = 1024, min_x: float = -111.0) -> ExternalFunction:
    """`(source, destination, count)` on float32: 2 to the power of `max(x, min_x)`."""
    require_multiple("exp2f_vec", tile_size, 16)
    if not -126 <= min_x < 128:
        raise misuse(f"exp2f_vec(): min_x must be at least -126 and below 128, but is {min_x}")
    reference = partial(exp2f_vec_ref, min_x=min_x)
    contract = contract_of("ion", reference, Tolerance.relative(1e-6), tile_size, setup=conv_even)
    types, flag = [*[array(tile_size, np.float32)] * 2, np.int32], f"-DEXP2F_VEC_MIN_X={min_x:e}f"
    return bind("exp2f_vec_f32", "exp2f_vec.cc", types, flag, contract=contract)


def _energies(random: np.random.Generator, calls: int, size: int) -> NDArray[np.float32]:
    return np.exp2(random.uniform(-48, 12, (calls, size))).astype(np.float32)


def log_f32(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count, offset)`: the bfloat16 logarithm of each float32 plus
    `offset`, a sum that must be positive and normal.
    """
    require_multiple("log_f32", tile_size, 32)

    def sample(random: np.random.Generator, calls: int) -> list[NDArray[Any]]:
        return [_energies(random, calls, tile_size)]

    types = [array(tile_size, np.float32), array(tile_size, bfloat16), np.int32, np.float32]
    contract = contract_of("ionp", log_f32_ref, ONE_ROUNDING, tile_size, sample=sample)
    return bind("log_f32_bf16", "log_f32.cc", types, contract=contract)


def log10_clamp_f32(tile_size: int = 1024) -> ExternalFunction:
    """`(source, peak, destination, count, mel_floor, decades, shift, scale)`, as its reference."""
    require_multiple("log10_clamp_f32", tile_size, 32)

    def sample(random: np.random.Generator, calls: int) -> list[NDArray[Any]]:
        return [x := _energies(random, calls, tile_size), x.max(axis=1, keepdims=True)]

    arrays = array(tile_size, np.float32), array(1, np.float32), array(tile_size, bfloat16)
    tolerance = Tolerance.bf16_ulps(1, atol=2.0**-20, note="the shift can cancel the logarithm")
    contract = contract_of("iionpppp", log10_clamp_f32_ref, tolerance, tile_size, sample=sample)
    types = [*arrays, np.int32, *[np.float32] * 4]
    return bind("log10_clamp_f32_bf16", "log_f32.cc", types, contract=contract)


def _precise(x: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(x, dtype=np.float32)


def relu_ref(x: NDArray[Any]) -> NDArray[Any]:
    return _precise(x).clip(min=0).astype(x.dtype)


def silu_ref(x: NDArray[Any]) -> NDArray[Any]:
    values = _precise(x)
    with np.errstate(over="ignore"):
        return np.asarray(values / (np.exp(-values) + 1), dtype=x.dtype)


def gelu_ref(x: NDArray[Any]) -> NDArray[Any]:
    values = _precise(x)
    gate = np.tanh(np.float32(np.sqrt(2 / np.pi)) * (values + 0.044715 * values**3))
    return np.asarray(values / 2 * (gate + 1), dtype=x.dtype)


def bf16_exp_ref(x: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.exp(_precise(x)), dtype=x.dtype)


def softmax_ref(x: NDArray[Any], *, tile_size: int = 1024) -> NDArray[Any]:
    """The softmax of each run of `tile_size` elements."""
    if x.size % tile_size:
        raise misuse(
            f"softmax_ref(): {x.size} elements are not a multiple of tile_size={tile_size}"
        )
    tiles = _precise(x).reshape(-1, tile_size)
    weights = np.exp(tiles - tiles.max(axis=1)[:, None])
    return np.asarray(weights / weights.sum(axis=1)[:, None], dtype=x.dtype).reshape(x.shape)


def tanh_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.tanh(_precise(x)), dtype=x.dtype)


def sigmoid_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((np.tanh(_precise(x) / 2) + 1) / 2, dtype=x.dtype)


def leaky_relu_ref(x: NDArray[Any], alpha: float = 0.01) -> NDArray[Any]:
    return np.asarray(np.maximum(_precise(x), _precise(x) * float(alpha)), dtype=x.dtype)


def swiglu_ref(x: NDArray[Any], w1: NDArray[Any], w2: NDArray[Any]) -> NDArray[Any]:
    plain, gated = ((_precise(x) * _precise(w)).astype(bfloat16) for w in (w1, w2))
    return np.asarray(_precise(plain) * silu_ref(_precise(gated)), dtype=x.dtype)


def exp2f_vec_ref(x: NDArray[Any], min_x: float = -111.0) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.asarray(2.0 ** np.asarray(x, np.float64).clip(min=min_x), dtype=x.dtype)


def log_f32_ref(x: NDArray[Any], offset: float = 0.0) -> NDArray[Any]:
    return round_to(np.log(_precise(x) + np.float32(offset), dtype=np.float64), bfloat16)


def log10_clamp_f32_ref(
    x: NDArray[Any],
    peak: NDArray[Any],
    mel_floor: float = 1e-10,
    decades: float = 8.0,
    shift: float = 4.0,
    scale: float = 0.25,
) -> NDArray[Any]:
    """Log-mel features: no level is below that of `mel_floor`, or `decades` below `peak`'s."""
    level, top = (
        _precise(np.log10(_precise(each).clip(min=np.float32(mel_floor)), dtype=np.float64))
        for each in (x, peak)
    )
    raised = level.clip(min=top[..., :1] - np.float32(decades))
    return np.asarray(np.float32(scale) * (raised + np.float32(shift)), bfloat16)


if not TYPE_CHECKING:
    __getattr__ = refusing(__name__)
