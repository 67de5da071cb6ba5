"""A program, and the state of one core that runs it, as the C runtime holds them."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tilewright import cache
from tilewright.isa.target import CoreTarget
from tilewright.kernels import toolchain
from tilewright.sim.emulator import layout, library

#: A program is translated once interpreting it has taken about half of what compiling will. That is
#: so many steps, and so many more for each step that it has.
_LEAST_HEAT, _HEAT_FOR_A_STEP = 5_000_000, 10_000
#: At first only the bundles are translated that have run at least this share as often as any.
_HOTTEST_TO_COLDEST = 1000
_NEVER = (1 << 64) - 1


class Program:
    """Code from address 0. It is interpreted until it is hot or has been translated before."""

    def __init__(
        self, target: CoreTarget, code: bytes, kept: bool = True, counts_work: bool = False
    ) -> None:
        self.target, self.code, self._counts_work = target, code, counts_work
        self._key = cache.content_key(
            toolchain.build_key("sim"), target.name, code, str(counts_work)
        )
        if kept:
            folder = cache.ensure_entry(
                "steps", self._key, lambda folder: (folder / "steps").write_bytes(self._lower())
            )
        tables = (folder / "steps").read_bytes() if kept else self._lower()
        self._tables = ctypes.create_string_buffer(tables)
        bundles = ctypes.addressof(self._tables) + 8
        steps = bundles + ctypes.sizeof(layout.Bundle) * ((len(code) + 1) // 2)
        count = (ctypes.addressof(self._tables) + len(tables) - steps) // ctypes.sizeof(layout.Step)
        self.record = layout.Program(
            bundles=ctypes.cast(bundles, ctypes.POINTER(layout.Bundle)),
            steps=ctypes.cast(steps, ctypes.POINTER(layout.Step)),
            hot=_LEAST_HEAT + _HEAT_FOR_A_STEP * count,
            size=len(code),
            realigns=tables[0],
        )
        self._heat_for_whole, self._is_whole = 4 * self.record.hot, False
        self._keys = {False: cache.content_key(self._key, "hot"), True: self._key}
        for whole, key in self._keys.items() if kept else ():
            self._install(library.translation(self.target, key), whole)

    def _lower(self) -> bytes:
        from tilewright.sim.emulator.lowering import tables

        return tables(self.target, self.code, self._counts_work)

    @property
    def is_translated(self) -> bool:
        return bool(self.record.translation)

    def _hot_addresses(self) -> set[int]:
        bundles = self.record.bundles[: (len(self.code) + 1) // 2]
        least = max(each.issues for each in bundles) // _HOTTEST_TO_COLDEST
        return {2 * number for number, each in enumerate(bundles) if each.issues > least}

    def translate(self, whole: bool = True) -> None:
        """Unless `whole`, only what has run often, and the whole when it is next asked."""
        from tilewright.sim.emulator.translation import translate

        whole = whole or self.is_translated
        if self._is_whole:
            return
        key, wanted = self._keys[whole], None if whole else self._hot_addresses()
        native = library.translation(self.target, key) or library.translation(
            self.target, key, translate(self.target, self.code, wanted, self._counts_work)
        )
        self._install(native, whole)

    def _install(self, native: ctypes.CDLL | None, whole: bool) -> None:
        if native is None:
            return
        self._is_whole = whole
        self.record.translation = ctypes.cast(native.tw_translated, ctypes.c_void_p).value
        self.record.heat, self.record.hot = 0, _NEVER if whole else self._heat_for_whole
        entries = ctypes.pointer(ctypes.c_uint32.in_dll(native, "tw_entries"))
        for address in entries[1 : 1 + entries[0]]:
            self.record.bundles[address // 2].is_entry = True


@lru_cache(64)
def shared_program(target: CoreTarget, code: bytes, counts_work: bool) -> Program:
    """Cores and runs with the same code warm it up together."""
    return Program(target, code, counts_work=counts_work)


class Area(NamedTuple):
    """Data memory that is in use. Accesses are checked against the ends of a buffer."""

    address: int
    size: int
    is_buffer: bool = False
    pool: int = layout.NO_POOL
    position: int = 0


def _regions(
    windows: Iterable[int], window_bytes: int, areas: Iterable[Area]
) -> list[layout.Region]:
    """The areas in order, with the gaps between them. Of two that overlap, the first counts."""
    ordered, regions = sorted(areas), []

    def add(area: Area, is_taken: bool) -> None:
        address, size, is_buffer, pool, position = area
        if size > 0:
            held = pool == layout.NO_POOL
            regions.append(
                layout.Region(address, size, is_taken, is_buffer, pool, position, held, 0xFFFFFFFF)
            )

    for start in windows:
        free, end = start, start + window_bytes
        for area in ordered:
            if free <= area.address <= end - area.size:
                add(Area(free, area.address - free), False)
                add(area, True)
                free = area.address + area.size
        add(Area(free, end - free), False)
    return regions


class Machine:
    """One core, as a reset leaves it. `pools` has two locks and a depth for each FIFO end."""

    def __init__(
        self,
        program: Program,
        windows: Iterable[int],
        areas: Iterable[Area] = (),
        pools: Sequence[tuple[int, int, int]] = (),
        errata: bool = False,
        checks: bool = True,
    ) -> None:
        self.program, self.target = program, program.target
        self.runtime, self._offsets = library.runtime(self.target), self.target.emulation.offsets
        self._memory = ctypes.create_string_buffer(self.runtime.tw_machine_size() + 64)
        self.address = ctypes.addressof(self._memory) + -ctypes.addressof(self._memory) % 64
        self._registers: int = self.runtime.tw_registers(self.address)
        regions = _regions(windows, self.target.memory.windows.step, areas)
        self._regions = (layout.Region * len(regions))(*regions)
        self._pools = (layout.Pool * len(pools))(*(layout.Pool((a, b), n) for a, b, n in pools))
        self.status = status = layout.Status.from_address(self.address)
        status.program, status.errata = ctypes.pointer(program.record), errata
        status.checks = checks
        status.regions, status.region_count = self._regions, len(regions)
        status.pools, status.pool_count = self._pools, len(pools)
        for name, value in self.target.emulation.reset_values.items():
            self.write(name, value.to_bytes(4, "little"))

    @property
    def entry(self) -> int:
        """The address of the `tw_entry` that runs the machine which is its core's context."""
        return ctypes.cast(self.runtime.tw_run_core, ctypes.c_void_p).value or 0

    @property
    def calls(self) -> list[int]:
        """The addresses of the calls that have not returned, the innermost first."""
        return list(reversed(self.status.calls[: self.status.depth]))

    def read(self, first_register: str, size: int) -> bytes:
        return ctypes.string_at(self._registers + self._offsets[first_register], size)

    def write(self, first_register: str, data: bytes) -> None:
        ctypes.memmove(self._registers + self._offsets[first_register], data, len(data))
