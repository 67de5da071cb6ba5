"""Standard ops that xDSL lacks, or gets wrong on vectors. All others are xDSL's own classes."""

from __future__ import annotations

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    MemRefType,
    UnitAttr,
    VectorType,
    i1,
)
from xdsl.ir import Attribute, OpResult, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure, SymbolOpInterface

from tilewright.ir import codecs
from tilewright.ir.codecs import (
    ATTRIBUTE,
    DENSE_I64,
    FLAG,
    I32,
    I64,
    I64_LIST,
    REFERENCE,
    STRING,
    SYMBOL,
    TYPE,
)
from tilewright.ir.dialects.aie.array import parse_contents
from tilewright.ir.fields import attribute, operand, operands, optional_operand, result
from tilewright.ir.op import Op
from tilewright.ir.syntax import Parsed

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
AFFINE_ACCESSES = frozenset(
    ("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")
)
AFFINE_WITHOUT_ATTRIBUTES = AFFINE_ACCESSES | {"affine.apply", "affine.min"}
"""xDSL neither reads nor prints attributes on these, though MLIR does."""


class PureOp(Op):
    traits = traits_def(Pure())


def _predicates(names: tuple[str, ...]) -> codecs.Codec:
    return codecs.enum({name: (name, n) for n, name in enumerate(names)}, width=64)


def truth_type(compared: Attribute) -> Attribute:
    return VectorType(i1, compared.shape) if isinstance(compared, VectorType) else i1


class Comparison(PureOp):
    """`CmpiOp("slt", a, b, truth_type(a.type))`."""

    predicate: str = attribute(STRING)
    lhs: SSAValue = operand()
    rhs: SSAValue = operand()
    result: OpResult = result()
    syntax = " $predicate, $lhs, $rhs$fastmath()$attrs : $lhs:type$truth()"
    fastmath_keys = ("fastmath",)

    @classmethod
    def parse_truth(cls, parser: Parser, parsed: Parsed) -> None:
        parsed.types["rhs"] = parsed.types["lhs"]
        parsed.types["result"] = [truth_type(parsed.types["lhs"][0])]

    @classmethod
    def parse_fastmath(cls, parser: Parser, parsed: Parsed) -> None:
        _skip_flags(parser)

    def print_truth(self, printer: Printer) -> None:
        """The result's type follows from the operands'."""

    def print_fastmath(self, printer: Printer) -> None:
        """The flags only permit optimisations, so they are dropped."""


def _skip_flags(parser: Parser) -> None:
    if parser.parse_optional_keyword_in(("fastmath", "overflow")):
        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_identifier)


class CmpiOp(Comparison):
    name = "arith.cmpi"
    predicate: str = attribute(_predicates(INTEGER_PREDICATES))


class CmpfOp(Comparison):
    name = "arith.cmpf"
    predicate: str = attribute(_predicates(FLOAT_PREDICATES))


class SelectOp(PureOp):
    name = "arith.select"
    cond: SSAValue = operand()
    lhs: SSAValue = operand()
    rhs: SSAValue = operand()
    result: OpResult = result()
    syntax = " $cond, $lhs, $rhs$attrs : $types()"

    @classmethod
    def parse_types(cls, parser: Parser, parsed: Parsed) -> None:
        first = parser.parse_type()
        second = parser.parse_type() if parser.parse_optional_punctuation(",") else None
        parsed.types["cond"] = [i1 if second is None else first]
        for name in ("lhs", "rhs", "result"):
            parsed.types[name] = [second or first]

    def print_types(self, printer: Printer) -> None:
        types = [self.cond.type, self.result.type]
        printer.print_list(types[self.cond.type == i1 :], printer.print_attribute)


class CastOp(PureOp):
    """`ExtSIOp(value, result_type)`, and likewise each conversion."""

    input: SSAValue = operand()
    result: OpResult = result()
    syntax = " $input$flags()$attrs : $input:type to $result:type"

    @classmethod
    def parse_flags(cls, parser: Parser, parsed: Parsed) -> None:
        _skip_flags(parser)

    def print_flags(self, printer: Printer) -> None:
        """The flags only permit optimisations, so they are dropped."""


class ExtSIOp(CastOp):
    name = "arith.extsi"


class ExtUIOp(CastOp):
    name = "arith.extui"


class TruncIOp(CastOp):
    name = "arith.trunci"


class ExtFOp(CastOp):
    name = "arith.extf"


class TruncFOp(CastOp):
    name = "arith.truncf"


class SIToFPOp(CastOp):
    name = "arith.sitofp"


