"""The IRON and MLIR-AIE Python API, provided by Tilewright."""

import os
import sys

from aie._absent import AbsentModules


def _warn_of_second_provider() -> None:
    site_packages = (folder for folder in sys.path if folder.endswith("-packages"))
    if any(os.path.isdir(os.path.join(folder, "mlir_aie")) for folder in site_packages):
        import warnings

        warnings.warn(
            "both tilewright and mlir_aie provide the package 'aie', and tilewright's is in use; "
            "`python -m tilewright doctor` says how to mend that",
            stacklevel=3,
        )


_warn_of_second_provider()
sys.meta_path.append(AbsentModules)
