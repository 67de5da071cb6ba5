"""The error to catch for a design that does not compile. A run that fails raises it too."""

from typing import TYPE_CHECKING

from aie._absent import refusing
from tilewright.diagnostics import DesignError as IronCompileError

__all__ = ["IronCompileError"]

if not TYPE_CHECKING:
    __getattr__ = refusing(__name__)
