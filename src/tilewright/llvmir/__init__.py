"""LLVM IR as typed objects, with one parser and one printer.

    module = llvmir.parse(text)
    for instruction in module.functions["scale"].instructions():
        if instruction.opcode == "load" and instruction.type.is_vector: ...
    text = llvmir.Printer().module(module)

Names carry no sigil, quotes or escapes. An operand refers to an instruction by its name, and a
branch to a block by its label, so an instruction can be replaced without a visit to its users.

llvmlite cannot stand in for this: its binding shows no metadata, flags or alignments, and cannot
insert an instruction into a module that it has parsed.
"""

from typing import TYPE_CHECKING

from tilewright.lazy import on_first_use

if TYPE_CHECKING:
    from tilewright.llvmir.builder import Builder
    from tilewright.llvmir.instructions import Call, Instruction
    from tilewright.llvmir.metadata import Metadata, Node, Ref, SourceLines
    from tilewright.llvmir.module import Block, Function, Module, Parameter, Variable
    from tilewright.llvmir.names import escape, mangled
    from tilewright.llvmir.parser import parse, parse_type
    from tilewright.llvmir.printer import Printer
    from tilewright.llvmir.types import Type
    from tilewright.llvmir.values import (
        Aggregate,
        Attributes,
        BlockAddress,
        Bytes,
        Expression,
        Float,
        Global,
        InlineAssembly,
        Int,
        Local,
        MetadataValue,
        Special,
        Splat,
        Value,
    )
else:  # A design whose kernels are in the cache needs only the names.
    _HOMES = {
        "builder": "Builder",
        "instructions": "Call Instruction",
        "metadata": "Metadata Node Ref SourceLines",
        "module": "Block Function Module Parameter Variable",
        "names": "escape mangled",
        "parser": "parse parse_type",
        "printer": "Printer",
        "types": "Type",
        "values": """Aggregate Attributes BlockAddress Bytes Expression Float Global InlineAssembly
            Int Local MetadataValue Special Splat Value""",
    }
    __getattr__, __dir__ = on_first_use(__name__, {f"{__name__}.{k}": v for k, v in _HOMES.items()})

__all__ = [
    "Aggregate", "Attributes", "Block", "BlockAddress", "Builder", "Bytes", "Call", "Expression",
    "Float", "Function", "Global", "InlineAssembly", "Instruction", "Int", "Local", "Metadata",
    "MetadataValue", "Module", "Node", "Parameter", "Printer", "Ref", "SourceLines", "Special",
    "Splat", "Type", "Value", "Variable", "escape", "mangled", "parse", "parse_type",
]  # fmt: skip
