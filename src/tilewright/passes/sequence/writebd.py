"""`aiex.npu.writebd` holds a descriptor's fields as the registers store them; this converts."""

from __future__ import annotations

from tilewright.ir import error
from tilewright.ir.dialects import aiex
from tilewright.ir.fitting import Fields, Fitter
from tilewright.target import BufferDescriptor, Device, Tile, TileKind

_UPSIZING_CACHE = 2  # The AXI cache attribute that lets the NoC merge narrow accesses.
_SAME = {
    "buffer_length": "length",
    "buffer_offset": "address",
    "enable_packet": "packet_enable",
    "out_of_order_id": "out_of_order_id",
    "packet_id": "packet_id",
    "packet_type": "packet_type",
    "iteration_current": "iteration_current",
    "next_bd": "next_id",
    "use_next_bd": "use_next",
    "lock_rel_val": "release_value",
    "lock_rel_id": "release_id",
    "lock_acq_enable": "acquire_enable",
    "lock_acq_val": "acquire_value",
    "lock_acq_id": "acquire_id",
    **{f"d{n}_size": f"d{n}_wrap" for n in range(3)},
    **{f"d{n}_zero_{side}": f"d{n}_pad_{side}" for n in range(3) for side in ("before", "after")},
}
_MINUS_ONE = {
    "iteration_size": "iteration_wrap",
    "iteration_stride": "iteration_step",
    **{f"d{n}_stride": f"d{n}_step" for n in range(3)},
}


def writebd_op(tile: Tile, bd_id: int, fields: Fields, burst_length: int) -> aiex.NpuWriteBdOp:
    return aiex.NpuWriteBdOp(
        column=tile.column,
        row=tile.row,
        bd_id=bd_id,
        valid_bd=1,
        burst_length=burst_length,
        **{stored: fields.get(name, 0) for stored, name in _SAME.items()},
        **{stored: fields.get(name, 1) - 1 for stored, name in _MINUS_ONE.items()},
    )


def descriptor_words(op: aiex.NpuWriteBdOp, target: Device) -> tuple[int, ...]:
    tile = Tile(op.column, op.row)
    fields = {name: getattr(op, stored) for stored, name in _SAME.items()}
    fields |= {name: getattr(op, stored) + 1 for stored, name in _MINUS_ONE.items()}
    for name in ("length", "address"):
        fields[name] &= 0xFFFFFFFF
    for name in ("acquire_value", "release_value"):  # Seven bits, which may be given unsigned.
        fields[name] -= 128 * (64 <= fields[name] < 128)
    fields["d2_wrap"] = 0  # The op has three dimensions, and the last of them never wraps.
    if target.kind(tile) is TileKind.MEMORY:  # There the offset counts words; elsewhere bytes.
        fields["address"] *= 4
    elif tile.row:
        fields["address"] &= ~3
    if not tile.row:
        fields |= Fitter(op, target, tile, 32).burst(op.burst_length)
        fields["axi_cache"] = _UPSIZING_CACHE
    try:
        return BufferDescriptor(valid=op.valid_bd, **fields).encode(target.kind(tile))
    except (ValueError, KeyError) as failure:
        raise error(op, f"this descriptor does not fit tile {tile}: {failure}") from None
