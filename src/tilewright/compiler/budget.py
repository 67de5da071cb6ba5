"""What a laid-out design takes of each tile, beside what the tile has."""

from __future__ import annotations

from collections import Counter, defaultdict

from tilewright.ir.builder import children, descendants
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.types import byte_size
from tilewright.passes.objectfifo.plan import channels_in_use
from tilewright.target import Direction, Tile, TileWriter
from tilewright.target.registers import DESCRIPTOR_STRIDE

_COLUMNS = ("memory", "S2MM", "MM2S", "locks", "descriptors")


def budget(device: aie.DeviceOp) -> dict[Tile, dict[str, tuple[int, int]]]:
    """For each tile in use, (taken, available) of each resource. Memory includes the stack."""
    used: dict[Tile, Counter[str]] = defaultdict(Counter)
    for core in children(device, aie.CoreOp):
        used[core.position]["memory"] += core.stack_bytes
    for buffer in descendants(device, aie.BufferOp):
        used[buffer.position]["memory"] += byte_size(buffer.result.type)
    for lock in descendants(device, aie.LockOp):
        used[lock.position]["locks"] += 1
    for tile, direction, _ in channels_in_use(device):
        used[tile][Direction(direction).name] += 1
    for tile, ids in _descriptor_ids(device).items():
        used[tile]["descriptors"] = len(ids)
    rows = {}
    for tile in sorted(used):
        limits = device.target.limits(tile)
        room = (
            limits.memory_size,
            limits.channels,
            limits.channels,
            limits.locks,
            limits.descriptors,
        )
        rows[tile] = {name: (used[tile][name], n) for name, n in zip(_COLUMNS, room, strict=True)}
    return rows


def _descriptor_ids(device: aie.DeviceOp) -> dict[Tile, set[int]]:
    """Those of the tiles' own programs, and those that a lowered sequence writes."""
    ids: dict[Tile, set[int]] = defaultdict(set)
    for program in children(device, aie.TileDMA):
        ids[program.position].update(bd.bd_id or 0 for bd in descendants(program, aie.DMABDOp))
    for write in descendants(device, aiex.NpuBlockWriteOp):
        tile, _ = device.target.split_address(write.address)
        if device.target.contains(tile):
            first = TileWriter(device.target, tile).descriptor_address(0)
            number, within = divmod(write.address - first, DESCRIPTOR_STRIDE)
            if not within and 0 <= number < device.target.limits(tile).descriptors:
                ids[tile].add(number)
    return ids


def budget_table(rows: dict[Tile, dict[str, tuple[int, int]]]) -> str:
    lines = [f"{'tile':<8}" + "".join(f"{name:>16}" for name in _COLUMNS)]
    for tile, row in rows.items():
        cells = (f"{taken}/{room}" if room else "-" for taken, room in row.values())
        lines.append(f"{tile!s:<8}" + "".join(f"{cell:>16}" for cell in cells))
    return "\n".join(lines)
