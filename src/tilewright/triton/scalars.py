"""What each elementwise op computes, as a C++ expression on one element.

A bf16 or f16 is held in a float and rounded after every op. Integers are signed, and wrap.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

from tilewright.triton.ttir import Op

_LIBRARY = "exp exp2 log log2 sin cos sqrt erf floor ceil"
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ORDERED = ("{0} == {1}", "{0} > {1}", "{0} >= {1}", "{0} < {1}", "{0} <= {1}")
_UNORDERED = "__builtin_isunordered({0}, {1})"
# In the order of the predicates of `arith.cmpf`.
_FLOAT_TESTS = (
    "false",
    *_ORDERED,
    "{0} < {1} || {0} > {1}",
    f"!{_UNORDERED}",
    *(f"{_UNORDERED} || {test}" for test in _ORDERED),
    "{0} != {1}",
    _UNORDERED,
    "true",
)
FORMULAS = {
    "arith.addf": "{0} + {1}",
    "arith.subf": "{0} - {1}",
    "arith.mulf": "{0} * {1}",
    "arith.divf": "{0} / {1}",
    "arith.remf": "fmodf({0}, {1})",
    "arith.negf": "-{0}",
    "arith.maxnumf": "fmaxf({0}, {1})",
    "arith.minnumf": "fminf({0}, {1})",
    "arith.maximumf": "larger({0}, {1})",
    "arith.minimumf": "smaller({0}, {1})",
    "arith.addi": "bits({0}) + bits({1})",
    "arith.subi": "bits({0}) - bits({1})",
    "arith.muli": "bits({0}) * bits({1})",
    "tt.mulhiui": "upper_product(bits({0}), bits({1}))",
    "arith.divsi": "quotient({0}, {1})",
    "arith.divui": "quotient(bits({0}), bits({1}))",
    "arith.remsi": "modulus({0}, {1})",
    "arith.remui": "modulus(bits({0}), bits({1}))",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
    "arith.shli": "bits({0}) << places({1})",
    "arith.shrsi": "{0} >> places({1})",
    "arith.shrui": "bits({0}) >> places({1})",
    "arith.maxsi": "larger(sign({0}), sign({1}))",
    "arith.minsi": "smaller(sign({0}), sign({1}))",
    "arith.maxui": "larger(bits({0}), bits({1}))",
    "arith.minui": "smaller(bits({0}), bits({1}))",
    "arith.select": "{0} ? {1} : {2}",
    "arith.extf": "{0}",
    "arith.truncf": "{0}",
    "arith.extsi": "sign({0})",
    "arith.extui": "bits({0})",
    "arith.trunci": "{0}",
    "arith.sitofp": "sign({0})",
    "arith.uitofp": "bits({0})",
    "arith.fptosi": "whole({0})",
    "arith.fptoui": "whole({0})",
    "math.absf": "fabsf({0})",
    "math.absi": "{0} < 0 ? -bits({0}) : bits({0})",
    "math.rsqrt": "1.0f / sqrtf({0})",
    "math.fma": "fmaf({0}, {1}, {2})",
    "tt.precise_sqrt": "sqrtf({0})",
    "tt.precise_divf": "{0} / {1}",
    **{f"math.{name}": f"{name}f({{0}})" for name in _LIBRARY.split()},
}
_UNARY = "acos acosh asin asinh atan atanh cbrt cosh erfc expm1 lgamma log10 log1p logb nearbyint"
_UNARY += f" rint round sinh tan tanh tgamma trunc {_LIBRARY}"
_FAST = "sin cos tan tanh exp log log2"
_BINARY = "atan2 copysign fdim fmod hypot nextafter pow remainder"
LIBDEVICE_TESTS = {
    "isnan": "{0} != {0}",
    "isinf": "__builtin_isinf({0}) != 0",
    "finitef": "__builtin_isfinite({0}) != 0",
    "signbit": "__builtin_bit_cast(i32, {0}) < 0",
}
LIBDEVICE = {
    **{name: f"{name}f({{0}})" for name in _UNARY.split()},
    **{name: f"{name}f({{0}}, {{1}})" for name in _BINARY.split()},
    **{f"fast_{name}f": f"{name}f({{0}})" for name in _FAST.split()},
    **{name: FORMULAS[f"math.{name}"] for name in ("rsqrt", "fma")},
    **{f"{name}_rn": FORMULAS[f"arith.{name}f"] for name in ("add", "sub", "mul", "div")},
    "fast_dividef": "{0} / {1}",
    "fast_powf": "powf({0}, {1})",
    "exp10": "powf(10, {0})",
    "saturatef": "fminf(fmaxf({0}, 0), 1)",
    **LIBDEVICE_TESTS,
}
ELEMENTWISE = {*FORMULAS, "arith.cmpi", "arith.cmpf", "arith.bitcast", "tt.bitcast", "tt.clampf"}
ELEMENTWISE.add("tt.extern_elementwise")
HALVES = ("bf16", "f16")


def is_float(element: str) -> bool:
    return element in (*HALVES, "f32")


def unpacked(element: str, text: str) -> str:
    """From the form in memory to that in a variable."""
    return f"unpack_{element}({text})" if element in HALVES else text


def packed(element: str, text: str) -> str:
    return f"pack_{element}({text})" if element in HALVES else text


def register_type(element: str) -> str:
    return "f32" if is_float(element) else element


def convert(element: str, text: str) -> str:
    if element == "i1":
        return f"i1(({text}) & 1)"
    return f"narrow_{element}({text})" if element in HALVES else f"{element}({text})"


def number(element: str, given: str | float) -> str:
    """A constant, from a Python number or from MLIR's text, where hexadecimal means raw bits."""
    if not is_float(element):
        return convert(element, f"{int(given) % 2**64}ull")
    if isinstance(given, str) and given.startswith("0x"):
        if element in HALVES:
            return unpacked(element, given)
        raw = int(given, 16)
    else:
        (raw,) = struct.unpack("I", struct.pack("f", float(given)))
    return convert(element, f"__builtin_bit_cast(float, {raw:#x}u)")


def symbol(op: Op) -> str:
    """The function that a `tt.extern_elementwise` calls."""
    return op.properties["symbol"].strip('"')


def _formula(op: Op) -> str:
    if op.name == "arith.cmpf":
        return _FLOAT_TESTS[op.number("predicate")]
    if op.name == "arith.cmpi":
        test = op.number("predicate")
        view, test = ("sign", test) if test < 6 else ("bits", test - 4)
        return f"{view}({{0}}) {COMPARISONS[test]} {view}({{1}})"
    if op.name == "tt.clampf":
        keeps_nan = op.number("propagateNan")
        return "smaller(larger({0}, {1}), {2})" if keeps_nan else "fminf(fmaxf({0}, {1}), {2})"
    if op.name.endswith(".bitcast"):
        source, target = op.operands[0].element, op.result.element
        return unpacked(target, f"__builtin_bit_cast({target}, {packed(source, '{0}')})")
    if op.name == "tt.extern_elementwise":
        if symbol(op) not in LIBDEVICE:
            raise op.refusal(f"the external function '{symbol(op)}' is not supported on the NPU")
        return LIBDEVICE[symbol(op)]
    return FORMULAS[op.name]


def expression(op: Op, operands: Sequence[str], narrow_products: bool) -> str:
    if narrow_products and op.name == "arith.mulf":
        operands = [f"narrow_bf16({operand})" for operand in operands]
    return convert(op.result.element, _formula(op).format(*operands))
