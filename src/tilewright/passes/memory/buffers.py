"""`--aie-assign-buffer-addresses`."""

from __future__ import annotations

from collections import defaultdict

from tilewright.diagnostics import DesignError, InputError
from tilewright.ir import error, note
from tilewright.ir.builder import Symbols, ancestor, children, descendants
from tilewright.ir.dialects import aie
from tilewright.ir.types import byte_size
from tilewright.passes.memory.plan import Memory, Request, lay_out, layout_faults
from tilewright.target import Arch, Device, Tile, TileKind

_SCHEMES = {"": (True, False), "bank-aware": (True,), "basic-sequential": (False,)}


def assign_buffer_addresses(device: aie.DeviceOp, *, alloc_scheme: str = "") -> None:
    """Gives each buffer an address: spread over the banks if they fit so, and else packed."""
    if alloc_scheme not in _SCHEMES:
        raise InputError(f"alloc-scheme is '{alloc_scheme}', not bank-aware or basic-sequential")
    symbols = Symbols(device)
    by_tile: dict[Tile, list[aie.BufferOp]] = defaultdict(list)
    unnamed = 0
    for buffer in descendants(device, aie.BufferOp):
        if ancestor(buffer, aie.CoreOp):
            raise error(buffer, "a buffer must be declared in the device, not in a core")
        if buffer.sym_name is None:
            buffer.sym_name = symbols.fresh(f"_anonymous{unnamed}", buffer)
            unnamed += 1
        by_tile[buffer.position].append(buffer)
    stacks = {core.position: core.stack_bytes for core in children(device, aie.CoreOp)}
    for tile, buffers in by_tile.items():
        limits = device.target.limits(tile)
        memory = Memory(limits.memory_size, limits.banks, stacks.get(tile, 0))
        scheme = aie.tile_op(buffers[0].tile).allocation_scheme or alloc_scheme
        if scheme not in _SCHEMES:
            raise error(aie.tile_op(buffers[0].tile), f"there is no allocation scheme '{scheme}'")
        _assign_tile(device.target, memory, buffers, _SCHEMES[scheme])


def _request(target: Device, memory: Memory, buffer: aie.BufferOp) -> Request:
    """Vector accesses ignore the low bits of an address, so a core's buffers suit the widest."""
    alignment, size = 4, byte_size(buffer.result.type)
    # Earlier releases of AMD's allocator gave an address and a bank, and packed small buffers.
    is_packed = None not in (buffer.address, buffer.mem_bank) and 8 * size < target.load_store_bits
    if buffer.aligned and not is_packed and target.kind(buffer.position) is TileKind.CORE:
        widest = target.arch is Arch.AIE2P and buffer.address is None and size >= 64
        alignment = 64 if widest else target.load_store_bits // 8
    if buffer.mem_bank is not None and not 0 <= buffer.mem_bank < memory.banks:
        raise error(buffer, f"mem_bank is {buffer.mem_bank}, but the tile has {memory.banks} banks")
    return Request(size, alignment, buffer.address, buffer.mem_bank)


def _assign_tile(
    target: Device, memory: Memory, buffers: list[aie.BufferOp], attempts: tuple[bool, ...]
) -> None:
    requests = [_request(target, memory, buffer) for buffer in buffers]
    for by_bank in attempts:
        addresses = lay_out(memory, requests, by_bank=by_bank)
        if (fault := next(layout_faults(memory, requests, addresses), None)) is None:
            break
    else:
        assert fault is not None
        raise _does_not_fit(memory, buffers, addresses, *fault)
    for buffer, address in zip(buffers, addresses, strict=True):
        buffer.address = address
        if by_bank:
            buffer.mem_bank = address // memory.bank_size


def _does_not_fit(
    memory: Memory, buffers: list[aie.BufferOp], addresses: list[int], culprit: int, reason: str
) -> DesignError:
    buffer = buffers[culprit]
    if buffer.address is not None or buffer.mem_bank is not None:
        return error(buffer, f"the buffer '{buffer.sym_name}' on tile {buffer.position} {reason}")
    sizes = [byte_size(op.result.type) for op in buffers]
    rows = [note(buffer, f"{0:#07x} {memory.stack:7} bytes  the stack")] if memory.stack else []
    for address, size, op in sorted(
        zip(addresses, sizes, buffers, strict=True), key=lambda r: r[0]
    ):
        rows.append(note(op, f"{address:#07x} {size:7} bytes  {op.sym_name}"))
    return error(
        aie.tile_op(buffer.tile),
        f"the buffers of tile {buffer.position} do not fit: they need "
        f"{sum(sizes) + memory.stack} bytes, and it has {memory.size}",
        *(
            row if row.message.endswith(f"  {buffer.sym_name}") else type(row)(row.message)
            for row in rows
        ),
        help="make the objects smaller or the FIFOs shallower, or move a buffer to another tile",
    )
