"""Designs that compile and run when called."""

from aie.utils.callabledesign import CallableDesign
from aie.utils.jit import jit

__all__ = ["CallableDesign", "jit"]
