"""The kernels that have a contract keep it."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from aie.helpers.util import is_array_type
from aie.iron import In, Out, kernels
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
