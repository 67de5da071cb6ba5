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
from collections.abc import Callable, Collection, Hashable, Iterator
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
_PLAIN = frozenset((int, bool, str, bytes, type(None), type(...), range))
_ATOMS = (enum.Enum, PurePath, np.dtype, types.GenericAlias)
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


@functools.lru_cache(maxsize=4096)
def _is_fixed(definition: Any) -> bool:
    """Whether a function or class belongs to a library, so that it stands for itself."""
    if not _is_library(getattr(definition, "__module__", "numpy")) or "<locals>" in repr(
        definition
    ):
        return False
    if definition.__name__ in _IMPURE_NAMES:
        raise _Opaque
    return True


class _Walk:
    """Lists each value's type and then its parts, so that unequal values give unequal lists."""

    def __init__(self) -> None:
        self.items: list[Hashable] = []
        self._seen: dict[int, int] = {}

    def each(self, values: Collection[Any]) -> None:
        items = self.items
        items.append(len(values))
        if len(items) + len(values) > _MOST_ITEMS:
            raise _Opaque
        for value in values:
            kind: Any = type(value)
            if kind in _PLAIN:
                items += kind, value
            else:
                items.append(kind)
                _visitor(kind)(self, value)

    def atom(self, value: Any) -> None:
        self.items.append(value)

    def number(self, value: Any) -> None:
        self.items.append(repr(value))  # Tells 0.0 from -0.0.

    def mapping(self, value: Any) -> None:
        self.each([*value, *value.values()])

    def array(self, value: Any) -> None:
        if value.dtype.hasobject:
            raise _Opaque
        self.items += value.shape, value.dtype, value.tobytes()

    def module(self, value: Any) -> None:
        if not _is_library(value.__name__):
            raise _Opaque
        self.items.append(value)

    def _is_new(self, definition: Any) -> bool:
        if _is_fixed(definition):
            self.items.append(definition)
            return False
        count = len(self._seen)
        self.items.append(self._seen.setdefault(id(definition), count))
        return len(self._seen) > count

    def class_(self, value: type) -> None:
        if self._is_new(value):
            members = (v for name, v in vars(value).items() if name[:2] != "__" or callable(v))
            self.each([value.__name__, *value.__bases__, *members])

    def function(self, value: Any) -> None:
        if not self._is_new(value):
            return
        names = _names_used(value.__code__) if isinstance(value, types.FunctionType) else None
        if names is None:
            raise _Opaque
        scope = value.__globals__
        self.items += value.__code__, value.__code__.co_filename
        reached = [scope[name] for name in names if name in scope]
        reached += [cell.cell_contents for cell in value.__closure__ or ()]
        self.each([*reached, value.__defaults__, value.__kwdefaults__, vars(value) or None])

    def instance(self, value: Any) -> None:
        self.each([type(value), vars(value)])

    def refuse(self, value: Any) -> None:
        raise _Opaque


def _parts(*names: str) -> _Visitor:
    return lambda walk, value: walk.each([getattr(value, name) for name in names])


_Visitor = Callable[[_Walk, Any], None]
_EXACT: dict[type, _Visitor] = {
    **dict.fromkeys((tuple, list, set, frozenset), _Walk.each),
    **dict.fromkeys((dict, types.MappingProxyType), _Walk.mapping),
    **dict.fromkeys((types.FunctionType, types.BuiltinFunctionType, np.ufunc), _Walk.function),
    **dict.fromkeys((argparse.Namespace, types.SimpleNamespace), _parts("__dict__")),
    **dict.fromkeys((staticmethod, classmethod), _parts("__func__")),
    np.ndarray: _Walk.array,
    types.ModuleType: _Walk.module,
    types.MethodType: _parts("__func__", "__self__"),
    functools.partial: _parts("func", "args", "keywords"),
    property: _parts("fget"),
}


@functools.lru_cache(maxsize=1024)
def _visitor(kind: type) -> _Visitor:
    if kind in _EXACT:
        return _EXACT[kind]
    if issubclass(kind, _ATOMS) or kind.__module__ == "typing":
        return _Walk.atom
    if issubclass(kind, float | complex | np.generic):
        return _Walk.number
    if issubclass(kind, type):
        return _Walk.class_
    if hasattr(kind, "_identity"):  # Ours, which know what of their state shapes a design.
        return lambda walk, value: walk.each(value._identity())
    # Only a plain Python object shows all of its state in `vars`.
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__[:-1]}
    is_plain = not packages & sys.stdlib_module_names and kind.__basicsize__ == _Walk.__basicsize__
    return _Walk.instance if is_plain and kind.__dictoffset__ else _Walk.refuse


def snapshot(*values: Any) -> Hashable | None:
    walk = _Walk()
    try:
        walk.each(values)
    except (_Opaque, RecursionError, ValueError):  # The last is a closure not yet filled.
        return None
    return tuple(walk.items)
