"""Turns abstract operations into the machine's, and leaves SSA form.

An op's code becomes the name of a form, whose operands are its results and then its arguments;
further ones are registers that the form implies. Leaves that must lie in a row, or in one of a few
registers, are copied to values of their own, which the allocator merges where it can.

`undefine`, `copy`, `call`, `barrier` and the ops that end a
block stay as they are, and so do `address` and `offset`, of a place on the stack.
"""

from __future__ import annotations

import itertools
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
    Undefined,
    Value,
    maker,
)
from tilewright.backends.native.registers import Shape, register_file
from tilewright.backends.native.select import loops
from tilewright.isa import CoreTarget
from tilewright.isa.convention import (
    EXPONENT_BANK,
    GENERAL_BANK,
    MODIFIER_BANK,
    POINTER_BANK,
    WIDE_BANKS,
)

# So many registers of a loop may keep a part that never changes, such as a half of zeros.
_MOST_PINNED = 4


@dataclass
class _Place:
    """Where operands are brought into registers, and those that already were."""

    ops: list[Op]
    known: dict[tuple[Operand, str], Value] = field(default_factory=dict)
    groups: dict[tuple[object, ...], list[Operand]] = field(default_factory=dict)
    pinned: int = 0
    # The registers that are given to one use for all of a loop.
    claimed: dict[str, Operand] = field(default_factory=dict)
    varying: set[Operand] = field(default_factory=set)


def _set_implied_registers(loop: flow.Loop, ahead: _Place) -> None:
    """A register that all of a loop wants one number in is set before it."""
    ops = (op for block in loop.blocks for op in block.ops)
    wanted = {(op.rule.implied, op.args[-1]) for op in ops if op.rule and op.rule.implied}
    for register, word in wanted if len(wanted) == 1 else ():
        if isinstance(word, int):
            ahead.claimed[register] = word
            ahead.ops.append(Op("copy", [register], [word], loop.header.ops[-1].location))


