"""What only AIE2P has, against NumPy models that owe nothing to the lane library."""

import random

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.isa import random_instruction
from tilewright import isa
from tilewright.diagnostics import DesignError
from tilewright.isa.builtins import BFP16, F32, Kind, builtins_of
from tilewright.isa.steps import executes, steps_of
from tilewright.sim.emulator import Core, library

TARGET = isa.core_target("aie2p")
WAIT = "nop\n" * 10
IN, OUT = 0x71000, 0x72000
SIGNED = 0x300
rng = np.random.default_rng(2)


def run(text, memory=b"", **registers):
    code = isa.assemble(f"{text}\n{WAIT}ret lr\n{WAIT}", TARGET).sections[0].data
    core = Core((TARGET, code))
    core.write(IN, bytes(memory))
    core.call(
        **{
            name: value if isinstance(value, int) else int.from_bytes(bytes(value), "little")
            for name, value in registers.items()
        }
    )
    return core


def lanes(core, name, dtype):
    return np.frombuffer(core.register(name).to_bytes(TARGET.isa.bits(name) // 8, "little"), dtype)


def integers(dtype, count):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def test_every_form_has_steps_that_the_runtime_knows():
    kinds, generator = library.step_kinds(TARGET), random.Random(0)
    for form in filter(executes, TARGET.isa.forms.values()):
        assert {s.kind for s in steps_of(TARGET, random_instruction(form, generator))} <= {*kinds}


def test_the_scalar_unit_multiplies_and_adds_and_counts_bits():
    text = "mac r0, r0, r2, r3\nmsc r1, r1, r2, r3\npopcount r4, r3"
    core = run(text, r0=100, r1=100, r2=3, r3=7)
    assert [core.register(f"r{n}") for n in (0, 1, 4)] == [121, 79, 3]


@pytest.mark.parametrize(("name", "result"), [("sqrt", 4), ("invsqrt", 0.25), ("inv", 0.0625)])
def test_a_scalar_function_takes_and_gives_floats_or_fixed_point(name, result):
    text = f"{name} r0, r2\n{name} r1.flt2fx, s3, r3.fx2flt, s2"
    core = run(text, r2=np.float32([16]), r3=16 << 3, s2=3, s3=8)
    assert (lanes(core, "r0", np.float32)[0], core.register("r1")) == (result, result * 256)


@pytest.mark.parametrize("sign", [0, 1])
@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize(
    ("times", "vector", "sums"), [(2, "wl0", "bmll0"), (2, "x0", "cml0"), (4, "x0", "dm0")]
)
def test_a_mode_register_chooses_the_widths_of_an_accumulator(times, vector, sums, mode, sign):
    wide = 4 << mode
    narrow = np.dtype(f"{'ui'[sign]}{wide // times}")
    values = integers(narrow, TARGET.isa.bits(vector) // 8 // narrow.itemsize)
    text = f"vups.{times}x {sums}, {vector}, s0, upssign{sign}\n{WAIT}"
    text += f"vst.srs.{times}x {sums}, s1, srssign{sign}, [p0], #64"
    core = run(text, **{vector: values}, s0=5, s1=7, crupsmode=mode, crsrsmode=mode, p0=OUT)
    assert np.array_equal(lanes(core, sums, f"i{wide}"), values.astype(np.int64) << 5)
    assert core.read(OUT, values.nbytes) == (values >> 2).tobytes()


def test_packing_undoes_unpacking_in_both_sizes():
    values = integers(np.int8, 64)
    for size, dtype in enumerate((np.int8, np.int16)):
        text = f"vldb.unpack y1, unpacksign1, [p0, #0]\n{WAIT}vpack x0, y1, packsign1"
        core = run(text, values, p0=IN, crunpacksize=size, crpacksize=size)
        nibbles = np.stack([values << 4 >> 4, values >> 4], 1).ravel()
        assert np.array_equal(lanes(core, "y1", dtype), values if size else nibbles)
        assert np.array_equal(lanes(core, "x0", np.int8), values)


def modelled(shape, x, y):
    rows, terms, columns, channels = shape[1:]
    if shape.kind is Kind.ELEMENTWISE:
        return (x[: terms * channels] * y[: terms * channels]).reshape(terms, -1).sum(0)
    if shape.kind is Kind.CONVOLUTION:
        x, y = x.reshape(-1, channels), y.reshape(-1, channels)
        return np.ravel([(x[n : n + terms] * y[:terms]).sum(0) for n in range(rows)])
    left = x[: rows * terms * channels].reshape(rows, terms, channels)
    right = y[: terms * columns * channels]
    if shape.kind is Kind.TRANSPOSED:
        return np.einsum("rtc,ktc->rkc", left, right.reshape(columns, terms, channels)).ravel()
    return np.einsum("rtc,tkc->rkc", left, right.reshape(terms, columns, channels)).ravel()


def factor(kind, signed):
    """The bytes of a register, and the numbers that they stand for."""
    bits = kind.element.bits
    data = integers(f"{'ui'[signed]}{max(bits // 8, 1)}", kind.length * bits // max(bits, 8))
    numbers = np.stack([data << 4 >> 4, data >> 4], 1).ravel() if bits == 4 else data
    return data, numbers.astype(np.int64)


PRODUCTS = [p for p in builtins_of("aie2p").products if p.mode is not None and not p.is_sparse]


@pytest.mark.parametrize("signs", [(1, 1), (0, 1), (1, 0)])
@pytest.mark.parametrize(
    "product", [p for p in PRODUCTS if p.sum is not F32], ids=lambda p: p.symbol
)
def test_each_integer_product(product, signs):
    (x, left), (y, right) = factor(product.x, signs[0]), factor(product.y, signs[1])
    a, b = ("x0", "y0")[x.nbytes > 64], ("x2", "y1")[y.nbytes > 64]
    dtype = np.dtype(f"i{product.sum.bits // 8}")
    start = integers(dtype, 256 // dtype.itemsize)
    setting = product.mode << 1 | signs[0] << 9 | signs[1] << 8
    text = f"vmac dm0, dm0, {a}, {b}, r0\nnop\nvmsc dm1, dm0, {a}, {b}, r0"
    core = run(text, dm0=start, r0=setting, **{a: x, b: y})
    expected = (start + modelled(product.shape, left, right)).astype(dtype)
    assert np.array_equal(lanes(core, "dm0", dtype), expected)
    assert np.array_equal(lanes(core, "dm1", dtype), start), "the bypass brings the first sum"


@pytest.mark.parametrize(
    "product", [p for p in builtins_of("aie2p").products if p.is_sparse], ids=lambda p: p.symbol
)
def test_a_sparse_factor_has_two_of_each_four_elements_and_a_mask(product):
    (x, left), (y, right) = factor(product.x, 1), factor(product.y, 1)
    kept = rng.permuted(np.tile([True, True, False, False], (len(y) // 4, 1)), axis=1).ravel()
    mask = np.packbits(kept.repeat(y.itemsize), bitorder="little")
    a, setting = ("x4", "y2")[x.nbytes > 64], product.mode << 1 | SIGNED
    core = run(f"vmul dm0, {a}, qx0, r0", x0=y[kept], q0=mask, r0=setting, **{a: x})
    dtype = f"i{product.sum.bits // 8}"
    expected = modelled(product.shape, left, right * kept).astype(dtype)
    assert np.array_equal(lanes(core, "dm0", dtype), expected)


def test_bf16_lanes_are_multiplied_and_added_with_one_rounding():
    x, y = (rng.standard_normal(64).astype(bfloat16) for _ in range(2))
    start = rng.standard_normal(64).astype(np.float32)
    x[:2], y[:2] = [1e-39, 2e38], [1e30, 2]
    start[1] = -3e38
    given = {"y0": x.view(np.uint16), "y1": y.view(np.uint16), "dm0": start, "r0": 60}
    core = run("vmac.f dm1, dm0, y0, y1, r0\nvmac.f dm2, dm0, x0, x2, r0", **given)
    expected = (start + x.astype(float) * y.astype(float) * (np.arange(64) > 0)).astype(np.float32)
    assert np.array_equal(lanes(core, "dm1", np.float32), expected)
    assert np.array_equal(lanes(core, "dm2", np.float32)[:32], expected[:32])


def test_a_move_forwards_the_high_half_of_a_vector():
    half = integers(np.uint8, 32)
    core = run("vmov wh8, wl6\nvbor x0, x8, x8\nvmov wl2, wh0", wl6=half)
    assert np.array_equal(lanes(core, "wl2", np.uint8), half)


@pytest.mark.parametrize("exponents", [(100, 150), (0, 256), (0, 90), (190, 256)])
def test_blocks_of_any_size_are_multiplied_and_added_with_one_rounding(exponents):
    mantissas, powers = integers(np.int8, 128).reshape(2, 8, 8), rng.integers(*exponents, (2, 8))
    x, y = mantissas * 2.0 ** (powers[..., None] - 133)
    start = rng.standard_normal(64).astype(np.float32) * (np.arange(64) % 2)
    given = {f"x{n}": mantissas[n] for n in (0, 1)} | {f"e{n}": np.uint8(powers[n]) for n in (0, 1)}
    core = run("vmsc.f dm1, dm0, ex0, ex1, r0", dm0=np.float32(start), r0=0x30C, **given)
    with np.errstate(over="ignore"):
        expected = np.float32(start - (x @ y.T).ravel())
    assert np.array_equal(lanes(core, "dm1", np.float32), expected * (abs(expected) >= 2.0**-126))


def test_negating_single_terms_is_refused():
    with pytest.raises(DesignError, match=r"unmodelled.*mode 0xa0308"):
        run("vmul dm0, x0, x1, r0", r0=0xA0308)


def blocks(count):
    """As memory holds them, and their values."""
    packed = integers(np.int8, 9 * count).reshape(count, 9).copy()
    packed[:, 0] = rng.integers(120, 127, count)
    return packed, packed[:, 1:] * 2.0 ** (packed[:, :1].astype(int) - 133)


def test_blocks_come_through_a_fifo_and_are_multiplied():
    assert any(p.x.element is BFP16 for p in PRODUCTS)
    packed, values = blocks(16)
    text = "vlda.fill.512 [p0, lf0, r24]\nvlda.pop.576 ex0, [p0, lf0, r24]\n"
    text += f"vldb.pop.576 ex1, [p0, lf0, r24]\n{WAIT}vmul.f dm0, ex0, ex1, r0"
    core = run(text, packed, p0=IN, r0=780)
    assert np.array_equal(lanes(core, "dm0", np.float32), (values[:8] @ values[8:].T).ravel())
    assert not core.warnings


@pytest.mark.parametrize(("bits", "size"), [(576, 8), (544, 16)])
def test_floats_leave_as_blocks_that_share_their_largest_exponent(bits, size):
    values = rng.standard_normal(64).astype(np.float32)
    text = f"vst.push.{bits}.conv.bfp16ebs{size}.fp32 dm0, [p2, sf, r26]\n"
    core = run(text + "vst.flush.512.conv [p2, sf, r26]", dm0=values, p2=OUT)
    stored = np.frombuffer(core.read(OUT, bits // 8), np.int8).reshape(-1, size + 1)
    exponents = (values.view(np.uint32) >> 23 & 255).reshape(-1, size).max(1).astype(int)
    assert np.array_equal(stored[:, 0].view(np.uint8), exponents)
    scaled = values.reshape(-1, size) * 2.0 ** (133 - exponents[:, None])
    assert np.array_equal(stored[:, 1:], np.floor(scaled))
    assert (core.register("p2"), core.register("r26")) == (OUT + bits // 8, 0)


@pytest.mark.parametrize("source", [0, 3, 36])
@pytest.mark.parametrize("target", [0, 1, 60])
def test_the_fifos_copy_between_any_two_addresses(source, target):
    data = rng.bytes(256)
    text = "vldb.fill.512 [p1, lf1, r25]\n"
    text += "".join(f"vldb.pop.512 x{n}, [p1, lf1, r25]\n" for n in range(3)) + WAIT
    text += "".join(f"vst.push.512 x{n}, [p2, sf, r26]\n" for n in range(3))
    core = run(text + "vst.flush.512 [p2, sf, r26]", data, p1=IN + source, p2=OUT + target)
    assert core.read(OUT, 256) == (bytes(target) + data[source : source + 192]).ljust(256, b"\0")


def test_a_pop_that_moves_on_counts_from_the_streams_position():
    data = rng.bytes(512)
    fill = "vlda.fill.512 [p0, lf0, r24]\n"
    text = f"{fill}vlda.pop.512 x0, [p0, lf0, r24, m0]\n{fill}vlda.pop.512 x1, [p0, lf0, r24]"
    core = run(text, data, p0=IN + 8, m0=100)
    assert bytes(lanes(core, "y0", np.uint8)) == data[8:72] + data[172:236]


def test_a_fifo_that_runs_dry_is_a_finding():
    core = run("vlda.pop.576 ex0, [p0, lf0, r24]", p0=IN)
    assert [each.kind for each in core.warnings] == ["fifo"]


def test_the_cascade_is_added_to_each_quarter_in_turn():
    parts = [integers(np.int32, 16) for _ in range(4)]
    text = f"vadd dm0, dm0, scd[r31++], r0\n{WAIT}" * 4 + f"ret lr\n{WAIT}"
    core = Core((TARGET, isa.assemble(text, TARGET).sections[0].data))
    core.cascade_in.extend(part.tobytes() for part in parts)
    core.call()
    assert np.array_equal(lanes(core, "dm0", np.int32), np.concatenate(parts))
    assert core.register("r31") == 4


def test_translating_only_the_hot_bundles_changes_nothing():
    body = "vlda x0, [p0], #64 ; vmac dm0, dm0, x0, x0, r0\nvshuffle x1, x0, x1, r2\n"
    body += "vadd.16 x2, x1, x2\n.Llast:\npadda [p0], #-64\n"
    setup = "movxm ls, #.Lfirst\nmovxm le, #.Llast\nmovxm lc, #3000\n"
    text = f"{setup}{WAIT * 6}.Lfirst:\n{body}{WAIT}ret lr\n{WAIT}"
    core = Core((TARGET, isa.Code.from_elf(isa.assemble(text, TARGET)).segments[0]))
    core.write(IN, rng.bytes(64))
    results = []
    for whole in (None, False, True):
        if whole is not None:
            core.program.translate(whole)
        cycles = core.call(p0=IN, r0=SIGNED | 8, r2=20, dm0=0, y0=0, x2=0)
        results.append((cycles, core.register("dm0"), core.register("x2")))
    assert results[0] == results[1] == results[2] and cycles > 12000 and core.program.is_translated


def test_part_word_stores_that_overlap_are_an_error_since_their_fate_is_unknown():
    text = f"st.s8 r1, [p0], #1\nnop\nst.s8 r1, [p0], #1\n{WAIT}ret lr\n{WAIT}"
    core = Core((TARGET, isa.assemble(text, TARGET).sections[0].data), errata=True)
    with pytest.raises(DesignError, match=r"store-spacing.*2 cycles before the next"):
        core.call(p0=OUT)
