"""The `tilewright` command. Each module of `commands` is one subcommand with a `main(argv)`."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Sequence
from types import ModuleType

from tilewright import __version__
from tilewright.cli import commands
from tilewright.diagnostics import InputError
from tilewright.entry import run_command


def _command_names() -> list[str]:
    found = pkgutil.iter_modules(commands.__path__)
    return sorted(module.name.rstrip("_").replace("_", "-") for module in found)


def _load(name: str) -> ModuleType:
    import keyword

    module = name.replace("-", "_") + ("_" if keyword.iskeyword(name) else "")
    return importlib.import_module(f"{commands.__name__}.{module}")


def _usage() -> str:
    rows = [
        f"  {name:<12}{(_load(name).__doc__ or '').splitlines()[0]}" for name in _command_names()
    ]
    return "\n".join(["usage: tilewright COMMAND [ARGS...]", "", "commands:", *rows])


def _dispatch(argv: list[str]) -> int:
    if not argv:
        print(_usage(), file=sys.stderr)
        return InputError.exit_status
    if argv[0] in ("-h", "--help", "--version"):
        print(f"tilewright {__version__}" if argv[0] == "--version" else _usage())
        return 0
    if argv[0] not in _command_names():
        known = ", ".join(_command_names())
        raise InputError(f"there is no command '{argv[0]}'", help=f"the commands are {known}")
    return int(_load(argv[0]).main(argv[1:]))


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_dispatch, argv)
