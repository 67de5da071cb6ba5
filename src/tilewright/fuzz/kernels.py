"""Random C kernels with their helpers, globals and arguments. Each has one right result."""

from __future__ import annotations

from tilewright.fuzz.cases import (
    F32,
    I8,
    U8,
    U64,
    Case,
    Field,
    Node,
    fill,
)
from tilewright.fuzz.expressions import Array, Scope, Variable
from tilewright.fuzz.statements import MOST_REPEATS, NO_INLINING, Helper, Statements, statement

#: A pointer reaches so many of its buffer's elements.
_BUFFER, _REACH = 64, 40
_RESULTS = 60
_SCALARS = Field("scalars", U64, 2048, 16)
_FLOATS = Field("floats", F32, 2176, 16)
_OUT, _FLOAT_OUT = Field("out", U64, 2304, _RESULTS), Field("float_out", F32, 2816, _RESULTS)


def _declared(parameter: Variable | Array, qualifier: str = "") -> str:
    stars = f"*{qualifier}" if isinstance(parameter, Array) else ""
    return f"{parameter.type} {stars}{parameter.name}"


class _Generator(Statements):
    def __init__(self, seed: int, floats: bool) -> None:
        super().__init__(seed, floats)
        self._globals = Scope()

    def _open(self, parameters: list[Variable | Array], count: int) -> Node:
        """Starts a function's scope, and declares `count` variables in it."""
        self.scope = scope = Scope(self._globals.variables[:], self._globals.arrays[:])
        scope.variables += (each for each in parameters if isinstance(each, Variable))
        scope.arrays += (each for each in parameters if isinstance(each, Array))
        lines = []
        for _ in range(count):
            name, type_ = self._name("v"), self.any_type()
            lines.append(
                fill(f"{type_} {name} = $;\n", self.value(type_, self.maybe(0.3)), declares=name)
            )
            scope.variables.append(Variable(name, type_))
        if self.maybe(0.2):
            array = Array(
                self._name("local"), self.any_type(), self.rng.choice((4, 8, 16, 40, 400))
            )
            first = [self.value(array.type, 0) for _ in range(2)]
            lines.append(
                fill(
                    f"{_declared(Variable(*array[:2]))}[{array.size}] = {{$, $}};\n",
                    *first,
                    declares=array.name,
                )
            )
            scope.arrays.append(array)
        return Node(tuple(lines))

    def _scalars(self, most: int) -> list[Variable | Array]:
        return [
            Variable(self._name("s"), self.any_type()) for _ in range(self.rng.randint(0, most))
        ]

    def _add_helper(self, pointers: list[Array]) -> None:
        parameters = self._scalars(self.rng.choice((3, 3, 14)))
        chosen = self.rng.choices(pointers, k=self.rng.choice((0, 1, 2, 2, 8)))
        parameters += [Array(self._name("h"), each.type, 4) for each in chosen]
        self.rng.shuffle(parameters)
        helper = Helper(self._name("@helper"), self.any_type(), parameters)
        start = self._open(parameters, 1)
        self._budget, self._repeats, self._leaves = 3, MOST_REPEATS // 8, ["return 1;"]
        body, result = self._block(3), self.value(helper.result, 2)
        for each in parameters if not helper.result.is_float else ():
            used = self._cast(
                fill(each.name + "[1]" * isinstance(each, Array)), each.type, helper.result
            )
            result = fill(
                f"({helper.result})(({helper.result.unsigned})$ * 3 + $)",
                result,
                used,
                kind=helper.result,
            )
        listed = ", ".join(map(_declared, parameters)) or "void"
        head = f"{NO_INLINING} {helper.result} {helper.name}({listed})"
        self._top.append(
            fill(f"{head} {{\n$$return $;\n}}\n", start, body, result, declares=helper.name)
        )
        self._helpers.append(helper)

    def _add_global(self) -> None:
        name, type_, size = self._name("@g"), self.any_type(), self.rng.choice((0, 0, 4, 16))
        is_constant = bool(size) and self.maybe(0.5)
        values = ", ".join(self.constant(type_).text() for _ in range(max(size, 1)))
        start = f" = {{{values}}}" if is_constant or self.maybe(0.5) else ""
        qualifiers = "static " * self.maybe(0.5) + "const " * is_constant
        self._top.append(
            fill(f"{qualifiers}{type_} {name}{f'[{size}]' * bool(size)}{start};\n", declares=name)
        )
        if size:
            self._globals.arrays.append(Array(name, type_, size, is_constant))
        else:
            self._globals.variables.append(Variable(name, type_))

    def _results(self, pointers: list[Array]) -> Node:
        seen = [(each.name, each.type) for each in self.scope.variables]
        for array in self._writable():
            seen += [(f"{array.name}[{n}]", array.type) for n in range(4 * (array not in pointers))]
        lines = (
            statement(f"{'float_out' if type_.is_float else 'out'}[{number}] = {text};")
            for number, (text, type_) in enumerate(seen[:_RESULTS])
        )
        return Node(tuple(lines))

    def _pointers(self, buffers: list[Field]) -> list[tuple[Array, str, str]]:
        """Each with its qualifier and its argument. Those into one buffer may overlap."""
        found = []
        for buffer in buffers:
            count = self.rng.choice((1, 1, 2))
            for number in range(count):
                is_bytes = number and not buffer.type.is_float and self.maybe(0.3)
                type_ = self.rng.choice((I8, U8)) if is_bytes else buffer.type
                start = (
                    f"({type_} *)(memory + {buffer.offset}) + {self.rng.choice((0, 0, 1, 2, 3, 9))}"
                )
                qualifier = "__restrict " * (count == 1 and self.maybe(0.7))
                found.append((Array(self._name("p"), type_, _REACH), qualifier, start))
        return found

    def case(self, seed: int) -> Case:
        buffers = [
            Field(f"buffer{n}", self.any_type(), 512 * n, _BUFFER)
            for n in range(self.rng.randint(1, 4))
        ]
        passed = self._pointers(buffers)
        pointers = [array for array, _, _ in passed]
        for _ in range(self.rng.choice((0, 0, 0, 1, 3))):
            self._add_global()
        for _ in range(
            self.rng.randint(1, 2) if self._call in self._kinds and self.maybe(0.6) else 0
        ):
            self._add_helper(pointers)
        scalars, style = self._scalars(self.rng.choice((1, 2, 2, 3, 10))), self.rng.random()
        is_crowded = style < 0.08
        start = self._open(
            [*pointers, *scalars],
            self.rng.randint(20, 36) if is_crowded else self.rng.randint(1, 3),
        )
        self._budget, self._repeats, self._leaves = (
            self.rng.choice((6, 8, 8, 12, 20)),
            1,
            ["return;"],
        )
        # A lone loop of straight code is what the modulo scheduler lives on.
        body = (
            self._counted(self._simple)
            if is_crowded or style > 0.65
            else self._block(self._budget * 2 // 3)
        )
        parameters = [_declared(array, qualifier) for array, qualifier, _ in passed]
        parameters += [*map(_declared, scalars), "u64 *__restrict out", "f32 *__restrict float_out"]
        arguments = [text for _, _, text in passed]
        for number, scalar in enumerate(scalars):
            source = _FLOATS if scalar.type.is_float else _SCALARS
            arguments.append(f"(({source.type} *)(memory + {source.offset}))[{number}]")
        arguments += [f"({each.type} *)(memory + {each.offset})" for each in (_OUT, _FLOAT_OUT)]
        text = f"{NO_INLINING} void @kernel({', '.join(parameters)}) {{\n$$$}}\n"
        text += f"void @run(char *memory) {{\n@kernel({', '.join(arguments)});\n}}\n"
        code = Node((*self._top, fill(text, start, body, self._results(pointers))))
        return Case(seed, code, (*buffers, _SCALARS, _FLOATS, _OUT, _FLOAT_OUT))


def generate(seed: int, floats: bool = True) -> Case:
    return _Generator(seed, floats).case(seed)
