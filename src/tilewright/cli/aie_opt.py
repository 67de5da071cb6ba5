"""`aie-opt`: runs passes on MLIR text."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

from tilewright import __version__, ir
from tilewright.cli.command_line import CommandLine, help_rows, read_command_line
from tilewright.diagnostics import DesignError, Diagnostic, Location
from tilewright.entry import run_command
from tilewright.ir.expectations import mismatches
from tilewright.passes import PASSES, Pass, option_defaults, parse_pipeline, pass_function
from tilewright.progress import activity
from tilewright.settings import current_settings

_SEPARATOR = "// -----"
_FLAGS = {
    "o=FILE": "write the result here",
    "pass-pipeline=TEXT": "the passes, as in builtin.module(aie.device(a,b{x=1}))",
    "split-input-file": f"treat the parts between '{_SEPARATOR}' lines apart",
    "verify-diagnostics": "check expected-error comments (see TILEWRIGHT_DIAGNOSTICS)",
    "verify-each": "verify after each pass (the default)",
    "allow-unregistered-dialect": "take unknown ops in generic form",
    "mlir-print-op-generic": "print the generic form",
    "mlir-print-debuginfo": "print each op's source location",
    "mlir-print-ir-after-all": "print the IR after each pass, to standard error",
    "mlir-print-ir-before-all": "print the IR before each pass, to standard error",
    "mlir-print-ir-after=PASSES": "print the IR after these passes",
    "mlir-print-local-scope": "accepted, with no effect",
    "mlir-disable-threading": "accepted; passes run in one thread",
}


def _help() -> str:
    passes = {}
    for name in PASSES:
        passes[name] = (pass_function(name).__doc__ or "").splitlines()[0]
        options = " ".join(
            f"{key}={str(value).lower()}" for key, value in option_defaults(name).items()
        )
        passes[name] += f"\n{'':45}options: {options}" if options else ""
    usage = "usage: aie-opt [FLAGS] [--PASS[='OPTION=VALUE ...']]... [FILE]"
    return f"{usage}\n\nflags:\n{help_rows(_FLAGS)}\n\npasses:\n{help_rows(passes)}"


@activity("running the passes")
def _process(
    text: str, start: Location, passes: list[Pass], line: CommandLine, reported: list[Diagnostic]
) -> str:
    def printed() -> str:
        generic, locations = line.is_on("mlir-print-op-generic"), line.is_on("mlir-print-debuginfo")
        return ir.print_module(module, generic=generic, locations=locations) + "\n"

    def dump(when: str, name: str) -> None:
        chosen = line.values.get(f"mlir-print-ir-{when}", "").split(",")
        if line.is_on(f"mlir-print-ir-{when}-all") or name in chosen:
            print(
                f"// -----// IR Dump {when.title()} {name} //----- //\n{printed()}", file=sys.stderr
            )

    lenient = line.is_on("allow-unregistered-dialect")
    module = ir.parse_module(text, start.file, first_line=start.line, allow_unregistered=lenient)
    ir.verify(module)
    for step in passes:
        dump("before", step.name)
        reported += step.run(module)
        if line.is_on("verify-each", True):
            ir.verify(module)
        dump("after", step.name)
    return printed()


def _optimize(argv: list[str]) -> int:
    line = read_command_line("aie-opt", argv, _FLAGS, PASSES)
    if "help" in line.values or "version" in line.values:
        print(_help() if "help" in line.values else f"aie-opt (Tilewright) {__version__}")
        return 0
    passes = [Pass.parse(*action) for action in line.actions]
    passes += parse_pipeline(line.values.get("pass-pipeline", ""))
    text = line.read()
    parts = re.split(f"{_SEPARATOR}(?![-/])", text) if line.is_on("split-input-file") else [text]
    outputs, failed, start = [], False, Location(line.source_name, 1)
    for part in parts:
        reported: list[Diagnostic] = []
        try:
            outputs.append(_process(part, start, passes, line, reported))
        except DesignError as failure:
            outputs.append("")
            reported += failure.diagnostics
        if line.is_on("verify-diagnostics"):
            lines_only = current_settings().diagnostics == "lines"
            reported = list(mismatches(part, start, reported, lines_only=lines_only))
        for diagnostic in reported:
            print(diagnostic, file=sys.stderr)
        failed = failed or any(diagnostic.severity == "error" for diagnostic in reported)
        start = start._replace(line=start.line + part.count("\n"))
    if not failed or "o" not in line.values:
        line.write(f"{_SEPARATOR}\n".join(outputs))
    return int(failed)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_optimize, argv)
