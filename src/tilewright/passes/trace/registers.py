"""A trace's settings as register fields, then as whole registers, then as writes in a sequence."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.ir import Operation

from tilewright.ir import error, note
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, erase
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.aie.trace import COMBO_LOGICS, PACKET_TYPES, TRACE_MODES
from tilewright.ir.trace_units import event_number, module_of, packet_type_of
from tilewright.target import Bundle, Direction, Port, Register, register_named

Setting = tuple[str, str, int | str, str]
"""A register, one of its fields, the value, and what it is for."""


def broadcast_event(module: str, channel: int) -> str:
    return f"BROADCAST_{'A_' * (module == 'shim')}{channel}"


def lower_traces(device: aie.DeviceOp) -> None:
    """Replaces each `aie.trace` by the register fields that it sets."""
    names = {}
    for trace in children(device, aie.TraceOp):
        names[trace.sym_name] = f"{trace.sym_name}_config"
        config = aie.TraceConfigOp(trace.tile, names[trace.sym_name], packet_type_of(trace))
        Builder.after(trace)(config)
        for op, (register, field, value, comment) in _settings(trace):
            Builder.at_end(body_of(config), op)(
                aie.TraceRegOp(register, field, value, comment=comment)
            )
        erase(trace)
    for start in descendants(device, aie.TraceStartConfigOp):
        start.trace_config = names.get(start.trace_config, start.trace_config)


def _settings(trace: aie.TraceOp) -> Iterator[tuple[Operation, Setting]]:
    """Derived events come before the controls, and the events to record last."""
    module = module_of(trace)
    controls = aie.TraceTrigger | aie.TraceModeOp | aie.TracePacketOp
    for kinds in (aie.TraceComboEventOp, aie.TraceEdgeEventOp, controls, aie.TracePortOp):
        for op in children(trace, Operation):
            if isinstance(op, kinds):
                yield from ((op, setting) for setting in _settings_of(op, module))
    for slot, op in enumerate(children(trace, aie.TraceEventOp)):
        name = op.event.rpartition("::")[2]
        yield (
            op,
            (f"Trace_Event{slot // 4}", f"Trace_Event{slot}", _checked(op, op.event, module), name),
        )


def _checked(op: Operation, event: str, module: str) -> str:
    event_number(op, event, module)
    return event


def _combination(op: aie.TraceComboEventOp, module: str) -> Iterator[Setting]:
    """The third combination is always of the first two, so it has no inputs to set."""
    name, events = f"combo{op.slot}", (op.eventA, op.eventB)
    for letter, role, event in zip("ABCD"[2 * op.slot :], "AB", events, strict=False):
        source = _checked(op, event, module)
        yield "Combo_event_inputs", f"event{letter}", source, f"{name} event{role}"
    yield "Combo_event_control", name, COMBO_LOGICS.index(op.logic), f"{name} logic"


def _edge(op: aie.TraceEdgeEventOp, module: str) -> Iterator[Setting]:
    register, slot = "Edge_Detection_event_control", op.slot
    source = _checked(op, op.event, module)
    yield register, f"Edge_Detection_Event_{slot}", source, f"edge{slot} source"
    for edge in ("Rising", "Falling"):
        field, wanted = (
            f"Edge_Detection_{slot}_Trigger_{edge}",
            op.trigger in (edge.upper(), "BOTH"),
        )
        yield register, field, int(wanted), f"edge{slot} {edge.lower()}"


def _settings_of(op: Operation, module: str) -> Iterator[Setting]:
    match op:
        case aie.TraceComboEventOp():
            yield from _combination(op, module)
        case aie.TraceEdgeEventOp():
            yield from _edge(op, module)
        case aie.TraceTrigger():
            which = "Start" if isinstance(op, aie.TraceStartEventOp) else "Stop"
            number = event_number(
                op, op.event or broadcast_event(module, op.broadcast or 0), module
            )
            yield "Trace_Control0", f"Trace_{which}_Event", number, f"{which.lower()} event"
        case aie.TraceModeOp() if module == "core":
            yield "Trace_Control0", "Mode", TRACE_MODES.index(op.mode), "trace mode"
        case aie.TracePacketOp():
            if op.id is None:
                raise error(
                    op, "this trace has no packet id yet", help="run --aie-insert-trace-flows"
                )
            yield "Trace_Control1", "ID", op.id, "packet ID"
            yield "Trace_Control1", "Packet_Type", PACKET_TYPES.index(op.type), "packet type"
        case aie.TracePortOp(slot=slot):
            register = f"Stream_Switch_Event_Port_Selection_{slot // 4}"
            yield register, f"Port_{slot}_ID", f"{op.port}:{op.channel}", f"port {slot} ID"
            is_output = int(op.direction is Direction.S2MM)
            yield register, f"Port_{slot}_Master_Slave", is_output, f"port {slot} master/slave"


def _register(op: aie.TraceRegOp, config: aie.TraceConfigOp) -> Register:
    """A core tile's switch belongs to its core module, also for the memory's trace unit."""
    kind = aie.tile_op(config.tile).kind
    found = register_named(kind, op.reg_name, module_of(config)) or register_named(
        kind, op.reg_name
    )
    if found is None:
        raise error(op, f"a {kind} tile has no register '{op.reg_name}'")
    return found


def _field_value(op: aie.TraceRegOp, config: aie.TraceConfigOp) -> int:
    if isinstance(op.value, int):
        return op.value
    bundle, colon, channel = op.value.partition(":")
    if not channel.isdigit() or not colon:
        return event_number(op, op.value, module_of(config))
    side = (op.field or "").replace("_ID", "_Master_Slave")
    is_output = any(
        other.field == side and other.value for other in children(config, aie.TraceRegOp)
    )
    target, tile = aie.target_of(config), aie.position_of(config.tile)
    ports = target.dest_ports(tile) if is_output else target.source_ports(tile)
    port = next((Port(b, int(channel)) for b in Bundle if b.lower() == bundle.lower()), None)
    if port and port.bundle is Bundle.DMA and port.channel < target.limits(tile).channels:
        port = target.dma_port(tile, Direction(not is_output), port.channel)
    if port not in ports:
        raise error(op, f"the switch of tile {tile} has no port {op.value}")
    return ports.index(port)


def pack_writes(device: aie.DeviceOp) -> None:
    """Merges the fields of each register into one value and mask."""
    for config in children(device, aie.TraceConfigOp):
        ops = children(config, aie.TraceRegOp)
        merged: dict[str, aie.TraceRegOp] = {}
        for op, (value, mask) in [(op, _bits(op, config)) for op in ops]:
            first = merged.setdefault(op.reg_name, op)
            if first is not op:
                earlier, known = (int(first.value) & 0xFFFFFFFF, (first.mask or 0) & 0xFFFFFFFF)
                if known & mask:
                    raise error(op, f"these bits of '{op.reg_name}' are set twice")
                value, mask = value | earlier, mask | known
                first.comment = " + ".join(filter(None, (first.comment, op.comment))) or None
                erase(op)
            first.field, first.value, first.mask = None, value, mask


def _bits(op: aie.TraceRegOp, config: aie.TraceConfigOp) -> tuple[int, int]:
    value = _field_value(op, config)
    if op.field is None or op.mask is not None:
        return value & 0xFFFFFFFF, (-1 if op.mask is None else op.mask) & 0xFFFFFFFF
    fields = {name.lower(): field for name, field in _register(op, config).fields.items()}
    if (field := fields.get(op.field.lower())) is None:
        raise error(op, f"the register '{op.reg_name}' has no field '{op.field}'")
    try:
        return field.put(value), field.mask
    except ValueError as failure:
        raise error(op, str(failure)) from None


def inline_configs(device: aie.DeviceOp) -> None:
    """Replaces each start of a trace's settings by their register writes."""
    symbols = Symbols(device)
    for start in descendants(device, aie.TraceStartConfigOp):
        config = symbols.need(start, start.trace_config, aie.TraceConfigOp)
        for op in children(config, aie.TraceRegOp):
            if op.field is not None or not isinstance(op.value, int):
                raise error(
                    config,
                    "a setting of this trace is still a field",
                    note(start, "the trace starts here"),
                    help="run --aie-trace-pack-reg-writes first",
                )
            write = aiex.NpuWrite32Op(
                _register(op, config).offset, op.value, None, *aie.position_of(config.tile)
            )
            Builder.before(start, op)(write)
        erase(start)
