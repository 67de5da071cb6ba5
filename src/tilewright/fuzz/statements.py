"""Random C statements: loops that end, and accesses that stay within their arrays."""

from __future__ import annotations

import dataclasses
import itertools
import random
from collections.abc import Callable
from typing import NamedTuple

from tilewright.fuzz.cases import I32, STATEMENT, U8, U32, Node, Type, fill
from tilewright.fuzz.expressions import Array, Counter, Expressions, Variable, utilities
from tilewright.fuzz.vectors import vector_block

#: How often a statement may run, which keeps loop nests short, and how often a call may.
MOST_REPEATS, _MOST_CALLS = 400, 64
NO_INLINING = "__attribute__((noinline))"


class Helper(NamedTuple):
    name: str
    result: Type
    parameters: list[Variable | Array]


def statement(template: str, *holes: str | Node) -> Node:
    return fill(template + "\n", *holes, kind=STATEMENT)


class Statements(Expressions):
    def __init__(self, seed: int, floats: bool) -> None:
        super().__init__(random.Random(seed), floats)
        self._numbers = itertools.count()
        self._top: list[Node] = utilities()
        self._helpers: list[Helper] = []
        self._budget, self._repeats, self._leaves = 0, 1, ["return;"]
        self._simple: list[Callable[[], Node]] = [self._assignment, self._store] * 3
        usual = [self._branch, self._counted, self._call] * 2
        usual += [self._walk, self._while, self._switch, self._exit]
        rare = [self._block_move, self._vectors, self._vectors, self._structure, self._either_array]
        self._kinds = self._simple + [each for each in usual if self.maybe(0.55)]
        self._kinds += [each for each in rare if self.maybe(0.3)]

    def _name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def _block(self, most: int, kinds: list[Callable[[], Node]] | None = None) -> Node:
        statements = []
        for _ in range(self.rng.randint(1, most)):
            self._budget -= 1
            statements.append(
                self.rng.choice(kinds or self._kinds if self._budget > 0 else self._simple)()
            )
            if self._budget <= 0:
                break
        return Node(tuple(statements))

    def _depth(self) -> int:
        return self.rng.choice((0, 1, 1, 2, 2, 3))

    def _update(self, target: str | Node, type_: Type, old: str | Node) -> Node:
        """Most updates depend on the old value, so that loops carry it."""
        value = self.value(type_, self._depth())
        if self.maybe(0.4):
            return statement("$ = $;", target, value)
        if type_.is_float:
            return statement("$ = (f32)$ + $;", target, old, value)
        mix = self.rng.choice(("+", "+", "-", "^", "* 3 +"))
        return statement(f"$ = ({type_.unsigned})$ {mix} $;", target, old, value)

    def _assignment(self) -> Node:
        name, type_ = self.rng.choice(self.scope.variables)
        alike = [each.name for each in self.scope.variables if each.type == type_]
        if len(alike) > 1 and self.maybe(0.15):
            ring = self.rng.sample(alike, min(len(alike), self.rng.randint(2, 3)))
            moves = " ".join(f"{a} = {b};" for a, b in zip(["t", *ring], [*ring, "t"], strict=True))
            return statement(f"{{ {type_} {moves} }}")
        return self._update(name, type_, name)

    def _writable(self) -> list[Array]:
        return [each for each in self.scope.arrays if not each.is_constant]

    def _store(self) -> Node:
        if not self._writable():
            return self._assignment()
        array = self.rng.choice(self._writable())
        target = self.element(array)
        return self._update(target, array.type, target if self.maybe(0.6) else self.element(array))

    def _branch(self) -> Node:
        blocks = [self._block(3) for _ in range(self.rng.randint(1, 2))]
        text = "if ($) {\n$}" + " else {\n$}" * (len(blocks) - 1)
        return dataclasses.replace(statement(text, self.condition(1), *blocks), is_choice=True)

    def _switch(self) -> Node:
        mask = self.rng.choice((3, 7, 7, 15, 63))
        labels = [
            f"case {n}" for n in self.rng.sample(range(mask + 1), self.rng.randint(2, min(mask, 7)))
        ]
        labels += ["default"] * self.maybe(0.7)
        self.rng.shuffle(labels)
        if self.maybe(0.3):  # The optimiser makes a table of this.
            name, type_ = self.rng.choice(self.scope.variables)
            blocks = [statement(f"{name} = $;", self.constant(type_)) for _ in labels]
        else:
            blocks = [self._block(1) for _ in labels]
        arms = "".join(f"{label}:;\n${'break;' * self.maybe(0.8)}\n" for label in labels)
        subject = self.value(self.rng.choice(self.integers), 1)
        return statement(f"switch ($ & {mask}) {{\n{arms}}}", subject, *blocks)

    def _exit(self) -> Node:
        return statement(f"if ($) {self.rng.choice(self._leaves[-2:])}", self.condition(1))

    def _loop_body(self, counter: Counter, kinds: list[Callable[[], Node]] | None) -> Node:
        before = self._repeats, self._leaves
        self._repeats, self._leaves = self._repeats * counter.limit, ["break;", "continue;"]
        self.scope.counters.append(counter)
        body = self._block(4, kinds or (self._simple if self.maybe(0.5) else None))
        self.scope.counters.pop()
        self._repeats, self._leaves = before
        return body

    def _counter(self) -> Counter:
        limit = self.rng.choice((2, 4, 8, 8, 13, 16, 16, 32, 32, 33))
        return Counter(self._name("n"), max(2, min(limit, MOST_REPEATS // self._repeats)))

    def _trips(self, counter: Counter) -> Node:
        """From 0 to the counter's limit, known to the compiler or not."""
        if self.maybe(0.5):
            return fill(str(counter.limit))
        return fill(f"(i32)($ & {(1 << counter.limit.bit_length() - 1) - 1})", self.value(U32, 0))

    def _loop(self, text: str, *holes: Node) -> Node:
        """Left alone, the optimiser would unroll most of these small loops away."""
        pragma = "#pragma clang loop unroll(disable)\n" * self.maybe(0.7)
        return statement(text.replace("LOOP", "\n" + pragma), *holes)

    def _counted(self, kinds: list[Callable[[], Node]] | None = None) -> Node:
        counter, end = self._counter(), self._name("end")
        trips, n = self._trips(counter), counter.name
        header = self.rng.choice(
            [f"i32 {n} = 0, {end} = $; {n} < {end}; {n}++"] * 3
            + [
                f"i32 {n} = $ - 1; {n} >= 0; {n}--",
                f"i32 {n} = 1, {end} = $; {n} < {end}; {n} += 2",
            ]
            + [f"{self.rng.choice(self.integers)} {n} = 0, {end} = $; {n} != {end}; {n}++"]
        )
        return self._loop(f"LOOPfor ({header}) {{\n$}}", trips, self._loop_body(counter, kinds))

    def _while(self) -> Node:
        counter, test = self._counter(), self.condition(1)
        n, more = counter.name, f"++{counter.name} < {counter.limit}"
        body = self._loop_body(counter, None)
        if self.maybe(0.5):
            return self._loop(f"{{ i32 {n} = 0;LOOPdo {{\n$}} while ($ && {more});\n}}", body, test)
        return self._loop(f"{{ i32 {n} = -1;LOOPwhile ({more} && $) {{\n$}}\n}}", test, body)

    def _walk(self) -> Node:
        """A loop that moves pointers rather than an index."""
        counter, scope = self._counter(), self.scope
        long = [each for each in scope.arrays if each.size > counter.limit + 1]
        if not long:
            return self._counted()
        trips, starts, steps, outer = self._trips(counter), "", "", scope.arrays
        scope.arrays = []
        for array in self.rng.choices(long, k=self.rng.randint(1, 3)):
            name, is_down = self._name("q"), self.maybe(0.25)
            start = f"{array.name} + {counter.limit}" if is_down else array.name
            starts += f" {'const ' * array.is_constant}{array.type} *{name} = {start};"
            steps += f", {name}{'--' if is_down else '++'}"
            scope.arrays.append(array._replace(name=name, size=2))
        body, n = self._loop_body(counter, None), counter.name
        scope.arrays = outer
        if self.maybe(0.4):  # The last pointer ends the loop, and the counter only follows.
            stop = f" const {array.type} *{n}_end = {name} {'-' if is_down else '+'} $;"
            test = f"{name} {self.rng.choice(('!=', '>' if is_down else '<'))} {n}_end"
            header = f"i32 {n} = 0; {test}; {n}++{steps}"
            return self._loop(f"{{{starts}{stop}LOOPfor ({header}) {{\n$}}\n}}", trips, body)
        text = (
            f"{{{starts}LOOPfor (i32 {n} = $; {n}-- > 0{steps.replace(', ', '; ', 1)}) {{\n$}}\n}}"
        )
        return self._loop(text, trips, body)

    def _block_move(self) -> Node:
        arrays = [each for each in self._writable() if not each.type.is_float and each.size >= 8]
        if not arrays:
            return self._assignment()
        target, source = self.rng.choices(arrays, k=2)
        room = min((each.size - 2) * each.type.bits // 8 for each in (target, source))
        size = self._trips(Counter("", self.rng.randint(2, min(room, 40))))
        place = f"{target.name} + {self.rng.randint(0, 2)}"
        if self.maybe(0.4):
            return statement(f"__builtin_memset({place}, $, $);", self.value(U8, 1), size)
        return statement(f"__builtin_memmove({place}, {source.name} + 1, $);", size)

    def _call(self) -> Node:
        if not self._helpers or self._repeats > _MOST_CALLS:
            return self._assignment()
        helper, arguments = self.rng.choice(self._helpers), []
        for parameter in helper.parameters:
            if isinstance(parameter, Variable):
                arguments.append(self.value(parameter.type, self.rng.randint(0, 1)))
            elif arrays := [
                a for a in self._writable() if a.type == parameter.type and a.size >= parameter.size
            ]:
                arguments.append(fill(self.rng.choice(arrays).name))
            else:
                return self._assignment()
        name, type_ = self.rng.choice(self.scope.variables)
        callee = helper.name
        if self.maybe(0.15):
            callee = f"(*(__typeof__({callee}) *volatile[]){{{callee}}})"
        call = fill(f"{callee}({', '.join('$' * len(arguments))})", *arguments)
        return statement(f"{name} = $;", self._cast(call, helper.result, type_))

    def _either_array(self) -> Node:
        """A block that works through a pointer which is chosen at run time."""
        if not self._writable():
            return self._assignment()
        first, test = self.rng.choice(self._writable()), self.condition(1)
        second = self.rng.choice([each for each in self._writable() if each.type == first.type])
        chosen = Array(self._name("q"), first.type, max(1, min(first.size, second.size - 1)))
        outer, self.scope.arrays = self.scope.arrays, [*self.scope.arrays, chosen, chosen]
        body, self.scope.arrays = self._block(2), outer
        declared = f"{'volatile ' * self.maybe(0.2)}{first.type} *{chosen.name}"
        if "volatile" in declared:
            body = statement(f"{chosen.name}[0] = $;", self.value(first.type, 1))
        moved = f"{second.name} + {int(second.size > 1)}"
        return statement(f"{{ {declared} = $ ? {first.name} : {moved};\n$}}", test, body)

    def _vectors(self) -> Node:
        arrays = [each for each in self._writable() if not each.type.is_float and each.size >= 16]
        if not arrays:
            return self._assignment()
        target = self.rng.choice(arrays)
        source = self.rng.choice([each for each in arrays if each.type == target.type])
        return vector_block(self, target, source)

    def _structure(self) -> Node:
        """Passes a structure to a function and back, by value."""
        record, function = self._name("@Record"), self._name("@turn")
        types = self.rng.choices(self.integers, k=self.rng.randint(1, 6))
        widths = [f" : {self.rng.randint(2, each.bits)}" * self.maybe(0.25) for each in types]
        names = [f"m{number}" for number in range(len(types))]
        members = " ".join(
            f"{t} {name}{width};" for t, name, width in zip(types, names, widths, strict=True)
        )
        turned = ", ".join(f"x.{name} ^ y" for name in [*names[1:], names[0]])
        definition = f"{record} {function}({record} x, i32 y) {{ return ({record}){{{turned}}}; }}"
        self._top.append(fill(f"typedef struct {{ {members} }} {record};\n", declares=record))
        self._top.append(fill(f"{NO_INLINING} {definition}\n", declares=function))
        target, total = (
            self.rng.choice(self.scope.variables).name,
            " * 3 + ".join(f"(u32)x.{name}" for name in names),
        )
        start = f"{record} x = {function}(({record}){{{', '.join('$' * len(types))}}}, $);"
        values = (self.value(each, 0) for each in (*types, I32))
        return statement(f"{{ {start}\n{target} = (i16)({total});\n}}", *values)
