"""From text, through the compiler's IR, to the record of a design. Importing this imports xDSL."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from xdsl import ir as xdsl
from xdsl.dialects import builtin

from aie.dialects._aie_enum_gen import AIEDevice
from aie.ir import _types as types
from aie.ir._edits import note_origin
from aie.ir._graph import OP_CLASSES, Block, InsertionPoint, MLIRError, Record
from tilewright import ir
from tilewright.diagnostics import DesignError
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.fields import RegionField, ResultField
from tilewright.ir.op import Op

if TYPE_CHECKING:
    from aie.ir._module import Module


def adopt(module: Module, text: str, filename: str, rolled: bool = False) -> Module:
    fill(module.operation, text, filename, rolled)
    return module


def fill(root: Record, text: str, filename: str, rolled: bool) -> None:
    body = root.body.blocks[0]
    try:
        parsed = ir.parse_module(text, filename, rolled=rolled)
    except DesignError as error:
        raise MLIRError(error.diagnostic) from None
    body.operations.clear()
    root.attributes["text"] = text
    for name, value in parsed.attributes.items():  # What a Program says of how to build it.
        if name.startswith("iron.") and isinstance(value, builtin.StringAttr | builtin.IntegerAttr):
            root.attributes[name] = _number_or_text(value)
    vars(root).update(source=(text, filename), parsed=parsed)
    mirrors: dict[Any, Any] = {}
    _mirror_block(parsed.body.block, body, mirrors)
    for record in root.walk():
        op = vars(record)["parsed"]
        note_origin(
            record, *(tuple(map(mirrors.get, part)) for part in (op.operands, op.successors))
        )


def _number_or_text(attribute: builtin.IntegerAttr[Any] | builtin.StringAttr) -> int | str:
    return attribute.data if isinstance(attribute, builtin.StringAttr) else attribute.value.data


def _with_terminator(block: xdsl.Block) -> list[xdsl.Operation]:
    """Programs see the `aie.end` that the text leaves out, and insert their ops before it."""
    owner = block.parent_op()
    is_implied = isinstance(owner, Op) and owner.implicit_end and owner.terminated_in_generic_form
    return [*block.ops, aie.EndOp()] if is_implied and not block.next_block else list(block.ops)


def _as_attribute(field: Any) -> Any:
    """Gives a number or a text its `.value`."""
    if type(field) is int:
        return types.IntegerAttr(field)
    return types.StringAttr(field) if type(field) is str else field


def _mirror_block(block: xdsl.Block, into: Block, values: dict[Any, Any]) -> None:
    def mirrored(field: Any) -> Any:
        if isinstance(field, tuple):
            return tuple(map(mirrored, field))
        if isinstance(field, builtin.IntegerAttr | builtin.StringAttr):
            return _number_or_text(field)
        return values.get(field) if isinstance(field, xdsl.SSAValue) else field

    values[block] = into
    values.update(zip(block.args, into.arguments, strict=True))
    for op in _with_terminator(block):
        if isinstance(op, aiex.RolledOp):  # Only a module that no user will see has one.
            continue
        fields: dict[str, Any] = {**op.properties, "operands": tuple(op.operands)}
        if isinstance(op, Op):
            kept = (n for n, f in op.fields.items() if not isinstance(f, RegionField | ResultField))
            fields = {name: getattr(op, name) for name in kept}
        record = object.__new__(OP_CLASSES.get(op.name) or OP_CLASSES["builtin.module"])
        results = [types.Type.parse(str(type_)) for type_ in op.result_types]
        place = ir.location_of(op), InsertionPoint(into)
        Record.__init__(record, op.name, {}, results, len(op.regions), *place)
        fields |= op.attributes
        record.attributes = {name: _as_attribute(mirrored(v)) for name, v in fields.items()}
        if op.name == "aie.device":
            record.attributes["device"] = AIEDevice[record.device]
        if op.name == "memref.copy":
            record.attributes = {"operands": tuple(map(values.get, op.operands))}
        vars(record)["parsed"] = op
        values.update(zip(op.results, record.results, strict=True))
        for region, mirror in zip(op.regions, record.regions, strict=True):
            for inner in region.blocks:
                arguments = (types.Type.parse(str(arg.type)) for arg in inner.args)
                _mirror_block(inner, mirror.blocks.append(*arguments), values)
