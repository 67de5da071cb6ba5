"""The control overlay: packet routes for completion tokens, and for control packets."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from tilewright.diagnostics import InputError
from tilewright.ir import error
from tilewright.ir.builder import Builder, Symbols, body_of, children
from tilewright.ir.codecs import BOOL
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import PACKET, Packet
from tilewright.passes.tiles import Tiles
from tilewright.target import Arch, Bundle, Device, Direction, Tile

OVERLAY_DEVICE = "ctrl_pkt_overlay"
_CONTROLLER_ID = "controller_id"
Endpoint = tuple[SSAValue, Bundle, int]


def controller_of(tile: aie.TileOp) -> Packet | None:
    attr = tile.attributes.get(_CONTROLLER_ID)
    try:
        return None if attr is None else Packet(*PACKET.decode(attr))
    except ValueError as wanted:
        raise error(tile, f"'{_CONTROLLER_ID}' must be {wanted}") from None


def name_controller(tile: aie.TileOp, per_column: bool = True) -> None:
    try:
        packet_id = aie.target_of(tile).controller_id(tile.position, per_column=per_column)
    except ValueError as failure:
        raise error(tile, str(failure)) from None
    tile.attributes.setdefault(_CONTROLLER_ID, PACKET.encode(Packet(0, packet_id)))


def assign_controller_ids(device: aie.DeviceOp, *, column_wise_unique_ids: bool = True) -> None:
    """Gives each tile the packet id of its control port."""
    for tile in children(device, aie.TileOp) if device.target.arch is not Arch.AIE1 else ():
        name_controller(tile, column_wise_unique_ids)


def control_channel(target: Device, tile: Tile) -> tuple[str, int]:
    """The shim channel that carries a tile's control packets: one for each half of a column."""
    channel = min(1, tile.row // (target.rows // 2))
    return f"ctrlpkt_col{tile.column}_mm2s_chan{channel}", channel


def generate_overlay(
    module: ModuleOp,
    *,
    route_shim_to_tct: str = "shim-only",
    route_shim_to_tile_ctrl: bool = False,
    emit_standalone_overlay: bool = False,
) -> None:
    """Adds the packet flows that tokens, and optionally control packets, travel on."""
    if route_shim_to_tct not in ("shim-only", "all-tiles", "disable"):
        raise InputError("route-shim-to-tct must be shim-only, all-tiles or disable")
    devices = []
    for device in children(module, aie.DeviceOp):
        wanted = device.attributes.get("needs_ctrl_pkt_overlay") != BOOL.encode(False)
        if device.sym_name != OVERLAY_DEVICE and device.target.arch is not Arch.AIE1:
            devices += [device] if wanted else []
            if emit_standalone_overlay:
                device.attributes["has_ctrl_pkt_overlay"] = BOOL.encode(wanted)
    if emit_standalone_overlay and devices:
        devices.append(_standalone_overlay(module, devices))
    for device in devices:
        overlay = _Overlay(device)
        if route_shim_to_tct != "disable":
            overlay.route_tokens(shims_only=route_shim_to_tct == "shim-only")
        if route_shim_to_tile_ctrl:
            overlay.route_control()


def _standalone_overlay(module: ModuleOp, devices: list[aie.DeviceOp]) -> aie.DeviceOp:
    """A device of the overlay alone. All devices get the same tiles, and so the same overlay."""
    for device in devices:
        if device.device != devices[0].device:
            raise error(device, f"one overlay cannot serve {devices[0].device} and {device.device}")
    if OVERLAY_DEVICE in Symbols(module).by_name:
        raise error(module, f"the name '{OVERLAY_DEVICE}' is taken")
    overlay = Builder.at_end(module.body.block, devices[0])(
        aie.DeviceOp(devices[0].device, OVERLAY_DEVICE)
    )
    overlay.attributes["has_ctrl_pkt_overlay"] = BOOL.encode(True)
    models = {tile.position: tile for d in reversed(devices) for tile in children(d, aie.TileOp)}
    for device in (*devices, overlay):
        present, at = Tiles(device).ops, Builder.at_start(body_of(device), device)
        for position in sorted(models.keys() - present.keys()):
            at.place(models[position].clone())
    return overlay


class _Overlay:
    def __init__(self, device: aie.DeviceOp) -> None:
        self.device, self.target, self.tiles = device, device.target, Tiles(device)
        self.declared = sorted(self.tiles.ops)
        self.at = Builder.at_end(body_of(device), device)

    def _flow(self, tile: Tile, source: Endpoint, dest: Endpoint) -> None:
        controller = controller_of(self.tiles.op(tile))
        packet_id = controller.pkt_id if controller else self.target.controller_id(tile)
        flow = self.at(aie.PacketFlowOp(packet_id, keep_pkt_header=True, priority_route=True))
        ports = Builder.at_end(flow.body.block, self.device)
        ports(aie.PacketSourceOp(*source))
        ports(aie.PacketDestOp(*dest))

    def route_tokens(self, *, shims_only: bool) -> None:
        sending = {
            source.position
            for flow in children(self.device, aie.PacketFlowOp)
            for source in children(flow, aie.PacketSourceOp)
            if source.bundle is Bundle.CONTROL and source.position.row == 0
        }
        sending |= {  # A design that has been routed before has its switches set instead.
            switch.position
            for switch in children(self.device, aie.SwitchboxOp)
            for rules in children(switch, aie.PacketRulesOp)
            if rules.source_bundle is Bundle.CONTROL and switch.position.row == 0
        }
        for tile in self.declared:
            shim = self.tiles[Tile(tile.column, 0)]
            if not (shims_only and tile.row) and tile not in sending:
                self._flow(tile, (self.tiles[tile], Bundle.CONTROL, 0), (shim, Bundle.SOUTH, 0))

    def route_control(self) -> None:
        symbols = Symbols(self.device)
        circuits = {
            (aie.position_of(flow.source), flow.source_channel)
            for flow in children(self.device, aie.FlowOp)
            if flow.source_bundle is Bundle.DMA
        }
        columns = [tile.column for tile in self.declared]
        for column in range(min(columns, default=0), max(columns, default=-1) + 1):
            own = [tile for tile in self.declared if tile.column == column]
            shim = Tile(column, 0)
            for row in range(max(tile.row for tile in own or self.declared) + 1):
                tile = Tile(column, row)
                name, channel = control_channel(self.target, tile)
                if (shim, channel) in circuits:
                    message = f"a circuit has MM2S {channel} of {shim}, which control packets need"
                    raise error(
                        self.device, message, help="send that data as packets, or from another shim"
                    )
                source = self.tiles[shim], Bundle.DMA, channel
                self._flow(tile, source, (self.tiles[tile], Bundle.CONTROL, 0))
                if name not in symbols.by_name:
                    allocation = aie.ShimDMAAllocationOp(name, source[0], Direction.MM2S, channel)
                    symbols.by_name[name] = self.at(allocation)
