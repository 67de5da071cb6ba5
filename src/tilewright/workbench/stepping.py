"""`tilewright.load_core`: a program of machine code on one core, to call or to step."""

from __future__ import annotations

import os

from tilewright import files
from tilewright.diagnostics import InputError
from tilewright.formats import core_elf
from tilewright.settings import current_settings
from tilewright.sim.emulator import Core


def load_core(path: str | os.PathLike[str]) -> Core:
    """An emulated core with no array around it, loaded with a linked ELF."""
    executable = core_elf.read(files.read_bytes(path), f"'{path}'")
    if executable.entry is None:
        raise InputError(f"'{path}' is not linked", help="link it with `tilewright cc`")
    return Core(executable, errata=current_settings().silicon_errata)
