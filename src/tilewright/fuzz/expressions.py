"""Random C expressions that are defined for every value of every operand."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.fuzz.cases import B16, F32, I32, INTEGERS, U32, Node, Type, edgy_integer, fill

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class Variable(NamedTuple):
    name: str
    type: Type


class Array(NamedTuple):
    name: str
    type: Type
    size: int
    is_constant: bool = False


class Counter(NamedTuple):
    """A loop's variable, which stays from 0 to below `limit`."""

    name: str
    limit: int


@dataclass
class Scope:
    variables: list[Variable] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)


def _utility(name: str, result: Type, parameters: str, value: str) -> Node:
    return fill(
        f"static inline {result} @{name}({parameters}) {{ return {value}; }}\n", declares=f"@{name}"
    )


def utilities() -> list[Node]:
    """Functions for what mentions an operand twice."""
    found = []
    for t in INTEGERS:
        wide, top, one, two = t.unsigned, t.bits - 1, f"{t} a", f"{t} a, {t} b"
        bare, long = f"({wide})(u{t.bits})a", "ll" * (t.bits == 64)
        limit = 2.0 ** (t.bits - t.is_signed)
        lowest = -limit if t.is_signed else -1.0
        found += [
            _utility(f"min_{t}", t, two, "a < b ? a : b"),
            _utility(f"max_{t}", t, two, "a > b ? a : b"),
            _utility(f"less_{t}", t, two, f"a > b ? ({wide})a - b : 0"),
            _utility(
                f"rotate_{t}", t, two, f"{bare} << (b & {top}) | {bare} >> (-({wide})b & {top})"
            ),
            _utility(f"order_{t}", t, two, "(a > b) - (a < b)"),
            _utility(f"over_{t}", t, two, "__builtin_add_overflow(a, b, &a) ? b : a"),
            _utility(f"times_{t}", t, two, "__builtin_mul_overflow(a, b, &a) ? b : a"),
            _utility(f"abs_{t}", t, one, f"a < 0 ? -({wide})a : a"),
            _utility(f"clz_{t}", t, one, f"a ? __builtin_clz{long}(a) : 0"),
            _utility(f"ctz_{t}", t, one, f"a ? __builtin_ctz{long}(a) : 0"),
            _utility(f"whole_{t}", t, "f32 a", f"a > {lowest}f && a < {limit}f ? ({t})a : 0"),
        ]
    return found


