"""Design functions as things to specialise and compile."""

from aie.utils.compile.jit.compilabledesign import CompilableDesign
from aie.utils.compile.jit.compileconfig import compileconfig
from aie.utils.compile.jit.context import compile_context, get_compile_arg
from aie.utils.compile.jit.markers import CompileTime, In, InOut, Out

__all__ = [
    "CompilableDesign",
    "CompileTime",
    "In",
    "InOut",
    "Out",
    "compile_context",
    "compileconfig",
    "get_compile_arg",
]
