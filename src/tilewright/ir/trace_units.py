"""Which of a tile's trace units an op is about, and the numbers of that unit's events."""

from __future__ import annotations

from xdsl.ir import Operation

from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.ir.locations import error
from tilewright.target import Arch, TileKind
from tilewright.target.events import events

_PACKET_TYPE_OF = {TileKind.CORE: "core", TileKind.MEMORY: "memtile"}
_MODULE_OF = {"core": "core", "mem": "memory", "memtile": "memory_tile", "shimtile": "shim"}
_FAMILIES = {
    "CoreEvent": "core",
    "MemEvent": "memory",
    "MemTileEvent": "memory_tile",
    "ShimTileEvent": "shim",
}


def packet_type_of(trace: aie.TraceOp | aie.TraceConfigOp) -> str:
    """A core tile has two units; the packet's type says when its memory's is meant."""
    if isinstance(trace, aie.TraceConfigOp):
        stated = trace.packet_type
    else:
        stated = next((op.type for op in children(trace, aie.TracePacketOp)), None)
    return stated or _PACKET_TYPE_OF.get(aie.tile_op(trace.tile).kind, "shimtile")


def module_of(trace: aie.TraceOp | aie.TraceConfigOp) -> str:
    kind = aie.tile_op(trace.tile).kind
    if kind is TileKind.CORE:
        return "memory" if packet_type_of(trace) == "mem" else "core"
    return _MODULE_OF[_PACKET_TYPE_OF.get(kind, "shimtile")]


def event_number(op: Operation, event: str, module: str) -> int:
    """`event` is a name, perhaps after its enumeration's, as in `CoreEventAIE2::LOCK_STALL`."""
    arch = aie.target_of(op).arch
    if arch not in (Arch.AIE2, Arch.AIE2P):
        raise error(op, f"the trace events of {aie.target_of(op).name} are not modelled")
    family, _, name = event.rpartition("::")
    if family:
        prefix, _, generation = family.partition("AIE")
        if _FAMILIES.get(prefix) != module or f"aie{generation.lower()}" != arch:
            unit = module.replace("_", " ")
            raise error(op, f"{family} is not the events of a {unit} unit of {arch.upper()}")
    known = events(arch, module)
    if name not in known:
        import difflib

        close = difflib.get_close_matches(name, known, 1)
        message = f"a {module.replace('_', ' ')} trace unit has no event '{name}'"
        raise error(op, message, help=f"did you mean '{close[0]}'?" if close else None)
    return known[name]
