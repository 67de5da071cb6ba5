"""Control code with labels becomes pages of bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tilewright import limits
from tilewright.diagnostics import DesignError, Diagnostic, Location
from tilewright.formats.binary import pack_words, padded
from tilewright.formats.cert import pages, paging
from tilewright.formats.cert.code import ControlCode, Instruction, Job, Page, instructions_in
from tilewright.formats.cert.pages import PagedCode, Patch
from tilewright.formats.cert.paging import Layout
from tilewright.formats.cert.separate import check_preemption
from tilewright.target import control_code as facts
from tilewright.target.control_code import HEADER_BYTES, PAGE_BYTES, Operand

#: The uCs meet at each of these, so each must have as many.
_COUNTED = ("load_pdi", "load_cores", "load_cores_cp", "preempt", "start_cond_job_preempt")


def assemble(code: ControlCode, warnings: list[Diagnostic]) -> PagedCode:
    """Each section must have its home, as after `separated` or in code that was parsed."""
    result = PagedCode(code.target)
    for number in sorted(code.pages):
        _Controller(code, number, result).assemble(warnings)
    _check_counts(code)
    return result


def with_stand_ins(code: ControlCode) -> ControlCode:
    """AMD's assembler points each PREEMPT at its own routines, which keep the memory tiles' data.

    The model keeps that data by itself, so for it they need only load the last PDI again.
    """
    result = replace(code, pages={}, sections={}, homes=dict(code.homes))

    def step(each: Instruction, home: int) -> Instruction:
        if each.name != "preempt":
            return each
        save, restore = f"save@@{home}", f"restore@@{home}"
        result.sections[save] = [[Job(0, ())]]
        result.sections[restore] = [[Job(0, [Instruction("load_last_pdi", (), each.location)])]]
        result.homes |= {save: home, restore: home}
        return each._replace(operands=(each.operands[0], save, restore))

    def stream(own: Sequence[Page], home: int) -> list[Page]:
        return [
            [job._replace(instructions=[step(n, home) for n in job.instructions]) for job in page]
            for page in own
        ]

    result.pages = {number: stream(own, number) for number, own in code.pages.items()}
    for name, own in code.sections.items():
        result.sections[name] = stream(own, code.homes[name])
    return result


def _written(label: str) -> str:
    """The parser adds each label's scope."""
    return label.partition("@")[0]


def _check_counts(code: ControlCode) -> None:
    streams = {
        number: [*own, *(page for name in code.sections_of(number) for page in code.sections[name])]
        for number, own in sorted(code.pages.items())
    }
    for name in _COUNTED if streams else ():
        places = {
            number: [each.location for each in instructions_in(own) if each.name == name]
            + [job.location for page in own for job in page if job.start == name]
            for number, own in streams.items()
        }
        counts = {number: len(own) for number, own in places.items()}
        few, many = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
        if counts[few] != counts[many]:
            raise DesignError(
                f"all uCs meet at each {facts.INSTRUCTIONS[name].mnemonic}, but uC {many} has "
                f"{counts[many]} and uC {few} has {counts[few]}",
                places[many][counts[few]],
            )


