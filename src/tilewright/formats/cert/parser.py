"""Reads assembly of control code, in the language of AMD's assembler.

Case does not matter. A section's label is known throughout its uC, and a label of data only within
its file and section. So each label gets its scope appended, after an `@`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tilewright import files, limits
from tilewright.diagnostics import InputError, Location
from tilewright.formats.cert import operands, pages
from tilewright.formats.cert.code import ControlCode, Descriptor, Instruction, Job
from tilewright.formats.cert.operands import OperandError
from tilewright.target import control_code as facts
from tilewright.target.control_code import INSTRUCTIONS, Operand

_NAMES = {form.mnemonic.lower(): name for name, form in INSTRUCTIONS.items()}
_ALIGNMENTS = (".align", "align", ".balign", ".p2align")
_UNMODELLED = ("apply_offset_pl", "apply_offset_sram", "uc_dma_mask_poll_ext")
_LABEL = re.compile(r"(\w+):", re.ASCII)
_ANNOTATION = re.compile(r"(id|name|description):")
_STATEMENT = re.compile(r'(?:[^;"]|"[^"]*")*')
_WORD = 1 << 32


@dataclass
class _Stream:
    """A uC's own jobs, or a section's, divided at each `.eop`."""

    location: Location
    pages: list[list[Job]] = field(default_factory=lambda: [[]])
    ids: set[int] = field(default_factory=set)
    has_end: bool = False


def parse(
    path: Path, target: facts.Target | None = None, folders: Sequence[Path] = ()
) -> ControlCode:
    """`target` must agree with any `.target`. Without either, it is aie2ps."""
    parser = _Parser(target, [*folders, path.parent])
    parser.read(path)
    return parser.finish()


class _Parser:
    def __init__(self, target: facts.Target | None, folders: Sequence[Path]) -> None:
        self.code, self.has_target = ControlCode(target or facts.AIE2PS), target is not None
        self.folders = folders
        self.reading: list[Path] = []
        self.seen: set[Path] = set()
        self.here = Location("")
        self.controller = 0
        self.streams: dict[tuple[int, str], _Stream] = {}
        self.sections: list[str] = []  # those that are open, the innermost last
        self.job: tuple[Job, list[Instruction]] | None = None
        self.in_data = self.in_annotation = False
        self.label: str | None = None
        self.labels: dict[str, Location] = {}
        self.words: dict[str, list[int]] = {}
        self.descriptors: dict[str, list[Descriptor]] = {}
        self.uses: list[tuple[str, Operand, Location]] = []

    def _error(self, message: str, help: str | None = None) -> InputError:
        return InputError(message, self.here, help=help)

    def read(self, path: Path) -> None:
        if "\0" in (text := files.read_text(path)):
            raise InputError(f"'{path}' is not text", help="objdump turns binaries into text")
        self.seen.add(path.resolve())
        self.reading.append(path)
        for number, whole in enumerate(text.split("\n"), 1):
            if (line := whole.strip()) and line[0] not in ";#":
                self.here = Location(str(path), number)
                try:
                    self._line(line)
                except OperandError as failure:
                    raise self._error(str(failure)) from None
        self.reading.pop()

    def _line(self, line: str) -> None:
        if self.in_annotation and _ANNOTATION.match(line):
            return
        self.in_annotation = False
        if ";" in line and (statement := _STATEMENT.match(line)):
            line = statement[0].rstrip() or line
        word, *tail = line.split(None, 1)
        word, rest = word.lower(), "".join(tail)
        fields = [each.strip() for each in rest.lower().split(",")] if rest else []
        if not rest and (label := _LABEL.fullmatch(word)):
            self._label(label[1])
        elif word in (".long", "word", "uc_dma_bd"):
            self._datum(word, fields)
        elif word in _NAMES:
            self._instruction(_NAMES[word], fields)
        elif word in _UNMODELLED:
            raise self._error(f"Tilewright does not know how {word.upper()} is encoded")
        else:
            self._directive(word, rest)

    def _number(self, text: str, limit: int = _WORD) -> int:
        return operands.number(text, limit, self.code.target)

    def _outside_job(self, what: str) -> None:
        if self.job:
            raise self._error(f"{what} stands inside job {self.job[0].id}", "is END_JOB missing?")

    @property
    def _stream(self) -> _Stream:
        key = self.controller, self.sections[-1] if self.sections else ""
        return self.streams.setdefault(key, _Stream(self.here))

    def _scoped(self, label: str) -> str:
        return f"{label}@{self.controller}:{self.sections[-1:]}:{self.reading[-1]}"

    # Labels and data

    def _label(self, name: str) -> None:
        self._outside_job("a label")
        key = self._scoped(name) if self.in_data else f"{name}@{self.controller}"
        if (first := self.labels.setdefault(key, self.here)) != self.here:
            raise self._error(f"the label '{name}' is already defined, at {first}")
        if self.in_data:
            self.label = key
        else:
            self.sections.append(key)

    def _reference(self, text: str, kind: Operand) -> str:
        if not text.startswith("@"):
            raise self._error(f"'{text[:40]}' is not a label, which is written '@name'")
        if kind is Operand.SECTION:
            return f"{text[1:]}@{self.controller}"
        self.uses.append((key := self._scoped(text[1:]), kind, self.here))
        return key

    def _datum(self, word: str, fields: list[str]) -> None:
        if not self.in_data or self.label is None:
            raise self._error("data needs a label, and its place is after EOF")
        if self.label in (self.words if word == "uc_dma_bd" else self.descriptors):
            raise self._error("a label holds either descriptors or words, and not both")
        if word != "uc_dma_bd":
            self._count(word, fields, 1)
            self.words.setdefault(self.label, []).append(self._number(fields[0]))
            return
        self._count("UC_DMA_BD", fields, 6)
        high, low, table, length, external, more = fields
        address = self._number(high, (pages.HIGHEST_ADDRESS >> 32) + 1) << 32 | self._number(low)
        descriptor = Descriptor(
            *(self._reference(table, Operand.TABLE), address),
            self._number(length, pages.LONGEST_COPY + 1),
            *(bool(self._number(more)), bool(self._number(external))),
        )
        self.descriptors.setdefault(self.label, []).append(descriptor)

    def _count(self, what: str, fields: Sequence[str], wanted: int) -> None:
        if len(fields) != wanted:
            noun = "operand" if wanted == 1 else "operands"
            raise self._error(f"{what} takes {wanted} {noun}, and this has {len(fields)}")

    # Jobs

    def _instruction(self, name: str, fields: list[str]) -> None:
        form, extra = INSTRUCTIONS[name], None
        if name in ("apply_offset_57", "preempt") and len(fields) == len(form.operands) + 1:
            extra = fields.pop().removeprefix("@")  # a pad, or a hint for AMD's routines
        self._count(form.mnemonic, fields, len(form.operands))
        values = [
            self._reference(text, kind)
            if kind in (Operand.CHAIN, Operand.TABLE, Operand.SECTION)
            else operands.operand(text, kind, limit, self.code.target)
            for text, kind, limit in zip(fields, form.operands, form.limits, strict=False)
        ]
        if name in facts.JOB_STARTS:
            self._start(name, int(values[0]))
        elif name == "eof":
            self._outside_job("EOF")
            self._stream.has_end, self.in_data, self.label = True, True, None
        elif self.job is None:
            raise self._error(f"{form.mnemonic} stands outside any job")
        elif name == "end_job":
            self.job = None
        else:
            pad = extra if name == "apply_offset_57" else None
            self.job[1].append(Instruction(name, tuple(values), self.here, pad))

    def _start(self, name: str, number: int) -> None:
        self._outside_job(INSTRUCTIONS[name].mnemonic)
        if self.in_data:
            raise self._error("a job stands among the data", "put it before EOF")
        stream, steps = self._stream, list[Instruction]()
        if number in stream.ids:
            raise self._error(f"there is already a job {number}", "use another id, or add .eop")
        stream.ids.add(number)
        stream.pages[-1].append(job := Job(number, steps, self.here, name))
        self.job = job, steps

    # Directives

    def _directive(self, word: str, rest: str) -> None:
        if word == ".section" and "annotation" in rest.lower():
            self.in_annotation = True
        elif word == ".include":
            self._include(rest)
        elif word == ".setpad":
            self._pad(rest)
        elif word in (".eop", ".attach_to_group", ".endl", ".section", *_ALIGNMENTS):
            self._outside_job(word)
            self._structure(word, rest.lower())
        elif word in (".target", ".partition", ".aie_row_topology"):
            self._setting(word, rest.lower())
        else:
            raise self._error(f"'{word[:40]}' is not an instruction or directive of control code")

    def _structure(self, word: str, rest: str) -> None:
        if word == ".eop":
            self._stream.pages.append([])
            self._stream.ids.clear()
        elif word == ".attach_to_group":
            self._all_ended()
            self._stream.has_end, self.in_data = True, False
            self.controller = self._number(rest, 1 << 8)
        elif word == ".endl":
            if self.sections[-1:] != [f"{rest}@{self.controller}"]:
                raise self._error(f"'{rest[:40]}' is not the section that is open here")
            self.sections.pop()
            self.in_data = False
        elif word == ".section":
            if not rest.startswith((".ctrltext", ".ctrldata")):
                raise self._error("a .section is .ctrltext, .ctrldata or .annotation")
            self.in_data = rest.startswith(".ctrldata")
        else:
            self._number(rest)  # The assembler aligns data by its kind, whatever this says.

    def _setting(self, word: str, rest: str) -> None:
        if word == ".target":
            target = facts.TARGETS.get(rest)
            if target is None:
                known = " and ".join(facts.TARGETS)
                raise self._error(f"the target '{rest[:40]}' is not modelled: only {known} are")
            if target is not self.code.target and self.has_target:
                raise self._error(f"this is for {rest}, but the target is {self.code.target.name}")
            self.code.target, self.has_target = target, True
        elif word == ".partition":
            if not (found := re.fullmatch(r"([0-9]{1,3})column|[0-9]+core:[0-9]+mem", rest)):
                raise self._error("a .partition is written like '3column' or '2core:6mem'")
            self.code.columns = int(found[1]) if found[1] else None

    def _find(self, name: str) -> Path:
        name = name.strip().strip('"')
        for folder in (*self.folders, self.reading[-1].parent):
            if os.path.isfile(folder / name):
                return folder / name
        raise self._error(f"there is no file '{name[:200]}'", "name its folder with -I")

    def _include(self, name: str) -> None:
        if (path := self._find(name)).resolve() in self.seen:
            raise self._error(f"'{path}' is included a second time, which AMD's assembler refuses")
        if len(self.reading) > limits.NESTING:
            raise self._error(f"files include each other over {limits.NESTING} deep")
        outer = self.in_data, self.label
        self.in_data = False
        self.read(path)
        self.in_data, self.label = outer

    def _pad(self, rest: str) -> None:
        name, comma, source = (part.strip() for part in rest.partition(","))
        if not (name and comma and source):
            raise self._error(".setpad takes a name, and a count of words or a file")
        pads = self.code.pads.setdefault(self.controller, {})
        room = limits.FILE_BYTES - sum(len(c) for p in self.code.pads.values() for c in p.values())
        if re.fullmatch(r"0x[0-9a-f]+|[0-9]+", source.lower()):
            content = bytes(4 * self._number(source.lower(), room // 4 + 1))
        elif len(content := files.read_bytes(self._find(source))) > room:
            raise self._error(f"the pads hold over {limits.FILE_BYTES >> 20} MiB")
        pads[name.lower()] = content

    # The end

    def _all_ended(self) -> None:
        if self.job:
            raise InputError(f"job {self.job[0].id} has no END_JOB", self.job[0].location)
        if self.sections:
            raise InputError("this section has no .endl", self.labels[self.sections[-1]])

    def finish(self) -> ControlCode:
        self._all_ended()
        code = self.code
        code.tables.update(self.words)
        code.chains.update(self.descriptors)
        for label, kind, location in self.uses:
            if label not in (code.chains if kind is Operand.CHAIN else code.tables):
                what = "descriptors" if kind is Operand.CHAIN else "words"
                message = f"this file has no label '{label.partition('@')[0][:200]}' with {what}"
                raise InputError(message, location)
        for (controller, name), stream in self.streams.items():
            if not (own := [page for page in stream.pages if page]):
                continue
            if not stream.has_end:
                raise InputError("the jobs that begin here have no EOF", stream.location)
            if name:
                code.sections[name], code.homes[name] = [*own], controller
            elif controller in code.homes.values():
                raise self._late_entry(controller, own[0][0].location)
            else:
                code.pages[controller] = [*own]
        for name, controller in code.homes.items():
            if controller not in code.pages:
                raise self._late_entry(controller, self.labels[name])
        if not code.pages:
            raise InputError("this control code has no job", self.here if self.here.file else None)
        self._find_followers()
        return code

    def _late_entry(self, controller: int, location: Location | None) -> InputError:
        message = f"a section stands before any job of uC {controller}, and would become its entry"
        return InputError(message, location, help="put the uC's own jobs first")

    def _find_followers(self) -> None:
        """Each further entry of a patch has the next label, unless the first holds them all."""
        code, order = self.code, list(self.words)
        positions = {label: position for position, label in enumerate(order)}
        for each in code.instructions():
            if (table := each.patched_table) and (entries := each.operands[1]) > 1:
                later = order[positions[table] + 1 : positions[table] + entries]
                is_short = len(code.tables[table]) <= code.target.descriptor_words
                if is_short and len(later) > len(code.followers.get(table, ())):
                    code.followers[table] = later
