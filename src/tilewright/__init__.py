"""The Ryzen AI NPU toolchain in Python, with a simulated NPU built in.

Programs use the `aie` package and the commands. What is importable from here directly is the
whole of Tilewright's own public API; its subpackages are internal and may change.
"""

import importlib
from typing import Any

from tilewright.delivery import collect_findings
from tilewright.diagnostics import DesignError, Diagnostic, InputError, TilewrightError
from tilewright.settings import configured

__all__ = [
    "DesignError",
    "Diagnostic",
    "InputError",
    "TilewrightError",
    "__version__",
    "capture",
    "collect_findings",
    "configured",
    "load_core",
    "run_kernel",
    "tune",
]

__version__ = "0.1.0"

# These bring in NumPy and the compiler, which most commands do without.
_ON_FIRST_USE = {
    "capture": "workbench.capturing",
    "load_core": "workbench.stepping",
    "run_kernel": "workbench.kernels",
    "tune": "tuning.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'tilewright' has no attribute '{name}'")
    return getattr(importlib.import_module(f"tilewright.{_ON_FIRST_USE[name]}"), name)
