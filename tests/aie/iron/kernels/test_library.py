"""The factories of `aie.iron.kernels`: their C++ runs on one core, against NumPy."""

import colorsys

import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.iron import kernels
from aie.iron.device import NPU1, NPU2
from aie.utils import bfp
from aie.utils.compile.utils import kernel_object
from tests.support.core import Bench, random_array

TOP, MIDDLE, BOTTOM = range(3)


@pytest.fixture(autouse=True)
def device():
    iron.set_current_device(NPU2())
    yield
    iron.set_current_device(None)


def buffers_for(function):
    random = np.random.default_rng(0)
    arrays = [i for i, type_ in enumerate(function.arg_types()) if hasattr(type_, "__args__")]
    sizes = [int(np.prod(function.arg_shape(i))) for i in arrays]
    made = [
        random_array(random, function.arg_dtype(i), max(n, 4))[:n]
        for i, n in zip(arrays, sizes, strict=True)
    ]
    return [array.copy() for array in made]


def call(function, *arguments, of=None, cascade=(), arch="aie2p"):
    assert len(arguments) == len(function.arg_types())
    bench = Bench(cascade=list(cascade))
    bench.call(kernel_object(of or function, arch), [(function.name, *arguments)])
    assert not bench.findings, bench.findings[0]
    return bench.cascade


def test_every_factory_has_a_default_that_names_its_source():
    assert len(kernels.factories()) == 87
    for name in set(kernels.factories()) - {"merge_rows"}:  # That has no default placeholders.
        function = getattr(kernels, name)()
        assert function is getattr(kernels, name)()
        assert kernel_object(function, "aie2p").sources[0].path.endswith(".cc")


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: kernels.passthrough(dtype=np.float64), "np.uint8 or np.int16 or np.int32"),
        (lambda: kernels.add(tile_size=512), "must be 1024"),
        (lambda: kernels.mm(input_dtype=np.int32), r"\(int32, int16\)"),
        (lambda: kernels.bn_conv2dk3_dw(stride=3), "1 or 2"),
    ],
)
def test_misuse_is_refused_at_the_users_line(make, complaint):
    with pytest.raises(ValueError, match=f"test_library.py:.*{complaint}"):
        make()


def test_elementwise_kernels_handle_a_length_that_is_no_whole_vector():
    scale = kernels.scale(200, np.int16)
    source, result, factor = buffers_for(scale)
    call(scale, source, result, factor, 200)
    assert (result == source * factor.astype("i2")).all()
    passthrough = kernels.passthrough(100, np.uint8)
    source, result = buffers_for(passthrough)
    call(passthrough, source, result, 100)
    assert (result == source).all()


def test_reductions():
    for function, model in (
        (kernels.reduce_add(70), np.sum),
        (kernels.reduce_max(70, bfloat16), np.max),
    ):
        source, result = buffers_for(function)
        source -= np.array(100, source.dtype)
        call(function, source, result, 70)
        assert result[0] == model(source).astype(source.dtype)


@pytest.mark.parametrize("name", ["relu", "gelu", "silu", "bf16_exp", "softmax"])
def test_activations_match_their_references(name):
    function = getattr(kernels, name)()
    source, result = buffers_for(function)
    call(function, source, result, *[1024] * (name == "softmax"))
    expected = getattr(kernels, f"{name}_ref")(source)
    # The errors are those of npu2's units: 6.1% for exp2, and 0.038 for tanh.
    rtol, atol = (0.1, 1e-30) if name in ("bf16_exp", "softmax") else (0.03, 0.06)
    assert np.allclose(result.astype("f4"), expected.astype("f4"), rtol, atol)


