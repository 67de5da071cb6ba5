"""Turns the image in a core's program memory into a native entry point."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tilewright import cache
from tilewright.collector import collecting_seldom
from tilewright.diagnostics import DesignError, InputError
from tilewright.hostcode.image import Image, Program
from tilewright.hostcode.probes import NO_PROBES, Probes
from tilewright.kernels import toolchain
from tilewright.progress import activity


def store_blob(data: bytes) -> str:
    """Keeps code in the cache, for images that travel in a format with no room for it."""
    digest = cache.content_key(data)
    cache.ensure_entry("blob", digest, lambda folder: (folder / "blob").write_bytes(data))
    return digest


def _blob(digest: str, blobs: Mapping[str, bytes]) -> bytes:
    data = blobs.get(digest)
    if data is None and digest.isalnum() and (folder := cache.find_entry("blob", digest)):
        data = (folder / "blob").read_bytes()
    if data is None:
        raise DesignError(
            f"a core's program names the code {digest}, which is not beside it or in the cache",
            help="compile the design again on this computer, or bring its code files along",
        )
    if cache.content_key(data) != digest:
        raise InputError(f"the core code {digest} is damaged")
    return data


class _Variant(NamedTuple):
    """How a program is built."""

    checks: bool
    probes: Probes
    counts_work: bool


def _library_folder(image: Image, blobs: Mapping[str, bytes], variant: _Variant) -> Path:
    @activity("compiling a core's code for this computer")
    @collecting_seldom()
    def build(folder: Path) -> None:
        from tilewright.hostcode.linker import build_library
        from tilewright.kernels.objects import KernelObject

        program = Program.from_bytes(_blob(image.program, blobs))
        kernels = [KernelObject.from_bytes(_blob(digest, blobs)) for digest in program.objects]
        output = folder / f"core{toolchain.this_host().library_suffix}"
        version = toolchain.build_key("hostcode")
        prints = build_library(
            program,
            kernels,
            arch=image.arch,
            checks=variant.checks,
            probes=variant.probes,
            counts_work=variant.counts_work,
            version=version,
            output=output,
        )
        if prints:
            (folder / "prints").touch()

    # Debug information holds the sources' paths, and the working folder helps to find those.
    how = repr(variant), os.getcwd() * variant.probes.debug
    key = cache.content_key(toolchain.build_key("hostcode"), image.program, image.arch, *how)
    return cache.ensure_entry("program", key, build)


@dataclass(eq=False, repr=False)
class _Instance:
    """One loaded copy of a program's library. Its globals belong to whoever holds it."""

    key: Hashable
    entry: int
    prints: bool


class _Shelf:
    """The process's loaded libraries that no engine is using."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Hashable, list[_Instance]] = defaultdict(list)
        self._copies: dict[Hashable, int] = defaultdict(int)

    def take(self, image: Image, blobs: Mapping[str, bytes], variant: _Variant) -> _Instance:
        key = image.program, image.arch, variant
        with self._lock:
            if self._idle[key]:
                return self._idle[key].pop()
        folder = _library_folder(image, blobs, variant)
        with self._lock:
            copy = self._copies[key]
            self._copies[key] += 1
        path = folder / f"core{toolchain.this_host().library_suffix}"
        if copy:  # A system loads each file once, so separate globals take separate files.
            original, path = path, path.with_stem(f"core{copy}")
            if not path.exists() or path.read_bytes() != original.read_bytes():
                staged = path.with_suffix(f".{os.getpid()}")
                staged.write_bytes(original.read_bytes())
                staged.chmod(original.stat().st_mode)
                try:
                    staged.replace(path)
                except PermissionError:  # On Windows: another process has loaded its own by now.
                    staged.unlink()
        try:
            entry = ctypes.cast(ctypes.CDLL(str(path)).tw_enter, ctypes.c_void_p).value
        except OSError as error:
            raise DesignError(
                f"cannot load a core's code: {error}",
                help="programs must be allowed to run from the cache folder, NPU_CACHE_HOME",
            ) from None
        assert entry is not None
        return _Instance(key, entry, (folder / "prints").exists())

    def put_back(self, instance: _Instance) -> None:
        with self._lock:
            self._idle[instance.key].append(instance)


@functools.cache
def _shelf() -> _Shelf:
    """Loaded libraries belong to the process, so this does too."""
    return _Shelf()


class Loader:
    """The libraries of one engine. Each core has a copy of its own, with its own globals."""

    def __init__(self, checks: bool = True, probes: Probes = NO_PROBES) -> None:
        self._checks, self._probes = checks, probes
        self._held: dict[Hashable, _Instance] = {}
        self.counts_work = False  # for the programs that are asked for from now on

    def entry(self, core: Hashable, memory: bytes, blobs: Mapping[str, bytes]) -> int:
        """The address of the `tw_entry` for the image that `memory` starts with."""
        return self._instance(core, memory, blobs).entry

    def prints(self, core: Hashable, memory: bytes) -> bool:
        """Whether a program, whose entry has been asked for, can call `printf`."""
        return self._instance(core, memory, {}).prints

    def _instance(self, core: Hashable, memory: bytes, blobs: Mapping[str, bytes]) -> _Instance:
        image = Image.parse(memory)
        variant = _Variant(self._checks, self._probes, self.counts_work)
        key = image.program, image.arch, variant, core
        if key not in self._held:
            self._held[key] = _shelf().take(image, blobs, variant)
        return self._held[key]

    def close(self) -> None:
        """Gives the libraries back. No fiber that runs in one of them may be resumed."""
        while self._held:
            _shelf().put_back(self._held.popitem()[1])
