"""The norms, under the module name that they have in later releases of mlir-aie."""

from aie.iron.kernels.transformer import (
    layer_norm,
    layer_norm_eps,
    layer_norm_ref,
    rms_norm,
    rms_norm_eps,
    rms_norm_ref,
)

__all__ = [
    "layer_norm",
    "layer_norm_eps",
    "layer_norm_ref",
    "rms_norm",
    "rms_norm_eps",
    "rms_norm_ref",
]
