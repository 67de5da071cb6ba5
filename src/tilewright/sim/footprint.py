"""How far the transfers of an instruction stream reach into each of its buffers."""

from __future__ import annotations

import functools
import itertools

from tilewright.formats.transaction import (
    HOST_WINDOW,
    TRANSLATED_ARGUMENTS,
    Opcode,
    Transaction,
)
from tilewright.target import BlockWrite, BufferDescriptor, TileKind, Write
from tilewright.target.descriptor import LAYOUTS

_LAYOUT = LAYOUTS[TileKind.SHIM]


def argument_sizes(stream: Transaction, *, folded: bool) -> dict[int, int]:
    """Bytes that are enough for each argument that the stream patches into a descriptor."""
    written: dict[int, int] = {}
    sizes: dict[int, int] = {}
    for _, _, op in stream.of_kind(Opcode.WRITE, Opcode.BLOCK_WRITE, Opcode.ADDRESS_PATCH):
        if isinstance(op, Write):
            written[op.address] = op.value
        elif isinstance(op, BlockWrite):
            written.update(zip(itertools.count(op.address, 4), op.words, strict=False))
        else:
            first = op.address - 4 * _LAYOUT.address_word
            words = [written.get(at, 0) for at in range(first, first + 4 * _LAYOUT.words, 4)]
            words[_LAYOUT.address_word] = 0  # It is all that most transfers differ in.
            offset = op.offset - HOST_WINDOW * (folded and op.argument >= TRANSLATED_ARGUMENTS)
            sizes[op.argument] = max(sizes.get(op.argument, 0), offset + 4 * _reach(*words))
    return sizes


@functools.lru_cache(maxsize=256)
def _reach(*words: int) -> int:
    d = BufferDescriptor.decode(TileKind.SHIM, words)
    steps_left = d.length
    if not steps_left:
        return 0
    furthest = (d.iteration_wrap - 1) * d.iteration_step
    for wrap, step in ((d.d0_wrap, d.d0_step), (d.d1_wrap, d.d1_step), (0, d.d2_step)):
        count = min(wrap or steps_left, steps_left)
        furthest += (count - 1) * step
        steps_left = -(-steps_left // count)
    return furthest + 1
