"""A summary of all that a design function can see, to tell whether it must run again.

Equal snapshots mean an equal design. Whatever cannot be summarised safely has no snapshot, and
then the function simply runs on every call, which costs time but never gives a stale design.
"""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import sys
import types
from collections.abc import Callable, Collection, Hashable, Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

from aie.utils.compile.jit import purity

_PLAIN = frozenset((int, bool, str, bytes, type(None), type(...), range))
_ATOMS = (PurePath, np.dtype, types.GenericAlias)
_METHODS = (staticmethod, classmethod, property)
_TUPLE_METHODS = (
    "__new__",
    "_make",
    "_replace",
    "_asdict",
    "__repr__",
    "__getnewargs__",
    "__replace__",
)
_MOST_ITEMS = 20_000


class _Opaque(Exception):
    pass


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=1024)
def _references(code: types.CodeType) -> tuple[tuple[str, ...], ...] | None:
    """What the code takes from outside: where from, a name, and the attributes read right after.

    None if it may reach what cannot be followed.
    """
    found: list[list[str]] = []
    for inner in _codes(code):
        chain: list[str] = []
        module = previous = ""
        for step in dis.get_instructions(inner):
            action, name = step.opname, step.argval
            if action in ("EXTENDED_ARG", "PUSH_NULL"):
                continue
            if previous == "IMPORT_NAME" and action != "IMPORT_FROM":
                return None
            if action in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
                if not purity.is_pure_attribute(name):
                    return None
                chain.append(name)
            elif action in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
                found.append(chain := ["global", name])
            elif action.startswith("LOAD") and "DEREF" in action and name in code.co_freevars:
                found.append(chain := ["cell", name])
            elif action == "IMPORT_FROM":
                found.append(["import", module, name])
            else:
                chain, module = [], name if action == "IMPORT_NAME" else module
            previous = action
    return tuple(dict.fromkeys(map(tuple, found)))


def _reached(function: Any, references: tuple[tuple[str, ...], ...]) -> Iterator[Any]:
    """A module is followed to the one attribute that the code names."""
    scope, cells = function.__globals__, function.__code__.co_freevars
    for reference in references:
        place, name, step = reference[0], reference[1], 2
        if place == "global":
            value = scope[name] if name in scope else getattr(builtins, name)
        elif place == "cell":
            value = function.__closure__[cells.index(name)].cell_contents
        else:
            value = sys.modules[name]
        while type(value) is types.ModuleType:
            value, step = getattr(value, reference[step]), step + 1
        yield value


@functools.lru_cache(maxsize=4096)
def _is_fixed(definition: Any) -> bool:
    """Whether a function or class belongs to a library, so that it stands for itself."""
    if purity.is_pure(definition):
        return True
    is_python = isinstance(definition, types.FunctionType | type)
    if purity.is_library(purity.module_of(definition)) or not is_python:
        if "<locals>" not in getattr(definition, "__qualname__", ""):
            raise _Opaque
    return False


def _members(kind: type) -> Iterator[Any]:
    """What a class's author gave it, without the machinery of enumerations and named tuples."""
    own = dict(vars(kind))
    if issubclass(kind, enum.Enum):
        yield kind.__members__
        books = [name for name in own if name[0] == name[-1] == "_" != name[1:2]]
        own = {
            name: own[name] for name in own if name not in (*kind.__members__, *books, "__new__")
        }
    elif issubclass(kind, tuple) and "_fields" in own:
        own = {name: own[name] for name in own if name not in (*own["_fields"], *_TUPLE_METHODS)}
    for name, member in own.items():
        if name[:2] != "__" or callable(member) or isinstance(member, _METHODS):
            yield member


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

    def member(self, value: enum.Enum) -> None:
        own = [field for name, field in vars(value).items() if name[0] != "_"]
        self.each([type(value), value.name, value.value, *own])

    def _is_new(self, definition: Any) -> bool:
        if _is_fixed(definition):
            self.items.append(definition)
            return False
        count = len(self._seen)
        self.items.append(self._seen.setdefault(id(definition), count))
        return len(self._seen) > count

    def class_(self, value: type) -> None:
        if self._is_new(value):
            self.each([value.__name__, type(value), *value.__bases__, *_members(value)])

    def function(self, value: Any) -> None:
        if not self._is_new(value):
            return
        if (references := _references(value.__code__)) is None:
            raise _Opaque
        self.items += value.__code__, value.__code__.co_filename
        reached = _reached(value, references)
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
    **dict.fromkeys((staticmethod, classmethod), _parts("__func__")),
    types.SimpleNamespace: _parts("__dict__"),
    np.ndarray: _Walk.array,
    type(np.sum): _Walk.function,
    types.MethodType: _parts("__func__", "__self__"),
    functools.partial: _parts("func", "args", "keywords"),
    property: _parts("fget", "fset"),
}


@functools.lru_cache(maxsize=1024)
def _visitor(kind: type) -> _Visitor:
    if kind in _EXACT:
        return _EXACT[kind]
    if kind is getattr(sys.modules.get("argparse"), "Namespace", None):
        return _parts("__dict__")
    is_library = purity.is_library(kind.__module__)
    if issubclass(kind, enum.Enum):
        return _Walk.atom if is_library else _Walk.member
    if is_library and (issubclass(kind, _ATOMS) or kind.__module__ == "typing"):
        return _Walk.atom
    if is_library and issubclass(kind, float | complex | np.generic):
        return _Walk.number
    if issubclass(kind, type):
        return _Walk.class_
    if issubclass(kind, tuple) and not kind.__dictoffset__ and hasattr(kind, "_fields"):
        return lambda walk, value: walk.each([type(value), *value])
    if is_library and hasattr(kind, "_identity"):  # Ours know what of them shapes a design.
        return lambda walk, value: walk.each(value._identity())
    # Only a plain Python object shows all of its state in `vars`.
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__[:-1]}
    is_plain = not packages & sys.stdlib_module_names and kind.__basicsize__ == _Walk.__basicsize__
    return _Walk.instance if is_plain and kind.__dictoffset__ else _Walk.refuse


def snapshot(*values: Any) -> Hashable | None:
    walk = _Walk()
    try:
        walk.each(values)
    except (_Opaque, RecursionError, ValueError, LookupError, AttributeError):  # An unbound name.
        return None
    return tuple(walk.items)
