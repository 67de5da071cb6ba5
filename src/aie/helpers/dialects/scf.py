"""Loops and branches that run on the device."""

from aie.dialects.scf import else_, if_, yield_
from aie.dialects.scf import for_ as _for

__all__ = ["_for", "else_", "if_", "yield_"]
