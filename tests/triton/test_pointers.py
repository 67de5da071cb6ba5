"""Pointers that are made from integers or floats, or that change their type."""

import numpy as np
import pytest

import tilewright.triton as npu
from tilewright import DesignError

tl = pytest.importorskip("triton.language", reason="needs the triton extra")
triton = pytest.importorskip("triton")

pytestmark = pytest.mark.usefixtures("active")


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs PyTorch")


@triton.jit
def double_each(addresses, lengths):
    x = tl.load(addresses + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    at = tl.arange(0, 64)
    live = at < tl.load(lengths + tl.program_id(0))
    tl.store(x + at, 2 * tl.load(x + at, live), live)


def table(*tensors):
    return np.array([tensor.data_ptr() for tensor in tensors])


def test_a_table_of_addresses_reaches_tensors_that_are_no_arguments(torch):
    programs = set()
    for _ in range(2):
        whole, short = (torch.arange(n, dtype=torch.int32) for n in (100, 9))
        addresses = np.append(table(whole[30:], short), 0)
        double_each[(3,)](addresses, np.array([64, 9, 0], np.int32))
        assert whole.tolist() == [2 * n if 30 <= n < 94 else n for n in range(100)]
        assert short.tolist() == [*range(0, 18, 2)]
        programs.add(npu.last_design().mlir)
    assert len(programs) == 1
    whole.resize_(1000)


def test_an_address_in_no_tensor_is_an_error(torch):
    x, stranger = torch.ones(64, dtype=torch.int32), np.ones(64, np.int32)
    addresses = np.append(table(x), stranger.ctypes.data)
    with pytest.raises(DesignError, match=f"the address {addresses[1]:#x} lies in no tensor"):
        double_each[(2,)](addresses, np.array([64, 64], np.int32))
    assert (x == 1).all()


def test_a_pointer_stays_in_the_tensor_that_it_was_made_in(torch):
    x = torch.ones(10, dtype=torch.int32)
    with pytest.raises(DesignError, match=r"loads element 10 of 'tensor at 0x\w+', whose"):
        double_each[(1,)](table(x), np.array([64], np.int32))
    with pytest.raises(DesignError, match="is not aligned to 4 bytes"):
        double_each[(1,)](table(x) + 2, np.array([1], np.int32))


@triton.jit
def pick(addresses, xs, out):
    places = tl.load(addresses).to(tl.pointer_type(tl.int16))
    at = tl.arange(0, 8)
    tl.store(out + at, tl.load(xs + tl.load(places + at)))


def test_what_a_made_pointer_loads_may_be_an_index(torch):
    places = torch.tensor([5, 1, 7, 7, 0, 2, 9, 4], dtype=torch.int16)
    x, out = np.arange(10, 20, dtype=np.float32), np.zeros(8, np.float32)
    for _ in range(2):
        pick[(1,)](table(places), x, out)
        np.testing.assert_array_equal(out, x[places])
        places.copy_(places.flip(0))


@triton.jit
def rows(addresses, xs, out):
    row, column = tl.arange(0, 4), tl.arange(0, 16)
    starts = tl.load(addresses + row).to(tl.pointer_type(tl.float32))
    moved = (out.to(tl.int64) + 64).to(tl.pointer_type(tl.float32))
    tl.store(moved + row[:, None] * 16 + column, tl.load(starts[:, None] + column))


def test_blocks_of_addresses_and_arithmetic_on_an_arguments_address():
    x, out = np.arange(160, dtype=np.float32).reshape(10, 16), np.zeros((5, 16), np.float32)
    rows[(1,)](np.array([x[n].ctypes.data for n in (7, 0, 9, 2)]), x, out)
    np.testing.assert_array_equal(out, [[0] * 16, *x[[7, 0, 9, 2]]])


@triton.jit
def keep_address(xs, out):
    tl.store(out, xs.to(tl.int64))


def test_an_address_as_data_is_refused():
    with pytest.raises(DesignError, match="a core cannot know this address"):
        keep_address[(1,)](np.zeros(1, np.int32), np.zeros(1, np.int64))


@triton.jit
def repack(narrow, wide, skip):
    at = tl.arange(0, 16)
    words = tl.load((narrow + skip).to(tl.pointer_type(tl.int32)) + at)
    tl.store(wide.to(tl.pointer_type(tl.int16)) + 1 + at, (words >> 8).to(tl.int16))


def test_a_pointer_may_change_the_size_of_its_elements():
    x, out = np.arange(80, dtype=np.uint8), np.zeros(5, np.int64)
    repack[(1,)](x[2:], out, 6)
    expected = (x[8:72].view(np.int32) >> 8).astype(np.int16)
    np.testing.assert_array_equal(out.view(np.int16), [0, *expected, 0, 0, 0])
    with pytest.raises(DesignError, match="into 'narrow' is not aligned to 4 bytes"):
        repack[(1,)](x, out, 6)
    with pytest.raises(DesignError, match="loads element 20 of 'narrow', whose storage holds"):
        repack[(1,)](x, out, 20)


def test_the_device_interface_counts_the_cores(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    interface = triton.runtime.driver.active.get_device_interface()
    assert interface.get_device_properties().multi_processor_count == 16


@triton.jit
def resample(xs, out, buckets):
    at = tl.arange(0, 64)
    place = tl.maximum((at + 0.5) * 0.37 - 0.5, 0.0)
    low = tl.floor(place).to(tl.int32)
    a, b = tl.load(xs + low), tl.load(xs + low + 1)
    tl.store(out + at, a + (place - low) * (b - a))
    bucket = tl.where(place > 1.0, tl.log(at.to(tl.float32)) * 3, 0.0).to(tl.int64)
    tl.store(buckets + at, tl.load(xs + bucket))


def test_an_address_may_come_from_floating_point_on_indices():
    x, at = np.arange(32, dtype=np.float32) ** 2, np.arange(64)
    out, buckets = np.zeros((2, 64), np.float32)
    resample[(1,)](x, out, buckets)
    np.testing.assert_allclose(out, np.interp((at + 0.5) * 0.37 - 0.5, range(32), x), atol=1e-3)
    np.testing.assert_array_equal(buckets, [0] * 4 + [*x[(np.log(at[4:]) * 3).astype(int)]])


@triton.jit
def by_data(xs, out):
    tl.store(out, tl.load(xs + (2 * tl.load(xs)).to(tl.int32)))


def test_an_address_from_loaded_floats_is_refused():
    with pytest.raises(DesignError, match="this address depends on floating-point data"):
        by_data[(1,)](np.ones(4, np.float32), np.ones(4, np.float32))
