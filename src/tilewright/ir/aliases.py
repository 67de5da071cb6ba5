"""Finds aliases that would grow beyond all bounds when written out, as forty lines can."""

from __future__ import annotations

import graphlib
import re
from itertools import pairwise

from tilewright import limits

_NAME = r"[#!][\w$.-]++"
_DEFINITION = re.compile(rf"({_NAME})\s*+=")
_OP = re.compile(r"^[ \t]*+(?:%|\"?[a-z]++[. ])", re.MULTILINE)
_LONGEST = 1 << 22  # Characters that other aliases add to one.


def runaway_alias(text: str) -> int | None:
    """Where the first alias is defined that is too long, too deep or circular."""
    places: dict[str, int] = {}
    lengths: dict[str, int] = {}
    uses: dict[str, list[str]] = {}
    definitions = list(_DEFINITION.finditer(text))
    for found, following in pairwise([*definitions, None]):
        assert found is not None
        end = following.start() if following else len(text)
        if op := _OP.search(text, found.end(), end):
            end = op.start()
        places[found[1]], lengths[found[1]] = found.start(), end - found.end()
        uses[found[1]] = re.findall(_NAME, text[found.end() : end])
    depths: dict[str, int] = {}
    try:
        order = list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as cycle:
        return places[cycle.args[1][0]]
    for name in filter(places.__contains__, order):
        added = sum(lengths.get(used, 0) for used in uses[name])
        lengths[name] += added
        depths[name] = 1 + max((depths.get(used, 0) for used in uses[name]), default=0)
        if added > _LONGEST or depths[name] > limits.NESTING:
            return places[name]
    return None
