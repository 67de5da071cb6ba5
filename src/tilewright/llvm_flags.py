"""Command lines as LLVM's tools read them: one dash or two, and values after `=` or a space."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tilewright.diagnostics import InputError


class Flag(NamedTuple):
    name: str
    value: str | None


def split_flags(argv: Iterable[str], takes_value: Mapping[str, bool]) -> Iterator[Flag | str]:
    """Each flag named in `takes_value`, and every other word as it is."""
    words = iter(argv)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if not (word.startswith("-") and name in takes_value):
            yield word
        elif equals or not takes_value[name]:
            yield Flag(name, value if equals else None)
        elif (following := next(words, None)) is None:
            raise InputError(f"'{word}' needs a value")
        else:
            yield Flag(name, following)
