"""Explains an xclbin, PDI, CDO, instruction stream, ELF or file of control packets."""

from __future__ import annotations

import argparse

from tilewright.diagnostics import InputError
from tilewright.files import read_bytes


def main(argv: list[str]) -> int:
    from tilewright.formats.xclbin import Xclbin
    from tilewright.report.explain import explain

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
        text = "\n".join(explain(data, debug_map))
    except InputError as error:
        raise InputError(
            f"{options.file}: {error.diagnostic.message}", help=error.diagnostic.help
        ) from None
    print(text)
    return 0
