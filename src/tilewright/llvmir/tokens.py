"""The lower half of the parser: tokens, types, attributes, values and metadata nodes."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NoReturn

from tilewright.diagnostics import DesignError
from tilewright.llvmir import types, values
from tilewright.llvmir.instructions import BINARY, CASTS
from tilewright.llvmir.metadata import Field, Keyword, Node, Ref
from tilewright.llvmir.names import unescape, unquoted
from tilewright.llvmir.types import Type
from tilewright.llvmir.values import Attributes, Value

# A vector's type is one token, and so is a vector of plain numbers: the same few occur many times.
_TOKEN = re.compile(r' *([%@!$c]?"[^"]*"|[%@!#]?[-+\w.$]++|<[-+\w., ]+>|;.*|\S|\n)')
_SYMBOL = re.compile(r'@("[^"]*"|[-\w.$]+)|"[^"]*"|;.*')
_SPECIAL = frozenset(["zeroinitializer", "null", "undef", "poison", "none"])
_EXPRESSIONS = frozenset([*BINARY, *CASTS, "getelementptr"])
_VALUE_WORDS = _SPECIAL | _EXPRESSIONS | {"true", "false", "splat", "blockaddress", "asm"}
_TYPED_ATTRIBUTES = ("sret", "byval", "byref", "elementtype", "inalloca", "preallocated")
_CLOSING = {"<": ">", "[": "]", "{": "}"}


def symbols_in(text: str) -> list[str]:
    return [unquoted(name) for name in _SYMBOL.findall(text) if name]


class TypeTable(dict[str, Type]):
    """The types that one token names. A structure is read from `unread` when it is first used."""

    def __init__(self) -> None:
        super().__init__({kind: Type(kind, bits) for kind, bits in types.FLOAT_BITS.items()})
        self.update({kind: Type(kind) for kind in ("label", "token", "opaque")})
        self.update(ptr=types.POINTER, void=types.VOID, metadata=types.METADATA)
        self.unread: dict[str, str] = {}
        self.vectors: dict[str, Value] = {}

    def __missing__(self, token: str) -> Type:
        if token[0] == "i" and token[1:].isdigit():
            self[token] = types.integer(int(token[1:]))
        elif token[0] == "<":
            count, _, element = token[1:-1].partition(" x ")
            self[token] = types.vector(int(count), self[element])
        else:
            name = unquoted(token[1:])
            body = Tokens(self.unread[name], self).type()
            self[token] = Type(body.kind, 0, body.members, body.count, name)
        return self[token]


class Tokens:
    """A position in a piece of text. `next` is the token there, and the end of a line is one."""

    def __init__(self, text: str, table: TypeTable) -> None:
        found = _TOKEN.findall(text)
        self._tokens = [each for each in found if each[0] != ";"] if ";" in text else found
        self._tokens += ["\n", "", ""]
        self._table = table
        self._position = 0
        self.next: str = self._tokens[0]

    def take(self) -> str:
        token = self.next
        if not token:
            self.fail("more")
        self._position += 1
        self.next = self._tokens[self._position]
        return token

    @property
    def second(self) -> str:
        return str(self._tokens[self._position + 1])

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self.take()
        return True

    def expect(self, token: str) -> None:
        if self.next != token:
            self.fail(repr(token))
        self.take()

    def fail(self, wanted: str) -> NoReturn:
        before = " ".join(self._tokens[: self._position]).rstrip().rpartition("\n")[2].strip()
        found = repr(self.next) if self.next.strip() else "the end of the line"
        raise DesignError(
            f"cannot read LLVM IR: expected {wanted} after '{before[-200:]}', and found {found}",
            kind="unmodelled",
        )

    def items(self, closing: str) -> Iterator[None]:
        """Stops before each item of a list, up to and past its closing bracket."""
        while not self.accept(closing):
            self.accept(",")
            yield None

    def integer(self) -> int:
        if not self.next.removeprefix("-").isdigit():
            self.fail("a number")
        return int(self.take())

    def name(self, sigil: str) -> str:
        if self.next[:1] != sigil:
            self.fail(f"a name with '{sigil}'")
        return unquoted(self.take()[1:])

    def _bracketed(self) -> str:
        """The text between a pair of round brackets."""
        self.expect("(")
        text = ""
        while not self.accept(")"):
            text += self.word() if self.next in (",", ":") or not text else f" {self.word()}"
        return text

    def word(self) -> str:
        """A token, with what follows it in round brackets."""
        token = "" if self.next == "(" else self.take()
        return f"{token}({self._bracketed()})" if self.next == "(" else token

    def at_type(self) -> bool:
        token = self.next
        return token in self._table or token[:1] in "%<[{" or (
            token[0] == "i" and token[1:].isdigit()
        )  # fmt: skip

    def _at_word(self) -> bool:
        token = self.next
        return token[:1].isalpha() and token not in _VALUE_WORDS and token[-1] != '"'

    def flags(self) -> tuple[str, ...]:
        """The words up to a type."""
        found: tuple[str, ...] = ()
        while not self.at_type():
            found += (self.word(),)
        return found

    def attributes(self) -> dict[str, int | str | Type | None]:
        """Those up to a type, a value or the end of an item."""
        found: dict[str, int | str | Type | None] = {}
        while self._at_word() and not self.at_type():
            name = self.take()
            if name == "align":
                found[name] = int(self._bracketed()) if self.next == "(" else self.integer()
            elif name in _TYPED_ATTRIBUTES and self.accept("("):
                found[name] = self.type()
                self.expect(")")
            else:
                found[name] = self._bracketed() if self.next == "(" else None
        return found

    def type(self) -> Type:
        token = self.next
        if token in _CLOSING:
            type_ = self._compound_type()
        else:
            try:
                type_ = self._table[token]
            except (LookupError, ValueError):
                self.fail("a type")
            self.take()
        if self.next != "(":
            return type_
        self.take()
        parameters = [None if self.accept("...") else self.type() for _ in self.items(")")]
        members = (type_, *filter(None, parameters))
        return Type("function", 0, members, variadic=None in parameters)

    def _compound_type(self) -> Type:
        opening = self.take()
        if opening == "{" or (opening == "<" and self.accept("{")):
            members = tuple(self.type() for _ in self.items("}"))
            return Type("packed" if opening == "<" and self.accept(">") else "struct", 0, members)
        count = self.integer()
        self.expect("x")
        element = self.type()
        self.expect(_CLOSING[opening])
        # One object for each such type, so that its layout and spelling are worked out once.
        made = (types.vector if opening == "<" else types.array)(count, element)
        return self._table.setdefault(f"{opening}{count} x {element}", made)

    def typed(self) -> Value:
        return self.value(self.type())

    def argument(self) -> tuple[Value, Attributes]:
        type_, attributes = self.type(), self.attributes()
        return self.value(type_), attributes

    def value(self, type_: Type) -> Value:
        first = self.next[:1]
        if first == "%":
            return values.Local(type_, unquoted(self.take()[1:]))
        if first == "@":
            return values.Global(type_, unquoted(self.take()[1:]))
        if first.isdigit() or first == "-":
            return values.Int(type_, self.integer()) if type_.kind == "int" else self._float(type_)
        if first in _CLOSING:
            return self._aggregate(type_)
        if self.next.startswith('c"'):
            return values.Bytes(type_, unescape(self.take()[2:-1]).encode(errors="surrogateescape"))
        if self.next.startswith('!"'):
            return values.MetadataValue(type_, unquoted(self.take()[1:]))
        if first == "!":
            return values.MetadataValue(type_, self.node_number())
        if self.next not in _VALUE_WORDS:
            self.fail("a value")
        return self._worded(self.take(), type_)

    def _float(self, type_: Type) -> Value:
        token = self.take()
        if token.startswith(("0xR", "0xH", "0xK", "0xL")):
            return values.Float(type_, int(token[3:], 16))
        if token.startswith("0x"):
            return values.Float.from_double(type_, int(token, 16))
        return values.Float.from_double(type_, int.from_bytes(struct.pack(">d", float(token))))

    def _aggregate(self, type_: Type) -> Value:
        opening = self.take()
        if opening not in _CLOSING:
            if opening not in self._table.vectors:
                inner = Tokens(opening[1:-1], self._table)
                lanes = tuple(inner.typed() for _ in inner.items("\n"))
                self._table.vectors[opening] = values.Aggregate(type_, lanes)
            return self._table.vectors[opening]
        is_packed = opening == "<" and type_.kind == "packed" and self.accept("{")
        members = tuple(self.typed() for _ in self.items("}" if is_packed else _CLOSING[opening]))
        if is_packed:
            self.expect(">")
        return values.Aggregate(type_, members)

    def _worded(self, word: str, type_: Type) -> Value:
        if word in _SPECIAL:
            return values.Special(type_, word)
        if word in ("true", "false"):
            return values.Int(type_, int(word == "true"))
        flags = []
        while self._at_word():
            flags.append(self.word() if self.next == "inrange" else self.take())
        if word == "asm":
            text, _, constraints = self.take(), self.take(), self.take()
            return values.InlineAssembly(type_, unquoted(text), unquoted(constraints), (*flags,))
        self.expect("(")
        if word == "blockaddress":
            function, _, label = self.value(types.POINTER), self.take(), self.name("%")
            self.expect(")")
            return values.BlockAddress(type_, (function,), label)
        source = self.type() if word == "getelementptr" else None
        operands = []
        for _ in self.items(")"):
            operands.append(self.typed())
            if self.accept("to"):
                self.type()
        if word == "splat":
            return values.Splat(type_, tuple(operands))
        return values.Expression(type_, tuple(operands), word, tuple(flags), source)

    def node_number(self) -> int:
        if not (self.next[:1] == "!" and self.next[1:].isdigit()):
            self.fail("the number of a metadata node")
        return int(self.take()[1:])

    def node(self) -> Node:
        distinct, kind = self.accept("distinct"), self.take()[1:]
        self.expect("(" if kind else "{")
        items, fields = [], {}
        for _ in self.items(")" if kind else "}"):
            if self.second == ":":
                key = self.take()
                self.take()
                fields[key] = self._field()
            else:
                items.append(self._field())
        return Node(kind, tuple(items), fields, distinct)

    def _field(self) -> Field:
        token = self.next
        if token[-1:] == '"' and token[0] in '!"':
            return unquoted(self.take().removeprefix("!"))
        if token[:1] == "!":
            return Ref(int(self.take()[1:])) if token[1:].isdigit() else self.node()
        if token.removeprefix("-").isdigit():
            return int(self.take())
        if self.at_type():
            return self.typed()
        words = [self.take()]
        while self.accept("|"):
            words.append(self.take())
        return Keyword(" | ".join(words))
