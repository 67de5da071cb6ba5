"""Depthwise convolutions of bfloat16 along one axis."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, contract_of, require_sizes
from aie.iron.kernels.core import conv_even
from aie.utils._tolerance import Tolerance

#: The elements by which an input is longer than its output: the padding, and then anything.
DWCONV1D_TAIL = 16
_PLANES, _SAMPLE_LIMIT = 5, 6.0
_TOLERANCE = Tolerance.bf16_ulps(1, atol=1e-5, note="summed as floats, and rounded once")


def dwconv1d_channels_first(
    seq_len: int = 1024, kernel_size: int = 9, bias: bool = True
) -> ExternalFunction:
    """`(source, weights, destination, count)` on one channel. The weights end with a bias."""
    require_sizes("dwconv1d_channels_first", 16, seq_len=seq_len)
    if not 1 <= kernel_size <= DWCONV1D_TAIL + 1:
        raise misuse(f"dwconv1d_channels_first(): kernel_size must be 1 to 17, not {kernel_size}")
    sizes = seq_len + DWCONV1D_TAIL, kernel_size + 1, seq_len
    reference = partial(dwconv1d_channels_first_ref, kernel_size=kernel_size, bias=bias)
    return bind(
        "dwconv1d_channels_first_bf16",
        "dwconv1d.cc",
        [*(array(size, bfloat16) for size in sizes), np.int32],
        *(f"-DTAPS={kernel_size}", f"-DHAS_BIAS={int(bias)}"),
        contract=contract_of("iiop", reference, _TOLERANCE),
    )


def dwconv1d_channels_last(channels: int = 256, clamp: bool = True) -> ExternalFunction:
    """`(five weights, five inputs, destination, low, high)` on one moment of all channels."""
    require_sizes("dwconv1d_channels_last", 32, channels=channels)
    limits = -_SAMPLE_LIMIT, _SAMPLE_LIMIT
    contract = contract_of(
        "i" * 2 * _PLANES + "opp",
        partial(dwconv1d_channels_last_ref, lo=limits[0], hi=limits[1], clamp=clamp),
        _TOLERANCE,
        setup=conv_even,
        parameter_bindings=tuple(enumerate(np.array(limits, np.float32)[:, None], 2 * _PLANES + 1)),
    )
    return bind(
        "dwconv1d_channels_last_k5_bf16",
        "dwconv1d.cc",
        [array(channels, bfloat16)] * (2 * _PLANES + 1) + [array(1, np.float32)] * 2,
        *(f"-DCHANNELS={channels}", f"-DCLAMPS={int(clamp)}"),
        contract=contract,
    )


def dwconv1d_channels_first_ref(
    x_pad: NDArray[Any], w: NDArray[Any], seq_len: int, *, kernel_size: int, bias: bool
) -> NDArray[Any]:
    taps, offset = np.split(np.asarray(w, np.float64), [kernel_size], axis=-1)
    windows = sliding_window_view(np.asarray(x_pad, np.float64), kernel_size, axis=-1)
    sums = np.einsum("...tk,...k->...t", windows[..., : int(seq_len), :], taps)
    return np.asarray(sums + offset * bias, x_pad.dtype)


def dwconv1d_channels_last_ref(
    *planes: NDArray[Any], lo: float, hi: float, clamp: bool
) -> NDArray[Any]:
    weights, inputs = np.split(np.array(np.broadcast_arrays(*planes), np.float64), 2)
    sums = (weights * inputs).sum(axis=0)
    return np.asarray(sums.clip(lo, hi) if clamp else sums, planes[-1].dtype)


dwconv1d, dwconv1d_ref = dwconv1d_channels_first, dwconv1d_channels_first_ref
