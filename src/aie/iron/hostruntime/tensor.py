"""Where the tensors were in 2025."""

from aie.utils import arange, ones, rand, randint, tensor, zeros, zeros_like
from aie.utils import set_tensor_class as set_iron_tensor_class
from aie.utils.hostruntime.tensor_class import CPUOnlyTensor, Tensor
from aie.utils.hostruntime.xrtruntime.tensor import XRTTensor

__all__ = [
    "CPUOnlyTensor",
    "Tensor",
    "XRTTensor",
    "arange",
    "ones",
    "rand",
    "randint",
    "set_iron_tensor_class",
    "tensor",
    "zeros",
    "zeros_like",
]
