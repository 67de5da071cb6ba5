"""From the record of a design to the compiler's IR. Importing this imports xDSL."""

from __future__ import annotations

import enum
from functools import cache, lru_cache
from typing import Any

from xdsl import ir as xdsl
from xdsl.dialects import arith, builtin, scf

from aie._errors import misuse
from aie.ir import _types as types
from aie.ir._edits import changed_fields, is_as_parsed
from aie.ir._graph import Block, MLIRError, Record, Value, _plain
from aie.ir._rolling import Roll
from tilewright import ir
from tilewright.diagnostics import DesignError
from tilewright.ir import rolls
from tilewright.ir.dialects import aiex
from tilewright.ir.op import DECLARED, Op
from tilewright.ir.parser import new_context
from tilewright.ir.wiring import create, link

_YIELDING = ("scf.for", "scf.if", "scf.index_switch")


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Any:
    return ir.parse_attribute(text)


_integer = lru_cache(maxsize=4096)(builtin.IntegerAttr)


@cache
def _standard_class(name: str) -> type[xdsl.Operation]:
    return new_context().get_op(name)


def _dense(attr: types.DenseElementsAttr) -> Any:
    kind = "vector" if isinstance(attr.type, types.VectorType) else "tensor"
    shaped = _parsed(kind + attr.type.text.removeprefix(attr.type.keyword))
    return builtin.DenseIntOrFPElementsAttr(shaped, builtin.BytesAttr(attr.array.tobytes()))


def _attribute(value: Any) -> xdsl.Attribute:
    """A plain value as an attribute that no op declares a form for."""
    if isinstance(value, xdsl.Attribute):
        return value
    if isinstance(value, str):
        return builtin.StringAttr(value)
    if isinstance(value, bool | int):
        return builtin.IntegerAttr(value, builtin.i1 if isinstance(value, bool) else builtin.i32)
    return builtin.ArrayAttr(map(_attribute, value))


