"""The vector unit against NumPy."""

import decimal
import itertools

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.emulator import DATA, after, core_of, lanes, nops

ROUNDINGS = {
    0: lambda x: decimal.ROUND_FLOOR,
    1: lambda x: decimal.ROUND_CEILING,
    2: lambda x: decimal.ROUND_DOWN,
    3: lambda x: decimal.ROUND_UP,
    8: lambda x: decimal.ROUND_HALF_UP if x < 0 else decimal.ROUND_HALF_DOWN,
    9: lambda x: decimal.ROUND_HALF_DOWN if x < 0 else decimal.ROUND_HALF_UP,
    10: lambda x: decimal.ROUND_HALF_DOWN,
    11: lambda x: decimal.ROUND_HALF_UP,
    12: lambda x: decimal.ROUND_HALF_EVEN,
}


@pytest.fixture
def draw():
    generator = np.random.default_rng(0)
    return lambda dtype, size=64: np.frombuffer(generator.bytes(size), dtype).copy()


def integers(bits, sign):
    return np.dtype(f"{'i' if sign == 's' else 'u'}{bits // 8}")


def mask_of(flags):
    return sum(int(flag) << n for n, flag in enumerate(flags))


def rounded(value, shift, mode):
    exact = decimal.Context(prec=60).divide(int(value), 1 << shift)
    return int(exact.to_integral_value(ROUNDINGS[mode](value)))


LANEWISE = {
    "vsub_lt": lambda a, b: (a - b, a < b),
    "vsub_ge": lambda a, b: (a - b, a >= b),
    "vmax_lt": lambda a, b: (np.maximum(a, b), a < b),
    "vmin_ge": lambda a, b: (np.minimum(a, b), a >= b),
    "vmaxdiff_lt": lambda a, b: (np.maximum(a, b) - b, a < b),
    "vabs_gtz": lambda a, b: (abs(a), a > 0),
    "vlt": lambda a, b: (None, a < b),
    "vge": lambda a, b: (None, a >= b),
}


@pytest.mark.parametrize(("name", "bits"), [*itertools.product(LANEWISE, (8, 16, 32))])
def test_comparisons_give_a_vector_and_a_mask(name, bits, draw):
    flags = "r17:r16" if bits == 8 else "r16"
    for letter, control, sign in ("s", 0, "s"), ("d", 0, "u"), ("d", 1, "s"):
        a, b = draw(integers(bits, sign), 128).reshape(2, -1)
        b[::5] = a[::5]
        vector, mask = LANEWISE[name](a, b)
        operands = ["x0"] * (vector is not None) + [flags, "x1"] + ["x2"] * (name != "vabs_gtz")
        core = after(f"{name}.{letter}{bits} {', '.join(operands)}", x1=a, x2=b, crVaddSign=control)
        assert core.register(flags) == mask_of(mask)
        assert vector is None or np.array_equal(lanes(core, "x0", a.dtype), vector)


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_sums_logic_and_selections(bits, draw):
    a, b = draw(integers(bits, "s"), 128).reshape(2, -1)
    a[::3] = 0
    chosen, k = draw("u1", len(a)) > 127, "r17:r16" if bits == 8 else "r16"
    cases = {
        f"vadd.{bits} x0, x1, x2": (a + b, chosen),
        f"vsub.{bits} x0, x1, x2": (a - b, chosen),
        "vband x0, x1, x2": (a & b, chosen),
        "vbor x0, x1, x2": (a | b, chosen),
        f"vsel.{bits} x0, x1, x2, {k}": (np.where(chosen, b, a), chosen),
        f"vaddsub.{bits} x0, x1, x2, {k}": (np.where(chosen, a - b, a + b), chosen),
        f"vneg_gtz{bits} x0, {k}, x1": (-a, a > 0),
        f"vbneg_ltz.s{bits} x0, {k}, x1": (~a, a < 0),
        f"veqz.{bits} {k}, x1": (0 * a, a == 0),
    }
    for text, (vector, mask) in cases.items():
        core = after(text, x1=a, x2=b, **{k: mask_of(chosen)})
        assert np.array_equal(lanes(core, "x0", a.dtype), vector), text
        assert core.register(k) == mask_of(mask), text


