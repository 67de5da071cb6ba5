"""The emulator: machine code as a core of the simulated array, or on its own."""

from tilewright.sim.emulator.alone import Core
from tilewright.sim.emulator.state import Machine

__all__ = ["Core", "Machine"]
