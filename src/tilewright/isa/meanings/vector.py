"""The vector units: conversions, the adder, the permuter and the multiplier."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from tilewright.isa.meanings.memory import load, store
from tilewright.isa.step_codes import BYPASSED, NEGATED, Factors, Term
from tilewright.isa.steps import Latch, Meaning, Steps, Value

#: The lane library works on 16 lanes at a time, which may be more than a result has.
_LEAST_ROOM = 128


def sign_of(i: Steps, letter: str) -> Value:
    """`s` is signed, `g` leaves it to that operand, and `d` to the form's control register."""
    if letter == "d":
        return i.read(next(name for name, *_ in i.form.reads if name.endswith("Sign")))
    return i.read("g") if letter == "g" else 1


# Conversions, each between registers or fused with a load or a store. Their lanes have `narrow` and
# `wide` bits, or twice as many where the register `doubled` says so.


def _source(i: Steps, size: int) -> Value:
    return i.read("a") if i.has("a") else load(i, size)


def _deliver(i: Steps, value: Latch, size: int) -> None:
    if i.has("d"):
        i.write("d", value)
    else:
        store(i, size, value)


def widen(i: Steps, narrow: int, wide: int, sign: Value, doubled: Value = 0) -> None:
    """With a shift it is an upshift, and without one it unpacks."""
    size = i.size("d")
    shifting = (i.read("s"), i.read(i.core.registers.saturation)) if i.has("s") else (0, 0)
    inputs = _source(i, size * narrow // wide), sign, doubled, *shifting
    detail = narrow | wide << 8 | size << 16
    i.write("d", i.run("widen", [max(size, _LEAST_ROOM)], *inputs, detail=detail)[0])


def narrow(i: Steps, narrow: int, wide: int, sign: Value, doubled: Value = 0) -> None:
    """With a shift it rounds and saturates an accumulator, and without one it packs."""
    size, roles = i.size("a"), i.core.registers
    shifting = (i.read("s"), i.read(roles.rounding)) if i.has("s") else (0, 0)
    inputs = i.read("a"), sign, doubled, i.read(roles.saturation), *shifting
    narrowed = i.run("narrow", [64], *inputs, detail=narrow | wide << 8 | size << 16)[0]
    _deliver(i, narrowed, size * narrow // wide)


def _from_bf16(i: Steps) -> None:
    size = i.size("d")
    i.write("d", i.run("from_bf16", [size], _source(i, size // 2), detail=size // 4)[0])


def _to_bf16(i: Steps) -> None:
    size, rounding = i.size("a") // 2, i.read(i.core.registers.rounding)
    _deliver(i, i.run("to_bf16", [size], i.read("a"), rounding, detail=size // 2)[0], size)


def _floor(i: Steps, half: str = "0") -> None:
    i.write("d", i.run("floor_bf16", [64], i.read("a"), i.read("s"), detail=16 * int(half))[0])


# The vector unit's adder and permuter

#: Instructions that share the step of another, or keep one of its two results.
_HALVES = {
    "vbneg_ltz.s": "vbneg_ltz",
    "vneg_gtz.": "vneg_gtz",
    "vsub": "vsub_lt",
    "vlt": "vsub_lt",
    "vge": "vsub_ge",
}


def _vector_and_flags(i: Steps, vector: Latch, flags: Latch) -> None:
    for letter, value in (("d", vector), ("e", flags)):
        if i.has(letter):
            i.write(letter, value)


def _lanewise(i: Steps, name: str, bits: str, sign: str = "s") -> None:
    first = i.latched(i.read("a"))
    word = i.read("k") if i.has("k") else sign_of(i, sign)
    inputs = first, i.read("b") if i.has("b") else first, word
    _vector_and_flags(i, *i.run(_HALVES.get(name, name), [64, 8], *inputs, detail=int(bits)))


def _compare_bf16(i: Steps, test: str) -> None:
    inputs = i.read("a"), i.read("b")
    _vector_and_flags(i, *i.run("compare_bf16", [64, 8], *inputs, detail=test.endswith("ge")))


def _extracted(i: Steps, bits: str, sign: Value) -> Latch:
    return i.run("vextract", [16], i.read("a"), i.read(i.has("k", "i")), sign, detail=int(bits))[0]


def _extract(i: Steps, sign: str, bits: str) -> None:
    i.write("d", _extracted(i, bits, sign_of(i, sign)))


def _broadcast(i: Steps, bits: str, extracts: bool = False, shuffles: bool = False) -> None:
    value = _extracted(i, bits, 0) if extracts else i.read("v")
    vector = i.run("vbcst", [64], value, detail=int(bits))[0]
    if shuffles:
        zeros = i.run("clear", [64], detail=64)[0]
        vector = i.run("vshuffle", [64], vector, zeros, i.read("r29"))[0]
    i.write("d", vector)


def _insert(i: Steps, bits: str, first: str = "") -> None:
    inputs = i.read("a"), 0 if first else i.read("r29"), i.read("v")
    i.write("d", i.run("vinsert", [64], *inputs, detail=int(bits))[0])


def _push(i: Steps, end: str, bits: str) -> None:
    i.write("d", i.run(f"vpush_{end}", [64], *map(i.read, "av"), detail=int(bits))[0])


def _permute(i: Steps, kind: str) -> None:
    inputs = *map(i.read, "abk"), i.read("s") if i.has("s") else 0
    i.write("d", i.run(kind, [i.size("d")], *inputs)[0])


# The multiplier

#: The signs with which the product, the first and the second accumulator are added.
_SUMS = {
    **{"mul": "+..", "negmul": "-..", "mac": "++.", "msc": "-+.", "negmac": "--.", "negmsc": "+-."},
    **{"addmac": "+++", "addmsc": "-++", "submac": "++-", "submsc": "-+-"},
    **{"add": ".++", "sub": ".+-", "negadd": ".--", "negsub": ".-+", "neg": ".-."},
}


def _factors(i: Steps, are_floats: bool) -> Factors:
    """The registers' sizes tell: a whole number of vectors, and perhaps exponents or a mask."""
    kind = Factors.FLOATS if are_floats else Factors(0)
    if not i.has("a"):
        return kind
    for letter, long in (("a", Factors.LONG_X), ("b", Factors.LONG_Y)):
        kind |= long if i.size(letter) >= 128 else 0
    if i.size("a") % 64:
        return kind | Factors.BLOCKS
    return kind | Factors.SPARSE if i.size("b") % 64 else kind


def accumulate(i: Steps, name: str, are_floats: bool = False, second: Value | None = None) -> None:
    """`second` is the second accumulator, if that is no operand."""
    signs = dict(zip(Term, _SUMS[name[1:]], strict=True))
    terms = sum(term.value for term, sign in signs.items() if sign != ".")
    terms += sum(term.value << NEGATED for term, sign in signs.items() if sign == "-")
    held = [operand for operand in i.form.operands if operand.name in "ct"]
    sums = [i.read(operand.name, bypassed=False) for operand in held]
    terms |= BYPASSED * any(operand.bypass for operand in held)
    sums += [] if second is None else [second]
    factors = [i.read(letter) for letter in "ab" if i.has(letter)]
    inputs = i.read("k"), *[*sums, 0, 0][:2], *factors
    detail = terms | _factors(i, are_floats) | i.size("d") << 16
    i.write("d", i.run("accumulate", [i.size("d")], *inputs, detail=detail)[0])


def _clear(i: Steps) -> None:
    i.write("d", i.run("clear", [i.size("d")], detail=i.size("d"))[0])


MEANINGS: Mapping[str, Meaning] = {
    "from_bf16": _from_bf16,
    "to_bf16": _to_bf16,
    "floor": _floor,
    "lanewise": _lanewise,
    "compare_bf16": _compare_bf16,
    "insert": _insert,
    "extract": _extract,
    "broadcast": _broadcast,
    "broadcast_lane": partial(_broadcast, extracts=True),
    "broadcast_shuffled": partial(_broadcast, shuffles=True),
    "broadcast_lane_shuffled": partial(_broadcast, extracts=True, shuffles=True),
    "push": _push,
    "permute": _permute,
    "accumulate": accumulate,
    "accumulate_floats": partial(accumulate, are_floats=True),
    "clear": _clear,
}
