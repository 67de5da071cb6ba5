"""Whether the code and the variables of a core that is compiled for the host would fit its tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilewright.backends.interface import Footprint
from tilewright.diagnostics import DesignError, Diagnostic, Note
from tilewright.ir import location_of
from tilewright.ir.builder import descendants
from tilewright.ir.dialects import aie
from tilewright.ir.types import byte_size

_LARGEST_SHOWN = 3


def check_fit(device: aie.DeviceOp, core: aie.CoreOp, needs: Footprint) -> list[Diagnostic]:
    """Raises what cannot fit. What fits only if the buffers lie otherwise is a warning."""
    tile, room = core.position, device.target.limits(core.position).program_size
    if (code := sum(size for _, size in needs.code)) > room:
        raise DesignError(
            f"the program of tile {tile} takes at least {code} bytes, and a core's program "
            f"memory has {room}",
            location_of(core),
            notes=_largest(needs.code, "at least "),
            help="unroll less (range_ makes a loop, where range repeats the code), or divide the "
            "work among more cores",
            kind="does-not-fit",
        )
    if not (data := sum(size for _, size in needs.data)):
        return []
    gaps = list(_gaps(device, core))
    message = f"the constants and static variables of tile {tile} take {data} bytes, and "
    where, notes = location_of(core), _largest(needs.data)
    advice = "make them smaller, or the tile's buffers or its stack"
    if data > sum(gaps):
        message += f"its buffers and stack leave {sum(gaps)}"
        raise DesignError(message, where, notes=notes, help=advice, kind="does-not-fit")
    if data > max(gaps):
        message += f"the largest gap between its buffers, where a linker puts them, has {max(gaps)}"
        advice += '; allocation_scheme="basic-sequential" leaves one gap'
        return [Diagnostic(message, where, notes, advice, "does-not-fit", "warning")]
    return []


def _gaps(device: aie.DeviceOp, core: aie.CoreOp) -> Iterator[int]:
    buffers = (op for op in descendants(device, aie.BufferOp) if op.position == core.position)
    end = core.stack_bytes
    for address, size in sorted((op.address or 0, byte_size(op.result.type)) for op in buffers):
        yield max(0, address - end)
        end = max(end, address + size)
    yield max(0, device.target.limits(core.position).memory_size - end)


def _largest(parts: Sequence[tuple[str, int]], bound: str = "") -> tuple[Note, ...]:
    largest = sorted(parts, key=lambda part: -part[1])[:_LARGEST_SHOWN]
    return tuple(Note(f"{name} takes {bound}{size} bytes") for name, size in largest if size)
