"""Turns abstract operations into the machine's, and leaves SSA form.

An op's code becomes the name of a form, whose operands are its results and then its arguments;
further ones are registers that the form implies. `copy`, `call`, `barrier` and the ops that end a
block stay as they are, and so do `address` and `offset`, of a place on the stack.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tilewright.backends.native import aliases, flow
from tilewright.backends.native.code import (
    WORD_BITS,
    WORD_BYTES,
    Block,
    Function,
    Local,
    Op,
    Operand,
    Register,
    Value,
    maker,
)
from tilewright.backends.native.select import loops
from tilewright.isa import CoreTarget
from tilewright.isa.convention import GENERAL_BANK, MODIFIER_BANK, POINTER_BANK


@dataclass
class _Place:
    """Where operands are brought into registers, and those that already were."""

    ops: list[Op]
    known: dict[tuple[Operand, str], Value] = field(default_factory=dict)
    varying: set[Operand] = field(default_factory=set)


class _Selector:
    def __init__(self, function: Function, core: CoreTarget) -> None:
        self._function, self._core = function, core
        self._patterns, self._banks = core.patterns, core.convention.banks
        self._uses = flow.use_counts(function)
        self._outgoing = function.reserve(0, kind="outgoing").slot
        self._op = Op("", [], [])
        self._here = _Place([])
        self._ahead: _Place | None = None

    def run(self) -> None:
        ahead: dict[Block, _Place] = {}
        hoisted: dict[Block, list[Op]] = {}
        for loop in loops.simple_loops(self._function):
            place = _Place(hoisted.setdefault(loop.entries[0], []), varying=loops.defined_in(loop))
            ahead.update(dict.fromkeys(loop.blocks, place))
        # A phi gets a register of its own, which each predecessor fills as it leaves.
        carriers = {phi: Value(phi.bank) for b in self._function.blocks for phi in b.phis}
        for block in self._function.blocks:
            self._here, self._ahead, self._op = _Place([]), ahead.get(block), block.ops[0]
            for phi in block.phis:
                self._move(phi, carriers[phi])
            for self._op in block.ops:
                for target in block.targets if self._op is block.ops[-1] else ():
                    for phi, sources in target.phis.items():
                        self._move(carriers[phi], sources[block])
                getattr(self, f"_{self._op.code}", self._plain)(self._op)
            block.ops = self._here.ops
        for block in self._function.blocks:
            block.phis = {}
            block.ops[-1:-1] = hoisted.get(block, [])

    def _emit(self, code: str, results: Sequence[Register], args: Sequence[Operand]) -> Op:
        self._here.ops.append(Op(code, list(results), list(args), self._op.location))
        return self._here.ops[-1]

    def _move(self, target: Register, word: Operand) -> None:
        if not isinstance(word, Local):
            self._emit("copy", [target], [word])
            return
        is_pointer = (
            target.bank == POINTER_BANK
            if isinstance(target, Value)
            else target in self._banks[POINTER_BANK]
        )
        pointer, odd = target if is_pointer else Value(POINTER_BANK), word.offset % WORD_BYTES
        by_number, by_register = self._patterns.operations["padd"]
        if odd or self._core.isa.forms[by_number].operands[-1].step > WORD_BYTES:
            self._emit("address", [pointer], [Local(self._outgoing)])
            self._emit("offset", [step := Value(MODIFIER_BANK)], [word])
            self._emit(by_register, [pointer], [pointer, step])
        else:
            self._emit("address", [pointer], [word])
        if not is_pointer:
            self._emit("copy", [target], [pointer])

    def _register(self, word: Operand, bank: str = GENERAL_BANK) -> Register:
        """What does not change in a simple loop is brought into its register before the loop."""
        if isinstance(word, str) or (isinstance(word, Value) and word.bank == bank):
            return word
        here = self._here
        if self._ahead and word not in self._ahead.varying:
            self._here = self._ahead
        if (word, bank) not in self._here.known:
            self._here.known[word, bank] = Value(bank)
            self._move(self._here.known[word, bank], word)
        register, self._here = self._here.known[word, bank], here
        return register

    def _form(self, name: str, results: Sequence[Register], args: Sequence[Operand]) -> None:
        """Emits a form with each argument in a register that its operand accepts."""
        operands = self._core.isa.forms[name].operands
        if operands and operands[0].registers and operands[0].read is None and not results:
            results, args = [str(args[0])], args[1:]  # A vector register, which is named.
        inputs = [each for each in operands if each.registers is None or each.read is not None]
        placed: list[Operand] = []
        for operand, word in zip(inputs, args, strict=False):
            if operand.registers is None:
                placed.append(word)
            elif operand.write is not None:
                self._move(results[-1], word)
                placed.append(results[-1])
            else:
                banks = [
                    bank for bank, names in self._banks.items() if names[0] in operand.registers
                ]
                has_own = isinstance(word, Value) and word.bank in banks
                placed.append(word if has_own else self._register(word, next(iter(banks), "")))
        op = self._emit(name, results, [*placed, *args[len(inputs) :]])
        op.memory, op.effect = self._op.memory, self._op.effect

    def _plain(self, op: Op) -> None:
        names = self._patterns.operations.get(op.code, (op.code,))
        number = op.args[0 if op.code in ("acquire", "release") else -1] if op.args else None
        limits = [
            each for each in self._core.isa.forms[names[0]].operands if each.registers is None
        ]
        is_short = isinstance(number, int) and all(limit.fits(number) for limit in limits)
        self._form(names[0 if is_short else -1], op.results, op.args)

    def _copy(self, op: Op) -> None:
        self._emit(op.code, op.results, op.args)

    _barrier = _jump = _stop = _repeat = _copy

    def _select(self, op: Op) -> None:
        choices = [self._register(word) for word in op.args[1:]]
        form, condition = self._patterns.select
        self._move(condition, op.args[0])
        self._emit(form, op.results, [*choices, condition])

    def _divide(self, op: Op) -> None:
        (quotient, rest), divisor = op.results, self._register(op.args[1])
        form, dividend = self._patterns.divide_step
        self._move(rest, 0)
        self._move(dividend, op.args[0])
        for _ in range(WORD_BITS):
            self._emit(form, [rest, dividend], [rest, divisor, dividend])
        self._move(quotient, dividend)

    def _event(self, op: Op) -> None:
        if not self._patterns.events:
            return self._plain(op)
        (number,) = op.args
        assert isinstance(number, int)
        return self._form(self._patterns.events[number], [], [])

    def _read_tile(self, op: Op) -> None:
        """The form may take an offset as well."""
        (name,) = self._patterns.operations[op.code]
        has_offset = self._core.isa.forms[name].operands[-1].registers is None
        self._form(name, op.results, [*op.args, *[0] * has_offset])

    _write_tile = _read_tile

    def _get(self, op: Op) -> None:
        form, status = self._patterns.get
        self._form(form, op.results[:1], [])
        if self._uses[op.results[1]]:
            self._move(op.results[1], status)

    def _put(self, op: Op) -> None:
        word, last = op.args
        if isinstance(last, int):
            return self._form(self._patterns.put_last if last else self._patterns.put, [], [word])
        form, flag = self._patterns.put_with_flag
        self._move(flag, last)
        return self._form(form, [], [word, flag])

    def _get_cascade(self, op: Op) -> None:
        form, switch = self._patterns.cascade[op.code]
        self._emit(self._patterns.operations["set_control"][0], [switch], [self._register(1)])
        self._form(form, [], op.args)

    _put_cascade = _get_cascade

    def _cycles(self, op: Op) -> None:
        form, pair = self._patterns.read_clock
        words = self._core.isa.leaves(pair)
        self._form(form, [pair, *words], [])
        for result, name in zip(op.results, words, strict=True):
            self._move(result, name)

    def _pass(self, words: Sequence[Operand], places: Sequence[str | int]) -> list[Operand]:
        for word, place in zip(words, places, strict=False):
            if isinstance(place, int):
                self._outgoing.size = max(self._outgoing.size, -place)
                held = word if isinstance(word, Value) else self._register(word)
                store = self._emit(
                    self._patterns.spill, [], [held, spot := Local(self._outgoing, place)]
                )
                store.memory = aliases.on_stack(spot, WORD_BYTES, writes=True)
        pairs = [(w, p) for w, p in zip(words, places, strict=False) if isinstance(p, str)]
        for word, place in pairs:
            self._move(place, word)
        return [place for _, place in pairs]

    def _take(self, results: Sequence[Register], places: Sequence[str | int]) -> None:
        for result, place in zip(results, places, strict=True):
            if self._uses[result]:
                self._move(result, place)

    def _parameters(self, op: Op) -> None:
        self._take(op.results, op.places)

    def _call(self, op: Op) -> None:
        callee, *words = op.args
        if isinstance(callee, Value | Local | int):
            callee = self._register(callee, POINTER_BANK)
        self._emit("call", self._core.convention.clobbered, [callee, *self._pass(words, op.places)])
        self._here.known.clear()
        self._take(op.results, op.places[len(words) :])

    def _return(self, op: Op) -> None:
        self._emit("return", [], self._pass(op.args, op.places))

    def _branch(self, op: Op) -> None:
        self._emit("branch", [], [self._register(op.args[0])])

    def _enter(self, op: Op) -> None:
        """Its result is a register for the set-up to work in."""
        (iterations,) = op.args
        self._emit(
            "enter",
            [Value()],
            [iterations if isinstance(iterations, int) else self._register(iterations)],
        )


def absorb_tests(function: Function) -> None:
    """A branch tests for zero by itself."""
    for block in function.blocks:
        last = block.ops[-1]
        while last.code == "branch" and (
            test := maker(last.args[0], "nez") or maker(last.args[0], "eqz")
        ):
            last.args = test.args[:1]
            if test.code == "eqz":
                block.targets.reverse()


def select_instructions(function: Function, core: CoreTarget) -> None:
    _Selector(function, core).run()
