"""Translates a program to C, in which the pipeline has become plain control flow.

A state is an address with the bundles that are still in flight there. Each state that the program
is expected to reach becomes one cycle of code, which runs just the steps that are due. Where a
jump goes somewhere unexpected, the code hands its state to the interpreter, which comes back at
the next state that is an entry.

A compiler's time grows faster than a function's length, so the states are dealt out to several
functions. Each returns the number of the state to go on with, or `LEFT`.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Container, Iterator
from itertools import groupby
from typing import NamedTuple

from tilewright.isa import Instruction
from tilewright.isa.step_codes import IN_FRAME
from tilewright.isa.steps import Step
from tilewright.isa.target import CoreTarget
from tilewright.sim.emulator import library
from tilewright.sim.emulator.lowering import Lowered, lower

_STATES_FOR_A_BUNDLE = 4
_GUESSES = 3
_STATES_FOR_A_FUNCTION = 128

Flights = tuple[tuple[int, int], ...]  # the address and the age of each bundle, the oldest first

_PRELUDE = """
enum { LEFT = -1 };

/* A list of flights is their number, then the next step and the age of each. */
static __attribute__((noinline)) int is_in_flight(machine *m, const u32 *list) {
  int same = m->flights == *list++;
  for (const flight *f = m->flight; same && f < m->flight + m->flights; f++, list += 2)
    same = f->next == m->status.program->steps + list[0] && m->status.now - f->issued == list[1];
  return same;
}

