"""Assembles machine code into an object, or CERT control code into an ELF."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tilewright import files
from tilewright.diagnostics import Diagnostic, InputError
from tilewright.progress import activity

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


@activity("assembling")
def _control_code(options: argparse.Namespace) -> bytes:
    from tilewright.formats.cert import assembler, elf, parser
    from tilewright.target.control_code import TARGETS

    if options.file == "-" or options.raw:
        raise InputError("control code is assembled from a file, and into an ELF")
    code = parser.parse(Path(options.file), TARGETS.get(options.target), options.folders)
    warnings: list[Diagnostic] = []
    content = elf.write_elf(assembler.assemble(code, warnings))
    if point := next((each for each in code.instructions() if each.name == "preempt"), None):
        message = "the ELF has your routines that save and restore; AMD's assembler uses its own"
        warnings.append(Diagnostic(message, point.location, severity="warning"))
    for warning in warnings:
        print(warning, file=sys.stderr)
    return content


def _is_control_code(text: str) -> bool:
    starts = r"^[ \t]*(start_job|\.attach_to_group|\.partition|\.target[ \t]+aie(2ps|4))"
    return bool(re.search(starts, text, re.IGNORECASE | re.MULTILINE))


def main(argv: list[str]) -> int:
    from tilewright import isa
    from tilewright.formats import core_elf
    from tilewright.target.control_code import TARGETS

    parser = argparse.ArgumentParser("tilewright as", description=__doc__)
    parser.add_argument("file", metavar="FILE", help="the assembly, or - for standard input")
    parser.add_argument("-o", "--output", metavar="FILE", help="by default FILE.o, .bin or .elf")
    parser.add_argument("--arch", choices=isa.ARCHITECTURES, default=isa.DEFAULT_ARCHITECTURE)
    parser.add_argument("--raw", action="store_true", help="write only the code, for address 0")
    add = parser.add_argument_group("for control code").add_argument
    add("--target", choices=TARGETS, help="where the file does not say; by default aie2ps")
    add(
        "-I",
        dest="folders",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="where .include looks",
    )
    options = parser.parse_args(argv)
    piped = options.file == "-"
    data = files.read_stream(sys.stdin.buffer) if piped else files.read_bytes(options.file)
    if "\0" in (text := files.decode_text(data)):
        raise InputError(f"'{options.file}' is not text", help="objdump turns binaries into text")
    stem = "a" if piped else Path(options.file).stem
    is_control_code = options.target or _is_control_code(text)
    suffix = ".elf" if is_control_code else ".bin" if options.raw else ".o"
    output = Path(options.output or stem + suffix)
    if not piped and output.exists() and output.samefile(options.file):
        raise InputError(f"the output would replace '{options.file}'", help="name another with -o")
    if is_control_code:
        files.write_whole(output, _control_code(options))
        return 0
    with activity("assembling"):
        file = isa.assemble(
            text, isa.core_target(options.arch), "<stdin>" if piped else options.file
        )
    files.write_whole(output, _raw_bytes(file) if options.raw else core_elf.write(file))
    return 0
