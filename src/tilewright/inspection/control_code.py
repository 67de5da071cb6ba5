"""Explains an ELF of CERT control code, and lists it as assembly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tilewright.formats.cert.disassembler import disassemble
from tilewright.formats.cert.elf import read_elf
from tilewright.formats.cert.pages import PagedCode
from tilewright.formats.cert.printer import assembly
from tilewright.target.control_code import HEADER_BYTES, PAGE_BYTES


def _text(code: PagedCode) -> str:
    return assembly(disassemble(code), inline=True)[0]


def listing(data: bytes) -> str:
    return "\n; The next instance of a kernel\n".join(map(_text, read_elf(data)))


def explain_control_code(data: bytes) -> Iterator[str]:
    for code in read_elf(data):
        yield f"CERT control code for {code.target.name}"
        for controller in sorted(code.images):
            yield from _controller(code, controller)
        yield from (f"  {line}" for line in _text(code).split("\n") if line)


def _controller(code: PagedCode, controller: int) -> Iterator[str]:
    yield f"  uC {controller}"
    role = "the entry"
    for number in range(code.page_count(controller)):
        page = code.page(controller, number)
        jobs = ", ".join(str(job.id) for job in page.jobs) or "none"
        size = f"{HEADER_BYTES + len(page.body)} of {PAGE_BYTES} bytes"
        yield f"    page {number}{role and f', {role}'}: {size}; jobs {jobs}"
        role = "a section's first" if page.is_last else ""
    if controller in code.pads:
        yield f"    buffers behind the pages: {len(code.pads[controller])} bytes"
    symbols = Counter(patch.symbol for patch in code.patches if patch.controller == controller)
    for symbol, count in sorted(symbols.items()):
        what = f"argument {symbol}" if symbol.isdigit() else f"'{symbol}'"
        yield f"    descriptors that XRT patches with {what}: {count}"
