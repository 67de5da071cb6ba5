"""What a kernel sees before its first line, and the precompiled headers that make that quick."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from enum import Enum
from pathlib import Path

from tilewright import cache
from tilewright.kernels import toolchain
from tilewright.kernels.objects import KernelObject
from tilewright.kernels.toolchain import INCLUDE_DIR

_BEFORE_CXX20 = re.compile(r"-std=\w+\+\+[019]\w")
_FORMAT_1 = INCLUDE_DIR / "format1"


class Prelude(Enum):
    """Each is a header within `include`."""

    TYPES = "tilewright/machine.h"
    INTRINSICS = "tilewright/intrinsics.hpp"
    API = "tilewright/prelude.hpp"
    # An object of format 1 holds source that may use the insides of that release's headers.
    FORMAT_1 = "format1/tilewright/prelude.hpp"


def prelude_of(kernel: KernelObject) -> Prelude:
    if kernel.language == "c" or any(map(_BEFORE_CXX20.fullmatch, kernel.dialect)):
        return Prelude.TYPES
    if kernel.version == 1:
        return Prelude.FORMAT_1
    includes_api = any(name.startswith("aie_api/") for name in kernel.platform_headers)
    return Prelude.API if includes_api else Prelude.INTRINSICS


def _generated(arch: str) -> Path:
    def build(folder: Path) -> None:
        from tilewright.kernels.headers import write_headers

        write_headers(arch, folder)

    return cache.ensure_entry(
        "headers", cache.content_key(toolchain.build_key("kernels"), arch), build
    )


def search_flags(prelude: Prelude, arch: str) -> list[str]:
    """These go before the folders of all other system headers."""
    if prelude is Prelude.TYPES:
        return []
    return [f"-isystem{_FORMAT_1 if prelude is Prelude.FORMAT_1 else _generated(arch)}"]


def _precompile(header: Path, flags: Sequence[str], folder: Path) -> None:
    toolchain.check_zig(
        "clang", *flags, "-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates",
        "-x", "c++-header", header, "-w", "-o", "prelude.pch", cwd=folder,
    )  # fmt: skip


def include_flags(prelude: Prelude, arch: str, flags: Sequence[str] = ()) -> list[str]:
    """`flags` are all those that shape the meaning of source, and say where headers lie."""
    header = INCLUDE_DIR / prelude.value
    if prelude is Prelude.TYPES:
        return ["-include", str(header)]
    key = cache.content_key(toolchain.build_key("kernels"), str(header), *flags)
    what = "the intrinsics" if prelude is Prelude.INTRINSICS else "the AIE API"
    build = functools.partial(_precompile, header, flags)
    folder = cache.ensure_entry("prelude", key, build, set_up=f"{what} for {arch}")
    return ["-include-pch", str(folder / "prelude.pch")]
