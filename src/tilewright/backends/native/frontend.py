"""Gets optimised LLVM IR for the core from a clang that does not know it.

It borrows 32-bit x86, whose types have the core's sizes and alignments.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

from tilewright import cache
from tilewright.diagnostics import Diagnostic
from tilewright.kernels import toolchain
from tilewright.kernels.clang import warnings_of, write_ir
from tilewright.kernels.objects import KernelObject
from tilewright.kernels.prelude import Prelude, prelude_of

_RUNTIME = Path(__file__).absolute().with_name("runtime")
_FOREIGN_MACROS = (
    "__i386__",
    "__i386",
    "i386",
    "__linux__",
    "__linux",
    "linux",
    "__unix__",
    "unix",
)
# Program memory is small, and the scheduler overlaps iterations without unrolling. The
# last two passes would make scalars or library calls of what the vector units do well.
_TARGET = (
    "-target", "i386-linux-gnu", "-march=pentium4", "-mlong-double-64", "-fno-pic", "-O2",
    "-Xclang", "-fforce-enable-int128", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops",
    "-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-DTW_NATIVE",
    "-mllvm", "-disable-vector-combine", "-mllvm", "-disable-loop-idiom-all",
    *(f"-U{macro}" for macro in _FOREIGN_MACROS),
)  # fmt: skip
_RUNTIME_FLAGS = (
    "-std=c++20", "-nostdinc", "-ffreestanding", "-fno-exceptions", "-ffp-contract=off",
    "-fno-math-errno", "-fno-strict-aliasing",
)  # fmt: skip
_COMPACT = ("-mllvm", "-inline-threshold=5")
# An array of accumulators reaches registers only if the loops over it are unrolled. Unrolling a
# part of a loop would break its promised count.
_UNROLLED_WHOLE = (
    "-funroll-loops", "-mllvm", "-unroll-runtime=false", "-mllvm", "-unroll-allow-partial=false",
    "-mllvm", "-unroll-allow-peeling=false",
)  # fmt: skip
# The machine that stands in takes four instructions for what a core does in one.
_INLINED = ("-mllvm", "-inline-threshold=900")
_OUTPUT = "kernel.ll"


def _cached(key: str, write: Callable[[Path], object]) -> str:
    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))
            (folder / _OUTPUT).write_bytes((Path(scratch) / _OUTPUT).read_bytes())

    folder = cache.ensure_entry(
        "native-ir", cache.content_key(toolchain.build_key("backends"), key), build
    )
    return (folder / _OUTPUT).read_text("utf-8")


def _optimise(source: Path, folder: Path, *flags: str) -> None:
    emit = ("-w", "-S", "-emit-llvm", "-o", _OUTPUT)
    toolchain.check_zig("clang", *_TARGET, *flags, source, *emit, cwd=folder)


def kernel_ir(kernel: KernelObject, compact: bool = False) -> str:
    for_vectors = (*_UNROLLED_WHOLE, *_INLINED) * (prelude_of(kernel) is Prelude.API)
    further = _COMPACT if compact else for_vectors
    key = f"{kernel.source_digest} {compact}"
    return _cached(key, lambda folder: write_ir(kernel, folder, _TARGET, further))


def source_warnings(kernel: KernelObject, compact: bool) -> list[Diagnostic]:
    kernel_ir(kernel, compact)
    return warnings_of(kernel, _TARGET)


def optimised(text: str) -> str:
    def write(folder: Path) -> None:
        (folder / "given.ll").write_text(text, "utf-8")
        _optimise(folder / "given.ll", folder)

    return _cached(text, write)


def runtime_ir() -> str:
    return _cached(
        "runtime", lambda folder: _optimise(_RUNTIME / "runtime.cc", folder, *_RUNTIME_FLAGS)
    )