class UIToFPOp(CastOp):
    name = "arith.uitofp"


class FPToSIOp(CastOp):
    name = "arith.fptosi"


class FPToUIOp(CastOp):
    name = "arith.fptoui"


class IndexCastOp(CastOp):
    name = "arith.index_cast"


class IndexCastUIOp(CastOp):
    name = "arith.index_castui"


class MemRefCastOp(CastOp):
    name = "memref.cast"


class ShapeCastOp(CastOp):
    name = "vector.shape_cast"


class GlobalOp(Op):
    """`initial_value` is None for a declaration, and a unit attribute for `uninitialized`."""

    name = "memref.global"
    sym_name: str = attribute(SYMBOL)
    type: MemRefType = attribute(TYPE)
    initial_value: Attribute | None = attribute(ATTRIBUTE, default=None)
    sym_visibility: str | None = attribute(STRING, default=None)
    constant: bool = attribute(FLAG, default=False)
    alignment: int | None = attribute(I64, default=None)
    syntax = "[[ $sym_visibility]]$constant() $sym_name : $type$contents()$attrs"
    constant_keys = ("constant",)
    contents_keys = ("initial_value",)
    traits = traits_def(SymbolOpInterface())

    @classmethod
    def parse_constant(cls, parser: Parser, parsed: Parsed) -> None:
        if parser.parse_optional_keyword("constant"):
            parsed.properties["constant"] = UnitAttr()

    def print_constant(self, printer: Printer) -> None:
        printer.print_string(" constant" if self.constant else "")

    @classmethod
    def parse_contents(cls, parser: Parser, parsed: Parsed) -> None:
        if parser.parse_optional_punctuation("="):
            contents = parse_contents(parser, parsed.properties["type"])
            parsed.properties["initial_value"] = UnitAttr() if contents is None else contents

    def print_contents(self, printer: Printer) -> None:
        if isinstance(self.initial_value, DenseIntOrFPElementsAttr):
            printer.print_string(" = ")
            self.initial_value.print_without_type(printer)
        elif self.initial_value is not None:
            printer.print_string(" = uninitialized")


class CopyOp(Op):
    name = "memref.copy"
    source: SSAValue = operand()
    destination: SSAValue = operand()
    syntax = " $source, $destination$attrs : $source:type to $destination:type"


class AssumeAlignmentOp(PureOp):
    """Gives back its operand. Older text leaves the result unnamed."""

    name = "memref.assume_alignment"
    memref: SSAValue = operand()
    alignment: int = attribute(I32)
    result: OpResult = result()
    syntax = " $memref, $alignment$attrs : $memref:type$same()"

    @classmethod
    def parse_same(cls, parser: Parser, parsed: Parsed) -> None:
        parsed.types["result"] = parsed.types["memref"]

    def print_same(self, printer: Printer) -> None:
        """The result has the operand's type."""


class FuncConstantOp(PureOp):
    name = "func.constant"
    value: str = attribute(REFERENCE)
    result: OpResult = result()
    syntax = "$attrs $value : $result:type"


class CallIndirectOp(Op):
    """A call through a function value; only functions without results are supported."""

    name = "func.call_indirect"
    callee: SSAValue = operand()
    arguments: tuple[SSAValue, ...] = operands()
    syntax = " $callee($arguments)$attrs : $callee:type"


class TransposeOp(PureOp):
    name = "vector.transpose"
    vector: SSAValue = operand()
    permutation: tuple[int, ...] = attribute(DENSE_I64)
    result: OpResult = result()
    syntax = " $vector, $permutation$attrs : $vector:type to $result:type"


class SplatOp(PureOp):
    name = "vector.splat"
    input: SSAValue = operand()
    result: OpResult = result()
    syntax = " $input$attrs : $result:type"


class StepOp(PureOp):
    name = "vector.step"
    result: OpResult = result()
    syntax = "$attrs : $result:type"


class FromElementsOp(PureOp):
    name = "vector.from_elements"
    elements: tuple[SSAValue, ...] = operands()
    result: OpResult = result()
    syntax = " $elements$attrs : $result:type"


class InterleaveOp(PureOp):
    name = "vector.interleave"
    lhs: SSAValue = operand()
    rhs: SSAValue = operand()
    result: OpResult = result()
    syntax = " $lhs, $rhs$attrs : $lhs:type -> $result:type"


class ExtractStridedSliceOp(PureOp):
    name = "vector.extract_strided_slice"
    vector: SSAValue = operand()
    offsets: tuple[int, ...] = attribute(I64_LIST)
    sizes: tuple[int, ...] = attribute(I64_LIST)
    strides: tuple[int, ...] = attribute(I64_LIST)
    result: OpResult = result()
    syntax = " $vector$attrs : $vector:type to $result:type"


