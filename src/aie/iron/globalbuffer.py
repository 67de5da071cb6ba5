"""What a `Buffer` was called in 2025."""

from aie.iron.buffer import Buffer as GlobalBuffer

__all__ = ["GlobalBuffer"]
