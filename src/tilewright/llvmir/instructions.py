"""LLVM's instructions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tilewright.llvmir.types import I1, POINTER, VOID, Type, structure, vector
from tilewright.llvmir.values import Attributes, Global, Local, Value

BINARY = (
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "and", "or", "xor", "shl", "lshr", "ashr",
    "fadd", "fsub", "fmul", "fdiv", "frem",
)  # fmt: skip
CASTS = (
    "trunc", "zext", "sext", "ptrtoint", "ptrtoaddr", "inttoptr", "fptrunc", "fpext", "fptosi",
    "fptoui", "sitofp", "uitofp", "bitcast", "addrspacecast",
)  # fmt: skip
COMPARISONS = ("icmp", "fcmp")


@dataclass(eq=False, slots=True)
class Instruction:
    """`type` is its result's, and `operands` are in the order of LLVM's text."""

    opcode: str
    type: Type
    operands: Sequence[Value] = ()
    name: str | None = None
    # The words after the opcode, such as `nsw`, `inbounds` and `volatile`.
    flags: tuple[str, ...] = ()
    # A branch's targets, a switch's with the default first, or where a phi's operands come from.
    labels: Sequence[str] = ()
    # A comparison's relation, or the operation of `atomicrmw`.
    predicate: str = ""
    # What `alloca` makes room for, or what `getelementptr` steps over.
    source_type: Type | None = None
    align: int | None = None
    # Of `extractvalue` and `insertvalue`.
    indices: tuple[int, ...] = ()
    # The scope and the orderings of an atomic access or a fence.
    ordering: tuple[str, ...] = ()
    # The number of a metadata node, by the kind of attachment.
    attachments: Mapping[str, int] = field(default_factory=dict)
    # The `#dbg_` records before it, as text.
    records: tuple[str, ...] = ()

    @property
    def result(self) -> Local:
        assert self.name is not None, f"this '{self.opcode}' has no result"
        return Local(self.type, self.name)

    @property
    def place(self) -> int | None:
        """The node of its debug location."""
        return self.attachments.get("dbg")

    @property
    def targets(self) -> Sequence[str]:
        return () if self.opcode == "phi" else self.labels

    @property
    def incoming(self) -> list[tuple[Value, str]]:
        """A phi's values, each with the block that it comes from."""
        return list(zip(self.operands, self.labels, strict=True))

    @property
    def callee_name(self) -> str:
        """The symbol that it calls. Empty unless it is a direct call."""
        return ""

    def names(self) -> list[Local | Global]:
        """The locals and symbols that it mentions, down to those within constants."""
        return [name for operand in self.operands for name in operand.names()]


@dataclass(eq=False, slots=True, kw_only=True)
class Call(Instruction):
    """A `call` or a `callbr`. Its operands are the arguments."""

    callee: Value
    # For each argument.
    attributes: Sequence[Attributes]
    # With the calling convention.
    result_attributes: Attributes = field(default_factory=dict)
    function_attributes: tuple[str, ...] = ()
    # Stated only for a function with `...`.
    signature: Type | None = None
    tail: str = ""

    @property
    def callee_name(self) -> str:
        return self.callee.name if isinstance(self.callee, Global) else ""

    def names(self) -> list[Local | Global]:
        return [name for operand in (self.callee, *self.operands) for name in operand.names()]


def result_type(opcode: str, operands: Sequence[Value], indices: Sequence[int] = ()) -> Type:
    """For the instructions whose operands settle it."""
    match opcode:
        case "store" | "fence" | "ret" | "br" | "switch" | "indirectbr" | "unreachable":
            return VOID
        case "icmp" | "fcmp":
            return operands[0].type.with_element(I1)
        case "getelementptr":
            vectors = (each.type.with_element(POINTER) for each in operands if each.type.is_vector)
            return next(vectors, POINTER)
        case "select" | "atomicrmw":
            return operands[1].type
        case "cmpxchg":
            return structure(operands[1].type, I1)
        case "extractelement":
            return operands[0].type.element
        case "shufflevector":
            return vector(operands[2].type.count, operands[0].type.element)
        case "extractvalue":
            type_ = operands[0].type
            for index in indices:
                type_ = type_.members[0 if type_.kind == "array" else index]
            return type_
    return operands[0].type
