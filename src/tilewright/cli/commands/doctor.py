"""Says what is installed, which device designs would run on, and why."""

from __future__ import annotations

import argparse
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import metadata

from tilewright import __version__, cache
from tilewright.diagnostics import InputError, TilewrightError
from tilewright.installation.neighbours import refuse_second_aie
from tilewright.settings import current_settings
from tilewright.xrt.hardware import choose_device, with_backend

_EXTRAS = {"matplotlib": "pictures of access patterns", "torch": "PyTorch tensors"}


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _package() -> str:
    refuse_second_aie()
    return f"{__version__} on Python {platform.python_version()} ({sys.executable})"


def _device() -> str:
    return str(choose_device(current_settings()))


def _core_compiler() -> str:
    from tilewright.kernels.toolchain import run_zig

    backend = with_backend(current_settings()).backend
    if backend == "peano":
        from tilewright.backends.peano.backend import checked_tools

        return f"back end 'peano', from {checked_tools(current_settings())}"
    answer = run_zig("clang", "--version")
    if answer.returncode:
        raise InputError(f"zig does not start: {answer.stderr}", help="reinstall ziglang with pip")
    return f"back end '{backend}'; {answer.stdout.splitlines()[0]} from ziglang"


def _host_compiler() -> str:
    from tilewright.installation.host import host_compiler

    return host_compiler("c++")[0]


def _cache() -> str:
    home = cache.cache_home()
    try:
        home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        advice = "set NPU_CACHE_HOME to a folder that you can write to"
        raise InputError(f"cannot write to '{home}': {error.strerror}", help=advice) from None
    return str(home)


def _optional() -> Iterator[tuple[str, str]]:
    for name, purpose in _EXTRAS.items():
        yield name, _version(name) or f"not installed; only for {purpose}"
    for name in ("make", "cmake"):
        yield name, shutil.which(name) or "not found; only for projects that build with it"


def main(argv: list[str]) -> int:
    argparse.ArgumentParser(prog="tilewright doctor", description=__doc__).parse_args(argv)
    checks: dict[str, Callable[[], str]] = {
        "tilewright": _package,
        "device": _device,
        "core compiler": _core_compiler,
        "host compiler": _host_compiler,
        "cache": _cache,
    }
    status = 0
    for label, check in checks.items():
        try:
            print(f"{label:<15}{check()}")
        except (TilewrightError, OSError) as error:
            print(f"{label:<15}{error}")
            status = 1
    for label, state in _optional():
        print(f"{label:<15}{state}")
    return status
