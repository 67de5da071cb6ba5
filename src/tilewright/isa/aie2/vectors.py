"""The AIE2 forms that the code generator selects for vectors. `isa/patterns.py` lists the keys.

A `d` in a mnemonic takes the sign from a control register, which Peano's convention keeps clear.
"""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.isa.aie2.builtins import BUILTINS
from tilewright.isa.patterns import SHARED_RULES, Rule

_SIGNS = {"s": "s", "u": "d"}


def _conversions(sign: str, letter: str) -> Iterator[tuple[str, Rule]]:
    for builtin in BUILTINS.family("upshift"):
        (small, length), large = builtin.operands[0], builtin.result.element
        narrow, wide = f"{letter}{small.bits}", f"s{large.bits}"
        key = f"{small.bits}.{large.bits}.{length}.{sign}"
        if small.bits * length == 256:
            load, store = f"vlda.ups.{wide}.{narrow}/", f"vst.srs.{narrow}.{wide}/"
            yield f"upshift.{key}", Rule(f"vups.{wide}.{narrow}/w", fused=load)
            yield f"shift_round.{key}", Rule(f"vsrs.{narrow}.{wide}/w", fused=store)
        else:
            half = f"{small.bits}.{large.bits}.{length // 2}.{sign}"
            yield f"upshift.{key}", Rule(f"vups.{wide}.{narrow}/x", half=f"upshift.{half}")
            yield f"shift_round.{key}", Rule(f"vsrs.{narrow}.{wide}/x", half=f"shift_round.{half}")
    for bits in (4, 8):
        narrow, wide = f"{letter}{bits}", f"{letter}{2 * bits}"
        key = f"{bits}.{2 * bits}.{256 // bits}.{sign}"
        yield f"unpack.{key}", Rule(f"vunpack.{wide}.{narrow}")
        yield f"pack.{key}", Rule(f"vpack.{narrow}.{wide}", fused=f"vst.pack.{narrow}.{wide}/")


def _rules() -> Iterator[tuple[str, Rule]]:
    for sign, letter in _SIGNS.items():
        yield from _conversions(sign, letter)
        for bits in (8, 16, 32):
            for name in ("lt", "ge", "min_ge", "max_lt", "abs_gtz"):
                yield f"{name}.{bits}.{sign}", Rule(f"v{name}.{letter}{bits}")
    for bits in (8, 16, 32):
        yield f"extract.{bits}", Rule(f"vextract.d{bits}")
        yield f"insert.{bits}", Rule(f"vinsert.{bits}", implied="r29")
    for count, name in enumerate(("vmul", "vmac", "vaddmac")):
        yield f"multiply.{count}.x.x", Rule(f"{name}/dense")
        yield f"multiply_floats.{count}.x.x", Rule(f"{name}.f/dense")


RULES = {
    **SHARED_RULES,
    **dict(_rules()),
    "from_bf16.16.32.16": Rule("vconv.fp32.bf16", fused="vlda.conv.fp32.bf16/"),
    "to_bf16.16.32.16": Rule("vconv.bf16.fp32", fused="vst.conv.bf16.fp32/"),
    "shuffle": Rule("vshuffle"),
    "add_sums.i32": Rule("vadd", setting=0),
    "add_sums.i64": Rule("vadd", setting=2),
    "add_sums.f32": Rule("vadd.f", setting=0x1C),
    "clear.512": Rule("vclr/bm"),
    "clear.1024": Rule("vclr/cm"),
    "load.vector.16": Rule("vlda.128"),
    "load.vector.32": Rule("vlda/w."),
    "load.accumulator.32": Rule("vlda/am."),
    "store.vector.16": Rule("vst.128/w."),
    "store.vector.32": Rule("vst/w."),
    "store.accumulator.32": Rule("vst/am."),
}
