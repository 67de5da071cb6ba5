"""Drives clang and the linkers of the `ziglang` wheel to make shared libraries."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from tilewright import cache
from tilewright.diagnostics import InputError
from tilewright.environment import inherited, variable
from tilewright.fingerprint import code_key

if TYPE_CHECKING:
    from subprocess import CompletedProcess

INCLUDE_DIR = Path(__file__).absolute().parent.parent / "include"

# Clang would add these to our search paths, and so to what a cached result depends on.
_AMBIENT_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")
_AVX2 = frozenset(["avx2", "bmi2", "f16c", "fma", "movbe"])
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
_DOT_PRODUCTS = _AVX512 | {"avx512_vnni", "avx512_bf16"}
# Unless told that `vpdpwssd` is fast, LLVM takes it apart again.
_DOT_PRODUCT_FLAGS = (
    "-mavx512vnni", "-DTW_BF16_PAIRS", "-Xclang", "-target-feature", "-Xclang", "+fast-dpwssd",
)  # fmt: skip
_WINDOWS_AVX2_FEATURE = 40
_NO_ROOM = re.compile(
    r"no space left on device|disk quota exceeded|file too large|file size limit exceeded", re.I
)
_FILE_SIZE_SIGNAL = 25
# What clang calls where the CPU has no instruction, as in `__truncdfhf2` or `__floattisf`, but for
# the three that every core's runtime defines.
_RUNTIME_CALL = re.compile(
    rb"__(?!truncsfbf2|powi[sd]f2)"
    rb"(?:(?:trunc|extend|u?div|u?mod|mul|powi)\w{2,5}[234]|(?:fix|float)\w{4,7}|gnu_\w2\w_ieee)\0"
)


class Host(NamedTuple):
    """A kind of computer. `cpu` is a baseline, since a CPU's own bf16 conversions vary."""

    system: Literal["linux", "windows", "macos"]
    machine: Literal["x86_64", "aarch64"]
    cpu: str
    # For the fast path of `aie::mmul`, and what else the compiler can use them for.
    has_dot_products: bool = False

    @property
    def triple(self) -> str:
        rest = {"linux": "linux-gnu", "windows": "windows-gnu", "macos": "apple-macos11"}
        return f"{self.machine}-{rest[self.system]}"

    @property
    def library_suffix(self) -> str:
        return {"linux": ".so", "windows": ".dll", "macos": ".dylib"}[self.system]

    @property
    def cpu_flags(self) -> list[str]:
        # The compiler must not know of the bf16 instructions, or it would convert with them.
        return [f"-march={self.cpu}", *_DOT_PRODUCT_FLAGS * self.has_dot_products]

    @property
    def code_flags(self) -> list[str]:
        flags = ["-target", self.triple, *self.cpu_flags, "-fno-stack-protector"]
        return flags if self.system == "windows" else [*flags, "-fPIC"]

    @property
    def libc_folders(self) -> list[str]:
        if self.system == "linux":
            return [f"{self.machine}-linux-musl", "generic-musl", "any-linux-any"]
        return ["any-windows-any" if self.system == "windows" else "any-darwin-any"]


@functools.cache
def this_host() -> Host:
    if sys.platform == "win32":
        system, arm = "windows", "ARM64" in sys.version
    else:
        system = "macos" if sys.platform == "darwin" else "linux"
        arm = os.uname().machine in ("arm64", "aarch64")
    kind: Literal["linux", "windows", "macos"] = system  # type: ignore[assignment]
    if arm:
        return Host(kind, "aarch64", "armv8-a")
    features = _x86_features()
    level = 2 + (features >= _AVX2) + (features >= _AVX512)
    return Host(kind, "x86_64", f"x86-64-v{level}", features >= _DOT_PRODUCTS)


def _x86_features() -> frozenset[str]:
    """By Linux's names. The other systems are asked only for AVX2."""
    import ctypes

    if sys.platform == "win32":
        has_avx2 = ctypes.windll.kernel32.IsProcessorFeaturePresent(_WINDOWS_AVX2_FEATURE)
        return _AVX2 if has_avx2 else frozenset()
    if sys.platform == "darwin":
        value, size = ctypes.c_int(0), ctypes.c_size_t(4)
        ask = ctypes.CDLL(None).sysctlbyname
        ask(b"hw.optional.avx2_0", ctypes.byref(value), ctypes.byref(size), None, 0)
        return _AVX2 if value.value else frozenset()
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
            return frozenset(next((line for line in lines if line.startswith("flags")), "").split())
    except OSError:
        return frozenset()


@functools.cache
def zig_home() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise InputError("the package 'ziglang' is missing", help="reinstall tilewright with pip")
    return Path(spec.origin).parent


def zig_executable() -> Path:
    return zig_home() / ("zig.exe" if sys.platform == "win32" else "zig")