class InsertStridedSliceOp(PureOp):
    name = "vector.insert_strided_slice"
    source: SSAValue = operand()
    dest: SSAValue = operand()
    offsets: tuple[int, ...] = attribute(I64_LIST)
    strides: tuple[int, ...] = attribute(I64_LIST)
    result: OpResult = result()
    syntax = " $source, $dest$attrs : $source:type into $result:type"


class ContractOp(PureOp):
    """A sum of products. `indexing_maps` holds affine maps, one each for lhs, rhs and acc."""

    name = "vector.contract"
    lhs: SSAValue = operand()
    rhs: SSAValue = operand()
    acc: SSAValue = operand()
    indexing_maps: ArrayAttr[Attribute] = attribute(codecs.attribute(ArrayAttr, "a list of maps"))
    iterator_types: tuple[str, ...] = attribute(codecs.STRINGS)
    kind: Attribute | None = attribute(ATTRIBUTE, default=None)
    result: OpResult = result()
    syntax = "$attrs $lhs, $rhs, $acc : $lhs:type, $rhs:type into $result:type"


def _parse_kind(parser: Parser) -> Attribute:
    from xdsl.dialects.vector import CombiningKindAttr

    return CombiningKindAttr.new(CombiningKindAttr.parse_parameter(parser))


def _print_kind(printer: Printer, kind: Attribute) -> None:
    kind.print_parameter(printer)  # type: ignore[attr-defined]


_KIND = codecs.Codec(ATTRIBUTE.encode, ATTRIBUTE.decode, _parse_kind, _print_kind, "a <kind>")


class MultiReductionOp(PureOp):
    name = "vector.multi_reduction"
    kind: Attribute = attribute(_KIND)
    source: SSAValue = operand()
    acc: SSAValue = operand()
    reduction_dims: tuple[int, ...] = attribute(DENSE_I64)
    result: OpResult = result()
    syntax = " $kind, $source, $acc$attrs $reduction_dims : $source:type to $result:type"


class OuterProductOp(PureOp):
    name = "vector.outerproduct"
    lhs: SSAValue = operand()
    rhs: SSAValue = operand()
    acc: SSAValue | None = optional_operand()
    kind: Attribute | None = attribute(ATTRIBUTE, default=None)
    result: OpResult = result()
    syntax = " $lhs, $rhs[[, $acc]]$attrs : $lhs:type, $rhs:type$product()"

    @classmethod
    def parse_product(cls, parser: Parser, parsed: Parsed) -> None:
        types = [t for t in parsed.types["lhs"] + parsed.types["rhs"] if isinstance(t, VectorType)]
        if not types:
            parser.raise_error("an outer product needs a vector")
        shape = [size for type_ in types for size in type_.get_shape()]
        parsed.types["result"] = [VectorType(types[0].element_type, shape)]

    def print_product(self, printer: Printer) -> None:
        """The result's type follows from the operands'."""


class RemFOp(PureOp):
    """The remainder of a division toward zero, as C's `fmod`."""

    name = "arith.remf"
    lhs: SSAValue = operand()
    rhs: SSAValue = operand()
    result: OpResult = result()
    syntax = " $lhs, $rhs$attrs : $alike()"

    @classmethod
    def parse_alike(cls, parser: Parser, parsed: Parsed) -> None:
        type_ = parser.parse_type()
        parsed.types.update({name: [type_] for name in ("lhs", "rhs", "result")})

    def print_alike(self, printer: Printer) -> None:
        printer.print_attribute(self.result.type)


class IndexBinaryOp(PureOp):
    """An op of the `index` dialect. Each means what its namesake in `arith` does."""

    lhs: SSAValue = operand(IndexType())
    rhs: SSAValue = operand(IndexType())
    result: OpResult = result(IndexType())
    syntax = " $lhs, $rhs$attrs"
    arith_name = ""


INDEX_OPS = [
    type(f"Index{name.title()}Op", (IndexBinaryOp,), {"name": f"index.{name}", "arith_name": same})
    for name, same in {
        "add": "arith.addi",
        "sub": "arith.subi",
        "mul": "arith.muli",
        "divs": "arith.divsi",
        "divu": "arith.divui",
        "rems": "arith.remsi",
        "remu": "arith.remui",
        "mins": "arith.minsi",
        "maxs": "arith.maxsi",
        "and": "arith.andi",
        "or": "arith.ori",
    }.items()
]
