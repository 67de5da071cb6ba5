"""The designs that a Python script makes, without running any of them."""

from __future__ import annotations

import contextlib
import io
import runpy
import sys
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from aie.ir import Module
from aie.utils.compile.jit.compilabledesign import DesignMade, stopping_at_design
from tilewright import files
from tilewright.diagnostics import InputError


def designs_of(path: Path, arguments: list[str]) -> list[ModuleOp]:
    """The first design that the script compiles, or else the one that it prints."""
    files.read_bytes(path)  # For its message, if the file cannot be read.
    printed, before = io.StringIO(), (sys.argv, sys.path)
    sys.argv, sys.path = [str(path), *arguments], [str(path.absolute().parent), *sys.path]
    try:
        with contextlib.redirect_stdout(printed), stopping_at_design():
            runpy.run_path(str(path), run_name="__main__")
    except DesignMade as made:
        return [made.module.to_xdsl(rolled=True)]
    except SystemExit as end:
        if end.code:
            raise InputError(f"'{path}' ended before it made a design: {end.code}") from None
    finally:
        sys.argv, sys.path = before
    if "aie.device" not in printed.getvalue():
        raise InputError(
            f"'{path}' neither calls a design nor prints one",
            help="give the script its arguments after --",
        )
    return [Module.parse(printed.getvalue(), filename=f"<output of {path}>").to_xdsl()]
