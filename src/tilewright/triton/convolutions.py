"""PyTorch's convolutions as products, which the NPU runs.

Inductor would choose between its own kernels and the host's library by timing them, and on the
device "cpu" its kernels leave out the bias.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format


def _for_each(numbers: Sequence[int], count: int) -> list[int]:
    return [*numbers] * count if len(numbers) == 1 else [*numbers]


def _patches(
    x: Any, kernel: Sequence[int], stride: Sequence[int], padding: Sequence[int], gap: Sequence[int]
) -> Any:
    """By batch, channel, place in the output and place in the kernel."""
    x = torch.nn.functional.pad(x, [each for each in reversed(padding) for _ in range(2)])
    for axis, (size, step, apart) in enumerate(zip(kernel, stride, gap, strict=True)):
        x = x.unfold(2 + axis, (size - 1) * apart + 1, step)[..., ::apart]
    return x


def convolution(
    x: Any,
    weight: Any,
    bias: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    """`aten.convolution`. A transposed one is left to the host."""
    if transposed or x.dim() != weight.dim() or not x.numel():
        return NotImplemented
    outputs, inputs, *kernel = weight.shape
    rank, terms = len(kernel), inputs * math.prod(kernel)
    patches = _patches(x, kernel, *(_for_each(each, rank) for each in (stride, padding, dilation)))
    batch, places = x.shape[0], patches.shape[2 : 2 + rank]
    by_group = patches.unflatten(1, (groups, inputs)).movedim(2, 2 + rank).transpose(0, 1)
    rows, filters = by_group.reshape(groups, -1, terms), weight.reshape(groups, -1, terms)
    if groups > 1 and inputs == 1:  # So few terms would leave the matrix multiplier idle.
        sums = (rows[:, :, None].float() * filters[:, None].float()).sum(-1).to(x.dtype)
    else:
        sums = rows @ filters.mT if groups > 1 else rows[0] @ filters[0].T
    result = sums.reshape(groups, batch, *places, -1).movedim(-1, 2).transpose(0, 1).flatten(1, 2)
    if bias is not None:
        result = result + bias.reshape(outputs, *[1] * rank)
    layouts = {suggest_memory_format(x), suggest_memory_format(weight)} - {torch.contiguous_format}
    return result.contiguous(memory_format=next(iter(layouts), torch.contiguous_format))
