"""C++ functions that workers call."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, NamedTuple

import numpy as np

from aie._errors import misuse
from aie.dialects._array import external_func
from aie.dialects.func import call
from aie.helpers import util
from aie.ir import MemRefType
from aie.ir._declared import Declared
from aie.ir._graph import Record, as_value, enclosing_ops
from aie.iron._naming import formerly
from tilewright.cache import content_key
from tilewright.diagnostics import Note

_made: ContextVar[list[ExternalFunction] | None] = ContextVar("external_functions", default=None)


@contextmanager
def collecting_functions() -> Iterator[list[ExternalFunction]]:
    """Keeps the functions made inside: a `Kernel` may need the object of one that nobody calls."""
    made: list[ExternalFunction] = []
    token = _made.set(made)
    try:
        yield made
    finally:
        _made.reset(token)


class Kernel(Declared):
    """The function `name` in an object file that was built already."""

    contract: Any = None
    """A `KernelContract`, if the kernel has one."""

    @formerly(object_file_name="bin_name")
    def __init__(
        self,
        name: str,
        object_file_name: str,
        arg_types: Sequence[Any] | None = None,
        *,
        link_with_mode: str | None = None,
    ) -> None:
        super().__init__()
        if not name:
            raise misuse("a kernel needs the name of its function, which cannot be empty")
        self.name, self.object_file_name = name, os.fspath(object_file_name)
        self.link_with_mode = link_with_mode
        self._arg_types = list(arg_types or ())

    bin_name = property(lambda self: self.object_file_name)

    def arg_types(self) -> list[Any]:
        return list(self._arg_types)

    def _identity(self) -> tuple[object, ...]:
        return self.name, self.object_file_name, self.link_with_mode, tuple(self._arg_types)

    def _array_argument(self, index: int) -> MemRefType:
        if not -len(self._arg_types) <= index < len(self._arg_types):
            count = len(self._arg_types)
            raise misuse(f"argument {index} is out of range: '{self.name}' has {count} arg_types")
        type_ = util.mlir_type(self._arg_types[index])
        if not isinstance(type_, MemRefType) or not type_.shape:
            raise misuse(f"argument {index} of '{self.name}' is a scalar, so it has no shape")
        return type_

    def arg_shape(self, arg_index: int = 0) -> tuple[int, ...]:
        return tuple(self._array_argument(arg_index).shape)

    def arg_dtype(self, arg_index: int = 0) -> np.dtype[Any]:
        dtype = util.memref_type_to_np_dtype(self._array_argument(arg_index))
        return np.dtype(dtype)

    def tile_size(self, arg_index: int = 0) -> int:
        return self.arg_shape(arg_index)[0]

    def checked_contract(self) -> Any:
        if self.contract is None or self.contract.reference is None:
            raise misuse(f"'{self.name}' has no KernelContract with a reference")
        return self.contract

    def output_dtype(self, hint: object = None) -> Any:
        """That of its output, or a tuple if it has several."""
        dtypes = tuple(map(self.arg_dtype, self.checked_contract().out_indices))
        return dtypes if len(dtypes) > 1 else dtypes[0]

    def expected(self, inputs: Sequence[Any], scalars: Sequence[Any] = ()) -> Any:
        """The reference's results for the arrays and the numbers that the contract leaves open."""
        contract = self.checked_contract()
        are_arrays = [util.is_array_type(self._arg_types[n]) for n in contract.reference_indices()]
        wanted = sum(are_arrays), are_arrays.count(False)
        if wanted != (len(inputs), len(scalars)):
            raise misuse("'{}' takes {} arrays and {} numbers".format(self.name, *wanted))
        given = iter(scalars), iter(inputs)
        return contract.reference(*(next(given[is_array]) for is_array in are_arrays))

    def judge(self, actual: Any, expected: Any, *, calls: int = 1) -> Any:
        """The `Verdict` on the outputs of so many calls: that on the first wrong one, if any is."""
        return self.checked_contract().judge(actual, expected, calls)

    def _declare(self, scope: Record) -> Any:
        """Equal kernels share one declaration."""
        declared = vars(scope).setdefault("kernels", {})
        linking = {"link_with": self.object_file_name, "link_with_mode": self.link_with_mode}
        if self.name not in declared:
            declared[self.name] = external_func(self.name, self._arg_types, None, **linking)  # type: ignore[arg-type]
        op = declared[self.name]
        inputs = [util.mlir_type(type_) for type_ in self._arg_types]
        if (op.function_type.inputs, op.link_with) != (inputs, self.object_file_name):
            raise misuse(
                f"two different kernels are called '{self.name}'",
                Note("the other one is made here", op.location),
                help="give one of them a symbol_prefix",
                at=self.location,
            )
        return op

    def __call__(self, *args: Any, **ignored: object) -> Any:
        if next(enclosing_ops(), None) is None:
            self._refuse_host_call(args)
        return call(self.op, [as_value(arg) for arg in args])

    def _refuse_host_call(self, args: Sequence[Any]) -> None:
        problem = "runs on a core, so only a worker's function can call it"
        if len(args) != len(self._arg_types):
            problem = f"expects {len(self._arg_types)} argument(s), but got {len(args)}"
        for index, (arg, type_) in enumerate(zip(args, self._arg_types, strict=False)):
            if len(args) == len(self._arg_types) and not util.is_array_type(type_):
                scalar = isinstance(arg, int | float | np.number)
                problem = problem if scalar else f"expected scalar argument {index}, not {arg!r}"
        raise misuse(f"'{self.name}' {problem}")


