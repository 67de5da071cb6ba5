"""Turns abstract operations into the machine's, and leaves SSA form.

An op's code becomes the name of a form, whose operands are its results and then its arguments;
further ones are registers that the form implies. `copy`, `address`, `call`, `barrier` and the ops
that end a block stay as they are.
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
from tilewright.backends.native.convention import BANKS, CLOBBERED
from tilewright.backends.native.select import loops
from tilewright.isa import InstructionSet

# The forms of an operation: the first if its number fits, else the last.
_FORMS = {
    "add": ("add/ri", "add/rr"),
    "padd": ("padda/post", "padda/postm"),
    "acq": ("acq/imm", "acq/reg"),
    "rel": ("rel/imm", "rel/reg"),
    "set_control": ("movx/reg",),
    "read_tile": ("lda.tm",),
    "write_tile": ("st.tm",),
    "put_cascade": ("vmov/put",),
}
_CASCADE_SWITCHES = {"get_cascade": "crSCDEn", "put_cascade": "crMCDEn"}
_CYCLE_REGISTERS = ("r24", "r25")


@dataclass
class _Place:
    """Where operands are brought into registers, and those that already were."""

    ops: list[Op]
    known: dict[tuple[Operand, str], Value] = field(default_factory=dict)
    varying: set[Operand] = field(default_factory=set)


class _Selector:
    def __init__(self, function: Function, isa: InstructionSet) -> None:
        self._function, self._isa = function, isa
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
        is_pointer = target.bank == "p" if isinstance(target, Value) else target in BANKS["p"]
        pointer, odd = target if is_pointer else Value("p"), word.offset % WORD_BYTES
        self._emit("address", [pointer], [Local(word.slot, word.offset - odd)])
        if odd:
            self._emit("copy", [step := Value("m")], [odd])
            self._emit("padda/postm", [pointer], [pointer, step])
        if not is_pointer:
            self._emit("copy", [target], [pointer])

    def _register(self, word: Operand, bank: str = "r") -> Register:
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
        operands = self._isa.forms[name].operands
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
                banks = [bank for bank, names in BANKS.items() if names[0] in operand.registers]
                has_own = isinstance(word, Value) and word.bank in banks
                placed.append(word if has_own else self._register(word, next(iter(banks), "")))
        op = self._emit(name, results, [*placed, *args[len(inputs) :]])
        op.memory, op.effect = self._op.memory, self._op.effect

    def _plain(self, op: Op) -> None:
        names = _FORMS.get(op.code, (op.code,))
        number = op.args[0 if op.code in ("acq", "rel") else -1] if op.args else None
        limits = [each for each in self._isa.forms[names[0]].operands if each.registers is None]
        is_short = isinstance(number, int) and all(limit.fits(number) for limit in limits)
        self._form(names[0 if is_short else -1], op.results, op.args)

    def _copy(self, op: Op) -> None:
        self._emit(op.code, op.results, op.args)

    _barrier = _jump = _stop = _repeat = _copy

    def _select(self, op: Op) -> None:
        choices = [self._register(word) for word in op.args[1:]]
        self._move("r27", op.args[0])
        self._emit("sel.nez", op.results, [*choices, "r27"])

    def _divide(self, op: Op) -> None:
        (quotient, rest), divisor = op.results, self._register(op.args[1])
        self._move(rest, 0)
        self._move("r31", op.args[0])
        for _ in range(WORD_BITS):
            self._emit("divs", [rest, "r31"], [rest, divisor, "r31"])
        self._move(quotient, "r31")

    def _get(self, op: Op) -> None:
        self._form("mov/get", op.results[:1], [])
        if self._uses[op.results[1]]:
            self._move(op.results[1], "srSS0")

    def _put(self, op: Op) -> None:
        word, last = op.args
        if isinstance(last, int):
            return self._form("mov.tlast/put" if last else "mov/put", [], [word])
        self._move("r28", last)
        return self._form("mov/put.flag", [], [word, "r28"])

    def _get_cascade(self, op: Op) -> None:
        self._emit("movx/reg", [_CASCADE_SWITCHES[op.code]], [self._register(1)])
        self._form("vmov/get" if op.code == "get_cascade" else "vmov/put", [], op.args)

    _put_cascade = _get_cascade

    def _cycles(self, op: Op) -> None:
        self._form("mov/cntr", [":".join(_CYCLE_REGISTERS[::-1]), *_CYCLE_REGISTERS], [])
        for result, name in zip(op.results, _CYCLE_REGISTERS, strict=True):
            self._move(result, name)

    def _pass(self, words: Sequence[Operand], places: Sequence[str | int]) -> list[Operand]:
        for word, place in zip(words, places, strict=False):
            if isinstance(place, int):
                self._outgoing.size = max(self._outgoing.size, -place)
                held = word if isinstance(word, Value) else self._register(word)
                store = self._emit("st/sp", [], [held, spot := Local(self._outgoing, place)])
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
            callee = self._register(callee, "p")
        self._emit("call", CLOBBERED, [callee, *self._pass(words, op.places)])
        self._here.known.clear()
        self._take(op.results, op.places[len(words) :])

    def _return(self, op: Op) -> None:
        self._emit("return", [], self._pass(op.args, op.places))

    def _branch(self, op: Op) -> None:
        self._emit("branch", [], [self._register(op.args[0])])

    def _enter(self, op: Op) -> None:
        """Its result is a register for the set-up to work in."""
        (rounds,) = op.args
        self._emit(
            "enter", [Value()], [rounds if isinstance(rounds, int) else self._register(rounds)]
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


def select_instructions(function: Function, isa: InstructionSet) -> None:
    _Selector(function, isa).run()
