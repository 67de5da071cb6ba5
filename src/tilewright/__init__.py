"""The Ryzen AI NPU toolchain in Python, with a simulated NPU built in.

Programs use the `aie` package and the commands. What is importable from here directly is the
whole of Tilewright's own public API; its subpackages are internal and may change.
"""

from tilewright.delivery import collect_findings
from tilewright.diagnostics import DesignError, Diagnostic, InputError, TilewrightError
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