class _Selector:
    def __init__(self, function: Function, core: CoreTarget) -> None:
        self._function, self._core = function, core
        self._patterns, self._banks = core.patterns, core.convention.banks
        self._file = register_file(core)
        self._uses = flow.use_counts(function)
        self._outgoing = function.reserve(0, kind="outgoing").slot
        self._op, self._turns = Op("", [], []), itertools.count()
        self._here = _Place([])
        self._ahead: _Place | None = None

    def run(self) -> None:
        ahead: dict[Block, _Place] = {}
        hoisted: dict[Block, list[Op]] = {}
        for loop in loops.simple_loops(self._function):
            place = _Place(hoisted.setdefault(loop.entries[0], []), varying=loops.defined_in(loop))
            ahead.update(dict.fromkeys(loop.blocks, place))
            _set_implied_registers(loop, place)
        # A phi gets a register of its own, which each predecessor fills as it leaves.
        carriers = {phi: Value(phi.bank) for b in self._function.blocks for phi in b.phis}
        for block in self._function.blocks:
            self._here, self._ahead, self._op = _Place([]), ahead.get(block), block.ops[0]
            for phi in block.phis:
                self._move(phi, carriers[phi])
            for self._op in block.ops:
                for target in block.targets if self._op is block.ops[-1] else ():
                    for phi, sources in target.phis.items():
                        if target is not block or not isinstance(sources[block], Undefined):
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
        if isinstance(word, Undefined):
            self._emit("undefine", [target], [])
            return
        banks = {self._file.bank(target), self._file.bank(word)}
        if EXPONENT_BANK in banks and not banks <= {EXPONENT_BANK, GENERAL_BANK}:
            word = self._register(word)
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

    def _group(self, words: Sequence[Operand], shape: Shape) -> list[Operand]:
        """Copies of the words, for an operand that constrains them. A loop makes few as it runs."""
        here, ahead, key = self._here, self._ahead, (id(shape), *words)
        is_steady = ahead is not None and ahead.varying.isdisjoint(words)
        is_row = len(words) > 1 and shape.layout[0][0] in WIDE_BANKS
        place = ahead if ahead and is_steady and len(shape.names) > 1 else here
        if key in place.groups:
            return place.groups[key]
        steady = [
            w for w in words if not isinstance(w, Undefined) and ahead and w not in ahead.varying
        ]
        pins = ahead and steady and is_row and not is_steady and ahead.pinned < _MOST_PINNED
        if ahead and pins:
            ahead.pinned += 1
        copies: list[Operand] = []
        for word, (bank, _) in zip(words, shape.layout, strict=True):
            if isinstance(word, Undefined):
                copies.append(word)
                continue
            self._here = ahead if ahead and pins and word in steady else place
            self._move(copy := Value(bank), word)
            copies.append(copy)
        self._here = here
        if is_row or place is ahead:
            place.groups[key] = copies
        return copies

    def _form(self, name: str, results: Sequence[Register], args: Sequence[Operand]) -> None:
        """Emits a form with each argument in a register that its operand accepts."""
        placed: list[Operand] = []
        written, freed = list(results), []
        first = 0  # Of the results that no operand has taken yet.
        for bound in self._file.bind(self._core.isa.forms[name], results, args):
            operand, words, shape = bound
            if operand.registers is not None and operand.read is None:
                is_scarce = bound.is_constrained and self._file.bank(words[0]) == GENERAL_BANK
                for index in range(first, first + len(words)) if is_scarce else ():
                    if self._uses[results[index]]:
                        written[index] = Value()
                        freed.append((results[index], written[index]))
                first += len(words)
            elif shape is None or isinstance(words[0], str):
                placed += words
            elif operand.write is not None or operand.same_as is not None:
                tied = results[-1:] if operand.same_as is None else results[: len(words)]
                for result, word in zip(tied, words, strict=True):
                    self._move(result, word)
                placed += tied
            elif bound.is_constrained:
                placed += self._group(words, shape)
            elif isinstance(words[0], Undefined):
                placed += words
            else:
                placed.append(self._register(words[0], shape.layout[0][0]))
        op = self._emit(name, written, [*placed, *args[len(placed) :]])
        op.memory, op.effect, op.rule = self._op.memory, self._op.effect, self._op.rule
        for result, scarce in freed:
            self._move(result, scarce)

    def _vector(self, op: Op) -> None:
        assert op.rule is not None
        args = [*op.args, *op.rule.fixed]
        if register := op.rule.implied:
            word, args[-1] = args[-1], register
            if not (self._ahead and self._ahead.claimed.get(register) == word):
                self._move(register, word)
        self._form(op.rule.form, op.results, args)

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

    def _walk(self, op: Op) -> None:
        """Each dimension has a set of registers: a last jump, a last count, a step and a count."""
        (result,), (pointer, step), ahead = op.results, op.args, self._ahead
        assert ahead is not None and isinstance(step, int)
        (form,) = self._patterns.operations[f"walk.{1 + len(op.wraps)}"]
        sets = self._core.isa.forms[form].operands[-1].registers
        assert sets is not None
        name = next(each for each in sets.codes if each not in ahead.claimed)
        ahead.claimed[name] = result
        settings: dict[str, int] = {}
        for each, wrap in zip((name, *sets.also_reads.get(name, ())), op.wraps, strict=True):
            _, last, jump, count = self._core.isa.leaves(each)
            settings |= {last: wrap.every - 1, jump: step, count: 0}
            step += wrap.jump
        settings[self._core.isa.leaves(name)[0]] = step
        ahead.ops += [Op("copy", [each], [n], op.location) for each, n in settings.items()]
        self._move(result, pointer)
        self._emit(form, [result], [result, name, *settings])

    def _load_blocks(self, op: Op) -> None:
        """The FIFOs take turns, so that their work can overlap."""
        assert op.memory is not None
        *data, address = op.args
        rows, forms = self._patterns.fifos[op.code, op.memory.size], self._core.isa.forms
        row = rows[next(self._turns) % len(rows)]
        classes = (operand.registers for operand in forms[row[0]].operands[-3:])
        pointer, _, count = state = [next(iter(each.codes)) for each in classes if each]
        self._move(pointer, address)
        self._move(count, 0)
        for name in row:
            results, args = (op.results, data) if len(forms[name].operands) > 3 else ([], [])
            self._form(name, [*results, pointer, count], [*args, *state])

    _store_blocks = _load_blocks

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
        self._form(form, op.results, op.args)

    _put_cascade = _get_cascade

    def _cycles(self, op: Op) -> None:
        form, pair = self._patterns.read_clock
        words = self._core.isa.leaves(pair)
        self._form(form, words, [])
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
        returned = [name for name in op.places[len(words) :] if isinstance(name, str)]
        written = dict.fromkeys([*self._core.convention.clobbered, *returned])
        self._emit("call", list(written), [callee, *self._pass(words, op.places)])
        self._here.known.clear()
        self._here.groups.clear()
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
