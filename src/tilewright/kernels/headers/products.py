"""Peano's intrinsics for products: each shape in each form, for each sign of its factors."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from tilewright.isa.builtins import (
    BF16,
    BFP16,
    F32,
    I8,
    I16,
    I32,
    I64,
    BuiltinTable,
    Product,
    convolution,
    elementwise,
    matrix,
)
from tilewright.kernels.headers.builtins import LANE_TYPES, shape_of
from tilewright.kernels.headers.types import ACCUMULATORS, Vector, factors_of, overload


class _Form(NamedTuple):
    sums: int
    negates_product: bool = False
    negates_first: bool = False
    negates_second: bool = False


_FORMS = {
    "mul": _Form(0),
    "negmul": _Form(0, True),
    "mac": _Form(1),
    "msc": _Form(1, True),
    "negmac": _Form(1, True, True),
    "negmsc": _Form(1, False, True),
    "addmac": _Form(2),
    "addmsc": _Form(2, True),
    "submac": _Form(2, False, False, True),
    "submsc": _Form(2, True, False, True),
}

#: Products that Peano has a name for, and makes of several of the core's.
_COMPOSED = {
    "aie2": (
        Product(elementwise(16), F32 * 16, F32 * 16, F32),
        Product(matrix(4, 8, 4), F32 * 32, F32 * 32, F32),
        Product(elementwise(16), I32 * 16, I32 * 16, I64),
        Product(elementwise(16, 2), I32 * 32, I32 * 32, I64),
        Product(elementwise(16, 2), I32 * 32, I16 * 32, I64),
        Product(elementwise(16, 2), I16 * 32, I32 * 32, I64),
        Product(elementwise(32), I32 * 32, I16 * 32, I32),
        Product(elementwise(32), I16 * 32, I32 * 32, I32),
        Product(matrix(4, 2, 4), I32 * 16, I32 * 16, I64),
        Product(matrix(4, 4, 4), I32 * 16, I16 * 32, I64),
        Product(matrix(4, 4, 4), I16 * 32, I32 * 16, I64),
        Product(matrix(2, 4, 8), I32 * 16, I16 * 32, I64),
        Product(matrix(2, 4, 8), I16 * 32, I32 * 32, I64),
        Product(convolution(16, 4), I32 * 32, I16 * 32, I64),
        Product(convolution(16, 4), I16 * 32, I32 * 16, I64),
    ),
    "aie2p": (
        *(Product(elementwise(n), F32 * n, F32 * n, F32) for n in (16, 32, 64)),
        Product(elementwise(16), BF16 * 16, BF16 * 16, F32),
        Product(elementwise(32), I32 * 32, I32 * 32, I64),
        Product(elementwise(32), I32 * 32, I16 * 32, I64),
        Product(elementwise(32), I16 * 32, I32 * 32, I64),
        Product(matrix(4, 4, 8), I32 * 16, I16 * 32, I64),
        Product(matrix(4, 8, 8), I8 * 32, I8 * 64, I32),
        Product(matrix(4, 4, 8), I16 * 32, I8 * 64, I32),
        Product(matrix(4, 2, 8), I16 * 32, I16 * 32, I32),
        Product(convolution(32, 8), I8 * 64, I8 * 64, I32),
    ),
}


def _spellings(factor: Vector, name: str) -> Iterator[tuple[str, str]]:
    """Parameters, and the lanes that they give. Two registers of words may come one by one."""
    yield f"{factor} {name}", factor.lanes(name)
    if factor.scalar.element is I32 and factor.length == 32:
        half = factor.scalar * 16
        yield f"{half} {name}0, {half} {name}1", factor.lanes(f"concat({name}0, {name}1)")


def _overloads(
    product: Product, x: Vector, y: Vector, name: str, how: str, is_own: bool
) -> Iterator[str]:
    """`name` and `how` give the accuracy, of a product of floats."""
    sums = ACCUMULATORS[product.sum] * product.shape.sums
    call = f"$multiply<{shape_of(product.shape)}, {LANE_TYPES[product.sum]}{how}>"
    # A product of words uses the shift itself, unless the core has it as one instruction.
    has_words = I32 in (product.x.element, product.y.element)
    can_shift = product.sum is I32 or (product.sum is I64 and (is_own or not has_words))
    own_signs = f"{int(x.scalar.is_signed)}, {int(y.scalar.is_signed)}"
    factors = [
        (given, f"{left}, {right}", signs)
        for (a, left), (b, right) in itertools.product(_spellings(x, "x"), _spellings(y, "y"))
        for given, signs in ((f"{a}, {b}", own_signs), (f"{a}, int sx, {b}, int sy", "sx, sy"))
    ]
    for (given, lanes, signs), (prefix, form) in itertools.product(factors, _FORMS.items()):
        addends = ["a", "b"][: form.sums]
        given += "".join(f", {sums} {each}" for each in addends)
        flags = ["zero"] * bool(addends) + ["shift"] * (bool(addends) and can_shift)
        flags += ["negate", *(f"negate_{each}" for each in addends)]
        for suffix, taken in (("", []), ("_conf", flags)):
            bits = [flag if flag in taken else "0" for flag in ("zero", "shift")]
            for flag, negated in zip(("negate", "negate_a", "negate_b"), form[1:], strict=True):
                bits.append("!" * negated + flag if flag in taken else str(int(negated)))
            word = f"$configuration({signs}, {', '.join(bits)})"
            arguments = ", ".join([lanes, word, *map(sums.lanes, addends)])
            parameters = given + "".join(f", int {flag}" for flag in taken)
            yield overload(sums, f"{prefix}_{name}{suffix}", parameters, f"{call}({arguments})")


def _declarations(arch: str, product: Product, is_own: bool) -> Iterator[str]:
    # AIE2's names do not say that a sparse factor lies column by column.
    name = str(product.shape).removesuffix("T") if arch == "aie2" else str(product.shape)
    variants = {name: ""}
    if product.x.element is F32:
        levels = ("low", "fast", "safe")
        variants |= {f"{name}_accuracy_{each}": f", $accuracy::{each}" for each in levels}
    for a, b in itertools.product(factors_of(product.x.element), factors_of(product.y.element)):
        if a == b or product.x.element is not BFP16:
            x, y = a * product.x.length, Vector(b, product.y.length, product.is_sparse)
            for variant, how in variants.items():
                yield from _overloads(product, x, y, variant, how, is_own)


def declarations(arch: str, table: BuiltinTable) -> Iterator[str]:
    for product in (*table.products, *_COMPOSED[arch]):
        yield from _declarations(arch, product, product in table.products)
