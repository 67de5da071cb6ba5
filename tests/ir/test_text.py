import random

import pytest

from tests.support.compiler import ADD_ONE, design, lowered, ops
from tilewright import DesignError, TilewrightError, ir
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.types import contents_of

AUGUST = """
%buffer = aie.buffer(%mem) {sym_name = "x"} : memref<64xi32>
%lock = aie.lock(%mem, 0)
aie.memtile_dma(%mem) {
  aie.dma_start(MM2S, 0, ^bd, ^end)
^bd:
  %one = arith.constant 1 : i32
  aie.use_lock(%lock, AcquireGreaterEqual, %one)
  aie.dma_bd(%buffer : memref<64xi32> offset = 4 len = 16 sizes = [2, 4] strides = [8, 1]
    pad [<const_pad_before = 1, const_pad_after = 1>, <const_pad_before = 0, const_pad_after = 0>])
  aie.next_bd ^bd
^end:
  aie.end
}
aie.runtime_sequence() {
  %address = arith.constant 1024 : i32
  %value = arith.constant 7 : i32
  aiex.npu.write32(%address, %value) {column = 0 : i32, row = 2 : i32} : i32, i32
}
"""
APRIL = """
%buffer = aie.buffer(%mem) {sym_name = "x"} : memref<64 x i32>
%lock = aie.lock(%mem, 0)
aie.memtile_dma(%mem) {
  aie.dma_start("MM2S", 0, ^bd, ^end)
^bd:
  aie.use_lock(%lock, AcquireGreaterEqual, 1)
  aie.dma_bd(%buffer : memref<64xi32>, 4, 16, [<size = 2, stride = 8>, <size = 4, stride = 1>],
    [<const_pad_before = 1, const_pad_after = 1>, <const_pad_before = 0, const_pad_after = 0>])
  aie.next_bd ^bd
^end:
  aie.end
}
aie.runtime_sequence() {
  aiex.npu.write32 {address = 1024 : ui32, value = 7 : ui32, column = 0 : i32, row = 2 : i32}
}
"""


def reprinted(text, **how):
    return ir.print_module(ir.parse_module(text), **how)


def test_older_syntax_prints_as_the_newest():
    assert reprinted(design(APRIL)) == reprinted(design(AUGUST))
    assert "offset = 4 len = 16 sizes = [2, 4] strides = [8, 1]" in reprinted(design(APRIL))


def test_a_transfer_may_begin_with_the_coordinates_that_it_once_had():
    sequence = """aie.runtime_sequence(%data: memref<64xi32>) {{
      aiex.npu.dma_memcpy_nd({}%data[0, 0, 0, 8][1, 1, 2, 4][0, 0, 16, 1])
        {{id = 3 : i64, metadata = @in}} : memref<64xi32> }}"""
    assert reprinted(design(sequence.format("1, 0, "))) == reprinted(design(sequence.format("")))


@pytest.mark.parametrize("text", [ADD_ONE, design(AUGUST)])
def test_printing_is_a_fixed_point_also_through_the_generic_form(text):
    printed = reprinted(text)
    assert reprinted(printed) == printed
    assert reprinted(reprinted(text, generic=True)) == printed


def test_values_are_named_as_mlir_names_them():
    printed = reprinted(design(APRIL))
    for name in ("%shim_noc_tile_0_0", "%mem_tile_0_1", "%tile_0_2", "%x", "%lock_0_1", "%c7_i32"):
        assert f"{name} = " in printed


def test_fields_read_as_plain_values():
    device = lowered(design(AUGUST))
    (bd,), (write,) = ops(device, aie.DMABDOp), ops(device, aiex.NpuWrite32Op)
    assert (bd.offset, bd.len, bd.sizes, bd.strides) == (4, 16, (2, 4), (8, 1))
    assert (write.address, write.value, write.buffer) == (1024, 7, None)


def test_a_value_that_a_field_cannot_hold_names_the_field():
    with pytest.raises(
        DesignError, match=r"'col' of aie\.tile is -1, but must be an integer from 0"
    ):
        aie.TileOp(-1, 0)


def test_locations_survive_a_trip_through_text():
    printed = ir.print_module(ir.parse_module(ADD_ONE, "mine.mlir"), locations=True)
    (core,) = ops(ir.parse_module(printed, "copy.mlir"), aie.CoreOp)
    line = next(n for n, text in enumerate(ADD_ONE.split("\n"), 1) if "aie.core" in text)
    assert ir.location_of(core)[:2] == ("mine.mlir", line)


