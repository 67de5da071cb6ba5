"""The cores' instruction sets: a `CoreTarget` for each, and the tools that derive from it.

The names below are imported on first use, so that running cached code does not load the tools.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilewright.isa.assembler import assemble
    from tilewright.isa.code import Code, Finding
    from tilewright.isa.codec import DecodeError, EncodeError, InstructionSet
    from tilewright.isa.cores import ARCHITECTURES, DEFAULT_ARCHITECTURE, core_target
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
    from tilewright.isa.target import CoreTarget
else:
    _HOMES = {
        "assembler": "assemble",
        "code": "Code Finding",
        "codec": "DecodeError EncodeError InstructionSet",
        "cores": "ARCHITECTURES DEFAULT_ARCHITECTURE core_target",
        "hazards": "lint",
        "model": "Access Bundle Form Instruction Operand RegisterClass Resource Symbol Value",
        "stack": "StackDepth check_stack stack_depth",
        "target": "CoreTarget",
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


__all__ = [
    "ARCHITECTURES",
    "DEFAULT_ARCHITECTURE",
    "Access",
    "Bundle",
    "Code",
    "CoreTarget",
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
    "core_target",
    "lint",
    "stack_depth",
]
