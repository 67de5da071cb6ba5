"""Names that a package offers, but imports only when a program first asks for one."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any


def on_first_use(
    module: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of `module`. `homes` has each home's names, with spaces.

    A name that is the last part of its home stands for that module itself.
    """
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def find(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module '{module}' has no attribute '{name}'")
        home = importlib.import_module(home_of[name])
        found = home if home_of[name].endswith(f".{name}") else getattr(home, name)
        setattr(sys.modules[module], name, found)
        return found

    return find, lambda: sorted({*vars(sys.modules[module]), *home_of})
