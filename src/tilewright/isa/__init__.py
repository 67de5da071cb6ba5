"""The cores' instruction sets: one table each, and the tools that derive from it."""

from tilewright.isa.assembler import assemble
from tilewright.isa.code import Code, Finding
from tilewright.isa.codec import (
    ARCHITECTURES,
    DecodeError,
    EncodeError,
    InstructionSet,
    instruction_set,
)
from tilewright.isa.hazards import lint
from tilewright.isa.model import (
    Access,
    Bundle,
    Form,
    Instruction,
    Operand,
    RegisterClass,
    Resource,
    Symbol,
    Value,
)
from tilewright.isa.stack import StackDepth, check_stack, stack_depth

__all__ = [
    "ARCHITECTURES",
    "Access",
    "Bundle",
    "Code",
    "DecodeError",
    "EncodeError",
    "Finding",
    "Form",
    "Instruction",
    "InstructionSet",
    "Operand",
    "RegisterClass",
    "Resource",
    "StackDepth",
    "Symbol",
    "Value",
    "assemble",
    "check_stack",
    "instruction_set",
    "lint",
    "stack_depth",
]
