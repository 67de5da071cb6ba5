"""Both ways to write a DMA program read as the same chains."""

import pytest

from tests.support.compiler import design, lowered, ops
from tilewright.ir.chains import channels_of
from tilewright.ir.dialects import aie
from tilewright.target import Direction


def bd(length):
    return f"aie.dma_bd(%x : memref<8xi32> len = {length})\n"


def guarded(length):
    acquire = "aie.use_lock(%full, AcquireGreaterEqual, %one)"
    return f"{acquire}\n{bd(length)}aie.use_lock(%free, Release, %one)\n"


def channel(program):
    text = f"""%x = aie.buffer(%a) : memref<8xi32>
    %free = aie.lock(%a, 0)
    %full = aie.lock(%a, 1)
    aie.mem(%a) {{
      %one = arith.constant 1 : i32
      {program}
      aie.end
    }}"""
    (found,) = channels_of(ops(lowered(design(text)), aie.TileDMA)[0])
    assert (found.direction, found.index) == (Direction.MM2S, 1)
    return found


def blocks(first, second, after):
    return f"""aie.dma_start(MM2S, 1, ^first, ^end)
    ^first: {first} aie.next_bd ^second
    ^second: {second} aie.next_bd ^{after}
    ^end:"""


def regions(attributes):
    return f"%d = aie.dma(MM2S, 1) {attributes} [{{ {guarded(1)} }}, {{ {guarded(2)} }}]"


@pytest.mark.parametrize(
    ("program", "successors"),
    [
        (blocks(bd(1), bd(2), "first"), [1, 0]),
        (blocks(bd(1), bd(2), "second"), [1, 1]),
        (blocks(bd(1), bd(2), "end"), [1, None]),
        (regions(""), [1, 0]),
        (regions("{loop = false}"), [1, None]),
    ],
    ids=["ring", "lasso", "line", "ring of regions", "line of regions"],
)
def test_a_chain_lists_each_descriptor_once_with_its_successor(program, successors):
    steps = channel(program).steps
    places = {step.bd: number for number, step in enumerate(steps)}
    assert [places.get(step.following) for step in steps] == successors


def test_a_step_has_the_locks_of_its_own_block():
    first, second = channel(blocks(guarded(1), bd(2), "end")).steps
    assert (first.acquire.lock.owner.lockID, first.release.lock.owner.lockID) == (1, 0)
    assert second.acquire is second.release is None
