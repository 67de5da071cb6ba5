"""A summary of all that a design function can see, to tell whether it must run again.

Equal snapshots mean an equal design. Whatever cannot be summarised safely has no snapshot, and
then the function simply runs on every call, which costs time but never gives a stale design.
"""

from __future__ import annotations

import argparse
import dis
import enum
import functools
import sys
import types
from collections.abc import Hashable, Iterable, Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

_PURE_PACKAGES = frozenset(
    "aie tilewright numpy ml_dtypes math cmath operator itertools functools collections typing "  # noqa: SIM905
    "enum dataclasses builtins sys os posixpath ntpath pathlib textwrap string re abc copy "
    "contextlib logging warnings __future__".split()
)
# The ways in which those packages reach outside: files, the environment, chance, reflection.
_IMPURE_NAMES = frozenset(
    "open input eval exec globals vars __import__ environ getenv getcwd cwd argv stdin modules "  # noqa: SIM905
    "random rand randn randint default_rng urandom load loadtxt genfromtxt fromfile memmap "
    "read_text read_bytes exists is_file isfile is_dir isdir listdir scandir iterdir glob rglob "
    "stat getsize getmtime popen system".split()
)
_ATOMS = (
    str,
    bytes,
    type(None),
    type(...),
    range,
    enum.Enum,
    PurePath,
    np.dtype,
    types.GenericAlias,
)
_MOST_ITEMS = 20_000


class _Opaque(Exception):
    pass


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _PURE_PACKAGES


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=1024)
def _names_used(code: types.CodeType) -> tuple[str, ...] | None:
    """Every global and attribute that the code names, or None if it can look outside."""
    names = {name for inner in _codes(code) for name in inner.co_names}
    steps = (step for inner in _codes(code) for step in dis.get_instructions(inner))
    imports = (step.argval for step in steps if step.opname == "IMPORT_NAME")
    return tuple(names) if all(map(_is_library, imports)) and not names & _IMPURE_NAMES else None


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, int] = {}
        self._budget = _MOST_ITEMS

    def each(self, values: Iterable[Any]) -> tuple[Hashable, ...]:
        return tuple(map(self.of, values))

    def of(self, value: Any) -> Hashable:
        kind = type(value)
        self._budget -= 1
        if self._budget < 0:
            raise _Opaque
        if kind is int or isinstance(value, _ATOMS):
            return kind, value
        if isinstance(value, int | float | complex | np.generic):  # Tells 0.0 from -0.0.
            return kind, repr(value)
        if kind in (tuple, list, set, frozenset):
            return kind, self.each(value)
        if kind in (dict, types.MappingProxyType):
            return kind, self.each(value), self.each(value.values())
        if kind is np.ndarray and not value.dtype.hasobject:
            return value.shape, value.dtype, value.tobytes()
        if kind is types.ModuleType:
            if not _is_library(value.__name__):
                raise _Opaque
            return value.__name__
        if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType | np.ufunc):
            return self._definition(value)
        return self._instance(value)

    def _definition(self, value: Any) -> Hashable:
        """A function or a class."""
        if _is_library(getattr(value, "__module__", "numpy")) and "<locals>" not in repr(value):
            if value.__name__ in _IMPURE_NAMES:
                raise _Opaque
            return value  # type: ignore[no-any-return]
        if id(value) in self._seen:
            return self._seen[id(value)]
        self._seen[id(value)] = len(self._seen)
        if isinstance(value, type):
            members = (v for name, v in vars(value).items() if name[:2] != "__" or callable(v))
            return value, self.each(value.__bases__), self.each(members)
        names = _names_used(value.__code__) if isinstance(value, types.FunctionType) else None
        if names is None:
            raise _Opaque
        scope = value.__globals__
        reached = [scope[name] for name in names if name in scope]
        reached += [cell.cell_contents for cell in value.__closure__ or ()]
        own = (value.__defaults__, value.__kwdefaults__, vars(value))
        return value.__code__, value.__code__.co_filename, self.each(reached), self.each(own)

    def _instance(self, value: Any) -> Hashable:
        kind = type(value)
        if hasattr(kind, "_identity"):  # Ours, which know what of their state shapes a design.
            return kind, self.each(value._identity())
        if kind is functools.partial:
            return self.each((value.func, value.args, value.keywords))
        if kind is types.MethodType:
            return self.each((value.__func__, value.__self__))
        if kind in (staticmethod, classmethod, property):
            return self.of(value.fget if kind is property else value.__func__)
        if kind.__module__ == "typing" or kind.__name__ == "_tuplegetter":
            return value  # type: ignore[no-any-return]
        plain = kind in (argparse.Namespace, types.SimpleNamespace)
        bases = kind.__mro__[:-1]
        if not plain and any(
            b.__module__.partition(".")[0] in sys.stdlib_module_names for b in bases
        ):
            raise _Opaque  # It has state that `vars` does not show.
        if not hasattr(value, "__dict__") or hasattr(kind, "__slots__"):
            raise _Opaque
        return kind if plain else self.of(kind), self.of(vars(value))


def snapshot(*values: Any) -> Hashable | None:
    try:
        return _Walk().each(values)
    except (_Opaque, RecursionError, ValueError):  # The last is a closure not yet filled.
        return None
