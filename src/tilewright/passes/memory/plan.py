"""Laying out one tile's memory.

Accesses to different banks do not wait for each other, so buffers go round the banks in turn,
largest first. Where that wastes too much, they are packed from the bottom instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilewright.frozen import frozen


@frozen
class Request:
    size: int
    alignment: int = 4
    address: int | None = None
    bank: int | None = None


@frozen
class Memory:
    size: int
    banks: int
    stack: int = 0

    @property
    def bank_size(self) -> int:
        return self.size // self.banks


class _Gaps:
    """The free stretches of a memory, in order. The last one runs past its end."""

    def __init__(self, memory: Memory) -> None:
        self.gaps = [(memory.stack, 1 << 62)]

    def take(self, start: int, size: int) -> None:
        pieces = (
            piece for a, b in self.gaps for piece in ((a, min(b, start)), (max(a, start + size), b))
        )
        self.gaps = [(a, b) for a, b in pieces if a < b] if size else self.gaps

    def first_fit(self, request: Request, low: int = 0, high: int = 1 << 62) -> int | None:
        for start, stop in self.gaps:
            address = -(-max(start, low) // request.alignment) * request.alignment
            if address + request.size <= min(stop, high):
                return address
        return None


def lay_out(memory: Memory, requests: Sequence[Request], *, by_bank: bool) -> list[int]:
    """An address for each request. What does not fit gets one beyond the memory's end."""
    gaps = _Gaps(memory)
    addresses = {
        n: request.address for n, request in enumerate(requests) if request.address is not None
    }
    for number, address in addresses.items():
        gaps.take(address, requests[number].size)
    free = [number for number in range(len(requests)) if number not in addresses]
    turn = 0
    for number in sorted(free, key=lambda n: (requests[n].bank is None, -requests[n].size)):
        request = requests[number]
        banks = [(turn + step) % memory.banks for step in range(memory.banks)] if by_bank else []
        spans = [(bank * memory.bank_size, (bank + 1) * memory.bank_size) for bank in banks]
        spans.append((0, 1 << 62))
        if request.bank is not None:
            low = request.bank * memory.bank_size
            spans = [(low, low + memory.bank_size), (memory.size, 1 << 62)]
        fits = (gaps.first_fit(request, *span) for span in spans)
        address = addresses[number] = next(fit for fit in fits if fit is not None)
        gaps.take(address, request.size)
        if request.bank is None:
            turn = (address + max(request.size, 1) - 1) // memory.bank_size + 1
    return [addresses[number] for number in range(len(requests))]


def layout_faults(
    memory: Memory, requests: Sequence[Request], addresses: Sequence[int]
) -> Iterator[tuple[int, str]]:
    """The independent check of a layout: each buffer that is misplaced, with the reason.

    It is right if every buffer is aligned, where it was asked to be, above the stack, inside
    the memory, and, in address order, starts at or after the end of every earlier one.
    """
    reached = memory.stack
    for number in sorted(range(len(requests)), key=lambda n: addresses[n]):
        request, address = requests[number], addresses[number]
        if address % request.alignment:
            yield number, f"is not at a multiple of {request.alignment} bytes"
        if request.address not in (None, address):
            yield number, f"is not at its given address {request.address:#x}"
        if request.bank not in (None, address // memory.bank_size):
            yield number, f"does not fit in bank {request.bank}"
        elif address + request.size > memory.size:
            yield number, f"ends {address + request.size - memory.size} bytes beyond the memory"
        if address < reached and request.size:
            yield number, f"overlaps {'the stack' if address < memory.stack else 'another buffer'}"
        reached = max(reached, address + request.size)
