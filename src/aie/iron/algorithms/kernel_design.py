"""A design of one core for any kernel that has a contract, with inputs to try it on.

Each call takes a tile of every `In` and gives one of every output. Inputs of one type share a
FIFO, in which they take turns. Arrays in the role of `Param` stay in the core.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.helpers import util
from aie.iron import Buffer, In, InOut, Kernel, ObjectFifo, Out, Program, Runtime, Worker, jit
from aie.iron.controlflow import range_
from aie.iron.kernels import Param
from aie.utils import get_current_device, tensor

_CHANNELS = 2  # of a core, in each direction
_POISON = 0x55


class HostBuffer(NamedTuple):
    direction: type
    shape: tuple[int, ...]
    dtype: Any

    @property
    def n_elements(self) -> int:
        return math.prod(self.shape)


def shape_dtype(arg_type: Any) -> tuple[tuple[int, ...], Any]:
    return util.np_ndarray_type_get_shape(arg_type), util.np_ndarray_type_get_dtype(arg_type)


def elems(arg_type: Any) -> int:
    return math.prod(shape_dtype(arg_type)[0])


def _check(calls: int, shape: object, guard: bool = False) -> None:
    if shape is not None or calls < 1:
        raise misuse("a kernel's design takes a positive number of calls, and no shape")
    if guard:
        raise misuse("guard=True is not supported", help="the simulator checks every access anyway")


def _open_arrays(fn: Kernel) -> list[int]:
    """The arguments that the caller supplies as arrays."""
    types = fn.arg_types()
    return [n for n in fn.checked_contract().reference_indices() if util.is_array_type(types[n])]


def _streams(fn: Kernel) -> tuple[list[list[int]], list[list[int]]]:
    """The arguments that each incoming FIFO carries, and each outgoing one."""
    contract, by_type = fn.checked_contract(), dict[Any, list[int]]()
    for position, type_ in enumerate(fn.arg_types()):
        if contract.roles[position] is In:
            by_type.setdefault(type_, []).append(position)
    if max(len(by_type), len(contract.out_indices)) > _CHANNELS:
        raise misuse(f"'{fn.name}' needs more than a core's {_CHANNELS} channels in one direction")
    return list(by_type.values()), [[position] for position in contract.out_indices]


def _stored(fn: Kernel, position: int, values: Any) -> NDArray[Any]:
    """A row for each tile, as the kernel reads it."""
    layout = fn.contract.layout_of(position)
    rows = np.asarray(layout.encode(values) if layout else values, fn.arg_dtype(position))
    return rows.reshape(-1, elems(fn.arg_types()[position]))


def host_args(
    fn: Kernel, *, calls: int = 1, shape: object = None, guard: bool = False
) -> list[HostBuffer]:
    _check(calls, shape, guard)
    types = fn.arg_types()
    return [
        HostBuffer(
            direction,
            (calls, *[len(group)] * (len(group) > 1), elems(types[group[0]])),
            shape_dtype(types[group[0]])[1],
        )
        for direction, groups in zip((In, Out), _streams(fn), strict=True)
        for group in groups
    ]


def output_size(fn: Kernel, *, calls: int = 1, shape: object = None, guard: bool = False) -> Any:
    buffers = host_args(fn, calls=calls, shape=shape, guard=guard)
    sizes = tuple(each.n_elements for each in buffers if each.direction is Out)
    return sizes if len(sizes) > 1 else sizes[0]


def sample_inputs(
    fn: Kernel, *, calls: int = 1, shape: object = None, rng: np.random.Generator | None = None
) -> list[NDArray[Any]]:
    """An array for each open argument. That of an `In` has a tile for each call."""
    _check(calls, shape)
    contract, random = fn.checked_contract(), rng or np.random.default_rng(0)
    if contract.sample:
        return list(contract.sample(random, calls))
    found = []
    for position in _open_arrays(fn):
        layout, dtype = contract.layout_of(position), fn.arg_dtype(position)
        tile = layout.shape if layout else (elems(fn.arg_types()[position]),)
        size = (calls, *tile) if contract.roles[position] is In else tile
        if dtype.kind in "iu":  # Small enough for a product of two.
            most = 1 << 4 * dtype.itemsize - 1
            found.append(random.integers(-most * (dtype.kind == "i"), most, size).astype(dtype))
        else:
            found.append(random.standard_normal(size, np.float32).astype(dtype))
    return found


def host_layout(fn: Kernel, inputs: Sequence[Any]) -> list[NDArray[Any]]:
    """The contents of each incoming FIFO."""
    if len(inputs) != len(positions := _open_arrays(fn)):
        raise misuse(f"'{fn.name}' takes {len(positions)} arrays, but got {len(inputs)}")
    given = dict(zip(positions, inputs, strict=True))
    rows = ([_stored(fn, n, given[n]) for n in group] for group in _streams(fn)[0])
    return [np.stack(each, axis=1) if len(each) > 1 else each[0] for each in rows]


def upload(
    inputs: Sequence[Any], out_size: Any, out_dtype: Any, *, fn: Kernel, poison: bool = False
) -> tuple[list[Any], Any]:
    """The design's input tensors, and its output or a tuple of them."""
    has_several = len(fn.checked_contract().out_indices) > 1
    wanted = zip(out_size, out_dtype, strict=True) if has_several else [(out_size, out_dtype)]
    blanks = [
        np.full(size * np.dtype(dtype).itemsize, _POISON * poison, np.uint8).view(dtype)
        for size, dtype in wanted
    ]
    ins, outs = (
        [tensor(each.ravel(), dtype=each.dtype) for each in arrays]
        for arrays in (host_layout(fn, inputs), blanks)
    )
    return ins, tuple(outs) if has_several else outs[0]


