"""Disassembles the machine code of an ELF, object, archive, xclbin or file of raw bytes.

An ELF of CERT control code is listed as its assembly.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from tilewright.diagnostics import InputError
from tilewright.progress import activity


def _tile(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\(?\s*(\d{1,3})\s*,\s*(\d{1,3})\s*\)?", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a column and a row, such as 0,2")
    return int(found[1]), int(found[2])


def _address(text: str) -> int:
    if not re.fullmatch(r"0x[0-9a-fA-F]{1,8}|\d{1,8}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not an address")
    return int(text, 16 if text.startswith("0x") else 10)


def main(argv: list[str]) -> int:
    from tilewright import isa
    from tilewright.files import read_bytes
    from tilewright.formats.cert.elf import is_cert_elf
    from tilewright.inspection import control_code
    from tilewright.inspection.machine_code import machine_code
    from tilewright.isa import listing

    parser = argparse.ArgumentParser("tilewright objdump", description=__doc__)
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--arch", choices=isa.ARCHITECTURES, help="where the file does not say")
    parser.add_argument("--core", type=_tile, metavar="COLUMN,ROW", help="only this core")
    parser.add_argument("--address", type=_address, default=0, help="where raw bytes start")
    parser.add_argument("--source", action="store_true", help="print assembly, with data sections")
    parser.add_argument("--no-print-imm-hex", action="store_true", help="print decimal immediates")
    parser.add_argument("--no-show-raw-insn", action="store_true", help="leave out the bytes")
    for flags in (("-d", "--disassemble"), ("-r", "--reloc")):
        parser.add_argument(*flags, action="store_true", help="as in llvm-objdump, and always on")
    options = parser.parse_args(argv)
    hexadecimal = not options.no_print_imm_hex
    for path in options.files:
        if Path(path).is_file() and is_cert_elf(data := read_bytes(path)):
            print(control_code.listing(data))
            continue
        programs = machine_code(path, options.arch, options.address)
        chosen = [each for each in programs if options.core in (None, each.tile)]
        if not chosen:
            tiles = ", ".join(str(each.tile) for each in programs if each.tile)
            raise InputError(
                f"'{path}' has no code for core {options.core}",
                help=f"its cores are {tiles}" if tiles else "it is not divided into cores",
            )
        for program in chosen:
            title = ", ".join(filter(None, (Path(path).name, program.title)))
            if program is not chosen[0] or path is not options.files[0]:
                print()
            print(f"// {title}: {program.file.arch.upper()}")
            with activity(f"disassembling {title}"):
                if options.source:
                    text = "\n".join(listing.source(program.file, hexadecimal))
                else:
                    raw = not options.no_show_raw_insn
                    text = "\n".join(listing.listing(program.file, hexadecimal, raw))
            print(text)
    return 0
