"""What each elementwise op computes on the vector units, as terms of C++.

An op that is not here is done element by element. `runtime/lanes.h` says what a lane holds.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilewright.triton import scalars
from tilewright.triton.axes import VIEWS
from tilewright.triton.strips import FEWEST_VECTORS, LANES, NARROWED, NEGATED, Term
from tilewright.triton.ttir import BYTES, Block, Op, Value

LONG = FEWEST_VECTORS * LANES  # So many elements are worth a strip even for a sum.
_MOST_FUSED = 12  # What is alive across a call lies on the stack, which is small.
_APPROXIMATE = {"exponential", "power_of_two", "logarithm", "binary_logarithm", "error_function"}
_APPROXIMATE |= {"hyperbolic_tangent", "inverse_square_root"}
_STORED_AS = {1: "signed char", 2: "short", 4: "int"}


class Formula(NamedTuple):
    text: str  # An expression on `Lanes`, or the name of a function on strips.
    cycles: int = 5  # For one vector of many, roughly, as machine code.
    is_exact: bool = False  # Its result needs no rounding or wrapping to its type.

    @property
    def is_on_strips(self) -> bool:
        return self.text.isidentifier()

    @property
    def is_approximate(self) -> bool:
        return self.text in _APPROXIMATE


def _exact(text: str) -> Formula:
    return Formula(text, is_exact=True)


_FORMULAS = {
    "arith.addf": Formula("add", 25),
    "arith.subf": Formula("subtract", 25),
    "arith.mulf": Formula("multiply", 50),
    "arith.divf": Formula("divide", 80),
    "tt.precise_divf": Formula("divide", 80),
    "math.fma": Formula("multiply_add", 450),
    "math.sqrt": Formula("square_root", 250),
    "tt.precise_sqrt": Formula("square_root", 250),
    "math.rsqrt": Formula("inverse_square_root", 250),
    "math.exp": Formula("exponential", 60),
    "math.exp2": Formula("power_of_two", 60),
    "math.log": Formula("logarithm", 250),
    "math.log2": Formula("binary_logarithm", 250),
    "math.erf": Formula("error_function", 110),
    "math.tanh": Formula("hyperbolic_tangent", 220),
    "arith.sitofp": Formula("to_float({0})", 50),
    "arith.truncf": Formula("{0}"),
    "arith.extf": _exact("{0}"),
    "arith.negf": _exact(NEGATED),
    "math.absf": _exact("magnitude({0})"),
    "arith.maxnumf": _exact("larger_number({0}, {1})"),
    "arith.minnumf": _exact("smaller_number({0}, {1})"),
    "arith.maximumf": _exact("larger({0}, {1})"),
    "arith.minimumf": _exact("smaller({0}, {1})"),
    "arith.addi": Formula("{0} + {1}"),
    "arith.subi": Formula("{0} - {1}"),
    "arith.muli": Formula("{0} * {1}"),
    "arith.shli": Formula("{0} << ({1} & 31)"),
    "arith.shrsi": _exact("{0} >> ({1} & 31)"),
    "arith.maxsi": _exact("most({0}, {1})"),
    "arith.minsi": _exact("least({0}, {1})"),
    "arith.maxui": _exact("(Lanes)most((Bits){0}, (Bits){1})"),
    "arith.minui": _exact("(Lanes)least((Bits){0}, (Bits){1})"),
    "arith.extsi": _exact("{0}"),
    "arith.trunci": Formula("{0}"),
}
_ON_ONE_VECTOR = {"add": "add({0}, {1})", "subtract": "add({0}, {1} ^ kSign)"}
# So few elements, such as a norm's statistics, do not repay the code of these functions on strips.
_FEW = 16
_LANE_BY_LANE = {"divide", "square_root", "inverse_square_root"}
# Truth values are 0 and 1, which only these read rightly.
_ON_TRUTHS = {
    "arith.andi": _exact("{0} & {1}"),
    "arith.ori": _exact("{0} | {1}"),
    "arith.xori": _exact("{0} ^ {1}"),
    "arith.select": _exact("{0} != 0 ? {1} : {2}"),
}
_LIBDEVICE = {
    **{name: f"math.{name}" for name in ("exp", "exp2", "log", "log2", "erf", "tanh")},
    **{name: f"math.{name}" for name in ("sqrt", "rsqrt", "fma")},
    **{f"fast_{name}f": f"math.{name}" for name in ("exp", "log", "log2", "tanh")},
    **{f"{name}_rn": f"arith.{name}f" for name in ("add", "sub", "mul", "div")},
    "fast_dividef": "arith.divf",
}
_ORDERED = (
    *(f"real({{0}}) {test} real({{1}})" for test in ("==", ">", ">=", "<", "<=")),
    "(real({0}) < real({1})) | (real({0}) > real({1}))",
    "~(is_nan({0}) | is_nan({1}))",
)
# In the order of the predicates of `arith.cmpf`. Each unordered one denies an ordered one.
_FLOAT_TESTS = (
    "splat(0)",
    *_ORDERED,
    *(f"~({_ORDERED[n]})" for n in (5, 4, 3, 2, 1, 0, 6)),
    "splat(1)",
)


def _formula(op: Op) -> Formula | None:
    source = op.operands[0].element
    mask = "1" if source == "i1" else f"int({256 ** BYTES[source] - 1:#x})"
    if op.name in _ON_TRUTHS:
        return _ON_TRUTHS[op.name]
    if op.name == "arith.extui":
        return _exact(f"{{0}} & {mask}")
    if op.name == "arith.uitofp" and source != "i32":
        return Formula(f"to_float({{0}} & {mask})", 50)
    if source == "i1":
        return None
    if op.name == "arith.shrui":
        return Formula(f"(Lanes)((Bits)({{0}} & {mask}) >> (Bits)({{1}} & 31))")
    if op.name == "arith.cmpi":
        test = op.number("predicate")
        view, test = ("", test) if test < 6 else ("(Bits)", test - 4)
        return Formula(f"{view}{{0}} {scalars.COMPARISONS[test]} {view}{{1}}")
    if op.name == "arith.cmpf":
        return Formula(_FLOAT_TESTS[op.number("predicate")], 20)
    if op.name == "tt.clampf":
        kind = "" if op.number("propagateNan") else "_number"
        return _exact(f"smaller{kind}(larger{kind}({{0}}, {{1}}), {{2}})")
    if op.name.endswith(".bitcast"):
        return _exact("{0}") if BYTES[source] == 4 else None
    if op.name == "tt.extern_elementwise":
        return _FORMULAS.get(_LIBDEVICE.get(scalars.symbol(op), ""))
    return _FORMULAS.get(op.name)


def formula(op: Op) -> Formula | None:
    values = (*op.operands, *op.results)
    if op.name not in scalars.ELEMENTWISE or not all(map(fits, values)):
        return None
    return _formula(op)


def fits(value: Value) -> bool:
    return not value.is_pointer and BYTES[value.element] in _STORED_AS


def can_reduce(op: Op) -> bool:
    on_words = all(BYTES[value.element] == 4 for value in op.operands)
    return on_words and all(map(formula, op.regions[0].ops[:-1]))


def is_float_sum(body: Block) -> bool:
    """Whether a reduction's function does nothing but add its two arguments."""
    step, end = body.ops[0], body.ops[-1]
    adds_both = step.name == "arith.addf" and {*step.operands} == {*body.arguments}
    return adds_both and end.operands == step.results