def _constants(fn: Kernel, scalars: Sequence[Any], params: Sequence[Any]) -> dict[int, Any]:
    """The value of each argument that is the same in every call."""
    contract, arrays = fn.checked_contract(), _open_arrays(fn)
    free = [n for n in contract.reference_indices() if contract.roles[n] is Param]
    values = dict(contract.parameter_bindings)
    for what, given, are_arrays in (("scalars", scalars, False), ("params", params, True)):
        if len(given) != len(positions := [n for n in free if (n in arrays) == are_arrays]):
            raise misuse(f"'{fn.name}' takes {len(positions)} {what}, but got {len(given)}")
        values.update(zip(positions, given, strict=True))
    return values


def _program(fn: Kernel, calls: int, constants: dict[int, Any], stack_bytes: int | None) -> Any:
    contract, types, (ins, outs) = fn.contract, fn.arg_types(), _streams(fn)
    groups = ins + outs
    fifos = [ObjectFifo(types[group[0]], depth=len(group)) for group in groups]
    buffers = {
        n: Buffer(types[n], _stored(fn, n, value).reshape(fn.arg_shape(n)))
        for n, value in constants.items()
        if util.is_array_type(types[n])
    }
    initializers = {position: make(fn) for position, make in contract.initializers}

    def each_call(ends: list[Any], *_: Any) -> None:
        for call in range_(calls):
            values = constants | buffers | {contract.call_index: call}
            for end, group in zip(ends, groups, strict=True):
                tiles = util.single_elem_or_list_to_list(end.acquire(len(group)))
                values.update(zip(group, tiles, strict=True))
            for position, initializer in initializers.items():
                initializer(values[position])
            fn(*(values[position] for position in range(len(types))))
            for end, group in zip(ends, groups, strict=True):
                end.release(len(group))

    def sequence(*arguments: Any) -> None:
        for n, (host, end) in enumerate(zip(arguments, arguments[len(groups) :], strict=False)):
            end.fill(host) if n < len(ins) else end.drain(host, wait=True)

    ends = [fifo.cons() if n < len(ins) else fifo.prod() for n, fifo in enumerate(fifos)]
    held = [ends, fn, *buffers.values(), *initializers.values()]
    worker = Worker(each_call, held, stack_size=stack_bytes)
    hosts = [util.array_type([each.n_elements], each.dtype) for each in host_args(fn, calls=calls)]
    hosts += [fifo.prod() if n < len(ins) else fifo.cons() for n, fifo in enumerate(fifos)]
    return Program(get_current_device(), Runtime(sequence, hosts), [worker]).resolve_program()


def design(
    factory: Callable[..., Kernel],
    *,
    calls: int = 1,
    scalars: Sequence[Any] = (),
    shape: object = None,
    params: Sequence[Any] | None = None,
    aiecc_flags: Sequence[str] | None = None,
    guard: bool = False,
    stack_bytes: int | None = None,
    **factory_kwargs: Any,
) -> Any:
    """It is called with the tensors of `upload`. `scalars` and `params` are the open `Param`s."""
    _check(calls, shape, guard)
    fn = factory(**factory_kwargs)
    contract = fn.checked_contract()
    unset = {n for n, role in enumerate(contract.roles) if role is InOut} - {
        position for position, _ in contract.initializers
    }
    if contract.unsupported or contract.out_offset or unset:
        reason = contract.unsupported or "it has an out_offset, or an InOut with no initializer"
        raise misuse(f"no design can be made of '{fn.name}' alone: {reason}")
    constants = _constants(fn, scalars, params or ())

    def kernel_design(*tensors: Any, **named: Any) -> Any:
        return _program(fn, calls, constants, stack_bytes)

    roles = {f"tensor{n}": each.direction for n, each in enumerate(host_args(fn))}
    kernel_design.__annotations__ = roles
    kernel_design.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=r)
            for name, r in roles.items()
        ]
    )
    return jit(kernel_design, aiecc_flags=list(aiecc_flags or ()))
