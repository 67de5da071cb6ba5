"""Triton-XDNA's `NPUChain`: kernels that pass buffers on. Here each is a launch of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple


class _Step(NamedTuple):
    kernel: Any
    grid: tuple[int, ...]
    buffers: Mapping[int, int]  # For the kernel's nth tensor, its place among the chain's buffers.
    arguments: Sequence[Any]
    constants: Mapping[str, Any]


class Chain:
    """The options that say how to tile a kernel or keep a buffer are taken and have no effect."""

    def __init__(
        self,
        on_npu: Callable[[], AbstractContextManager[None]],
        name: str,
        air_project_path: object = None,
    ) -> None:
        self._on_npu, self.name = on_npu, name
        self._steps: list[_Step] = []

    def add(
        self,
        kernel: Any,
        grid: Iterable[int],
        arg_map: Mapping[int, int],
        *,
        args: Iterable[Any],
        constexprs: Mapping[str, Any] | None = None,
        transform_script: object = None,
        actual_sizes: object = None,
    ) -> Chain:
        self._steps.append(_Step(kernel, (*grid,), {**arg_map}, [*args], {**(constexprs or {})}))
        return self

    def run(
        self,
        inputs: Sequence[Any],
        *,
        bo_key: object = None,
        static_indices: Iterable[int] = (),
        intermediate_indices: Iterable[int] = (),
        output_indices: Iterable[int] | None = None,
    ) -> dict[int, Any]:
        """Gives the outputs by their places, by default the last. `inputs` stay as they are."""
        buffers = [array.copy() for array in inputs]
        for step in self._steps:
            values = list(step.arguments)
            tensors = [n for n, value in enumerate(values) if getattr(value, "ndim", 0)]
            for tensor, place in step.buffers.items():
                values[tensors[tensor]] = buffers[place]
            with self._on_npu():
                step.kernel[step.grid](*values, **step.constants)
        wanted = [len(buffers) - 1] if output_indices is None else output_indices
        return {place: buffers[place] for place in wanted}

    def close(self) -> None:
        """A chain holds nothing on the device between runs."""
