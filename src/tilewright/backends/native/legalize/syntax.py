"""The types of LLVM's IR with their layout on a core, and a cursor over an instruction's text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from tilewright.backends.native.code import WORD_BITS, WORD_BYTES
from tilewright.diagnostics import DesignError

_TOKEN = re.compile(r'[%@c]?"[^"]*"|[%@!#]?[-+\w.$]+|\S')
_FLOAT_BITS = {"bfloat": 16, "float": 32, "double": 64}
_TYPE_START = re.compile(r"i\d+$|(?:ptr|void|b?float|double|half|fp128|x86_fp80|metadata)$|[%<[{]")
_VALUE_START = re.compile(
    r'[-%@<[{\d]|c"|(?:true|false|null|undef|poison|zeroinitializer|splat|getelementptr|inttoptr'
    r"|ptrtoint|bitcast|trunc|add|sub|xor|blockaddress|asm)$"
)


def refuse(what: str, advice: str = "use TILEWRIGHT_BACKEND=host") -> NoReturn:
    raise DesignError(f"the native back end cannot compile {what}", kind="unmodelled", help=advice)


@dataclass(frozen=True)
class Type:
    """`kind` is int, ptr, bfloat, float or double, or else vector, array, struct or packed.

    A vector or an array has `count` times its one member. `void` is a struct of nothing.
    """

    kind: str
    scalar_bits: int = 0
    members: tuple[Type, ...] = ()
    count: int = 1

    @property
    def element(self) -> Type:
        return self.members[0] if self.kind == "vector" else self

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("array", "struct", "packed")

    @property
    def bits(self) -> int:
        """Of a scalar or a vector."""
        return self.element.scalar_bits * self.count

    @property
    def words(self) -> int:
        return -(-self.bits // WORD_BITS)

    @property
    def stored_bytes(self) -> int:
        return -(-self.bits // 8)

    @cached_property
    def align(self) -> int:
        if self.is_aggregate:
            return 1 if self.kind == "packed" else max((m.align for m in self.members), default=1)
        natural = 1 << (self.stored_bytes - 1).bit_length()
        return natural if self.kind == "vector" else 16 if natural > 8 else min(natural, WORD_BYTES)

    @cached_property
    def _bounds(self) -> list[int]:
        """Where each member of a structure starts, and where the last ends."""
        bounds = [0]
        for member in self.members:
            bounds[-1] += 0 if self.kind == "packed" else -bounds[-1] % member.align
            bounds.append(bounds[-1] + member.size)
        return bounds

    @cached_property
    def size(self) -> int:
        if self.kind == "array":
            return self.count * self.members[0].size
        used = self._bounds[-1] if self.is_aggregate else self.stored_bytes
        return used + -used % self.align

    @property
    def length(self) -> int:
        return self.count if self.kind in ("array", "vector") else len(self.members)

    def member(self, index: int) -> tuple[Type, int]:
        """A member, and its offset in bytes."""
        if self.kind in ("array", "vector"):
            return self.members[0], index * self.members[0].size
        return self.members[index], self._bounds[index]

    def pieces(self, start: int = 0) -> Iterator[tuple[Type, int]]:
        """The scalars and vectors in it, with their offsets."""
        if not self.is_aggregate:
            yield self, start
        for index in range(self.length if self.is_aggregate else 0):
            member, offset = self.member(index)
            yield from member.pieces(start + offset)

    @cached_property
    def lanes(self) -> list[Type]:
        """The scalars in it."""
        return [piece.element for piece, _ in self.pieces() for _ in range(piece.count)]


def integer(bits: int) -> Type:
    return Type("int", bits)


POINTER = Type("ptr", WORD_BITS)
VOID = Type("struct")
WORD = integer(WORD_BITS)


class Cursor:
    """`named` holds the text of each type that has a name."""

    def __init__(self, text: str, named: Mapping[str, str]) -> None:
        self._tokens = [*_TOKEN.findall(text), ""]
        self._named = named
        self._position = 0

    def peek(self) -> str:
        return self._tokens[self._position]

    def take(self) -> str:
        self._position += 1
        return self._tokens[self._position - 1]

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self._position += found
        return found

    def skip_past(self, token: str) -> None:
        self._position = self._tokens.index(token, self._position) + 1

    def attributes(self, *, before_value: bool = False) -> dict[str, str]:
        """The flags and attributes up to a type or a value, each with its argument's text."""
        found = {}
        start = _VALUE_START if before_value else _TYPE_START
        while self.peek() not in ("", ",", ")") and not start.match(self.peek()):
            name, argument = self.take(), []
            if name == "align" and self.peek() != "(":
                argument.append(self.take())
            elif self.peek() == "(":
                while not argument or argument.count("(") > argument.count(")"):
                    argument.append(self.take())
                argument = argument[1:-1]
            found[name] = " ".join(argument)
        return found

    def type_of(self, text: str) -> Type:
        return Cursor(text, self._named).type()

    def passed_type(self, text: str) -> Type:
        """A union shows just one of its members, so it is passed as plain bits."""

        def plain(name: str) -> str:
            union = self.type_of(name)
            cell = min(union.align, WORD_BYTES)
            return f"[{union.size // cell} x i{8 * cell}]"

        unions = {
            name: plain(name) for name in self._named if name.strip('%"').startswith("union.")
        }
        return Cursor(text, {**self._named, **unions}).type()

    def type(self) -> Type:
        token = self.take()
        if token.startswith("%"):
            return self.type_of(self._named[token])
        if token == "{" or (token == "<" and self.accept("{")):
            members = tuple(self.type() for _ in self.items("}"))
            return Type("packed" if token == "<" and self.accept(">") else "struct", 0, members)
        if token in ("<", "["):
            count, _, member, _ = int(self.take()), self.take(), self.type(), self.take()
            return Type("vector" if token == "<" else "array", 0, (member,), count)
        if token in _FLOAT_BITS:
            return Type(token, _FLOAT_BITS[token])
        if token in ("ptr", "void", "opaque"):
            return POINTER if token == "ptr" else VOID
        if not re.fullmatch(r"i\d+", token):
            refuse(f"the type '{token}'")
        return integer(int(token[1:]))

    def items(self, closing: str) -> Iterator[None]:
        """Stops before each item of a list, up to and past its closing bracket."""
        while not self.accept(closing):
            self.accept(",")
            yield None
