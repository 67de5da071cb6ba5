"""Where in its machine code a core is, for findings that the engine rather than the core raises."""

from __future__ import annotations

from tilewright.diagnostics import Note
from tilewright.sim.findings.names import Names, program_address
from tilewright.target import Tile


def whereabouts(names: Names, tile: Tile, site: int) -> list[Note]:
    """Nothing for a core that runs no machine code; the emulator is then never imported."""
    if (address := program_address(site)) is None or tile not in names.machines:
        return []
    from tilewright.sim.emulator import faults, in_array

    return faults.whereabouts(names.machines[tile], address, in_array.context_of(names, tile))
