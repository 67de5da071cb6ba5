import random

import pytest

from tests.support.compiler import design, fifo, lowered, ops, refusal
from tilewright import DesignError
from tilewright.ir.dialects import aie
from tilewright.passes.memory.plan import Memory, Request, lay_out, layout_faults

ASSIGN = "aie-assign-buffer-addresses"
MEMORY = Memory(0x10000, 4, 0x400)


@pytest.mark.parametrize("seed", range(40))
def test_buffers_that_fit_are_laid_out_without_a_shared_byte(seed):
    chance = random.Random(seed)
    requests = [Request(512, 32, address=0x8000), Request(256, 32, bank=chance.randrange(4))]
    while sum(request.size + 64 for request in requests) < 30_000:
        requests.append(
            Request(chance.choice([4, 36, 1000, 4096, 9000]), chance.choice([4, 32, 64]))
        )
    addresses = lay_out(MEMORY, requests, by_bank=seed % 2 == 0)
    assert list(layout_faults(MEMORY, requests, addresses)) == []
    taken = [
        byte for r, a in zip(requests, addresses, strict=True) for byte in range(a, a + r.size)
    ]
    assert len(set(taken)) == len(taken)
    assert MEMORY.stack <= min(taken) <= max(taken) < MEMORY.size


def test_the_checker_notices_each_kind_of_fault():
    faults = layout_faults(MEMORY, [Request(64, 32)] * 4, [0, 0x801, 0x820, 0xFFE0])
    assert [reason for _, reason in faults] == [
        "overlaps the stack",
        "is not at a multiple of 32 bytes",
        "overlaps another buffer",
        "ends 32 bytes beyond the memory",
    ]


def buffers(*sizes):
    rows = (
        f'%x{n} = aie.buffer(%a) {{sym_name = "x{n}"}} : memref<{s}xi8>'
        for n, s in enumerate(sizes)
    )
    return "\n".join(rows) + "\naie.core(%a) { aie.end }"


def test_buffers_go_to_different_banks():
    device = lowered(design(buffers(1024, 1024, 1024, 1024)), ASSIGN)
    assert [op.address for op in ops(device, aie.BufferOp)] == [0x400, 0x4000, 0x8000, 0xC000]


def test_buffers_too_large_for_their_banks_are_packed():
    device = lowered(design(buffers(*[12_800] * 5)), ASSIGN)
    assert max(op.address for op in ops(device, aie.BufferOp)) == 0x400 + 4 * 12_800


def test_an_overflow_prints_the_memory_map():
    with pytest.raises(DesignError) as caught:
        lowered(design(buffers(40_000, 30_000)), ASSIGN)
    report = str(caught.value)
    assert "do not fit: they need 71024 bytes, and it has 65536" in report
    assert all(
        row in report for row in ("1024 bytes  the stack", "40000 bytes  x0", "30000 bytes  x1")
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("".join(f"%l{n} = aie.lock(%a)\n" for n in range(17)), "needs 17 locks, and has 16"),
        (fifo("f", "%a", "%far", 4, "[17, 2]"), "is out of descriptors"),
        ("".join(fifo(f"f{n}", "%mem", "%a", 4) for n in range(3)), "has 2 DMA channels into"),
    ],
)
def test_too_few_locks_descriptors_or_channels_is_refused_with_a_way_out(body, reason):
    message, _, hint = refusal(design(body))
    assert reason in message
    assert hint
