"""Compiling modules and kernels."""

from __future__ import annotations

from typing import Any

from aie.utils.compile.utils import (
    compile_cxx_core_function,
    compile_external_kernel,
    compile_mlir_module,
    resolve_target_arch,
)
from tilewright.cache import cache_home

__all__ = [
    "compile_cxx_core_function",
    "compile_external_kernel",
    "compile_mlir_module",
    "resolve_target_arch",
]


def __getattr__(name: str) -> Any:
    if name == "NPU_CACHE_HOME":
        return cache_home().parent
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
