"""Kernels that turn packed weights into a matrix product's factor."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, contract_of, require_npu2, require_sizes
from aie.utils import bfp
from aie.utils._tolerance import Tolerance


def q4nx_dequant(
    *, m_tile: int = 32, k_tile: int = 256, group: int = 32, ct_k: int = 128, s: int = 8, t: int = 8
) -> ExternalFunction:
    """`(source, destination)` makes bfp16 of four-bit weights. `q4nx_dequant.cc` has the layout."""
    require_sizes("q4nx_dequant", 16, m_tile=m_tile)
    require_sizes("q4nx_dequant", 8, k_tile=k_tile, group=group, ct_k=ct_k)
    if (s, t) != (8, 8) or k_tile % group or k_tile % ct_k:
        raise misuse("q4nx_dequant(): s and t must be 8, and group and ct_k must divide k_tile")
    require_npu2("q4nx_dequant")
    count = m_tile * k_tile

    def sample(random: np.random.Generator, calls: int) -> list[NDArray[Any]]:
        numbers = random.uniform(-2, 2, (calls, 2 * count // group)).astype(bfloat16)
        weights = random.integers(0, 256, (calls, count // 2), np.uint8)
        return [np.hstack([numbers.view(np.uint8), weights])]

    reference = partial(q4nx_dequant_ref, m_tile=m_tile, k_tile=k_tile, group=group, ct_k=ct_k)
    return bind(
        "q4nx_dequant_bfp",
        "q4nx_dequant.cc",
        [array(count // 2 + 4 * count // group, np.uint8), array(count * 9 // 8, np.uint8)],
        *(f"-DROWS={m_tile}", f"-DDEPTH={k_tile}", f"-DGROUP={group}", f"-DSLICE={ct_k}"),
        contract=contract_of("io", reference, Tolerance.exact(), sample=sample),
    )


def q4nx_dequant_ref(
    payload: Any,
    *,
    m_tile: int = 32,
    k_tile: int = 256,
    group: int = 32,
    ct_k: int = 128,
    s: int = 8,
    t: int = 8,
) -> NDArray[Any]:
    data = np.asarray(payload, np.uint8)
    numbers, packed = np.split(data, [4 * m_tile * k_tile // group], axis=-1)
    factors = numbers.copy().view(bfloat16).reshape(-1, 2, k_tile // group, m_tile)
    scales, minima = factors.astype(np.float64).repeat(group, axis=2).swapaxes(0, 1)
    weights = np.stack([packed % 16, packed // 16], -1).reshape(-1, m_tile // 16, k_tile, 16)
    exact = (minima + scales * weights.swapaxes(1, 2).reshape(scales.shape)).astype(np.float32)
    nearest = exact.astype(bfloat16)
    floored = np.where(nearest > exact, np.nextafter(nearest, bfloat16(-np.inf)), nearest)
    tiles = floored.reshape(-1, k_tile // ct_k, ct_k // s, s, m_tile // t, t)
    return bfp.encode(np.einsum("xabcde->xadbec", tiles).reshape(*data.shape[:-1], -1))
