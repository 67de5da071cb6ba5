"""A change to a module that Python parsed reaches the printer and the compiler."""

import numpy as np
import pytest

import aie.iron as iron
from aie.dialects import aiex, arith, memref
from aie.dialects.aie import DeviceOp, EndOp, device, tile
from aie.dialects.func import FuncOp
from aie.extras.context import mlir_mod_ctx
from aie.ir import IndexType, InsertionPoint, MemRefType, Module
from aie.passmanager import PassManager
from aie.utils import NPUKernel
from aie.utils.compile.jit import CompilableDesign
from tests.support.front import add
from tilewright import DesignError
from tilewright.xrt.launch import read_design, run_design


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


def test_a_parsed_function_can_be_inlined_by_cloning_its_ops():
    source = Module.parse("""func.func @f(%a: memref<4xi32>, %b: memref<4xi32>) {
        affine.for %i = 0 to 4 {
          %v = affine.load %a[%i] : memref<4xi32>
          affine.store %v, %b[%i] : memref<4xi32>
        }
        memref.copy %a, %b : memref<4xi32> to memref<4xi32>
        return }""").body.operations[0]
    assert isinstance(source, FuncOp)
    module = Module.create()
    with InsertionPoint(module.body):
        target = FuncOp("g", ([argument.type for argument in source.arguments], []))
    with InsertionPoint(target.add_entry_block()):
        copies = [op.clone() for op in source.entry_block.operations]
    for old, new in zip(source.arguments, reversed(target.arguments), strict=True):
        old.replace_all_uses_with(new)
        assert not old.uses
    assert "memref.copy %arg1, %arg0" in str(module)
    copies[1].operands[0] = target.arguments[0]
    assert "memref.copy %arg0, %arg0" in str(module)
    copies[1].erase()
    PassManager.parse("builtin.module(func.func(affine-loop-unroll))").run(module.operation)
    assert str(module).count("affine.load %arg1") == 4 and "memref.copy" not in str(module)


def test_a_parsed_device_ends_in_the_op_that_its_text_leaves_out():
    module = Module.parse("aie.device(npu1) {}")
    body = first(module, "aie.device").body.blocks[0]
    (end,) = body.operations
    assert isinstance(end, EndOp)
    with InsertionPoint(end):
        tile(0, 2)
    assert module.operation.verify()
    assert "aie.tile(0, 2)" in str(module) and "aie.end" not in str(module)
    with InsertionPoint(body):
        tile(0, 3)
    with pytest.raises(DesignError, match="must be the last op"):
        module.operation.verify()


@pytest.mark.parametrize("owner", ["func.func", "affine.for", "scf.while"])
def test_ops_go_in_before_any_kind_of_terminator(owner):
    module = Module.parse("""func.func @f(%more: i1) {
        affine.for %i = 0 to 4 {}
        scf.while (%go = %more) : (i1) -> () { scf.condition(%go) } do { scf.yield %more : i1 }
        return }""")
    block = first(module, owner).regions[0].blocks[0]
    with InsertionPoint.at_block_terminator(block):
        seven = arith.constant(7, IndexType.get())
    assert block.operations[-2] is seven.owner and module.operation.verify()


def test_parsed_attributes_have_a_value():
    (function,) = Module.parse("func.func private @f() attributes {depth = 0}").body.operations
    values = [function.attributes[name].value for name in ("sym_visibility", "depth")]
    assert values == ["private", 0]


def test_a_parsed_device_moves_into_another_module_under_a_new_name():
    module, device = Module.create(), DeviceOp.parse(str(parsed().body.operations[0]))
    device.sym_name = "stage"
    module.body.append(device)
    assert module.operation.verify() and "@stage" in str(module)


def test_two_designs_are_fused_into_one_elf_over_parts_of_a_buffer(tmp_path):
    texts = {
        name: str(Module.parse(add.as_mlir(amount=n)).body.operations[0])
        for name, n in (("one", 1), ("ten", 10))
    }

    def fused():
        with mlir_mod_ctx() as context:
            for name, text in texts.items():
                stage = DeviceOp.parse(text)
                stage.sym_name = name
                context.module.body.append(stage)
            part = MemRefType(
                first(context.module, "aie.runtime_sequence").body.blocks[0].arguments[0].type
            )

            @device(stage.device)
            def main():
                @aiex.runtime_sequence(np.ndarray[(192,), np.dtype[np.int32]])
                def sequence(whole):
                    for start, name in ((0, "one"), (64, "ten")):
                        with InsertionPoint(aiex.ConfigureOp(name).body.blocks.append()):
                            views = (
                                memref.subview(whole, [at], [64], [1]) for at in (start, start + 64)
                            )
                            aiex.RunOp(
                                "sequence",
                                [
                                    memref.reinterpret_cast(part, v, [], [], [], [0], [64], [1])
                                    for v in views
                                ],
                            )

        return context.module

    (tmp_path / "fused.mlir").write_text(str(fused()))
    (result,) = run_design(
        read_design((tmp_path / "fused.mlir"), None, None), {0: np.arange(192, dtype=np.int32)}
    )
    assert (result[128:] == np.arange(64) + 11).all()
