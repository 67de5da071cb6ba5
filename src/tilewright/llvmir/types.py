"""LLVM's types. Sizes and alignments are those of a core, whose pointers have 32 bits."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property

from tilewright.frozen import frozen
from tilewright.llvmir.names import quoted

_WORD_BITS = 32
FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128}


@frozen
class Type:
    """`kind` is int, vector, array, struct, packed or function, or else LLVM's word for the type.

    A vector or an array has `count` times its one member. A function's members are its result and
    its parameters. Only a structure has a `name`.
    """

    kind: str
    scalar_bits: int = 0
    members: tuple[Type, ...] = ()
    count: int = 1
    name: str = ""
    variadic: bool = False

    def __str__(self) -> str:
        return self.spelling

    @cached_property
    def spelling(self) -> str:
        return f"%{quoted(self.name)}" if self.name else self.literal

    @cached_property
    def literal(self) -> str:
        """Its spelling if it had no name."""
        members = [str(member) for member in self.members]
        match self.kind:
            case "int":
                return f"i{self.scalar_bits}"
            case "vector":
                return f"<{self.count} x {members[0]}>"
            case "array":
                return f"[{self.count} x {members[0]}]"
            case "struct" | "packed":
                fields = f"{{ {', '.join(members)} }}" if members else "{}"
                return f"<{fields}>" if self.kind == "packed" else fields
            case "function":
                return f"{members[0]} ({', '.join(members[1:] + ['...'] * self.variadic)})"
        return self.kind

    @property
    def is_vector(self) -> bool:
        return self.kind == "vector"

    @property
    def is_aggregate(self) -> bool:
        """`void` and an opaque structure count as aggregates of nothing."""
        return self.kind in ("array", "struct", "packed", "void", "opaque")

    @property
    def element(self) -> Type:
        """The type of a vector's lanes. Any other type is its own."""
        return self.members[0] if self.kind == "vector" else self

    def with_element(self, element: Type) -> Type:
        """A vector of as many lanes, or a scalar if this is one."""
        return vector(self.count, element) if self.is_vector else element

    @cached_property
    def kinds(self) -> frozenset[str]:
        """Its own kind, and those of all the types in it."""
        return frozenset([self.kind]).union(*(member.kinds for member in self.members))

    @property
    def bits(self) -> int:
        """Of a scalar or a vector."""
        return self.element.scalar_bits * self.count

    @property
    def words(self) -> int:
        return -(-self.bits // _WORD_BITS)

    @property
    def stored_bytes(self) -> int:
        return -(-self.bits // 8)

    @cached_property
    def align(self) -> int:
        if self.is_aggregate:
            return 1 if self.kind == "packed" else max((m.align for m in self.members), default=1)
        natural = 1 << (self.stored_bytes - 1).bit_length()
        return natural if self.is_vector else 16 if natural > 8 else min(natural, _WORD_BITS // 8)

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


@cache
def integer(bits: int) -> Type:
    return Type("int", bits)


def vector(count: int, element: Type) -> Type:
    return Type("vector", 0, (element,), count)


def array(count: int, element: Type) -> Type:
    return Type("array", 0, (element,), count)


def structure(*members: Type) -> Type:
    return Type("struct", 0, members)


I1, I8, I16, I32, I64 = map(integer, (1, 8, 16, 32, 64))
BFLOAT, FLOAT = Type("bfloat", 16), Type("float", 32)
POINTER = Type("ptr", _WORD_BITS)
VOID = Type("void")
METADATA = Type("metadata")
