"""Where a kernel's tensors lie in the host's memory, and which of them an address means."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewright.diagnostics import DesignError
from tilewright.triton.ttir import Op

Array = np.ndarray[Any, Any]
CASTS = {"tt.int_to_ptr", "tt.ptr_to_int"}


class Placement(NamedTuple):
    """Where a tensor lies. Tensors whose storage overlaps in the host's memory share a region."""

    name: str
    region: int
    start: int  # Bytes from the start of the region to the tensor's element 0.
    size: int  # Of an element.
    extent: range  # The bytes of the region that are its storage.
    content: bytes | memoryview = b""  # Those bytes, if addresses may be computed from them.

    @property
    def storage(self) -> range:
        """The elements that lie in its storage. For a view they may start below 0."""
        start, size, extent = self.start, self.size, self.extent
        return range(-((start - extent.start) // size), (extent.stop - start) // size)

    def holds(self, offsets: Array) -> Array:
        storage = self.storage
        return (offsets >= storage.start) & (offsets < storage.stop)

    def integers(self, offsets: Array) -> Array:
        storage = self.storage
        first = self.start + storage.start * self.size - self.extent.start
        elements = np.frombuffer(self.content, f"i{self.size}", len(storage), first)
        return np.asarray(elements[offsets - storage.start])

    def overrun(self, op: Op, element: int) -> DesignError:
        if not self.name:
            return op.refusal(
                f"the address {element * self.size % 2**64:#x} lies in no tensor",
                help="keep a PyTorch tensor alive until the launch, and pass a NumPy array to it",
            )
        verb, noun = ("loads", "load") if op.name == "tt.load" else ("stores to", "store")
        return op.refusal(
            f"this {verb} element {element} of '{self.name}', whose storage holds "
            + (f"elements {self.storage[0]} to {self.storage[-1]}" if self.storage else "nothing"),
            help=f"give the {noun} a mask",
        )


class AddressSpace:
    """The tensors that a pointer made from an integer may lead to. The first that fits is taken."""

    def __init__(self, tensors: Iterable[Placement], regions: Sequence[Array]) -> None:
        """The last region is empty, and stands at address 0."""
        self._tensors, self._regions = [*tensors], regions
        self.bases = [region.ctypes.data for region in regions[:-1]] + [0]
        ends = [
            (self.bases[tensor.region] + tensor.extent.start, len(tensor.extent))
            for tensor in self._tensors
        ]
        self._starts, self._sizes = np.array(ends, np.int64).reshape(-1, 2).T

    def tensor_at(self, addresses: Array) -> Placement:
        """The tensor that holds the first of the addresses which any holds, or one with no name."""
        for address in addresses.flat:
            distances = address - self._starts
            for number in np.flatnonzero((distances >= 0) & (distances < self._sizes)):
                tensor = self._tensors[number]
                content = self._regions[tensor.region][tensor.extent.start : tensor.extent.stop]
                return tensor._replace(content=content.data)
        return Placement("", len(self._regions) - 1, 0, 1, range(0))
