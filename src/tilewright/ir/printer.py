"""IR to text, naming values and laying out ops as MLIR does, so that its checks apply."""

from __future__ import annotations

import io
import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import (
    ArrayAttr,
    CallSiteLoc,
    DenseArrayBase,
    FileLineColLoc,
    FusedLoc,
    IndexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    NameLoc,
    UnknownLoc,
    UnregisteredOp,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.printer import Printer

from tilewright.ir.codecs import TABLE
from tilewright.ir.dialects import aie, std
from tilewright.ir.fields import ScalarField
from tilewright.ir.op import Op

_Location = FileLineColLoc | NameLoc | CallSiteLoc | FusedLoc | UnknownLoc
_LONG_ARRAY = 4096
_NOT_IN_NAMES = re.compile(r"^(?=\d)|[^A-Za-z0-9_$.-]")


def _is_plain_i64(attr: Attribute) -> bool:
    """MLIR leaves the default type out inside lists and types."""
    return isinstance(attr, IntegerAttr) and attr.type == i64


def _suggested_name(op: Operation) -> str | None:
    if isinstance(op, Op):
        return op.result_name()
    if isinstance(op, arith.ConstantOp):
        if not isinstance(op.value, IntegerAttr):
            return "cst"
        number, type_ = op.value.value.data, op.result.type
        if type_ == i1:
            return "true" if number else "false"
        return f"c{number}" if isinstance(type_, IndexType) else f"c{number}_{type_}"
    dialect, _, name = op.name.partition(".")
    named = ("alloc", "alloca", "subview", "view", "reinterpret_cast", "collapse_shape", "dim")
    return name if dialect == "memref" and name in (*named, "expand_shape") else None


class _Names:
    """Gives each value its name. Sibling regions may reuse names; nested ones may not."""

    def __init__(self, root: Operation) -> None:
        self.of: dict[SSAValue, str] = {}
        self.constants: dict[tuple[Operation, str], str] = {}
        self.spells = root.parent is None
        self.number = self.argument = self.conflict = 0
        self.taken: ChainMap[str, None] = ChainMap()
        self._name_results(root)
        self._name_regions_of([root])

    def _name_regions_of(self, ops: list[Operation]) -> None:
        start = self.number, self.argument, self.conflict, self.taken
        for region in (region for op in ops for region in op.regions):
            self.number, self.argument, self.conflict, outer = start
            self.taken = outer.new_child()
            for block in region.blocks:
                self._name_block(block, entry=block is region.blocks.first)
            self._name_regions_of([op for b in region.blocks for op in b.ops if op.regions])

    def _name_block(self, block: Block, *, entry: bool) -> None:
        for argument in block.args:
            self.of[argument] = self._unique(f"arg{self.argument}") if entry else self._next()
            self.argument += entry
        for op in block.ops:
            self._name_results(op)

    def _name_results(self, op: Operation) -> None:
        for field in _numbers_to_spell(op) if self.spells and op.parent else ():
            self.constants[op, field.name] = self._unique(f"c{getattr(op, field.name)}_i32")
        if len(op.results) == 1:
            suggested = _suggested_name(op)
            self.of[op.results[0]] = self._unique(suggested) if suggested else self._next()
        elif op.results:
            group = self._next()
            self.of |= {value: f"{group}#{value.index}" for value in op.results}

    def _next(self) -> str:
        self.number += 1
        return str(self.number - 1)

    def _unique(self, wanted: str) -> str:
        name = base = _NOT_IN_NAMES.sub("_", wanted)
        while name in self.taken:
            name = f"{base}_{self.conflict}"
            self.conflict += 1
        self.taken[name] = None
        return name


class _Printer(Printer):
    def __init__(self, root: Operation, stream: io.StringIO, generic: bool, locations: bool):
        super().__init__(stream, print_generic_format=generic, print_debuginfo=locations)
        names = _Names(root)
        self.names, self.constants = names.of, names.constants
        self.aliases: dict[Attribute, tuple[str, str]] = {}
        self._spelled: dict[int, tuple[Attribute, str]] = {}

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self.stream.write(text)

    def print_ssa_value(self, value: SSAValue) -> str:
        name = self.names.setdefault(value, f"outer{len(self.names)}")
        self.print_string(f"%{name}")
        return name

    def _populate_block_name(self, block: Block, block_index: int | None = None) -> None:
        self._blocks[block] = f"bb{block_index or 0}"

    def print_region(
        self,
        region: Region,
        print_entry_block_args: bool = True,
        print_empty_block: bool = True,
        print_block_terminators: bool = True,
    ) -> None:
        for position, block in enumerate(region.blocks):
            self._populate_block_name(block, position)
        self.print_string("{")
        for block in region.blocks:
            entry = block is region.blocks.first
            labelled = (block.args and print_entry_block_args) or (
                block.is_empty and print_empty_block and self.print_generic_format
            )
            if labelled or not entry:
                self.print_string("\n")
                self._print_label(block, entry)
            self.print_block(block, False, print_block_terminators)
        self.print_string("\n}")

    def _print_label(self, block: Block, entry: bool) -> None:
        self.print_block_name(block)
        if block.args:
            with self.in_parens():
                self.print_list(block.args, self.print_block_argument)
        self.print_string(":")
        if not entry:
            names = sorted(
                (self._blocks[b] for b in block.predecessors()), key=lambda n: int(n[2:])
            )
            listed = ", ".join(f"^{name}" for name in names)
            count = {0: "no predecessors", 1: "pred: "}.get(len(names), f"{len(names)} preds: ")
            self.print_string(f"  // {count}{listed}")

    def print_attribute(self, attribute: Attribute) -> None:
        """Most attributes are a few types and numbers, so each is spelled only once."""
        if self.print_debuginfo:
            return self._print_attribute(attribute)
        if id(attribute) not in self._spelled:
            stream, self.stream = self.stream, (text := io.StringIO())
            self._print_attribute(attribute)
            self.stream, self._spelled[id(attribute)] = stream, (attribute, text.getvalue())
        self.stream.write(self._spelled[id(attribute)][1])

    def _print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, _Location) and self.print_debuginfo and not self.printing_location:
            self.print_string(f"loc({self._alias(attribute)})")
        elif isinstance(attribute, MemRefType) and _is_plain_i64(space := attribute.memory_space):
            bare = MemRefType(attribute.element_type, attribute.shape, attribute.layout)
            self.print_string(f"{str(bare)[:-1]}, {space.value.data}>")  # type: ignore[attr-defined]
        elif (
            isinstance(attribute, ArrayAttr)
            and attribute.data
            and all(map(_is_plain_i64, attribute.data))
        ):
            self.print_string(str([entry.value.data for entry in attribute.data]))
        elif isinstance(attribute, DenseArrayBase) and len(attribute.data.data) > _LONG_ARRAY:
            self._print_long_array(attribute)
        else:
            super().print_attribute(attribute)

    def _print_long_array(self, attribute: DenseArrayBase[Any]) -> None:
        if attribute.elt_type != i64:
            return super().print_attribute(attribute)
        numbers = TABLE.decode(attribute)
        for start in range(0, len(numbers), _LONG_ARRAY):
            self.print_string(", " if start else "array<i64: ")
            self.print_string(str(numbers[start : start + _LONG_ARRAY].tolist())[1:-1])
        self.print_string(">")

    def _alias(self, location: Attribute) -> str:
        """Locations are listed once, after the module."""
        if location not in self.aliases:
            text = str(location)
            if isinstance(location, NameLoc) and isinstance(location.location, _Location):
                text = f"loc({location.desc}({self._alias(location.location)}))"
            self.aliases[location] = f"#loc{len(self.aliases) or ''}", text
        return self.aliases[location][0]

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        super().print_attr_dict(dict(sorted(attr_dict.items())))

    def print_op(self, op: Operation) -> None:
        for field in _numbers_to_spell(op) if self.constants else ():
            constant, number = self.constants[op, field.name], getattr(op, field.name)
            self.print_string(f"%{constant} = arith.constant {number} : i32\n")
        if op.results:
            group = self.names[op.results[0]].partition("#")[0]
            self.print_string(f"%{group}{f':{len(op.results)}' * (len(op.results) > 1)} = ")
        if isinstance(op, UnregisteredOp):
            self.print_string(f'"{op.op_name.data}"')
            name = op.attributes.pop("op_name__")
            self.print_op_with_default_format(op)
            op.attributes["op_name__"] = name
        elif self.print_generic_format or _lacks_own_form(op):
            self.print_string(f'"{op.name}"')
            self.print_op_with_default_format(op)
        else:
            in_function = isinstance(op.parent_op(), func.FuncOp) and op.name.startswith("func.")
            in_module = isinstance(op.parent_op(), ModuleOp | None)
            short = in_function or (isinstance(op, ModuleOp) and in_module)
            self.print_string(op.name.partition(".")[2] if short else op.name)
            op.print(self)
            if self.print_debuginfo:
                self.print_string(" ")
                self.print_attribute(op.location)


