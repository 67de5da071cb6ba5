"""What compiling alone can tell of a design: that it will not fit, or will probably hang."""

import struct

import pytest

from tests.support.compiler import (
    ADD_ONE,
    acquire,
    adder,
    build,
    core,
    design,
    fifo,
    release,
    through,
    transfer,
)
from tests.support.core import kernel_of
from tilewright import DesignError
from tilewright.formats.control_elf import ControlElf
from tilewright.formats.transaction import AddressPatch, Transaction
from tilewright.target import BlockWrite

FIFOS = fifo("in", "%shim", "%a", 16) + fifo("out", "%a", "%shim", 16)
WORKER = adder("%a", ["in"], "out", 16)


def warnings_of(text, **options):
    built = build(text, **options)
    built.xclbin()
    return [f"{each.severity}[{each.kind}]: {each.message}" for each in built.warnings]


def test_a_fifo_that_a_worker_needs_and_no_sequence_moves_is_named():
    assert warnings_of(ADD_ONE) == []
    staged = fifo("far", "%shim", "%mem", 16) + fifo("in", "%mem", "%a", 16)
    staged += "aie.objectfifo.link [@far] -> [@in] ([] [])\n" + fifo("out", "%a", "%shim", 16)
    (unfilled,) = warnings_of(through(staged + WORKER, 16, fill=" "))
    assert unfilled.startswith("warning[deadlock]: no sequence fills 'far'")
    (undrained,) = warnings_of(through(FIFOS + WORKER, 16, drain=" "))
    assert undrained.startswith("warning[deadlock]: no sequence drains 'out'")


@pytest.mark.parametrize(
    ("rounds", "ending", "count"), [(4, "", 1), (1, "", 0), (4, release("in", "Consume"), 0)]
)
def test_a_loop_must_release_the_input_that_it_acquires(rounds, ending, count):
    body = acquire("in", "Consume", 16, "%x") + ending
    found = warnings_of(design(fifo("in", "%shim", "%a", 16) + core("%a", body, rounds)))
    assert len(found) == count and all("acquires from 'in' and never" in each for each in found)


def test_a_cut_depth_gets_a_remark_unless_each_end_has_its_own():
    def with_depth(depth):
        fifos = fifo("in", "%shim", "%a", 16, depth) + fifo("out", "%a", "%shim", 16)
        return warnings_of(through(fifos + WORKER, 16))

    (remark,) = with_depth("5 : i32")
    assert remark.startswith("remark[fifo-depth]: 'in' has a depth of 2 on tile (0, 2), not 5")
    assert with_depth("[5 : i32, 5 : i32]") == []


def with_kernel(source, folder, buffers=1):
    (folder / "k.o").write_bytes(kernel_of(source).to_bytes())
    data = "".join(f"%d{n} = aie.buffer(%a) : memref<2048xi32>\n" for n in range(buffers))
    text = f"""{data} func.func private @k(memref<2048xi32>) attributes {{link_with = "k.o"}}
    aie.core(%a) {{ func.call @k(%d0) : (memref<2048xi32>) -> ()
    aie.end }}"""
    return warnings_of(design(text), search_dirs=(folder,))


def test_statics_must_fit_beside_the_buffers(tmp_path):
    def table(size, buffers):
        source = f'static char table[{size}]; extern "C" void k(int *p) {{ *p = table[*p]++; }}'
        return with_kernel(source, tmp_path, buffers)

    room = 65536 - 1024 - 8192
    assert table(room, 1) == []
    with pytest.raises(DesignError, match=rf"(?s)does-not-fit.*leave {room}.*'table' takes"):
        table(room + 1, 1)
    (scattered,) = table(20000, 4)
    assert scattered.startswith("warning[does-not-fit]") and "largest gap" in scattered


def test_a_kernel_that_is_unrolled_beyond_program_memory_is_refused(tmp_path):
    def unrolled(pragma):
        source = f"""#include <aie_api/aie.hpp>
        extern "C" void k(int *p) {{
          #pragma {pragma}
          for (int i = 0; i < 2048; i++) p[i] = p[p[i] & 2047] * (2 * i + 3) + p[i];
        }}"""
        return with_kernel(source, tmp_path)

    assert unrolled("nounroll") == []
    with pytest.raises(DesignError, match=r"(?s)does-not-fit.*program memory.*'k' takes at least"):
        unrolled("unroll 2048")


def test_an_elf_has_no_address_in_the_descriptors_that_xrt_adds_to():
    fill = transfer("in", "%x : memref<64xi32>", 16).replace("offset = 0", "offset = 32")
    built = build(through(FIFOS + WORKER, 64, 16, fill=fill))
    for data in (built.instruction_elf(), built.full_elf()):
        ops = Transaction.from_bytes(ControlElf.from_bytes(data).sequences[0].instructions).ops
        assert [op.offset for op in ops if isinstance(op, AddressPatch)] == [128, 0]
        assert [op.words[1] for op in ops if isinstance(op, BlockWrite)] == [0, 0]


def test_an_elf_cannot_patch_a_descriptor_that_it_does_not_hold():
    patch = "aiex.npu.address_patch {addr = 0x1d004 : ui32, arg_idx = 0 : i32, arg_plus = 0 : i32}"
    built = build(design(f"aie.runtime_sequence(%x : memref<4xi32>) {{ {patch} }}"))
    assert built.instructions()
    with pytest.raises(DesignError, match="an ELF cannot hold this address patch"):
        built.instruction_elf()


def test_a_descriptor_may_have_over_two_to_the_31_elements():
    count = 3 << 30
    buffer = f"%x : memref<{count}xbf16>"
    body = f"""aie.shim_dma_allocation @in(%shim, MM2S, 0)
    aie.runtime_sequence({buffer}) {{ {transfer("in", buffer, count)} }}"""
    assert struct.pack("<I", count // 2) in build(design(body)).instructions()


def test_ids_that_no_four_rules_can_sort_are_refused_by_that_name():
    def routed(tile_of):
        ends = "aie.packet_source<%shim, DMA : 0> aie.packet_dest<{}, DMA : 0>"
        flows = (f"aie.packet_flow({n}) {{ {ends.format(tile_of(n))} }}\n" for n in range(8))
        return build(design("".join(flows), "npu2_1col", tiles)).routed

    tiles = "%shim = aie.tile(0, 0) %t0 = aie.tile(0, 2) %t1 = aie.tile(0, 3) %t2 = aie.tile(0, 4)"
    routed(lambda n: f"%t{n // 4}")
    with pytest.raises(DesignError, match=r"need \d+ rules, and an input has 4"):
        routed(lambda n: f"%t{n % 3}")
