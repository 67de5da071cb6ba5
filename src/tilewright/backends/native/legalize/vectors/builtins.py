"""The builtins of a core's table, which reach the code generator as calls.

`kernels/headers/builtins.py` declares them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from tilewright.backends.native.code import Memory, Operand, Value
from tilewright.backends.native.legalize.vectors.unit import Input, Unit
from tilewright.backends.native.legalize.vectors.values import (
    PIECE_BYTES,
    Held,
    Piece,
    Repeated,
    piece_count,
)
from tilewright.isa import CoreTarget
from tilewright.isa.builtins import BFP16, Builtin, Product, builtins_of
from tilewright.isa.convention import EXPONENT_BANK, VECTOR_BANK
from tilewright.isa.patterns import Rule

#: Takes the arguments, each a list of pieces or of words. Returns the same of the result.
Lower = Callable[[Unit, Sequence[list[Piece | Operand]]], Sequence[Piece | Operand]]
_Arguments = Sequence[list[Piece | Operand]]
_BLOCK_BANKS = (VECTOR_BANK, VECTOR_BANK, EXPONENT_BANK, EXPONENT_BANK)
_SIGNED = ("upshift", "shift_round", "unpack", "pack")
_CONVERSIONS = (*_SIGNED, "from_bf16", "to_bf16")


def word_of(argument: Sequence[Piece | Operand]) -> Operand:
    word = argument[0]
    assert word is not None and not isinstance(word, Held | Repeated)
    return word


def _conversion(builtin: Builtin, unit: Unit, args: _Arguments) -> list[Piece]:
    small, large = sorted((builtin.operands[0].element.bits, builtin.result.element.bits))
    key = f"{builtin.family}.{small}.{large}.{builtin.result.length}"
    convert = partial(unit.vector, reads_modes=bool(builtin.modes))
    if builtin.family not in _SIGNED:
        return convert(key, *args)
    if isinstance(sign := word_of(args[-1]), int):
        return convert(f"{key}.{'s' if sign else 'u'}", *args[:-1])
    with_sign, without = (convert(f"{key}.{letter}", *args[:-1]) for letter in "su")
    mask = unit.b.sub(0, unit.b.unary("nez", sign))
    return unit.select(32, [mask] * len(without), with_sign, without)


def _add_sums(builtin: Builtin, unit: Unit, args: _Arguments) -> list[Piece]:
    key = f"add_sums.{builtin.result.element.label}"
    config = unit.b.either(word_of(args[2]), unit.rules[key].setting)
    return unit.vector(key, args[0], args[1], config)[: len(args[0])]


def _plain(
    key: str, unit: Unit, args: _Arguments, reads_modes: bool = False
) -> Sequence[Piece | Operand]:
    """The vector that a rule gives, or else its words."""
    leaves = unit.emit(key, *args, reads_modes=reads_modes)
    return unit.pieces(leaves) or leaves


def _exponents(key: str, unit: Unit, args: _Arguments) -> list[Operand]:
    return list(unit.emit(key, *args, reads_modes=True)[2:])


def multiply(
    product: Product, unit: Unit, x: Input, y: Input, config: Operand, *sums: Input
) -> list[Piece]:
    assert product.mode is not None
    config = unit.b.either(config, product.mode << 1)
    result = unit.vector(product.rule(len(sums)), *sums, x, y, config)
    return result[: piece_count(product.result.length * product.sum.bits)]


def _product(product: Product, unit: Unit, args: _Arguments) -> list[Piece]:
    if product.x.element is BFP16:
        args = [args[0] + args[1], args[2] + args[3], *args[4:]]
    return multiply(product, unit, args[0], args[1], word_of(args[2]), *args[3:])


def _look_up(key: str, unit: Unit, args: _Arguments) -> list[Piece]:
    addresses = unit.filled([VECTOR_BANK], args[0])
    leaves = unit.b.emit("vector", addresses, [VECTOR_BANK], memory=Memory(PIECE_BYTES, False))
    unit.b.ops[-1].rule = unit.rules[key]
    return unit.pieces(leaves)


def _move_blocks(
    unit: Unit, code: str, size: int, args: Sequence[Operand], banks: Sequence[str]
) -> list[Value]:
    leaves = unit.b.emit(code, args, banks, memory=Memory(size, writes=not banks))
    forms = unit.core.patterns.fifos[code, size][0]
    unit.b.ops[-1].rule = Rule(forms[-1] if banks else forms[0])
    return leaves


def _load_blocks(
    size: int, wants_exponents: bool, unit: Unit, args: _Arguments
) -> Sequence[Piece | Operand]:
    """C asks for mantissas and exponents in two calls, which mostly follow each other."""
    address, last = word_of(args[0]), unit.b.ops[-1] if unit.b.ops else None
    if last and (last.code, last.args, last.memory) == (
        "load_blocks",
        [address],
        Memory(size, False),
    ):
        leaves: Sequence[Operand] = last.results
    else:
        leaves = _move_blocks(unit, "load_blocks", size, [address], _BLOCK_BANKS)
    return leaves[2:] if wants_exponents else unit.pieces(leaves)


def _store_blocks(size: int, unit: Unit, args: _Arguments) -> list[Piece]:
    leaves = unit.filled(_BLOCK_BANKS, args[1] + args[2])
    _move_blocks(unit, "store_blocks", size, [*leaves, word_of(args[0])], ())
    return []


@cache
def lowerings(core: CoreTarget) -> Mapping[str, Lower]:
    """By the symbol that is called."""
    table, found = builtins_of(core.name), dict[str, Lower]()
    for builtin in table.builtins:
        if builtin.family in _CONVERSIONS:
            found[builtin.symbol] = partial(_conversion, builtin)
        elif builtin.family == "add_sums":
            found[builtin.symbol] = partial(_add_sums, builtin)
        elif builtin.result.element is BFP16:
            key = f"{builtin.family}.{builtin.variant}"
            found[builtin.symbol] = partial(_plain, key, reads_modes=True)
            found[f"{builtin.symbol}_exponents"] = partial(_exponents, key)
        else:
            found[builtin.symbol] = partial(_plain, builtin.family)
    for product in (each for each in table.products if each.is_native):
        found |= {f"{product.symbol}_{count}": partial(_product, product) for count in range(3)}
    for key in core.patterns.rules:
        if key.startswith("look_up") or key.endswith(".bf16"):
            lower = _look_up if key.startswith("look_up") else _plain
            found[f"tw_{key.replace('.', '_')}"] = partial(lower, key)
    for size in {size for _, size in core.patterns.fifos}:
        found[f"tw_load_mantissas_{size}"] = partial(_load_blocks, size, False)
        found[f"tw_load_exponents_{size}"] = partial(_load_blocks, size, True)
        found[f"tw_store_blocks_{size}"] = partial(_store_blocks, size)
    return found


@cache
def giving_sums(core: CoreTarget) -> frozenset[str]:
    """The symbols whose result is in an accumulator."""
    table = builtins_of(core.name)
    widening = (
        each for each in table.builtins if each.family in ("upshift", "from_bf16", "add_sums")
    )
    products = (f"{each.symbol}_{count}" for each in table.products for count in range(3))
    return frozenset([*(each.symbol for each in widening), *products])
