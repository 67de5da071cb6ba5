"""Running `aiecc` on a module instead of a file."""

from __future__ import annotations

import contextlib
import io
import tempfile
from collections.abc import Sequence
from pathlib import Path

from aie._errors import misuse
from aie.ir import Module
from tilewright import files
from tilewright.diagnostics import DesignError
from tilewright.installation.aiecc import main as main


def run(mlir_module: Module | str, args: Sequence[str] | str | None = None) -> str:
    """Gives what `aiecc` printed. Its errors go to standard error, and then this raises."""
    flags = args.split() if isinstance(args, str) else list(args or ())
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        files.write_whole(source := Path(folder, "aie.mlir"), str(mlir_module))
        if status := main([str(source), *flags]):
            raise misuse(f"aiecc failed with exit status {status}", error=DesignError)
    return out.getvalue()
