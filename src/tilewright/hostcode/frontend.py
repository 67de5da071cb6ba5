"""Compiles a kernel object's C++ to optimised LLVM IR, and words the compiler's complaints."""

from __future__ import annotations

import functools
import json
import linecache
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilewright import cache
from tilewright.diagnostics import DesignError, Diagnostic, Location, Note
from tilewright.hostcode import llvm, promises, toolchain
from tilewright.hostcode.faults import remember_source
from tilewright.hostcode.objects import KernelObject
from tilewright.hostcode.toolchain import INCLUDE_DIR

_LIBCXX_SETTINGS = (
    "ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=0", "HAS_MONOTONIC_CLOCK=0",
    "HAS_TERMINAL=0", "HAS_MUSL_LIBC=0", "DISABLE_VISIBILITY_ANNOTATIONS", "HAS_FILESYSTEM=0",
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0", "HAS_RANDOM_DEVICE=0", "HAS_LOCALIZATION=0",
    "HAS_UNICODE=0", "HAS_WIDE_CHARACTERS=0", "HAS_TIME_ZONE_DATABASE=0", "PSTL_BACKEND_SERIAL",
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE", "REMOVE_TRANSITIVE_INCLUDES",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)  # fmt: skip
_WINDOWS_MACROS = ("_WIN32", "_WIN64", "WIN32", "WIN64", "WINNT", "__MINGW32__", "__MINGW64__")

# Loops keep the shape that the user gave them, since Peano does not vectorise and the cycle
# estimate counts their operations. Undefined behaviour stays in place for the checks to find.
_OPTIMISER_FLAGS = (
    "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-unroll-runtime=false",
    "-mllvm", "-unroll-allow-partial=false", "-fno-discard-value-names",
)  # fmt: skip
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

_EMIT = ("-S", "-emit-llvm", "-o", "kernel.ll")
_BARE_PRELUDE = ("-include", str(INCLUDE_DIR / "tilewright/machine.h"))

_MESSAGE = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?(error|note): (.*)$", re.M)
_UNKNOWN_NAME = re.compile(r"undeclared identifier|no (member|template) named|unknown type name")
_MOST_NOTES = 3


@dataclass(frozen=True)
class Unit:
    """A kernel object's IR, with what the linker needs to know without reading it."""

    ir_file: Path
    # Of each exported function: what it returns, then its parameters.
    signatures: dict[str, list[str]]
    exports: list[str]
    references: dict[str, list[str]]
    statics: list[str]


@functools.cache
def frontend_key() -> str:
    headers = [p for name in ("aie_api", "tilewright") for p in (INCLUDE_DIR / name).rglob("*.h*")]
    code = [Path(__file__).with_name(f"{name}.py") for name in ("frontend", "llvm", "promises")]
    return cache.content_key(toolchain.toolchain_key(), toolchain.files_key([*headers, *code]))


def _target_flags() -> list[str]:
    """Every system parses kernels for the Windows ABI: its `long` has 32 bits, like the AIE's."""
    host = toolchain.this_host()
    return ["-target", f"{host.machine}-windows-gnu", f"-march={host.cpu}", *_OPTIMISER_FLAGS]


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
        frontend_key(), arch, str(INCLUDE_DIR), str(toolchain.zig_home()), *target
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
        toolchain.run_zig, "clang", *flags, "-x", kernel.language, "unit", *_EMIT, cwd=folder
    )
    result = run(*_prelude_flags(target, kernel.arch, kernel.language))
    # A kernel that includes none of the prelude's headers may define their names in its own way.
    if result.returncode and run(*_BARE_PRELUDE).returncode:
        _refresh_quotes(kernel)
        first, *others = _diagnostics(result.stderr, kernel)
        raise DesignError(first, further=tuple(others))


def _compile(kernel: KernelObject, folder: Path) -> None:
    has_promises = any(promises.PRAGMA.search(source.text) for source in kernel.sources)
    unoptimised = ["-Xclang", "-disable-llvm-passes"] if has_promises else []
    write_ir(kernel, folder, _target_flags(), unoptimised)
    if has_promises:
        counted = promises.count_promised_loops((folder / "kernel.ll").read_text("utf-8"))
        (folder / "counted.ll").write_text(counted, "utf-8")
        toolchain.check_zig("clang", *_target_flags(), "-w", "counted.ll", *_EMIT, cwd=folder)
    for scratch in folder.iterdir():
        if scratch.name != "kernel.ll":
            scratch.unlink()
    module = llvm.parse((folder / "kernel.ll").read_text("utf-8"))
    (folder / "interface.json").write_text(json.dumps(_interface(module)), "utf-8")


def _interface(module: llvm.Module) -> dict[str, object]:
    functions = [f for f in module.functions.values() if f.blocks and f.exported]
    variables = [v for v in module.variables.values() if v.value]
    return {
        "signatures": {f.name: [f.returns, *f.parameters] for f in functions},
        "exports": [f.name for f in functions] + [v.name for v in variables if v.exported],
        "references": llvm.references(module),
        "statics": [v.name for v in variables if v.kind == "global"],
    }


def compile_unit(kernel: KernelObject) -> Unit:
    key = cache.content_key(frontend_key(), kernel.source_digest)
    folder = cache.ensure_entry("kernel", key, lambda folder: _compile(kernel, folder))
    return Unit(folder / "kernel.ll", **json.loads((folder / "interface.json").read_bytes()))


def inlinable_ir(kernel: KernelObject, symbol: str, bitcode: bool) -> bytes:
    header = rf"^define (?:dso_local )?(.*@{re.escape(symbol)}\(.*) (#\d+)"
    text = compile_unit(kernel).ir_file.read_text("utf-8")
    text = re.sub(header, r"define linkonce_odr \1 alwaysinline \2", text, flags=re.M)
    if not bitcode:
        return text.encode()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.ll").write_text(text, "utf-8")
        flags = [*_target_flags(), "-w", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm"]
        toolchain.check_zig("clang", *flags, "kernel.ll", cwd=folder)
        return (folder / "kernel.bc").read_bytes()
