"""Vectors, split into scalars and as loops over their lanes, against NumPy."""

import numpy as np
import pytest

from tests.support.native import Compiled

both_ways = pytest.mark.parametrize("compact", [False, True], ids=["split", "looped"])


def code_bytes(code):
    return sum(section.size for section in code.objects[0].sections if section.kind == "code")


@both_ways
def test_lanes_are_computed_compared_moved_and_reduced(compact):
    source = """extern "C" int k(int16 *a, int16 *b, int8 *out, int lane) {
      auto x = aie::load_v<16>(a), y = aie::load_v<16>(b);
      auto larger = aie::select(x, y, aie::lt(x, y));
      aie::store_v(a, aie::mul(x, y).to_vector<int16>(3));
      aie::store_v(b, aie::interleave_zip(x, y, 2).first);
      aie::store_v(out, aie::reverse(larger).pack());
      larger.set(0, lane);
      return aie::reduce_add(larger) + x[lane];
    }"""
    a, b = np.random.default_rng(0).integers(-100, 100, (2, 16), np.int16)
    x, y, out, larger = a.copy(), b.copy(), np.zeros(16, np.int8), np.maximum(a, b)
    total = Compiled(source, compact=compact)("k", a, b, out, 5)
    assert np.array_equal(a, x * y >> 3)
    assert np.array_equal(b, np.hstack([x[:8].reshape(4, 2), y[:8].reshape(4, 2)]).ravel())
    assert np.array_equal(out, larger[::-1])
    assert total == (int(larger.sum()) - int(larger[5]) + int(x[5])) % 2**32


@both_ways
def test_vectors_that_a_loop_carries_can_trade_places(compact):
    source = """void k(v16int32 *p, int rounds) {
      v16int32 a = p[0], b = p[1];
      for (int i = 0; i < rounds; i++) { v16int32 sum = a + b; a = b; b = sum; }
      p[0] = a, p[1] = b;
    }"""
    pair = np.arange(32, dtype=np.int32).reshape(2, 16)
    want = np.linalg.matrix_power([[0, 1], [1, 1]], 9) @ pair
    Compiled(source, "k.c", compact=compact)("k", pair, 9)
    assert np.array_equal(pair, want)


@both_ways
def test_a_vector_is_loaded_whole_before_an_overlapping_store(compact):
    source = """typedef short loose __attribute__((vector_size(32), aligned(2)));
    void k(short *p) { *(loose *)(p + 3) = *(loose *)p * 2; }"""
    data = np.arange(24, dtype=np.int16)
    Compiled(source, "k.c", compact=compact)("k", data)
    assert data.tolist() == [0, 1, 2, *range(0, 32, 2), *range(19, 24)]


@both_ways
def test_the_same_bits_can_be_seen_as_other_lanes(compact):
    source = "void k(v8int32 *p) { *p = (v8int32)((v32int8)(*p * 3) + (int8)1) ^ *p; }"
    data = np.random.default_rng(1).integers(-(2**31), 2**31, 8, np.int32)
    want = ((data * 3).view(np.int8) + 1).view(np.int32) ^ data
    Compiled(source, "k.c", compact=compact)("k", data)
    assert np.array_equal(data, want)


@both_ways
def test_a_long_integer_can_be_seen_as_lanes(compact):
    source = """void k(v8int32 *out, unsigned _BitInt(256) *in) {
      *out = __builtin_bit_cast(v8int32, *in << 32) + 1;
    }"""
    out, data = np.zeros(8, np.int32), np.arange(1, 9, dtype=np.int32)
    Compiled(f'extern "C" {source}', compact=compact)("k", out, data)
    assert out.tolist() == list(range(1, 9))


def test_a_function_too_long_to_split_becomes_loops_by_itself():
    source = """extern "C" void k(float *p) {
      v32float x = *(v32float *)p, y = x;
    #pragma unroll
      for (int i = 0; i < 12; i++) y = y * x + 1.0f;
      *(v32float *)p = y;
    }"""
    data = np.linspace(-1, 1, 32, dtype=np.float32)
    want = data
    for _ in range(12):
        want = want * data + 1
    code = Compiled(source)
    code("k", data)
    assert np.allclose(data, want, rtol=1e-5, atol=1e-6)
    assert code_bytes(code) < 4096


@pytest.mark.parametrize("arch", ["aie2", "aie2p"])
@pytest.mark.parametrize("lanes", [16, 64])
def test_a_mask_selects_between_two_masks(arch, lanes):
    source = f"""typedef short V __attribute__((ext_vector_type({lanes})));
    extern "C" void k(V *p) {{
      p[3] = (p[0] < 0 ? p[1] > 3 : p[2] < 7) ? p[0] : p[1];
    }}"""
    data = np.random.default_rng(0).integers(-20, 20, (4, lanes), np.int16)
    want = np.where(np.where(data[0] < 0, data[1] > 3, data[2] < 7), data[0], data[1])
    code = Compiled(source, arch=arch)
    code("k", data)
    assert np.array_equal(data[3], want)
    made = [each for block in code.module.definitions["k"].blocks for each in block.instructions]
    assert any(each.opcode == "select" and each.type.element.bits == 1 for each in made)
    assert code.cycles < 100
