"""Compiles a kernel object's C++ to LLVM IR, and words the compiler's complaints."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tilewright import cache, origins
from tilewright.diagnostics import DesignError, Diagnostic, Location, Note
from tilewright.kernels import toolchain
from tilewright.kernels.layout import write_sources
from tilewright.kernels.objects import KernelObject
from tilewright.kernels.prelude import Prelude, include_flags, prelude_of, search_flags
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
    "-fdebug-compilation-dir=.", "-fno-caret-diagnostics", "-fno-color-diagnostics",
    "-ferror-limit=10", "-fno-spell-checking",
)  # fmt: skip
_CXX_FLAGS = (
    "-std=gnu++20", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",
    "-fno-strict-return", "-fno-c++-static-destructors", "-Wno-register", "-Wno-c++26-extensions",
    "-Wno-missing-template-arg-list-after-template-kw", "-ftemplate-backtrace-limit=0",
    "-Wno-align-mismatch",  # Vector types have a core's alignment, which is less than the host's.
)  # fmt: skip
# mlir-aie's own builds silence the first. The second arise only from the machine that stands in.
_QUIET_BY_DEFAULT = ("parentheses", "attributes", "macro-redefined", "empty-body")
_ALWAYS_QUIET = (
    "pass-failed", "psabi", "pointer-to-int-cast", "int-to-pointer-cast", "shorten-64-to-32",
    "gnu-line-marker", "unused-command-line-argument", "nonportable-include-path",
)  # fmt: skip

EMIT = ("-S", "-emit-llvm", "-o", "kernel.ll")

_MESSAGE = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?(error|warning|note): (.*)$", re.M)
_UNKNOWN_NAME = re.compile(r"undeclared identifier|no (member|template) named|unknown type name")
_REFUSAL = re.compile(r"not-portable: (.*)")
_IN_UTILS = re.compile(
    r"'(unroll_\w+|\w+_loops?|print(_\w+)?|circular_index|utils)' in namespace 'aie'"
)
_MOST_NOTES = 3


def _source_flags(
    target: Sequence[str], arch: str, language: str, dialect: Sequence[str] = ()
) -> list[str]:
    library = toolchain.zig_home() / "lib"
    folders = [INCLUDE_DIR / "tilewright/libc", library / "include", INCLUDE_DIR]
    flags = [*target, *_LANGUAGE_FLAGS, "-nostdinc", *(f"-U{m}" for m in _WINDOWS_MACROS)]
    if language == "c++":
        folders.insert(0, library / "libcxx/include")
        flags += [*_CXX_FLAGS, *(f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SETTINGS)]
    if dialect:  # A core has no fused multiply-add for scalars, whatever the flags allow.
        flags += [*dialect, "-ffp-contract=off", "-Wno-overriding-option"]
    number = {"aie2": 20, "aie2p": 21}[arch]
    return [*flags, f"-D__AIEARCH__={number}", *(f"-isystem{folder}" for folder in folders)]


def preprocessor_flags(arch: str, language: str, dialect: Sequence[str]) -> list[str]:
    """For finding includes. The machine is a fixed one, so that every computer finds the same."""
    flags = _source_flags(("-target", "x86_64-windows-gnu"), arch, language, dialect)
    return [*flags, *include_flags(Prelude.TYPES, arch), "-w"]


def _has_an_api(kernel: KernelObject) -> bool:
    is_ours = prelude_of(kernel) in (Prelude.API, Prelude.FORMAT_1)
    return is_ours or any("namespace aie" in source.text for source in kernel.sources)


def _explained(finding: Diagnostic, kernel: KernelObject) -> Diagnostic:
    """Says what an error means for someone who knows the AIE API, and not our headers."""
    if refusal := _REFUSAL.search(finding.message):
        message, _, advice = refusal[1].partition("; ")
        return replace(finding, kind="not-portable", message=message, help=advice or None, notes=())
    if not _UNKNOWN_NAME.search(finding.message):
        return finding
    if re.search("(identifier|namespace) 'aie'", finding.message) and not _has_an_api(kernel):
        return replace(finding, kind="not-portable", help="include <aie_api/aie.hpp>")
    if _IN_UTILS.search(finding.message):
        return replace(finding, kind="not-portable", help="include <aie_api/utils.hpp>")
    return replace(finding, help=f"check that the AIE API or Peano has this name for {kernel.arch}")


def _diagnostics(output: str, kernel: KernelObject, wanted: str) -> list[Diagnostic]:
    """One for each error or warning, at the user's line even where it arose in our templates."""
    texts = {source.path: source.text for source in kernel.sources}
    path_of = functools.cache(lambda name: origins.quotable(name, texts[name]))
    groups: list[tuple[str, list[Note]]] = []
    for file, line, column, severity, message in _MESSAGE.findall(output):
        if severity != "note":
            groups.append((severity, []))
        if groups:
            location = Location(path_of(file), int(line), int(column)) if file in texts else None
            groups[-1][1].append(Note(message, location))
    found = []
    for first, *others in (notes for severity, notes in groups if severity == wanted):
        located = [note for note in others if note.location]
        location = first.location or (located.pop(0).location if located else Location(kernel.name))
        finding = Diagnostic(first.message, location, tuple(located[:_MOST_NOTES]))
        if wanted == "warning":
            finding = replace(finding, kind="compiler", severity="warning")
        else:
            finding = _explained(finding, kernel)
        found.append(finding)
    return found


