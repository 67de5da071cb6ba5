"""The cores' instruction sets: one table each, and the tools that derive from it."""

from tilewright.isa.assembler import assemble
from tilewright.isa.machine import (
    ARCHITECTURES,
    DecodeError,
    EncodeError,
    InstructionSet,
    instruction_set,
)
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

__all__ = [
    "ARCHITECTURES",
    "Access",
    "Bundle",
    "DecodeError",
    "EncodeError",
    "Form",
    "Instruction",
    "InstructionSet",
    "Operand",
    "RegisterClass",
    "Resource",
    "Symbol",
    "Value",
    "assemble",
    "instruction_set",
]
