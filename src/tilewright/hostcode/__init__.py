"""Core code that runs natively on this computer: compiling, checking, linking and loading it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from tilewright.hostcode.faults import Fault, explain, read_place
from tilewright.hostcode.image import Image, is_image
from tilewright.hostcode.loader import Loader
from tilewright.hostcode.objects import KernelObject, read_objects
from tilewright.hostcode.sources import StrPath, gather
from tilewright.hostcode.toolchain import INCLUDE_DIR, shared_library

__all__ = [
    "INCLUDE_DIR",
    "Fault",
    "Image",
    "KernelObject",
    "Loader",
    "compile_kernel",
    "explain",
    "is_image",
    "read_objects",
    "read_place",
    "shared_library",
]


def compile_kernel(
    source: StrPath | None = None,
    *,
    text: str | None = None,
    name: str = "kernel.cc",
    arch: str,
    include_dirs: Iterable[StrPath] = (),
    flags: Iterable[str] = (),
    symbol_prefix: str | None = None,
) -> KernelObject:
    """The object for a C++ file or text. What does not compile is a DesignError at its line."""
    from tilewright.hostcode.frontend import compile_unit

    kernel = gather(
        source, text=text, name=name, arch=arch, include_dirs=include_dirs, flags=flags,
        symbol_prefix=symbol_prefix,
    )  # fmt: skip
    if os.environ.get("TILEWRIGHT_BACKEND") != "peano":  # Peano has intrinsics that we lack.
        compile_unit(kernel)
    return kernel
