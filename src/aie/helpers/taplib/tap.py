"""One strided walk over a tensor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from aie._errors import misuse
from aie.helpers.taplib.utils import (
    validate_and_clean_sizes_strides,
    validate_offset,
    validate_tensor_dims,
)

AccessMap = NDArray[np.int32]


class TensorAccessPattern:
    """Nested loops over the flattened tensor, outermost first, starting at `offset`."""

    __iter__ = None  # Slices do not make it a sequence.

    def __init__(
        self, tensor_dims: Sequence[int], offset: int, sizes: Sequence[int], strides: Sequence[int]
    ) -> None:
        self._dims = validate_tensor_dims(tensor_dims)
        self._offset = validate_offset(offset, self._dims)
        checked = validate_and_clean_sizes_strides(sizes, strides)
        self._sizes, self._strides = (tuple(numbers or ()) for numbers in checked)

    @classmethod
    def full(cls, tensor_dims: Sequence[int]) -> TensorAccessPattern:
        """Every element in order, with a loop for each dimension."""
        strides = [math.prod(tensor_dims[axis + 1 :]) for axis in range(len(tensor_dims))]
        return cls(tensor_dims, 0, tensor_dims, strides)

    @classmethod
    def from_slice(cls, tensor_dims: Sequence[int], key: Any) -> TensorAccessPattern:
        return cls.full(tensor_dims)[key]

    def __getitem__(self, key: Any) -> TensorAccessPattern:
        """The part that a NumPy index picks, if each loop is taken as an axis."""
        keys = key if isinstance(key, tuple) else (key,)
        for each in keys:
            is_basic = each is None or each is ... or isinstance(each, int | np.integer | slice)
            if not is_basic or isinstance(each, bool):
                raise misuse(f"an access pattern is indexed by numbers and slices, not {each!r}")
        # NumPy does the arithmetic, on a view of bytes that is never read.
        whole = as_strided(np.empty(1, np.uint8), self._sizes, self._strides, writeable=False)
        try:
            part = whole[keys if ... in keys else (*keys, ...)]
        except (IndexError, TypeError, ValueError) as problem:
            raise misuse(f"this index does not suit the sizes {self.sizes}: {problem}") from None
        if not part.size or min(part.strides, default=0) < 0:
            raise misuse("a transfer cannot follow a slice that is empty or runs backwards")
        offset = self._offset + part.ctypes.data - whole.ctypes.data
        return TensorAccessPattern(self._dims, offset, part.shape or [1], part.strides or [1])

    @property
    def tensor_dims(self) -> Sequence[int]:
        return self._dims

    @property
    def offset(self) -> int:
        return self._offset

    @property
    def sizes(self) -> list[int]:
        return list(self._sizes)

    @property
    def strides(self) -> list[int]:
        return list(self._strides)

    @property
    def transformation_dims(self) -> list[tuple[int, int]]:
        """The (size, stride) pairs that `dims_to_stream` and `dims_from_stream` take."""
        return list(zip(self._sizes, self._strides, strict=True))

    def _indices(self) -> NDArray[np.int64]:
        indices = np.array([self._offset], np.int64)
        for size, stride in self.transformation_dims:
            indices = np.add.outer(indices, np.arange(size) * stride).ravel()
        return indices % math.prod(self._dims)

    def access_generator(self) -> Iterator[int]:
        """The index in the flattened tensor of each access, in order."""
        yield from self._indices().tolist()

    def access_order(self) -> AccessMap:
        """For each element, the number of the last access to it, or -1."""
        indices = self._indices()
        order = np.full(math.prod(self._dims), -1, np.int32)
        np.maximum.at(order, indices, np.arange(indices.size, dtype=np.int32))
        return order.reshape(self._dims)

    def access_count(self) -> AccessMap:
        """For each element, how often it is accessed."""
        counts = np.bincount(self._indices(), minlength=math.prod(self._dims))
        return counts.astype(np.int32).reshape(self._dims)

    def accesses(self) -> tuple[AccessMap, AccessMap]:
        return self.access_order(), self.access_count()

    def compare_access_orders(self, other: TensorAccessPattern) -> bool:
        """Whether both visit the same elements in the same order, however they are written."""
        if not isinstance(other, TensorAccessPattern):
            raise misuse(f"cannot compare an access pattern with a {type(other).__name__}")
        return np.array_equal(self._indices(), other._indices())

    def visualize(
        self,
        show_arrows: bool | None = None,
        title: str | None = None,
        file_path: str | None = None,
        show_plot: bool = True,
        plot_access_count: bool = False,
    ) -> None:
        from aie.helpers.taplib.visualization2d import visualize_from_accesses

        counts = self.access_count() if plot_access_count else None
        order = self.access_order()
        visualize_from_accesses(
            order, counts, title or str(self), show_arrows, file_path, show_plot
        )

    def _key(self) -> tuple[object, ...]:
        return self._dims, self._offset, self._sizes, self._strides

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorAccessPattern) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        numbers = f"offset={self._offset}, sizes={self.sizes}, strides={self.strides}"
        return f"TensorAccessPattern({self._dims}, {numbers})"
