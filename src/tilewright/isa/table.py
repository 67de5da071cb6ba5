"""Reads the text of an instruction table, such as `aie2/aie2.isa`.

A table has `[sections]` of rows, whose cells are parted by `|`. An empty first cell continues the
row above in classes and timings. `r0..6/2` lists r0, r2, r4 and r6.

A row of a `[slot]` is a family of instructions: name, operands, bits, timing and meaning.

- `{at.text}` is a column of the `[choice at]`, and `{at}` its first. The row stands for every
  combination of the choices that it mentions. `{and=00 or=01}` is a choice made on the spot, with
  `{}` for its bits and `$` for its name.
- `a:r` is an operand with the letter a and the register class r. The letters d and e are results,
  `p!` is read and then written, and `t:=d` repeats d. `#i` is a signed immediate, `#i:u` an
  unsigned and `#i:n` a negative one. A register stands for the class of just itself, which needs no
  bits. Anything else is fixed text.
- The bits are 0, 1, `-` for those that do not matter, and each operand's letter.
- The timing is a list of names from `[timings]`, flags, and these, where a later one wins:

      d=2~mov:wl    operand d is at stage 2 (default 1), on the bypass mov if it is of the class wl
      <sp  >lr@4    a register that is read or written without being an operand
      unit@2-5      a unit held for these stages; `@d` is the stage of operand d
      ~unit@1       held, but shared with others that say `~`
      unit@1*       held as a precaution
      d:p?unit@1    only if operand d is of the class p; `dynamic?<crSat` only with that flag
      mem=5,11      the stages that access memory
      step=4        immediates are multiples of this

- The meaning names a function in `meanings/` or the core's `meanings.py`, and its arguments. The
  emulator refuses a form that has none, or to which a choice adds the word `no`.

`[roles]` gives forms the flags of `ROLES`, by which the analyses and the scheduler know them.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tilewright.isa.model import (
    Access,
    Field,
    Form,
    Format,
    Operand,
    Patch,
    RegisterClass,
    Resource,
)

FLAGS = frozenset(
    {"load", "store", "partword", "jump", "call", "return", "conditional"}
    | {"effect", "lock", "nop", "dynamic"}
)
ROLES = frozenset(
    {
        "copies",  # its second operand to its first
        "literal",  # sets its first operand to any word, given as its second
        "sums",  # its second and third operands
        "unites",  # the bits of its second and third operands
        "advances",  # a pointer by its second operand
        "grows",  # the stack by its operand
        "spills",  # a word to an offset from the stack pointer
        "reloads",  # and from there
        "halts",
        "acquires",  # a lock
        "receives",  # an access may come before it, but may not be hoisted above it
        "sends",  # and the reverse
    }
)

_RANGE = re.compile(r"(\D+)(\d+)\.\.(\d+)(?:/(\d+))?")
_REFERENCE = re.compile(r"\{(\w+)(?:\.(\w+))?\}")
_ON_THE_SPOT = re.compile(r"\{([^{}]*=[^{}]*)\}")
_OPERAND = re.compile(r"#([a-z])(?::([un]))?|\b(\w)(!?):(=?)(\w+)")
_STAGE = re.compile(r"(\w)=(\d+)(?:~(\w+)(?::(\w+))?)?")
_HOLD = re.compile(r"(?:(\w):(\w+)\?)?(~?)(\w+)@(\w+)(?:-(\d+))?(\*?)")

Rows = list[list[str]]


@dataclass
class _Timing:
    """A row's timing, with the names of `[timings]` spelt out."""

    flags: set[str] = field(default_factory=set)
    stages: dict[str, tuple[int, str, str | None]] = field(default_factory=dict)
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    holds: list[tuple[str | None, str | None, Resource]] = field(default_factory=list)
    memory: tuple[int, ...] = ()
    step: int = 1


def _listed(text: str) -> list[str]:
    names = []
    for item in re.split(r"[ ,]+", text):
        if match := _RANGE.fullmatch(item):
            numbers = range(int(match[2]), int(match[3]) + 1, int(match[4] or 1))
            names += [f"{match[1]}{number}" for number in numbers]
        else:
            names.append(item)
    return names


def _mask(pattern: str, letters: str) -> int:
    return int("".join(["1" if bit in letters else "0" for bit in pattern]), 2)


def _sections(text: str) -> dict[str, Rows]:
    sections: dict[str, Rows] = {}
    rows: Rows = []
    for line in text.splitlines():
        line = line.partition("//")[0].strip()
        if line.startswith("["):
            rows = sections[line[1:-1]] = []
        elif line:
            rows.append([cell.strip() for cell in line.split("|")])
    return sections


def _words_by_name(rows: Rows) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    words: list[str] = []
    for name, text in rows:
        if name:
            words = named[name] = []
        words += text.split()
    return named


