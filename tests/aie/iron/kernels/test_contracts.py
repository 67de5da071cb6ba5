"""The kernels that have a contract keep it."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from aie.helpers.util import is_array_type
from aie.iron import In, Out, kernels
from aie.iron.algorithms import kernel_design
from aie.utils.accuracy import error_stats
from aie.utils.verify import compare
from tilewright import configured, run_kernel

FACTORIES = {
    "zero": lambda: kernels.zero((3, 14), np.int16),
    "axpy": lambda: kernels.axpy(64),
    "convert_copy": lambda: kernels.convert_copy(64),
    "expand": lambda: kernels.expand(64),
    "transpose": lambda: kernels.transpose(16, 8, 4),
    "tanh": lambda: kernels.tanh(64),
    "sigmoid": lambda: kernels.sigmoid(64),
    "leaky_relu": lambda: kernels.leaky_relu(64),
    "rms_norm_eps": lambda: kernels.rms_norm_eps(40),
    "layer_norm_affine_cast": lambda: kernels.layer_norm_affine_cast(64),
    "rope_two_halves": lambda: kernels.rope(64, two_halves=True),
}


def arguments_for(kernel):
    random, bound = np.random.default_rng(0), dict(kernel.contract.parameter_bindings)
    for position, type_ in enumerate(kernel.arg_types()):
        if not is_array_type(type_):
            yield bound.get(position, 0.75)
            continue
        shape, dtype = kernel.arg_shape(position), kernel.arg_dtype(position)
        if dtype == np.uint8:  # Packed data, which must also read as finite scales.
            yield random.uniform(1, 2, shape[0] // 2).astype(bfloat16).view(dtype)
        else:
            yield random.uniform(-2, 2, shape).astype(dtype)


@pytest.mark.parametrize("name", FACTORIES)
def test_a_kernel_gives_what_its_reference_does(name):
    kernel = FACTORIES[name]()
    contract, arguments = kernel.contract, list(arguments_for(kernel))
    wanted = contract.reference(*(arguments[n] for n in contract.reference_indices()))
    assert run_kernel(kernel, *arguments).findings == []
    got = arguments[contract.out_index]
    assert compare(got, wanted.reshape(got.shape).astype(got.dtype), contract.tolerance)


PLACEHOLDERS = {"audio_token": 7, "image_token": -2, "audio_at": 900, "vision_at": 500}
#: A factory's arguments, and the numbers that its contract leaves open.
DESIGNS = {
    "argmax": ({"tile_size": 70, "dtype": bfloat16}, [100]),
    "argmax_combine": ({"dtype": bfloat16}, []),
    "affine_cast": ({"rows": 3}, []),
    "dwconv1d_channels_first": ({"seq_len": 32, "kernel_size": 17}, [32]),
    "dwconv1d_channels_last": ({"channels": 32}, []),
    "exp2f_vec": ({"tile_size": 64, "min_x": -1.5}, []),
    "gated_delta_rule": ({"rows": 3, "value_dim": 32, "blocks": 2}, [2]),
    "limbs_f32": ({"tile_size": 32}, []),
    "log10_clamp_f32": ({"tile_size": 64}, [1e-10, 8.0, 4.0, 0.25]),
    "magnitude_f32": ({"tile_size": 64}, []),
    "merge_rows": ({"block": 8, **PLACEHOLDERS}, []),
    "q4nx_dequant": ({"k_tile": 48, "group": 24, "ct_k": 16}, []),
    "row_addresses": ({"table_rows": 20_000, "row_bytes": 1 << 20}, [12, 77]),
    "selective_scan": ({"rows": 4, "blocks": 2}, [2]),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_made_from_a_contract_gives_what_its_reference_does(name):
    factory, (sizes, scalars) = getattr(kernels, name), DESIGNS[name]
    kernel = factory(**sizes)
    inputs = kernel_design.sample_inputs(kernel, calls=3)
    params = [each for each in inputs if each.ndim == 1]
    design = kernel_design.design(factory, calls=3, scalars=scalars, params=params, **sizes)
    size = kernel_design.output_size(kernel, calls=3)
    ins, out = kernel_design.upload(inputs, size, kernel.output_dtype(), fn=kernel, poison=True)
    outs = out if isinstance(out, tuple) else [out]

    def verdict():
        got = [each.numpy() for each in outs]
        return kernel.judge(
            got if outs is out else got[0], kernel.expected(inputs, scalars), calls=3
        )

    assert not verdict()
    with configured(strict=True):
        design(*ins, *outs)
    assert verdict(), verdict().detail


def test_argmax_takes_the_first_of_equals_and_passes_over_a_nan():
    x, record = np.full(70, -1, bfloat16), np.zeros(2, np.int32)
    x[[3, 21, 37, 50, 68]] = np.nan, -0.0, 0.0, 0.0, 0.0
    run_kernel(kernels.argmax(70, bfloat16), x, record, 70, 0)
    assert record.tolist() == [-(2**31), 21]


def test_a_table_brings_npu2_closer_to_the_sigmoid():
    x, got = np.linspace(-4, 4, 64).astype(bfloat16), np.zeros(64, bfloat16)
    run_kernel(kernels.sigmoid(64, use_lut=True), x, got, 64)
    assert abs(got - kernels.sigmoid_ref(x.astype(np.float32))).max() < 0.007  # Without, 0.019.


def test_a_logarithm_is_rounded_correctly_at_every_size_and_near_one():
    random, got = np.random.default_rng(0), np.zeros(2048, bfloat16)
    powers = random.uniform(-1, 1, 2048) * np.exp2(random.uniform(-22, 6.9, 2048))
    x = np.exp2(powers).astype(np.float32)
    run_kernel(kernels.log_f32(2048), x, got, 2048, offset := 2.0**-100)
    exact = np.log((x + np.float32(offset)).astype(np.float64))
    assert error_stats(got, exact).max_ulp_error < 0.5001
    assert compare(got, kernels.log_f32_ref(x, offset), kernels.log_f32().contract.tolerance)


def test_an_absent_factory_is_refused_by_name():
    with pytest.raises(AttributeError, match="lacks mlir-aie's 'mha'"):
        kernels.mha()


def test_a_worker_sets_the_rounding_that_a_contract_asks_for():
    x = np.random.default_rng(0).uniform(1, 2, 64).astype(bfloat16)
    got = np.zeros_like(x)
    with configured(device="npu1"):
        run_kernel(kernels.axpy(64), x, x, 0.75, got, 64)
    assert got.tolist() == (1.75 * x.astype(np.float32)).astype(bfloat16).tolist()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"roles": (In, int)}, "each role"),
        ({"roles": (In,)}, "no Out or InOut"),
        ({"roles": (In, Out), "parameter_bindings": ((0, 1),)}, "only Param"),
    ],
)
def test_a_contract_that_contradicts_itself_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        kernels.KernelContract(**fields)
