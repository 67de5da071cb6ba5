"""Where the parser of traces was in 2025."""

from aie.utils.trace.parse import parse_trace

__all__ = ["parse_trace"]