@functools.cache
def build_key(folder: str) -> str:
    """Names the compiler's build, this kind of computer, and the code of ours in `folder`."""
    compiler = str(zig_executable().stat().st_size)
    return cache.content_key(compiler, repr(this_host()), code_key(folder))


def run_zig(*args: str | Path, cwd: Path | None = None) -> CompletedProcess[str]:
    import subprocess

    environment = {k: v for k, v in inherited().items() if k not in _AMBIENT_SETTINGS}
    result = subprocess.run(
        [zig_executable(), *args],
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    full = _NO_ROOM.search(result.stderr) if result.returncode else None
    if full or result.returncode == -_FILE_SIZE_SIGNAL:
        raise InputError(
            f"the compiler cannot write its output: {full[0] if full else 'File too large'}",
            help="make room with `tilewright cache clear`, or set NPU_CACHE_HOME to another folder",
        )
    return result


def check_zig(*args: str | Path, cwd: Path | None = None) -> None:
    """Runs a step whose input is ours, so that a failure is our bug and not the user's."""
    result = run_zig(*args, cwd=cwd)
    if result.returncode:
        raise RuntimeError(f"zig {args[0]} failed:\n{result.stderr}")


def compile_c(source: Path, output: Path, host: Host, flags: Sequence[str] = ()) -> None:
    library = zig_home() / "lib"
    folders = [library / "include", *(library / "libc/include" / f for f in host.libc_folders)]
    search = [f"-isystem{folder}" for folder in folders]
    if host.system == "windows":
        search += ["-D__MSVCRT_VERSION__=0xE00", "-D_WIN32_WINNT=0x0a00"]
    search.append(f"-I{INCLUDE_DIR}")
    # LLVM takes each % in an output's path for a place to put a random digit.
    check_zig("clang", *host.code_flags, "-nostdinc", *search, "-O2", *flags, "-c",
              source.absolute(), "-o", output.name, cwd=output.parent)  # fmt: skip


def _remove_scratch(folder: Path) -> None:
    import shutil

    shutil.rmtree(folder / "zig-cache", ignore_errors=True)


def _compiler_runtime(host: Host) -> Path:
    """It takes seconds to build, and few programs call it."""
    target = f"{host.machine}-macos" if host.system == "macos" else host.triple

    def build(folder: Path) -> None:
        scratch = ["--cache-dir", "zig-cache", "--global-cache-dir", "zig-cache"]
        check_zig("build-obj", zig_home() / "lib/compiler_rt.zig", "-target", target, *scratch,
                  "-OReleaseFast", "-fPIC", "-fno-builtin", "-fstrip", "-fno-stack-check",
                  "-ffunction-sections", "-femit-bin=runtime.o", cwd=folder)  # fmt: skip
        _remove_scratch(folder)

    key = cache.content_key(str(zig_executable().stat().st_size), target)
    return cache.ensure_entry("runtime", key, build, set_up="the compiler's runtime") / "runtime.o"


def link(objects: Sequence[Path], output: Path, host: Host, libraries: Sequence[str] = ()) -> None:
    """Links with no start-up code. The C library is the one that Python has already loaded."""
    objects = [path.absolute() for path in objects]
    if any(_RUNTIME_CALL.search(path.read_bytes()) for path in objects):
        objects.append(_compiler_runtime(host))
    if host.system == "linux":
        check_zig("ld.lld", "-shared", "-Bsymbolic", "-z", "now", *objects, "-o", output.name,
                  cwd=output.parent)  # fmt: skip
    elif host.system == "macos":
        scratch = ["--cache-dir", "zig-cache", "--global-cache-dir", "zig-cache"]
        check_zig("build-lib", "-dynamic", "-target", f"{host.machine}-macos", "-lc", *scratch,
                  "-fallow-shlib-undefined", "-fno-compiler-rt", "-fno-ubsan-rt", "-OReleaseFast",
                  *objects, f"-femit-bin={output.name}", cwd=output.parent)  # fmt: skip
        _remove_scratch(output.parent)
    else:
        system = Path(variable("SYSTEMROOT") or "C:/Windows") / "System32"
        imports = [system / f"{name}.dll" for name in ("kernel32", "ucrtbase", *libraries)]
        probe = output.with_name("stack_probe.o")
        compile_c(Path(__file__).with_name("stack_probe.c"), probe, host)
        check_zig("lld-link", "-lldmingw", "-dll", "-noentry", "-nodefaultlib", *objects,
                  probe.name, *imports, f"-out:{output.name}", cwd=output.parent)  # fmt: skip


def shared_library(
    key: str, write: Callable[[Path], Path], flags: Sequence[str] = (), set_up: str | None = None
) -> Path:
    """A cached library of the C file that `write` puts into a folder. `key` names that file."""
    host = this_host()
    name = f"library{host.library_suffix}"

    def build(folder: Path) -> None:
        compile_c(write(folder), folder / "library.o", host, flags)
        link([folder / "library.o"], folder / name, host)

    return cache.ensure_entry("library", key, build, set_up=set_up) / name
