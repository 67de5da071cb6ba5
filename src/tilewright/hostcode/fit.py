"""Whether the code and the variables of a core that is compiled for the host would fit its tile."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.diagnostics import DesignError, Diagnostic, Location, Note
from tilewright.frozen import frozen
from tilewright.target import Tile

_LARGEST_SHOWN = 3


@frozen
class Footprint:
    """The least bytes of each function and each variable, with the user's names for them."""

    code: tuple[tuple[str, int], ...] = ()
    data: tuple[tuple[str, int], ...] = ()
    carried: tuple[str, ...] = ()  # the variables that keep a value from call to call


@frozen
class Room:
    """The bytes of a core's program memory, and of each gap that its stack and buffers leave."""

    tile: tuple[int, int]
    program: int
    gaps: tuple[int, ...]
    location: Location | None


def check_fit(room: Room, needs: Footprint) -> list[Diagnostic]:
    """Raises what cannot fit. What fits only if the buffers lie otherwise is a warning."""
    tile, gaps = Tile(*room.tile), room.gaps
    if (code := sum(size for _, size in needs.code)) > room.program:
        raise DesignError(
            f"the program of tile {tile} takes at least {code} bytes, and a core's program "
            f"memory has {room.program}",
            room.location,
            notes=_largest(needs.code, "at least "),
            help="unroll less (range_ makes a loop, where range repeats the code), or divide the "
            "work among more cores",
            kind="does-not-fit",
        )
    if not (data := sum(size for _, size in needs.data)):
        return []
    message = f"the constants and static variables of tile {tile} take {data} bytes, and "
    where, notes = room.location, _largest(needs.data)
    advice = "make them smaller, or the tile's buffers or its stack"
    if data > sum(gaps):
        message += f"its buffers and stack leave {sum(gaps)}"
        raise DesignError(message, where, notes=notes, help=advice, kind="does-not-fit")
    if data > max(gaps):
        message += f"the largest gap between its buffers, where a linker puts them, has {max(gaps)}"
        advice += '; allocation_scheme="basic-sequential" leaves one gap'
        return [Diagnostic(message, where, notes, advice, "does-not-fit", "warning")]
    return []


def _largest(parts: Sequence[tuple[str, int]], bound: str = "") -> tuple[Note, ...]:
    largest = sorted(parts, key=lambda part: -part[1])[:_LARGEST_SHOWN]
    return tuple(Note(f"{name} takes {bound}{size} bytes") for name, size in largest if size)
