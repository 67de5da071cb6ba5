"""Transaction streams: the instructions that the NPU's controller runs for one call."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from tilewright.formats import older_streams
from tilewright.formats.binary import WORD_MASK, Reader, pack_words
from tilewright.frozen import frozen
from tilewright.target import BlockWrite, Device, MaskWrite, Write

HEADER_WORDS = 4
#: Among an op's words: where the parts of a block write stand, and those of a patch.
BLOCK_ADDRESS_WORD, BLOCK_DATA_WORD = 2, 4
PATCH_ADDRESS_WORD, PATCH_ARGUMENT_WORD, PATCH_OFFSET_WORD = 6, 8, 10

#: The array sees host memory this far above the addresses that the driver hands out. Firmware
#: adds it for the first `TRANSLATED_ARGUMENTS` buffers; for later ones, the patch's offset must.
HOST_WINDOW = 0x80000000
TRANSLATED_ARGUMENTS = 5


class Opcode(IntEnum):
    WRITE = 0
    BLOCK_WRITE = 1
    MASK_WRITE = 3
    MASK_POLL = 4
    NO_OP = 5
    PREEMPT = 6
    LOAD_PDI = 8
    CREATE_SCRATCHPAD = 10
    UPDATE_REGISTER = 12
    SYNC = 0x80
    ADDRESS_PATCH = 0x81


class UpdateFunction(IntEnum):
    MUL = 0
    INCR = 1
    DECR = 2


@frozen(slots=True)
class MaskPoll:
    """Waits until a register has `value` in the bits of `mask`."""

    address: int
    value: int
    mask: int


@frozen(slots=True)
class Sync:
    """Waits for a completion token from one channel of each tile in a rectangle."""

    column: int
    row: int
    direction: int
    channel: int
    columns: int = 1
    rows: int = 1


@frozen(slots=True)
class AddressPatch:
    """Puts the address of a buffer argument, plus `offset` bytes, into a descriptor."""

    address: int
    argument: int
    offset: int = 0


@frozen(slots=True)
class LoadPdi:
    id: int
    size: int = 0
    address: int = 0


@frozen(slots=True)
class Preempt:
    level: int


@frozen(slots=True)
class CreateScratchpad:
    size: int
    usage: int = 0


@frozen(slots=True)
class UpdateRegister:
    """Adds `function(scratchpad[index], argument)` to the 48-bit address in a register pair."""

    address: int
    index: int
    function: int
    argument: int


@frozen(slots=True)
class NoOp:
    pass


@frozen(slots=True)
class CustomOp:
    """A firmware extension of which only the length is known."""

    opcode: int
    payload: tuple[int, ...]


Op = (
    Write
    | BlockWrite
    | MaskWrite
    | MaskPoll
    | Sync
    | AddressPatch
    | LoadPdi
    | Preempt
    | CreateScratchpad
    | UpdateRegister
    | NoOp
    | CustomOp
)


class EncodedOps(Sequence[Op]):
    """Ops as their words, each decoded when it is wanted: a long stream has half a million."""

    def __init__(self, words: array[int], starts: array[int]) -> None:
        self.words, self.starts = words, starts

    @staticmethod
    def of(ops: Iterable[Op]) -> EncodedOps:
        if isinstance(ops, EncodedOps):
            return ops
        encoded = EncodedOps(array("I"), array("I", [0]))
        for op in ops:
            encoded.append(op)
        return encoded

    def append(self, op: Op) -> None:
        self.words.extend([word & WORD_MASK for word in encode_op(op)])
        self.starts.append(len(self.words))

    def append_moved(self, ops: EncodedOps, places: Iterable[int], distance: int) -> None:
        """Adds a copy of `ops`, in which the words at `places` are greater by `distance`."""
        words, first = self.words, len(self.words)
        words += ops.words
        self.starts.extend([first + end for end in ops.starts[1:]])
        for place in places:
            words[first + place] = words[first + place] + distance & WORD_MASK

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, position: Any) -> Any:
        chosen = range(len(self))[position]
        if isinstance(chosen, range):
            return tuple(self[n] for n in chosen)
        return decode_op(self.words[self.starts[chosen] : self.starts[chosen + 1]])

    def __iter__(self) -> Iterator[Op]:
        return map(decode_op, self.each_encoded())

    def each_encoded(self) -> Iterator[array[int]]:
        return (self.words[start:end] for start, end in pairwise(self.starts))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)


@frozen
class Transaction:
    ops: Sequence[Op]
    generation: int
    columns: int
    rows: int = 6
    memory_rows: int = 1

    @staticmethod
    def for_device(device: Device, ops: Iterable[Op]) -> Transaction:
        shape = (device.columns, device.rows, device.memory_rows)
        return Transaction(EncodedOps.of(ops), device.generation, *shape)

    @property
    def family(self) -> str | None:
        return {3: "npu1", 4: "npu2"}.get(self.generation)

    def words(self) -> list[int]:
        return memoryview(self.to_bytes()).cast("I").tolist()

    def to_bytes(self) -> bytes:
        body = EncodedOps.of(self.ops).words
        first = self.rows << 24 | self.generation << 16 | 1 << 8
        second = self.memory_rows << 8 | self.columns
        header = pack_words([first, second, len(self.ops), 4 * (HEADER_WORDS + len(body))])
        return b"".join((header, body))

    def byte_offsets(self) -> Iterator[int]:
        """Where each op starts."""
        return (4 * (HEADER_WORDS + start) for start in EncodedOps.of(self.ops).starts[:-1])

    def encoded_of_kind(self, *opcodes: Opcode) -> Iterator[tuple[int, int, array[int]]]:
        """The words of each op that has one of these opcodes, after its number and byte offset."""
        ops, wanted = EncodedOps.of(self.ops), frozenset(map(int, opcodes))
        words, starts = ops.words, ops.starts
        for number, start in enumerate(starts[:-1]):
            if words[start] & 0xFF in wanted:
                yield number, 4 * (HEADER_WORDS + start), words[start : starts[number + 1]]

    def of_kind(self, *opcodes: Opcode) -> Iterator[tuple[int, int, Any]]:
        """The same ops, decoded."""
        return ((n, at, decode_op(words)) for n, at, words in self.encoded_of_kind(*opcodes))

    @cached_property
    def arguments(self) -> int:
        """How many buffers its patches reach."""
        patches = self.encoded_of_kind(Opcode.ADDRESS_PATCH)
        return max((words[PATCH_ARGUMENT_WORD] for _, _, words in patches), default=-1) + 1

    @staticmethod
    @lru_cache(maxsize=2)  # On its way to a run, a stream is read again and again.
    def from_bytes(data: bytes) -> Transaction:
        reader = Reader(
            older_streams.upgraded(older_streams.from_text(data)), "a transaction stream"
        )
        header = reader.unpack("6BxxII", 0, "the header")
        major, minor, generation, rows, columns, memory_rows, count, size = header
        if (major, minor) != (0, 1):
            raise reader.error(f"its version is {major}.{minor}, and only 0.1 and 1.0 are known")
        words = array("I", reader.slice(0, size & ~3, "the stream that the header announces"))
        del words[:HEADER_WORDS]
        starts, at = array("I", [0]), 0
        for number in range(count):
            length = _length(words, at)
            if length is None:
                raise reader.error(f"op {number} has the unknown opcode {words[at] & 0xFF}")
            if length <= 0 or at + length > len(words):
                raise reader.error(f"op {number} of {count} does not fit in its {size} bytes")
            starts.append(at := at + length)
        del words[at:]
        return Transaction(EncodedOps(words, starts), generation, columns, rows, memory_rows)


def is_transaction(data: bytes) -> bool:
    data = older_streams.from_text(data)
    is_older = older_streams.is_unpadded(data) or older_streams.has_prologue(data)
    return is_older or (len(data) >= 4 * HEADER_WORDS and data[:2] == b"\x00\x01")


def stream_size(data: bytes | memoryview) -> int:
    """How many bytes the header says that the stream has. The oldest form does not say."""
    if older_streams.has_prologue(data):
        return len(data)
    return int.from_bytes(data[12:16], "little")


def encode_op(op: Op) -> Sequence[int]:
    match op:
        case Write():
            return Opcode.WRITE, 0, op.address, 0, op.value, 24
        case BlockWrite():
            size = 4 * (4 + len(op.words))
            return Opcode.BLOCK_WRITE, op.column | op.row << 8, op.address, size, *op.words
        case MaskWrite():
            return Opcode.MASK_WRITE, 0, op.address, 0, op.value, op.mask, 28
        case AddressPatch():
            return Opcode.ADDRESS_PATCH, 48, 0, 0, 0, 0, op.address, 0, op.argument, 0, op.offset, 0
        case Sync():
            where = op.direction | op.row << 8 | op.column << 16
            return Opcode.SYNC, 16, where, op.rows << 8 | op.columns << 16 | op.channel << 24
        case MaskPoll():
            return Opcode.MASK_POLL, 0, op.address, 0, op.value, op.mask, 28
        case LoadPdi():
            return Opcode.LOAD_PDI | op.id << 16, op.size, op.address, op.address >> 32
        case Preempt():
            return (Opcode.PREEMPT | op.level << 8,)
        case CreateScratchpad():
            return Opcode.CREATE_SCRATCHPAD | op.usage << 8, op.size, 0, 0
        case UpdateRegister():
            first = Opcode.UPDATE_REGISTER | op.index << 8 | op.function << 16
            return first, op.argument, op.address
        case NoOp():
            return (Opcode.NO_OP,)
        case CustomOp():
            return op.opcode, 4 * (2 + len(op.payload)), *op.payload


# For each opcode: the fewest words that it has, and which of them gives its size, if any does.
_SHAPES: dict[int, tuple[int, int | None]] = {
    Opcode.WRITE: (6, 5),
    Opcode.BLOCK_WRITE: (4, 3),
    Opcode.MASK_WRITE: (7, 6),
    Opcode.MASK_POLL: (7, 6),
    Opcode.NO_OP: (1, None),
    Opcode.PREEMPT: (1, None),
    Opcode.LOAD_PDI: (4, None),
    Opcode.CREATE_SCRATCHPAD: (4, None),
    Opcode.UPDATE_REGISTER: (3, None),
    Opcode.SYNC: (4, 1),
    Opcode.ADDRESS_PATCH: (12, 1),
    **dict.fromkeys(range(0x82, 0x85), (2, 1)),
}


def _length(words: Sequence[int], at: int) -> int | None:
    """The words of the op at `at`: 0 if it is cut short, None if its opcode is unknown."""
    if at >= len(words):
        return 0
    if (shape := _SHAPES.get(words[at] & 0xFF)) is None:
        return None
    fewest, size_word = shape
    if size_word is None or at + fewest > len(words):
        return fewest
    length = words[at + size_word] // 4
    return length if length >= fewest else 0


def _decode_sync(w: Sequence[int]) -> Sync:
    direction, row, column, _, _, rows, columns, channel = pack_words(w[2:4])
    return Sync(column, row, direction, channel, columns, rows)


_DECODERS: dict[int, Callable[[Sequence[int]], Op]] = {
    Opcode.WRITE: lambda w: Write(w[2], w[4]),
    Opcode.BLOCK_WRITE: lambda w: BlockWrite(w[2], tuple(w[4:]), w[1] & 0xFF, w[1] >> 8 & 0xFF),
    Opcode.ADDRESS_PATCH: lambda w: AddressPatch(w[6], w[8], w[10] | w[11] << 32),
    Opcode.MASK_WRITE: lambda w: MaskWrite(w[2], w[4], w[5]),
    Opcode.SYNC: _decode_sync,
    Opcode.MASK_POLL: lambda w: MaskPoll(w[2], w[4], w[5]),
    Opcode.LOAD_PDI: lambda w: LoadPdi(w[0] >> 16, w[1], w[2] | w[3] << 32),
    Opcode.PREEMPT: lambda w: Preempt(w[0] >> 8 & 0xFF),
    Opcode.CREATE_SCRATCHPAD: lambda w: CreateScratchpad(w[1], w[0] >> 8 & 0xFF),
    Opcode.UPDATE_REGISTER: lambda w: UpdateRegister(
        w[2], w[0] >> 8 & 0xFF, w[0] >> 16 & 0xFF, w[1]
    ),
    Opcode.NO_OP: lambda w: NoOp(),
}


def decode_op(w: Sequence[int]) -> Op:
    decode = _DECODERS.get(w[0] & 0xFF)
    return decode(w) if decode else CustomOp(w[0] & 0xFF, tuple(w[2:]))
