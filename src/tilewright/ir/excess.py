"""Finds in the bare text what is past a limit: ops, constants, and the growth of aliases."""

from __future__ import annotations

import graphlib
import re
from itertools import islice, pairwise
from typing import NamedTuple

from tilewright import limits

TOO_MANY_ELEMENTS = f"a constant may have at most {limits.DENSE_ELEMENTS:,} elements"
TOO_MUCH_DATA = f"written out, this text's constants would take over {limits.EXPANSION >> 20} MiB"

_OP_NAME = r'(?:[a-z]++\.[\w.]++(?!\s*+=)|"[a-z]++\.[\w.]++"\()'
_NO_OP = r'[^a-z"/#!@%^]++|[\w#!@%^][\w$.-]*+|"(?:[^"\\\n]|\\.)*+"|//[^\n]*+|.'
_UP_TO_AN_OP = rf"(?:(?!{_OP_NAME})(?:{_NO_OP}))*+(?:({_OP_NAME})|\Z)"
_LIST = r"//[^\n]*+|dense<\s*+(\[[^>]*+)"
_NAME = r"[#!][\w$.-]++"
_DEFINITION = re.compile(rf"({_NAME})\s*+=")
_OP = re.compile(r"^[ \t]*+(?:%|\"?[a-z]++[. ])", re.MULTILINE)
_LONGEST = 1 << 22  # Characters that other aliases add to one.


class Excess(NamedTuple):
    message: str
    position: int


def excess_in(text: str) -> Excess | None:
    if text.count(".") > limits.OPS:
        beyond = next(islice(re.finditer(_UP_TO_AN_OP, text), limits.OPS, None), None)
        if beyond and beyond[1]:
            return Excess(f"a text may have at most {limits.OPS:,} ops", beyond.start(1))
    total = 0
    for found in re.finditer(_LIST, text) if text.count(",") >= limits.DENSE_ELEMENTS else ():
        count = text.count(",", *found.span(1)) + 1 if found.lastindex else 0
        if count > limits.DENSE_ELEMENTS:
            return Excess(TOO_MANY_ELEMENTS, found.start())
        if 4 * (total := total + count) > limits.EXPANSION:
            return Excess(TOO_MUCH_DATA, found.start())
    if (position := _runaway_alias(text)) is not None:
        return Excess("this alias stands for too much, or for itself", position)
    return None


def _runaway_alias(text: str) -> int | None:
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
