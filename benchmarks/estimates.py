"""The host's estimate of each library kernel's cycles, beside the emulator's count of our own code.

`python -m benchmarks.estimates [npu1|npu2] [KERNEL ...]` prints the table.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import aie.iron as iron
import tilewright
from aie.helpers.util import array_type, is_array_type
from aie.iron import kernels
from aie.iron.algorithms.kernel_design import elems, shape_dtype
from aie.iron.device import NPU1, NPU2
from aie.utils import bfp

TOLERANCE = 0.15
DEVICES = {"npu1": NPU1, "npu2": NPU2}
_WINDOW = (3, 3, 1, 9, 0)  # its size, a middle line, the shift, and the first channel

#: The numbers that each kernel takes besides its arrays. The rest take their length, or nothing.
SCALARS: dict[str, tuple[int, ...]] = {
    "add_weighted": (1920, 8192, 8192, 0),
    "threshold": (1920, 99, 200, 0),
    "clamp": (1024, 0, 0x3F80),
    "mul_add": (1,),
    "axpy": (3, 1024),
    **dict.fromkeys(("leaky_relu", "rms_norm_eps", "layer_norm_eps", "argmax"), (1024, 1)),
    **dict.fromkeys(("dwconv1d", "dwconv1d_channels_first"), (1024,)),
    **dict.fromkeys(("selective_scan", "gated_delta_rule"), (16, 0)),
    "log_f32": (1024, 0.001),
    "log10_clamp_f32": (1024, 1e-10, 8, 4, 0.25),
    "magnitude_f32": (320,),
    "affine_cast": (96, 32),
    "merge_rows": (0,),
    "row_addresses": (64, 1),
    "mm_bfp_shuffle": (64, 64, 0),
    "mm_activation_epilogue": (1024, 2),
    **dict.fromkeys(("rgba2gray", "rgba2hue"), (1920,)),
    **dict.fromkeys(("conv2dk1", "conv2dk1_i8"), (32, 64, 64, 9)),
    **dict.fromkeys(("bn_conv2dk1_relu", "bn_conv2dk1_i8"), (32, 64, 64, 9)),
    **dict.fromkeys(("conv2dk1_skip", "bn_conv2dk1_skip"), (32, 64, 64, 9, 1)),
    "conv2dk1_skip_init": (32, 64, 64, 64, 9, 1, 9),
    **dict.fromkeys(("conv2dk3", "bn_conv2dk3", "bn_conv2dk3_dw"), (32, 64, 64, *_WINDOW)),
    "bn_conv2dk3_dw_out_split": (7, 480, 480, *_WINDOW),
    "conv2dk14": (224, 16, 16, 14, 9),
    "bn_conv2dk1_relu_xy_pool_padded": (7, 80, 320, 320, 9, 1, 1, 0),
    "bn_fc_relu_ui16_pad": (1, 1280, 1280, 16, 9),
}
#: Factories whose defaults do not fit one tile, or that lack some.
SIZES: dict[str, dict[str, int]] = {
    "bn_conv2dk1_relu_xy_pool_padded": {"output_channels": 320},
    "merge_rows": {"audio_token": 1, "image_token": 2, "audio_at": 100, "vision_at": 200},
}
#: Only npu2 has bfp16.
_BLOCKS = ("mm_bfp", "mm_bfp_shuffle", "q4nx_dequant")
#: These need a second core at the other end of the cascade.
_CASCADES = ("cascade", "partial")
#: These only set a register.
_MODES = ("set_rounding", "conv_even")


class Row(NamedTuple):
    name: str
    emulated: int
    estimated: int

    @property
    def error(self) -> float:
        return self.estimated / self.emulated - 1


def library(device: str) -> list[str]:
    left_out = (*_CASCADES, *_MODES, *(_BLOCKS if device == "npu1" else ()))
    return [name for name in kernels.factories() if not any(word in name for word in left_out)]


def _on_bytes(kernel: Any) -> Any:
    """NumPy has no arrays of bfp16."""
    types = [
        array_type([bfp.BLOCK_BYTES * elems(each)], np.uint8)
        if is_array_type(each) and bfp.is_bfp(shape_dtype(each)[1])
        else each
        for each in kernel.arg_types()
    ]
    if types == kernel.arg_types():
        return kernel
    file, _, _, flags = kernel.recipe
    return iron.ExternalFunction(kernel.source_name, None, file, None, types, None, flags)


def _arguments(name: str, kernel: Any) -> Iterator[Any]:
    random = np.random.default_rng(0)
    scalars = iter(SCALARS.get(name, kernel.arg_shape(0)))
    for position, type_ in enumerate(kernel.arg_types()):
        if is_array_type(type_):
            dtype = np.dtype(kernel.arg_dtype(position))
            values = random.uniform(0, 100 if dtype.kind in "iu" else 2, kernel.arg_shape(position))
            yield values.astype(dtype)
        else:
            yield next(scalars)


def cycles(name: str, device: str, backend: str) -> int:
    iron.set_current_device(DEVICES[device]())
    kernel = _on_bytes(getattr(kernels, name)(**SIZES.get(name, {})))
    arguments = _arguments(name, kernel)
    return tilewright.run_kernel(kernel, *arguments, backend=backend, device=device).cycles


def verdict(rows: list[Row]) -> str:
    errors = [abs(row.error) for row in rows]
    close = sum(error <= TOLERANCE for error in errors)
    median = statistics.median(errors)
    return f"{close} of {len(rows)} within {TOLERANCE:.0%}; the median error is {median:.0%}"


def main(words: list[str]) -> None:
    for device in [word for word in words if word in DEVICES] or DEVICES:
        print(f"{device:34}{'emulator':>10}{'estimate':>10}{'error':>8}")
        rows = []
        for name in [word for word in words if word not in DEVICES] or library(device):
            row = Row(name, cycles(name, device, "native"), cycles(name, device, "host"))
            print(f"{name:34}{row.emulated:10,}{row.estimated:10,}{row.error:+8.0%}", flush=True)
            rows.append(row)
        print(verdict(rows))


if __name__ == "__main__":
    main(sys.argv[1:])
