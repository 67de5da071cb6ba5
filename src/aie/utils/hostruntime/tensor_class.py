"""Tensors: typed, shaped views of memory that a design can read and write."""

from __future__ import annotations

import copy
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse, wrong_type
from aie.utils.hostruntime.storage import COHERENCE_GRANULE, Storage
from aie.utils.hostruntime.torch_interop import _array_to_torch, _torch_to_array, as_numpy

__all__ = ["COHERENCE_GRANULE", "CPUOnlyTensor", "NpuTensor", "Tensor"]


def _as_shape(given: Any) -> tuple[int, ...]:
    try:
        extents: Any = (given,) if isinstance(given, int | np.integer | str | bytes) else given
        shape = tuple(map(operator.index, extents))
    except TypeError:
        raise wrong_type(f"a shape must be an integer or integers, not {given!r}") from None
    if any(extent < 0 for extent in shape):
        raise misuse(f"the shape {shape} has a negative extent")
    return shape


def _own_dtype(data: Any) -> Any:
    """As in mlir-aie, data with no type of their own are uint32, which must then hold them."""
    if isinstance(data, tuple):
        return np.uint32
    if isinstance(data, np.ndarray | np.generic | NpuTensor):
        return np.dtype(data.dtype).type
    values = np.asarray(data)
    with np.errstate(invalid="ignore"):
        if values.dtype.kind in "biuf" and (values.astype(np.uint32) == values).all():
            return np.uint32
    raise wrong_type(
        "a tensor is uint32 unless it is given a dtype, and that cannot hold these values",
        help="pass dtype=np.float32 or another, or give a NumPy array",
    )


def _native(dtype: Any) -> Any:
    """The device knows one order of bytes."""
    return dtype if np.dtype(dtype).isnative else np.dtype(dtype).newbyteorder("=")


def _check_side(side: str, sides: list[str]) -> None:
    if side not in sides:
        known = " or ".join(map(repr, sides))
        raise misuse(f"Unsupported device {side!r}: this tensor can be on {known}")


