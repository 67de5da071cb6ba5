"""Resolves a core's symbols across its kernel objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tilewright.diagnostics import DesignError
from tilewright.hostcode.probes import NO_PROBES, Probes
from tilewright.hostcode.units import Unit, compile_unit
from tilewright.kernels.objects import KernelObject

_MATH = """acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fdim
floor fma fmax fmin fmod lgamma log log10 log1p log2 logb modf nearbyint nextafter pow remainder
rint round scalbn sin sinh sqrt tan tanh tgamma trunc"""
_HOST_SYMBOLS = frozenset(
    [name + suffix for name in _MATH.split() for suffix in ("", "f")]
    + ["frexp", "ldexp", "hypot", "memcmp", "memcpy", "memmove", "memset", "strlen"]
)
_CONSTRUCTORS = "llvm.global_ctors"


@dataclass
class Member:
    """A kernel object within one program, with the part of it that the program reaches."""

    kernel: KernelObject
    unit: Unit
    # Sets its symbols apart. It is no digest, so editing a kernel leaves the body's code alone.
    number: int = 0
    reached: set[str] = field(default_factory=set)
    # For each symbol that another member defines, its name in the library.
    borrowed: dict[str, str] = field(default_factory=dict)

    def library_name(self, symbol: str) -> str:
        if symbol in self.unit.references:
            return f"k{self.number}.{symbol}"
        return self.borrowed.get(symbol, symbol)

    def inner_name(self, outer: str, *, by_alias: bool) -> str | None:
        """The object's own name for what others call `outer`."""
        if by_alias:
            prefix = f"{self.kernel.prefix}_"
            if not (self.kernel.prefix and outer.startswith(prefix)):
                return None
            outer = outer[len(prefix) :]
        return next((s for s in self.unit.exports if self.kernel.outer_name(s) == outer), None)


def find_definitions(members: Iterable[Member], symbol: str) -> list[tuple[Member, str]]:
    return [
        (member, inner)
        for member in members
        if (
            inner := member.inner_name(symbol, by_alias=False)
            or member.inner_name(symbol, by_alias=True)
        )
    ]


def load_members(kernels: Iterable[KernelObject], probes: Probes = NO_PROBES) -> list[Member]:
    return [Member(kernel, compile_unit(kernel, probes), n) for n, kernel in enumerate(kernels)]


def take_from_archives(
    objects: Sequence[Member], archived: Sequence[Member], called: Iterable[str]
) -> list[Member]:
    """As a linker does: for each symbol still undefined, the first member that defines it."""

    def imports(member: Member) -> list[str]:
        own = member.unit.references
        return [member.kernel.outer_name(s) for used in own.values() for s in used if s not in own]

    taken: list[Member] = []
    wanted = [*called, *(symbol for member in objects for symbol in imports(member))]
    while True:
        undefined = [s for s in wanted if not find_definitions([*objects, *taken], s)]
        useful = (m for m in archived if any(find_definitions([m], s) for s in undefined))
        if (member := next(useful, None)) is None:
            return taken
        taken.append(member)
        wanted = undefined + imports(member)


def reach(members: Sequence[Member], roots: Iterable[tuple[Member, str]]) -> None:
    """Marks what the roots need. As on the device, code that nothing calls may be incomplete."""
    pending = list(roots)
    while pending:
        member, symbol = pending.pop()
        if symbol in member.reached:
            continue
        member.reached.add(symbol)
        if _CONSTRUCTORS in member.unit.references:
            pending.append((member, _CONSTRUCTORS))
        for needed in member.unit.references[symbol]:
            if needed in member.unit.references:
                pending.append((member, needed))
            elif found := find_definitions(members, member.kernel.outer_name(needed)):
                member.borrowed[needed] = found[0][0].library_name(found[0][1])
                pending.append(found[0])
            elif not (needed.startswith(("llvm.", "tw_")) or needed in _HOST_SYMBOLS):
                raise DesignError(
                    f"'{symbol}' in '{member.kernel.name}' uses '{needed}', which none of the "
                    "core's objects defines",
                    help="define it, or link the core with the object that does",
                )
