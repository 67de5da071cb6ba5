"""Reads the ops of a long sequence that repeat an earlier one's text, without parsing them.

Two ops are alike if their texts differ only in the name of the result, and in where the transfer
starts or which task is used. The first of them goes through the parser, and the rest become rows.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import NamedTuple

from xdsl.ir import Block, SSAValue
from xdsl.parser import Parser

from tilewright import rolling
from tilewright.diagnostics import Location
from tilewright.ir.rolls import Roller

_NAME = r"(?:[0-9]++|[A-Za-z_$.-][\w$.-]*+)"
_GAP = r"(?:[ \t\n]++|//[^\n]*+)*+"
_NEXT = rf"{_GAP}(?:[%}}]|aiex?\.|arith\.)"  # None of these can continue an op that is rolled.
_BRACES = r'\{(?:[^{}"/]++|\{[^{}"/]*+\})*+\}'
_FOUR = r"[0-9]{1,9}+(?:, *+[0-9]{1,9}+){3}"
_OP = re.compile(
    rf"(?:%(?P<result>{_NAME}) = )?"
    rf'(?P<text>aiex\.(?:[^{{}}"/\n]++|{_BRACES}|(?!{_NEXT})\n)++)(?={_NEXT}){_GAP}',
    re.ASCII,
)
_SUBJECT = re.compile(
    rf"aiex\.dma_(?:start|await|free)_task\(%(?P<task>{_NAME})\)"
    rf"|aiex\.npu\.dma_memcpy_nd\s*+\(%{_NAME}\s*+\[(?P<starts>{_FOUR})\]"
    rf"\s*+\[{_FOUR}\]\s*+\[(?P<strides>{_FOUR})\]"
    rf"|aiex\.dma_configure_task[^{{]*+\{{\s*+aie\.dma_bd\(%{_NAME} *+: *+memref<\w++>"
    r"(?:,| offset =) *+(?P<offset>[0-9]{1,9}+)(?=[\s,)])",
    re.ASCII,
)
# An op with a location, a value or a second offset of its own is not as it looks from here.
_MORE_THAN_TEXT = re.compile(rf"loc\s*+\(|%{_NAME}\s*+=|[{{,]\s*+offset\s*+=")


class _Reading(NamedTuple):
    """`key` and `subject` are as `Roller.repeat` takes them. The next op starts at `end`."""

    key: Hashable
    subject: int | SSAValue | None
    line: int
    result: str | None
    text: str
    end: int


class SequenceReader:
    """Parses the block of a runtime sequence, and rolls it up."""

    def __init__(self, parser: Parser, location_at: Callable[[int], Location]) -> None:
        self._parser, self._location_at = parser, location_at
        self._text: str = parser.lexer.input.content
        self._roller = Roller()

    def read(self, block: Block) -> None:
        parser, roller = self._parser, self._roller
        while True:
            start = parser.pos
            while (reading := self._reading(start)) and self._repeat(reading):
                start = reading.end
            if start != parser.pos:
                parser._resume_from(start)
            if (op := parser.parse_optional_operation()) is None:
                return roller.finish()
            block.add_op(op)
            if roller.take(op) and reading and reading.end == parser.pos:
                if not _MORE_THAN_TEXT.search(reading.text):
                    roller.remember(reading.key, reading.subject, reading.line)

    def _reading(self, position: int) -> _Reading | None:
        if (found := _OP.match(self._text, position)) is None:
            return None
        result, text = found.group("result", "text")
        _, line, column = self._location_at(found.start("text"))
        subject, (start, end) = self._subject(text)
        # The subject's length decides the columns of what follows it.
        key = text[:start], end, text[end:], column, result is None
        return _Reading(key, subject, line, result, text, found.end())

    def _subject(self, text: str) -> tuple[int | SSAValue | None, tuple[int, int]]:
        """What may differ between ops that are alike, and where it stands."""
        if found := _SUBJECT.match(text):
            if found["offset"]:
                return int(found["offset"]), found.span("offset")
            if found["starts"]:
                starts, strides = ([*map(int, found[n].split(","))] for n in ("starts", "strides"))
                if (offset := rolling.offset_of(starts, strides)) is not None:
                    return offset, found.span("starts")
            elif values := self._parser.ssa_values.get(found["task"]):
                return values[0], found.span("task")
        return None, (0, 0)

    def _repeat(self, reading: _Reading) -> bool:
        parser, (key, subject, line, result, _, _) = self._parser, reading
        if result in parser.ssa_values or result in parser.forward_ssa_references:
            return False  # The parser knows what to say.
        if not self._roller.repeat(key, subject, line):
            return False
        if result:
            parser.ssa_values[result] = (self._roller.latest_task(),)
        return True
