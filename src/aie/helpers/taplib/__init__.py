"""Tensor access patterns: the order in which a DMA walks a tensor."""

from aie.helpers.taplib.tap import TensorAccessPattern
from aie.helpers.taplib.tas import TensorAccessSequence
from aie.helpers.taplib.tensortiler2d import TensorTiler2D

__all__ = ["TensorAccessPattern", "TensorAccessSequence", "TensorTiler2D"]
