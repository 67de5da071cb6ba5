"""A folder that looks like installed MLIR-AIE and Peano, and the settings that point at it.

`bin` holds the toolchain's programs, `path` those of them that belong on PATH, and `fallback`
the compiler names that build files ask for, for the end of PATH.
"""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tilewright import __version__, cache, files
from tilewright.installation.host import CXX23_SUPPLEMENT, find_program, host_compiler
from tilewright.installation.tools import COMMANDS, CORE_TOOLS
from tilewright.kernels.toolchain import INCLUDE_DIR
from tilewright.settings import CHIP, current_settings
from tilewright.xrt import PYXRT_FOLDER
from tilewright.xrt.hardware import choose_device, with_backend
from tilewright.xrt.installation import xrt_root

_SCRIPT_SUFFIX = ".cmd" if os.name == "nt" else ""
_TEST_LIB = "runtime_lib/x86_64/test_lib"
_SHIPPED = {
    "include": INCLUDE_DIR,
    "aie_runtime_lib": INCLUDE_DIR / "aie_runtime_lib",
    f"{_TEST_LIB}/include": CXX23_SUPPLEMENT.with_name("test_lib"),
}
_WHEEL_PACKAGE = """\
# Builds find the toolchain's headers by this package's folder.
import os

__path__ = [os.path.dirname(os.path.dirname(__file__))]
"""
_XRT_PKG_CONFIG = """\
Name: XRT
Description: the runtime of Tilewright's simulated NPU
Version: {version}
Cflags: "-I{root}/include"
Libs: "-L{root}/lib" -lxrt_coreutil
"""
_XRT_CONFIG = """\
set(XRT_FOUND TRUE)
set(XRT_INCLUDE_DIRS [==[{root}/include]==])
set(XRT_INCLUDE_DIR "${{XRT_INCLUDE_DIRS}}")
set(XRT_LINK_DIRS [==[{root}/lib]==])
set(XRT_COREUTIL_LIBRARIES xrt_coreutil)
if(NOT TARGET XRT::xrt_coreutil)
  add_library(XRT::xrt_coreutil INTERFACE IMPORTED)
  set_target_properties(XRT::xrt_coreutil PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${{XRT_INCLUDE_DIRS}}"
    INTERFACE_LINK_DIRECTORIES "${{XRT_LINK_DIRS}}"
    INTERFACE_LINK_LIBRARIES xrt_coreutil)
endif()
"""


def tool_command(name: str) -> list[str]:
    """-P keeps a file in the current folder from standing in for a module."""
    return [sys.executable, "-P", "-m", "tilewright.installation.tools", name]


def _script(command: Sequence[str]) -> str:
    if os.name == "nt":
        words = " ".join('"' + word.replace("%", "%%") + '"' for word in command)
        return f"@{words} %*\r\n" if words.isascii() else f"@chcp 65001 >nul\r\n@{words} %*\r\n"
    return f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'


def _programs() -> dict[str, list[str]]:
    public = {name: tool_command(name) for name in COMMANDS}
    public |= {"python": [sys.executable], "python3": [sys.executable]}
    fallback = {name: tool_command(name) for name in (*CORE_TOOLS, "not")}
    fallback |= {"FileCheck": public.pop("FileCheck"), "pytest": [sys.executable, "-m", "pytest"]}
    fallback |= {"gcc-13": host_compiler("c"), "g++-13": host_compiler("c++")}
    folders = {
        "bin": {name: tool_command(name) for name in (*COMMANDS, *CORE_TOOLS)},
        "path": public,
        "fallback": fallback,
    }
    return {f"{at}/{name}": run for at, held in folders.items() for name, run in held.items()}


def installation() -> Path:
    scripts = {name + _SCRIPT_SUFFIX: _script(command) for name, command in _programs().items()}

    def build(folder: Path) -> None:
        for name, text in scripts.items():
            (folder / name).parent.mkdir(exist_ok=True)
            files.write_whole(folder / name, text)
            (folder / name).chmod(0o755)
        for name, source in _SHIPPED.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                (folder / name).symlink_to(source, target_is_directory=True)
            except OSError:  # Windows lets only some users make links.
                shutil.copytree(source, folder / name, copy_function=shutil.copyfile)
        (folder / "python").mkdir()
        files.write_whole(folder / "python" / "mlir_aie.py", _WHEEL_PACKAGE)
        (folder / _TEST_LIB / "lib").mkdir()
        # Its functions are all in the header, and builds still link with it.
        files.write_whole(folder / _TEST_LIB / "lib" / "libtest_utils.a", b"!<arch>\n")

    stamp = str(INCLUDE_DIR.stat().st_mtime_ns) if os.name == "nt" else ""
    key = cache.content_key(repr(scripts), repr(_SHIPPED), _WHEEL_PACKAGE, stamp)
    return cache.ensure_entry("installation", key, build)


def program_path(name: str) -> Path:
    return installation() / "bin" / (name + _SCRIPT_SUFFIX)


def _xrt_descriptions() -> Path:
    """The folder in which CMake and pkg-config find XRT."""
    fields = {"root": xrt_root().as_posix(), "version": __version__}
    texts = {"XRTConfig.cmake": _XRT_CONFIG, "xrt.pc": _XRT_PKG_CONFIG}
    texts = {name: text.format(**fields) for name, text in texts.items()}

    def build(folder: Path) -> None:
        for name, text in texts.items():
            files.write_whole(folder / name, text)

    return cache.ensure_entry("cmake", cache.content_key(*texts.values()), build)


def installed_peano() -> Path | None:
    """AMD's compiler, if it is both installed and the chosen back end."""
    settings = with_backend(current_settings())
    return Path(settings.peano_dir) if settings.backend == "peano" and settings.peano_dir else None


def has_chess() -> bool:
    return find_program("xchesscc") is not None


def environment(current: Mapping[str, str]) -> dict[str, str]:
    """The variables to set. Setting them a second time changes nothing."""
    root, device = installation(), choose_device(current_settings())

    def joined(name: str, first: Path, *last: Path) -> str:
        entries = (entry for entry in current.get(name, "").split(os.pathsep) if entry)
        kept = [entry for entry in entries if not entry.startswith(str(cache.cache_home()))]
        return os.pathsep.join(dict.fromkeys([str(first), *kept, *map(str, last)]))

    settings = {
        "PATH": joined("PATH", root / "path", Path(sys.executable).parent, root / "fallback"),
        "MLIR_AIE_INSTALL_DIR": str(root),
        "PEANO_INSTALL_DIR": str(installed_peano() or root),
        "CPLUS_INCLUDE_PATH": joined("CPLUS_INCLUDE_PATH", CXX23_SUPPLEMENT),
        "PYTHONPATH": joined("PYTHONPATH", root / "python"),
        "NPU2": str(int(device.family == "npu2")),
        "TILEWRIGHT_DEVICE": CHIP if device.is_chip else device.family,
    }
    if not device.is_chip:
        settings |= {
            "XILINX_XRT": str(xrt_root()),
            # For builds that name XRT's usual prefix, where there is nothing.
            "CPLUS_INCLUDE_PATH": joined(
                "CPLUS_INCLUDE_PATH", CXX23_SUPPLEMENT, xrt_root() / "include"
            ),
            "LIBRARY_PATH": joined("LIBRARY_PATH", xrt_root() / "lib"),
            "XRT_DIR": str(_xrt_descriptions()),
            "PKG_CONFIG_PATH": joined("PKG_CONFIG_PATH", _xrt_descriptions()),
            "PYTHONPATH": joined("PYTHONPATH", PYXRT_FOLDER, root / "python"),
        }
    return settings
