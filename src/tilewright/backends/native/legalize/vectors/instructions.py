"""LLVM's instructions on vectors. A rule that gives None leaves its instruction to scalar code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from tilewright import llvmir
from tilewright.backends.native.code import Operand
from tilewright.backends.native.legalize import integers, intrinsics
from tilewright.backends.native.legalize.data import Datum, Lowered
from tilewright.backends.native.legalize.state import Lowering
from tilewright.backends.native.legalize.vectors import arithmetic, builtins, memory
from tilewright.backends.native.legalize.vectors.shuffles import ANY, shuffle
from tilewright.backends.native.legalize.vectors.sums import as_products, uniform
from tilewright.backends.native.legalize.vectors.values import (
    CLAMPS,
    PIECE_BITS,
    REGISTER_BITS,
    WRAP,
    Held,
    Mask,
    Piece,
    Pieces,
    Repeated,
    Wide,
    chunks,
    is_mask,
    is_wide,
    padded,
    piece_count,
)
from tilewright.llvmir import Instruction
from tilewright.llvmir.types import VOID, Type
from tilewright.llvmir.values import natural

Rule = Callable[[Lowering, Instruction], Lowered | None]
_RULES: dict[str, Rule] = {}
_EXTREMES = {"smin": "min_ge", "umin": "min_ge", "smax": "max_lt", "umax": "max_lt"}
_ZERO = "zeroinitializer"
_DONE = Datum(VOID, [])


def _lowers(*opcodes: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(opcodes, rule))
        return rule

    return register


def _wide(type_: Type, pieces: Pieces | None) -> Wide | None:
    return None if pieces is None else Wide(type_, pieces[: piece_count(type_.bits)])


def _has_short_lanes(type_: Type) -> bool:
    return is_wide(type_) and type_.element.bits <= 32


def _binary_pieces(s: Lowering, opcode: str, bits: int, x: Pieces, y: Pieces) -> Pieces | None:
    if opcode in ("and", "or"):
        return s.unit.each(opcode, x, y)
    if opcode == "xor":
        return arithmetic.xor(s.unit, x, y)
    if bits > 32:
        return None
    if opcode in _EXTREMES:
        return s.unit.each(f"{_EXTREMES[opcode]}.{bits}.{opcode[0]}", x, y)
    if opcode == "mul":
        return arithmetic.multiply(s.unit, x, y, bits)
    return s.unit.each(f"{opcode}.{bits}", x, y)


@_lowers("add", "sub", "mul", "and", "or", "xor")
def _binary(s: Lowering, i: Instruction) -> Lowered | None:
    if is_mask(i.type) and i.opcode in ("and", "or", "xor"):
        return Mask(i.type, integers.bitwise(s.b, i.opcode, *map(s.mask, i.operands)))
    if not is_wide(i.type):
        return None
    if i.type.element.bits == 32 and (products := as_products(s, i)):
        return _wide(i.type, products)
    return _wide(
        i.type, _binary_pieces(s, i.opcode, i.type.element.bits, *map(s.pieces, i.operands))
    )


@_lowers("shl", "lshr", "ashr")
def _shift(s: Lowering, i: Instruction) -> Lowered | None:
    if not _has_short_lanes(i.type) or (by := uniform(s, i.operands[1])) is None:
        return None
    if i.type.element.bits == 32 and (products := as_products(s, i)):
        return _wide(i.type, products)
    x = s.pieces(i.operands[0])
    return _wide(i.type, arithmetic.shift(s.unit, i.opcode, x, by, i.type.element.bits))


@_lowers("fneg")
def _negate(s: Lowering, i: Instruction) -> Lowered | None:
    if not _has_short_lanes(i.type):
        return None
    x, bits = s.pieces(i.operands[0]), i.type.element.bits
    return Wide(i.type, s.unit.each(f"add.{bits}", x, arithmetic.constant(bits, 1 << bits - 1, x)))


@_lowers("icmp", "fcmp")
def _compare(s: Lowering, i: Instruction) -> Lowered | None:
    lane = i.operands[0].type.element
    if not _has_short_lanes(i.operands[0].type) or i.predicate in ("true", "false"):
        return None
    x, y = map(s.pieces, i.operands)
    if i.opcode == "icmp":
        words = arithmetic.compare(s.unit, i.predicate, x, y, lane.bits)
    else:
        words = arithmetic.compare_floats(s.unit, i.predicate, x, y, lane)
    return Mask(i.type, words[: i.type.words])


@_lowers("select")
def _select(s: Lowering, i: Instruction) -> Lowered | None:
    test, bits = i.operands[0], i.type.element.bits
    if is_mask(i.type) and test.type.is_vector:
        b, words = s.b, zip(*map(s.mask, i.operands), strict=True)
        return Mask(i.type, [b.xor(y, b.both(which, b.xor(x, y))) for which, x, y in words])
    if not is_wide(i.type) or (test.type.is_vector and bits > 32):
        return None
    x, y = map(s.pieces, i.operands[1:])
    if test.type.is_vector:
        return Wide(i.type, s.unit.select(bits, s.mask(test), x, y))
    mask = s.b.sub(0, s.b.both(s.value(test).word, 1))
    return Wide(i.type, s.unit.select(16, [mask] * len(x), x, y))


def _narrowed(s: Lowering, i: Instruction) -> Pieces | None:
    """Words on their way to shorter lanes by way of an accumulator, with the shift before that."""
    (x,), want, clamps = i.operands, i.type.element.bits, CLAMPS in i.attachments
    if x.type.element.bits != 32 or not (clamps or s.unit.narrowing == WRAP):
        return None
    made = s.definitions.get(x)
    by = uniform(s, made.operands[1]) if made and made.opcode in ("ashr", "lshr") else None
    hides_top = isinstance(by, int) and by + want <= 32 and not clamps
    if made and by is not None and (made.opcode == "ashr" or hides_top):
        x = made.operands[0]
    elif clamps or s.unit.is_sum(s.pieces(x)):
        by = 0
    else:
        return None
    return arithmetic.narrowed(s.unit, s.pieces(x), 32, want, by, i.attachments.get(CLAMPS) != 0)


@_lowers("trunc", "zext", "sext")
def _resize(s: Lowering, i: Instruction) -> Lowered | None:
    (x,), want = i.operands, i.type.element.bits
    if is_mask(x.type) and _has_short_lanes(i.type):
        zeros = [Repeated.of(32, 0)] * piece_count(i.type.bits)
        ones = arithmetic.constant(want, 1 if i.opcode == "zext" else -1, zeros)
        return Wide(i.type, s.unit.select(want, s.mask(x), ones, zeros))
    if not (is_wide(x.type) and is_wide(i.type)):
        return None
    pieces, bits = s.pieces(x), x.type.element.bits
    if i.opcode == "trunc":
        return _wide(i.type, _narrowed(s, i) or arithmetic.truncate(s.unit, pieces, bits, want))
    return _wide(i.type, arithmetic.extend(s.unit, pieces, bits, want, i.opcode == "sext"))


@_lowers("fpext")
def _widen_bf16(s: Lowering, i: Instruction) -> Lowered | None:
    (x,) = i.operands
    if not is_wide(x.type) or (x.type.element.kind, i.type.element.kind) != ("bfloat", "float"):
        return None
    wide = [p for piece in s.pieces(x) for p in s.unit.vector("from_bf16.16.32.16", [piece])]
    return _wide(i.type, wide)


@_lowers("bitcast", "freeze")
def _same_bits(s: Lowering, i: Instruction) -> Lowered | None:
    (x,) = i.operands
    if is_wide(x.type) and is_wide(i.type):
        return Wide(i.type, s.pieces(x))
    if is_mask(x.type):
        return Mask(i.type, s.mask(x)) if is_mask(i.type) else s.from_words(i.type, s.mask(x))
    return Mask(i.type, s.words_of(s.value(x))) if is_mask(i.type) else None


def _chosen(mask: llvmir.Value) -> list[int]:
    if isinstance(mask, llvmir.Special):
        return [0 if mask.word == _ZERO else ANY] * mask.type.count
    assert isinstance(mask, llvmir.Aggregate | llvmir.Splat)
    lanes = [ANY if (n := natural(each)) is None else n for each in mask.operands]
    return lanes * (mask.type.count // len(lanes))


@_lowers("shufflevector")
def _shuffle(s: Lowering, i: Instruction) -> Lowered | None:
    (x, y, mask), bits = i.operands, i.type.element.bits
    lanes, count = _chosen(mask), x.type.count
    if not is_wide(i.type):
        if not is_wide(x.type):
            return None
        picked = [_lane(s, (x, y)[max(n, 0) // count], max(n, 0) % count) for n in lanes]
        return Datum(i.type, picked)
    if not is_wide(x.type):
        both = s.value(x).lanes + s.value(y).lanes
        return s.as_wide(Datum(i.type, [both[max(n, 0)] for n in lanes]))
    made = s.definitions.get(x)
    if set(lanes) <= {0, ANY} and made and made.opcode == "insertelement":
        if natural(made.operands[2]) == 0:
            lane = Repeated.of(bits, *s.value(made.operands[1]).lanes[0])
            return Wide(i.type, [lane] * piece_count(i.type.bits))
    if made and made.opcode == "shufflevector" and is_wide(made.operands[0].type):
        # One instruction may do both, such as taking every other lane and adding zeros.
        (source, other, first), before = made.operands, len(s.b.ops)
        if (
            isinstance(y, llvmir.Special)
            and isinstance(other, llvmir.Special)
            and other.word != _ZERO
        ):
            inner = [n if n < source.type.count else ANY for n in _chosen(first)]
            composed = [
                ANY if n == ANY else inner[n] if n < count else source.type.count for n in lanes
            ]
            pieces = _shuffled(s, source, y, composed)
            if sum(op.rule is not None for op in s.b.ops[before:]) <= len(chunks(pieces)) + 1:
                return Wide(i.type, pieces)
    return Wide(i.type, _shuffled(s, x, y, lanes))


def _shuffled(s: Lowering, x: llvmir.Value, y: llvmir.Value, lanes: Sequence[int]) -> Pieces:
    bits, count = x.type.element.bits, x.type.count
    room = piece_count(max(x.type.bits, REGISTER_BITS))
    places = [n + (room * PIECE_BITS // bits - count) * (n >= count) for n in lanes]
    second = [*s.pieces(y)] * (2 if isinstance(y, llvmir.Special) else 1)
    return shuffle(s.unit, [*padded(s.pieces(x), room), *second], places, bits // 8)


def _register_of(
    s: Lowering, pieces: Pieces, index: Operand, bits: int
) -> tuple[list[Piece], Operand]:
    """The register that holds a lane, and the lane's place in it."""
    registers, lanes, b = chunks(pieces), REGISTER_BITS // bits, s.b
    if isinstance(index, int):
        return registers[index // lanes % len(registers)], index % lanes
    found = registers[0]
    for number, other in enumerate(registers[1:], 1):
        is_here = b.binary("eq", b.right(index, lanes.bit_length() - 1), number)
        found = s.unit.select(16, [b.sub(0, is_here)], other, found)
    return found, b.both(index, lanes - 1)


def _lane(s: Lowering, x: llvmir.Value, index: Operand) -> list[Operand]:
    if isinstance(index, int) and isinstance(known := s.lowered(x), Datum):
        return known.lanes[index % x.type.count]
    bits, count = min(x.type.element.bits, 32), x.type.element.words
    places = (s.b.add(s.b.mul(index, count), word) for word in range(count))
    registers = [_register_of(s, s.pieces(x), place, bits) for place in places]
    return [s.unit.emit(f"extract.{bits}", register, place)[0] for register, place in registers]


def _index(s: Lowering, i: Instruction) -> Operand:
    index = s.value(i.operands[-1])
    return s.b.extend(index.word, min(index.type.bits, 32), sign=False)


@_lowers("extractelement")
def _extract(s: Lowering, i: Instruction) -> Lowered | None:
    x = i.operands[0]
    return Datum(i.type, [_lane(s, x, _index(s, i))]) if is_wide(x.type) else None


@_lowers("insertelement")
def _insert(s: Lowering, i: Instruction) -> Lowered | None:
    if not is_wide(i.type):
        return None
    b, pieces, index = s.b, list(s.pieces(i.operands[0])), _index(s, i)
    bits, words = min(i.type.element.bits, 32), s.value(i.operands[1]).lanes[0]
    lanes, registers = REGISTER_BITS // bits, chunks(pieces)
    for offset, word in enumerate(words):
        place = b.add(b.mul(index, len(words)), offset)
        for number, old in enumerate(registers):
            is_here = len(registers) == 1 or b.binary(
                "eq", b.right(place, lanes.bit_length() - 1), number
            )
            if is_here != 0:
                new = s.unit.vector(f"insert.{bits}", old, word, b.both(place, lanes - 1))
                is_sure = isinstance(is_here, int)
                registers[number] = (
                    new if is_sure else s.unit.select(16, [b.sub(0, is_here)], new, old)
                )
    return _wide(i.type, [piece for register in registers for piece in register])


@_lowers("load")
def _load(s: Lowering, i: Instruction) -> Lowered | None:
    size, align = i.type.stored_bytes, i.align or i.type.align
    if not is_wide(i.type) or (size <= 16 and 4 <= align < size):
        return None
    access = replace(s.access, volatile=bool(i.flags))
    return Wide(i.type, memory.load(s.unit, s.value(i.operands[0]).word, size, align, access))


@_lowers("store")
def _store(s: Lowering, i: Instruction) -> Lowered | None:
    x, address = i.operands
    size, align = x.type.stored_bytes, i.align or x.type.align
    if not is_wide(x.type) or (size <= 16 and 4 <= align < size):
        return None
    access = replace(s.access, volatile=bool(i.flags))
    memory.store(s.unit, s.value(address).word, s.pieces(x), size, align, access)
    return _DONE


def _reduce(s: Lowering, opcode: str, x: llvmir.Value) -> Lowered | None:
    """Each step folds the upper half onto the lower."""
    pieces, bits, size = list(s.pieces(x)), x.type.element.bits, x.type.stored_bytes
    while (size := size // 2) >= bits // 8:
        half = piece_count(8 * size)
        upper = (
            pieces[half:]
            if len(pieces) > half
            else s.unit.vector("shift", pieces, pieces, size)[:1]
        )
        pieces = list(_binary_pieces(s, opcode, bits, pieces[:half], upper) or ())
    return Datum(x.type.element, [[*s.unit.emit(f"extract.{bits}", pieces, 0)]])


def _builtin(s: Lowering, i: Instruction, lower: builtins.Lower) -> Lowered:
    args: list[list[Piece | Operand]] = [
        [*(s.pieces(each) if is_wide(each.type) else s.words_of(s.value(each)))]
        for each in i.operands
    ]
    given: Sequence[Piece | Operand] = lower(s.unit, args)
    if is_wide(i.type):
        return Wide(i.type, [p for p in given if p is None or isinstance(p, Held | Repeated)])
    return s.from_words(i.type, [builtins.word_of([word]) for word in given])


@_lowers("call")
def _call(s: Lowering, i: Instruction) -> Lowered | None:
    if lower := builtins.lowerings(s.core).get(i.callee_name):
        return _builtin(s, i, lower)
    if i.callee_name.startswith("tw_undefined"):
        return Wide(i.type, [None] * piece_count(i.type.bits))
    if not (
        i.callee_name.startswith("llvm.") and i.operands and _has_short_lanes(i.operands[0].type)
    ):
        return None
    name, bits = intrinsics.plain_name(i.callee_name), i.operands[0].type.element.bits
    if name in _EXTREMES:
        return _wide(i.type, _binary_pieces(s, name, bits, *map(s.pieces, i.operands)))
    if name == "abs":
        return Wide(i.type, s.unit.each(f"abs_gtz.{bits}.s", s.pieces(i.operands[0])))
    if name == "fabs":
        x = s.pieces(i.operands[0])
        return Wide(
            i.type, s.unit.each("and", x, arithmetic.constant(bits, (1 << bits - 1) - 1, x))
        )
    folded = name.removeprefix("vector.reduce.")
    if folded != name and folded in ("add", "mul", "and", "or", "xor", *_EXTREMES):
        return _reduce(s, folded, i.operands[0])
    return None


def lower(s: Lowering, instruction: Instruction) -> Lowered | None:
    types = (instruction.type, *(each.type for each in instruction.operands))
    if instruction.opcode != "call" and not any(each.is_vector for each in types):
        return None
    rule = _RULES.get(instruction.opcode)
    return rule(s, instruction) if rule else None
