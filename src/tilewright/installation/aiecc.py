"""`aiecc`: compiles a design into the files that an NPU runs."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tilewright import __version__, delivery, ir
from tilewright.compiler import compile_module
from tilewright.compiler.flags import options_from, parse_flags
from tilewright.compiler.outputs import Outputs
from tilewright.compiler.same_image import check_against_image
from tilewright.diagnostics import DesignError, InputError
from tilewright.entry import run_command
from tilewright.environment import exported
from tilewright.files import write_whole
from tilewright.settings import current_settings
from tilewright.xrt.hardware import note_host_code, with_backend

_USUAL_STEPS = 30


class _Steps:
    """Shows the steps as the flags ask: by name, with their times, or as a bar."""

    def __init__(self, flags: argparse.Namespace, cleanup: ExitStack) -> None:
        self.flags, self.bar = flags, None
        if flags.progress or (flags.progress is None and sys.stderr.isatty() and not flags.verbose):
            from rich.console import Console
            from rich.progress import Progress

            self.bar = cleanup.enter_context(Progress(console=Console(stderr=True), transient=True))
            self.task = self.bar.add_task("reading", total=_USUAL_STEPS)

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        if self.bar:
            done = min(self.bar.tasks[0].completed + 1, _USUAL_STEPS - 1)
            self.bar.update(self.task, description=name, completed=done)
        if self.flags.verbose:
            print(f"aiecc: {name}", flush=True)
        start = time.perf_counter()
        yield
        if self.flags.profile:
            print(f"{1000 * (time.perf_counter() - start):9.1f} ms  {name}")


def _compile(argv: list[str]) -> int:
    flags, rest = parse_flags(argv)
    if flags.version:
        print(f"aiecc (Tilewright) {__version__}")
        return 0
    designs = [word for word in rest if word.lower().endswith(".mlir")] or rest[:1]
    if not designs:
        raise InputError("aiecc needs a design to compile", help="aiecc --help lists the flags")
    source, host_words = Path(designs[0]), [word for word in rest if word is not designs[0]]
    if flags.chess:
        print(
            "aiecc: note: Chess is not used; the default back end compiles the cores",
            file=sys.stderr,
        )
    if flags.await_link_files and not sys.stdin.readline():
        raise DesignError("standard input ended before the line that --await-link-files waits for")
    project = Path(flags.tmpdir or f"{source.name}.prj")
    options = options_from(
        flags, with_backend(current_settings()), (Path(), source.parent, project)
    )
    with ExitStack() as cleanup:
        steps = _Steps(flags, cleanup)
        if flags.progress is False:
            cleanup.enter_context(exported({"TILEWRIGHT_PROGRESS": "0"}))
        module = ir.read_design(source)
        files: dict[Path, bytes | str] = {}
        if "input-with-symbols" in (flags.outputs or ()):
            files[Path(flags.output_dir, "input_with_symbols.mlir")] = ir.print_module(module)
        build = compile_module(module, options, steps)
        if flags.check_against_image:
            check_against_image(build.module, flags.check_against_image)
        files |= Outputs(build, flags, project).files()
    delivery.report(build.warnings, current_settings())
    if flags.dry_run:
        return 0
    if "host" in (flags.outputs or ()) or any(w.endswith((".cpp", ".cc")) for w in host_words):
        target = Path(flags.output_dir, flags.host_name)
        _compile_host([*host_words, *(flags.host_flags or ())], target)
    _write(files, flags.verbose)
    note_host_code(files.items())
    return 0


def _compile_host(words: list[str], target: Path) -> None:
    from tilewright.installation.host import host_compiler
    from tilewright.xrt.installation import compile_flags, link_flags

    command = [*host_compiler("c++"), "-std=c++17", *compile_flags(), *words, *link_flags()]
    target.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.call([*command, "-o", str(target)]):
        raise DesignError(f"the host program '{target}' does not compile")


def _write(files: dict[Path, bytes | str], verbose: bool) -> None:
    for folder in {path.parent for path in files}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as failure:
            raise InputError(f"cannot create the folder '{folder}': {failure.strerror}") from None
    for path, content in files.items():
        write_whole(path, content)
        if verbose:
            print(f"aiecc: wrote {path}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_compile, argv)
