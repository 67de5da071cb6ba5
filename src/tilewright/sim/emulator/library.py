"""Builds the emulator's C runtime, and translated programs, on first use."""

from __future__ import annotations

import ctypes
import re
from functools import cache as remembered
from pathlib import Path

from tilewright import cache
from tilewright.isa.target import CoreTarget
from tilewright.kernels import toolchain
from tilewright.sim.emulator import layout

_RUNTIME = Path(__file__).parent / "runtime"
_FLAGS = ("-fno-strict-aliasing", "-ffp-contract=off", "-Wno-psabi")
_INLINED = tuple(_RUNTIME / name for name in ("machine.h", "moves.h", "scalar.h", "vector.h"))
_CALLED = ("checks.c", "ports.c", "vector.c", "convert.c", "multiply.c")


def _parts(target: CoreTarget) -> tuple[Path, ...]:
    shared = (*_INLINED, *(_RUNTIME / name for name in _CALLED))
    return (*shared, *target.emulation.sources, _RUNTIME / "run.c")


def _source(path: Path) -> str:
    return f'#line 1 "{path.name}"\n' + path.read_text("utf-8")


@remembered
def step_kinds(target: CoreTarget) -> dict[str, bool]:
    """The runtime's steps in the order of their numbers, and whether each is inlined."""
    found = re.findall(r"^(QUICK|STEP)\((\w+)\)", "".join(map(_source, _parts(target))), re.M)
    return {name: macro == "QUICK" for macro, name in found}


def _declarations(target: CoreTarget) -> str:
    from tilewright.sim.emulator.vector_units import declarations

    steps = " ".join(f"do({name})" for name in step_kinds(target))
    return f"#define EACH_STEP(do) {steps}\n{declarations(target)}"


def _build(target: CoreTarget, kind: str, key: str, tail: str) -> ctypes.CDLL:
    """The runtime, or with a `tail` that translation."""
    host = toolchain.this_host()
    name = f"{kind}{host.library_suffix}"

    def build(folder: Path) -> None:
        parts, generated = (_INLINED, "") if tail else (_parts(target), _declarations(target))
        (folder / "layout.h").write_text(layout.header(target) + generated, "utf-8")
        (folder / "code.c").write_text("".join(map(_source, parts)) + tail, "utf-8")
        # A load that spans two recent stores must wait for both, so all steps move whole registers.
        width = ["-mprefer-vector-width=512"] * (host.machine == "x86_64")
        flags = [*_FLAGS, *width, *["-O1"] * bool(tail)]
        toolchain.compile_c(folder / "code.c", folder / "code.o", host, flags)
        toolchain.link([folder / "code.o"], folder / name, host)
        (folder / "code.o").unlink()

    return ctypes.CDLL(str(cache.ensure_entry(kind, key, build) / name))


@remembered
def runtime(target: CoreTarget) -> ctypes.CDLL:
    key = cache.content_key(toolchain.build_key("sim"), target.name)
    loaded = _build(target, "emulator", key, "")
    loaded.tw_machine_size.restype = ctypes.c_uint64
    loaded.tw_registers.restype, loaded.tw_registers.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    loaded.tw_attach.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
    loaded.tw_emulate.argtypes = [ctypes.c_void_p, ctypes.c_uint64]
    return loaded


def translation(target: CoreTarget, key: str, source: str = "") -> ctypes.CDLL | None:
    """A program's native code. Without its source, only if that is in the cache."""
    if not source and not cache.find_entry("translation", key):
        return None
    return _build(target, "translation", key, source)
