"""The IRON and MLIR-AIE Python API, provided by Tilewright."""

import os
import sys
from types import TracebackType

from tilewright.diagnostics import TilewrightError


def _report(kind: type[BaseException], error: BaseException, stack: TracebackType | None) -> None:
    """An uncaught error of ours already names the user's line, which a traceback would bury."""
    if isinstance(error, TilewrightError) and not os.environ.get("TILEWRIGHT_TRACEBACK"):
        print(error, file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, stack)


def _warn_of_second_provider() -> None:
    site_packages = (folder for folder in sys.path if folder.endswith("-packages"))
    if any(os.path.isdir(os.path.join(folder, "mlir_aie")) for folder in site_packages):
        import warnings

        warnings.warn(
            "both tilewright and mlir_aie provide the package 'aie', and tilewright's is in use; "
            "uninstall one of them",
            stacklevel=3,
        )


if sys.excepthook is sys.__excepthook__:
    sys.excepthook = _report
_warn_of_second_provider()
