"""Pages of bytes become control code with labels, which assembles to the same bytes."""

from __future__ import annotations

import itertools
import struct

from tilewright.diagnostics import InputError
from tilewright.formats.cert import pages
from tilewright.formats.cert.code import ControlCode, Descriptor, Instruction, Page, instructions_in
from tilewright.formats.cert.pages import DecodedPage, PagedCode
from tilewright.target.control_code import DESCRIPTOR_BYTES, INSTRUCTIONS, Operand


def disassemble(paged: PagedCode) -> ControlCode:
    code = ControlCode(paged.target)
    for controller in sorted(paged.images):
        first = 0
        while first < paged.page_count(controller):
            stream = [
                _Labels(code, controller, p).page() for p in paged.pages_from(controller, first)
            ]
            if first:
                name = _section(controller, first)
                code.sections[name], code.homes[name] = stream, controller
            else:
                code.pages[controller] = stream
            first += len(stream)
        if controller in paged.pads:
            code.pads[controller] = {"pad": paged.pads[controller]}
    return code


def _section(controller: int, page: int) -> str:
    return f"uc{controller}_page{page}"


class _Labels:
    """Divides a page's data at each place that something points to."""

    def __init__(self, code: ControlCode, controller: int, page: DecodedPage) -> None:
        self.code, self.controller, self.decoded = code, controller, page

    def _name(self, pointer: int) -> str:
        return f"{_section(self.controller, self.decoded.number)}_{pointer:04x}"

    def _error(self, pointer: int, what: str) -> InputError:
        where = f"page {self.decoded.number} of uC {self.controller}"
        return InputError(f"{where} has no {what} at {pointer:#x}, where its code expects one")

    def page(self) -> Page:
        code, page, tables = self.code, self.decoded, set[int]()
        for step in instructions_in([page.jobs]):
            for pointer in step.named(Operand.CHAIN):
                chain = self._chain(pointer)
                tables.update(each.table for each in chain)
                named = [each._replace(table=self._name(each.table)) for each in chain]
                code.chains[self._name(pointer)] = named
            for pointer in step.named(Operand.TABLE):
                stride = 4 * code.target.descriptor_words
                later = range(pointer, pointer + stride * step.operands[1], stride)[1:]
                tables.update([pointer, *later])
                if len(later) > len(code.followers.get(self._name(pointer), ())):
                    code.followers[self._name(pointer)] = [self._name(each) for each in later]
        for start, end in itertools.pairwise([*sorted(tables), len(page.body)]):
            if start % 4 or not page.data_start <= start < end <= len(page.body):
                raise self._error(start, "table")
            words = struct.unpack_from(f"<{(end - start) // 4}I", page.body, start)
            code.tables[self._name(start)] = words
        return [
            job._replace(instructions=list(map(self._step, job.instructions))) for job in page.jobs
        ]

    def _chain(self, pointer: int) -> list[Descriptor]:
        chain: list[Descriptor] = []
        while not chain or chain[-1].has_next:
            if (descriptor := pages.descriptor_at(self.decoded.body, pointer)) is None:
                raise self._error(pointer, "descriptor")
            chain.append(descriptor)
            pointer += DESCRIPTOR_BYTES
        return chain

    def _step(self, step: Instruction) -> Instruction:
        operands: list[int | str] = []
        for kind, value in zip(INSTRUCTIONS[step.name].operands, step.operands, strict=True):
            if kind is Operand.SECTION:
                value = _section(self.controller, value)
            operands.append(self._name(value) if kind in (Operand.CHAIN, Operand.TABLE) else value)
        return step._replace(operands=tuple(operands))
