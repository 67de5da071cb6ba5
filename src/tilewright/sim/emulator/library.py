"""Builds the emulator's C runtime, and translated programs, on first use."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from functools import cache as remembered
from pathlib import Path

from tilewright import cache
from tilewright.kernels import toolchain
from tilewright.sim.emulator import layout

_HERE = Path(__file__).parent
_INLINED = ("machine.h", "scalar.h")
_PARTS = (*_INLINED, "checks.c", "ports.c", "vector.c", "convert.c", "multiply.c", "run.c")
_FLAGS = ("-fno-strict-aliasing", "-ffp-contract=off")

#: By mode: matrices of rows x columns elements of so many bits are transposed. Those that fill
#: both operands take two modes, for the low and the high half. A column of two is swapped instead.
_TRANSPOSITIONS = """
    8:64x2 16:32x2 32:16x2 64:8x2 128:4x2 256:2x2 128:2x4 64:2x8 32:2x16 16:2x32 8:2x64 512:1x2
    16:16x4 16:4x16 16:8x4 16:4x8 32:8x4 32:4x8 32:4x4 8:8x8 8:16x4 8:4x16 16:2x1 16:4x4 16:4x2
    16:2x4 16:8x2 16:2x8 16:16x2 16:2x16 8:8x4 8:4x8"""


def _source(name: str) -> str:
    return f'#line 1 "{name}"\n' + (_HERE / "runtime" / name).read_text("utf-8")


@remembered
def step_kinds() -> dict[str, bool]:
    """The runtime's steps in the order of their numbers, and whether each is inlined."""
    found = re.findall(r"^(QUICK|STEP)\((\w+)\)", "".join(map(_source, _PARTS)), re.M)
    return {name: macro == "QUICK" for macro, name in found}


def _shuffles() -> Iterator[str]:
    for shape in _TRANSPOSITIONS.split():
        bits, rows, columns = map(int, re.split("[:x]", shape))
        width = min(bits, 64)
        pieces = bits // width
        sources: list[int] = []
        for element in range(1024 // bits):
            start, within = element - element % (rows * columns), element % (rows * columns)
            source = (
                start + within % rows * columns + within // rows if columns > 1 else element ^ 1
            )
            sources += range(source * pieces, (source + 1) * pieces)
        half = len(sources) // 2
        for part in (sources[:half], sources[half:])[: 1 + (bits * rows * columns == 1024)]:
            yield f"{{{width}, {{{', '.join(map(str, part))}}}}}"


def _build(kind: str, key: str, parts: tuple[str, ...], generated: str, tail: str) -> ctypes.CDLL:
    host = toolchain.this_host()
    name = f"{kind}{host.library_suffix}"

    def build(folder: Path) -> None:
        (folder / "layout.h").write_text(layout.header() + generated, "utf-8")
        (folder / "code.c").write_text("".join(map(_source, parts)) + tail, "utf-8")
        flags = [*_FLAGS, "-O1"] if tail else _FLAGS
        toolchain.compile_c(folder / "code.c", folder / "code.o", host, flags)
        toolchain.link([folder / "code.o"], folder / name, host)
        (folder / "code.o").unlink()

    return ctypes.CDLL(str(cache.ensure_entry(kind, key, build) / name))


@remembered
def runtime() -> ctypes.CDLL:
    shuffles = list(_shuffles())
    generated = (
        f"#define EACH_STEP(do) {' '.join(f'do({name})' for name in step_kinds())}\n"
        f"enum {{ SHUFFLE_MODES = {len(shuffles)} }};\n"
        f"static const struct {{ u8 bits, from[64]; }} SHUFFLES[] = {{{', '.join(shuffles)}}};\n"
    )
    key = cache.content_key(toolchain.build_key("sim"))
    loaded = _build("emulator", key, _PARTS, generated, "")
    loaded.tw_machine_size.restype = ctypes.c_uint64
    loaded.tw_registers.restype, loaded.tw_registers.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    loaded.tw_attach.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
    loaded.tw_emulate.argtypes = [ctypes.c_void_p, ctypes.c_uint64]
    return loaded


def translation(key: str, source: str = "") -> ctypes.CDLL | None:
    """A program's native code. Without its source, only if that is in the cache."""
    if not source and not cache.find_entry("translation", key):
        return None
    return _build("translation", key, _INLINED, "", source)
