"""The pipeline from a module to the files that an NPU runs."""

from tilewright.compiler.build import Build, compile_module
from tilewright.compiler.options import Options

__all__ = ["Build", "Options", "compile_module"]
