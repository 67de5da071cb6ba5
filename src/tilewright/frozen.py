"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, and that was a quarter of the time of
a script whose design is in the cache. Here only `__init__` is compiled. It is the type checker that
keeps the fields from being assigned.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

_Class = TypeVar("_Class", bound=type)


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _define(cls: Any, slots: bool) -> Any:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` makes one, at as much cost again.
    cls = dataclass(cls, eq=False, repr=False, slots=slots)
    names = [each.name for each in fields(cls) if each.compare]
    key = attrgetter(*names or ["__class__.__name__"])

    def equals(self: Any, other: object) -> Any:
        return key(self) == key(other) if type(other) is type(self) else NotImplemented

    methods = {"__eq__": equals, "__hash__": lambda self: hash(key(self)), "__repr__": _repr}
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


@overload
def frozen(cls: _Class, /) -> _Class: ...
@overload
def frozen(*, slots: bool) -> Callable[[_Class], _Class]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type | None = None, /, *, slots: bool = False) -> Any:
    """Instances are equal if their class and their fields are."""
    return _define(cls, slots) if cls else lambda later: _define(later, slots)