class _Controller:
    def __init__(self, code: ControlCode, number: int, result: PagedCode) -> None:
        self.code, self.number, self.result = code, number, result
        self.firsts: dict[str, int] = {}
        self.pads: dict[str, int] = {}
        self.loaded: set[tuple[str, str]] = set()

    def assemble(self, warnings: list[Diagnostic]) -> None:
        code = self.code
        streams = [paging.lay_out(code, code.pages[self.number], warnings)]
        count = len(streams[0])
        for name in code.sections_of(self.number):
            streams.append(paging.lay_out(code, code.sections[name], warnings))
            if streams[-1]:
                self.firsts[name], count = count, count + len(streams[-1])
        if count + sum(map(self.result.page_count, self.result.images)) > limits.CONTROL_PAGES:
            raise DesignError(f"this control code has over {limits.CONTROL_PAGES} pages")
        behind = b""
        for name, content in sorted(code.pads.get(self.number, {}).items()):
            self.pads[name] = count * PAGE_BYTES + len(behind)
            behind += padded(content, 4)
        if behind:
            self.result.pads[self.number] = behind
        image = bytearray()
        for stream in streams:
            lengths = [layout.length for layout in stream[1:]]
            for layout, next_length in zip(stream, [*lengths, 0], strict=False):
                page = len(image) // PAGE_BYTES
                content = pages.header(page, layout.length, next_length) + self._body(layout, page)
                image += padded(content, PAGE_BYTES)
        self.result.images[self.number] = bytes(image)

    def _body(self, layout: Layout, page: int) -> bytes:
        code, pointers, at = self.code, {}, layout.data_start
        labels = sorted(layout.data, key=lambda label: label not in code.chains)
        for label in labels:
            if label in pointers:
                message = f"two jobs of a page use '{_written(label)}', and share no local barrier"
                hint = "AMD's assembler refuses that: give each a copy, or let them meet"
                raise DesignError(message, layout.jobs[0].location, help=hint)
            if not (size := paging.data_bytes(code, label)):
                raise DesignError(f"'{_written(label)}' is empty", layout.jobs[0].location)
            pointers[label], at = at, at + size
        body = bytearray()
        for job in layout.jobs:
            self._mark(page, len(body), job.location)
            body += pages.encode(job.start, (job.id,), paging.job_bytes(job))
            for step in job.instructions:
                self._mark(page, len(body), step.location)
                body += pages.encode(step.name, self._operands(step, pointers))
            body += pages.encode("end_job")
        body += pages.encode("eof")
        if labels:
            body = body.ljust(layout.data_start, bytes([pages.FILLER]))
        for label in labels:
            for descriptor in code.chains.get(label, ()):
                if descriptor.length > pages.LONGEST_COPY:
                    message = f"'{_written(label)}' copies more words than a page holds"
                    raise DesignError(message, layout.jobs[0].location)
                resolved = descriptor._replace(table=pointers[descriptor.table])
                body += pages.encode_descriptor(resolved, len(body))
            body += pack_words(code.tables.get(label, ()))
        for step in instructions_in([layout.jobs]):
            if step.patched_table:
                self._patch(step, pointers, body, page)
        return bytes(body)

    def _mark(self, page: int, at: int, location: Location | None) -> None:
        self.result.lines[self.number, page * PAGE_BYTES + HEADER_BYTES + at] = location

    def _operands(self, step: Instruction, pointers: dict[str, int]) -> tuple[int, ...]:
        if step.name == "preempt":
            check_preemption(self.code.target, self.number, step)
        values = []
        for kind, value in zip(facts.INSTRUCTIONS[step.name].operands, step.operands, strict=True):
            if kind is Operand.ARGUMENT and facts.ARGUMENTS <= value < facts.OWN_ADDRESS:
                message = f"argument {value} is past the last, {facts.ARGUMENTS - 1}"
                raise DesignError(message, step.location)
            if kind is Operand.SECTION:
                value = self._first_page(step, value)
            values.append(pointers[value] if kind in (Operand.CHAIN, Operand.TABLE) else value)
        return tuple(values)

    def _first_page(self, step: Instruction, label: str) -> int:
        if label not in self.firsts:
            hint = "AMD's assembler has routines that save and restore; Tilewright's has none"
            raise DesignError(
                f"uC {self.number} has no section '{_written(label)}' with a job in it",
                step.location,
                help=hint if step.name == "preempt" else None,
            )
        if step.name in facts.LOADS and (step.name, label) in self.loaded:
            message = f"uC {self.number} loads '{_written(label)}' a second time"
            raise DesignError(message, step.location, help="give each load a copy of its own")
        self.loaded.add((step.name, label))
        return self.firsts[label]

    def _patch(
        self, step: Instruction, pointers: dict[str, int], body: bytearray, page: int
    ) -> None:
        table, entries, argument = step.operands
        stride = 4 * self.code.target.descriptor_words
        places = [pointers[label] for label in (table, *self.code.followers.get(table, ()))]
        if len(places) < entries:
            places = [places[0] + stride * entry for entry in range(entries)]
        if step.pad is not None and step.pad not in self.pads:
            raise DesignError(f"uC {self.number} has no .setpad '{step.pad}'", step.location)
        symbol = f"control-code-{self.number}" if argument == facts.OWN_ADDRESS else str(argument)
        for place in places[:entries]:
            if place + pages.ADDRESS_BYTES > len(body):
                message = f"'{_written(table)}' ends before the address that this patches"
                raise DesignError(message, step.location, kind="out-of-bounds")
            self.result.patches.append(Patch(self.number, page, place, symbol))
            if step.pad is not None:
                pages.add_to_shim_address(self.code.target, body, place, self.pads[step.pad])
