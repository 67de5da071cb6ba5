"""Finds sums that start from a vector or an accumulator that was never set.

On the host such a vector holds a fixed pattern (`undefined` in builtins/vectors.hpp), which the
optimiser carries to where it is used.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from tilewright import llvmir, origins
from tilewright.diagnostics import Diagnostic, Location
from tilewright.llvmir import Aggregate, Float, Function, Instruction, Int, Splat, Value

_PATTERN = bytes.fromhex("6b5a7d5b")
_SUMS = ("add", "sub", "fadd", "fsub")


def _is_unset(value: Value) -> bool:
    if not (isinstance(value, Aggregate | Splat) and value.type.is_vector):
        return False
    size, lanes = value.type.element.stored_bytes, value.operands
    numbers = [
        x.bits if isinstance(x, Float) else x.value for x in lanes if isinstance(x, Int | Float)
    ]
    data = b"".join((number % 256**size).to_bytes(size, "little") for number in numbers)
    return (
        len(numbers) == len(lanes) and data.startswith(_PATTERN) and not data.replace(_PATTERN, b"")
    )


def _sum_carried(
    phi: Instruction, readers: Mapping[Value, list[Instruction]]
) -> Instruction | None:
    """The sum through which a phi comes back to itself, whatever else the loop decides."""
    pending: list[tuple[Instruction, Instruction | None]] = [(phi, None)]
    seen = set()
    while pending:
        maker, total = pending.pop()
        for reader in readers.get(maker.result, ()) if maker.name else ():
            if reader is phi and total:
                return total
            is_choice = reader.opcode == "select" and not reader.operands[0].type.is_vector
            if reader.opcode != "phi" and not is_choice and (reader, bool(total)) not in seen:
                seen.add((reader, bool(total)))
                pending.append((reader, total or (reader if reader.opcode in _SUMS else None)))
    return None


def _unset_sums(function: Function) -> Iterator[Instruction]:
    steps = [step for block in function.blocks for step in block.instructions]
    starts = [s for s in steps if s.opcode in ("phi", *_SUMS) and any(map(_is_unset, s.operands))]
    readers: dict[Value, list[Instruction]] = defaultdict(list)
    for step in steps if starts else ():
        for operand in step.operands:
            readers[operand].append(step)
    for step in starts:
        if total := _sum_carried(step, readers) if step.opcode == "phi" else step:
            yield total


def unset_sums(module: llvmir.Module, texts: Mapping[str, str]) -> list[Location]:
    """`texts` are the user's files."""
    lines = llvmir.SourceLines(module.metadata, texts)
    places = (s.place for f in module.functions.values() if f.is_defined for s in _unset_sums(f))
    found = (lines.look_up(place) for place in places if place is not None)
    return list(dict.fromkeys(each[0] for each in found if each and each[0].file in texts))


def warning(where: Location, text: str) -> Diagnostic:
    """It names the variable of that line which the file declares with no value."""
    words = re.findall(r"[A-Za-z_]\w*", text.split("\n")[where.line - 1])
    names = (f"'{word}'" for word in words if re.search(rf"[>,]\s*{word}\s*[;,]", text))
    return Diagnostic(
        f"{next(names, 'a vector')} is uninitialized when it is first added to, so on a chip the "
        "sum starts from whatever its register holds",
        where._replace(file=origins.quotable(where.file, text)),
        kind="uninitialized",
        severity="warning",
        help="start it from aie::zeros",
    )
