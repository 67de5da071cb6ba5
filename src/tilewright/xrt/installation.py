"""A folder laid out like an XRT installation, for building C++ hosts against the simulator."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from tilewright import cache
from tilewright.kernels import toolchain

_SDK = Path(__file__).parent / "sdk"
_LIBRARY = "xrt_coreutil"


def xrt_root() -> Path:
    """Has `include` and `lib`. The library is static, so a host needs nothing more to run."""
    key = cache.content_key(toolchain.build_key("xrt/sdk"), sys.executable)
    return cache.ensure_entry("xrt", key, _build, set_up="the XRT library")


def compile_flags() -> list[str]:
    return [f"-I{xrt_root() / 'include'}"]


def link_flags() -> list[str]:
    return [f"-L{xrt_root() / 'lib'}", f"-l{_LIBRARY}"]


def _build(root: Path) -> None:
    from tilewright.xrt.server import PROTOCOL

    shutil.copytree(_SDK / "include", root / "include", copy_function=shutil.copyfile)
    (folder := root / "lib").mkdir()
    python = "".join(f"\\{byte:03o}" for byte in sys.executable.encode(errors="surrogateescape"))
    (root / "python.h").write_text(f'#define PYTHON "{python}"\n#define PROTOCOL {PROTOCOL}\n')
    flags = [f"-I{root}", f"-I{root / 'include'}"]
    objects = [root / "link.o", root / "c_api.o"]
    for made in objects:
        toolchain.compile_c(_SDK / f"{made.stem}.c", made, toolchain.this_host(), flags)
    toolchain.check_zig("ar", "rcs", f"lib{_LIBRARY}.a", *objects, cwd=folder)
    if sys.platform == "win32":
        shutil.copyfile(folder / f"lib{_LIBRARY}.a", folder / f"{_LIBRARY}.lib")
