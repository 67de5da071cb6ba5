"""What each elementwise op computes on the vector units, as a C++ expression on `Lanes`.

An op that is not here is done element by element. `runtime/lanes.h` says what a lane holds.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tilewright.triton import scalars
from tilewright.triton.axes import VIEWS
from tilewright.triton.ttir import BYTES, Block, Op, Value

LANES = 32
_MOST_FUSED = 8  # What is alive across a call lies on the stack, which is small.
_STORED_AS = {1: "signed char", 2: "short", 4: "int"}


class Formula(NamedTuple):
    text: str
    cycles: int = 10  # For one vector, roughly, as machine code.
    is_exact: bool = False  # Its result needs no rounding or wrapping to its type.


def _exact(text: str) -> Formula:
    return Formula(text, is_exact=True)


_FORMULAS = {
    "arith.addf": Formula("add({0}, {1})", 80),
    "arith.subf": Formula("add({0}, {1} ^ kSign)", 80),
    "arith.mulf": Formula("multiply({0}, {1})", 150),
    "arith.divf": Formula("divide({0}, {1})", 400),
    "tt.precise_divf": Formula("divide({0}, {1})", 400),
    "math.exp": Formula("exponential({0})", 400),
    "math.exp2": Formula("power_of_two({0})", 400),
    "math.erf": Formula("error_function({0})", 800),
    "math.tanh": Formula("hyperbolic_tangent({0})", 1300),
    "arith.sitofp": Formula("to_float({0})", 50),
    "arith.truncf": Formula("{0}"),
    "arith.extf": _exact("{0}"),
    "arith.negf": _exact("{0} ^ kSign"),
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
# Truth values are 0 and 1, which only these read rightly.
_ON_TRUTHS = {
    "arith.andi": _exact("{0} & {1}"),
    "arith.ori": _exact("{0} | {1}"),
    "arith.xori": _exact("{0} ^ {1}"),
    "arith.select": _exact("{0} != 0 ? {1} : {2}"),
}
_LIBDEVICE = {
    **{name: f"math.{name}" for name in ("exp", "exp2", "erf", "tanh")},
    **{f"fast_{name}f": f"math.{name}" for name in ("exp", "tanh")},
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
    if op.name == "arith.mulf" and source == "bf16":
        return Formula("multiply_bf16({0}, {1})", 80)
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


def expression(op: Op, operands: Sequence[str], narrow_products: bool) -> str:
    found, element = formula(op), op.result.element
    assert found is not None
    text = found.text.format(*operands)
    if narrow_products and op.name == "arith.mulf":
        text = "multiply_bf16(narrow_bf16({}), narrow_bf16({}))".format(*operands)
    if found.is_exact or BYTES[element] == 4:
        return text
    if element == "i1":
        return f"({text}) & 1"
    if element in scalars.HALVES:
        return f"narrow_{element}({text})"
    return f"wrapped<{_STORED_AS[BYTES[element]]}>({text})"


def loaded(element: str, address: str) -> str:
    if element == "bf16":
        return f"load_bf16({address})"
    return scalars.unpacked(element, f"load<{_STORED_AS[BYTES[element]]}>({address})")


def stored(element: str, address: str, text: str) -> str:
    if element == "bf16":
        return f"store_bf16({address}, {text});"
    return f"store<{_STORED_AS[BYTES[element]]}>({address}, {scalars.packed(element, text)});"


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
        if not (formula(op) and op.result.shape):
            loops.clear()  # Operands would have to live on across this op.
            continue
        loop, *others = {loops.get(user) for user in users[op.result]} or {None}
        if loop is None or others or op.result in outlives or sizes[loop] == _MOST_FUSED:
            loop = op
        else:
            fused.add(op)
        loops[op] = loop
        sizes[loop] += 1
    return fused
