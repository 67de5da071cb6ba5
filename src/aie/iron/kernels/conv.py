"""Quantised convolutions, one output line a call.

A line of activations is stored as [channel / 8][x][channel % 8], and weights as
[out / 8][in / 8][ky][kx][in % 8][out % 8]. The C++ sources list each kernel's integer arguments.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, dtype_name, integers

I8, U8, U16 = np.int8, np.uint8, np.uint16


def _kernel(
    symbol: str, file: str, buffers: list[tuple[int, Any]], scalars: int, *flags: str
) -> ExternalFunction:
    return bind(symbol, file, [*(array(*buffer) for buffer in buffers), *integers(scalars)], *flags)


def _by_activation(
    name: str, act_dtype: type, buffers: list[tuple[int, Any]], scalars: int
) -> ExternalFunction:
    if dtype_name(name, "act_dtype", act_dtype, ("int8", "uint8")) == "int8":
        return _kernel(f"{name}_i8", f"{name}.cc", buffers, scalars, "-DINT8_ACT")
    return _kernel(f"{name}_ui8", f"{name}.cc", buffers, scalars)


def _pointwise(
    width: int, inputs: int, outputs: int, source: Any, result: Any
) -> list[tuple[int, Any]]:
    return [(width * inputs, source), (inputs * outputs, I8), (width * outputs, result)]


def conv2dk1(
    input_width: int = 32, input_channels: int = 64, output_channels: int = 64, act_dtype: type = I8
) -> ExternalFunction:
    """A 1 by 1 convolution with ReLU."""
    buffers = _pointwise(input_width, input_channels, output_channels, act_dtype, U8)
    return _by_activation("conv2dk1", act_dtype, buffers, 4)


def conv2dk1_i8(
    input_width: int = 32, input_channels: int = 64, output_channels: int = 64
) -> ExternalFunction:
    """A 1 by 1 convolution from int8 to int8."""
    buffers = _pointwise(input_width, input_channels, output_channels, I8, I8)
    return _kernel("conv2dk1_i8", "conv2dk1_i8.cc", buffers, 4, "-DINT8_ACT")


def conv2dk3(
    input_width: int = 32,
    input_channels: int = 64,
    output_channels: int = 64,
    act_dtype: type = I8,
    weight_output_channels: int | None = None,
) -> ExternalFunction:
    """A 3 by 3 convolution with ReLU. The weights may cover more channels than one call makes."""
    weights = 9 * input_channels * (weight_output_channels or output_channels)
    lines = [(input_width * input_channels, act_dtype)] * 3
    buffers = [*lines, (weights, I8), (input_width * output_channels, U8)]
    return _by_activation("conv2dk3", act_dtype, buffers, 8)


def conv2dk1_skip(
    input_width: int = 32, input_channels: int = 64, output_channels: int = 64, act_dtype: type = I8
) -> ExternalFunction:
    """A 1 by 1 convolution of two half lines, plus a skip line of `act_dtype`, with ReLU."""
    halves, line = [(input_width * (input_channels // 2), U8)] * 2, input_width * output_channels
    buffers = [*halves, (input_channels * output_channels, I8), (line, U8), (line, act_dtype)]
    return _by_activation("conv2dk1_skip", act_dtype, buffers, 5)


def conv2dk1_skip_init(
    input_width: int = 32,
    input_channels: int = 64,
    output_channels: int = 64,
    act_dtype: type = I8,
    skip_input_channels: int | None = None,
) -> ExternalFunction:
    """As `conv2dk1_skip`, with a 1 by 1 convolution of its own on the skip line."""
    skipped = skip_input_channels or input_channels
    buffers = [
        *[(input_width * (input_channels // 2), U8)] * 2,
        ((input_channels + skipped) * output_channels, I8),
        (input_width * output_channels, U8),
        (input_width * skipped, act_dtype),
    ]
    return _by_activation("conv2dk1_skip_init", act_dtype, buffers, 7)


def conv2dk14(
    input_width: int = 224,
    input_channels: int = 16,
    output_channels: int = 16,
    kernel_width: int = 14,
) -> ExternalFunction:
    """Embeds square patches of RGBA pixels: a convolution whose stride is its width."""
    patches, patch = input_width // kernel_width, 4 * kernel_width**2
    buffers = [
        (patches * patch, U8),
        (output_channels * patch, I8),
        (8 * output_channels * patches, I8),
    ]
    return _kernel("conv2dk14_i8", "conv2dk14.cc", buffers, 5)


def _bottleneck(
    symbol: str, file: str, buffers: list[tuple[int, Any]], scalars: int
) -> ExternalFunction:
    return _kernel(symbol, f"bottleneck/bn_{file}.cc", buffers, scalars)


def bn_conv2dk1_relu(
    input_width: int = 32, input_channels: int = 64, output_channels: int = 64
) -> ExternalFunction:
    """The 1 by 1 expansion of a MobileNet bottleneck, with ReLU."""
    buffers = _pointwise(input_width, input_channels, output_channels, I8, U8)
    return _bottleneck("conv2dk1_relu_i8_ui8", "conv2dk1_relu", buffers, 4)


def bn_conv2dk1_i8(
    input_width: int = 32, input_channels: int = 64, output_channels: int = 64
) -> ExternalFunction:
    """The 1 by 1 projection of a bottleneck, from uint8 to int8."""
    buffers = _pointwise(input_width, input_channels, output_channels, U8, I8)
    return _bottleneck("conv2dk1_ui8_i8", "conv2dk1_i8", buffers, 4)


def bn_conv2dk1_skip(
    input_width: int = 32,
    input_channels: int = 64,
    output_channels: int = 64,
    skip_dtype: type = U8,
) -> ExternalFunction:
    """The 1 by 1 projection of a bottleneck, plus a skip line."""
    is_signed = (
        dtype_name("bn_conv2dk1_skip", "skip_dtype", skip_dtype, ("uint8", "int8")) == "int8"
    )
    buffers = _pointwise(input_width, input_channels, output_channels, U8, I8)
    buffers.append((input_width * output_channels, skip_dtype))
    symbol = f"conv2dk1_skip_ui8_{'i8' if is_signed else 'ui8'}_i8"
    return _bottleneck(symbol, "conv2dk1_skip", buffers, 5)


def bn_conv2dk3(
    input_width: int = 32, input_channels: int = 64, output_channels: int = 64
) -> ExternalFunction:
    """A 3 by 3 convolution of stride 2, with ReLU."""
    lines, weights = [(input_width * input_channels, I8)] * 3, 9 * input_channels * output_channels
    buffers = [*lines, (weights, I8), (input_width // 2 * output_channels, U8)]
    return _bottleneck("conv2dk3_stride2_i8", "conv2dk3", buffers, 8)


def _depthwise(width: int, channels: int) -> list[tuple[int, Any]]:
    return [*[(width * channels, U8)] * 3, (9 * channels, I8)]


def bn_conv2dk3_dw(
    input_width: int = 32, input_channels: int = 64, output_channels: int = 64, stride: int = 1
) -> ExternalFunction:
    """A depthwise 3 by 3 convolution with ReLU."""
    if stride not in (1, 2):
        raise misuse(f"the stride of bn_conv2dk3_dw is {stride}; a stride must be 1 or 2")
    buffers = [
        *_depthwise(input_width, input_channels),
        (input_width // stride * output_channels, U8),
    ]
    return _bottleneck(f"conv2dk3_dw_stride{stride}_relu_ui8_ui8", "conv2dk3_dw", buffers, 8)


def bn_conv2dk1_relu_xy_pool_padded(
    input_width: int = 7,
    input_channels: int = 80,
    output_channels: int = 1280,
    weight_chunk_count: int | None = None,
) -> ExternalFunction:
    """A 1 by 1 convolution with ReLU, averaged over the whole image as its lines arrive."""
    weights = weight_chunk_count or input_channels * output_channels
    buffers = [(input_width * input_channels, I8), (weights, I8), (output_channels, U16)]
    return _bottleneck(
        "conv2dk1_xy_pool_fused_relu_large_padded_i8_ui8", "conv2dk1_relu", buffers, 8
    )


def bn_fc_relu_ui16_pad(
    input_channels: int = 1280, output_channels: int = 16, weight_chunk_count: int | None = None
) -> ExternalFunction:
    """A fully connected layer with ReLU, on bytes that are kept in uint16."""
    weights = weight_chunk_count or input_channels * output_channels
    buffers = [(input_channels, U16), (weights, I8), (output_channels, U16)]
    return _bottleneck("post_L2_conv2dk1_relu_i16_ui16_pad", "conv2dk1_relu", buffers, 5)


def _block(factory: str, block_index: int) -> int:
    if block_index not in (13, 14):
        raise misuse(f"{factory}(): block_index must be 13 or 14, but is {block_index}")
    return block_index


def bn_conv2dk1_partial_put_i8(
    input_width: int = 7,
    input_channels: int = 80,
    weight_count: int = 4800,
    *,
    block_index: int = 13,
) -> ExternalFunction:
    """The first half of an expansion that two cores share. Its sums go to the cascade."""
    block = _block("bn_conv2dk1_partial_put_i8", block_index)
    buffers = [(input_width * input_channels, I8), (weight_count, I8)]
    return _bottleneck(
        f"bn{block}_1_conv2dk1_i8_ui8_partial_width_put_new", "conv2dk1_i8", buffers, 7
    )


def bn_conv2dk1_partial_get_relu_i8(
    input_width: int = 7,
    input_channels: int = 80,
    output_channels: int = 480,
    weight_count: int = 4800,
    *,
    block_index: int = 13,
) -> ExternalFunction:
    """The second half of that expansion, which adds the cascade's sums and applies ReLU."""
    block = _block("bn_conv2dk1_partial_get_relu_i8", block_index)
    buffers = [
        (input_width * input_channels, I8),
        (weight_count, I8),
        (input_width * output_channels, U8),
    ]
    return _bottleneck(
        f"bn{block}_1_conv2dk1_i8_ui8_partial_width_get_new", "conv2dk1_relu", buffers, 9
    )


