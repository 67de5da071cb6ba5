"""Checks on the numbers that make up an access pattern."""

from __future__ import annotations

import math
from collections.abc import Sequence

from aie._errors import misuse


def ceildiv(a: int, b: int) -> int:
    return -(-a // b)


def _check_list(
    what: str, values: Sequence[int], least: int, expected_dims: int | None = None
) -> None:
    if expected_dims is not None and len(values) != expected_dims:
        raise misuse(f"{what} {list(values)} must have {expected_dims} entries")
    if len(values) == 0 or min(values) < least:
        raise misuse(f"{what} {list(values)} must be one or more numbers, none below {least}")


def without_idle_strides(sizes: Sequence[int], strides: Sequence[int]) -> list[int]:
    """Outer dimensions of size 1 never step, so equal walks get equal strides there: 0."""
    idle = next((i for i, size in enumerate(sizes[:-1]) if size != 1), len(sizes) - 1)
    return [0] * idle + list(strides[idle:])


def validate_and_clean_sizes_strides(
    sizes: Sequence[int] | None,
    strides: Sequence[int] | None,
    allow_none: bool = False,
    expected_dims: int | None = None,
) -> tuple[list[int] | None, list[int] | None]:
    if not allow_none and (sizes is None or strides is None):
        raise misuse("an access pattern needs both sizes and strides")
    if expected_dims is not None and expected_dims < 1:
        raise misuse(f"expected_dims is {expected_dims}, but must be at least 1")
    if sizes is not None:
        _check_list("the sizes", sizes, 1, expected_dims)
    if strides is not None:
        _check_list("the strides", strides, 0, expected_dims if sizes is None else len(sizes))
        strides = strides if sizes is None else without_idle_strides(sizes, strides)
    return None if sizes is None else list(sizes), None if strides is None else list(strides)


def validate_tensor_dims(
    tensor_dims: Sequence[int], expected_dims: int | None = None
) -> Sequence[int]:
    """The dimensions as a tuple; a vector counts as a matrix of one row."""
    dims = (1, *tensor_dims) if len(tensor_dims) == 1 else tuple(tensor_dims)
    _check_list("the dimensions", dims, 1, expected_dims)
    return dims


def validate_offset(offset: int, tensor_dims: Sequence[int] | None) -> int:
    if offset < 0 or (tensor_dims and offset >= math.prod(tensor_dims)):
        raise misuse(f"the offset {offset} is outside the tensor of shape {tensor_dims}")
    return offset
