"""How far the transfers of an instruction stream reach into each of its buffers."""

from __future__ import annotations

from tilewright.formats.transaction import (
    HOST_WINDOW,
    TRANSLATED_ARGUMENTS,
    AddressPatch,
    Transaction,
)
from tilewright.target import BlockWrite, BufferDescriptor, TileKind, Write
from tilewright.target.descriptor import LAYOUTS


def argument_sizes(stream: Transaction, *, folded: bool) -> dict[int, int]:
    """Bytes that are enough for each argument that the stream patches into a descriptor."""
    layout = LAYOUTS[TileKind.SHIM]
    written: dict[int, int] = {}
    sizes: dict[int, int] = {}
    for op in stream.ops:
        if isinstance(op, Write):
            written[op.address] = op.value
        elif isinstance(op, BlockWrite):
            written.update((op.address + 4 * n, word) for n, word in enumerate(op.words))
        elif isinstance(op, AddressPatch):
            first = op.address - 4 * layout.address_word
            words = [written.get(first + 4 * n, 0) for n in range(layout.words)]
            offset = op.offset - HOST_WINDOW * (folded and op.argument >= TRANSLATED_ARGUMENTS)
            end = offset + 4 * _reach(BufferDescriptor.decode(TileKind.SHIM, words))
            sizes[op.argument] = max(sizes.get(op.argument, 0), end)
    return sizes


def _reach(descriptor: BufferDescriptor) -> int:
    d, steps_left = descriptor, descriptor.length
    if not steps_left:
        return 0
    furthest = (d.iteration_wrap - 1) * d.iteration_step
    for wrap, step in ((d.d0_wrap, d.d0_step), (d.d1_wrap, d.d1_step), (0, d.d2_step)):
        count = min(wrap or steps_left, steps_left)
        furthest += (count - 1) * step
        steps_left = -(-steps_left // count)
    return furthest + 1
