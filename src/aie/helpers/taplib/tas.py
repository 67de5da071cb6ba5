"""A list of access patterns over one tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableSequence, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from aie._errors import misuse
from aie.helpers.taplib.tap import AccessMap, TensorAccessPattern
from aie.helpers.taplib.utils import (
    validate_and_clean_sizes_strides,
    validate_offset,
    validate_tensor_dims,
)

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation

_Step = Callable[[int, Any], Any]


class TensorAccessSequence(MutableSequence[TensorAccessPattern]):
    """Each `*_fn(step, previous)` gives that part of a step; without one the part stays fixed."""

    def __init__(
        self,
        tensor_dims: Sequence[int],
        num_steps: int,
        offset: int | None = None,
        sizes: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        offset_fn: _Step | None = None,
        sizes_fn: _Step | None = None,
        strides_fn: _Step | None = None,
    ) -> None:
        self._dims = validate_tensor_dims(tensor_dims)
        if offset is not None:
            validate_offset(offset, self._dims)
        sizes, strides = validate_and_clean_sizes_strides(sizes, strides, allow_none=True)
        if num_steps < 0:
            raise misuse(f"num_steps is {num_steps}, but cannot be negative")
        parts: dict[str, Any] = {"offset": offset, "sizes": sizes, "strides": strides}
        steppers = {"offset": offset_fn, "sizes": sizes_fn, "strides": strides_fn}
        for name, stepper in steppers.items():
            given = parts[name] is not None or stepper is not None
            if given and not num_steps:
                raise misuse(f"a sequence of no steps takes neither {name} nor {name}_fn")
            if num_steps and not given:
                raise misuse(f"a sequence needs {name} or {name}_fn")
        self._taps: list[TensorAccessPattern] = []
        for step in range(num_steps):
            parts |= {name: fn(step, parts[name]) for name, fn in steppers.items() if fn}
            self._taps.append(TensorAccessPattern(self._dims, **parts))

    @classmethod
    def from_taps(cls, taps: Sequence[TensorAccessPattern]) -> TensorAccessSequence:
        if len(taps) == 0:
            raise misuse("from_taps needs at least one access pattern")
        sequence = cls(taps[0].tensor_dims, 0)
        sequence.extend(taps)
        return sequence

    def access_order(self) -> AccessMap:
        """Each pattern's order, counted on from the highest so far; overlaps add up."""
        ranks = np.zeros(self._dims, np.int32)
        for tap in self._taps:
            order = tap.access_order()
            ranks += np.where(order < 0, 0, order + 1 + ranks.max())
        return ranks - 1

    def access_count(self) -> AccessMap:
        return sum((tap.access_count() for tap in self._taps), np.zeros(self._dims, np.int32))

    def accesses(self) -> tuple[AccessMap, AccessMap]:
        return self.access_order(), self.access_count()

    def compare_access_orders(self, other: TensorAccessSequence) -> bool:
        same_walks = map(TensorAccessPattern.compare_access_orders, self, other)
        return len(self) == len(other) and all(same_walks)

    def animate(
        self, title: str | None = None, animate_access_count: bool = False
    ) -> FuncAnimation:
        """One frame a pattern, after an empty one."""
        from aie.helpers.taplib.visualization2d import animate_from_accesses

        blank = np.zeros(self._dims, np.int32)
        orders = [blank - 1, *(tap.access_order() for tap in self)]
        counts = [blank, *(tap.access_count() for tap in self)] if animate_access_count else None
        return animate_from_accesses(orders, counts, title or type(self).__name__)

    def visualize(
        self,
        title: str | None = None,
        file_path: str | None = None,
        show_plot: bool = True,
        plot_access_count: bool = False,
    ) -> None:
        from aie.helpers.taplib.visualization2d import visualize_from_accesses

        counts = self.access_count() if plot_access_count else None
        title = title or type(self).__name__
        visualize_from_accesses(self.access_order(), counts, title, False, file_path, show_plot)

    def _fitting(self, tap: TensorAccessPattern) -> TensorAccessPattern:
        if tap.tensor_dims != self._dims:
            raise misuse(f"a pattern over {tap.tensor_dims} cannot join others over {self._dims}")
        return tap

    def insert(self, index: int, value: TensorAccessPattern) -> None:
        self._taps.insert(index, self._fitting(value))

    def __getitem__(self, index: Any) -> Any:
        return self._taps[index]

    def __setitem__(self, index: Any, tap: Any) -> None:
        self._taps[index] = self._fitting(tap)

    def __delitem__(self, index: int | slice) -> None:
        del self._taps[index]

    def __iter__(self) -> Iterator[TensorAccessPattern]:
        return iter(self._taps)

    def __len__(self) -> int:
        return len(self._taps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorAccessSequence) and self._taps == other._taps