class Table:
    """Everything that a table says, as plain values."""

    def __init__(self, text: str) -> None:
        self._sections = _sections(text)
        self.facts = {row.split()[0]: int(row.split()[1]) for (row,) in self._sections["facts"]}
        self.widths: dict[str, int] = {}
        self.pieces: dict[str, tuple[str, ...]] = {}
        self._read_registers()
        self.classes: dict[str, RegisterClass] = {}
        for name, entries in _words_by_name(self._sections["classes"]).items():
            self.classes[name] = self._class(name, entries)
        self._named_timings = _words_by_name(self._sections["timings"])
        self._timings: dict[str, _Timing] = {}
        self._choices = dict(self._read_choices())
        self._seen = {name for (row,) in self._sections["seen"] for name in row.split()}
        self._roles = _words_by_name(self._sections["roles"])
        self.slots: dict[str, int] = {}
        self.forms: dict[str, Form] = {}
        self._read_forms()
        for role, names in self._roles.items():
            if role not in ROLES or not self.forms.keys() >= set(names):
                raise ValueError(f"the table has no role '{role}', or not all of its forms")
        self.formats = list(self._read_formats())
        self.patches = dict(self._read_patches())
        self._allow_symbols()

    def _titled(self, kind: str) -> Iterator[tuple[str, Rows]]:
        for title, rows in self._sections.items():
            first, _, rest = title.partition(" ")
            if first == kind:
                yield rest, rows

    def _read_registers(self) -> None:
        for names, made_of in self._sections["registers"]:
            if made_of.isdigit():
                self.widths.update(dict.fromkeys(_listed(names), int(made_of)))
                continue
            for name, *pieces in zip(_listed(names), *map(_listed, made_of.split()), strict=True):
                self.pieces[name] = tuple(pieces)
                self.widths[name] = sum(self.widths[piece] for piece in pieces)

    def _class(self, name: str, entries: list[str]) -> RegisterClass:
        codes: dict[str, int] = {}
        also: dict[str, dict[str, tuple[str, ...]]] = {"<": {}, ">": {}}
        for entry in entries:
            if entry[0] in also:
                for register, other in zip(codes, _listed(entry[1:]), strict=True):
                    also[entry[0]][register] = (*also[entry[0]].get(register, ()), other)
                continue
            members, pattern = entry.split("=")
            inner = self.classes.get(members)
            places = inner.codes if inner else {r: n for n, r in enumerate(_listed(members))}
            number, fixed = Field(_mask(pattern, "#")), _mask(pattern, "1")
            codes.update({register: fixed | number.put(n) for register, n in places.items()})
        return RegisterClass(name, codes, also["<"], also[">"])

    def _named(self, name: str) -> RegisterClass:
        if name not in self.classes and name in self.widths:
            self.classes[name] = RegisterClass(name, {name: 0}, {}, {})
        return self.classes[name]

    def _read_choices(self) -> Iterator[tuple[str, list[dict[str | None, str]]]]:
        for title, rows in self._titled("choice"):
            name, columns = title.split(":")
            keys: list[str | None] = [None, *columns.split()]
            yield name, [dict(zip(keys, [row[0], *row], strict=True)) for row in rows]

    def _expand(self, row: str) -> Iterator[str]:
        if match := _ON_THE_SPOT.search(row):
            for alternative in match[1].split():
                name, bits = alternative.split("=")
                yield from self._expand(
                    row.replace(match[0], name).replace("{}", bits).replace("$", name)
                )
            return
        names = list(dict.fromkeys(found[1] for found in _REFERENCE.finditer(row)))
        pieces = _REFERENCE.split(row)
        for combination in itertools.product(*(self._choices[name] for name in names)):
            chosen = dict(zip(names, combination, strict=True))
            yield pieces[0] + "".join(
                chosen[pieces[n]][pieces[n + 1]] + pieces[n + 2] for n in range(1, len(pieces), 3)
            )

    def _read_forms(self) -> None:
        for title, rows in self._titled("slot"):
            slot, width = title.split()
            self.slots[slot] = int(width)
            for row in rows:
                for expanded in self._expand("|".join(row)):
                    form = self._form(slot, *expanded.split("|"))
                    if self.forms.setdefault(form.name, form) is not form:
                        raise ValueError(f"the table has '{form.name}' twice")

    def _spelt_out(self, words: list[str]) -> Iterator[str]:
        for word in words:
            if word in self._named_timings:
                yield from self._spelt_out(self._named_timings[word])
            else:
                yield word

    def _timing(self, text: str) -> _Timing:
        if text in self._timings:
            return self._timings[text]
        words = list(self._spelt_out(text.split()))
        timing = self._timings[text] = _Timing(flags=set(FLAGS.intersection(words)))
        holds = []
        for word in words:
            flag, _, rest = word.partition("?")
            if flag in FLAGS:
                word = rest if flag in timing.flags else ""
            if match := _STAGE.fullmatch(word):
                timing.stages[match[1]] = (int(match[2]), match[3] or "", match[4])
            elif match := _HOLD.fullmatch(word):
                holds.append(match.groups())
            elif word.startswith(("<", ">")):
                register, _, stage = word[1:].partition("@")
                accesses = timing.reads if word[0] == "<" else timing.writes
                accesses.append(Access(register, int(stage or 1)))
            elif word.startswith("mem="):
                timing.memory = tuple(map(int, word[4:].split(",")))
            elif word.startswith("step="):
                timing.step = int(word[5:])
            elif word:
                raise ValueError(f"the table has no timing '{word}'")
        for letter, registers, shared, unit, first, last, precaution in holds:
            start = int(first) if first.isdigit() else timing.stages.get(first, (1,))[0]
            timing.holds += [
                (letter, registers, Resource(unit, stage, not shared, bool(precaution)))
                for stage in range(start, int(last or start) + 1)
            ]
        return timing

    def _operands(self, text: str, pattern: str, timing: _Timing) -> tuple[Operand, ...]:
        operands: list[Operand] = []
        for immediate, kind, letter, updated, repeats, registers in _OPERAND.findall(text):
            if immediate:
                bits = Field(_mask(pattern, immediate))
                span = timing.step << bits.width
                low = {"u": 0, "n": -span, "": -span // 2}[kind]
                high = low + span - timing.step
                operands.append(Operand(immediate, bits, low=low, high=high, step=timing.step))
                continue
            same_as = [each.name for each in operands].index(registers) if repeats else None
            stage, bypass, bypassed = timing.stages.get(letter, (1, "", None))
            operands.append(
                Operand(
                    letter,
                    Field(_mask(pattern, registers if repeats else letter)),
                    self._named(registers) if same_as is None else operands[same_as].registers,
                    read=None if letter in "de" else stage,
                    write=stage if letter in "de" or updated else None,
                    bypass=bypass,
                    bypassed=self.classes[bypassed] if bypassed else None,
                    same_as=same_as,
                )
            )
        return tuple(operands)

    def _form(
        self, slot: str, name: str, text: str, pattern: str, timing_text: str, meaning: str
    ) -> Form:
        pattern = pattern.replace(" ", "")
        if len(pattern) != self.slots[slot]:
            raise ValueError(f"'{name}' has {len(pattern)} bits in a slot of {self.slots[slot]}")
        timing = self._timing(timing_text)
        operands = self._operands(text, pattern, timing)
        index = {operand.name: n for n, operand in enumerate(operands)}
        mnemonic = name.partition("/")[0]
        holes = _OPERAND.sub(lambda m: f"#{{{m[1]}}}" if m[1] else f"{{{m[3]}}}", text)
        return Form(
            name,
            mnemonic,
            f"{mnemonic} {holes}".strip(),
            slot,
            _mask(pattern, "01"),
            _mask(pattern, "1"),
            operands,
            tuple(timing.reads),
            tuple(timing.writes),
            tuple(resource for letter, _, resource in timing.holds if letter is None),
            tuple(
                (index[letter], self.classes[registers], resource)
                for letter, registers, resource in timing.holds
                if letter and registers
            ),
            timing.memory,
            self.facts["delay_slots"] if "jump" in timing.flags else 0,
            frozenset(
                timing.flags | {role for role, names in self._roles.items() if name in names}
            ),
            name in self._seen,
            () if "no" in meaning.split() else tuple(meaning.split()),
        )

    def _read_formats(self) -> Iterator[Format]:
        """The title `[bundles xm: a, b]` says that a layout with `xm` comes with a and with b."""
        ((title, rows),) = self._titled("bundles")
        shorthand, _, meanings = title.partition(":")
        for layout in itertools.chain.from_iterable(rows):
            for meaning in meanings.split(",") if shorthand in layout.split() else [shorthand]:
                pattern, ends = "", {}
                for part in layout.replace(shorthand, meaning).split():
                    pattern += "." * self.slots[part] if part in self.slots else part
                    if part in self.slots:
                        ends[part] = len(pattern)
                shifts = {slot: len(pattern) - end for slot, end in ends.items()}
                if len(pattern) % 16:
                    raise ValueError(f"the bundle '{layout}' has {len(pattern)} bits")
                yield Format(len(pattern) // 8, _mask(pattern, "01"), _mask(pattern, "1"), shifts)

    def _immediate_mask(self, name: str) -> int:
        return self.forms[name].operands[-1].field.mask

    def _read_patches(self) -> Iterator[tuple[int, Patch]]:
        for first, name, places in self._sections["relocations"]:
            mask, signed = self._immediate_mask(name), self.forms[name].operands[-1].low < 0
            for number, place in enumerate(places.split(), int(first)):
                size, above = map(int, place.split("@"))
                shift = 8 * size - above - mask.bit_length()
                yield number, Patch(size, Field(mask << shift), signed)
        for word_number, bits in self._sections["data relocations"]:
            yield int(word_number), Patch(4, Field((1 << int(bits)) - 1))

    def _allow_symbols(self) -> None:
        """An immediate can be a symbol if it lies where one with a relocation does."""
        patched = [name for _, name, _ in self._sections["relocations"]]
        places = {(self.forms[name].slot, self._immediate_mask(name)) for name in patched}
        for name, form in self.forms.items():
            if form.operands and (form.slot, form.operands[-1].field.mask) in places:
                last = replace(form.operands[-1], relocatable=True)
                self.forms[name] = replace(form, operands=(*form.operands[:-1], last))
