"""Stand-ins for Peano's command-line tools, which make and handle portable kernel objects."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tilewright import __version__, delivery, files
from tilewright.diagnostics import DesignError, InputError, Location, TilewrightError
from tilewright.hostcode.units import function_names, source_warnings
from tilewright.kernels import ARCHITECTURES, toolchain
from tilewright.kernels.flags import read_flags
from tilewright.kernels.objects import KernelObject, read_objects
from tilewright.kernels.sources import gather
from tilewright.settings import current_settings
from tilewright.xrt.hardware import with_backend

_PLACED = re.compile(r"^(?:(?!//).)*\bchess_storage\s*\(\s*\w+\s*:", re.MULTILINE)


def _write_dependencies(kernel: KernelObject, output: str, values: dict[str, str]) -> None:
    assert kernel.making is not None
    paths = (re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$") for path in kernel.making.files)
    rule = f"{values.get('-MT', output)}: {' '.join(paths)}\n"
    files.write_whole(values.get("-MF", Path(output).with_suffix(".d")), rule)


def _refuse_placed_variables(kernel: KernelObject) -> None:
    """Peano ignores `chess_storage`, but Chess would give such a variable its address."""
    for source in kernel.sources:
        if found := _PLACED.search(source.text):
            raise DesignError(
                "`chess_storage` with an address is not modelled",
                Location(source.path, 1 + source.text.count("\n", 0, found.start())),
                kind="unmodelled",
                help="reach the tile's registers with read_tm and write_tm, and data as a buffer",
            )


def _compile(argv: Sequence[str], language: Sequence[str] = (), for_chess: bool = False) -> int:
    if "--version" in argv:
        print(f"clang version 22 (the kernel compiler of Tilewright {__version__})")
        return 0
    flags = read_flags([*language, *argv])
    arch, values, inputs = flags.arch, flags.values, flags.inputs
    if arch not in ARCHITECTURES:
        raise InputError(
            f"this compiler builds kernels for aie2 and aie2p, not for '{arch or 'this computer'}'",
            help="pass --target=aie2-none-unknown-elf or --target=aie2p-none-unknown-elf",
        )
    if not inputs:
        raise InputError("there is no source file to compile")
    if "-c" not in argv and "-emit-llvm" not in argv:
        raise InputError("this compiler only makes objects", help="pass -c, and link with aiecc")
    if "-o" in values and len(inputs) > 1:
        raise InputError("-o names one object, but there are several source files")
    settings = with_backend(current_settings())
    for source in inputs:
        if not flags.is_source(source):
            raise InputError(f"'{source}' is not a C or C++ source file")
        kernel = gather(source, arch=arch, flags=flags)
        if for_chess:
            _refuse_placed_variables(kernel)
        if settings.backend != "peano":  # Peano has intrinsics that we lack.
            delivery.report(source_warnings(kernel), settings)
        output = values.get("-o", f"{Path(source).stem}.o")
        files.write_whole(output, kernel.to_bytes())
        if "-MD" in flags.switches or "-MMD" in flags.switches:
            _write_dependencies(kernel, output, values)
    return 0


def _compile_for_chess(argv: Sequence[str]) -> int:
    """`xchesscc_wrapper ARCH FLAGS`, without the flags that only Chess has."""
    if not argv:
        raise InputError("usage: xchesscc_wrapper aie2|aie2p -c FILE -o OBJECT")
    kept, words = [], iter(argv[1:])
    for word in words:
        if word in ("+w", "+P", "+o"):
            next(words, None)
        elif not word.startswith("+") and word not in ("-d", "-f"):
            kept.append(word)
    return _compile(
        [f"--target={argv[0].lower()}", *kept, "-DTW_FOR_CHESS"], ("-x", "c++"), for_chess=True
    )


def _archive(argv: Sequence[str]) -> int:
    result = toolchain.run_zig("ar", "--format=gnu", *argv)
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.returncode


def _copy_object(argv: Sequence[str]) -> int:
    renames: dict[str, str] = {}
    paths = []
    prefix = ""
    words = iter(argv)
    for word in words:
        flag, has_value, value = word.partition("=")
        if not word.startswith("-"):
            paths.append(word)
        elif flag in ("--redefine-sym", "--redefine-syms", "--prefix-symbols"):
            value = value if has_value else next(words, "")
            if flag == "--prefix-symbols":
                prefix = value
            elif flag == "--redefine-syms":
                renames |= dict(
                    re.findall(r"^\s*([^\s#]+)\s+([^\s#]+)", files.read_text(value), re.M)
                )
            elif "=" in value:
                renames |= dict([value.split("=", 1)])
            else:
                raise InputError(f"--redefine-sym takes OLD=NEW, not '{value}'")
        elif word not in ("-g", "--strip-debug", "--strip-unneeded"):
            raise InputError(f"'{flag}' does not apply to Tilewright's kernel objects")
    if len(paths) not in (1, 2):
        raise InputError("usage: llvm-objcopy [--redefine-sym OLD=NEW]... INPUT [OUTPUT]")
    kernel = KernelObject.from_bytes(files.read_bytes(paths[0]), f"'{paths[0]}'").renamed(renames)
    if prefix:
        kernel = kernel.renamed({name: prefix + name for name in function_names(kernel)})
    files.write_whole(paths[-1], kernel.to_bytes())
    return 0


def _list_symbols(argv: Sequence[str]) -> int:
    for path in (word for word in argv if not word.startswith("-")):
        for kernel in read_objects(path):
            print(
                "".join(f"00000000 T {name}\n" for name in sorted(function_names(kernel))), end=""
            )
    return 0


_TOOLS: dict[str, Callable[[Sequence[str]], int]] = {
    "clang": _compile,
    "clang++": lambda argv: _compile(argv, ("-x", "c++")),
    "xchesscc_wrapper": _compile_for_chess,
    "ar": _archive,
    "llvm-ar": _archive,
    "llvm-ranlib": lambda argv: _archive(["s", *argv]),
    "llvm-objcopy": _copy_object,
    "llvm-nm": _list_symbols,
}


def main(tool: str, argv: Sequence[str]) -> int:
    try:
        if tool not in _TOOLS:
            raise InputError(f"there is no tool '{tool}'", help=f"choose from {', '.join(_TOOLS)}")
        return _TOOLS[tool]([os.fspath(word) for word in argv])
    except TilewrightError as error:
        print(error, file=sys.stderr)
        return error.exit_status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if sys.argv[1:] else "", sys.argv[2:]))
