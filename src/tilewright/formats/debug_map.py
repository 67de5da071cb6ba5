"""The debug map: the user's names and lines for what the hardware knows only by number.

The simulator runs without it and uses it only to word findings. It is stored as JSON, and a
reader ignores fields that it does not know, so fields with defaults can be added freely.
"""

from __future__ import annotations

import functools
import hashlib
import json
import re
import typing

from tilewright import origins
from tilewright.diagnostics import InputError, Location
from tilewright.frozen import frozen
from tilewright.records import from_json

Coordinates = tuple[int, int]

# A location in compact JSON. No other list here is a string and two numbers.
_LOCATION = re.compile(r'\[("(?:[^"\\]++|\\.)*+")(?=,\d+,\d+\])')


@frozen
class PartInfo:
    """Bytes of an object that are complete once `lock` is released.

    `source` is the FIFO that brings them, if it is a linked one.
    """

    lock: int
    offset: int
    size: int
    source: str = ""


@frozen
class TapInfo:
    """The ring of buffers at which a FIFO's objects can be seen. Its locks are on `tile`."""

    tile: Coordinates
    buffers: tuple[str, ...]
    parts: tuple[PartInfo, ...]
    dtype: str
    shape: tuple[int, ...]
    units: int = 1  # of a lock, for one object
    first: int = 0  # the buffer that is filled first


@frozen
class FifoInfo:
    """`writers` are the calls and stores that get an object from the producer's acquire."""

    name: str
    depth: int = 0
    object_bytes: int = 0
    location: Location | None = None
    ends: tuple[Coordinates, ...] = ()  # the producer's tile, then the consumers'
    tap: TapInfo | None = None
    writers: tuple[SiteInfo, ...] = ()
    sources: tuple[str, ...] = ()  # the FIFOs that a link feeds it from


@frozen
class BufferInfo:
    """`address` is the offset in the tile's own memory."""

    name: str
    tile: Coordinates
    address: int
    size: int
    fifo: str | None = None
    location: Location | None = None
    dtype: str = ""
    shape: tuple[int, ...] = ()


@frozen
class LockInfo:
    """A FIFO's lock counts either its "free" slots or its "full" objects."""

    name: str
    tile: Coordinates
    id: int
    fifo: str | None = None
    role: str | None = None
    location: Location | None = None


@frozen
class ChannelInfo:
    """`name` is that of the FIFO or shim allocation which the channel serves."""

    name: str
    tile: Coordinates
    direction: int
    channel: int
    location: Location | None = None


@frozen
class SiteInfo:
    """One op of a core's body. `name` is the kernel called or the lock used."""

    kind: str
    name: str = ""
    location: Location | None = None


@frozen
class CodeInfo:
    """Machine code from `start` up to `end`: a site of the core's body, or a line of a kernel."""

    start: int
    end: int
    site: int = -1
    function: str = ""
    location: Location | None = None


@frozen
class LoopInfo:
    """What the code generator says of an inner loop."""

    location: Location
    remark: str


@frozen
class CoreInfo:
    """`program` is the `digest` of what is loaded into program memory.

    The fields from `program_size` to `pools` are for machine code. Of two rows of `code` for one
    address, the later counts. `statics` has addresses and sizes as the core sees them, and `ranges`
    and `pools` are the tables of `hostcode.image`, which a host program carries itself.
    """

    tile: Coordinates
    name: str = ""
    stack_size: int = 0
    program: str = ""
    sites: tuple[SiteInfo, ...] = ()
    location: Location | None = None
    program_size: int = 0
    code: tuple[CodeInfo, ...] = ()
    statics: tuple[tuple[int, int], ...] = ()
    ranges: tuple[tuple[int, int, int, int], ...] = ()
    pools: tuple[tuple[int, int, int], ...] = ()
    carried: tuple[str, ...] = ()  # host code's variables that keep a value from call to call
    loops: tuple[LoopInfo, ...] = ()


@frozen
class RuleInfo:
    """A packet rule, by the number of its switch's source port and its slot."""

    tile: Coordinates
    port: int
    slot: int
    location: Location | None = None


@frozen
class DesignMap:
    """One `aie.device`. `pdi` is the `digest` of the PDI that configures it."""

    name: str
    device: str
    pdi: str = ""
    fifos: tuple[FifoInfo, ...] = ()
    buffers: tuple[BufferInfo, ...] = ()
    locks: tuple[LockInfo, ...] = ()
    channels: tuple[ChannelInfo, ...] = ()
    cores: tuple[CoreInfo, ...] = ()
    rules: tuple[RuleInfo, ...] = ()
    chains: tuple[ChannelInfo, ...] = ()  # where each tile's channels start; they have no names


@frozen
class ArgumentInfo:
    """A buffer argument of a sequence. `dtype` is NumPy's name for its elements."""

    name: str = ""
    dtype: str = ""
    shape: tuple[int, ...] = ()


@frozen
class SequenceMap:
    """One instruction stream, known by its `digest`, with the line behind each of its ops."""

    name: str
    digest: str
    locations: tuple[Location, ...] = ()
    steps: tuple[int, ...] = ()  # for each op, a position in `locations`, or -1
    arguments: tuple[ArgumentInfo, ...] = ()
    location: Location | None = None

    @staticmethod
    def of(
        name: str,
        instructions: bytes,
        op_locations: typing.Iterable[Location | None],
        arguments: tuple[ArgumentInfo, ...] = (),
        location: Location | None = None,
    ) -> SequenceMap:
        seen: dict[Location, int] = {}
        steps = tuple(seen.setdefault(at, len(seen)) if at else -1 for at in op_locations)
        return SequenceMap(name, digest(instructions), tuple(seen), steps, arguments, location)

    def location_of(self, op: int) -> Location | None:
        known = 0 <= op < len(self.steps) and 0 <= self.steps[op] < len(self.locations)
        return self.locations[self.steps[op]] if known else self.location


@frozen
class DebugMap:
    designs: tuple[DesignMap, ...] = ()
    sequences: tuple[SequenceMap, ...] = ()

    def __add__(self, other: DebugMap) -> DebugMap:
        return DebugMap(self.designs + other.designs, self.sequences + other.sequences)

    def to_bytes(self) -> bytes:
        """The bytes name no folder, so that they are the same wherever a design is built."""
        text = json.dumps(self, default=vars, separators=(",", ":"))
        return _with_files(text, origins.portable).encode()

    @staticmethod
    def from_bytes(data: bytes) -> DebugMap:
        try:
            found: DebugMap = from_json(
                DebugMap, json.loads(_with_files(data.decode(), origins.local))
            )
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"the debug map is damaged: {error}") from None
        return found


def _with_files(text: str, change: typing.Callable[[str], str]) -> str:
    changed = functools.cache(lambda quoted: "[" + json.dumps(change(json.loads(quoted))))
    parts = _LOCATION.split(text)
    parts[1::2] = map(changed, parts[1::2])
    return "".join(parts)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
