"""Hardware tracing: setting it up in a design, and decoding what it captured."""

from __future__ import annotations

import importlib
from typing import Any

from aie._absent import refusing
from aie.utils.trace.config import TraceConfig as TraceConfig

# Every program imports this package for `TraceConfig`, and few of them trace.
_LAZY = {
    "events": [
        "CoreEvent",
        "GenericEvent",
        "MemEvent",
        "MemTileEvent",
        "MemTilePortEvent",
        "PacketType",
        "PortEvent",
        "ShimTileEvent",
        "ShimTilePortEvent",
    ],
    "parse": ["parse_trace"],
    "setup": [
        "config_ctrl_pkts_aie",
        "configure_packet_ctrl_flow",
        "configure_packet_tracing_aie2",
        "configure_packet_tracing_flow",
        "configure_trace",
        "gen_trace_done_aie2",
        "start_trace",
    ],
    "utils": [
        "create_ctrl_pkt",
        "extract_tile",
        "get_cycles",
        "get_cycles_summary",
        "get_vector_time",
        "pack4bytes",
        "parity",
        "print_cycles_summary",
        "split_trace_segments",
    ],
}
__all__ = ["TraceConfig"]
__all__ += [name for names in _LAZY.values() for name in names]


def _find(name: str) -> Any:
    if name in _LAZY:
        return importlib.import_module(f"{__name__}.{name}")
    for module, names in _LAZY.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


__getattr__ = refusing(__name__, _find)
