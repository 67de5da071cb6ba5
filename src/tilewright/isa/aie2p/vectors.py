"""The AIE2P forms that the code generator selects for vectors. `isa/patterns.py` lists the keys.

A sign is one of two registers, which Peano's convention keeps at 0 and at 1. A mode register
chooses between the two widths of lane that a form has.
"""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.isa.aie2p.builtins import BUILTINS
from tilewright.isa.patterns import SHARED_RULES, Rule

_SIGNS = {"s": 1, "u": 0}
_ACCUMULATORS = {512: "bm", 1024: "cm", 2048: "dm"}


def _conversions(sign: str, bit: int) -> Iterator[tuple[str, Rule]]:
    for builtin in BUILTINS.family("upshift"):
        (small, length), large = builtin.operands[0], builtin.result.element
        span = f"{large.bits // small.bits}x/{_ACCUMULATORS[large.bits * length]}"
        key, half = (f"{small.bits}.{large.bits}.{n}.{sign}" for n in (length, length // 2))
        for family, name, access in (("upshift", "ups", "vlda"), ("shift_round", "srs", "vst")):
            yield (
                f"{family}.{key}",
                Rule(
                    f"v{name}.{span}",
                    fixed=(f"{name}sign{bit}",),
                    modes=((f"cr{name}mode", large.bits // 64),),
                    fused=f"{access}.{name}.{span}.",
                    half=f"{family}.{half}" if small.bits * length == 512 else "",
                ),
            )
    for bits in (4, 8):
        for width, register in ((256, "x"), (512, "y")):
            for name, access in (("unpack", "vldb"), ("pack", "vst")):
                yield (
                    f"{name}.{bits}.{2 * bits}.{width // bits}.{sign}",
                    Rule(
                        f"v{name}/{register}",
                        fixed=(f"{name}sign{bit}",),
                        modes=((f"cr{name}size", bits // 8),),
                        fused=f"{access}.{name}/{register}.",
                    ),
                )


def _rules() -> Iterator[tuple[str, Rule]]:
    for sign, bit in _SIGNS.items():
        yield from _conversions(sign, bit)
        for bits in (8, 16, 32):
            for name in ("lt", "ge", "min_ge", "max_lt", "abs_gtz"):
                yield f"{name}.{bits}.{sign}", Rule(f"v{name}.{bits}", fixed=(f"vaddsign{bit}",))
    for bits in (8, 16, 32):
        yield f"extract.{bits}", Rule(f"vextract.{bits}/reg", fixed=("vaddsign0",))
        yield f"insert.{bits}", Rule(f"vinsert.{bits}/reg", implied="r29")
    for count, name in enumerate(("vmul{}/", "vmac{}/", "vaddmac{}/reg.")):
        for factors in ("x.x", "x.y", "y.x", "y.y"):
            yield f"multiply.{count}.{factors}", Rule(name.format("") + factors)
        for factors in ("x.x", "y.y", "ex.ex"):
            yield (
                f"multiply_floats.{count}.{factors.replace('ex', 'blocks')}",
                Rule(name.format(".f") + factors),
            )
    for family, types, access in (
        ("from_bf16", "fp32.bf16", "vlda"),
        ("to_bf16", "bf16.fp32", "vst"),
    ):
        for length, register, half in ((16, "bm", ""), (32, "cm", f"{family}.16.32.16")):
            name = f"conv.{types}/{register}"
            yield f"{family}.16.32.{length}", Rule(f"v{name}", fused=f"{access}.{name}.", half=half)


RULES = {
    **SHARED_RULES,
    **dict(_rules()),
    "shuffle": Rule("vshuffle/x"),
    "broadcast_lane.128": Rule("vextbcst.128/reg"),
    "broadcast_lane_shuffled.64": Rule("vextbcstshfl.64", implied="r29"),
    "add_sums.i32": Rule("vadd/reg", setting=0),
    "add_sums.i64": Rule("vadd/reg", setting=2),
    "add_sums.f32": Rule("vadd.f/reg", setting=0x3C),
    "clear.2048": Rule("vclr"),
    "to_blocks.8": Rule("vconv.bfp16ebs8.fp32"),
    "to_blocks.16": Rule("vconv.bfp16ebs16.fp32"),
    "exp2": Rule("vexp2"),
    "tanh": Rule("vtanh"),
    "inverse": Rule("inv/plain"),
    "inverse_sqrt": Rule("invsqrt/plain"),
    "sqrt": Rule("sqrt/plain"),
    "float_to_fixed": Rule("mov/flt2fx"),
    "fixed_to_float": Rule("mov/fx2flt"),
    "load.vector.16": Rule("vlda.128/w."),
    "load.vector.32": Rule("vlda/w."),
    "load.vector.64": Rule("vlda/x."),
    "load.accumulator.64": Rule("vlda/bm."),
    "store.vector.16": Rule("vst.128/w."),
    "store.vector.32": Rule("vst/w."),
    "store.vector.64": Rule("vst/x."),
    "store.accumulator.64": Rule("vst/bm."),
}