def test_bf16_comparisons():
    a, b = np.random.default_rng(0).normal(size=(2, 32)).astype(bfloat16)
    core = after("vmax_lt.bf16 x0, r16, x2, x3\nvmin_ge.bf16 x1, r17, x2, x3", x2=a, x3=b)
    assert np.array_equal(lanes(core, "x0", bfloat16), np.maximum(a, b))
    assert np.array_equal(lanes(core, "x1", bfloat16), np.minimum(a, b))
    assert (core.register("r16"), core.register("r17")) == (mask_of(a < b), mask_of(a >= b))


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_single_lanes_go_in_and_out(bits, draw):
    a, scalar = draw(integers(bits, "s")), "r21:r20" if bits == 64 else "r20"
    cases = {
        f"vbcst.{bits} x0, {scalar}": np.full_like(a, -3),
        f"vextbcst.{bits} x0, x1, #5": np.full_like(a, a[5]),
        f"vextbcst.{bits} x0, x1, r16": np.full_like(a, a[6]),
        f"vinsert.{bits} x0, x1, r29, {scalar}": np.where(np.arange(len(a)) == 2, -3, a),
        f"vpush.lo.{bits} x0, {scalar}, x1": np.r_[-3, a[:-1]],
        f"vpush.hi.{bits} x0, x1, {scalar}": np.r_[a[1:], -3],
        f"vextract.s{bits} {scalar}, x1, r16\nnop\nvbcst.{bits} x0, {scalar}": np.full_like(
            a, a[6]
        ),
    }
    for text, expected in cases.items():
        core = after(text, x1=a, r16=6, r29=2, **{scalar: -3})
        assert np.array_equal(lanes(core, "x0", a.dtype), expected), text
    assert core.register(scalar) == int(a[6]) % 2 ** max(bits, 32)


@pytest.mark.parametrize(
    ("mode", "size", "rows", "columns", "half"),
    [(0, 1, 64, 2, 0), (3, 2, 32, 2, 1), (9, 16, 4, 2, 1), (16, 4, 2, 16, 0), (23, 64, 1, 2, 1),
     (24, 2, 16, 4, 0), (29, 2, 4, 8, 0), (33, 4, 4, 8, 1), (35, 1, 8, 8, 0), (39, 2, 4, 4, 0),
     (47, 1, 4, 8, 0)],
)  # fmt: skip
def test_a_shuffle_transposes(mode, size, rows, columns, half, draw):
    both = draw("u1", 128)
    core = after("vshuffle x0, x4, x5, r0", y2=both, r0=mode)
    expected = both.reshape(-1, rows, columns, size).transpose(0, 2, 1, 3).reshape(2, 64)[half]
    assert np.array_equal(lanes(core, "x0", "u1"), expected)


def test_shifts_move_bytes_across_two_vectors(draw):
    both = draw("u1", 128)
    for amount in (0, 5, 64):
        core = after("vshift x0, x4, x5, r0", y2=both, r0=amount)
        assert np.array_equal(lanes(core, "x0", "u1"), both[amount : amount + 64])
    core = after("vshift.align x0, x4, s0, x5, r0", y2=both, r0=48, s0=3)
    assert np.array_equal(lanes(core, "x0", "u1"), np.r_[both[16:32], both[64:112]])


def test_a_program_that_realigns_may_load_from_any_address(draw):
    data = draw("u1", 96)
    core = core_of(f"vlda wl1, [p0, #0]\nvlda wh1, [p0, #32]\n{nops(6)}vshift x0, x1, x1, r0")
    core.write(DATA, data.tobytes())
    assert np.array_equal(lanes(after(core, p0=DATA + 5, r0=5), "wl0", "u1"), data[5:37])


