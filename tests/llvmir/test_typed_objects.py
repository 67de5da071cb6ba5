import pytest

from tilewright import llvmir
from tilewright.diagnostics import DesignError, Location
from tilewright.llvmir import Block, Builder, Function, Int, Local, Parameter, Printer
from tilewright.llvmir.types import I1, I32, POINTER, vector

MODULE = """
%pair = type { i8, i64 }
@"a b" = internal constant %pair { i8 -1, i64 2 }, align 8
@text = global [6 x i8] c"@text\\00"
declare void @sink(ptr)
define weak_odr i32 @f(ptr noalias %0, <8 x i32> %v) !dbg !1 {
  %2 = icmp samesign ult <8 x i32> %v, splat (i32 4) ; @commented
  %3 = load volatile i32, ptr %0, align 2, !dbg !3
  tail call void @sink(ptr align 8 getelementptr inbounds (i8, ptr @"a b", i32 4)) #0
  ret i32 %3
}
!0 = !DIFile(filename: "k.cc", directory: "")
!1 = distinct !DISubprogram(name: "f<int>", file: !0, line: 2, spFlags: A | B)
!2 = !DILocation(line: 5, column: 7, scope: !1)
!3 = !DILocation(line: 90, scope: !4, inlinedAt: !2)
!4 = distinct !DISubprogram(name: "helper", file: !5)
!5 = !DIFile(filename: "api.hpp", directory: "")
"""


@pytest.mark.parametrize("text", [MODULE, MODULE.replace("\n", "\r\n")])
def test_instructions_have_typed_operands_and_results(text):
    function = llvmir.parse(text).functions["f"]
    compare, load, call, _ = function.instructions()
    assert function.weak and function.exported and function.blocks[0].label == "1"
    assert (compare.flags, compare.predicate, compare.type) == (("samesign",), "ult", vector(8, I1))
    assert compare.operands[1].operands == (Int(I32, 4),)
    assert (load.operands, load.align, load.place) == ([Local(POINTER, "0")], 2, 3)
    assert (call.callee_name, call.attributes) == ("sink", [{"align": 8}])
    assert function.definitions()[Local(I32, "3")] is load


def test_references_are_the_same_before_and_after_a_body_is_read():
    module = llvmir.parse(MODULE)
    expected = {"a b": [], "text": [], "f": ["a b", "sink"]}
    assert module.references() == expected
    assert not isinstance(module.functions["f"].body, list)
    assert module.functions["f"].blocks and module.references() == expected


def test_types_are_laid_out_as_on_a_core():
    pair = llvmir.parse(MODULE).types["pair"]
    assert (pair.size, pair.align, pair.member(1)[1]) == (12, 4, 4)
    assert llvmir.parse_type("<{ i8, [2 x ptr] }>").size == 9


def test_an_inlined_location_names_the_users_line():
    lines = llvmir.SourceLines(llvmir.parse(MODULE).metadata, {"k.cc"})
    assert lines.look_up(3) == (Location("k.cc", 5, 7), "f")


def test_the_printer_renames_symbols_and_leaves_strings_alone():
    text = Printer(lambda name: f"k.{name}").module(llvmir.parse(MODULE))
    assert llvmir.parse(text).references()["k.f"] == ["k.a b", "k.sink"]
    assert 'c"@text\\00"' in text


def test_the_builder_names_results_and_works_out_their_types():
    b, x = Builder("t"), Parameter(I32, "x")
    b.op("ret", b.op("select", b.icmp("slt", x.value, Int(I32, 0)), Int(I32, 0), x.value))
    assert Printer().function(Function("relu", I32, [x], [Block("entry", b.take())])) == (
        "define i32 @relu(i32 %x) {\nentry:\n  %t1 = icmp slt i32 %x, 0\n"
        "  %t2 = select i1 %t1, i32 0, i32 %x\n  ret i32 %t2\n}"
    )


@pytest.mark.parametrize(
    "line, message",
    [
        ("%x = landingpad { ptr, i32 } cleanup", "expected an instruction .* 'landingpad'"),
        ("%x = add i32 1", "expected ',' after '%x = add i32 1', and found the end of the line"),
        ("%x = load %missing, ptr null", "expected a type .* '%missing'"),
    ],
)
def test_what_cannot_be_read_is_named(line, message):
    function = llvmir.parse(f"define void @f() {{\n  {line}\n}}").functions["f"]
    with pytest.raises(DesignError, match=message):
        list(function.instructions())
