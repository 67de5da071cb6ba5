"""The compilers under test. Each turns cases into objects, from which a case's entry is linked."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Protocol

from tilewright.backends.native import units
from tilewright.backends.native.link import link
from tilewright.diagnostics import DesignError, InputError
from tilewright.formats import core_elf
from tilewright.formats.core_elf import ObjectFile
from tilewright.fuzz.cases import Case, unit
from tilewright.hostcode.sources import gather

STATICS = range(0x78000, 0x80000)
_PEANO_TARGET = "aie2-none-unknown-elf"
_PEANO_FLAGS = ("-O2", "-w", "-ffunction-sections", "-fdata-sections", "-fno-strict-aliasing")


def entry_of(number: int) -> str:
    return f"k{number}_run"


def _source(cases: dict[int, Case]) -> str:
    return unit(list(cases.values()), [f"k{number}_" for number in cases])


class Compiler(Protocol):
    """Made for a batch of cases."""

    def executable(self, number: int) -> ObjectFile: ...


class Native:
    """Every eighth seed is compiled for size, as a program that would not fit is."""

    def __init__(self, cases: list[Case]) -> None:
        self._is_compact = [case.seed % 8 == 7 for case in cases]
        self._kernels = {
            compact: gather(
                text=_source({n: c for n, c in enumerate(cases) if self._is_compact[n] == compact}),
                name="cases.c",
                arch="aie2",
            )
            for compact in set(self._is_compact)
        }

    def executable(self, number: int) -> ObjectFile:
        compact = self._is_compact[number]
        gatherer = units.Gatherer([units.kernel_unit(self._kernels[compact], compact)])
        gatherer.find(entry_of(number))
        return link(gatherer.finish(), entry_of(number), data=STATICS)


def peano_clang() -> Path:
    from tilewright.backends.peano import peano_home

    if clang := shutil.which("clang", path=peano_home() / "bin"):
        return Path(clang)
    raise InputError(f"Peano's 'clang' is missing from '{peano_home() / 'bin'}'")


class Peano:
    """Its own libraries supply division and the like, or else our runtime does."""

    def __init__(self, cases: list[Case]) -> None:
        clang = peano_clang()
        with tempfile.TemporaryDirectory() as name:
            (Path(name) / "cases.c").write_text(_source(dict(enumerate(cases))), "utf-8")
            command = [
                str(clang),
                f"--target={_PEANO_TARGET}",
                *_PEANO_FLAGS,
                "-c",
                "cases.c",
                "-o",
                "cases.o",
            ]
            result = subprocess.run(
                command, cwd=name, capture_output=True, errors="replace", check=False
            )
            if result.returncode:
                raise DesignError(f"Peano's clang failed:\n{result.stderr.strip()}")
            self._object = core_elf.read((Path(name) / "cases.o").read_bytes(), "Peano's object")
        wanted = (f"**/{_PEANO_TARGET}/{each}.a" for each in ("libclang_rt.builtins", "libc"))
        paths = [path for pattern in wanted for path in (clang.parents[1] / "lib").glob(pattern)]
        self._libraries = [core_elf.read_archive(path.read_bytes(), path.name) for path in paths]

    def executable(self, number: int) -> ObjectFile:
        objects = [self._object] if self._libraries else units.with_runtime([self._object])
        return link(objects, entry_of(number), data=STATICS, libraries=self._libraries)


COMPILERS: dict[str, type[Native] | type[Peano]] = {"native": Native, "peano": Peano}