def in_tiles(matrix, height, width):
    rows, columns = matrix.shape
    return matrix.reshape(rows // height, height, columns // width, width).swapaxes(1, 2).ravel()


@pytest.mark.parametrize(
    ("arch", "source", "result", "transposed"),
    [
        ("aie2", np.int16, np.int32, False),
        ("aie2p", np.int8, np.int16, True),
        ("aie2p", bfloat16, np.float32, False),
    ],
)
def test_mm_adds_a_product_of_tiled_matrices(arch, source, result, transposed):
    iron.set_current_device(NPU1() if arch == "aie2" else NPU2())
    function = kernels.mm(16, 24, 32, source, result, b_col_maj=transposed, c_col_maj=transposed)
    random, (r, s, t) = np.random.default_rng(1), function.mac_dims
    a, b, c = (random.integers(-9, 9, shape) for shape in ((16, 24), (24, 32), (16, 32)))

    def stored(matrix, height, width):
        return in_tiles(matrix.T, width, height) if transposed else in_tiles(matrix, height, width)

    sums = stored(c, r, t).astype(result)
    call(
        function, in_tiles(a, r, s).astype(source), stored(b, s, t).astype(source), sums, arch=arch
    )
    assert (sums == stored(c + a @ b, r, t)).all()
    call(function.zero, sums, of=function, arch=arch)
    assert not sums.any()


def test_mv_takes_its_matrix_transposed_in_words():
    function = kernels.mv(32, 16)
    a, b, c = buffers_for(function)
    expected = c + a.reshape(8, 32, 2).swapaxes(0, 1).reshape(32, 16).astype("i4") @ b
    call(function, a, b, c)
    assert (c == expected).all()


def test_a_cascade_sums_the_products_of_its_cores():
    function = kernels.cascade_mm(4, 4, 4, np.int16, np.int32)
    a, b, c = buffers_for(function)
    expected, cascade = c + 3 * (a.reshape(4, 4).astype("i4") @ b.reshape(4, 4)).ravel(), []
    for link in (function.put_only, function.put_get, function.get_only):
        cascade = call(link, a, b, c, of=function, cascade=cascade)
    assert (c == expected).all()


def test_colour_conversions():
    rgba, out = buffers_for(kernels.rgba2gray(40))
    pixels = rgba.reshape(-1, 4)[:, :3].astype(float)
    call(kernels.rgba2gray(40), rgba, out, 40)
    assert abs(out - pixels @ [0.299, 0.587, 0.114]).max() < 0.51
    call(kernels.rgba2hue(40), rgba, out, 40)
    hues = np.array([colorsys.rgb_to_hsv(*pixel)[0] for pixel in pixels]) * 255
    assert abs((out - hues + 128) % 256 - 128).max() <= 2
    call(kernels.gray2rgba(40), out, rgba, 40)
    assert (rgba.reshape(-1, 4) == np.stack([out, out, out, np.full(40, 255)], axis=1)).all()


def test_line_filters():
    a, b, c, out, _ = buffers_for(kernels.filter2d(72))
    taps = np.array([[1, 2, 1], [0, 8, -4], [3, 2, 1]])
    call(kernels.filter2d(72), a, b, c, out, 72, (taps * 256).astype("i2"))
    padded = np.pad([a, b, c], ((0, 0), (1, 1)), "edge").astype(int)
    assert out.tolist() == [
        np.clip((padded[:, x : x + 3] * taps).sum() >> 4, 0, 255) for x in range(72)
    ]
    for kind, (below, above) in enumerate([(0, 200), (200, 0), (a, 99), (0, a), (a, 0)]):
        call(kernels.threshold(72), a, out, 72, 99, 200, kind)
        assert (out == np.where(a > 99, above, below)).all()
    call(kernels.add_weighted(72), a, b, out, 72, 1 << 14, 1 << 13, 0)
    assert (out == (a + b.astype(int) // 2).clip(max=255)).all()


def as_pixels(line, width):
    """[x][channel]."""
    return line.reshape(-1, width, 8).swapaxes(0, 1).reshape(width, -1).astype(int)


def as_taps(weights, inputs, taps=1):
    """[tap][in][out]."""
    blocks = weights.reshape(-1, inputs // 8, taps, 8, 8).transpose(2, 1, 3, 0, 4)
    return blocks.reshape(taps, inputs, -1).astype(int)


def requantised(sums, shift, dtype, ties_to_even=True):
    scaled, limits = sums / 2**shift, np.iinfo(dtype)
    return (np.rint(scaled) if ties_to_even else np.floor(scaled + 0.5)).clip(
        limits.min, limits.max
    )


def neighbours(lines, width, position, stride):
    """[tap][x][channel], with zeros outside the image."""
    rows = np.array([as_pixels(line, width) for line in lines])
    rows[0] *= position != TOP
    rows[2] *= position != BOTTOM
    padded = np.pad(rows, ((0, 0), (1, 1), (0, 0)))
    return np.array([padded[y, x : x + width : stride] for y in range(3) for x in range(3)])


def test_pointwise_convolutions_with_and_without_a_skip():
    function = kernels.bn_conv2dk1_relu(7, 24, 16)
    line, weights, out = buffers_for(function)
    call(function, line, weights, out, 7, 24, 16, 7)
    assert (
        as_pixels(out, 7) == requantised(as_pixels(line, 7) @ as_taps(weights, 24)[0], 7, "u1")
    ).all()
    function = kernels.conv2dk1_skip_init(8, 32, 16, skip_input_channels=8)
    first, second, weights, out, skip = buffers_for(function)
    call(function, first, second, weights, out, skip, 8, 32, 16, 8, 10, 1, 8)
    main = as_pixels(np.concatenate([first, second]), 8) @ as_taps(weights[:512], 32)[0]
    side = as_pixels(skip, 8) @ as_taps(weights[512:], 8)[0]
    total = requantised(main, 10, "i1", False) + requantised(side, 8, "i1", False)
    assert (as_pixels(out, 8) == requantised(total, 1, "u1", False)).all()


@pytest.mark.parametrize("position", [TOP, MIDDLE, BOTTOM])
def test_windowed_convolutions_pad_with_zeros(position):
    function = kernels.conv2dk3(10, 16, 8, weight_output_channels=16)
    *lines, weights, out = buffers_for(function)
    call(function, *lines, weights, out, 10, 16, 8, 3, 3, position, 9, 8)
    sums = np.einsum("txi,tio->xo", neighbours(lines, 10, position, 1), as_taps(weights, 16, 9))
    assert (as_pixels(out, 10) == requantised(sums[:, 8:], 9, "u1", False)).all()
    function = kernels.bn_conv2dk3_dw(14, 16, 16, stride=2)
    *lines, weights, out = buffers_for(function)
    call(function, *lines, weights, out, 14, 1, 16, 3, 3, position, 7, 0)
    sums = np.einsum("txc,tc->xc", neighbours(lines, 14, position, 2), as_pixels(weights, 9))
    assert (as_pixels(out, 7) == requantised(sums, 7, "u1")).all()


def test_two_cores_share_a_layer_over_the_cascade():
    first, second = (
        kernels.bn_conv2dk1_partial_put_i8(7, 32, 128),
        kernels.bn_conv2dk1_partial_get_relu_i8(7, 32, 16, 128),
    )
    line, weights, out = buffers_for(second)
    other = weights[::-1].copy()
    cascade = call(first, line, other, 7, 32, 16, 2, 1, 0, 0)
    assert not call(second, line, weights, out, 7, 32, 16, 8, 2, 2, 1, 0, 0, cascade=cascade)
    sums = as_pixels(line, 7) @ as_taps(np.concatenate([other, weights]), 32)[0]
    assert (as_pixels(out, 7)[:, 8:] == requantised(sums, 8, "u1")).all()


def test_binary_kernels():
    for function, model in ((kernels.add(), np.add), (kernels.mul(), np.multiply)):
        a, b, out = buffers_for(function)
        call(function, a, b, out)
        exact = model(a.astype("f4"), b.astype("f4"))
        assert np.allclose(out.astype("f4"), exact, rtol=2**-7)
        assert (out.astype("f4") <= exact).all()  # The core starts out rounding down.
    x, w1, w2, out = buffers_for(kernels.swiglu())
    call(kernels.swiglu(), x, w1, w2, out)
    x, w1, w2 = (array.astype("f4") for array in (x, w1, w2))
    assert np.allclose(
        out.astype("f4"), x * w1 * kernels.silu_ref(x * w2), 0.05, 0.06 * abs(x * w1)
    )
    for factory, model in (
        (kernels.bitwise_or, np.bitwise_or),
        (kernels.bitwise_and, np.bitwise_and),
    ):
        a, b, out = buffers_for(factory(40, np.int16))
        call(factory(40, np.int16), a, b, out, 40)
        assert (out == model(a, b)).all()


def test_a_projection_adds_its_skip_line():
    function = kernels.bn_conv2dk1_skip(7, 16, 8, np.int8)
    line, weights, out, skip = buffers_for(function)
    call(function, line, weights, out, skip, 7, 16, 8, 9, 1)
    main = requantised(as_pixels(line, 7) @ as_taps(weights, 16)[0], 9, "i1")
    assert (as_pixels(out, 7) == requantised(main + as_pixels(skip, 7), 1, "i1")).all()


def test_patches_are_embedded_eight_at_a_time():
    function = kernels.conv2dk14(64, 4, 8, kernel_width=4)
    pixels, weights, out = buffers_for(function)
    call(function, pixels, weights, out, 64, 4, 8, 4, 10)
    patches = np.vstack([as_pixels(eight, 8) for eight in pixels.reshape(2, -1)])
    scaled = patches @ as_taps(weights, 64)[0] / 1024
    assert (
        out[:128].reshape(16, 8) == np.trunc(scaled + np.sign(scaled) / 2).clip(-128, 127)
    ).all()


def test_pooling_averages_the_lines_and_the_classifier_reads_them():
    function = kernels.bn_conv2dk1_relu_xy_pool_padded(3, 8, 16)
    line, weights, pooled = buffers_for(function)
    lines = [np.roll(line, y) for y in range(3)]
    for y, row in enumerate(lines):
        call(function, row, weights, pooled, 3, 8, 8, 16, 7, y, 1, 0)
    taps = as_taps(weights[:64], 8)[0]
    mean = np.mean([requantised(as_pixels(row, 3) @ taps, 7, "u1") for row in lines], axis=(0, 1))
    assert abs(pooled[:8] - mean).max() < 0.6
    assert not pooled[8:].any()
    function = kernels.bn_fc_relu_ui16_pad(16, 8)
    _, weights, out = buffers_for(function)
    call(function, pooled, weights, out, 1, 8, 16, 8, 6)
    assert (out == requantised(pooled[:8].astype(int) @ as_taps(weights[:64], 8)[0], 6, "u1")).all()


def test_a_product_of_shuffled_blocks_is_that_of_their_values():
    a, b = np.random.default_rng(0).integers(-1, 2, (2, 16, 16)) / 4
    tiles = np.zeros((3, 16 * 16 * 9 // 8), np.uint8)
    for matrix, tiled in zip((a, b.T), tiles, strict=False):
        call(kernels.mm_bfp_shuffle(16, 16, 16), bfp.encode(matrix).ravel(), tiled, 16, 16, 0)
    call(kernels.mm_bfp(16, 16, 16), *tiles)
    assert (bfp.decode(tiles[2]).reshape(2, 2, 8, 8).swapaxes(1, 2).reshape(16, 16) == a @ b).all()
