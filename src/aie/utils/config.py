"""Where the toolchain's headers and programs are."""

from __future__ import annotations

import os

from tilewright.kernels.toolchain import INCLUDE_DIR


def cxx_header_path() -> str:
    """The folder with `aie_api/` and the kernel library."""
    return str(INCLUDE_DIR)


def root_path() -> str:
    """A folder laid out like an installation of MLIR-AIE."""
    from tilewright.installation.layout import installation

    return str(installation())


peano_install_dir = root_path


def aie_runtime_lib_dir() -> str:
    return os.path.join(root_path(), "aie_runtime_lib")


def _program(name: str) -> str:
    from tilewright.installation.layout import program_path

    return os.fspath(program_path(name))


def peano_cxx_path() -> str:
    return _program("clang++")


def aiecc_path() -> str:
    return _program("aiecc")


def objcopy_path() -> str:
    return _program("llvm-objcopy")
