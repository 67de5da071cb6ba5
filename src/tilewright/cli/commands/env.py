"""Prints the shell settings under which Makefiles and CMake projects build against Tilewright."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Callable

from tilewright.environment import inherited
from tilewright.settings import CHIP, FAMILIES, configured

_ASSIGNMENTS: dict[str, Callable[[str, str], str]] = {
    "bash": lambda name, value: f"export {name}={shlex.quote(value)}",
    "powershell": lambda name, value: "$env:{} = '{}'".format(name, value.replace("'", "''")),
    "cmd": lambda name, value: f'set "{name}={value}"',
}
_EXAMPLES = """\
bash:        eval "$(tilewright env)"
PowerShell:  tilewright env --shell powershell | Out-String | Invoke-Expression
cmd:         for /f "delims=" %i in ('tilewright env --shell cmd') do @%i"""


def main(argv: list[str]) -> int:
    from tilewright.installation.layout import environment

    parser = argparse.ArgumentParser(
        prog="tilewright env",
        description=__doc__,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    usual = "powershell" if os.name == "nt" else "bash"
    parser.add_argument("--shell", choices=list(_ASSIGNMENTS), default=usual)
    parser.add_argument("--device", choices=(*FAMILIES, CHIP), help="instead of TILEWRIGHT_DEVICE")
    options = parser.parse_args(argv)
    with configured(**{"device": options.device} if options.device else {}):
        variables = environment(inherited())
    for name, value in variables.items():
        print(_ASSIGNMENTS[options.shell](name, value))
    return 0