class Expressions:
    """Each case leaves out some types and features, so that the others come thick and fast."""

    def __init__(self, rng: random.Random, floats: bool) -> None:
        self.rng, self.scope = rng, Scope()
        weights = [2 if each.bits == 32 else 0.6 if each.bits == 64 else 1.5 for each in INTEGERS]
        self.integers = rng.choices(INTEGERS, weights, k=rng.randint(1, 5))
        self.floats = rng.choice(([F32], [F32, B16])) if floats and self.maybe(0.2) else []
        self.types = self.integers + self.floats * 2
        optional = [self._shift, self._shift, self._choice, self._test, self._idiom, self._division]
        self._operations = [self._arithmetic] * 4 + [self._conversion]
        self._operations += [each for each in optional if self.maybe(0.5)]

    def maybe(self, chance: float) -> bool:
        return self.rng.random() < chance

    def any_type(self) -> Type:
        return self.rng.choice(self.types)

    def value(self, type_: Type, depth: int) -> Node:
        if depth <= 0 or self.maybe(0.12):
            return self._leaf(type_)
        if type_ == B16:
            return fill("(b16)$", self.value(F32, depth), kind=B16)
        return (self._float if type_ == F32 else self.rng.choice(self._operations))(
            type_, depth - 1
        )

    def condition(self, depth: int) -> Node:
        if depth > 0 and self.maybe(0.2):
            both = self.condition(depth - 1), self.condition(depth - 1)
            return fill(f"($ {self.rng.choice(('&&', '||', '&', '!='))} $)", *both, kind=I32)
        if self.maybe(0.25):
            bit = self.value(self.rng.choice(self.integers), depth)
            return fill(f"!($ & {1 << self.rng.randrange(8)})", bit, kind=I32)
        if self.floats and self.maybe(0.1):
            test = self.rng.choice(("isnan", "isinf", "isfinite", "isnormal"))
            return fill(f"!__builtin_{test}($)", self.value(F32, depth), kind=I32)
        type_ = F32 if (drawn := self.any_type()).is_float else drawn
        both = self.value(type_, depth), self.value(type_, depth - 1)
        return fill(f"($ {self.rng.choice(_COMPARISONS)} $)", *both, kind=I32)

    def constant(self, type_: Type) -> Node:
        if type_.is_float:
            number = self.rng.randint(-200, 200) * 2.0 ** self.rng.choice((-20, -7, -3, 0, 12))
            return fill(f"({type_})({number.hex()}f)", kind=type_)
        suffix = "ull" if type_.bits == 64 else "u"
        return fill(f"({type_}){edgy_integer(self.rng, type_.bits):#x}{suffix}", kind=type_)

    def element(self, array: Array) -> Node:
        """The text of an element that lies within the array."""
        fitting = [each for each in self.scope.counters[-2:] if each.limit <= array.size]
        if fitting and self.maybe(0.85):
            name, limit = fitting[-1] if self.maybe(0.8) else fitting[0]
            stride = self.rng.choice(
                [s for s in (1, 1, 1, 1, -1, 2, 3) if (limit - 1) * s < array.size]
            )
            reach = (limit - 1) * abs(stride)
            start = min(self.rng.choice((0, 0, 1, 2, 7)), array.size - 1 - reach)
            scaled = (
                name if stride == 1 else f"{reach} - {name}" if stride < 0 else f"{stride} * {name}"
            )
            return fill(f"{array.name}[{scaled}{f' + {start}' * bool(start)}]")
        if self.maybe(0.5):
            return fill(
                f"{array.name}[{self.rng.randrange(min(array.size, self.rng.choice((4, 99))))}]"
            )
        mask = (1 << array.size.bit_length() - 1) - 1
        return fill(f"{array.name}[$ & {mask}]", self._leaf(self.rng.choice(self.integers)))

    def _cast(self, node: Node, source: Type, target: Type) -> Node:
        if source == target:
            return fill("$", node, kind=target)
        if source.is_float and not target.is_float:
            return fill(f"@whole_{target}($)", node, kind=target)
        return fill("(b16)(f32)$" if target == B16 else f"({target})$", node, kind=target)

    def _leaf(self, type_: Type) -> Node:
        scope, pick = self.scope, self.rng.random()
        if pick < 0.08 and scope.counters:
            return self._cast(fill(self.rng.choice(scope.counters).name), I32, type_)
        sources = scope.arrays if pick < 0.42 else scope.variables if pick < 0.87 else []
        alike = [each for each in sources if each.type == type_]
        if not sources:
            return self.constant(type_)
        source = self.rng.choice(alike if alike and self.maybe(0.7) else sources)
        text = self.element(source) if isinstance(source, Array) else fill(source.name)
        return self._cast(text, source.type, type_)

    def _pair(self, type_: Type, depth: int) -> tuple[Node, Node]:
        return self.value(type_, depth), self.value(type_, depth - self.maybe(0.5))

    def _arithmetic(self, type_: Type, depth: int) -> Node:
        operator = self.rng.choice("+++--**&|^")
        # Narrow types become int, which only the product of two u16 can overflow.
        is_safe = operator in "&|^" or (type_.bits < 32 and (type_.name, operator) != ("u16", "*"))
        cast = "" if is_safe else f"({type_.unsigned})"
        return fill(f"({type_})({cast}$ {operator} $)", *self._pair(type_, depth), kind=type_)

    def _conversion(self, type_: Type, depth: int) -> Node:
        source = self.any_type()
        return self._cast(self.value(source, depth), source, type_)

    def _shift(self, type_: Type, depth: int) -> Node:
        operator = self.rng.choice(("<<", ">>"))
        start = f"({type_})({f'({type_.unsigned})' * (operator == '<<')}$ {operator}"
        if self.maybe(0.5):
            return fill(
                f"{start} {self.rng.randrange(type_.bits)})", self.value(type_, depth), kind=type_
            )
        return fill(f"{start} ($ & {type_.bits - 1}))", *self._pair(type_, depth), kind=type_)

    def _division(self, type_: Type, depth: int) -> Node:
        start = f"({type_})($ {self.rng.choice('/%')}"
        if self.maybe(0.4):
            divisor = self.rng.choice((2, 3, 7, 10, 16, 100, *(-2, -5) * type_.is_signed))
            return fill(f"{start} {divisor})", self.value(type_, depth), kind=type_)
        # Neither 0, nor the -1 by which the least number cannot be divided.
        divisor_text = "(($ & ~1) | 2)" if type_.is_signed else "($ | 1)"
        return fill(f"{start} {divisor_text})", *self._pair(type_, depth), kind=type_)

    def _choice(self, type_: Type, depth: int) -> Node:
        return fill(
            f"({type_})($ ? $ : $)",
            self.condition(depth - 1),
            *self._pair(type_, depth),
            kind=type_,
        )

    def _test(self, type_: Type, depth: int) -> Node:
        return fill(
            f"({type_}){f'-({type_.unsigned})' * self.maybe(0.5)}$",
            self.condition(depth),
            kind=type_,
        )

    def _idiom(self, type_: Type, depth: int) -> Node:
        long = "ll" * (type_.bits == 64)
        choices = [f"@{name}_{type_}($, $)" for name in ("min", "max", "min", "less", "rotate")]
        choices += [f"@{name}_{type_}($, $)" for name in ("order", "over", "times")]
        choices += [f"@{name}_{type_}($)" for name in ("abs", "clz", "ctz")]
        choices += ["~$", f"-({type_.unsigned})$", f"__builtin_popcount{long}($)"]
        choices += [f"__builtin_bswap{type_.bits}($)"] * (type_.bits > 8)
        if type_ in (I32, U32):
            choices.append(f"(({type_.name[0]}64)$ * $ >> 32)")
        text = self.rng.choice(choices)
        return fill(f"({type_}){text}", *self._pair(type_, depth)[: text.count("$")], kind=type_)

    def _float(self, type_: Type, depth: int) -> Node:
        pick = self.rng.random()
        if pick < 0.7:
            return fill(f"($ {self.rng.choice('++--**/')} $)", *self._pair(F32, depth), kind=F32)
        if pick < 0.8:
            return fill(
                self.rng.choice(("-($)", "__builtin_fabsf($)")), self.value(F32, depth), kind=F32
            )
        return self._conversion(F32, depth) if pick < 0.92 else self._choice(F32, depth)
