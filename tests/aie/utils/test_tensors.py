import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.utils.hostruntime.xrtruntime import tensor
from aie.utils.hostruntime.xrtruntime.tensor import XRTTensor
from aie.utils.ml import DataShaper
from aie.utils.verify import assert_pass, count_mismatches
from tests.support.front import add
from tilewright import collect_findings


def test_factories_match_numpy():
    assert iron.ones(2, 3).numpy().tolist() == [[1] * 3] * 2
    assert iron.arange(2, 8, 2, dtype=np.int8).numpy().tolist() == [2, 4, 6]
    assert iron.tensor(np.float32([1.5])).dtype is np.float32
    assert iron.zeros((0,)).numpy().shape == (0,)
    assert iron.rand(5000, dtype=bfloat16).numpy().max() < 1


def test_an_array_kept_across_runs_is_written_and_read_like_the_tensor():
    x, y = iron.zeros(64, dtype=np.int32), iron.zeros(64, dtype=np.int32)
    source, result = x.numpy()[:], y.numpy()[8:]
    with collect_findings() as found:
        for value in (3, 4):
            source[:] = value
            add(x, y, amount=1)
            assert (result == value + 1).all()
    assert found == []


def test_a_result_feeds_the_next_run_without_visiting_the_host():
    x, y = iron.zeros(64, dtype=np.int32), iron.zeros(64, dtype=np.int32)
    for _ in range(2):
        add(x, y, amount=1)
        add(y, x, amount=1)
    x[0] = -1
    assert x.numpy().tolist() == [-1] + [4] * 63


def test_subviews_are_windows_that_designs_can_use():
    arena = iron.arange(192, dtype=np.int32)
    first, last = arena.subview(0, 64), arena.subview(512, (8, 8))
    add(first, last, amount=1)
    assert arena.numpy().tolist() == [*range(128), *range(1, 65)]
    assert (first.to("cpu").device, last.device, arena.device) == ("cpu", "npu", "cpu")
    with pytest.raises(ValueError, match="multiple of 64 bytes"):
        arena.subview(4, 16)


class Part(XRTTensor):
    """As projects make their own subviews: no constructor, and `to` is the parent's."""

    def __init__(self, parent, start, count):
        self.parent, self.dtype, self._shape = parent, parent.dtype, (count,)
        self._bo = tensor.xrt.bo(parent.buffer_object(), 4 * count, 4 * start)

    def to(self, target_device):
        return self.parent.to(target_device)


def test_a_subclass_whose_to_gives_its_parent_stays_a_part():
    arena = iron.zeros(192, dtype=np.int32)
    first, last = Part(arena, 64, 64), Part(arena, 128, 64)
    first.fill_(5)
    first[0] = 7
    add(first, last, amount=1)
    assert arena.numpy().tolist() == [0] * 64 + [7] + [5] * 63 + [8] + [6] * 63


def test_torch_shares_bfloat16_memory():
    torch = pytest.importorskip("torch")
    tensor = type(iron.zeros(1)).from_torch(torch.tensor([1.5, -2], dtype=torch.bfloat16))
    tensor.to_torch().mul_(2)
    assert tensor.numpy().tolist() == [3, -4]


def test_data_shaper_blocks_pads_and_inverts():
    image = np.arange(16 * 2 * 3).reshape(16, 2, 3)
    blocked = DataShaper().reorder_mat(image, "YCXC8", "CYX")
    assert (blocked == image.reshape(2, 8, 2, 3).transpose(2, 0, 3, 1).ravel()).all()
    restored = DataShaper().reorder_mat(blocked.reshape(image.shape), "YCXC8", "CYX", inverse=True)
    assert (restored == image.ravel()).all()
    assert DataShaper().reorder_mat(np.arange(1, 4), "CC2", "C").tolist() == [1, 2, 3, 0]


def test_verdicts():
    assert count_mismatches([1, 2, np.inf, 9], [1, 3, 0, 0], rtol=0.1) == (1, 2)
    with pytest.raises(SystemExit, match="FAIL! off"):
        assert_pass([1], [2], fail_msg="off")


@pytest.mark.parametrize("values", [[0.5, 1.5], [-1, 2], [1 << 32]])
def test_a_list_that_uint32_cannot_hold_needs_a_dtype(values):
    with pytest.raises(TypeError, match="cannot hold"):
        iron.tensor(values)
    assert iron.tensor(values, np.float64).numpy().tolist() == values


def test_a_tensor_has_the_devices_order_of_bytes():
    array = np.arange(4, dtype=">i4")
    assert iron.tensor(array, array.dtype).numpy().tobytes() == array.astype("<i4").tobytes()
    assert iron.zeros_like(array).numpy().dtype == np.int32


def test_a_pytorch_tensor_keeps_its_type_and_values():
    torch = pytest.importorskip("torch")
    for dtype in (torch.float32, torch.bfloat16, torch.int8):
        given = torch.tensor([[-1.5, 2.5], [3, 4]]).to(dtype).T
        assert torch.equal(iron.tensor(given).to_torch(), given)
        assert iron.zeros_like(given).to_torch().dtype == dtype
        with pytest.raises(TypeError, match="does not match"):
            iron.tensor(given, np.int16)
