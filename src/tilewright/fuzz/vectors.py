"""A block of random work on vector types in plain C."""

from __future__ import annotations

from tilewright.fuzz.cases import INTEGERS, STATEMENT, U32, Node, Type, fill
from tilewright.fuzz.expressions import Array, Expressions

_MOST_BITS = 512
#: A vector is loaded from up to so many elements into its array.
_SLACK = 3


def _typedef(name: str, type_: Type | str, size: int, lanes: int) -> str:
    attributes = f"vector_size({lanes * size}), aligned({size}), may_alias"
    return f"typedef {type_} {name} __attribute__(({attributes}));\n"


def _operations(g: Expressions, type_: Type, lanes: int) -> list[str]:
    """Of the vectors `a` and `b`. `U` is their unsigned type, and `X` one of another width."""

    def order(count: int, among: int) -> str:
        stride, start = g.rng.choice((1, 1, 2, 3, -1, 0)), g.rng.randrange(among)
        picks = [(start + stride * n) % among for n in range(count)]
        return ", ".join(map(str, picks if g.maybe(0.6) else g.rng.choices(range(among), k=count)))

    test, convert = f"(V)(a {g.rng.choice(('<', '>=', '==', '!='))} b)", "__builtin_convertvector"
    both = f"__builtin_shufflevector((U)a, (U)b, {order(2 * lanes, 2 * lanes)})"
    choices = [f"(V)((U)a {operator} (U)b)" for operator in "++-*^"]
    choices += [f"a >> (b & {type_.bits - 1})", f"(V)((U)a << {g.rng.randrange(type_.bits)})"]
    choices += [test, f"({test} & a) | (~{test} & ~b)", "(V)((U)a / ((U)b | 1))"]
    choices += [
        f"__builtin_elementwise_{name}(a, b)" for name in ("min", "max", "add_sat", "sub_sat")
    ]
    choices += [f"__builtin_shufflevector(a, b, {order(lanes, 2 * lanes)})"] * 2
    choices += [f"(V)__builtin_shufflevector({both} * 3, {both}, {order(lanes, 4 * lanes)})"]
    choices += [f"{convert}({convert}(a, X) * {convert}(b, X) >> 3, V)"] * 2
    if g.floats:
        choices += [f"{convert}({convert}(a, F) * 0.75f < {convert}(b, F), V)"] * 3
    return choices


def vector_block(g: Expressions, target: Array, source: Array) -> Node:
    """Both arrays have the same type of integer, and more than `_SLACK` + 2 elements."""
    type_, room = target.type, min(target.size, source.size) - _SLACK
    lanes = g.rng.choice(
        [n for n in (2, 4, 8, 8, 16, 16, 32) if n <= min(room, _MOST_BITS // type_.bits)]
    )
    other = g.rng.choice(
        [each for each in INTEGERS if not each.is_signed and each.bits * lanes <= 2 * _MOST_BITS]
    )
    size, lane = type_.bits // 8, f"$ & {lanes - 1}"
    start = _typedef("V", type_, size, lanes) + _typedef("U", f"u{type_.bits}", size, lanes)
    start += _typedef("X", other, other.bits // 8, lanes) + _typedef("F", "f32", 4, lanes)
    start += f"V a = *(V *){target.name}, b = *(V *)({source.name} + 1);\n"
    reductions = [f"a[{lane}]", *(f"__builtin_reduce_{name}(a) ^ $" for name in ("max", "xor"))]
    choices = [f"{g.rng.choice('aab')} = {each};" for each in _operations(g, type_, lanes)]
    choices += [f"b[{lane}] = $;", f"a = (V)((U)a + (u{type_.bits})$);"] * 2
    choices += [
        f"b = *(V *)({source.name} + ($ & {_SLACK}));",
        f"*(V *)({target.name} + 2) = b;",
    ] * 2
    choices += [
        f"{source.name}[0] = {each};" for each in (*reductions, "__builtin_reduce_add((U)a)")
    ]
    steps = tuple(
        fill(f"{text}\n", *(g.value(U32, 0) for _ in range(text.count("$"))), kind=STATEMENT)
        for text in g.rng.choices(choices, k=g.rng.randint(1, 4))
    )
    body = Node(steps)
    if g.maybe(0.4):
        pragma = "#pragma clang loop unroll(disable)\n"
        body = fill(
            f"{pragma}for (u32 left = $ & 3; left; left--) {{\n$}}\n", g.value(U32, 0), body
        )
    return fill(f"{{\n{start}$*(V *){target.name} = a ^ b;\n}}\n", body, kind=STATEMENT)
