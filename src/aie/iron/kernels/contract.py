"""What a kernel computes and needs, beyond the types of its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.helpers.util import is_array_type
from aie.utils._tolerance import Tolerance, Verdict, compare
from aie.utils.compile.jit.markers import In, InOut, Out
from tilewright.frozen import frozen


class Param:
    """The role of a number, or of an array that a test keeps the same in every call."""


@frozen
class TensorLayout:
    """A tile's logical shape, and how the host turns such tiles into what the kernel reads."""

    shape: tuple[int, ...]
    pack: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    unpack: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    stream: list[Any] | None = None
    block: tuple[int, ...] | None = None

    def encode(self, values: Any) -> NDArray[Any]:
        tiles = np.reshape(values, (-1, *self.shape))
        return tiles.reshape(tiles.shape[0], -1) if self.pack is None else self.pack(tiles)

    def decode(self, values: Any, *, calls: int = 1) -> NDArray[Any]:
        if self.unpack is None:
            return np.reshape(values, (calls, *self.shape))
        return self.unpack(np.reshape(values, (calls, -1)))


@frozen
class Trace:
    """Whether one pair of trace events brackets each call, and if not, why."""

    shape: str
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.shape not in (("whole_call",) if self.reason is None else ("none", "partial")):
            raise misuse("a Trace is 'whole_call', or else 'none' or 'partial' with a reason")

    @classmethod
    def whole_call(cls) -> Self:
        return cls("whole_call")

    @classmethod
    def none(cls, reason: str) -> Self:
        return cls("none", reason)

    @classmethod
    def partial(cls, reason: str) -> Self:
        return cls("partial", reason)


@frozen
class KernelContract:
    """A worker that is given the kernel calls `setup()` once, and gets `stack_bytes` of stack.

    The rest is for tests: `reference` takes the arguments at `reference_indices()`.
    """

    roles: tuple[type, ...]
    reference: Callable[..., Any] | None = None
    tolerance: Tolerance | None = None
    ops_per_call: int | None = None
    out_valid: int | None = None
    sample: Callable[..., list[Any]] | None = None
    acc_dtype: type | None = None
    reduction: int | None = None
    setup: Callable[[], Any] | None = None
    stack_bytes: int | None = None
    unsupported: str | None = None
    layouts: tuple[TensorLayout | None, ...] = ()
    parameter_bindings: tuple[tuple[int, object], ...] = ()
    initializers: tuple[tuple[int, Callable[..., Any]], ...] = ()
    out_offset: tuple[int, int] | None = None
    trace: Trace | None = None
    uses_lut: bool = False
    alignments: tuple[tuple[int, int], ...] = ()
    call_index: int | None = None  # The argument that counts the calls, from 0.

    def __post_init__(self) -> None:
        if len(self._positions(In, Out, InOut, Param)) < len(self.roles):
            raise misuse("each role of a contract is In, Out, InOut or Param")
        if self.roles and not self.out_indices and not self.unsupported:
            raise misuse("a contract with no Out or InOut must say why, in 'unsupported'")
        if len(self.layouts) not in (0, len(self.roles)):
            raise misuse(f"the contract has {len(self.roles)} roles, so it takes as many layouts")
        for field, role in (("parameter_bindings", Param), ("initializers", InOut)):
            named = [position for position, _ in getattr(self, field)]
            if len(set(named) & set(self._positions(role))) < len(named):
                raise misuse(f"'{field}' may name only {role.__name__} arguments, each once")
        for field in ("reduction", "stack_bytes"):
            if (value := getattr(self, field)) is not None and value < 1:
                raise misuse(f"'{field}' must be positive, and is {value}")

    def _positions(self, *roles: type) -> list[int]:
        return [position for position, role in enumerate(self.roles) if role in roles]

    @property
    def out_indices(self) -> tuple[int, ...]:
        return tuple(self._positions(Out, InOut))

    @property
    def out_index(self) -> int:
        if len(found := self.out_indices) != 1:
            raise misuse(f"the kernel has {len(found)} outputs", help="use out_indices")
        return found[0]

    @property
    def accumulates(self) -> bool:
        return bool(self._positions(InOut))

    def reference_indices(self) -> list[int]:
        return [n for n in self._positions(In, Param) if n not in dict(self.parameter_bindings)]

    def layout_of(self, position: int) -> TensorLayout | None:
        return self.layouts[position] if self.layouts else None

    def judge(self, actual: Any, expected: Any, calls: int) -> Verdict:
        outputs = (actual, expected) if len(self.out_indices) > 1 else ([actual], [expected])
        for position, given, wanted in zip(self.out_indices, *outputs, strict=True):
            layout = self.layout_of(position)
            got = np.reshape(layout.decode(given, calls=calls) if layout else given, (calls, -1))
            got = got[:, : self.out_valid]
            rows = np.broadcast_to(np.reshape(wanted, (-1, got.shape[1])), got.shape)
            if not (verdict := compare(got, rows, self.tolerance, range_axis=1)):
                break
        return verdict

    def validate_types(self, arg_types: Sequence[Any]) -> None:
        if len(arg_types) != len(self.roles):
            raise misuse(f"the contract has {len(self.roles)} roles for {len(arg_types)} arguments")
        for position in self._positions(In, Out, InOut):
            if not is_array_type(arg_types[position]):
                raise misuse(f"argument {position} is a number, so its role must be Param")
