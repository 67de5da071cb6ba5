"""DMA channels against NumPy's own indexing."""

import itertools
import random

import numpy as np
import pytest

from tests.support.arrays import (
    MM2S,
    OWN_LOCKS,
    OWN_MEMORY,
    S2MM,
    Bench,
    dma,
    north,
    ramp,
    south,
    zeros,
)
from tilewright.formats.transaction import MaskPoll
from tilewright.target import BufferDescriptor


def offsets(sizes, steps):
    """Innermost dimension first."""
    counters = itertools.product(*map(range, reversed(sizes)))
    return np.array([np.dot(index[::-1], steps) for index in counters])


def pattern(sizes, steps):
    fields = {f"d{n}_step": step for n, step in enumerate(steps)}
    return fields | {f"d{n}_wrap": size for n, size in enumerate(sizes[:-1])}


def test_a_stride_of_two_moves_every_other_word():
    bench = Bench().loop_back().transfer(MM2S, 0, 8, d0_step=2, d0_wrap=8).transfer(S2MM, 1, 8)
    assert list(bench.wait().run(np.arange(16, dtype=np.int32), zeros(8))[1]) == list(
        range(0, 16, 2)
    )


@pytest.mark.parametrize("seed", range(25))
def test_a_shim_gathers_and_scatters_any_pattern(seed):
    rng = random.Random(seed)
    sizes = [rng.choice([1, 2, 3, 4, 8, 16, 33]) for _ in range(3)]
    steps = [rng.choice([1, 1, 2, sizes[0], sizes[0] * sizes[1], 37]) for _ in range(3)]
    where = offsets(sizes, steps)[: rng.choice([None, rng.randint(1, np.prod(sizes))])]
    count, extent = len(where), where.max() + 1
    bench = Bench().loop_back().transfer(MM2S, 0, count, **pattern(sizes, steps))
    gathered = bench.transfer(S2MM, 1, count).wait().run(ramp(extent), zeros(count))[1]
    assert np.array_equal(gathered, ramp(extent)[where])

    bench = Bench().loop_back().transfer(MM2S, 0, count)
    bench.transfer(S2MM, 1, count, **pattern(sizes, steps)).wait()
    expected = zeros(extent)
    expected[where] = ramp(count)
    assert np.array_equal(bench.run(ramp(count), zeros(extent))[1], expected)


def test_a_memory_tile_walks_four_dimensions():
    sizes, steps = [2, 3, 4, 5], [60, 20, 5, 1]
    bench = Bench().through_memory(120, out=pattern(sizes, steps))
    result = bench.transfer(MM2S, 0, 360).transfer(S2MM, 1, 360).wait().run(ramp(360), zeros(360))
    assert np.array_equal(result[1], ramp(360).reshape(3, 120)[:, offsets(sizes, steps)].ravel())


def test_padding_surrounds_each_dimension_with_the_channels_value():
    pads = {"d0_pad_before": 1, "d0_pad_after": 2, "d1_pad_before": 3, "d1_pad_after": 1}
    expected = np.pad(ramp(12).reshape(3, 4), ((3, 1), (1, 2)), constant_values=7).ravel()
    out = {"length": expected.size, "d0_wrap": 4, "d1_step": 4, "d1_wrap": 3, **pads}
    bench = Bench().through_memory(12, out=out)
    bench.config.append(bench.memory.pad_value(0, 7))
    bench.transfer(MM2S, 0, 12).transfer(S2MM, 1, expected.size).wait()
    assert np.array_equal(bench.run(ramp(12), zeros(expected.size))[1], expected)


