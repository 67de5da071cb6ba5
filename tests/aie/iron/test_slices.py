"""NumPy's slices as access patterns, in transfers and in descriptors."""

import numpy as np
import pytest

import aie.iron as iron
from aie.dialects.aie import DMAChannelDir
from aie.dialects.aiex import dma_await_task, dma_start_task, shim_dma_single_bd_task
from aie.helpers.taplib import TensorAccessPattern
from aie.iron import Bd, Buffer, DmaChannel, In, ObjectFifo, Out, Program, Runtime
from aie.iron.device import NPU2, Tile
from tests.support.front import array

CUBE = np.arange(4 * 6 * 8, dtype=np.int32).reshape(4, 6, 8)


def test_a_pattern_visits_what_numpy_picks():
    for key in np.s_[..., 2, (1, -2, 3), (None, ..., 5), (slice(1, None, 2), slice(-4, 99, 3))]:
        tap = TensorAccessPattern.from_slice(CUBE.shape, key)
        assert list(tap.access_generator()) == CUBE[key].ravel().tolist()
    twice = TensorAccessPattern.full(CUBE.shape)[1:][::2, 3]
    assert list(twice.access_generator()) == CUBE[1:][::2, 3].ravel().tolist()


@pytest.mark.parametrize("key", np.s_[::-1, 3:1, 4, (0, 0, 0, 0), [0, 1], True, ::0])
def test_an_index_that_no_transfer_can_follow_is_refused(key):
    with pytest.raises(ValueError, match=r"runs backwards|does not suit|numbers and slices"):
        TensorAccessPattern.from_slice(CUBE.shape, key)


def test_a_transfer_moves_a_slice():
    @iron.jit
    def design(x: In, y: Out):
        def sequence(x, y, source, sink):
            source.fill(x, x[::2, 1::2, 4:])
            sink.drain(y, wait=True)

        inbox = ObjectFifo(array(24))
        arguments = [array(4, 6, 8), array(24), inbox.prod(), inbox.cons().forward().cons()]
        return Program(NPU2(), Runtime(sequence, arguments)).resolve_program()

    design(iron.tensor(CUBE), y := iron.zeros(24, dtype=np.int32))
    assert np.array_equal(y.numpy(), CUBE[::2, 1::2, 4:].ravel())


@pytest.mark.parametrize(
    ("loop", "following"), [(None, [0, 1, 0, 3]), (True, [1, 1, 0, 0]), (False, [1, 1, 0, None])]
)
def test_a_channel_that_states_loop_chains_its_descriptors(loop, following):
    store = Buffer(array(4))
    bds = [Bd(store), Bd(store, next="self"), Bd(store, next=0), Bd(store)]
    channel = DmaChannel(DMAChannelDir.MM2S, 0, bds, loop=loop)
    assert list(map(channel.successor, range(4))) == following


def test_a_chain_of_slices_runs_as_often_as_it_is_told():
    keys = np.s_[1:, ::2, 2:6], np.s_[0, 5]

    @iron.jit
    def design(y: Out):
        def sequence(y):
            task = shim_dma_single_bd_task("out", y.op, sizes=[88], issue_token=True)
            dma_start_task(task)
            dma_await_task(task)

        store, memory = Buffer(initial_value=CUBE), Tile(0, 1)
        bds = [Bd(store, tap=TensorAccessPattern.from_slice(CUBE.shape, key)) for key in keys]
        channel = DmaChannel(DMAChannelDir.MM2S, 0, bds, repeat_count=1, loop=False)
        runtime = Runtime(sequence, [array(88)])
        runtime.add_tile_dma(iron.TileDma(memory, [channel]))
        runtime.add_flow(iron.Flow(memory, Tile(0, 0), shim_symbol="out"))
        return Program(NPU2(), runtime).resolve_program()

    design(y := iron.zeros(88, dtype=np.int32))
    assert y.numpy().tolist() == [n for key in keys * 2 for n in CUBE[key].ravel()]
