"""Compiles a kernel object's C++ to LLVM IR, and words the compiler's complaints."""

from __future__ import annotations

import functools
import linecache
import re
from collections.abc import Sequence
from pathlib import Path

from tilewright import cache
from tilewright.diagnostics import DesignError, Diagnostic, Location, Note, remember_source
from tilewright.kernels import toolchain
from tilewright.kernels.objects import KernelObject
from tilewright.kernels.toolchain import INCLUDE_DIR

_LIBCXX_SETTINGS = (
    "ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=0", "HAS_MONOTONIC_CLOCK=0",
    "HAS_TERMINAL=0", "HAS_MUSL_LIBC=0", "DISABLE_VISIBILITY_ANNOTATIONS", "HAS_FILESYSTEM=0",
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0", "HAS_RANDOM_DEVICE=0", "HAS_LOCALIZATION=0",
    "HAS_UNICODE=0", "HAS_WIDE_CHARACTERS=0", "HAS_TIME_ZONE_DATABASE=0", "PSTL_BACKEND_SERIAL",
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE", "REMOVE_TRANSITIVE_INCLUDES",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)  # fmt: skip
_WINDOWS_MACROS = ("_WIN32", "_WIN64", "WIN32", "WIN64", "WINNT", "__MINGW32__", "__MINGW64__")

_LANGUAGE_FLAGS = (
    "-fno-finite-loops", "-fno-strict-aliasing", "-fno-delete-null-pointer-checks",
    "-fno-math-errno", "-ffp-contract=off", "-fsigned-char", "-mno-ms-bitfields",
    "-fno-optimize-sibling-calls", "-gdwarf", "-gline-tables-only", "-gcolumn-info",
    "-fdebug-compilation-dir=.", "-w", "-fno-caret-diagnostics", "-fno-color-diagnostics",
    "-ferror-limit=10", "-fno-spell-checking",
)  # fmt: skip
_CXX_FLAGS = (
    "-std=gnu++20", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",
    "-fno-strict-return", "-fno-c++-static-destructors", "-Wno-register",
    "-Wno-missing-template-arg-list-after-template-kw", "-ftemplate-backtrace-limit=0",
)  # fmt: skip

EMIT = ("-S", "-emit-llvm", "-o", "kernel.ll")
_BARE_PRELUDE = ("-include", str(INCLUDE_DIR / "tilewright/machine.h"))

_MESSAGE = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?(error|note): (.*)$", re.M)
_UNKNOWN_NAME = re.compile(r"undeclared identifier|no (member|template) named|unknown type name")
_MOST_NOTES = 3


def _source_flags(target: Sequence[str], arch: str, language: str) -> list[str]:
    library = toolchain.zig_home() / "lib"
    folders = [INCLUDE_DIR / "tilewright/libc", library / "include", INCLUDE_DIR]
    flags = [*target, *_LANGUAGE_FLAGS, "-nostdinc", *(f"-U{m}" for m in _WINDOWS_MACROS)]
    if language == "c++":
        folders.insert(0, library / "libcxx/include")
        flags += [*_CXX_FLAGS, *(f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SETTINGS)]
    number = {"aie2": 20, "aie2p": 21}[arch]
    return [*flags, f"-D__AIEARCH__={number}", *(f"-isystem{folder}" for folder in folders)]


def _prelude_flags(target: Sequence[str], arch: str, language: str) -> list[str | Path]:
    if language == "c":
        return list(_BARE_PRELUDE)

    def build(folder: Path) -> None:
        toolchain.check_zig(
            "clang", *_source_flags(target, arch, language), "-Xclang", "-fno-pch-timestamp",
            "-fpch-instantiate-templates", "-x", "c++-header",
            INCLUDE_DIR / "tilewright/prelude.hpp", "-o", folder / "prelude.pch",
        )  # fmt: skip

    # A precompiled header records where its sources lie.
    key = cache.content_key(
        toolchain.build_key("kernels"), arch, str(INCLUDE_DIR), str(toolchain.zig_home()), *target
    )
    folder = cache.ensure_entry("prelude", key, build, set_up=f"the AIE API for {arch}")
    return ["-include-pch", folder / "prelude.pch"]


def _diagnostics(output: str, kernel: KernelObject) -> list[Diagnostic]:
    """One for each error, at the user's line even where it arose inside one of our templates."""
    paths = {source.path for source in kernel.sources}
    groups: list[list[Note]] = []
    for file, line, column, severity, message in _MESSAGE.findall(output):
        if severity == "error":
            groups.append([])
        if groups:
            location = Location(file, int(line), int(column)) if file in paths else None
            groups[-1].append(Note(message, location))
    found = []
    for error, *notes in groups:
        located = [note for note in notes if note.location]
        location = error.location or (located.pop(0).location if located else Location(kernel.name))
        help_ = None
        if _UNKNOWN_NAME.search(error.message):
            help_ = f"if this is part of the AIE API, Tilewright lacks it for {kernel.arch}"
        found.append(Diagnostic(error.message, location, tuple(located[:_MOST_NOTES]), help_))
    return found or [Diagnostic(f"the compiler failed on '{kernel.name}':\n{output.strip()}")]


def _refresh_quotes(kernel: KernelObject) -> None:
    """Makes messages quote the text that was compiled."""
    for source in kernel.sources:
        linecache.cache.pop(source.path, None)
        if not Path(source.path).is_absolute():
            remember_source(source.path, source.text)


def write_sources(kernel: KernelObject, folder: Path) -> None:
    """Lays the object out for a compiler, which starts from the file `unit`."""
    for index, source in enumerate(kernel.sources):
        path = "".join(f"\\{byte:03o}" for byte in source.path.encode(errors="replace"))
        text = f'#line 1 "{path}"\n{source.text}\n'
        (folder / f"{index}.h").write_bytes(text.encode(errors="replace"))
    (folder / "unit").write_bytes(kernel.preamble.encode(errors="replace"))


def write_ir(
    kernel: KernelObject, folder: Path, target: Sequence[str], further: Sequence[str] = ()
) -> None:
    """Compiles to `kernel.ll` in `folder`. `target` are the flags that choose the machine."""
    write_sources(kernel, folder)
    flags = [*_source_flags(target, kernel.arch, kernel.language), *further]
    run = functools.partial(
        toolchain.run_zig, "clang", *flags, "-x", kernel.language, "unit", *EMIT, cwd=folder
    )
    result = run(*_prelude_flags(target, kernel.arch, kernel.language))
    # A kernel that includes none of the prelude's headers may define their names in its own way.
    if result.returncode and run(*_BARE_PRELUDE).returncode:
        _refresh_quotes(kernel)
        first, *others = _diagnostics(result.stderr, kernel)
        raise DesignError(first, further=tuple(others))
