"""Triton's language beyond arithmetic on blocks, against NumPy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tilewright.triton as npu
from tilewright import DesignError

tl = pytest.importorskip("triton.language", reason="needs the triton extra")
triton = pytest.importorskip("triton")
libdevice = pytest.importorskip("triton.language.extra.libdevice")

pytestmark = pytest.mark.usefixtures("active")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@triton.jit
def copy(xs, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + at, tl.load(xs + at))


def test_every_float16_widens_and_every_tie_rounds_to_even():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    wide = np.zeros(2**16, np.float32)
    copy[(1,)](halves, wide, 2**16)
    np.testing.assert_array_equal(wide, halves.astype(np.float32))
    with np.errstate(all="ignore"):
        ties = (wide + np.roll(wide, 1)) / 2
        x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), wide * 3])
        out = np.zeros(x.size, np.float16)
        copy[(4,)](x, out, 2**16)
        np.testing.assert_array_equal(out, x.astype(np.float16))


def test_bfloat16_converts_to_float16():
    x, out = normal(64).astype(bfloat16) * bfloat16(1e-4), np.zeros(64, np.float16)
    copy[(1,)](x, out, 64)
    np.testing.assert_array_equal(out, x.astype(np.float32).astype(np.float16))


@triton.jit
def special(xs, out, scale):
    at = tl.arange(0, 64)
    x = tl.load(xs + at)
    tl.store(out + at, scale * libdevice.tanh(x) + libdevice.pow(x, 2) + libdevice.signbit(x))


def test_libdevice_computes_and_a_new_float_needs_no_new_design():
    x, out, designs = normal(64), np.zeros(64, np.float32), set()
    for scale in (1.5, -2.5):
        special[(1,)](x, out, scale)
        np.testing.assert_allclose(out, scale * np.tanh(x) + x * x + (x < 0), atol=1e-6)
        designs.add(npu.last_design())
    assert len(designs) == 1


@triton.jit
def bessel(xs):
    tl.store(xs, libdevice.j0(tl.load(xs)))


def test_a_missing_libdevice_function_is_named():
    with pytest.raises(triton.CompilationError, match=r"libdevice\.j0 is not supported"):
        bessel[(1,)](normal(1))


@triton.jit
def upper(xs, out):
    at = tl.arange(0, 16)
    tl.store(out + at, tl.umulhi(tl.load(xs + at), tl.load(xs + 16 + at)))


@pytest.mark.parametrize("bits", [32, 64])
def test_the_upper_half_of_a_product(bits):
    x = np.random.default_rng(0).integers(0, 2**bits, (2, 16), f"uint{bits}")
    out = np.zeros_like(x[0])
    upper[(1,)](x, out)
    assert out.tolist() == [a * b >> bits for a, b in x.T.tolist()]


@triton.jit
def hash_rounds(out):
    h = tl.arange(0, 64)
    for _ in tl.static_range(12):
        h = (h ^ (h >> 3)) * 5 + h
    tl.store(out + tl.arange(0, 64), h)


def test_a_formula_grows_only_with_its_ops():
    out, h = np.zeros(64, np.int32), np.arange(64, dtype=np.int32)
    hash_rounds[(1,)](out)
    for _ in range(12):
        h = (h ^ (h >> 3)) * 5 + h
    np.testing.assert_array_equal(out, h)
    assert len(npu.last_design().source) < 20_000


@triton.jit
def bags(table, ids, ends, out, count):
    bag, at = tl.program_id(0), tl.arange(0, 32)
    if bag >= count:
        return
    place, end = tl.load(ends + bag - 1, bag > 0, 0), tl.load(ends + bag)
    if place == end:
        return
    total = tl.zeros([32], tl.float32)
    while place < end:
        total += tl.load(table + 32 * tl.load(ids + place) + at)
        place += 1
    tl.store(out + 32 * bag + at, total)


def test_loaded_integers_steer_returns_loops_and_addresses():
    table, ends = normal(9, 32), np.array([2, 2, 5], np.int32)
    for ids in (np.array([7, 0, 3, 3, 8]), np.array([1, 2, 6, 5, 4])):
        out = np.ones((4, 32), np.float32)
        bags[(4,)](table, ids, ends, out, 3)
        np.testing.assert_array_equal(out[::2], [table[ids[:2]].sum(0), table[ids[2:]].sum(0)])
        assert (out[1::2] == 1).all()


@triton.jit(debug=True)
def checked(ids):
    tl.device_assert(tl.load(ids + tl.arange(0, 4)) < 4, "a small index")


def test_an_assertion_on_integers_is_checked():
    checked[(1,)](np.arange(4))
    with pytest.raises(DesignError, match='the assertion "a small index" fails'):
        checked[(1,)](np.arange(1, 5))


@triton.jit
def halvings(xs, out):
    x, count = tl.load(xs + tl.arange(0, 16)), 0
    while tl.max(x) > 1:
        x, count = x / 2, count + 1
    tl.store(out + tl.arange(0, 16), x + count)


def test_a_loop_runs_until_the_data_say_so():
    x, out = np.arange(16, dtype=np.float32), np.zeros(16, np.float32)
    halvings[(1,)](x, out)
    np.testing.assert_array_equal(out, x / 16 + 4)


@triton.jit
def rearrange(xs, out, counts):
    cells = tl.arange(0, 8)[:, None] * 16 + tl.arange(0, 16)[None, :]
    x = tl.load(xs + cells)
    even, odd = tl.split(x.reshape(8, 8, 2))
    tl.store(out + cells, tl.join(odd, even).reshape(8, 16))
    tl.store(out + 128 + cells, tl.cumsum(x, 0) - tl.cumsum(x, 1, reverse=True))
    tl.store(out + 256 + cells, tl.gather(x, x, 1))
    tl.store(counts + tl.arange(0, 8), tl.histogram(x.reshape(128), 8))


def test_blocks_are_split_joined_scanned_gathered_and_counted():
    x = np.random.default_rng(0).integers(0, 16, (8, 16), np.int32)
    out, counts = np.zeros((3, 8, 16), np.int32), np.zeros(8, np.int32)
    rearrange[(1,)](x, out, counts)
    np.testing.assert_array_equal(out[0], x.reshape(8, 8, 2)[..., ::-1].reshape(8, 16))
    np.testing.assert_array_equal(out[1], x.cumsum(0) - x[:, ::-1].cumsum(1)[:, ::-1])
    np.testing.assert_array_equal(out[2], np.take_along_axis(x, x, 1))
    np.testing.assert_array_equal(counts, np.bincount(x.ravel())[:8])


@triton.jit
def tally(xs, keys, sums, peaks, positives, length):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    x, key = tl.load(xs + at, at < length), tl.load(keys + at, at < length)
    tl.atomic_add(sums + key, x, at < length)
    tl.atomic_max(peaks + key, x, at < length)
    tl.store(positives + at, x, (at < length) & (x > 0))


def test_atomics_and_masks_that_depend_on_data():
    x, keys = normal(90), np.arange(90) % 3
    x[keys == 1] -= 9
    sums, peaks, positives = (np.full(size, -20, np.float32) for size in (3, 3, 90))
    tally[(3,)](x, keys, sums, peaks, positives, 90)
    np.testing.assert_allclose(sums, x.reshape(30, 3).sum(0) - 20, rtol=1e-6)
    np.testing.assert_array_equal(peaks, x.reshape(30, 3).max(0))
    np.testing.assert_array_equal(positives, np.where(x > 0, x, -20))


@triton.jit
def queue_up(xs, locks, tickets, totals, out):
    program, at = tl.program_id(0), tl.arange(0, 32)
    group = program % 2
    while tl.atomic_cas(locks + group, 0, 1) == 1:
        pass
    tl.store(out + program, tl.atomic_add(tickets + group, 1))
    total = totals + 32 * group + at
    tl.store(total, 2 * tl.load(total) + tl.load(xs + 32 * program + at))
    tl.atomic_xchg(locks + group, 0)


def test_programs_that_use_an_atomic_s_result_run_in_order():
    x, totals = normal(3, 2, 32), np.zeros((2, 32), np.float32)
    (locks, tickets), out = np.zeros((2, 2), np.int32), np.zeros(6, np.int32)
    queue_up[(6,)](x, locks, tickets, totals, out)
    np.testing.assert_array_equal(totals, 2 * (2 * x[0] + x[1]) + x[2])
    assert (out.tolist(), locks.tolist(), tickets.tolist()) == ([0, 0, 1, 1, 2, 2], [0, 0], [3, 3])
    assert npu.last_design().programs == range(4, 6)


@triton.jit
def wide_softmax(xs, best, length, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    row = xs + tl.program_id(0) * length + at
    x = tl.load(row, at < length, -float("inf"))
    tl.store(best + tl.program_id(0), tl.argmax(x, 0))
    weights = tl.exp(x - tl.max(x))
    tl.store(row, weights / tl.sum(weights), at < length)


def test_a_row_wider_than_a_core_is_swept_in_place():
    x, best = normal(2, 50257), np.zeros(2, np.int32)
    weights = np.exp(x.astype(np.float64))
    wide_softmax[(2,)](x, best, 50257, 65536)
    np.testing.assert_allclose(x, weights / weights.sum(1, keepdims=True), rtol=3e-6)
    np.testing.assert_array_equal(best, weights.argmax(1))


@triton.jit
def batched(operands, out):
    a, b = operands
    left = tl.make_tensor_descriptor(a, [2, 13, 16], [208, 16, 1], [2, 16, 16]).load([0, 0, 0])
    out.store([0, 0, 0], tl.dot(left, b.load([0, 0, 0]), out_dtype=tl.float16))


def test_descriptors_in_tuples_feed_a_batched_float16_product():
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    from triton.tools.tensor_descriptor import TensorDescriptor

    a, b = (torch.tensor(normal(2, rows, 16) * 3).round().half() for rows in (13, 16))
    out = torch.zeros_like(a)
    right, result = (TensorDescriptor.from_tensor(tensor, [2, 16, 16]) for tensor in (b, out))
    batched[(1,)]((a, right), result)
    assert torch.equal(out, (a.float() @ b.float()).half())


def test_benchmarks_and_the_autotuner_read_the_device_s_clock():
    x, out = normal(2**14), np.zeros(2**14, np.float32)
    short, long = (triton.testing.do_bench(lambda n=n: copy[(1,)](x, out, n)) for n in (64, 2**14))
    assert short < long < 1
    assert triton.testing.do_bench(lambda: copy[(1,)](x, out, 64)) == pytest.approx(short, 0.05)
    assert triton.testing.do_bench(lambda: x + x) > 0
    tuned = triton.autotune([triton.Config({"WIDTH": n}) for n in (2**14, 64)], [])(copy)
    tuned[(1,)](x, out)
    assert tuned.best_config.kwargs == {"WIDTH": 64}


def test_triton_xdna_s_models_can_launch_again_and_chain():
    from triton.backends.amd_triton_npu import driver, multilaunch

    x, y = normal(64), np.zeros(64, np.float32)
    copy[(1,)](y, y, 64)
    triton.runtime.driver.reset_active()
    driver._last_dispatched_module.launch(1, 1, 1, None, None, None, None, x, y, 64)
    np.testing.assert_array_equal(y, x)
    chain = multilaunch.NPUChain("twice")
    for buffers in ({0: 0, 1: 1}, {0: 1, 1: 2}):
        chain.add(copy, (1,), buffers, args=(x, y), constexprs={"WIDTH": 64})
    np.testing.assert_array_equal(chain.run([x, 0 * x, 0 * x], output_indices={2})[2], x)