def _lacks_own_form(op: Operation) -> bool:
    would_lose_attributes = op.name in std.AFFINE_WITHOUT_ATTRIBUTES and bool(op.attributes)
    return would_lose_attributes or type(op).print is Operation.print


def _numbers_to_spell(op: Operation) -> list[ScalarField]:
    """The fields of `op` that hold a number where the text wants an operand."""
    fields = op.operand_fields if isinstance(op, Op) else ()
    return [
        f for f in fields if isinstance(f, ScalarField) and not f.inline and f.key in op.properties
    ]


def spell_constants(root: Operation) -> None:
    """Gives every number that the text wants as an operand an `arith.constant` before its op."""
    for op in list(root.walk()):
        for field in _numbers_to_spell(op) if op.parent else ():
            constant = arith.ConstantOp(IntegerAttr(getattr(op, field.name), i32))
            constant.location = op.location
            assert op.parent is not None
            op.parent.insert_op_before(constant, op)
            setattr(op, field.name, constant.result)


def _spell_terminators(root: Operation) -> None:
    for op in list(root.walk()):
        if isinstance(op, Op) and op.implicit_end and op.terminated_in_generic_form:
            for region in op.regions:
                if (block := region.blocks.last) and not isinstance(block.last_op, aie.EndOp):
                    block.add_op(aie.EndOp())


def print_module(root: Operation, *, generic: bool = False, locations: bool = False) -> str:
    """The text of any op, ending in a newline. The op is left as it is."""
    if (generic or locations) and root.parent is None:
        root = root.clone()
        spell_constants(root)
        if generic:
            _spell_terminators(root)
    stream = io.StringIO()
    printer = _Printer(root, stream, generic, locations)
    printer.print_op(root)
    aliases = "".join(f"{name} = {text}\n" for name, text in printer.aliases.values())
    return f"{stream.getvalue()}\n{aliases}"
