import numpy as np
import pytest

import aie.compiler.aiecc.main as aiecc
import aie.iron as iron
from aie.dialects import aie, aiex
from aie.dialects.scf import for_, yield_
from aie.extras.context import mlir_mod_ctx
from aie.extras.util import find_ops
from aie.helpers.dialects.func import func
from aie.ir import Module, Type
from aie.passmanager import PassManager
from aie.utils import NPUKernel
from aie.utils.compile import compile_mlir_module
from tests.support.front import added_by, array, blamed_line, one_core

CONSUME, PRODUCE = aie.ObjectFifoPort.Consume, aie.ObjectFifoPort.Produce


def placed_design():
    @aie.device(iron.get_current_device().resolve())
    def _():
        shim, core = aie.tile(0, 0), aie.tile(0, 2)
        inbox = aie.object_fifo("inbox", shim, core, 2, array(4, 4))
        outbox = aie.object_fifo("outbox", core, shim, 2, array(4, 4))
        table = aie.buffer(core, array(2), "table", initial_value=np.array([1, 2]))

        @func
        def bump(before: array(16), after: array(16), amount: np.int32):
            for i in for_(16):
                after[i] = before[i] + amount
                yield_([])

        @aie.core(core)
        def _():
            for _ in for_(0xFFFFFFFF):
                bump(inbox.acquire(CONSUME, 1), outbox.acquire(PRODUCE, 1), table[0] + table[-1])
                inbox.release(CONSUME, 1)
                outbox.release(PRODUCE, 1)

        @aiex.runtime_sequence(array(64), array(64))
        def sequence(x, y):
            aiex.npu_dma_memcpy_nd(metadata=inbox, bd_id=0, mem=x, sizes=[1, 1, 1, 64])
            aiex.npu_dma_memcpy_nd(metadata=outbox, bd_id=1, mem=y, sizes=[1, 1, 1, 64])
            aiex.dma_wait(outbox)


def test_a_placed_design_runs_directly_and_from_its_text(tmp_path):
    assert added_by(iron.jit(lambda x, y: placed_design())) == 3
    with mlir_mod_ctx() as context:
        placed_design()
    paths = tmp_path / "a.xclbin", tmp_path / "a.bin"
    compile_mlir_module(str(context.module), xclbin_path=paths[0], insts_path=paths[1])
    assert added_by(NPUKernel(*paths)) == 3


def test_parsed_ops_can_be_found_and_read():
    text = """aie.device(npu1) { aie.runtime_sequence() {
        aiex.npu.write32 {address = 16 : ui32, column = 0 : i32, row = 2 : i32, value = 7 : ui32}
    } }"""
    (write,) = find_ops(Module.parse(text), lambda op: isinstance(op.opview, aiex.NpuWrite32Op))
    assert write.column and (write.column.value, write.address, write.value) == (0, 16, 7)
    assert write.parent.parent.device is aie.AIEDevice.npu1


def test_a_pass_changes_the_module():
    module = one_core(lambda source, sink: None).resolve_program()
    PassManager.parse("builtin.module(aie.device(aie-place-tiles))").run(module.operation)
    assert "aie.tile(0, 2)" in str(module) and "logical_tile" not in str(module)


def test_a_bad_field_is_blamed_on_the_line_that_gave_it():
    with mlir_mod_ctx() as context:
        aie.device(aie.AIEDevice.npu1)(lambda: aie.tile(-1, 2))  # here
    with pytest.raises(ValueError, match=r"'col' of aie\.tile is -1") as caught:
        str(context.module)
    assert blamed_line(caught).endswith("# here")


def test_aiecc_takes_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mlir_mod_ctx() as context:
        placed_design()
    aiecc.run(context.module, "--aie-generate-npu-insts --npu-insts-name=i.bin")
    assert (tmp_path / "i.bin").stat().st_size > 0
    with pytest.raises(RuntimeError, match="aiecc failed"):
        aiecc.run("not MLIR")


def in_device(build):
    with mlir_mod_ctx() as context:
        aie.device(aie.AIEDevice.npu1)(lambda: build(aie.tile(0, 2), aie.tile(0, 0)))
    return str(context.module)


def test_a_packet_flow_takes_one_destination_in_parts_and_bundles_by_number():
    trace, dma = aie.WireBundle.Trace, aie.WireBundle.DMA
    forms = (
        lambda a, b: aie.packetflow(3, a, trace, 0, {"dest": b, "port": dma, "channel": 1}, True),
        lambda a, b: aie.packetflow(3, a, 9, 0, b, 1, 1, True),
        lambda a, b: aie.packetflow(
            3, a, trace, 0, dest=b, dest_port=dma, dest_channel=1, keep_pkt_header=True
        ),
    )
    (text,) = set(map(in_device, forms))
    assert "Trace : 0" in text and "DMA : 1" in text and "keep_pkt_header = true" in text
    with pytest.raises(ValueError, match="is 11, but must be one of"):
        in_device(lambda a, b: aie.packetflow(3, a, 11, 0, b, 1, 1))


def test_a_result_goes_by_its_name_in_the_dialect():
    def build(core, shim):
        made = aie.BufferOp(buffer=Type.parse("memref<4xi32>"), tile=core)
        assert made.buffer is made.result

    assert "aie.buffer(%tile_0_2) : memref<4xi32>" in in_device(build)
