"""Refuses Python that cannot mean what it says, because a `range_` or `if_` block runs only once.

It looks at the frame that holds the block. What it cannot be sure of, it lets pass.
"""

from __future__ import annotations

import bisect
import dis
import functools
import linecache
import re
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np

from aie._errors import misuse
from aie.ir._graph import Record, Value
from tilewright.diagnostics import Location, Note, is_ours

_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD")
_VARIABLE_OP = re.compile(r"(LOAD|STORE|DELETE)_(?:FAST(?!_AND_CLEAR)|DEREF|NAME|GLOBAL)")
_LEAVES = re.compile(r"\b(continue|return)\b")
_MOST_SLOTS = 64
_NUMBERS = (int, float, np.generic, Value)
_CARRY = "carry it with range_(..., iter_args=[...]) and yield_, or keep it in a Buffer"
_CHOOSE = "choose with arith.select, or store it in a Buffer inside the block"


class _Flow:
    """The control flow of a function's byte code."""

    def __init__(self, code: CodeType) -> None:
        self.steps = list(dis.get_instructions(code))
        self._offsets = [step.offset for step in self.steps]

    def at(self, offset: int) -> int:
        return bisect.bisect_right(self._offsets, offset) - 1

    def _following(self, index: int, came_back: bool) -> list[int]:
        step = self.steps[index]
        if step.opname.startswith(("RETURN", "RAISE", "RERAISE")):
            return []
        if step.opcode not in _JUMPS or (step.opname == "FOR_ITER" and not came_back):
            return [index + 1]  # A loop is taken to run at least once.
        return [self.at(step.argval), *([] if step.opname in _ALWAYS_JUMPS else [index + 1])]

    def first_read(self, name: str, after: int, *, is_loop: bool) -> int | None:
        """The line that reads a variable, if no path from there sets it before reading it."""
        line, seen, pending = None, set(), [(after + 1, False)]
        while pending:
            index, came_back = state = pending.pop()
            if state in seen or index >= len(self.steps) or (is_loop and index == after):
                continue
            seen.add(state)
            step = self.steps[index]
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            uses = zip(_VARIABLE_OP.findall(step.opname), names, strict=False)
            if (use := next((verb for verb, used in uses if used == name), None)) is None:
                back = came_back and step.opname == "EXTENDED_ARG"
                pending += [(n, back or n <= index) for n in self._following(index, came_back)]
            elif use != "LOAD":
                return None
            else:
                line = line or (step.positions and step.positions.lineno)
        return line or None


_flow_of = functools.lru_cache(maxsize=256)(_Flow)


def _variables(frame: FrameType) -> dict[str, Any]:
    scope = frame.f_globals
    return {n: scope[n] for n in frame.f_code.co_names if n in scope} | dict(frame.f_locals)


def _slots(variables: dict[str, Any]) -> dict[str, Any]:
    """The numbers in small lists, dictionaries and objects, by how a program spells them."""
    found: dict[str, Any] = {}
    for name, held in variables.items():
        if type(held) in (list, dict) and len(held) <= _MOST_SLOTS:
            items = held.items() if type(held) is dict else enumerate(held)
            found |= {f"{name}[{k!r}]": v for k, v in items if isinstance(v, _NUMBERS)}
        elif type(held).__module__.partition(".")[0] not in ("aie", "builtins"):
            fields = getattr(held, "__dict__", {}) if type(held).__dictoffset__ else {}
            found |= {f"{name}.{k}": v for k, v in fields.items() if isinstance(v, _NUMBERS)}
    return found


def _differs(old: Any, new: Any) -> bool:
    if old is new or not isinstance(new, _NUMBERS):
        return False
    return isinstance(new, Value) or not isinstance(old, int | float | np.generic) or old != new


def _made_from(new: Any, old: Any) -> bool:
    """Whether a run-time value is a sum, product or the like, of which `old` is one side."""
    if not (isinstance(new, Value) and isinstance(new.owner, Record)):
        return False
    fields = new.owner.attributes
    if new.owner.name == "arith.constant":
        return not isinstance(old, Value) and bool(fields["value"] == old)
    sides = (*fields.get("operands", ()), fields.get("lhs"), fields.get("rhs"))
    if not new.owner.name.startswith("arith."):
        return False
    first = sides[0] if sides[0] is not None else sides[1]
    return any(side is old for side in sides) or _made_from(first, old)


