"""How assembly spells numbers, registers, barriers, tiles and channels. All is in lower case."""

from __future__ import annotations

import re

from tilewright.target import Tile
from tilewright.target import control_code as facts
from tilewright.target.control_code import Operand

_NUMBER = re.compile(r"0x[0-9a-f]{1,32}|[0-9]{1,32}")
_TILE = re.compile(r"tile_([0-9]{1,2})_([12]?[0-9]|3[01])")
_NAMED = re.compile(r"\$([a-z]+)([0-9]{1,3})")
#: For each kind: its prefixes, with the first number and the count of each.
_PREFIXES = {
    Operand.REGISTER: {
        "r": (0, facts.REGISTERS),
        "g": (facts.JOB_REGISTERS, facts.REGISTERS - facts.JOB_REGISTERS),
    },
    Operand.LOCAL_BARRIER: {"lb": (0, facts.LOCAL_BARRIERS)},
    Operand.REMOTE_BARRIER: {"rb": (0, facts.REMOTE_BARRIERS)},
}


class OperandError(ValueError):
    """The parser adds the line."""


def channel_names(target: facts.Target) -> dict[str, int]:
    names: dict[str, int] = {}
    for kind, rows in target.actors.items():
        for sender, row in zip(facts.SENDERS, rows, strict=False):
            stem = f"{facts.TILE_PREFIXES[kind]}_{sender}".lower()
            names |= {f"{stem}_{channel}": actor for channel, actor in enumerate(row)}
            if sender in ("TRACE_S2MM", "CORE") and row:
                names[stem] = row[0]
    if target is facts.AIE2PS:  # Its older names leave out the kind of tile.
        names |= {name[4:]: actor for name, actor in names.items() if name.startswith("mem_")}
    return names


def number(text: str, limit: int, target: facts.Target) -> int:
    if _NUMBER.fullmatch(text):
        value = int(text, 16 if text.startswith("0x") else 10)
    elif tile := _TILE.fullmatch(text):
        value = facts.tile_id(Tile(int(tile[1]), int(tile[2])))
    elif text in (channels := channel_names(target)):
        value = channels[text]
    else:
        raise OperandError(f"'{text[:40]}' is not a number, a tile or a channel of {target.name}")
    if value >= limit:
        raise OperandError(f"{text} is too large: the most here is {limit - 1}")
    return value


def operand(text: str, kind: Operand, limit: int, target: facts.Target) -> int:
    if kind not in _PREFIXES:
        return number(text, limit, target)
    prefixes = _PREFIXES[kind]
    if kind is not Operand.REGISTER and _NUMBER.fullmatch(text):  # the number as it is stored
        index = number(text, limit, target) - (kind is Operand.REMOTE_BARRIER)
        found = _NAMED.fullmatch(f"${next(iter(prefixes))}{index}")
    else:
        found = _NAMED.fullmatch(text)
    first, count = prefixes.get(found[1], (0, 0)) if found else (0, 0)
    if not found or int(found[2]) >= count:
        choices = " or ".join(f"${name}0 to ${name}{n - 1}" for name, (_, n) in prefixes.items())
        raise OperandError(f"'{text[:40]}' is not one of {choices}")
    return first + int(found[2])
