"""Where the figures of a trace were in 2025."""

from aie.utils.trace.utils import get_cycles, get_cycles_summary, get_vector_time

__all__ = ["get_cycles", "get_cycles_summary", "get_vector_time"]
