"""Assembles machine code in LLVM's syntax, or a listing from objdump, into an object."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tilewright import files
from tilewright.diagnostics import InputError

if TYPE_CHECKING:
    from tilewright.formats.core_elf import ObjectFile


def _raw_bytes(file: ObjectFile) -> bytes:
    """The one section, for address 0."""
    from tilewright.formats.core_elf import ABSOLUTE
    from tilewright.isa import core_target
    from tilewright.isa.relocate import relocated

    sections = [section for section in file.sections if section.size]
    if len(sections) != 1 or sections[0].kind == "bss":
        names = ", ".join(section.name for section in sections) or "none"
        raise InputError(f"--raw needs one section with contents, and {file.name} has {names}")
    known = {s.name: s.value for s in file.symbols if s.section in (sections[0].name, ABSOLUTE)}
    for each in sections[0].relocations:
        if each.symbol not in known:
            raise InputError(
                f"'{each.symbol}' is not defined, and raw bytes cannot be linked",
                sections[0].lines.get(each.offset),
            )
    return relocated(core_target(file.arch), sections[0], known.get)


def main(argv: list[str]) -> int:
    from tilewright import isa
    from tilewright.formats import core_elf

    parser = argparse.ArgumentParser("tilewright as", description=__doc__)
    parser.add_argument("file", metavar="FILE", help="the assembly, or - for standard input")
    parser.add_argument("-o", "--output", metavar="FILE", help="by default FILE.o, or FILE.bin")
    parser.add_argument("--arch", choices=isa.ARCHITECTURES, default=isa.DEFAULT_ARCHITECTURE)
    parser.add_argument("--raw", action="store_true", help="write only the code, for address 0")
    options = parser.parse_args(argv)
    piped = options.file == "-"
    data = sys.stdin.buffer.read() if piped else files.read_bytes(options.file)
    if "\0" in (text := files.decode_text(data)):
        raise InputError(f"'{options.file}' is not text", help="objdump turns binaries into text")
    stem = "a" if piped else Path(options.file).stem
    output = Path(options.output or stem + (".bin" if options.raw else ".o"))
    if not piped and output.exists() and output.samefile(options.file):
        raise InputError(f"the output would replace '{options.file}'", help="name another with -o")
    file = isa.assemble(text, isa.core_target(options.arch), "<stdin>" if piped else options.file)
    files.write_whole(output, _raw_bytes(file) if options.raw else core_elf.write(file))
    return 0