def bn_conv2dk3_dw_out_split(
    input_width: int = 7,
    input_channels: int = 480,
    output_split_channels: int = 240,
    *,
    block_index: int = 13,
) -> ExternalFunction:
    """A depthwise 3 by 3 convolution that puts each half of its channels in a line of its own."""
    block = _block("bn_conv2dk3_dw_out_split", block_index)
    halves = [(input_width * output_split_channels, U8)] * 2
    buffers = [*_depthwise(input_width, input_channels), *halves]
    return _bottleneck(f"bn{block}_conv2dk3_ui8_out_split", "conv2dk3_dw", buffers, 8)


def bn_conv2dk1_input_split_partial_put_ui8(
    input_width: int = 7,
    input_channels: int = 240,
    weight_count: int = 9600,
    *,
    block_index: int = 13,
) -> ExternalFunction:
    """The first half of a projection that two cores share. Its sums go to the cascade."""
    block = _block("bn_conv2dk1_input_split_partial_put_ui8", block_index)
    symbol = f"bn{block}_1_conv2dk1_ui8_ui8_input_split_partial_width_put_new"
    return _bottleneck(
        symbol, "conv2dk1_i8", [(input_width * input_channels, U8), (weight_count, I8)], 7
    )


def bn_conv2dk1_input_split_partial_skip_get(
    input_width: int = 7,
    input_channels: int = 240,
    output_channels: int = 80,
    weight_count: int = 9600,
    *,
    block_index: int = 13,
) -> ExternalFunction:
    """The second half of that projection, which adds the cascade's sums and a skip line."""
    block = _block("bn_conv2dk1_input_split_partial_skip_get", block_index)
    symbol = f"bn_{block}_2_conv2dk1_ui8_i8_i8_scalar_input_split_partial_width_get_new"
    lines = [(input_width * output_channels, I8)] * 2
    buffers = [(input_width * input_channels, U8), (weight_count, I8), *lines]
    return _bottleneck(symbol, "conv2dk1_skip", buffers, 10)
