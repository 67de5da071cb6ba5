"""Core code that runs natively on this computer: compiling, checking, linking and loading it."""

from typing import TYPE_CHECKING

from tilewright.hostcode.image import Image, is_image
from tilewright.hostcode.loader import Loader
from tilewright.hostcode.probes import Probes
from tilewright.lazy import on_first_use

if TYPE_CHECKING:
    from tilewright.hostcode.faults import Fault, explain, read_place
else:  # A run in which nothing goes wrong does without these.
    __getattr__, __dir__ = on_first_use(
        __name__, {f"{__name__}.faults": "Fault explain read_place"}
    )

__all__ = ["Fault", "Image", "Loader", "Probes", "explain", "is_image", "read_place"]
