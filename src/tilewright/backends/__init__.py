"""The back ends, which turn the bodies of a device's cores into what program memory holds."""

from __future__ import annotations

from tilewright.backends.interface import Backend, CoreProgram, Site
from tilewright.backends.linking import ObjectFinder, links_machine_code
from tilewright.ir.dialects import aie
from tilewright.settings import Settings

__all__ = ["Backend", "CoreProgram", "ObjectFinder", "Site", "backend_for"]


def backend_for(
    device: aie.DeviceOp, finder: ObjectFinder, settings: Settings, jobs: int = 1
) -> Backend:
    """The chosen one. Host code cannot link machine code, so a device with that gets `native`."""
    if settings.backend == "peano":
        from tilewright.backends.peano.backend import PeanoBackend

        return PeanoBackend(device, finder, settings, jobs)
    if settings.backend == "native" or links_machine_code(device, finder):
        from tilewright.backends.native.backend import NativeBackend

        return NativeBackend(device, finder)
    from tilewright.backends.host.backend import HostBackend

    return HostBackend(device, finder)
