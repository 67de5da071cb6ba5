"""A page in a uC's memory: the patches of its tables, and the DMA that copies them out."""

from __future__ import annotations

import struct

from tilewright.diagnostics import DesignError, Location
from tilewright.formats.binary import WORD_MASK
from tilewright.formats.cert import pages
from tilewright.formats.cert.code import Descriptor
from tilewright.formats.transaction import AddressPatch
from tilewright.sim.control_code.waits import Bus
from tilewright.target import BlockWrite
from tilewright.target import control_code as facts


class PageMemory:
    """A buffer's address stays a name until it reaches the array, which so knows whose it is."""

    def __init__(self, target: facts.Target, body: bytes, bus: Bus) -> None:
        self.target, self.body, self.bus = target, bytearray(body), bus
        self.buffers: dict[int, int] = {}  # by the pointer to a shim's descriptor, its argument

    def patch(self, table: int, entries: int, argument: int, location: Location | None) -> None:
        stride = 4 * self.target.descriptor_words
        for pointer in range(table, table + stride * entries, stride):
            if pointer + pages.ADDRESS_BYTES > len(self.body):
                raise DesignError(
                    "this patches past the page's end", location, kind="out-of-bounds"
                )
            if (value := self.bus.scalar(argument)) is not None:
                pages.add_to_shim_address(self.target, self.body, pointer, value)
            elif pointer in self.buffers:
                message = "this adds a second buffer's address to a descriptor that has one"
                hint = "a patch stays in its table, so give each a table of its own"
                raise DesignError(message, location, help=hint, kind="out-of-bounds")
            else:
                self.buffers[pointer] = argument

    def push(self, chain: int, location: Location | None) -> None:
        while descriptor := pages.descriptor_at(self.body, chain):
            self._copy(descriptor, location)
            if not descriptor.has_next:
                return
            chain += facts.DESCRIPTOR_BYTES
        message = "this chain runs on into what is no descriptor"
        raise DesignError(message, location, help="mark its last one", kind="out-of-bounds")

    def _copy(self, descriptor: Descriptor, location: Location | None) -> None:
        table, address, length, _, is_external = descriptor
        if is_external or address > WORD_MASK:
            message = "the simulator does not model a copy to outside the array"
            raise DesignError(message, location, kind="unmodelled")
        end = table + 4 * length
        if end > len(self.body):
            message = f"this copies {length} words, and the page ends after "
            raise DesignError(
                f"{message}{(len(self.body) - table) // 4}", location, kind="out-of-bounds"
            )
        words = struct.unpack_from(f"<{length}I", self.body, table)
        self.bus.write(BlockWrite(address, words), location)
        for pointer, argument in self.buffers.items():
            if table <= pointer and pointer + pages.ADDRESS_BYTES <= end:
                offset = pages.shim_address(self.target, self.body, pointer)
                self.bus.write(
                    AddressPatch(address + pointer - table + 4, argument, offset), location
                )
