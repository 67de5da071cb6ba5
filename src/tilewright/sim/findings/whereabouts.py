"""Where in its machine code a core is, for findings that the engine rather than the core raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilewright.diagnostics import Note
from tilewright.target import Tile

if TYPE_CHECKING:
    from tilewright.sim.findings.names import Names


def whereabouts(names: Names, tile: Tile, site: int) -> list[Note]:
    """Nothing for a core that runs no machine code; the emulator is then never imported."""
    from tilewright.sim.findings.names import program_address

    if (address := program_address(site)) is None or tile not in names.machines:
        return []
    from tilewright.sim.emulator import faults, in_array

    return faults.whereabouts(names.machines[tile], address, in_array.context_of(names, tile))