class _Converter:
    def __init__(self) -> None:
        self._made: dict[int, Any] = {}
        self._rolls: dict[int, rolls.Roll] = {}

    def module(self, module: Record, rolled: bool) -> builtin.ModuleOp:
        made = self.op(module)
        assert isinstance(made, builtin.ModuleOp)
        for roll in self._rolls.values():
            roll.finish()
        if self._rolls and not rolled:
            rolls.unroll_all(made)
        return made

    def _roll(self, record: Roll) -> xdsl.Operation:
        roll = rolls.Roll(record.rows)
        ir.set_location(roll.op, record.location)
        for step in record.steps:
            roll.add_step(self.op(step))
        for step in record.steps:  # Outside, a step's task stands for that of its first row.
            for result in step.results:
                del self._made[id(result)]
        self._rolls[id(record)] = roll
        return roll.op

    def op(self, op: Record) -> xdsl.Operation:
        if isinstance(op, Roll):
            return self._roll(op)
        if op.defect:
            raise misuse(op.defect, at=op.location)
        regions = [self._region(op, region.blocks) for region in op.regions]
        results = [_parsed(value.type.text) for value in op.results]
        try:
            made = self._built(op, results, regions)
        except DesignError as error:
            problem = error.diagnostic
            raise misuse(problem.message, help=problem.help, at=op.location) from None
        ir.set_location(made, op.location)
        self._made.update(zip(map(id, op.results), made.results, strict=False))
        self._made[id(op)] = made
        return made

    def _built(self, op: Record, results: list[Any], regions: list[xdsl.Region]) -> xdsl.Operation:
        if "origin" in vars(op):
            return self._edited(op, results, regions)
        fields = {name: self._field(value) for name, value in op.attributes.items()}
        if op.name == "arith.remf":  # Recorded like the arithmetic that xDSL has.
            fields["lhs"], fields["rhs"] = fields.pop("operands")
        if op.name in DECLARED:
            return self._declared(DECLARED[op.name], fields, results, regions)
        return self._standard(op.name, fields, results, regions)

    def _edited(self, op: Record, results: list[Any], regions: list[xdsl.Region]) -> xdsl.Operation:
        """A copy of a parsed op, with the changes that its record has had."""
        parsed, changes = op.parsed, changed_fields(op)
        blocks = (block for region in parsed.regions for block in region.blocks)
        if any(isinstance(inner, aiex.RolledOp) for block in blocks for inner in block.ops):
            raise misuse("a module that was parsed with rolled=True cannot be changed")
        made: Any = parsed.create(
            operands=self._field(changes.pop("operands", op.origin.operands)),
            result_types=results,
            properties=dict(parsed.properties),
            attributes=dict(parsed.attributes),
            successors=self._field(op.origin.successors),
            regions=regions,
        )
        for result, old in zip(made.results, parsed.results, strict=False):
            result.name_hint = old.name_hint
        for name, given in changes.items():
            value = self._field(_plain(given))
            if isinstance(made, Op) and name in made.fields:
                setattr(made, name, value)
                continue
            is_property = name in made.properties or name in made.get_irdl_definition().properties
            home = made.properties if is_property else made.attributes
            old = home.pop(name, None)
            if isinstance(old, builtin.IntegerAttr | builtin.FloatAttr) and type(value) in (
                int,
                float,
            ):
                home[name] = type(old)(value, old.type)
            elif value is not None:
                home[name] = _attribute(value)
        return made  # type: ignore[no-any-return]

    def made_for(self, op: Record) -> Any:
        return self._made[id(op)]

    def _region(self, owner: Record, blocks: list[Block]) -> xdsl.Region:
        region = xdsl.Region()
        for block in blocks:
            made = xdsl.Block(arg_types=[_parsed(value.type.text) for value in block.arguments])
            self._made.update(
                zip(map(id, [block, *block.arguments]), [made, *made.args], strict=True)
            )
            region.add_block(made)
        implicit_end = getattr(DECLARED.get(owner.name), "implicit_end", False)
        for block, made in zip(blocks, region.blocks, strict=True):
            ops = block.operations
            last = ops[-1].name if ops else None
            for op in ops[:-1] if implicit_end and last == "aie.end" else ops:
                link(self.op(op), made, None)
            if owner.name in _YIELDING and last != "scf.yield":
                link(create(scf.YieldOp), made, None)
        return region

    def _field(self, value: Any) -> Any:
        if type(value) in (int, str, bool):
            return value
        if isinstance(value, Value | Block):
            if id(value) not in self._made:
                place = value.rolled if isinstance(value, Value) else None
                if place and id(place.roll) in self._rolls:
                    return self._rolls[id(place.roll)].stand_in(place.row)
                raise misuse("this uses a value that belongs to another design")
            return self._made[id(value)]
        if isinstance(value, tuple | list):
            return tuple(map(self._field, value))
        if isinstance(value, types.DenseElementsAttr):
            return _dense(value)
        if isinstance(value, types.Attribute):
            return _parsed(value.text)
        return getattr(value, "spelling", value) if isinstance(value, enum.Enum) else value

    @staticmethod
    def _declared(
        kind: type[Op], fields: dict[str, Any], results: list[Any], regions: list[xdsl.Region]
    ) -> Op:
        extra = {name: fields.pop(name) for name in list(fields) if name not in kind.fields}
        for result in kind.result_fields if results else ():
            fields[result.name] = results[0]
        for region in kind.region_fields if regions else ():
            fields[region.name] = regions if region.many else regions[0]
        made = kind(**fields)
        made.attributes.update({name: _attribute(value) for name, value in extra.items()})
        return made

    @staticmethod
    def _standard(
        name: str, fields: dict[str, Any], results: list[Any], regions: list[xdsl.Region]
    ) -> xdsl.Operation:
        """One of xDSL's own ops, whose operands are recorded as the one field `operands`."""
        if name == "arith.constant" and not isinstance(fields["value"], xdsl.Attribute):
            value = fields["value"]
            if isinstance(value, float):
                return arith.ConstantOp(builtin.FloatAttr(value, results[0]))
            return create(arith.ConstantOp, (), results, value=_integer(value, results[0]))
        operands, successors = fields.pop("operands", ()), fields.pop("successors", ())
        if "callee" in fields:
            fields["callee"] = builtin.SymbolRefAttr(fields["callee"])
        kind: Any = _standard_class(name)
        properties = {key: _attribute(value) for key, value in fields.items()}
        declared = kind.get_irdl_definition().properties
        extra = {key: properties.pop(key) for key in list(properties) if key not in declared}
        made: xdsl.Operation = create(kind, operands, results, regions, **properties)
        made.attributes.update(extra)
        if successors:
            made.successors = successors
        return made


def to_xdsl(module: Record, rolled: bool = False) -> builtin.ModuleOp:
    if is_as_parsed(module):
        return ir.parse_module(*module.source, rolled=rolled)
    return _Converter().module(module, rolled)


def verified(module: Record, rolled: bool = False) -> builtin.ModuleOp:
    made = to_xdsl(module, rolled)
    try:
        ir.verify(made)
    except DesignError as error:
        raise MLIRError(error.diagnostic, further=error.diagnostics[1:]) from None
    return made


def text_of(op: Record, locations: bool, generic: bool) -> str:
    if is_as_parsed(op.parent_module()):
        return ir.print_module(op.parsed, generic=generic, locations=locations)
    converter = _Converter()
    converter.module(op.parent_module(), rolled=False)
    return ir.print_module(converter.made_for(op), generic=generic, locations=locations)
