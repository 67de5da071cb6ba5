"""Compiles C or C++ to machine code: an object, its assembly, or a core's executable."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from tilewright import delivery, files
from tilewright.diagnostics import InputError
from tilewright.formats.archive import is_archive
from tilewright.kernels.flags import Flags, read_flags
from tilewright.kernels.objects import KernelObject
from tilewright.progress import activity
from tilewright.settings import current_settings


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tilewright cc",
        usage="%(prog)s [options] FILE...",
        description=__doc__,
        epilog="FILE is a source or, to link, an object. Other options are clang's: -D, -I, -W ...",
        allow_abbrev=False,
    )
    stage = parser.add_mutually_exclusive_group()
    stage.add_argument("-c", dest="stage", action="store_const", const=".o", help="make objects")
    stage.add_argument("-S", dest="stage", action="store_const", const=".s", help="make assembly")
    parser.add_argument("-o", dest="output", metavar="FILE", help="the output; - prints assembly")
    parser.add_argument(
        "--arch", "--target", default="aie2", help="aie2, aie2p, or a target triple"
    )
    parser.add_argument(
        "--remarks", action="store_true", help="say what bounds each loop, and what would help"
    )
    return parser


def _compact(flags: Flags) -> bool:
    """-Os and -Oz prefer short code to fast."""
    return [flag for flag in flags.switches if flag.startswith("-O")][-1:] in (["-Os"], ["-Oz"])


def _kernel(path: str, arch: str, flags: Flags) -> KernelObject:
    from tilewright.backends.native.frontend import source_warnings
    from tilewright.kernels.sources import gather

    kernel = gather(path, arch=arch, flags=flags)
    delivery.report(source_warnings(kernel, _compact(flags)), current_settings())
    return kernel


@activity("compiling and linking")
def _link(sources: Sequence[str], options: argparse.Namespace, flags: Flags) -> bytes:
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

    core, inputs = core_target(options.arch), Inputs()
    for path in flags.inputs:
        if path in sources:
            inputs.units.append(kernel_unit(_kernel(path, options.arch, flags), _compact(flags)))
        elif is_archive(data := files.read_bytes(path)):
            inputs.libraries.append(list(core_elf.read_archive(data, f"'{path}'")))
        else:
            inputs.objects.append(core_elf.read(data, f"'{path}'"))
    program = Program(core, inputs, "main")
    stack = stack_size_for(core, measure_stack(program))
    return core_elf.write(program.link(core.memory.own.start, core.memory.own[stack:], {}))


def main(argv: list[str]) -> int:
    from tilewright import isa
    from tilewright.backends.native.link.objects import (
        compile_assembly,
        compile_object,
        loop_remarks,
    )
    from tilewright.formats import core_elf
    from tilewright.kernels.sources import gather

    parser = _parser()
    options, others = parser.parse_known_args(argv)
    flags = read_flags(others)
    if not flags.inputs:
        parser.error("there is no file to compile")
    options.arch = isa.core_target(flags.arch or options.arch.partition("-")[0]).name
    sources = list(filter(flags.is_source, flags.inputs))
    if options.output and Path(options.output).resolve() in map(
        Path.resolve, map(Path, flags.inputs)
    ):
        raise InputError(
            f"the output would replace '{options.output}'", help="name another with -o"
        )
    for source in sources if options.remarks else ():
        for remark in loop_remarks(gather(source, arch=options.arch, flags=flags), _compact(flags)):
            print(remark, file=sys.stderr)
    if options.stage is None:
        files.write_whole(options.output or "a.elf", _link(sources, options, flags))
        return 0
    if stray := [path for path in flags.inputs if path not in sources]:
        raise InputError(f"'{stray[0]}' is not a C or C++ source file")
    if options.output and len(sources) > 1:
        raise InputError("-o names one output, but there are several source files")
    for source in sources:
        kernel, compact = _kernel(source, options.arch, flags), _compact(flags)
        output = options.output or Path(source).stem + options.stage
        if options.stage == ".o":
            files.write_whole(output, core_elf.write(compile_object(kernel, compact)))
        elif output == "-":
            sys.stdout.write(compile_assembly(kernel, compact))
        else:
            files.write_whole(output, compile_assembly(kernel, compact))
    return 0
