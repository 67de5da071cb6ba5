"""Whole designs that apply one function to every element, on one core or on a row of them.

`func` is a Python function of elements, or a kernel that takes a tile of each input, a tile of
the output, any `params`, and the tile's size. A param that is an array, or the type of one,
becomes a further argument of the design. Tensors may stand in for their types.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aie._errors import misuse, wrong_type
from aie.helpers import util
from aie.ir import Module
from aie.iron.controlflow import range_
from aie.iron.dataflow import ObjectFifo, ObjectFifoHandle
from aie.iron.kernel import Kernel
from aie.iron.program import Program
from aie.iron.runtime import Runtime, RuntimeData
from aie.iron.worker import Worker
from aie.utils.hostruntime.defaults import get_current_device
from aie.utils.hostruntime.tensor_class import NpuTensor

_SHIM_CHANNELS = 2


def _is_array(given: object) -> bool:
    return util.is_array_type(given) or isinstance(given, NpuTensor | np.ndarray)


def _described(given: Any) -> RuntimeData:
    if not _is_array(given):
        raise wrong_type(
            f"expected a type like np.ndarray[(64,), np.dtype[np.int32]], not {given!r}"
        )
    is_type = util.is_array_type(given)
    return RuntimeData(given if is_type else util.array_type(given.shape, given.dtype))


def _resolved(rt: Runtime, workers: list[Worker], trace_size: int) -> Module:
    program = Program(get_current_device(), rt, workers)
    program.enable_trace(trace_size, workers)
    return program.resolve_program()


@dataclass
class _Map:
    """A lane is a core with a FIFO for each input and one for the output."""

    func: Any
    inputs: int
    tile_size: int
    trace_size: int = 0
    lanes: int = 1
    in_place: bool = False
    pass_size: bool = True

    def design(self, args: Sequence[Any]) -> Module:
        """`args` is one type for all the arrays, or else each tensor; then the params."""
        buffers = self.inputs + (not self.in_place)
        described = 1 if util.is_array_type(args[0]) else buffers
        first = self._common([_described(given) for given in args[:described]])
        params = args[described:] if isinstance(self.func, Kernel) else ()
        share = math.prod(first.shape) // self.lanes
        tile = util.array_type([self.tile_size], first.dtype)
        arrays = {n: _described(p).arr_type for n, p in enumerate(params) if _is_array(p)}
        shared = {n: ObjectFifo(type_, name=f"param{n}") for n, type_ in arrays.items()}
        names = [*(f"in{n}" for n in range(self.inputs)), "out"]
        lanes = [[ObjectFifo(tile, name=f"{n}_{k}") for n in names] for k in range(self.lanes)]
        workers = []
        for *sources, sink in lanes:
            extras = [shared[n].cons() if n in shared else p for n, p in enumerate(params)]
            ends = [source.cons() for source in sources], sink.prod()
            workers.append(Worker(self._work, [*ends, extras, self.func, share]))

        def sequence(*values: Any) -> None:
            *data, host_ends, shared_ends = values
            for end, array in zip(shared_ends, data[buffers:], strict=True):
                end.fill(array)
            for k, (*sources, sink) in enumerate(host_ends):
                for source, array in zip(sources, data, strict=False):
                    source.fill(array, sizes=[share], offset=k * share)
                sink.drain(data[buffers - 1], sizes=[share], offset=k * share, wait=True)

        whole = util.array_type([share * self.lanes], first.dtype)
        hosts = [[*(fifo.prod() for fifo in lane[:-1]), lane[-1].cons()] for lane in lanes]
        types = [*[whole] * buffers, *arrays.values()]
        rt = Runtime(sequence, [*types, hosts, [fifo.prod() for fifo in shared.values()]])
        return _resolved(rt, workers, self.trace_size)

    def _common(self, arrays: list[RuntimeData]) -> RuntimeData:
        first = arrays[0]
        for n, array in enumerate(arrays):
            for what in ("shape", "dtype"):
                mine, wanted = getattr(array, what), getattr(first, what)
                if mine != wanted:
                    raise misuse(
                        f"the {what} {mine} of tensor {n} doesn't match the first, {wanted}"
                    )
        if math.prod(first.shape) % (self.tile_size * self.lanes):
            cores = f" times {self.lanes} cores" * (self.lanes > 1)
            elements = f"{math.prod(first.shape)} elements"
            raise misuse(f"the {elements} must be a multiple of tile size {self.tile_size}{cores}")
        if isinstance(self.func, Kernel) and self.func.tile_size() != self.tile_size:
            sizes = f"{self.tile_size} does not match the kernel's, {self.func.tile_size()}"
            raise misuse(f"the tile_size {sizes}", help=f"pass tile_size={self.func.tile_size()}")
        return first

    def _work(self, sources: Any, sink: Any, params: list[Any], func: Any, share: int) -> None:
        held = [param for param in params if isinstance(param, ObjectFifoHandle)]
        values = [p.acquire(1) if isinstance(p, ObjectFifoHandle) else p for p in params]
        for _ in range_(share // self.tile_size):
            *tiles, result = (end.acquire(1) for end in (*sources, sink))
            if isinstance(func, Kernel):
                func(*tiles, result, *values, *[self.tile_size][: self.pass_size])
            else:
                for i in range_(self.tile_size):
                    result[i] = func(*(tile[i] for tile in tiles))
            for end in (*sources, sink):
                end.release(1)
        for end in held:
            end.release(1)


def _lanes(num_channels: int) -> int:
    if not 1 <= num_channels <= _SHIM_CHANNELS:
        raise misuse(f"num_channels must be 1 or 2, as a shim has, not {num_channels}")
    device = get_current_device()
    return num_channels * (device.cols if device else 1)


def transform(
    func: Any, tensor_ty: Any, *params: Any, tile_size: int = 16, trace_size: int = 0
) -> Module:
    """out = func(in), on one core."""
    return _Map(func, 1, tile_size, trace_size).design([tensor_ty, *params])


def transform_binary(
    func: Any, tensor_ty: Any, *params: Any, tile_size: int = 16, trace_size: int = 0
) -> Module:
    """out = func(a, b), on one core."""
    return _Map(func, 2, tile_size, trace_size).design([tensor_ty, *params])


def transform_parallel(
    func: Any,
    tensor_ty: Any,
    *params: Any,
    tile_size: int = 16,
    trace_size: int = 0,
    num_channels: int = 1,
    pass_size_to_kernel: bool = True,
) -> Module:
    """out = func(in), on `num_channels` cores of every column."""
    plan = _Map(func, 1, tile_size, trace_size, _lanes(num_channels), pass_size=pass_size_to_kernel)
    return plan.design([tensor_ty, *params])


def transform_parallel_binary(
    func: Any,
    tensor_ty: Any,
    *params: Any,
    tile_size: int = 16,
    trace_size: int = 0,
    num_channels: int = 1,
    pass_size_to_kernel: bool = True,
) -> Module:
    """out = func(a, b), on `num_channels` cores of every column."""
    plan = _Map(func, 2, tile_size, trace_size, _lanes(num_channels), pass_size=pass_size_to_kernel)
    return plan.design([tensor_ty, *params])


def for_each(func: Any, tensor_ty: Any, *params: Any, tile_size: int = 16) -> Module:
    """x = func(x), in place, on one core."""
    return _Map(func, 1, tile_size, in_place=True).design([tensor_ty, *params])


def reduce(func: Any, input_ty: Any, output_ty: Any, *, trace_size: int = 0) -> Module:
    """One call of a kernel that takes the whole input, the output, and the input's length."""
    if not isinstance(func, Kernel):
        raise wrong_type("reduce needs a kernel (an ExternalFunction), not a Python function")
    data, result = _described(input_ty), _described(output_ty)
    source, sink = ObjectFifo(data.arr_type, name="in"), ObjectFifo(result.arr_type, name="out")

    def work(source: Any, sink: Any) -> None:
        func(source.acquire(1), sink.acquire(1), math.prod(data.shape))
        source.release(1)
        sink.release(1)

    def sequence(values: Any, total: Any, source: Any, sink: Any) -> None:
        source.fill(values)
        sink.drain(total, wait=True)

    worker = Worker(work, [source.cons(), sink.prod()])
    rt = Runtime(sequence, [data.arr_type, result.arr_type, source.prod(), sink.cons()])
    return _resolved(rt, [worker], trace_size)