def compressed(data, block):
    parts = []
    for row in data.view(np.uint8).reshape(-1, block):
        kept = row[row != 0]
        parts += [
            np.packbits(row != 0, bitorder="little"),
            np.pad(kept, (0, -len(kept) % (block // 8))),
        ]
    return np.concatenate(parts).view(np.int32)


@pytest.mark.parametrize(("family", "block"), [("npu1", 32), ("npu2", 64)])
@pytest.mark.parametrize("direction", [MM2S, S2MM])
def test_compression_sends_a_mask_and_the_bytes_that_are_not_zero(
    family, block, direction, monkeypatch
):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", family)
    rng = np.random.default_rng(0)
    plain = (
        (rng.integers(256, size=2048) * (rng.random(2048) < np.linspace(-0.2, 1.2, 2048)))
        .astype(np.uint8)
        .view(np.int32)
    )
    given, expected = (plain, compressed(plain, block))[:: 1 if direction is MM2S else -1]
    bench = Bench(f"{family}_1col")
    enable = {"Compression_Enable" if direction is MM2S else "Decompression_Enable": 1}
    bench.config.append(bench.memory.update(f"DMA_{direction.name}_0_Ctrl", **enable))
    bench.through_memory(128, **{"out" if direction is MM2S else "into": {"compression": 1}})
    bench.transfer(MM2S, 0, given.size).transfer(S2MM, 1, expected.size).wait()
    assert np.array_equal(bench.run(given, zeros(expected.size))[1], expected)


def test_the_offset_advances_on_each_repeat_and_wraps():
    bench = Bench().loop_back().transfer(MM2S, 0, 4, repeat=4, iteration_wrap=3, iteration_step=10)
    result = bench.transfer(S2MM, 1, 20).wait().run(ramp(24), zeros(20))[1]
    assert list(result[::4]) == [1, 11, 21, 1, 11]


def test_a_memory_tile_keeps_all_six_bits_of_a_descriptor_id():
    bench = Bench()
    bench.config += bench.shim.connect(north(0), south(2)) + bench.memory.connect(dma(1), south(0))
    bench.config.append(bench.memory.data(0, ramp(8).tobytes()))
    bench.ops += [
        bench.memory.descriptor(40, BufferDescriptor(address=OWN_MEMORY + 16, length=4)),
        bench.memory.push_task(MM2S, 1, 40),
    ]
    assert list(bench.transfer(S2MM, 0, 4).wait().run(zeros(4))[0]) == [5, 6, 7, 8]


def test_a_broadcast_reaches_every_sink():
    bench = Bench().loop_back()
    bench.config += bench.shim.connect(south(3), south(3))
    bench.transfer(MM2S, 0, 5000).transfer(S2MM, 1, 5000).transfer(S2MM, 2, 5000, channel=1)
    _, first, second = bench.wait().wait(channel=1).run(ramp(5000), zeros(5000), zeros(5000))
    assert np.array_equal(first, ramp(5000)) and np.array_equal(second, ramp(5000))


def test_channels_that_share_a_lock_each_get_their_turn():
    bench = Bench()
    for n in range(2):
        bench.config += bench.memory.connect(dma(n), south(n)) + bench.shim.connect(
            north(n), south(2 + n)
        )
        descriptor = BufferDescriptor(
            address=OWN_MEMORY + 32 * n, length=8, acquire_enable=1, acquire_id=OWN_LOCKS,
            acquire_value=-1, use_next=1, next_id=24 * n,
        )  # fmt: skip
        bench.config += [
            bench.memory.descriptor(24 * n, descriptor),
            bench.memory.push_task(MM2S, n, 24 * n),
        ]
        bench.transfer(S2MM, n, 8, channel=n)
    bench.ops += [bench.memory.data(0, ramp(16).tobytes()), bench.memory.set_lock(0, 2)]
    assert np.array_equal(np.ravel(bench.wait().wait(channel=1).run(zeros(8), zeros(8))), ramp(16))


def test_a_context_keeps_half_an_object_for_the_next_run():
    bench = Bench().through_memory(8).transfer(MM2S, 0, 5, token=True).wait(MM2S)
    bench.run(ramp(5))
    bench.ops.clear()
    result = bench.transfer(MM2S, 0, 3).transfer(S2MM, 1, 8).wait().run(-ramp(3), zeros(8))[1]
    assert list(result) == [1, 2, 3, 4, 5, -1, -2, -3]


def test_a_poll_waits_until_a_channel_is_idle():
    bench = Bench().loop_back().transfer(MM2S, 0, 4000).transfer(S2MM, 1, 4000, token=False)
    running = bench.shim.update("DMA_S2MM_Status_0", Channel_Running=0)
    bench.ops.append(MaskPoll(running.address, 0, running.mask))
    bench.transfer(MM2S, 1, 4000).transfer(S2MM, 2, 4000).wait()
    assert np.array_equal(bench.run(ramp(4000), zeros(4000), zeros(4000))[2], ramp(4000))


@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_a_seeded_schedule_leaves_a_sound_designs_result_alone(seed, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SEED", seed)
    bench = Bench().through_memory(20).transfer(MM2S, 0, 2000).transfer(S2MM, 1, 2000).wait()
    assert np.array_equal(bench.run(ramp(2000), zeros(2000))[1], ramp(2000))
