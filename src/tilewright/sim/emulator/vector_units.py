"""Declares a core's vector units to the C runtime, from its table of builtins."""

from __future__ import annotations

from collections import defaultdict

from tilewright.isa.builtins import BFP16, F32, Lanes, Product, builtins_of
from tilewright.isa.step_codes import Factors
from tilewright.isa.target import CoreTarget


def _bytes(lanes: Lanes) -> int:
    return lanes.length * lanes.element.bits // 8


def _kind(product: Product) -> int:
    floats = Factors.FLOATS * (product.sum is F32)
    blocks = Factors.BLOCKS * (product.x.element is BFP16)
    return floats | blocks | Factors.SPARSE * product.is_sparse


def _definition(product: Product) -> str:
    sparse_element = product.is_sparse * max(product.y.element.bits // 8, 1)
    sizes = f"{_bytes(product.x)}, {_bytes(product.y)}, {sparse_element}"
    return f"do({product.symbol}, {product.lane_function}, {sizes}, {product.lanes_shape})"


def declarations(target: CoreTarget) -> str:
    """Shapes that share a mode differ in their factors' lengths, by which the runtime chooses."""
    table = builtins_of(target.name)
    by_key: dict[int, list[Product]] = defaultdict(list)
    for product in sorted(table.products, key=lambda each: _bytes(each.x) + _bytes(each.y)):
        if product.mode is not None:
            by_key[_kind(product) | product.mode].append(product)
    products = " ".join(_definition(each) for sharing in by_key.values() for each in sharing)
    modes = " ".join(f"do({key}, {of[0].symbol}, {of[-1].symbol})" for key, of in by_key.items())
    complex_modes = target.emulation.complex_modes.items()
    widths = "".join(f"(key) == {mode} ? {bits} : " for mode, bits in complex_modes)
    return (
        "#include <tilewright/lanes/lanes.h>\n"
        f"enum {{ SHUFFLE_MODES = {table.shuffle_modes}, TABLE_RUN = {table.table_run} }};\n"
        f"#define EACH_PRODUCT(do) {products}\n"
        f"#define EACH_MODE(do) {modes}\n"
        f"#define COMPLEX_X_BITS(key) ({widths}0)\n"
    )