@pytest.mark.parametrize(
    ("literal", "expected"), [("0xFF80", b"\x80\xff" * 2), ("[0x7F80, 1.0]", b"\x80\x7f\x80\x3f")]
)
def test_hexadecimal_floats_are_bit_patterns(literal, expected):
    text = design(f"%x = aie.buffer(%a) : memref<2xbf16> = dense<{literal}>")
    assert contents_of(ops(lowered(text), aie.BufferOp)[0].initial_value) == expected


def test_comments_alone_are_an_empty_module():
    assert reprinted("// nothing\n") == "module {\n}\n"


def test_deep_nesting_and_huge_constants_are_refused():
    for text in ("module { " * 500, "%x = arith.constant dense<0> : vector<100000x100000xi32>"):
        with pytest.raises(DesignError, match=r"nested|at most"):
            ir.parse_module(text)


def test_damaged_text_gives_an_error_with_a_line_and_never_a_traceback():
    chance = random.Random(0)
    pieces = [
        "",
        "-1",
        "%x",
        "@x",
        "(",
        "}",
        "^bd",
        '"',
        "99999999999999999999",
        "i32",
        "<",
        ",",
        "0",
    ]
    refused = 0
    for _ in range(250):
        text = chance.choice([ADD_ONE, design(AUGUST), design(APRIL)])
        start = chance.randrange(len(text))
        stop = start + chance.choice([0, 1, 3, 12, len(text)])
        try:
            ir.verify(ir.parse_module(text[:start] + chance.choice(pieces) + text[stop:], "x.mlir"))
        except TilewrightError as failure:
            assert failure.diagnostic.location.line
            refused += 1
    assert refused > 100


def test_a_name_in_front_of_a_buffer_or_lock_is_its_symbol():
    text = """aie.device(npu2) {
      %t = aie.tile(0, 2)
      aie.buffer @rows(%t) : memref<4xi32>
      aie.lock @full(%t, 3)
    }"""
    printed = ir.print_module(ir.parse_module(text, "named.mlir"))
    assert 'aie.buffer(%tile_0_2) {sym_name = "rows"}' in printed
    assert 'aie.lock(%tile_0_2, 3) {sym_name = "full"}' in printed


def test_a_name_beyond_ascii_is_read_as_it_was_printed():
    once = ir.print_module(ir.parse_module('module attributes {a.b = "größe"} {}'))
    assert ir.parse_module(once).attributes["a.b"].data == "größe"


def test_a_very_long_affine_sum_is_refused():
    with pytest.raises(DesignError, match="more than 100 operators"):
        ir.parse_attribute(f"affine_map<(d) -> ({' + '.join('d' * 5000)})>")


@pytest.mark.parametrize("locations", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "%r = affine.load %m[%i + 1] {note = 5} : memref<8xi32>",
        "affine.store %x, %m[%i] {note = 5} : memref<8xi32>",
        "%r = affine.vector_load %m[%i] {note = 5} : memref<8xi32>, vector<4xi32>",
        "affine.vector_store %v, %m[%i] {note = 5} : memref<8xi32>, vector<4xi32>",
        "%r = affine.apply affine_map<(d) -> (d + 1)>(%i) {note = 5}",
        "%r = affine.min affine_map<(d) -> (d, 3)>(%i) {note = 5}",
    ],
)
def test_affine_ops_keep_their_attributes(line, locations):
    text = f"""func.func @f(%m: memref<8xi32>, %i: index, %x: i32, %v: vector<4xi32>) {{
        {line} loc("front.py":7:1)
        affine.store %x, %m[0] : memref<8xi32>
        return }}"""
    module = ir.parse_module(reprinted(text, locations=locations))
    (noted,) = (op for op in module.walk() if "note" in op.attributes)
    assert noted.name in line and noted.attributes["note"].value.data == 5
    assert (ir.location_of(noted).file == "front.py") == locations


def test_a_while_that_carries_nothing_needs_no_brackets():
    text = """func.func @f(%more: i1) {
        scf.while BRACKETS : () -> () { scf.condition(%more) } do { scf.yield }
        return }"""
    assert reprinted(text.replace("BRACKETS", "")) == reprinted(text.replace("BRACKETS", "()"))
