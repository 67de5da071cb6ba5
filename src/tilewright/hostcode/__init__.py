"""Core code that runs natively on this computer: compiling, checking, linking and loading it."""

from tilewright.hostcode.faults import Fault, explain, read_place
from tilewright.hostcode.image import Image, is_image
from tilewright.hostcode.loader import Loader
from tilewright.hostcode.probes import Probes

__all__ = ["Fault", "Image", "Loader", "Probes", "explain", "is_image", "read_place"]
