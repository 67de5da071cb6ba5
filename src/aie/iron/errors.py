"""Where `aie.helpers.errors` first was."""

from aie.helpers.errors import IronCompileError

__all__ = ["IronCompileError"]
