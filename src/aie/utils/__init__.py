"""The host's side of a design: tensors, the runtime, compiling, tracing and checking results."""

from __future__ import annotations

from typing import Any

from aie.utils.hostruntime import Tensor, defaults
from aie.utils.hostruntime.defaults import (
    cleanup_npu_runtime,
    ensure_current_device,
    get_current_device,
)
from aie.utils.hostruntime.hostruntime import HostRuntime
from aie.utils.hostruntime.selection import set_current_device
from aie.utils.npukernel import NPUKernel
from aie.utils.tensor_factory import (
    arange,
    ceildiv,
    full,
    npu_runtime_folds_ddr_addr_offset,
    ones,
    rand,
    randint,
    set_tensor_class,
    tensor,
    tensor_class,
    zeros,
    zeros_like,
)
from aie.utils.trace.config import TraceConfig

__all__ = [
    "HostRuntime",
    "NPUKernel",
    "Tensor",
    "TraceConfig",
    "arange",
    "ceildiv",
    "cleanup_npu_runtime",
    "ensure_current_device",
    "full",
    "get_current_device",
    "has_hrx",
    "has_hsa",
    "has_xrt",
    "npu_runtime_folds_ddr_addr_offset",
    "ones",
    "rand",
    "randint",
    "set_current_device",
    "set_tensor_class",
    "tensor",
    "zeros",
    "zeros_like",
]

has_xrt = True
has_hrx = has_hsa = False
_get_default_npu_runtime = defaults.default_runtime


def __getattr__(name: str) -> Any:
    """These two open the device, so they are made on first use."""
    if name == "DefaultNPURuntime":
        return defaults.default_runtime()
    if name == "DEFAULT_TENSOR_CLASS":
        return tensor_class()
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
