"""Lowers the `arith`, `index` and `math` dialects, on scalars and vectors alike."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr
from xdsl.ir import Operation

from tilewright.backends.mlir_to_llvm import values
from tilewright.backends.mlir_to_llvm.emitter import Emitter, Table
from tilewright.backends.mlir_to_llvm.values import FLOAT_BITS, element_of, llvm_type, with_element
from tilewright.ir.dialects import std
from tilewright.llvmir import mangled

TABLE = Table()

_INSTRUCTIONS = {
    "addi": "add", "subi": "sub", "muli": "mul", "divsi": "sdiv", "divui": "udiv",
    "remsi": "srem", "remui": "urem", "andi": "and", "ori": "or", "xori": "xor", "shli": "shl",
    "shrsi": "ashr", "shrui": "lshr", "addf": "fadd", "subf": "fsub", "mulf": "fmul",
    "divf": "fdiv", "remf": "frem",
}  # fmt: skip
_INTRINSICS = {
    "minsi": "smin", "maxsi": "smax", "minui": "umin", "maxui": "umax", "minimumf": "minimum",
    "maximumf": "maximum", "minnumf": "minnum", "maxnumf": "maxnum",
}  # fmt: skip
_CASTS = {
    "extsi": "sext", "extui": "zext", "trunci": "trunc", "extf": "fpext", "truncf": "fptrunc",
    "sitofp": "sitofp", "uitofp": "uitofp", "fptosi": "fptosi", "fptoui": "fptoui",
    "bitcast": "bitcast",
}  # fmt: skip
_EXACT_MATH = ("ceil", "floor", "round", "roundeven", "trunc", "sqrt", "copysign", "fma")
_LIBRARY_MATH = (
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf",
    "exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh",
)  # fmt: skip


def _short_name(op: Operation) -> str:
    return (getattr(op, "arith_name", "") or op.name).partition(".")[2]


def _parts(code: Emitter, op: Operation) -> tuple[str, list[str]]:
    return llvm_type(op.operands[0].type), [code.scalar(value) for value in op.operands]


def _signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if value >> (bits - 1) else value


def float_constant(code: Emitter, type_: str, number: float) -> str:
    element = element_of(type_)
    packed = struct.pack({"double": "<d", "half": "<e"}.get(element, "<f"), number)
    bits = int.from_bytes(packed[2:] if element == "bfloat" else packed, "little", signed=True)
    integers = with_element(type_, f"i{FLOAT_BITS[element]}")
    return code.emit(f"bitcast {integers} {values.splat(integers, bits)} to {type_}")


@TABLE.lowers("arith.constant")
def _constant(code: Emitter, op: Any) -> str:
    type_, value = llvm_type(op.result.type), op.value
    if isinstance(value, FloatAttr):
        return float_constant(code, type_, value.value.data)
    bits = values.element_bits(type_)
    if not isinstance(value, DenseIntOrFPElementsAttr):
        return str(_signed(value.value.data, bits))
    data, count = value.data.data, values.lanes_of(type_) or 1
    size = len(data) // len(value)
    numbers = [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]
    lanes = ", ".join(f"i{bits} {_signed(numbers[i % len(numbers)], bits)}" for i in range(count))
    return code.emit(f"bitcast <{count} x i{bits}> <{lanes}> to {type_}")


@TABLE.lowers("ub.poison")
def _poison(code: Emitter, op: Operation) -> str:
    return "zeroinitializer"


def binary(code: Emitter, name: str, type_: str, a: str, b: str) -> str:
    """The `arith` op `name`."""
    if name in _INSTRUCTIONS:
        return code.emit(f"{_INSTRUCTIONS[name]} {type_} {a}, {b}")
    if name.endswith("f") and code.module.compares_extrema:
        return _by_comparison(code, name, type_, a, b)
    if name.endswith("f"):
        return _in_float(code, type_, [a, b], lambda t, v: code.intrinsic(_INTRINSICS[name], t, *v))
    return code.intrinsic(_INTRINSICS[name], type_, a, b)


@TABLE.lowers(*(f"arith.{name}" for name in (*_INSTRUCTIONS, *_INTRINSICS)))
@TABLE.lowers(*(vars(op)["name"] for op in std.INDEX_OPS))
def _binary(code: Emitter, op: Operation) -> str:
    type_, (a, b) = _parts(code, op)
    if _short_name(op).startswith(("div", "rem")):
        code.mark(op, "access")
    return binary(code, _short_name(op), type_, a, b)


def _by_comparison(code: Emitter, name: str, type_: str, a: str, b: str) -> str:
    """A NaN wins in `minimumf` and `maximumf`, and loses in `minnumf` and `maxnumf`."""
    flags = with_element(type_, "i1")
    first = code.emit(f"fcmp {'ult' if name.startswith('min') else 'ugt'} {type_} {a}, {b}")
    chosen = code.emit(f"select {flags} {first}, {type_} {a}, {type_} {b}")
    tested = a if name.endswith("numf") else b
    is_nan = code.emit(f"fcmp uno {type_} {tested}, {tested}")
    return code.emit(f"select {flags} {is_nan}, {type_} {b}, {type_} {chosen}")


def rounded_division(code: Emitter, type_: str, a: str, b: str, up: bool) -> str:
    """Signed division toward minus infinity, or with `up` toward plus infinity."""
    flags = with_element(type_, "i1")
    quotient, rest = (code.emit(f"{name} {type_} {a}, {b}") for name in ("sdiv", "srem"))
    inexact = code.emit(f"icmp ne {type_} {rest}, zeroinitializer")
    signs = code.emit(f"xor {type_} {a}, {b}")
    short = code.emit(f"icmp {'sge' if up else 'slt'} {type_} {signs}, zeroinitializer")
    step = code.emit(f"zext {flags} {code.emit(f'and {flags} {inexact}, {short}')} to {type_}")
    return code.emit(f"{'add' if up else 'sub'} {type_} {quotient}, {step}")


@TABLE.lowers("arith.floordivsi", "arith.ceildivsi", "arith.ceildivui")
def _rounded_division(code: Emitter, op: Operation) -> str:
    type_, (a, b) = _parts(code, op)
    code.mark(op, "access")
    if op.name != "arith.ceildivui":
        return rounded_division(code, type_, a, b, up=op.name == "arith.ceildivsi")
    rest = code.intrinsic(
        "umin", type_, code.emit(f"urem {type_} {a}, {b}"), values.splat(type_, 1)
    )
    return code.emit(f"add {type_} {code.emit(f'udiv {type_} {a}, {b}')}, {rest}")


@TABLE.lowers("arith.mulsi_extended", "arith.mului_extended", "arith.addui_extended")
def _extended(code: Emitter, op: Operation) -> list[str]:
    type_, operands = _parts(code, op)
    bits = values.element_bits(type_)
    wide = with_element(type_, f"i{2 * bits}")
    a, b = (code.resize(value, type_, wide, signed="si_" in op.name) for value in operands)
    whole = code.emit(f"{'mul' if 'mul' in op.name else 'add'} {wide} {a}, {b}")
    upper = code.emit(f"lshr {wide} {whole}, {values.splat(wide, bits)}")
    return [
        code.resize(whole, wide, type_),
        code.resize(upper, wide, llvm_type(op.results[1].type)),
    ]


@TABLE.lowers("arith.negf")
def _negate(code: Emitter, op: Operation) -> str:
    return code.emit(f"fneg {code.typed(op.operands[0])}")


@TABLE.lowers("arith.cmpi", "arith.cmpf")
def _compare(code: Emitter, op: std.Comparison) -> str:
    opcode = "icmp" if op.name == "arith.cmpi" else "fcmp"
    return code.emit(f"{opcode} {op.predicate} {code.typed(op.lhs)}, {code.scalar(op.rhs)}")


@TABLE.lowers("arith.select")
def _select(code: Emitter, op: std.SelectOp) -> values.Value:
    condition = code.typed(op.cond)
    arms = zip(
        values.flat_types([op.result.type]), code.words([op.lhs]), code.words([op.rhs]), strict=True
    )
    words = [code.emit(f"select {condition}, {type_} {a}, {type_} {b}") for type_, a, b in arms]
    return values.unflatten(iter(words), op.result.type)


@TABLE.lowers(*(f"arith.{name}" for name in _CASTS))
def _cast(code: Emitter, op: Operation) -> str:
    result = llvm_type(op.results[0].type)
    return code.emit(f"{_CASTS[_short_name(op)]} {code.typed(op.operands[0])} to {result}")


@TABLE.lowers("arith.index_cast", "arith.index_castui")
def _index_cast(code: Emitter, op: Operation) -> str:
    type_, (value,) = _parts(code, op)
    return code.resize(value, type_, llvm_type(op.results[0].type), op.name == "arith.index_cast")


def _in_float(
    code: Emitter, type_: str, operands: list[str], compute: Callable[[str, list[str]], str]
) -> str:
    """Computes on 16-bit floats by way of `float`."""
    if element_of(type_) not in ("bfloat", "half"):
        return compute(type_, operands)
    wide = with_element(type_, "float")
    result = compute(wide, [code.emit(f"fpext {type_} {value} to {wide}") for value in operands])
    return code.emit(f"fptrunc {wide} {result} to {type_}")


def _library_call(code: Emitter, name: str, type_: str, operands: list[str]) -> str:
    element, lanes = element_of(type_), values.lanes_of(type_)
    if lanes is None:
        name += "f" if element == "float" else ""
        return code.call(type_, name, *((type_, value) for value in operands))
    result = "poison"
    for lane in range(lanes):
        scalars = [code.emit(f"extractelement {type_} {value}, i32 {lane}") for value in operands]
        one = _library_call(code, name, element, scalars)
        result = code.emit(f"insertelement {type_} {result}, {element} {one}, i32 {lane}")
    return result


@TABLE.lowers(*(f"math.{name}" for name in (*_EXACT_MATH, *_LIBRARY_MATH)))
@TABLE.lowers("math.absf", "math.rsqrt", "math.powf", "math.fpowi", "vector.fma")
def _float_function(code: Emitter, op: Operation) -> str:
    type_, operands = _parts(code, op)
    name = _short_name(op)
    if name == "fpowi":
        operands[1] = code.emit(f"sitofp {code.typed(op.operands[1])} to {type_}")

    def compute(wide: str, operands: list[str]) -> str:
        if name == "rsqrt":
            root = code.intrinsic("sqrt", wide, *operands)
            return code.emit(f"fdiv {wide} {float_constant(code, wide, 1.0)}, {root}")
        if name in (*_EXACT_MATH, "absf"):
            return code.intrinsic("fabs" if name == "absf" else name, wide, *operands)
        return _library_call(code, "pow" if "pow" in name else name, wide, operands)

    return _in_float(code, type_, operands, compute)


@TABLE.lowers("math.absi", "math.ctlz", "math.cttz", "math.ctpop")
def _integer_function(code: Emitter, op: Operation) -> str:
    type_, (value,) = _parts(code, op)
    name = _short_name(op).removesuffix("i")
    flag = [] if name == "ctpop" else [("i1", "false")]
    return code.call(type_, f"llvm.{name}.{mangled(type_)}", (type_, value), *flag)


@TABLE.lowers("math.ipowi")
def _integer_power(code: Emitter, op: Operation) -> str:
    type_, (base, exponent) = _parts(code, op)
    flags, one = with_element(type_, "i1"), values.splat(type_, 1)
    result, square = one, base
    for bit in range(values.element_bits(type_)):
        shifted = code.emit(f"lshr {type_} {exponent}, {values.splat(type_, bit)}")
        wanted = code.emit(f"trunc {type_} {shifted} to {flags}")
        factor = code.emit(f"select {flags} {wanted}, {type_} {square}, {type_} {one}")
        result = code.emit(f"mul {type_} {result}, {factor}")
        square = code.emit(f"mul {type_} {square}, {square}")
    # A negative power is 0, except of 1 and -1.
    large = code.emit(
        f"icmp ugt {type_} {code.emit(f'add {type_} {base}, {one}')}, {values.splat(type_, 2)}"
    )
    negative = code.emit(f"icmp slt {type_} {exponent}, zeroinitializer")
    vanishes = code.emit(f"and {flags} {large}, {negative}")
    return code.emit(f"select {flags} {vanishes}, {type_} zeroinitializer, {type_} {result}")
