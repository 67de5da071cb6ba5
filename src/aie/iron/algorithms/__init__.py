"""Common designs and worker loops, ready made."""

from typing import TYPE_CHECKING

from aie._absent import refusing
from aie.iron.algorithms.conv_pipeline import (
    row_at_a_time,
    row_at_a_time_tiled,
    row_at_a_time_with_skip,
    sliding_3row,
)
from aie.iron.algorithms.elementwise import (
    for_each,
    reduce,
    transform,
    transform_binary,
    transform_parallel,
    transform_parallel_binary,
)

__all__ = [
    "for_each",
    "reduce",
    "row_at_a_time",
    "row_at_a_time_tiled",
    "row_at_a_time_with_skip",
    "sliding_3row",
    "transform",
    "transform_binary",
    "transform_parallel",
    "transform_parallel_binary",
]

if not TYPE_CHECKING:
    __getattr__ = refusing(__name__)
