"""Builders for what a device holds: tiles, cores, buffers, locks, kernels and routes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from aie._errors import misuse
from aie.dialects import _aie_ops_gen as ops
from aie.dialects._aie_enum_gen import AIETileType, WireBundle
from aie.dialects._aiex_ops_gen import NpuWriteRTPOp
from aie.dialects._target_model import TargetModel
from aie.dialects.func import FuncOp
from aie.extras.meta import region_op
from aie.helpers.util import mlir_type, single_elem_or_list_to_list
from aie.ir import DenseElementsAttr, InsertionPoint, Operation
from aie.ir._graph import as_value, enclosing_ops
from aie.ir._values import INDEX


def tile_type_of(tile_value: Any) -> AIETileType:
    op = as_value(tile_value).owner
    if op.name == "aie.logical_tile":
        return AIETileType(op.tile_type)
    return TargetModel(op.parent.device).get_tile_type(op.col, op.row)


class _TileQueries:
    def is_core_tile(self) -> bool:
        return tile_type_of(self) is AIETileType.CoreTile

    def is_mem_tile(self) -> bool:
        return tile_type_of(self) is AIETileType.MemTile

    def is_shim_noc_tile(self) -> bool:
        return tile_type_of(self) is AIETileType.ShimNOCTile

    def is_shim_pl_tile(self) -> bool:
        return tile_type_of(self) is AIETileType.ShimPLTile

    def is_shim_tile(self) -> bool:
        return self.is_shim_noc_tile() or self.is_shim_pl_tile()


class logical_tile(ops.LogicalTileOp, _TileQueries):  # type: ignore[misc]
    """A tile of some type, which the compiler places."""


class tile(ops.TileOp, _TileQueries):  # type: ignore[misc]
    """The tile at a column and a row."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tile) and (self.col, self.row) == (other.col, other.row)

    def __lt__(self, other: tile) -> bool:
        return (self.col, self.row) < (other.col, other.row)

    def __hash__(self) -> int:
        return hash((self.col, self.row))

    def __str__(self) -> str:
        return f"tile(col={self.col}, row={self.row})"


Core = partial(ops.CoreOp, INDEX)
core = region_op(Core, ops.EndOp)
device = region_op(ops.DeviceOp)
switchbox = region_op(partial(ops.SwitchboxOp, INDEX))
shim_mux = region_op(partial(ops.ShimMuxOp, INDEX))
packet_rules = region_op(ops.PacketRulesOp)


def npu_write_rtp(buffer: Any, index: int, value: Any, **place: Any) -> Any:
    """Sets one word of a named buffer from the runtime sequence."""
    name = buffer if isinstance(buffer, str) else as_value(buffer).owner.sym_name
    if name is None:
        raise misuse("the runtime sequence can only write to a buffer that has a name")
    return NpuWriteRTPOp(name, index, value, **place)


class buffer(ops.BufferOp):  # type: ignore[misc]
    """Memory on a tile. Assigning to an element in the runtime sequence makes the host write it."""

    def __init__(
        self,
        tile: Any,
        datatype: Any,
        name: str | None = None,
        address: int | None = None,
        initial_value: Any = None,
        use_write_rtp: bool = False,
        **more: Any,
    ) -> None:
        self.type, self.use_write_rtp = mlir_type(datatype), use_write_rtp
        contents = None if initial_value is None else DenseElementsAttr(initial_value, self.type)
        if cores := [op for op in enclosing_ops() if op.name == "aie.core"]:
            more.setdefault("ip", InsertionPoint(cores[0]))  # Memory belongs to the device.
        super().__init__(self.type, tile, name, address, contents, **more)
        self.shape, self.dtype = self.result.shape, self.result.dtype

    def get_name(self) -> Any:
        return self.sym_name

    def __getitem__(self, key: Any) -> Any:
        return self.result[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if not any(op.name == "aie.runtime_sequence" for op in enclosing_ops()):
            self.result[key] = value
            return
        position = single_elem_or_list_to_list(key)
        inside = [0 <= int(n) < extent for n, extent in zip(position, self.shape, strict=False)]
        if len(position) != len(self.shape) or not all(inside):
            raise misuse(f"{position} is not the position of an element of {self.type}")
        strides, _ = self.type.get_strides_and_offset()
        npu_write_rtp(self, sum(int(n) * s for n, s in zip(position, strides, strict=True)), value)


def external_buffer(datatype: Any, name: str | None = None, *args: Any, **more: Any) -> Any:
    return ops.ExternalBufferOp(mlir_type(datatype), name, *args, **more).result


def lock(tile: Any, *, lock_id: int | None = None, sym_name: str | None = None, **more: Any) -> Any:
    return ops.LockOp(tile, lock_id, sym_name=sym_name or None, **more).result


class external_func(FuncOp):
    """A kernel in the object file `link_with`."""

    def __init__(
        self,
        name: str,
        inputs: Sequence[Any],
        outputs: Sequence[Any] | None = None,
        visibility: str = "private",
        link_with: str | None = None,
        link_with_mode: str | None = None,
    ) -> None:
        if link_with_mode not in (None, "merge"):
            raise misuse(f"link_with_mode is {link_with_mode!r}, but can only be 'merge'")
        if link_with_mode and not link_with:
            raise misuse("link_with_mode requires link_with, the file to merge")
        signature = map(mlir_type, inputs), map(mlir_type, outputs or ())
        super().__init__(name, signature, visibility=visibility)
        linking = {"link_with": link_with, "link_with_mode": link_with_mode}
        self.attributes.update((key, str(value)) for key, value in linking.items() if value)


def flow(
    source: Any,
    source_bundle: WireBundle | None = None,
    source_channel: int | None = None,
    dest: Any = None,
    dest_bundle: WireBundle | None = None,
    dest_channel: int | None = None,
) -> Any:
    """A stream between two ports, each DMA channel 0 unless given."""
    start, end = (WireBundle.DMA if b is None else b for b in (source_bundle, dest_bundle))
    return ops.FlowOp(source, start, source_channel or 0, dest, end, dest_channel or 0)


def _several_ends(
    dests: Mapping[str, Any] | Sequence[Mapping[str, Any]], keep_pkt_header: bool | None = None
) -> tuple[Any, bool | None]:
    return dests, keep_pkt_header


def _one_end(
    dest: Any, dest_port: WireBundle, dest_channel: int, keep_pkt_header: bool | None = None
) -> tuple[Any, bool | None]:
    return {"dest": dest, "port": dest_port, "channel": dest_channel}, keep_pkt_header


def packetflow(
    pkt_id: int,
    source: Any,
    source_port: WireBundle,
    source_channel: int,
    *args: Any,
    **named: Any,
) -> Operation:
    """A route for the packets with one id. Each of `dests` has `dest`, `port` and `channel`.

    mlir-aie 1.0 takes one destination, as `dest`, `dest_port` and `dest_channel`.
    """
    is_older = len(args) > 2 or "dest_channel" in named
    dests, keep_pkt_header = (_one_end if is_older else _several_ends)(*args, **named)
    op: Operation = ops.PacketFlowOp(pkt_id, keep_pkt_header)
    with InsertionPoint(op.body.blocks.append()):
        ops.PacketSourceOp(source, source_port, source_channel)
        for end in single_elem_or_list_to_list(dests):
            ops.PacketDestOp(end["dest"], end["port"], end["channel"])
    return op