class TracedBlock:
    """Is made where a block begins, and asked where it ends."""

    def __init__(self, frame: FrameType | None) -> None:
        while frame and (frame.f_code.co_name == "<genexpr>" or _is_contextlib(frame)):
            frame = frame.f_back
        self._frame = frame if frame and not is_ours(frame.f_code.co_filename) else None
        self._line = frame.f_lineno if frame else 0
        self._before = _variables(self._frame) if self._frame else {}
        self._slots = _slots(self._before)

    def _refuse(self, message: str, line: int, advice: str, block: str = "") -> Exception:
        assert self._frame is not None
        file = self._frame.f_code.co_filename
        notes = [Note(f"the `{block}` block begins here", Location(file, self._line))] * bool(block)
        return misuse(message, *notes, help=advice, at=Location(file, line), kind="not-python")

    def _changed_and_read(self, *, is_loop: bool) -> Iterator[tuple[str, int]]:
        assert self._frame is not None
        now = _variables(self._frame)
        for name, old in self._before.items():
            if _differs(old, now.get(name)):
                flow = _flow_of(self._frame.f_code)
                here = flow.at(self._frame.f_lasti)
                if is_loop and flow.steps[here].opname != "FOR_ITER":
                    return
                if line := flow.first_read(name, here, is_loop=is_loop):
                    yield name, line
        slots = _slots(now) if self._slots else {}
        for name, old in self._slots.items():
            holder = re.split(r"[.\[]", name)[0]
            if now.get(holder) is self._before[holder] and _differs(old, new := slots.get(name)):
                # An object's plain numbers are often its books, such as a count of names given.
                if is_loop and _made_from(new, old) if isinstance(new, Value) else name[-1] == "]":
                    yield name, self._line

    def check_pairing(self) -> None:
        """For a loop that gives a bare index."""
        if self._frame is None:
            return
        code, offset = self._frame.f_code.co_code, self._frame.f_lasti
        names = (dis.opname[code[at]] for at in range(offset, len(code), 2))
        first, second = (next((n for n in names if n != "CACHE"), "") for _ in range(2))
        if (first, second) == ("FOR_ITER", "UNPACK_SEQUENCE"):
            message = "`enumerate` or `zip` over `range_` gives only its first item, on every turn"
            raise self._refuse(message, self._line, "compute it from the loop's index")

    def end_loop(self) -> None:
        for name, line in self._changed_and_read(is_loop=True) if self._frame else ():
            raise self._refuse(
                f"'{name}' is changed inside `range_`, whose body Python runs only once, so every "
                "turn on the device starts from its first value",
                line,
                _CARRY,
                "range_",
            )

    def end_branch(self) -> None:
        for name, line in self._changed_and_read(is_loop=False) if self._frame else ():
            raise self._refuse(
                f"'{name}' is changed under `if_`, which Python always enters, so it has the new "
                "value whatever the condition",
                line,
                _CHOOSE,
                "if_",
            )

    def check_exits(self) -> None:
        """For a branch: Python would take a `continue` or `return` in it unconditionally."""
        if self._frame and (found := _early_exits(self._frame.f_code).get(self._line)):
            word, line = found
            raise self._refuse(
                f"Python takes this `{word}` whatever the condition of `if_`, and so leaves out "
                "the code that follows",
                line,
                "put that code under `else_`, or under an `if_` of the opposite condition",
                "if_",
            )


def _is_contextlib(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "contextlib"


@functools.lru_cache(maxsize=256)
def _early_exits(code: CodeType) -> dict[int, tuple[str, int]]:
    """For each line of a `with` header: a statement in the block that skips code, and its line."""
    lines = linecache.getlines(code.co_filename)
    last = max(line or 0 for _, _, line in code.co_lines())
    if not any(map(_LEAVES.search, lines[code.co_firstlineno - 1 : last])):
        return {}
    import ast

    found: dict[int, tuple[str, int]] = {}

    def visit(block: list[ast.stmt], headers: list[int], skips: dict[str, bool]) -> None:
        for node in block:
            here = {word: skipped or node is not block[-1] for word, skipped in skips.items()}
            word, within = type(node).__name__.lower(), []
            if here.get(word) or (headers and isinstance(node, ast.Return) and node.value):
                found.update(dict.fromkeys(headers, (word, node.lineno)))
            elif isinstance(node, ast.With):
                within = [*headers, *range(node.lineno, (node.items[-1].context_expr.lineno) + 1)]
            elif isinstance(node, ast.For | ast.While):
                here = {"continue": False, "return": True}
            elif isinstance(node, ast.FunctionDef):
                here = {"return": False}
            for part in ("body", "orelse", "finalbody"):
                visit(getattr(node, part, []), within, here)

    try:
        visit(ast.parse("".join(lines)).body, [], {})
    except (SyntaxError, ValueError):  # The file is no longer what was loaded.
        return {}
    return found
