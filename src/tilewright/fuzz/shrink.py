"""Cuts a failing case down for as long as it keeps failing in the same way."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from tilewright.fuzz.cases import STATEMENT, Case, Node, fill

Edit = tuple[tuple[int, ...], Node]

#: So many candidates share the start-up of the compilers.
_BATCH = 12


def _edits(code: Node) -> Iterator[Edit]:
    """Statements before expressions, and the largest of each first."""
    nodes = sorted(code.walk(), key=lambda each: (each[1].kind != STATEMENT, -len(each[1].text())))
    for path, node in nodes:
        children = [part for part in node.parts if isinstance(part, Node)]
        if node.kind == STATEMENT:
            yield path, Node()
            yield from ((path, block) for block in children[1:] if node.is_choice)
        elif node.kind:
            simpler = [child for child in children if child.kind == node.kind]
            simpler.append(fill(f"({node.kind})1", kind=node.kind))
            yield from ((path, each) for each in simpler if len(each.text()) < len(node.text()))


def _applied(case: Case, edits: list[Edit]) -> Case:
    """Of edits within one another, the first counts."""
    code = case.code
    done: list[tuple[int, ...]] = []
    for path, new in edits:
        if not any(path[: len(other)] == other[: len(path)] for other in done):
            code = code.replaced(path, new)
            done.append(path)
    return replace(case, code=code)


def shrink(case: Case, fail: Callable[[list[Case]], list[bool]], seconds: float) -> Case:
    """`fail` says which of some cases still show the fault."""
    deadline = time.monotonic() + seconds
    tried: set[tuple[tuple[int, ...], str]] = set()
    has_shrunk = False
    while time.monotonic() < deadline:
        edits, source = [], case.source()
        for path, new in _edits(case.code):
            if (path, new.text()) not in tried:
                tried.add((path, new.text()))
                edits += [(path, new)] * (_applied(case, [(path, new)]).source() != source)
            if len(edits) == _BATCH:
                break
        if not edits and not has_shrunk:
            break
        if not edits:  # What was needed before may be spare by now.
            tried, has_shrunk = set(), False
            continue
        verdicts = fail([_applied(case, [edit]) for edit in edits])
        if good := [edit for edit, fails in zip(edits, verdicts, strict=True) if fails]:
            together = _applied(case, good)
            if len(good) > 1 and not fail([together])[0]:
                tried -= {(path, new.text()) for path, new in good[1:]}
                together = _applied(case, good[:1])
            case, has_shrunk = together, True
    return case
