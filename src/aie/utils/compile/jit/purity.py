"""Which functions and classes of libraries are known to depend on their arguments alone.

This lists what is allowed. Anything that it lacks makes a design function run on every call.
"""

from __future__ import annotations

import sys
from pathlib import Path, PurePath
from typing import Any

import numpy as np

_PURE_MODULES = """math cmath itertools functools _functools collections typing enum dataclasses abc
    copy textwrap string re contextlib ml_dtypes aie.dialects aie.extras aie.helpers aie.ir aie.iron
    aie.utils.config aie.utils.compile.jit.context aie.utils.compile.jit.markers aie.utils.jit
    aie.utils.callabledesign aie.utils.trace.config aie.utils.trace.events aie.utils.trace.setup"""
_PATHS = "join dirname basename splitext split normpath abspath"
_PURE_NAMES = {
    "builtins": """abs all any bin bool bytearray bytes callable chr classmethod complex dict divmod
        enumerate filter float format frozenset hex int isinstance issubclass iter len list map max
        min next object oct ord pow print property range repr reversed round set slice sorted
        staticmethod str sum super tuple type zip""",
    "numpy": """all amax amin any arange argmax argmin argsort array array_equal asarray
        ascontiguousarray broadcast_to clip concatenate cumprod cumsum dot dtype expand_dims eye
        finfo flip frombuffer full full_like hstack iinfo isscalar issubdtype linspace max mean min
        ndarray ndim ndindex ones ones_like outer pad prod ravel repeat reshape roll round shape
        size sort squeeze stack sum swapaxes tile transpose vstack where zeros zeros_like""",
    "_operator": """add sub mul truediv floordiv mod neg and_ or_ xor invert lshift rshift lt le eq
        ne ge gt index itemgetter""",
    "posixpath": _PATHS,
    "ntpath": _PATHS,
    "pathlib": "Path PurePath",
    "argparse": "Namespace",
    "types": "SimpleNamespace",
    "aie": "get_current_device resolve_target_arch",
}
_LIBRARIES = sys.stdlib_module_names | {"numpy", "ml_dtypes", "aie"}
# A path's own methods work on its text. Those that `Path` adds look at the disk, or change it.
_DISK_METHODS = set(dir(Path)) - set(dir(PurePath)) - {"absolute", "replace", "copy"}
_PLAIN_DUNDERS = ("__name__", "__init__", "__doc__")


def module_of(definition: Any) -> str:
    """`functools.wraps` copies a function's `__module__`, but not its globals."""
    own = getattr(definition, "__globals__", {}).get("__name__")
    return own or getattr(definition, "__module__", None) or "builtins"


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def is_pure(definition: Any) -> bool:
    if isinstance(definition, np.ufunc):
        return getattr(np, definition.__name__, None) is definition
    module = module_of(definition)
    if isinstance(definition, type) and issubclass(definition, np.generic | BaseException):
        return is_library(module)
    if "." in definition.__qualname__ and not isinstance(definition, type):
        return False  # A closure or a bound method has state.
    names = _PURE_NAMES.get(module.partition(".")[0], "").split()
    pure_module = any(f"{module}.".startswith(f"{name}.") for name in _PURE_MODULES.split())
    return definition.__name__ in names or pure_module


def is_pure_attribute(name: str) -> bool:
    """Whether reading it from a value that can be summarised gives another such value."""
    if name.startswith("__") and name.endswith("__"):
        return name in _PLAIN_DUNDERS
    return name not in _DISK_METHODS
