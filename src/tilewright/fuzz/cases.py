"""A test case: C as a tree that stays valid when it is cut down, and the memory it works on."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from tilewright.frozen import frozen

#: A case runs on this many memories in turn, and keeps its globals between them.
ROUNDS = 3
MEMORY_BYTES = 3072
#: The kind of a node that is a statement. That of an expression is its type.
STATEMENT = "statement"

PRELUDE = """\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef float f32;
"""
_BF16 = "typedef __bf16 b16;\n"


class Type(NamedTuple):
    name: str
    bits: int

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.name[0] in "fb"

    @property
    def is_signed(self) -> bool:
        return self.name[0] == "i"

    @property
    def unsigned(self) -> Type:
        """What sums and products of this type are formed in, since it cannot overflow."""
        return U64 if self.bits == 64 else U32


INTEGERS = tuple(Type(f"{sign}{bits}", bits) for bits in (8, 16, 32, 64) for sign in "iu")
I8, U8, I16, U16, I32, U32, I64, U64 = INTEGERS
F32, B16 = Type("f32", 32), Type("b16", 16)


@frozen
class Node:
    """Text with holes. Any expression may become another of its type, and any statement may go.

    A declaration is left out once nothing mentions the name that it `declares`. In the text, `@`
    stands for a prefix that keeps the cases of one file apart.
    """

    parts: tuple[str | Node, ...] = ()
    kind: str = ""
    declares: str = ""
    is_choice: bool = False  # Any of its blocks may take its place.

    def text(self, unused: frozenset[str] = frozenset()) -> str:
        if self.declares in unused:
            return ""
        return "".join(part if isinstance(part, str) else part.text(unused) for part in self.parts)

    def walk(self, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Node]]:
        yield path, self
        for index, part in enumerate(self.parts):
            if isinstance(part, Node):
                yield from part.walk((*path, index))

    def replaced(self, path: tuple[int, ...], new: Node) -> Node:
        if not path:
            return new
        index, inner = path[0], self.parts[path[0]]
        assert isinstance(inner, Node)
        parts = (*self.parts[:index], inner.replaced(path[1:], new), *self.parts[index + 1 :])
        return replace(self, parts=parts)


def fill(template: str, *holes: str | Node, kind: object = "", declares: str = "") -> Node:
    """A node with a hole for each `$`."""
    texts = template.split("$")
    pairs = zip(texts, (*holes, ""), strict=True)
    return Node(tuple(part for pair in pairs for part in pair if part), str(kind), declares)


class Field(NamedTuple):
    """An array in a case's memory."""

    name: str
    type: Type
    offset: int
    length: int

    def view(self, memory: bytes) -> np.ndarray[tuple[int], np.dtype[np.generic]]:
        names = {F32: np.dtype("f4"), B16: np.dtype(bfloat16)}
        dtype = names.get(self.type) or np.dtype(f"{self.type.name[0]}{self.type.bits // 8}")
        return np.frombuffer(memory, dtype, self.length, self.offset)


def edgy_integer(rng: random.Random, bits: int) -> int:
    """Small numbers and those near a power of two are as likely as all others."""
    pick = rng.random()
    if pick < 0.3:
        return rng.randint(-4, 20) % (1 << bits)
    if pick < 0.5:
        return (rng.choice((1, -1)) * (1 << rng.randrange(bits)) + rng.randint(-1, 1)) % (1 << bits)
    return rng.getrandbits(bits if pick < 0.85 else rng.randint(1, bits))


def _edgy_float(rng: random.Random) -> int:
    pick, sign = rng.random(), rng.getrandbits(1) << 31
    if pick < 0.06:
        return sign | rng.choice((0, 1, 0x7FFFFF, 0x800000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000))
    exponent = rng.randrange(255) if pick < 0.2 else rng.randint(120, 140)
    cut = rng.choice((0, 0, 15, 20))
    return sign | exponent << 23 | rng.getrandbits(23) >> cut << cut


@frozen
class Case:
    """`code` defines `void @run(char *memory)`."""

    seed: int
    code: Node
    fields: tuple[Field, ...]

    @property
    def uses_api(self) -> bool:
        """If so it is C++, and else C."""
        return "aie::" in self.code.text()

    def source(self, prefix: str = "") -> str:
        names = [node.declares for _, node in self.code.walk() if node.declares]
        unused: frozenset[str] = frozenset()
        while True:
            text = self.code.text(unused)
            words = re.findall(r"@?\w+", text)
            lonely = {name for name in names if words.count(name) == 1}
            if not lonely:
                return text.replace("@", prefix)
            unused |= lonely

    def memories(self) -> list[bytes]:
        rng, found = random.Random(self.seed), []
        for _ in range(ROUNDS):
            memory = bytearray(MEMORY_BYTES)
            for name, type_, offset, count in self.fields:
                size, dropped = type_.bits // 8, 32 - type_.bits
                for at in range(offset, offset + size * count * (not name.endswith("out")), size):
                    value = (
                        _edgy_float(rng) >> dropped
                        if type_.is_float
                        else edgy_integer(rng, type_.bits)
                    )
                    memory[at : at + size] = value.to_bytes(size, "little")
            found.append(bytes(memory))
        return found

    def difference(self, expected: bytes, actual: bytes) -> str | None:
        """The first element in which two memories differ. All NaNs count as equal."""
        if expected == actual:
            return None
        rest = bytearray(actual)
        for field in self.fields:
            wanted, got, size = field.view(expected), field.view(actual), field.type.bits // 8
            for index, (a, b) in enumerate(zip(wanted, got, strict=True)):
                if a.tobytes() != b.tobytes() and (a == a or b == b):
                    return f"{field.name}[{index}] is {b}, and {a} on the host"
            span = slice(field.offset, field.offset + size * field.length)
            rest[span] = expected[span]
        strays = [at for at, (a, b) in enumerate(zip(expected, rest, strict=True)) if a != b]
        return f"byte {strays[0]} is written, which belongs to no array" if strays else None


def unit(cases: list[Case], prefixes: list[str]) -> str:
    text = "".join(case.source(prefix) for case, prefix in zip(cases, prefixes, strict=True))
    if any(case.uses_api for case in cases):
        return f"#include <aie_api/aie.hpp>\n{text}"
    return PRELUDE + _BF16 * ("b16" in text) + text


def file_name(cases: Iterable[Case]) -> str:
    return "cases.cc" if any(case.uses_api for case in cases) else "cases.c"


def indented(text: str) -> str:
    lines, depth = [], 0
    for line in filter(None, text.splitlines()):
        lines.append("  " * (depth - line.startswith("}")) + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(lines) + "\n"
