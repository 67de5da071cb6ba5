"""A change to a module that Python parsed reaches the printer and the compiler."""

import numpy as np
import pytest

import aie.iron as iron
from aie.dialects.aie import tile
from aie.ir import InsertionPoint, Module
from aie.utils import NPUKernel
from aie.utils.compile.jit import CompilableDesign
from tests.support.front import add
from tilewright import DesignError


def parsed():
    return Module.parse(add.as_mlir(amount=41))


def first(module, name, **fields):
    ops = (op for op in module.operation.walk() if op.name == name)
    return next(op for op in ops if fields.items() <= op.attributes.items())


def test_a_changed_constant_changes_the_numbers():
    def design(amount):
        module = parsed()
        if amount != 41:
            first(module, "arith.constant", value=41).attributes["value"] = amount
        return CompilableDesign(lambda: module)

    for amount in (41, 5, 6):
        x, y = iron.arange(64, dtype=np.int32), iron.zeros(64, dtype=np.int32)
        NPUKernel(*design(amount).compile())(x, y)
        assert (y.numpy() - x.numpy() == amount).all()


def test_fields_can_be_set_and_ops_added_and_removed():
    module = parsed()
    first(module, "aie.core").stack_size = 2048
    device = first(module, "aie.device").body.blocks[0]
    with InsertionPoint.at_block_begin(device):
        tile(3, 4)
    device.operations.remove(first(module, "aie.runtime_sequence"))
    text = str(module)
    assert "stack_size = 2048" in text
    assert "aie.tile(3, 4)" in text
    assert "runtime_sequence" not in text
    assert str(Module.parse(text)) == text


def test_a_change_that_breaks_the_module_is_refused():
    module = parsed()
    constant = first(module, "arith.constant", value=41)
    constant.block.operations.remove(constant)
    with pytest.raises(DesignError):
        module.operation.verify()
