"""Matches the text of one instruction, in LLVM's syntax, against the forms of its mnemonic."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache

from tilewright.diagnostics import InputError
from tilewright.isa.model import Form, Instruction, Operand, Symbol, Value

NAME = r"[A-Za-z_.$][\w.$]*"

_MNEMONIC = re.compile(r"[\w.$]+|\S")
_TOKEN = re.compile(r"#[^,\]]*|[\w$]+(?:\s*:\s*\w+)?|\S")
_TERM = re.compile(rf"\s*([-+]?)\s*(?:({NAME})|(\d\w*))\s*")
_LONGEST_NUMBER = 80


class TextError(InputError):
    """Text that cannot be assembled. `offset` is where in that text the trouble starts."""

    def __init__(self, message: str, offset: int = 0, help: str | None = None) -> None:
        super().__init__(message, help=help)
        self.offset = offset


def _number(digits: str) -> int:
    if len(digits) > _LONGEST_NUMBER:
        raise ValueError(digits)
    return int(digits, 8) if re.fullmatch(r"0\d+", digits) else int(digits, 0)


def expression(text: str, constants: Mapping[str, int], offset: int = 0) -> int | Symbol:
    """A sum of numbers and constants, with at most one symbol added."""
    inner = text.strip()
    while inner.startswith("(") and inner.endswith(")"):
        inner = inner[1:-1].strip()
    wrong = TextError(f"'{text.strip()}' is not a number, or a symbol plus a number", offset)
    total, name, at = 0, None, 0
    while at < len(inner) or not at:
        term = _TERM.match(inner, at)
        if term is None or (at and not term[1]):
            raise wrong
        sign, at = -1 if term[1] == "-" else 1, term.end()
        if term[2] in constants:
            total += sign * constants[term[2]]
        elif term[2] is None:
            try:
                total += sign * _number(term[3])
            except ValueError:
                raise wrong from None
        elif name is None and sign > 0:
            name = term[2]
        else:
            raise wrong
    return total if name is None else Symbol(name, total)


@cache
def _template(form: Form) -> tuple[str | Operand, ...]:
    operands = {operand.name: operand for operand in form.operands}
    words = re.findall(r"#?\{(\w)\}|(#?\w+|\S)", form.syntax.removeprefix(form.mnemonic))
    return tuple(operands[letter] if letter else fixed.lower() for letter, fixed in words)


def _some(names: Sequence[str]) -> str:
    """Register names, with runs such as r0 to r31 folded."""
    files: dict[str, list[str]] = {}
    for name in names:
        numbered = re.fullmatch(r"([a-z]+)\d+(:\w+)?", name)
        files.setdefault(numbered[1] if numbered else name, []).append(name)
    ordered = (sorted(file, key=lambda name: (len(name), name)) for file in files.values())
    runs = [file[0] if len(file) == 1 else f"{file[0]} to {file[-1]}" for file in ordered]
    return ", ".join(runs[:8]) + (", ..." if len(runs) > 8 else "")


def _wanted(part: str | Operand) -> str:
    if isinstance(part, str):
        return f"'{part}'"
    if part.registers is not None:
        return f"a register ({_some(list(part.registers.codes))})"
    steps = f" in steps of {part.step}" if part.step > 1 else ""
    return f"an immediate from #{part.low} to #{part.high}{steps}"


def _value(token: re.Match[str], registers: Mapping[str, str], known: Mapping[str, int]) -> Value:
    if token[0].startswith("#"):
        return expression(token[0][1:], known, token.start())
    word = "".join(token[0].lower().split())
    return registers.get(word, word)


def _match(form: Form, values: list[Value]) -> Instruction | tuple[int, str]:
    """The instruction, or else the first token that does not fit and what should stand there."""
    template = _template(form)
    operands: list[Value] = []
    for n, part in enumerate(template):
        if n == len(values):
            return n, _wanted(part)
        value = values[n]
        if isinstance(part, str):
            if (value.lower() if isinstance(value, str) else f"#{value}") != part:
                return n, _wanted(part)
        elif part.same_as is not None and value != operands[part.same_as]:
            return n, f"'{operands[part.same_as]}' again"
        elif not part.fits(value):
            return n, _wanted(part)
        else:
            wraps = isinstance(value, int) and value > part.high
            operands.append(value - (1 << 32) if wraps and isinstance(value, int) else value)
    if len(values) > len(template):
        return len(template), "the end of the instruction"
    return Instruction(form, tuple(operands))


def parse(
    text: str,
    mnemonics: Mapping[str, Sequence[Form]],
    registers: Mapping[str, str],
    constants: Mapping[str, int],
) -> Instruction:
    """`registers` maps lower-case names to their proper spelling."""
    if not (head := _MNEMONIC.search(text)):
        raise TextError("an instruction is missing")
    tokens = list(_TOKEN.finditer(text, head.end()))
    forms = mnemonics.get(head[0].lower())
    if forms is None:
        import difflib

        close = difflib.get_close_matches(head[0].lower()[:40], mnemonics, 1)
        hint = f"did you mean '{close[0]}'?" if close else None
        raise TextError(f"there is no instruction '{head[0]}'", head.start(), hint)
    values = [_value(token, registers, constants) for token in tokens]
    failures = []
    for form in forms:
        outcome = _match(form, values)
        if isinstance(outcome, Instruction):
            return outcome
        failures.append(outcome)
    if values[-3:-2] == ["["] and values[-1] == "]":  # Chess leaves out an offset of 0.
        for form in forms:
            if isinstance(outcome := _match(form, [*values[:-1], ",", 0, "]"]), Instruction):
                return outcome
    furthest = max(n for n, _ in failures)
    wanted = " or ".join(dict.fromkeys(what for n, what in failures if n == furthest))
    if furthest == len(tokens):
        raise TextError(f"'{head[0]}' needs {wanted} next", len(text.rstrip()))
    token = tokens[furthest]
    raise TextError(f"'{head[0]}' needs {wanted} here, not '{token[0].strip()}'", token.start())
