"""Where AMD's compiler is installed, and the flags with which it compiles a kernel."""

from __future__ import annotations

import importlib.util
import shutil
from pathlib import Path

from tilewright.settings import Settings

KERNEL_FLAGS = (
    "-O2", "-DNDEBUG", "-D__AIE_API_AIE_ADF_HPP__", "-Wno-parentheses", "-Wno-attributes",
    "-Wno-macro-redefined", "-Wno-empty-body", "-Wno-missing-template-arg-list-after-template-kw",
)  # fmt: skip


def find_peano(settings: Settings) -> Path | None:
    """`PEANO_INSTALL_DIR`, or else the `llvm-aie` wheel."""
    folders = [settings.peano_dir]
    if wheel := importlib.util.find_spec("llvm-aie"):
        folders += wheel.submodule_search_locations or ()
    homes = (Path(folder).absolute() for folder in folders if folder)
    return next((home for home in homes if shutil.which("llc", path=home / "bin")), None)
