"""The Ryzen AI NPU toolchain in Python, with a simulated NPU built in.

Programs use the `aie` package and the commands. What is importable from here directly is the
whole of Tilewright's own public API; its subpackages are internal and may change.
"""

from typing import TYPE_CHECKING, Any

from tilewright.diagnostics import DesignError, Diagnostic, InputError, TilewrightError

if TYPE_CHECKING:
    from tilewright.report import collect_findings

from tilewright.settings import configured

__all__ = [
    "DesignError",
    "Diagnostic",
    "InputError",
    "TilewrightError",
    "__version__",
    "collect_findings",
    "configured",
]

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name == "collect_findings":
        from tilewright import report

        return report.collect_findings
    raise AttributeError(f"module 'tilewright' has no attribute '{name}'")
