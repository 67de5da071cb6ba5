import random

import pytest

from tests.support.compiler import design, fifo, lowered, ops, refusal
from tilewright.ir.dialects import aie
from tilewright.passes.placement.check import placement_faults
from tilewright.passes.placement.plan import Node, Problem, Stream, Touch, place
from tilewright.target import Tile, TileKind, device_named


def hidden_solution(chance, device):
    """A problem made from a random placement that solves it, most of which is then forgotten."""
    tiles = chance.sample(list(device.tiles(TileKind.CORE)), chance.randint(4, 12))
    for kind in (TileKind.MEMORY, TileKind.SHIM):
        tiles += chance.choices(list(device.tiles(kind)), k=4)
    nodes = [Node(device.kind(tile), *tile[: chance.choice([0, 0, 0, 0, 1, 2])]) for tile in tiles]
    problem = Problem(device, nodes)
    for _ in range(60):
        a, b = chance.sample(range(len(nodes)), 2)
        cores = nodes[a].kind is nodes[b].kind is TileKind.CORE
        constraints = problem.touches if cores and chance.random() < 0.3 else problem.streams
        touch = Touch(a, b, chance.random() < 0.5)
        constraints.append(
            touch if constraints is problem.touches else Stream(a, (b,), (True, True), cores)
        )
        if any(placement_faults(problem, tiles)):
            constraints.pop()
    return problem


@pytest.mark.parametrize("seed", range(30))
def test_a_problem_that_has_a_solution_gets_a_right_one(seed):
    problem = hidden_solution(random.Random(seed), device_named(["npu1", "npu2"][seed % 2]))
    assert list(placement_faults(problem, place(problem))) == []


def test_the_checker_notices_each_kind_of_fault():
    core = Node(TileKind.CORE)
    problem = Problem(device_named("npu1"), [core, core], [Stream(0, (1,))] * 3, [Touch(0, 1)])
    assert len(list(placement_faults(problem, [Tile(0, 2), Tile(3, 1)]))) == 3


def logical(kind, count):
    return "".join(f"%{kind[0]}{n} = aie.logical_tile<{kind}>(?, ?)\n" for n in range(count))


def test_a_core_with_more_inputs_than_channels_gets_its_sources_as_neighbours():
    fifos = "".join(fifo(f"f{n}", f"%C{n}", "%C8", 4) for n in range(5))
    device = lowered(
        design(fifos, tiles=logical("CoreTile", 9)),
        "aie-place-tiles",
        "aie-objectFifo-stateful-transform",
    )
    assert len(ops(device, aie.FlowOp)) <= 2


def test_shims_share_a_tile_while_its_channels_last():
    fifos = "".join(fifo(f"f{n}", f"%S{n}", f"%C{n // 2}", 4) for n in range(4))
    tiles = logical("ShimNOCTile", 4) + logical("CoreTile", 2)
    device = lowered(design(fifos, "npu1_2col", tiles), "aie-place-tiles")
    assert sorted(op.position for op in ops(device, aie.TileOp)) == [(0, 0), (0, 2), (0, 3), (1, 0)]


def test_too_many_cores_is_refused_with_the_counts():
    message, line, _ = refusal(design("", "npu1", logical("CoreTile", 17)))
    assert "the design needs 17 cores, and npu1 has 16" in message
    assert "%C16" in line
