"""The C++ that is generated from a core's table of builtins."""

from __future__ import annotations

from pathlib import Path

from tilewright.isa.builtins import builtins_of
from tilewright.kernels.headers import builtins, intrinsics, products


def write_headers(arch: str, folder: Path) -> None:
    """The `.inc` files of `tilewright/intrinsics.hpp`."""
    table = builtins_of(arch)
    overloads = [*intrinsics.declarations(table), *products.declarations(arch, table)]
    files = {
        "core.inc": builtins.constants(table),
        "builtins.inc": builtins.declarations(table),
        "intrinsics.inc": ["TW_BEGIN_INLINE", *overloads, "TW_END_INLINE"],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join([*lines, ""]), "utf-8")
