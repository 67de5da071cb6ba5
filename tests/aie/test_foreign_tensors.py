import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.iron import In, ObjectFifo, Out, Program, Runtime
from tests.support.front import add, array
from tilewright import DesignError


@iron.jit
def copy(x: In, y: Out):
    matrix = array(4, 16, dtype=bfloat16)
    inbox = ObjectFifo(matrix)

    def sequence(x, y, source, sink):
        source.fill(x)
        sink.drain(y, wait=True)

    runtime = Runtime(sequence, [matrix, matrix, inbox.prod(), inbox.cons().forward().cons()])
    return Program(iron.get_current_device(), runtime).resolve_program()


class Packed:
    """Speaks DLPack and nothing else."""

    def __init__(self, inner):
        self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__


def test_numpy_arrays_may_be_strided_read_only_or_given_twice():
    x, whole = np.arange(64, dtype=np.int32), np.zeros(128, np.int32)
    x.flags.writeable = False
    add(x, whole[::2], amount=3)
    assert whole[::2].tolist() == (x + 3).tolist() and not whole[1::2].any()
    add(both := x.copy(), both, amount=3)
    assert both.tolist() == (x + 3).tolist()
    with pytest.raises(DesignError, match="'y' is read-only"):
        add(both, x, amount=3)


def test_dlpack_goes_both_ways_and_a_tensor_shares_its_memory():
    x, y = np.arange(64, dtype=np.int32), iron.zeros(64, dtype=np.int32)
    shared = np.from_dlpack(y)
    add(Packed(x), y, amount=3)
    assert shared.tolist() == (x + 3).tolist()
    assert np.shares_memory(shared, y.numpy())


def test_a_wrong_shape_or_type_names_the_argument():
    x = np.zeros((4, 16), bfloat16)
    with pytest.raises(DesignError, match=r"'y' has the shape \(16, 4\), .* takes \(4, 16\)"):
        copy(x, x.T.copy())
    with pytest.raises(DesignError, match="'x' has 64 elements of float64"):
        copy(np.zeros((4, 16)), x)


def test_pytorch_tensors_of_bfloat16_go_in_and_out():
    torch = pytest.importorskip("torch")
    x = torch.arange(64, dtype=torch.bfloat16).reshape(4, 16)
    turned, ours = torch.zeros(16, 4, dtype=torch.bfloat16), iron.zeros(4, 16, dtype=bfloat16)
    copy(x, turned.T)
    assert torch.equal(turned.T, x)
    copy(Packed(x), ours)
    shared = torch.from_dlpack(ours)
    assert torch.equal(shared, x) and shared.data_ptr() == ours.numpy().ctypes.data
