import random

import pytest

from tests.support.compiler import design, lowered, ops, refusal
from tilewright import ir
from tilewright.ir.dialects import aie
from tilewright.passes import Pass
from tilewright.passes.routing.follow import routing_faults, wanted_flows
from tilewright.target import device_named

ROUTE = "aie-create-pathfinder-flows"


def random_flows(chance, device, count):
    """Circuits, broadcasts and packet flows between DMA channels, no channel serving two kinds."""
    target = device_named(device)
    tiles = "".join(f"%t{c}_{r} = aie.tile({c}, {r})\n" for c, r in target.tiles())
    ports = [f"%t{c}_{r}, DMA : {n}" for c, r in target.tiles() for n in range(2)]
    sources, dests = chance.sample(ports, len(ports)), chance.sample(ports, len(ports))
    packet_sources, packet_dests = (
        [sources.pop() for _ in range(4)],
        [dests.pop() for _ in range(4)],
    )
    lines = []
    for _ in range(count):
        source = sources.pop()
        lines += [f"aie.flow({source}, {dests.pop()})" for _ in range(chance.choice([1, 1, 2]))]
    for packet_id in chance.sample(range(32), 6):
        ends = [
            f"aie.packet_source<{p}>" for p in chance.sample(packet_sources, chance.choice([1, 2]))
        ]
        ends += [
            f"aie.packet_dest<{p}>" for p in chance.sample(packet_dests, chance.choice([1, 2]))
        ]
        lines.append(f"aie.packet_flow({packet_id}) {{ {' '.join(ends)} }}")
    return design("\n".join(lines), device, tiles)


def routed(text):
    device = lowered(text)
    wanted = wanted_flows(device)
    Pass(ROUTE).run(device)
    ir.verify(device)
    return wanted, device


@pytest.mark.parametrize("seed", range(8))
def test_each_stream_reaches_just_its_destinations(seed):
    device, count = [("npu1", 16), ("npu2", 30)][seed % 2]
    wanted, result = routed(random_flows(random.Random(seed), device, count))
    assert not ops(result, aie.FlowOp)
    assert list(routing_faults(wanted, result)) == []


def test_the_checker_notices_a_wrong_connection():
    wanted, result = routed(design("aie.flow(%a, DMA : 0, %far, DMA : 0)"))
    next(op for op in ops(result, aie.ConnectOp) if op.dest_bundle == "DMA").dest_channel = 1
    assert len(list(routing_faults(wanted, result))) == 1


def test_streams_go_round_a_full_column():
    """Only four wires lead south from a tile, so two of six streams must use the next column."""
    tiles = "%m = aie.tile(0, 1)\n" + "".join(f"%c{r} = aie.tile(0, {r})\n" for r in (3, 4, 5))
    flows = [f"aie.flow(%c{3 + n // 2}, DMA : {n % 2}, %m, DMA : {n})" for n in range(6)]
    wanted, result = routed(design("\n".join(flows), "npu1", tiles))
    assert list(routing_faults(wanted, result)) == []
    assert any(switch.position.column for switch in ops(result, aie.SwitchboxOp))
    message, _, hint = refusal(design("\n".join(flows), "npu1_1col", tiles), routed)
    assert "cannot all be routed" in message
    assert "more columns" in hint


def test_routes_avoid_what_is_set_by_hand():
    by_hand = "aie.switchbox(%a) {" + " ".join(
        f"aie.connect<DMA : 1, North : {n}>" for n in range(6)
    )
    wanted, result = routed(design(by_hand + "}\naie.flow(%a, DMA : 0, %b, DMA : 0)"))
    assert list(routing_faults(wanted, result)) == []


def test_two_circuits_cannot_end_on_one_port():
    flows = "aie.flow(%a, DMA : 0, %far, DMA : 0)\naie.flow(%b, DMA : 0, %far, DMA : 0)"
    message, line, hint = refusal(design(flows), routed)
    assert (message, hint) == ("two circuits end at DMA:0 of tile (2, 4)", "use packet flows")
    assert "%b" in line


def test_finding_flows_undoes_routing():
    text = design("aie.flow(%shim, DMA : 1, %far, DMA : 0)\naie.flow(%a, DMA : 0, %shim, DMA : 0)")
    assert wanted_flows(lowered(text, ROUTE, "aie-find-flows")) == wanted_flows(lowered(text))