def _narrowed(x: Term, element: str) -> Term:
    if element == "bf16" and x.is_bf16:
        return x
    return replace(Term.of(f"narrow_{element}({{0}})", x), is_bf16=element == "bf16")


def _product_with_bf16(operands: Sequence[Term], element: str) -> Term:
    a, b = sorted(operands, key=lambda each: not each.is_bf16)
    if not b.is_bf16:
        return Term.call("scale_bf16" if b.is_uniform else "multiply_by_bf16", a, b)
    if element == "bf16":
        return replace(Term.call("multiply_in_bf16", a, b), is_bf16=True)
    return Term.call("multiply_bf16", a, b)


def _on_strips(name: str, operands: Sequence[Term], element: str, count: int) -> Term:
    if name in _ON_ONE_VECTOR and count < LONG:
        return Term.of(_ON_ONE_VECTOR[name], *operands)
    if name in _LANE_BY_LANE and count <= _FEW:
        return Term.of(
            f"lane_by_lane({{0}}, {{1}}, {count}, {name}_one)", operands[0], operands[-1]
        )
    if name == "multiply" and any(each.is_bf16 for each in operands):
        return _product_with_bf16(operands, element)
    return Term.call(name, *operands)


def term(
    op: Op, operands: Sequence[Term], narrow_products: bool, count: int, is_rough: bool = False
) -> Term:
    """`count` is the number of elements that its loop computes."""
    found, element = formula(op), op.result.element
    assert found is not None
    if narrow_products and op.name == "arith.mulf":
        operands = [_narrowed(each, "bf16") for each in operands]
    if found.is_on_strips:
        result = _on_strips("divide_roughly" if is_rough else found.text, operands, element, count)
    else:
        result = operands[0] if found.text == "{0}" else Term.of(found.text, *operands)
    if found.is_exact or BYTES[element] == 4:
        return result
    if element in scalars.HALVES:
        return _narrowed(result, element)
    wrapped = "{0} & 1" if element == "i1" else f"wrapped<{_STORED_AS[BYTES[element]]}>({{0}})"
    return Term.of(wrapped, result)


def loaded(element: str, address: str) -> Term:
    if element == "bf16":
        return Term(f"load_bf16({address})", is_bf16=True)
    return Term(scalars.unpacked(element, f"load<{_STORED_AS[BYTES[element]]}>({address})"))


def stored(element: str, address: str, value: Term) -> Term:
    if element == "bf16":
        unrounded = value.operands[0] if value.text == NARROWED else value
        return Term.of(f"store_bf16({address}, {{0}})", unrounded)
    packed = scalars.packed(element, "{0}")
    store = Term.of(f"store<{_STORED_AS[BYTES[element]]}>({address}, {packed})", value)
    return replace(store, address=address) if element == "f32" else store


def fused_ops(block: Block, formulas: Collection[Op], outlives: Collection[Value]) -> set[Op]:
    """The ops whose results stay in registers, within the loop of a later op of the block."""
    users: dict[Value, set[Op]] = defaultdict(set)
    for op in block.walk():
        for value in op.operands:
            users[value].add(op)
    loops: dict[Op, Op] = {}
    sizes: Counter[Op] = Counter()
    fused = set()
    for op in reversed(block.ops):
        if op in formulas or op.name in VIEWS or (op.results and op.result.is_pointer):
            continue
        if not (op.name in scalars.ELEMENTWISE and op.result.shape):
            loops.clear()  # Operands would have to live on across this op.
            continue
        loop, *others = {loops.get(user) for user in users[op.result]} or {None}
        is_shared = bool(others) or op.result in outlives
        is_alike = loop and bool(formula(loop)) == bool(formula(op))  # On vectors, or on scalars.
        if loop is None or is_shared or not is_alike or sizes[loop] == _MOST_FUSED:
            loop = op
        else:
            fused.add(op)
        loops[op] = loop
        sizes[loop] += 1
    return fused