def test_moves_and_memory_keep_every_byte(draw):
    data, wait = draw("u1"), nops(7)
    core = core_of(
        f"vlda amll0, [p0], #32\nvldb wh1, [p0, #0]\n{wait}vmov amlh0, wh1\n{wait}"
        f"vmov cm1, cm0\n{wait}"
        f"vmov.d cm2, cm1\n{wait}vmov x3, bml2\n{wait}vmov q0, wh3\n{wait}vst wl3, [p1], #32\n"
        "st q0, [p1], #16\nvst.128 wl3, [p1, #0]\nvmov MCD, x3\nvmov.hi cm3, SCD"
    )
    core.write(DATA, data.tobytes())
    core.cascade_in.append(data.tobytes())
    after(core, p0=DATA, p1=DATA + 256, cm3=-1)
    assert core.read(DATA + 256, 80) == np.r_[data[:48], data[:16], 0 * data[:16]].tobytes()
    assert core.cascade_out == [data.tobytes()]
    assert np.array_equal(lanes(core, "cm3", "u1"), np.r_[0 * data, data])


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_look_ups_read_a_table_that_repeats_itself(bits, draw):
    table, keys = draw(f"u{bits // 8}", 512), np.array([3, 60, 17, 0, 9, 33, 2, 41])
    core = core_of(f"vldb.4x{bits}.lo wl0, wl1\nvldb.4x{bits}.hi wh0, wl1")
    core.write(DATA, table.view("u1").reshape(-1, 16).repeat(2, axis=0).tobytes())
    after(core, wl1=(DATA + keys * bits // 4).astype("u4"))
    assert np.array_equal(lanes(core, "x0", table.dtype)[:: 64 // bits], table[keys])


@pytest.mark.parametrize(
    ("narrow", "wide", "vector", "accumulator"),
    [(8, 32, "wl0", "cm0"), (16, 32, "wl0", "bml0"), (16, 32, "x0", "cm0"), (16, 64, "wl0", "cm0"),
     (32, 64, "x0", "cm0")],
)  # fmt: skip
def test_lanes_widen_and_narrow_in_every_mode(narrow, wide, vector, accumulator, draw):
    count = len(lanes(core_of(""), vector, f"i{narrow // 8}"))
    for letter, sign in ("s", "s"), ("d", "u"):
        small = draw(integers(narrow, sign), count * narrow // 8)
        core = after(
            f"vups.s{wide}.{letter}{narrow} {accumulator}, {vector}, s1", s1=5, **{vector: small}
        )
        assert np.array_equal(
            lanes(core, accumulator, integers(wide, "s")), small.astype("i8") << 5
        )
        core = core_of(f"vsrs.{letter}{narrow}.s{wide} {vector}, {accumulator}, s1")
        large = draw(integers(wide, "s"), count * wide // 8) >> wide - narrow - 3
        large[0], limits = -(1 << narrow + 2), np.iinfo(small.dtype)
        for mode, saturation in itertools.product(ROUNDINGS, (0, 1, 3)):
            after(core, s1=2, crRnd=mode, crSat=saturation, **{accumulator: large})
            expected = np.array([rounded(value, 2, mode) for value in large])
            if saturation:
                expected = expected.clip(limits.min + (saturation == 3 and sign == "s"), limits.max)
            assert np.array_equal(lanes(core, vector, small.dtype), expected.astype(small.dtype))


def test_conversions_fuse_with_loads_and_stores(draw):
    data, wait = draw("i2", 32), nops(9)
    core = core_of(
        "vlda.ups.s32.s16 bml0, s0, [p0, #0]\nvldb.unpack.s16.s8 x1, [p0, dj0]\n"
        f"vlda.conv.fp32.bf16 bml1, [p0, #0]\n{wait}vst.srs.s16.s32 bml0, s1, [p1], #32\n{wait}"
        f"vst.pack.s8.s16 x1, [p1], #32\n{wait}vst.conv.bf16.fp32 bml1, [p1], #32"
    )
    core.write(DATA, data.tobytes())
    after(core, p0=DATA, p1=DATA + 64, s0=1, s1=3)
    assert np.array_equal(lanes(core, "x1", "i2"), data.view("i1"))
    assert core.read(DATA + 64, 96) == np.r_[data >> 2, data, data].tobytes()


def test_nibbles_pack_with_saturation_and_unpack(draw):
    data = draw("i1") >> 3
    core = after(f"vpack.s4.s8 wl1, x0\n{nops(2)}vunpack.s8.s4 x2, wl1", x0=data, crSat=1)
    assert np.array_equal(lanes(core, "x2", "i1"), data.clip(-8, 7))


@pytest.mark.parametrize("mode", ROUNDINGS)
def test_floats_narrow_by_the_rounding_register(mode):
    units = np.array([512, 513, 514, 515, 516, 518, 1022, 1023])  # Four to a step of bf16.
    values = np.r_[units, -units]
    core = after("vconv.bf16.fp32 wl0, bml0", bml0=values.astype("f4"), crRnd=mode)
    assert lanes(core, "wl0", bfloat16).tolist() == [4 * rounded(v, 2, mode) for v in values]


def test_floats_floor_to_integers():
    values = np.r_[np.random.default_rng(0).normal(size=14) * 30, 1e30, -1e30].astype(bfloat16)
    expected = np.floor(values.astype(float) * 8).clip(-(2**31), 2**31 - 1)
    assert np.array_equal(
        lanes(after("vfloor.s32.bf16 x1, wl0, s0", wl0=values, s0=3), "x1", "i4"), expected
    )


def matrix(m, k, n):
    return lambda x, y: (x[: m * k].reshape(m, k) @ y[: k * n].reshape(k, n)).ravel()


def channels(count, product):
    return lambda x, y: np.stack(
        [product(x[c::count], y[c::count]) for c in range(count)], 1
    ).ravel()


def convolution(outputs, taps):
    return lambda x, y: np.correlate(x[: outputs + taps - 1], y[:taps])


def elementwise(terms):
    return lambda x, y: (x * y).reshape(terms, -1).sum(0)


SHAPES = {
    (0, 0, 0): (8, 4, matrix(4, 16, 8)),
    (0, 1, 0): (8, 8, matrix(4, 8, 8)),
    (0, 1, 1): (8, 8, elementwise(2)),
    (0, 1, 2): (8, 8, channels(8, convolution(4, 4))),
    (0, 1, 3): (8, 8, channels(4, convolution(8, 8))),
    (0, 1, 4): (8, 8, convolution(32, 8)),
    (0, 2, 0): (16, 8, matrix(4, 4, 8)),
    (0, 2, 1): (16, 8, channels(2, matrix(4, 4, 4))),
    (0, 3, 0): (16, 16, matrix(4, 2, 8)),
    (0, 3, 1): (16, 16, elementwise(1)),
    (1, 0, 0): (32, 16, matrix(4, 2, 4)),
    (1, 2, 0): (16, 8, matrix(2, 8, 8)),
    (1, 2, 1): (16, 8, matrix(4, 8, 4)),
    (1, 3, 0): (16, 16, matrix(2, 4, 8)),
    (1, 3, 1): (16, 16, matrix(4, 4, 4)),
    (1, 3, 2): (16, 16, elementwise(2)),
    (1, 3, 3): (16, 16, convolution(16, 4)),
}


def factors(data, bits, is_signed):
    values = np.c_[data & 15, data >> 4].ravel() if bits == 4 else data.view(f"u{bits // 8}")
    values = values.astype("i8")
    return values - (values >> bits - 1 << bits) * is_signed


@pytest.mark.parametrize("mode", SHAPES, ids=str)
def test_the_multiplier_has_every_dense_shape(mode, draw):
    x_bits, y_bits, product = SHAPES[mode]
    core, start = core_of("vmac cm0, cm1, x0, x1, r0"), draw("i8" if mode[0] else "i4", 128)
    for x_signed, y_signed in itertools.product((0, 1), repeat=2):
        x, y = draw("u1"), draw("u1")
        setting = mode[0] << 1 | mode[1] << 3 | mode[2] << 5 | y_signed << 8 | x_signed << 9
        after(core, x0=x, x1=y, cm1=start, r0=setting)
        expected = start + product(factors(x, x_bits, x_signed), factors(y, y_bits, y_signed))
        assert np.array_equal(lanes(core, "cm0", start.dtype), expected.astype(start.dtype))


SUMS = {
    "vmul cm0, x0, x1, r0": lambda p, a, b: p,
    "vnegmul cm0, x0, x1, r0": lambda p, a, b: -p,
    "vmsc cm0, cm0, x0, x1, r0": lambda p, a, b: a - p,
    "vnegmac cm0, cm0, x0, x1, r0": lambda p, a, b: -(a + p),
    "vnegmsc cm0, cm0, x0, x1, r0": lambda p, a, b: -(a - p),
    "vaddmac cm0, cm0, cm1, x0, x1, r0": lambda p, a, b: a + b + p,
    "vsubmsc cm0, cm0, cm1, x0, x1, r0": lambda p, a, b: a - b - p,
    "vsub cm0, cm0, cm1, r0": lambda p, a, b: a - b,
    "vnegadd cm0, cm0, cm1, r0": lambda p, a, b: -(a + b),
    "vneg cm0, cm0, r0": lambda p, a, b: -a,
    "vclr cm0": lambda p, a, b: 0 * a,
}


@pytest.mark.parametrize("text", SUMS)
def test_the_configuration_zeroes_shifts_and_negates_terms(text, draw):
    core, (x, y), (a, b) = (
        core_of(text),
        draw("i2", 128).reshape(2, -1),
        draw("i4", 256).reshape(2, -1),
    )
    p = x.astype("i4") * y
    variations = {0: (p, a, b), 1: (p, 0 * a, b), 1 << 10: (p, a << 16, b), 1 << 11: (-p, a, b)}
    for flag, terms in (variations | {1 << 12: (p, -a, b), 1 << 13: (p, a, -b)}).items():
        after(core, x0=x, x1=y, cm0=a, cm1=b, r0=0x338 | flag)
        assert np.array_equal(lanes(core, "cm0", "i4"), SUMS[text](*terms)), flag


@pytest.mark.parametrize(("setting", "product"), [(28, matrix(4, 8, 4)), (60, elementwise(2))])
def test_bf16_products_sum_in_float32(setting, product):
    generator = np.random.default_rng(0)
    (x, y), start = (
        generator.normal(size=(2, 32)).astype(bfloat16),
        generator.normal(size=16).astype("f4"),
    )
    core = after(
        "vmsc.f bmh0, bml0, x0, x1, r0\nvadd.f bmh1, bml0, bml0, r0",
        x0=x,
        x1=y,
        bml0=start,
        r0=setting,
    )
    expected = start - product(x.astype(float), y.astype(float))
    assert np.array_equal(lanes(core, "bmh0", "f4"), expected.astype("f4"))
    assert np.array_equal(lanes(core, "bmh1", "f4"), 2 * start)


@pytest.mark.parametrize(
    ("first", "second", "seen", "latency"),
    [
        ("vbcst.32 x0, r1", "vadd.32 x2, x0, x3", "x2", 1),
        ("vbcst.32 x0, r1", "vmov wl2, wl0", "wl2", 1),
        ("vbcst.32 x0, r1", "vmov wl2, wh0", "wl2", 2),
        ("vbcst.32 x0, r1", "vmul cm0, x0, x1, r0", "cm0", 2),
        ("vmul cm1, x1, x1, r0", "vmac cm0, cm1, x3, x3, r0", "cm0", 2),
        ("vmul cm1, x1, x1, r0", "vmov cm0, cm1", "cm0", 5),
        ("vmul.f bml1, x1, x1, r2", "vmac.f bml0, bml1, x3, x3, r2", "bml0", 4),
    ],
)
def test_a_bypass_saves_a_cycle_only_for_readers_on_it(first, second, seen, latency):
    registers = {"r0": 0x338, "r1": 3, "r2": 60, "x1": np.ones(32, bfloat16)}
    cores = [after(f"{first}\n{nops(gap)}{second}", **registers) for gap in range(6)]
    assert [bool(core.register(seen)) for core in cores] == [gap + 1 >= latency for gap in range(6)]


@pytest.mark.parametrize(("dtype", "setting"), [("i2", 0x39A), ("i4", 0x322)])
@pytest.mark.parametrize(
    ("negated", "of_x", "of_y"),
    [(0x0A, 1j, 1j), (0xA0, -1j, 1j), (0x50, 1j, -1j), (0xFA, -1j, -1j)],
)
def test_complex_products_with_either_factor_conjugated(dtype, setting, negated, of_x, of_y):
    generator = np.random.default_rng(negated)
    x, y = (np.frombuffer(generator.bytes(64), each) for each in (dtype, "i2"))
    left, right = x[::2] + of_x * x[1::2], y[::2] + of_y * y[1::2]
    products = (left * right[: len(left)]).reshape(-1, 8).sum(0)
    start = np.arange(16)
    given = {"x0": x, "x1": y, "cm0": start, "r0": setting | negated << 16}
    core = after(f"vmsc cm1, cm0, x0, x1, r0\n{nops(5)}", **given)
    assert np.array_equal(lanes(core, "cm1", "i8"), start - products.view(float))