BaseKernel = Kernel


class Recipe(NamedTuple):
    """How an object is made. Its source is a file or a text."""

    source_file: str | None
    source_string: str | None
    include_dirs: tuple[str, ...]
    compile_flags: tuple[str, ...]


class _Instances:
    """The latest living function for each object file, which projects use as a set.

    One that clears it goes on to compile what it holds, so from then on it keeps them alive.
    """

    def __init__(self) -> None:
        self.by_object: MutableMapping[str, ExternalFunction] = weakref.WeakValueDictionary()

    def add(self, function: ExternalFunction) -> None:
        self.by_object[function.object_file_name] = function

    def clear(self) -> None:
        self.by_object = {}

    def __iter__(self) -> Iterator[ExternalFunction]:
        return iter(list(self.by_object.values()))

    def __len__(self) -> int:
        return len(self.by_object)


class ExternalFunction(Kernel):
    """The function `name` in C++ source, which is compiled along with the design.

    `symbol_prefix` lets one design hold several builds of the same function.
    """

    _instances: ClassVar[_Instances] = _Instances()

    # Projects that compile kernels themselves have only these names for the recipe.
    _name = property(lambda self: self.name)
    _source_file = property(lambda self: self.recipe.source_file)
    _source_string = property(lambda self: self.recipe.source_string)
    _include_dirs = property(lambda self: list(self.recipe.include_dirs))
    _compile_flags = property(lambda self: list(self.recipe.compile_flags))
    _symbol_prefix = property(lambda self: self.symbol_prefix)

    def __init__(
        self,
        name: str,
        object_file_name: str | None = None,
        source_file: str | os.PathLike[str] | None = None,
        source_string: str | None = None,
        arg_types: Sequence[Any] | None = None,
        include_dirs: Sequence[str | os.PathLike[str]] | None = None,
        compile_flags: Sequence[str] | None = None,
        *,
        symbol_prefix: str | None = None,
        use_chess: bool = False,
        inline: bool = False,
        contract: Any = None,
    ) -> None:
        if source_file is None and source_string is None:
            raise misuse(f"the ExternalFunction '{name}' needs a source_file or a source_string")
        self.source_name, self.symbol_prefix = name, symbol_prefix or None
        self.use_chess, self.inline = use_chess, inline
        self.recipe = Recipe(
            None if source_file is None else os.path.abspath(source_file),
            source_string if source_file is None else None,
            tuple(map(os.path.abspath, include_dirs or ())),
            tuple(map(str, compile_flags or ())),
        )
        symbol = f"{symbol_prefix}_{name}" if symbol_prefix else name
        file_name = object_file_name or self._free_file_name(symbol, ".ll" if inline else ".o")
        super().__init__(symbol, file_name, arg_types, link_with_mode="merge" if inline else None)
        if contract:
            contract.validate_types(self._arg_types)
            self.contract = contract
        self._instances.add(self)
        if (made := _made.get()) is not None:
            made.append(self)

    def _free_file_name(self, stem: str, suffix: str) -> str:
        rivals = (other for other in _made.get() or () if other.object_file_name == stem + suffix)
        if any(other.recipe != self.recipe for other in rivals):
            stem += "_" + content_key(repr(self.recipe))[:8]
        return stem + suffix

    def _declare(self, scope: Record) -> Any:
        scope.parent_module().module.kernels.append(self)
        return super()._declare(scope)

    def _identity(self) -> tuple[object, ...]:
        return *super()._identity(), self.source_name, tuple(self.recipe)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExternalFunction) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"ExternalFunction({self.name!r})"
