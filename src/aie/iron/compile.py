"""Compiling designs ahead of time."""

from aie._absent import refusing
from aie.utils.compile import compile_cxx_core_function, compile_mlir_module
from aie.utils.compile.jit import (
    CompilableDesign,
    CompileTime,
    In,
    InOut,
    Out,
    compile_context,
    compileconfig,
    get_compile_arg,
)

__all__ = [
    "CompilableDesign",
    "CompileTime",
    "In",
    "InOut",
    "Out",
    "compile_context",
    "compile_cxx_core_function",
    "compile_mlir_module",
    "compileconfig",
    "get_compile_arg",
]

__getattr__ = refusing(__name__)
