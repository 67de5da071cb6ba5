"""Estimates the cycles that our code generator's version of a function would take on a core.

`operations` finds the core's instructions behind the host's, `schedule` times a list of them, and
`stretches` puts those times on the function's calls and branches.
"""

from tilewright.hostcode.cycles.stretches import Cost, estimate

__all__ = ["Cost", "estimate"]
