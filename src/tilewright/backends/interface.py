"""What the compiler asks of a back end, and what it gets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple, Protocol

from tilewright.diagnostics import Diagnostic, Location
from tilewright.formats.debug_map import CodeInfo, LoopInfo
from tilewright.frozen import frozen
from tilewright.hostcode.image import Pool, Range
from tilewright.hostcode.relink import HostCore
from tilewright.ir.dialects import aie


class Site(NamedTuple):
    """An op at which a core can wait or fail. `name` is the kernel called or the lock used."""

    location: Location | None
    kind: str
    name: str = ""


@frozen
class CoreProgram:
    """`image` goes to program memory, and `blobs` is the code that it names by hash."""

    image: bytes
    blobs: dict[str, bytes] = field(default_factory=dict)
    sites: tuple[Site, ...] = ()
    # Machine code comes as an executable instead, which may load data memory too.
    elf: bytes | None = None
    # For the debug map of our own machine code, whose `image` is the executable's text.
    code: tuple[CodeInfo, ...] = ()
    loops: tuple[LoopInfo, ...] = ()
    statics: tuple[tuple[int, int], ...] = ()
    ranges: tuple[Range, ...] = ()
    pools: tuple[Pool, ...] = ()
    # For host code: the variables that keep a value from call to call, and how to link it again.
    carried: tuple[str, ...] = ()
    host: HostCore | None = None
    warnings: tuple[Diagnostic, ...] = ()


class Backend(Protocol):
    """It is made for one device, whose locks have their ids."""

    def stack_size(self, core: aie.CoreOp) -> int | None:
        """What the core's code needs, if that can be told before its buffers have addresses."""

    def compile(self, cores: Sequence[aie.CoreOp]) -> list[CoreProgram]:
        """A program for each core."""