class NpuTensor(ABC):
    """A tuple gives the shape of a tensor of zeros; anything else gives its contents."""

    DEVICES = ["cpu", "npu"]
    DEFAULT_DEVICE = "npu"
    DEFAULT_INT_DTYPE = np.int64
    DEFAULT_FLOAT_DTYPE = np.float32
    FOLDS_DDR_ADDR_OFFSET = True

    def __init__(self, shape_or_data: Any, dtype: Any = None, device: str | None = None) -> None:
        shape_or_data = as_numpy(shape_or_data)
        dtype = _native(_own_dtype(shape_or_data) if dtype is None else dtype)
        contents = None if isinstance(shape_or_data, tuple) else np.asarray(shape_or_data, dtype)
        _check_side(device or self.DEFAULT_DEVICE, self.DEVICES)
        self.dtype = dtype
        self.shape = _as_shape(shape_or_data) if contents is None else contents.shape
        self.base: NpuTensor | None = None
        self.storage_offset = 0
        self.nbytes = self.numel() * self.element_size
        self.storage = self._allocate(self.nbytes)
        if contents is not None:
            self.data[...] = contents
        self.to(device or self.DEFAULT_DEVICE)

    @abstractmethod
    def _allocate(self, nbytes: int) -> Storage:
        """Storage of that many zero bytes."""

    @property
    def element_size(self) -> int:
        return int(np.dtype(self.dtype).itemsize)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_view(self) -> bool:
        return self.base is not None

    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> str:
        return self.storage.side_of(self.storage_offset, self.storage_offset + self.nbytes)

    @device.setter
    def device(self, side: str) -> None:
        _check_side(side, NpuTensor.DEVICES)
        if hasattr(self, "storage"):  # A subclass may name the side before it has memory.
            self.storage.assign(self.storage_offset, self.storage_offset + self.nbytes, side)

    def to(self, target_device: str) -> Self:
        """Hands the tensor to "cpu" or "npu". Running a design and reading do this as needed."""
        if target_device == "npu":
            if self.storage.shared_with_user and self.device == "cpu":
                self.storage.host_bytes()  # The user's own mappings may have been written.
            self.storage.give_to_device()
        else:
            self._expect_unseen_runs()
            if self.storage.shared_with_user:
                self.storage.host_bytes()  # The user's own mappings may be read now.
        self.device = target_device
        return self

    def _expect_unseen_runs(self) -> None:
        if self.storage.shared_with_user and self.device == "npu":
            self.storage.note_device_write()

    @property
    def data(self) -> NDArray[Any]:
        """The contents, as an array that shares the tensor's memory."""
        raw = self.storage.host_bytes()[self.storage_offset : self.storage_offset + self.nbytes]
        return np.ndarray(self.shape, self.dtype, raw)

    def numpy(self) -> NDArray[Any]:
        self._expect_unseen_runs()
        return self.data

    def _to_change(self) -> NDArray[Any]:
        self.to("cpu")  # A subclass for part of a buffer may return the whole from this.
        return self.data

    @contextmanager
    def mutate(self) -> Iterator[NDArray[Any]]:
        """An array to change the contents through, which is read-only after the block."""
        array = self._to_change()
        try:
            yield array
        finally:
            array.flags.writeable = False

    overwrite = mutate

    def fill_(self, value: Any) -> None:
        self._to_change().fill(value)

    def subview(self, offset: int, shape: Any, dtype: Any = None) -> Self:
        """A tensor over part of this one's memory, from `offset` bytes on."""
        if not hasattr(offset, "__index__"):
            raise wrong_type(
                f"the offset of a subview is an integer count of bytes, not {offset!r}"
            )
        view = copy.copy(self)
        view.dtype, view.shape = np.dtype(_native(dtype or self.dtype)), _as_shape(shape)
        view.nbytes = view.numel() * view.element_size
        end = offset + view.nbytes
        if offset < 0 or end > self.nbytes:
            raise misuse(f"bytes {offset} to {end} are out of bounds for a tensor of {self.nbytes}")
        if offset % COHERENCE_GRANULE or (end % COHERENCE_GRANULE and end != self.nbytes):
            raise misuse(
                f"a subview of bytes {offset} to {end} would split a coherence granule",
                help=f"start and end it at a multiple of {COHERENCE_GRANULE} bytes",
            )
        view.base = self if self.base is None else self.base
        view.storage_offset += int(offset)
        return view

    def to_torch(self) -> Any:
        return _array_to_torch(self.numpy())

    def torch_view(self) -> Any:
        return _array_to_torch(self._to_change())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.numpy().astype(self.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        """Shares the memory. NumPy cannot describe bfloat16 to DLPack, so that takes PyTorch."""
        array = self.numpy()
        return (array if array.dtype.isbuiltin == 1 else self.to_torch()).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __getitem__(self, index: Any) -> Any:
        return self.numpy()[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._to_change()[index] = as_numpy(value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numpy())

    def __len__(self) -> int:
        match self.shape:
            case (rows, *_):
                return rows
        raise TypeError("a 0-d tensor has no len()")

    def __repr__(self) -> str:
        fields = np.array2string(np.asarray(self), separator=","), f"device={self.device!r}"
        return type(self).__name__ + f"({', '.join(fields)})"

    @classmethod
    def _make(
        cls, size: Any, contents: Any, out: Self | None, dtype: Any, device: str | None, **more: Any
    ) -> Self:
        """A new tensor, or `out`, holding `contents`: an array, a number, or None for zeros."""
        shape, device = _as_shape(size), device or cls.DEFAULT_DEVICE
        _check_side(device, cls.DEVICES)
        if out is None:
            out = cls(shape, dtype=dtype, device="cpu", **more)
        elif (out.shape, np.dtype(out.dtype), out.device) != (shape, np.dtype(dtype), device):
            raise misuse(f"'out' must be {np.dtype(dtype)} of shape {shape} on {device!r} to match")
        elif contents is None:
            contents = 0
        if contents is not None:
            out.data[...] = contents
        out.to(device)
        return out

    @classmethod
    def full(
        cls,
        size: Any,
        fill_value: Any,
        *,
        out: Self | None = None,
        dtype: Any = None,
        device: str | None = None,
        **more: Any,
    ) -> Self:
        return cls._make(size, fill_value, out, dtype or np.float32, device, **more)

    @classmethod
    def zeros(cls, *size: Any, **options: Any) -> Self:
        return cls.full(size[0] if len(size) == 1 else size, None, **options)

    @classmethod
    def ones(cls, *size: Any, **options: Any) -> Self:
        return cls.full(size[0] if len(size) == 1 else size, 1, **options)

    @classmethod
    def zeros_like(
        cls, other: Any, dtype: Any = None, device: str | None = None, **more: Any
    ) -> Self:
        other = as_numpy(other)
        device = device or (other.device if isinstance(other, NpuTensor) else None)
        return cls.zeros(other.shape, dtype=dtype or other.dtype, device=device, **more)

    @classmethod
    def randint(
        cls,
        low: int,
        high: int,
        size: Any,
        *,
        dtype: Any = None,
        generator: np.random.Generator | None = None,
        **options: Any,
    ) -> Self:
        """Integers from `low` up to, but without, `high`."""
        draw: Any = np.random.randint if generator is None else generator.integers
        dtype = dtype or np.int64
        values = draw(low, high, size, dtype if np.dtype(dtype).kind in "iub" else np.int64)
        return cls.full(size, values, dtype=dtype, **options)

    @classmethod
    def rand(
        cls,
        *size: Any,
        dtype: Any = None,
        generator: np.random.Generator | None = None,
        **options: Any,
    ) -> Self:
        """Uniform numbers from 0 up to, but without, 1."""
        if not size:
            raise misuse("rand() received no arguments", help="give the shape, as in rand(4, 4)")
        shape, dtype = _as_shape(size[0] if len(size) == 1 else size), dtype or np.float32
        values = (generator or np.random).uniform(0.0, 1.0, shape).astype(dtype)
        if np.dtype(dtype).kind not in "iub":  # A narrow type can round up to 1.
            values = np.minimum(values, np.nextafter(np.ones((), dtype), np.zeros((), dtype)))
        return cls.full(shape, values, dtype=dtype, **options)

    @classmethod
    def arange(
        cls,
        start: float = 0,
        end: float | None = None,
        step: float = 1,
        *,
        shape: Any = None,
        dtype: Any = None,
        **options: Any,
    ) -> Self:
        if end is None:
            start, end = 0, start
        if dtype is None:
            dtype = np.float32 if float in map(type, (start, end, step)) else np.int64
        values = np.arange(start, end, step, dtype=dtype)
        shape = values.shape if shape is None else _as_shape(shape)
        if math.prod(shape) != values.size:
            raise misuse(f"shape={shape} does not match the {values.size} values of the range")
        return cls.full(shape, values.reshape(shape), dtype=dtype, **options)

    @classmethod
    def from_torch(cls, torch_tensor: Any, device: str | None = None, **more: Any) -> Self:
        array = _torch_to_array(torch_tensor)
        return cls(array, dtype=array.dtype, device=device, **more)


class CPUOnlyTensor(NpuTensor):
    """A tensor in plain host memory, which no design can use."""

    DEVICES = ["cpu"]
    DEFAULT_DEVICE = "cpu"

    def _allocate(self, nbytes: int) -> Storage:
        return Storage(np.zeros(nbytes, np.uint8).data)


Tensor = NpuTensor