def _warning_flags(kernel: KernelObject) -> list[str]:
    """A stored object has had its warnings, and a later compiler's must not stop it."""
    if kernel.making is None:
        return ["-w"]
    before, after = ([f"-Wno-{n}" for n in names] for names in (_QUIET_BY_DEFAULT, _ALWAYS_QUIET))
    return [*before, *kernel.making.warning_flags, *after]


def _warnings_key(kernel: KernelObject) -> str:
    version = toolchain.build_key("kernels")
    return cache.content_key(version, kernel.source_digest, *_warning_flags(kernel))


def _compile(
    kernel: KernelObject, folder: Path, target: Sequence[str], further: Sequence[str]
) -> str:
    """Returns what the compiler printed."""
    prelude = prelude_of(kernel)
    meaning = search_flags(prelude, kernel.arch)
    meaning += _source_flags(target, kernel.arch, kernel.language, kernel.dialect)
    flags = [*write_sources(kernel, folder), *meaning, *_warning_flags(kernel)]
    run = functools.partial(
        toolchain.run_zig, "clang", *flags, "-x", kernel.language, "unit", *further, cwd=folder
    )
    result = run(*include_flags(prelude, kernel.arch, meaning))
    if result.returncode and prelude is Prelude.FORMAT_1:
        # That format does not say whether its source includes the API, or has the names to itself.
        bare = run(*include_flags(Prelude.TYPES, kernel.arch))
        result = result if bare.returncode else bare
    if result.returncode:
        failure = Diagnostic(f"the compiler failed on '{kernel.name}':\n{result.stderr.strip()}")
        errors = _diagnostics(result.stderr, kernel, "error") or [failure]
        # What follows a refusal is mostly its echo within our headers.
        refusals = [each for each in errors if each.kind == "not-portable"]
        first, *others = dict.fromkeys(refusals if errors[0] in refusals else errors)
        raise DesignError(first, further=tuple(others))
    cache.remember("warnings", _warnings_key(kernel), result.stderr)
    return result.stderr


def write_ir(
    kernel: KernelObject, folder: Path, target: Sequence[str], further: Sequence[str] = ()
) -> None:
    """Compiles to `kernel.ll` in `folder`. `target` are the flags that choose the machine."""
    _compile(kernel, folder, target, [*further, *EMIT])


def warnings_of(kernel: KernelObject, target: Sequence[str]) -> list[Diagnostic]:
    """Under `-Werror` it raises them. After `write_ir` this costs no run of the compiler."""
    if (output := cache.recall("warnings", _warnings_key(kernel))) is None:
        import tempfile

        with tempfile.TemporaryDirectory() as scratch:
            output = _compile(kernel, Path(scratch), target, EMIT)
    return _diagnostics(output, kernel, "warning")


def type_of(kernel: KernelObject, symbol: str, target: Sequence[str]) -> str:
    """The type of a C++ function, which LLVM IR does not keep; or nothing, if it cannot be had."""
    if kernel.language != "c++" or not symbol.isidentifier():
        return ""
    key = cache.content_key(toolchain.build_key("kernels"), kernel.source_digest, symbol)
    if (found := cache.recall("types", key)) is None:
        import tempfile

        # The compiler spells the type out in its complaint about this.
        question = f"template <class> struct tw_type; tw_type<decltype({symbol})> tw_asked;"
        main, *others = kernel.sources
        asking = (replace(main, text=f"{main.text}\n\n{question}"), *others)
        found = ""
        with tempfile.TemporaryDirectory() as scratch:
            try:
                write_ir(replace(kernel, sources=asking, making=None), Path(scratch), target)
            except DesignError as answer:
                found = "".join(re.findall(r"'tw_type<(.*)>'", answer.diagnostic.message))
        cache.remember("types", key, found)
    return str(found)
