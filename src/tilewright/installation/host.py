"""Building and starting programs for this computer."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tilewright import cache
from tilewright.diagnostics import InputError
from tilewright.kernels.toolchain import zig_executable
from tilewright.xrt.installation import xrt_root

_COMPILERS = {"c": ("gcc", "cc", "clang"), "c++": ("g++", "c++", "clang++")}
# What hosts written for GCC 13 use of C++23, and other compilers lack.
CXX23_SUPPLEMENT = Path(__file__).absolute().with_name("cxx23")


def find_program(name: str) -> str | None:
    """The program on the user's own PATH, which is never one of our stand-ins."""
    ours = str(cache.cache_home())
    folders = [folder for folder in os.get_exec_path() if not folder.startswith(ours)]
    return shutil.which(name, path=os.pathsep.join(folders))


def resolve_program(command: Sequence[str]) -> list[str]:
    """The command with its program's full path, which Windows needs to start a script."""
    if not command:
        raise InputError("there is no command to run")
    program = shutil.which(command[0])
    if program is None:
        raise InputError(f"cannot run '{command[0]}': there is no such program")
    return [program, *command[1:]]


def host_compiler(language: str) -> list[str]:
    """The system's compiler, or else zig's, whose first link takes a minute."""
    found = next(filter(None, map(find_program, _COMPILERS[language])), None)
    command = [found] if found else [str(zig_executable()), "cc" if language == "c" else "c++"]
    return command if language == "c" else [*command, f"-I{CXX23_SUPPLEMENT}"]


def test_utils_library(sources: Path) -> Path:
    """The folder with `libtest_utils.a`, built from a checkout's `runtime_lib/test_lib`."""
    compiler, include = host_compiler("c++"), xrt_root() / "include"
    texts = [path.read_bytes() for path in sorted(sources.glob("test_utils.*"))]

    def build(folder: Path) -> None:
        flags = ["-std=c++17", "-fPIC", "-DTEST_UTILS_USE_XRT", f"-I{include}", "-c"]
        for command in (
            [*compiler, *flags, str(sources / "test_utils.cpp"), "-o", "test_utils.o"],
            [str(zig_executable()), "ar", "rcs", "libtest_utils.a", "test_utils.o"],
        ):
            done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            if done.returncode:
                output = done.stderr.decode(errors="replace")
                raise InputError(f"cannot build the test utilities in '{sources}':\n{output}")

    key = cache.content_key(*compiler, str(include), *texts)
    return cache.ensure_entry("test-utils", key, build, set_up="the test utilities")
