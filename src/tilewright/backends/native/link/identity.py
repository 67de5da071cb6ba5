"""What decides a definition's machine code, so that the cache knows it again in an edited file."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple, TypeVar

from tilewright import llvmir
from tilewright.backends.native.legalize.module import Module
from tilewright.diagnostics import Location

Item = TypeVar("Item", bound=Hashable)

_NUMBERED = re.compile(r'"[^"]*"|!(\d+)|#\d+')


class Identity(NamedTuple):
    """The generator only compares `locations` and hands them on, so `text` has their numbers."""

    text: str
    locations: list[Location | None]


def _number(known: dict[Item, int], item: Item) -> int:
    return known.setdefault(item, len(known))


def identity_of(module: Module, name: str) -> Identity:
    """The definition's text, with the module's answers about each node in place of its number."""
    source = module.definitions[name]
    if isinstance(source, llvmir.Variable) and source.kind == "alias":
        source = module.alias_target(source)
    nodes: dict[int, int] = {}
    places: dict[Hashable, int] = {}
    locations: dict[Location | None, int] = {None: 0}

    def described(found: re.Match[str]) -> str:
        if not found[1]:  # The generator reads no group of attributes.
            return found[0] if found[0][0] == '"' else "#"
        node = int(found[1])
        if module.kind_of(node) == "DILocation":
            where = _number(locations, module.location(node))
            return f"!at({where}, {_number(places, module.place(node))})"
        members = [_number(nodes, member) for member in sorted(module.members(node))]
        return f"!({members}, {module.least_iterations(node)})"

    printer = llvmir.Printer()
    if isinstance(source, llvmir.Variable):
        text = printer.variable(source)
    else:
        text = f"{_number(locations, module.definition(source))} {printer.function(source)}"
    text = _NUMBERED.sub(described, text)
    return Identity("\n".join([name, text, *module.types_in(text)]), list(locations))
