"""Finds the loops whose 64-bit counter never leaves its low word.

A core's body counts in 64 bits, and only a test of 32 bits can become a hardware loop.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from tilewright.llvmir import reader

_LOCAL = f"%{reader.NAME}"
_BRANCH = re.compile(rf"br i1 ({_LOCAL}), label ({_LOCAL}), label (?!\2$)({_LOCAL})$")
_TEST = re.compile(rf"icmp (?:samesign )?(eq|ne|[su]lt) i64 ({_LOCAL}), (\d+|{_LOCAL})$")
_EXTENSION = re.compile(r"([sz])ext (nneg )?i32 ")
_STEP = re.compile(rf"add [a-z ]*i64 ({_LOCAL}), ([1-9]\d*)$")
_INCOMING = re.compile(rf"\[ (\S+), ({_LOCAL}) \]")


def _stays_short(
    latch: str,
    branch: re.Match[str],
    texts: Mapping[str | None, str],
    homes: Mapping[str | None, str],
) -> bool:
    if not (test := _TEST.match(texts.get(branch[1], ""))):
        return False
    relation, tested, bound = test[1], test[2], test[3]
    ahead = _STEP.match(texts.get(tested, ""))
    counter = ahead[1] if ahead else tested
    starts = {label: value for value, label in _INCOMING.findall(texts.get(counter, ""))}
    step = _STEP.match(texts.get(starts.pop(latch, ""), ""))
    if not step or step[1] != counter or not all(map(str.isdigit, starts.values())):
        return False
    if homes[counter] != branch[3 if relation == "eq" else 2]:
        return False  # The loop does not end at the bound.
    by, firsts = int(step[2]), [int(n) + int(ahead[2] if ahead else 0) for n in starts.values()]
    if max(firsts, default=0) + by >= 1 << 31:
        return False
    if not bound.isdigit():
        extension = _EXTENSION.match(texts.get(bound, ""))
        misread = {"slt": ("z", None), "ult": ("s", None)}.get(relation)
        return by == 1 and extension is not None and extension.groups() != misread
    hits_bound = all(int(bound) in range(first, int(bound) + 1, by) for first in firsts)
    return int(bound) + by < 1 << 31 and (hits_bound or relation.endswith("lt"))


def short_tests(function: reader.Function) -> set[str]:
    """The names of the tests that end such loops."""
    texts = {each.result: each.text for each in function.instructions()}
    homes = {each.result: block.label for block in function.blocks for each in block.instructions}
    branches = ((b.label, _BRANCH.match(b.instructions[-1].text)) for b in function.blocks)
    return {end[1] for label, end in branches if end and _stays_short(label, end, texts, homes)}