static __attribute__((noinline)) int leave(machine *m, u32 last, u32 next, const u32 *list) {
  m->status.last = last, m->status.pc = next, m->flights = *list++;
  for (flight *f = m->flight; f < m->flight + m->flights; f++, list += 2) {
    u64 issued = m->status.now - list[1];
    *f = (flight){m->status.program->steps + list[0], frame_of(m, issued), issued};
  }
  return LEFT;
}
"""


class State(NamedTuple):
    address: int
    flights: Flights = ()


def _written(instruction: Instruction) -> list[str]:
    return [access.register for access in instruction.writes()]


class _Guesses:
    """Where jumps through registers and the ends of loops probably lead."""

    def __init__(self, target: CoreTarget, program: dict[int, Lowered]) -> None:
        self._start, self._end = target.registers.loop_bounds
        self.constants: dict[str, set[int]] = {self._start: set(), self._end: set(), "": set()}
        self.returns: dict[int, list[int]] = {}
        ends_are_known = True
        for bundle, steps, _ in program.values():
            for each in bundle.work:
                value, register = each.operands[-1] if each.operands else "", _written(each)
                if "literal" in each.form.flags and isinstance(value, int):
                    self.constants.get(register[0], self.constants[""]).add(value)
                elif self._end in register:
                    ends_are_known = False
                if "call" in each.form.flags:
                    link = next(s.constant for s in steps if s.time and s.kind == "move_4")
                    self.returns.setdefault(value if isinstance(value, int) else -1, []).append(
                        link
                    )
        self.loop_ends = self.constants[self._end] if ends_are_known else set(program)

    def _nearest(self, register: str, address: int) -> list[int]:
        return sorted(at for at in self.constants[register] if 0 < at <= address)[-_GUESSES:]

    def loop_starts(self, address: int) -> list[int]:
        return (
            self._nearest(self._start, address)[-1:] if address in self.constants[self._end] else []
        )

    def targets(self, jump: Instruction, address: int) -> list[int]:
        if "return" in jump.form.flags:
            function = max((at for at in self.returns if at <= address), default=-1)
            return self.returns.get(function, [])
        target = jump.operands[-1]
        return [target] if isinstance(target, int) else self._nearest("", address)


class _Translator:
    def __init__(
        self, target: CoreTarget, code: bytes, wanted: Container[int] | None, counts_work: bool
    ) -> None:
        self._program, self._kinds = lower(target, code, counts_work), library.step_kinds(target)
        self._guesses = _Guesses(target, self._program)
        self._next: dict[State, list[State]] = {}
        self._lists: dict[Flights, int] = {}
        self._explore()
        if wanted is not None:
            self._next = {
                state: ways for state, ways in self._next.items() if state.address in wanted
            }
        self._used: dict[int, tuple[int, Step]] = {}
        self._numbers = {state: number for number, state in enumerate(sorted(self._next))}
        self._entries = self._find_entries()

    def _due(self, state: State) -> Iterator[tuple[Step, int, int]]:
        """The steps of a cycle in their order, each with its index and its bundle's age."""
        for half in (0, 1):
            for address, age in (*state.flights, (state.address, 0)):
                _, steps, first = self._program[address]
                for index, step in enumerate(steps, first):
                    if step.time == 2 * age + half:
                        yield step, index, age

    def _aged(self, state: State) -> Flights:
        flights = ((at, age + 1) for at, age in (*state.flights, (state.address, 0)))
        return tuple(
            (at, age)
            for at, age in flights
            if (steps := self._program[at].steps) and steps[-1].time >= 2 * age
        )

    def _successors(self, state: State) -> list[State]:
        if any(step.kind in ("done", "refuse") for step, _, _ in self._due(state)):
            return []
        addresses = [state.address + self._program[state.address].bundle.size]
        addresses += self._guesses.loop_starts(state.address)
        for address, age in state.flights:
            for each in self._program[address].bundle.work:
                if each.form.delay_slots == age:
                    kept = addresses if "conditional" in each.form.flags else []
                    addresses = kept + self._guesses.targets(each, address)
        return [
            State(at, self._aged(state)) for at in dict.fromkeys(addresses) if at in self._program
        ]

    def _explore(self) -> None:
        guesses, room = self._guesses, _STATES_FOR_A_BUNDLE * len(self._program) + 100
        # Each group is explored only where the earlier ones have not led.
        returns = [at for links in guesses.returns.values() for at in links]
        reached: set[int] = set()
        for address in (
            0,
            *guesses.returns,
            *returns,
            *sorted(guesses.constants[""]),
            *self._program,
        ):
            queue = deque([State(address)] if address in self._program.keys() - reached else [])
            while queue and len(self._next) < room:
                state = queue.popleft()
                if state not in self._next:
                    self._next[state] = self._successors(state)
                    reached.add(state.address)
                    queue += self._next[state]

    def _list(self, flights: Flights) -> str:
        return f"F{self._lists.setdefault(flights, len(self._lists))}"

    def _is_steered(self, state: State) -> bool:
        jumps = any(step.kind == "jump" for step, _, _ in self._due(state))
        return jumps or state.address in self._guesses.loop_ends

    def _overtaking(self, state: State, reading: Step, age: int) -> Iterator[str]:
        """The bundles in flight say what is on a bypass, so most reads need not look."""
        forwarded = [
            (step, since)
            for address, since in state.flights
            for step in self._program[address].steps
            if (step.kind, step.time, step.detail) == ("forward", 2 * since - 1, reading.detail)
        ]
        for step, since in forwarded[-1:]:
            (offset, source), (latch, wanted) = step.operands, reading.operands
            low = max(offset, wanted)
            size = min(offset + step.constant, wanted + reading.constant) - low
            to, held = latch - IN_FRAME + low - wanted, source - IN_FRAME + low - offset
            if size > 0:
                frames = f"frame_of(m, now - {age}) + {to}, frame_of(m, now - {since}) + {held}"
                yield f"copy({frames}, {size});"

    @staticmethod
    def _address_of(state: State, age: int) -> int:
        return next((address for address, since in state.flights if since == age), state.address)

    def _cycle(self, state: State) -> Iterator[str]:
        kinds, address = self._kinds, state.address
        following, is_steered = (
            address + self._program[address].bundle.size,
            self._is_steered(state),
        )
        if is_steered:
            yield f"m->next = {following};"
        if address in self._guesses.loop_ends:
            yield f"close_loop(m, {address});"
        for step, index, age in self._due(state):
            self._used[index] = (self._address_of(state, age), step)
            if step.kind == "overtake":
                yield from self._overtaking(state, step, age)
            elif kinds[step.kind]:
                yield f"step_{step.kind}(m, &S{index}, frame_of(m, now - {age}));"
            else:
                number = list(kinds).index(step.kind)
                yield f"m->actions[{number}](m, &S{index}, frame_of(m, now - {age}));"
        yield "m->status.now = ++now;"
        known = [each for each in self._next[state] if each in self._numbers]
        for each in known:
            test = f"if (m->next == {each.address}) " if is_steered else ""
            is_near = self._function_of(each) == self._function_of(state)
            yield f"{test}{'goto L' if is_near else 'return '}{self._numbers[each]};"
        if is_steered or not known:
            target = "m->next" if is_steered else following
            yield f"return leave(m, {address}, {target}, {self._list(self._aged(state))});"

    def _function_of(self, state: State) -> int:
        return self._numbers[state] // _STATES_FOR_A_FUNCTION

    def _find_entries(self) -> set[State]:
        """Where ways meet or begin, and so in every loop; and where they enter a function."""
        ways = [(state, each) for state, successors in self._next.items() for each in successors]
        ways = [(state, each) for state, each in ways if each in self._numbers]
        arrivals = Counter(each for _, each in ways)
        entries = {state for state in self._next if arrivals[state] != 1 or state == State(0)}
        return entries | {b for a, b in ways if self._function_of(a) != self._function_of(b)}

    def _longest_way(self, entry: State) -> int:
        """The most cycles until the next entry. So it stops exactly where the interpreter would."""
        cycles, front = 0, [entry]
        while front:
            cycles += 1
            following = (each for state in front for each in self._next[state])
            front = [e for e in following if e in self._numbers and e not in self._entries]
        return cycles

    def _declarations(self) -> Iterator[str]:
        for index, (address, (_, time, operands, constant, detail)) in self._used.items():
            places = ", ".join(map(str, operands)) or "0"
            fields = f"0, {time}, {address}, {{{places}}}, {constant}u, {detail:d}u"
            yield f"static const step S{index} = {{{fields}}};"
        for flights, number in self._lists.items():
            words = [len(flights)]
            for address, age in flights:
                _, steps, first = self._program[address]
                words += first + sum(step.time < 2 * age for step in steps), age
            yield f"static const u32 F{number}[] = {{{', '.join(map(str, words))}}};"

    def _function(self, number: int, states: list[State]) -> Iterator[str]:
        yield f"static int run{number}(machine *m, int state) {{"
        yield "u64 now = m->status.now;\nswitch (state) {"
        numbers = (self._numbers[state] for state in states if state in self._entries)
        yield from (f"case {each}: goto L{each};" for each in numbers)
        yield "default: __builtin_unreachable();\n}"
        for state in states:
            yield f"L{self._numbers[state]}:;"
            if state in self._entries:
                way_out = f"leave(m, {state.address}, {state.address}, {self._list(state.flights)})"
                yield f"if (RARELY(now + {self._longest_way(state)} > m->until)) return {way_out};"
            yield from self._cycle(state)
        yield "}"

    def _way_in(self, functions: int) -> Iterator[str]:
        names = ", ".join(f"run{number}" for number in range(functions))
        yield f"static int (*const RUN[])(machine *, int) = {{{names}}};"
        yield "EXPORT int tw_translated(machine *m) {\nint state;\nswitch (m->status.pc) {"
        addresses = []
        for address, states in groupby(sorted(self._entries), lambda state: state.address):
            addresses.append(address)
            yield f"case {address}:"
            for state in states:
                test = f"is_in_flight(m, {self._list(state.flights)})"
                yield f"if ({test}) {{ state = {self._numbers[state]}; break; }}"
            yield "return 0;"
        yield "default: return 0;\n}"
        yield f"while (state != LEFT) state = RUN[state / {_STATES_FOR_A_FUNCTION}](m, state);"
        yield "return 1;\n}"
        listed = ", ".join(map(str, [len(addresses), *addresses]))
        yield f"EXPORT const u32 tw_entries[] = {{{listed}}};\n"

    def source(self) -> str:
        groups = [list(states) for _, states in groupby(self._numbers, self._function_of)]
        code = [line for each in enumerate(groups) for line in self._function(*each)]
        code += self._way_in(len(groups))
        return "\n".join([_PRELUDE, *self._declarations(), *code])


def translate(
    target: CoreTarget, code: bytes, wanted: Container[int] | None = None, counts_work: bool = False
) -> str:
    """C for `tw_translated`, and for `tw_entries`: a count, and the addresses of its ways in.

    With `wanted`, the bundles at other addresses are left to the interpreter.
    """
    return _Translator(target, code, wanted, counts_work).source()
