"""Explains an xclbin, PDI, CDO, instruction stream, ELF or file of control packets."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from tilewright.diagnostics import DesignError, InputError, TilewrightError
from tilewright.files import read_bytes
from tilewright.progress import activity


def _machine_code(data: bytes) -> Iterator[str]:
    from tilewright.formats import control_elf, core_elf, elf32
    from tilewright.inspection import machine_code

    is_ours = core_elf.is_core_elf(data) or control_elf.is_control_elf(data)
    if not machine_code.has_cores(data) or (elf32.is_elf(data) and not is_ours):
        return
    try:
        for program in machine_code.programs(data, ""):
            try:
                yield from program.summary()
            except DesignError as error:
                yield f"{program.title or 'machine code'}: {error.diagnostic.message}"
    except TilewrightError as error:
        yield f"its machine code cannot be read: {error.diagnostic.message}"


def main(argv: list[str]) -> int:
    from tilewright.formats.xclbin import Xclbin
    from tilewright.inspection.explain import explain

    parser = argparse.ArgumentParser("tilewright inspect", description=__doc__)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--xclbin", metavar="FILE", help="take an instruction stream's source lines from here"
    )
    options = parser.parse_args(argv)
    debug_map = None
    if options.xclbin:
        debug_map = Xclbin.from_bytes(read_bytes(options.xclbin)).extras.debug_map
    data = read_bytes(options.file)
    try:
        with activity(f"reading '{options.file}'"):
            text = "\n".join(explain(data, debug_map))
    except InputError as error:
        raise InputError(
            f"{options.file}: {error.diagnostic.message}", help=error.diagnostic.help
        ) from None
    print("\n".join([text, *_machine_code(data)]))
    return 0
