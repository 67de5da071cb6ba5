"""Whatever is written to the registers, a run ends with a result or a finding."""

import contextlib
import random

import pytest

from tests.support.arrays import MM2S, OWN_LOCKS, OWN_MEMORY, S2MM, Bench, ramp, zeros
from tilewright import DesignError, collect_findings
from tilewright.target import BlockWrite, BufferDescriptor, TileKind


def random_descriptor(rng, tile):
    in_memory_tile = tile.kind is TileKind.MEMORY
    locks = OWN_LOCKS * in_memory_tile
    small = (0, 0, 1, 2, 3, 7)
    words = BufferDescriptor(
        address=OWN_MEMORY * in_memory_tile + rng.choice([0, 64, 0xFFC0]),
        length=rng.choice([0, 1, 5, 64, 700]),
        d0_wrap=rng.choice(small), d1_wrap=rng.choice(small),
        d0_step=rng.choice([1, 1, 3]), d1_step=rng.choice([1, 7, 4000]),
        iteration_wrap=rng.choice([1, 3]), iteration_step=rng.choice([1, 900]),
        acquire_enable=rng.random() < 0.4, acquire_id=locks + rng.randrange(2),
        acquire_value=rng.choice([-1, -1, -2, 0]),
        release_id=locks + rng.randrange(2), release_value=rng.choice([0, 1, 1, 40, -1]),
        packet_enable=rng.random() < 0.5, packet_id=rng.randrange(4),
        suppress_tlast=rng.random() < 0.2,
    ).encode(tile.kind)  # fmt: skip
    # Any bit may flip, except those of the length, which would only make the run long.
    return words[:1] + tuple(w ^ (rng.random() < 0.05) << rng.randrange(32) for w in words[1:])


def random_writes(rng, bench):
    tile = rng.choice([bench.shim, bench.memory, bench.core])
    ends = (bench.device.source_ports(tile.tile), bench.device.dest_ports(tile.tile))
    source, dest = (rng.choice([p for p in ports if p.channel in (0, 2, 3)]) for ports in ends)
    arbiter, direction = rng.randrange(2), rng.choice([S2MM, MM2S])
    choices = [
        tile.connect(source, dest),
        tile.packet_rule(
            source, rng.randrange(4), mask=rng.randrange(4), value=1, arbiter=arbiter, msel=0
        ),
        [tile.packet_master(dest, arbiter, [0], rng.random() < 0.5)],
        [BlockWrite(tile.descriptor_address(rng.randrange(3)), random_descriptor(rng, tile))],
        [tile.push_task(direction, 0, rng.randrange(3), repeat_count=rng.randrange(4))],
        [tile.set_lock(rng.randrange(2), rng.choice([0, 1, 2, 63]))],
        [bench.memory.reset_channel(direction, 0, held) for held in (True, False)],
    ]
    return rng.choice(choices)


def run_random_design(seed):
    rng = random.Random(seed)
    bench = Bench().through_memory(rng.choice([4, 64]))
    for _ in range(2):  # The second run meets whatever the first has left.
        bench.ops.clear()
        for _ in range(rng.randrange(1, 4)):
            for _ in range(rng.randrange(30)):
                bench.ops += random_writes(rng, bench)
            bench.transfer(MM2S, 0, 128, id=5, token=True).transfer(S2MM, 1, 128, id=6)
            if rng.random() < 0.6:
                bench.wait(rng.choice([S2MM, MM2S]))
        with collect_findings() as found, contextlib.suppress(DesignError):
            bench.run(ramp(128), zeros(128))
        yield from (finding.kind for finding in found)


@pytest.mark.parametrize("schedule", ["0", "5"])
def test_random_register_writes_never_crash_the_engine(schedule, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SEED", schedule)
    kinds = {kind for seed in range(60) for kind in run_random_design(seed)}
    assert {"deadlock", "out-of-bounds", "lock-overflow"} <= kinds
