"""What a program has changed in a module that was parsed."""

from __future__ import annotations

from typing import Any, NamedTuple

from aie.ir._graph import Block, Record, Value


class Origin(NamedTuple):
    """A parsed op's record as it first was, with what its fields do not show."""

    fields: dict[str, Any]
    own: dict[str, Any]
    contents: list[object]
    operands: tuple[Value | None, ...]
    successors: tuple[Block, ...]


def _contents(op: Record) -> list[object]:
    blocks = [block for region in op.regions for block in region.blocks]
    values = [*op.results, *(value for block in blocks for value in block.arguments)]
    inner = (each for block in blocks for each in block.operations)
    return [op.location, *blocks, *inner, *values, *(value.type for value in values)]


def note_origin(op: Record, operands: Any = (), successors: Any = ()) -> None:
    own = vars(op)
    own["origin"] = None
    own["origin"] = Origin(dict(op.attributes), dict(own), _contents(op), operands, successors)


def changed_fields(op: Record) -> dict[str, Any]:
    """A removed field is None. Setting `op.name_of_field` counts like setting `op.attributes`."""
    origin = vars(op)["origin"]
    for name in vars(op).keys() - origin.own.keys():
        op.attributes[name] = vars(op).pop(name)
    names = (*op.attributes, *origin.fields)
    return {
        n: op.attributes.get(n) for n in names if op.attributes.get(n) is not origin.fields.get(n)
    }


def is_as_parsed(module: Record) -> bool:
    def is_unchanged(op: Record) -> bool:
        if "origin" not in vars(op) or changed_fields(op):
            return False
        return list(map(id, _contents(op))) == list(map(id, op.origin.contents))

    return "origin" in vars(module) and all(list(map(is_unchanged, module.walk())))
