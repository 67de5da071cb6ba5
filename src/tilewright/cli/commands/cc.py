"""Compiles C or C++ to AIE2 machine code: an object, its assembly, or a core's executable."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from tilewright import files
from tilewright.diagnostics import InputError
from tilewright.formats.archive import is_archive

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tilewright cc", description=__doc__, allow_abbrev=False)
    parser.add_argument("files", nargs="+", metavar="FILE", help="sources; to link, objects too")
    stage = parser.add_mutually_exclusive_group()
    stage.add_argument("-c", dest="stage", action="store_const", const=".o", help="make objects")
    stage.add_argument("-S", dest="stage", action="store_const", const=".s", help="make assembly")
    parser.add_argument("-o", dest="output", metavar="FILE", help="the output; - prints assembly")
    parser.add_argument("--arch", "--target", default="aie2", help="aie2, or its target triple")
    parser.add_argument("-O", dest="level", default="2", help="s and z prefer short code to fast")
    for flag, name in (("-D", "NAME[=VALUE]"), ("-U", "NAME"), ("-I", "DIR"), ("-x", "LANGUAGE")):
        parser.add_argument(flag, action="append", default=[], metavar=name, help="as for clang")
    return parser


def _link(sources: Sequence[str], options: argparse.Namespace, flags: list[str]) -> bytes:
    """The stack starts the tile's memory, and the variables follow it."""
    from tilewright.backends.native.link.executable import (
        Inputs,
        Program,
        measure_stack,
        stack_size_for,
    )
    from tilewright.backends.native.link.units import kernel_unit
    from tilewright.formats import core_elf
    from tilewright.isa import core_target
    from tilewright.kernels.sources import gather

    core, inputs = core_target(options.arch), Inputs()
    for path in options.files:
        if path in sources:
            kernel = gather(path, arch=options.arch, flags=flags)
            inputs.units.append(kernel_unit(kernel, options.level in "sz"))
        elif is_archive(data := files.read_bytes(path)):
            inputs.libraries.append(list(core_elf.read_archive(data, f"'{path}'")))
        else:
            inputs.objects.append(core_elf.read(data, f"'{path}'"))
    program = Program(core, inputs, "main")
    stack = stack_size_for(core, measure_stack(program))
    return core_elf.write(program.link(core.memory.own.start, core.memory.own[stack:], {}))


def main(argv: list[str]) -> int:
    from tilewright import isa
    from tilewright.backends.native.link.objects import compile_assembly, compile_object
    from tilewright.formats import core_elf
    from tilewright.kernels.sources import gather

    parser = _parser()
    options, others = parser.parse_known_intermixed_args(argv)
    if unknown := [flag for flag in others if not flag.startswith(("-W", "-w", "-std=", "-g"))]:
        parser.error(f"unknown option {unknown[0]}")
    options.arch = isa.core_target(options.arch.partition("-")[0]).name
    flags = [word for n in "DUIx" for value in getattr(options, n) for word in (f"-{n}", value)]
    sources = [path for path in options.files if options.x or path.endswith(_SOURCE_SUFFIXES)]
    if options.output and Path(options.output).resolve() in map(
        Path.resolve, map(Path, options.files)
    ):
        raise InputError(
            f"the output would replace '{options.output}'", help="name another with -o"
        )
    if options.stage is None:
        files.write_whole(options.output or "a.elf", _link(sources, options, flags))
        return 0
    if stray := [path for path in options.files if path not in sources]:
        raise InputError(f"'{stray[0]}' is not a C or C++ source file")
    if options.output and len(sources) > 1:
        raise InputError("-o names one output, but there are several source files")
    for source in sources:
        kernel, compact = gather(source, arch=options.arch, flags=flags), options.level in "sz"
        output = options.output or Path(source).stem + options.stage
        if options.stage == ".o":
            files.write_whole(output, core_elf.write(compile_object(kernel, compact)))
        elif output == "-":
            sys.stdout.write(compile_assembly(kernel, compact))
        else:
            files.write_whole(output, compile_assembly(kernel, compact))
    return 0
