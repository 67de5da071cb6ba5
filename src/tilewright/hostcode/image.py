"""What a core's program memory holds under the host back end, and the program that it names."""

from __future__ import annotations

import dataclasses
import json
import struct
from typing import NamedTuple

from tilewright.diagnostics import InputError
from tilewright.frozen import frozen
from tilewright.kernels import ARCHITECTURES
from tilewright.records import read_versioned

_VERSION = 1
# A `done` and six `nop`, so that a core which did fetch from here would stop at once.
_STOP = {
    "aie2": bytes.fromhex("19080010" + "0100" * 6),
    "aie2p": bytes.fromhex("18000810" + "0000" * 6),
}
_MAGIC = b"TWHOST\0\0"
# After those two: version, architecture, program hash, stack size and three counts. The C side
# of this layout is `struct image` in runtime/runtime.h.
_HEADER = struct.Struct("<24sII16sIIII")
_PROGRAM_MAGIC = b"Tilewright core program\n"

NO_POOL = 0xFFFFFFFF
#: A body calls each of its imports by this name and the import's number.
ADAPTER_PREFIX = "kernel."


class Range(NamedTuple):
    """A buffer, by the address at which the core sees it. It is object `position` of `pool`."""

    address: int
    size: int
    pool: int = NO_POOL
    position: int = 0


class Pool(NamedTuple):
    """The objects of one FIFO end: a core acquires one of the locks and releases the other.

    `depth` is 0 where lock values do not count objects.
    """

    producer_lock: int
    consumer_lock: int
    depth: int


@frozen
class Image:
    program: str
    arch: str
    stack_size: int = 1024
    constants: tuple[int, ...] = ()
    ranges: tuple[Range, ...] = ()
    pools: tuple[Pool, ...] = ()

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(
            _STOP[self.arch] + _MAGIC,
            _VERSION,
            ARCHITECTURES.index(self.arch),
            bytes.fromhex(self.program),
            self.stack_size,
            len(self.constants),
            len(self.ranges),
            len(self.pools),
        )
        words = [*self.constants, *(word for row in (*self.ranges, *self.pools) for word in row)]
        return header + struct.pack(f"<{len(words)}I", *(word & 0xFFFFFFFF for word in words))

    @classmethod
    def parse(cls, memory: bytes) -> Image:
        damaged = InputError("a core's program memory holds a damaged image")
        if len(memory) < _HEADER.size or not is_image(memory):
            raise damaged
        _, version, arch, program, stack, constants, ranges, pools = _HEADER.unpack_from(memory)
        if version > _VERSION:
            raise InputError(
                f"a core's image has format version {version}, which this release cannot read",
                help="upgrade tilewright",
            )
        count = constants + 4 * ranges + 3 * pools
        if arch >= len(ARCHITECTURES) or _HEADER.size + 4 * count > len(memory):
            raise damaged
        words = struct.unpack_from(f"<{count}I", memory, _HEADER.size)
        first_pool = constants + 4 * ranges
        return cls(
            program.hex(),
            ARCHITECTURES[arch],
            stack,
            words[:constants],
            tuple(Range(*words[i : i + 4]) for i in range(constants, first_pool, 4)),
            tuple(Pool(*words[i : i + 3]) for i in range(first_pool, count, 3)),
        )


def is_image(memory: bytes) -> bool:
    return bytes(memory[16:24]) == _MAGIC


def holds_image(artefact: bytes) -> bool:
    """Every container keeps program memory unpacked, and no control packet ends within the mark."""
    return _MAGIC in artefact


class Import(NamedTuple):
    """A function that the body calls as `@kernel.<its index>`, with the body's idea of its type.

    `provider` is the index of the object that defines it, or -1 if the call does nothing.
    """

    symbol: str
    provider: int
    returns: str
    parameters: tuple[str, ...]


@frozen
class Program:
    """A core's body as target-neutral LLVM IR, and the digests of the objects that it needs.

    The body is `void @body()`. It reaches the machine through the `tw_` functions of
    runtime/runtime.h, and each of its `!dbg` attachments is the number of a site.
    """

    body: str
    imports: tuple[Import, ...] = ()
    objects: tuple[str, ...] = ()

    def to_bytes(self) -> bytes:
        fields = {"version": _VERSION, **dataclasses.asdict(self)}
        return _PROGRAM_MAGIC + json.dumps(fields).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Program:
        fields = read_versioned(data.removeprefix(_PROGRAM_MAGIC), _VERSION, "a core's program")
        try:
            imports = tuple(Import(s, p, r, tuple(types)) for s, p, r, types in fields["imports"])
            return cls(fields["body"], imports, tuple(fields["objects"]))
        except (KeyError, TypeError, ValueError):
            raise InputError("a core's program is damaged") from None
