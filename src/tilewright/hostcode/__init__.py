"""Core code that runs natively on this computer: compiling, checking, linking and loading it."""

from importlib import import_module
from typing import TYPE_CHECKING

from tilewright.hostcode.image import Image, is_image
from tilewright.hostcode.loader import Loader
from tilewright.hostcode.probes import Probes

if TYPE_CHECKING:
    from tilewright.hostcode.faults import Fault, explain, read_place
else:

    def __getattr__(name: str) -> object:
        """A run in which nothing goes wrong does without these."""
        if name not in ("Fault", "explain", "read_place"):
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module(f"{__name__}.faults"), name)


__all__ = ["Fault", "Image", "Loader", "Probes", "explain", "is_image", "read_place"]
