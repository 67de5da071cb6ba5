"""Declaring an op: fields that read and write as plain Python values, over an xDSL operation.

    class LockOp(Op):
        name = "aie.lock"
        tile: SSAValue = operand(index)
        lockID: int | None = attribute(NATURAL, default=None)
        result: OpResult = result(index)
        syntax = "($tile[[, $lockID]])$attrs"

The constructor takes the fields by position or by name; a result whose type is not fixed takes
that type. `syntax.py` describes the format strings.
"""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from xdsl.ir import Attribute, Block, Operation, OpTraits, Region, SSAValue
from xdsl.irdl import traits_def

from tilewright.diagnostics import DesignError, caller_location
from tilewright.ir import codecs
from tilewright.ir.fields import (
    REQUIRED,
    SEGMENTS,
    AttributeField,
    Field,
    OperandField,
    RegionField,
    ResultField,
    SuccessorField,
    misfit,
)
from tilewright.ir.syntax import Syntax, parse_any
from tilewright.ir.wiring import set_up

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

DECLARED: dict[str, type[Op]] = {}
"""Every op that a class statement has declared, by name."""


class _Concrete(ABCMeta):
    """No op has virtual subclasses, and looking for them makes `isinstance` five times as slow."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


class Op(Operation, metaclass=_Concrete):
    """An operation declared by its fields."""

    __hash__ = object.__hash__  # Like xDSL's, these two go by identity.
    __eq__ = object.__eq__

    traits: ClassVar[OpTraits] = traits_def()
    syntax: ClassVar[str] = "$attrs"
    older_syntax: ClassVar[tuple[str, ...]] = ()
    """Earlier spellings, which are read but never printed."""
    parents: ClassVar[tuple[str, ...]] = ()
    """The ops that this one may stand in directly; any, if empty."""
    implicit_end: ClassVar[bool] = False
    """Whether the `aie.end` of its region exists only in the generic form of the text."""
    terminated_in_generic_form: ClassVar[bool] = True

    fields: ClassVar[dict[str, Field]] = {}
    operand_fields: ClassVar[tuple[OperandField, ...]] = ()
    fixed_operands: ClassVar[int] = 0
    has_segments: ClassVar[bool] = False
    property_keys: ClassVar[frozenset[str]] = frozenset()
    attribute_fields: ClassVar[tuple[AttributeField, ...]] = ()
    result_fields: ClassVar[tuple[ResultField, ...]] = ()
    region_fields: ClassVar[tuple[RegionField, ...]] = ()
    successor_fields: ClassVar[tuple[SuccessorField, ...]] = ()
    _required: ClassVar[tuple[str, ...]] = ()
    _compiled: ClassVar[tuple[Syntax, ...]]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            DECLARED[cls.name] = cls
        own = {name: field for name, field in vars(cls).items() if isinstance(field, Field)}
        cls.fields = cls.fields | own
        fields = list(cls.fields.values())
        cls.operand_fields = tuple(f for f in fields if isinstance(f, OperandField))
        cls.attribute_fields = tuple(f for f in fields if isinstance(f, AttributeField))
        cls.result_fields = tuple(f for f in fields if isinstance(f, ResultField))
        cls.region_fields = tuple(f for f in fields if isinstance(f, RegionField))
        cls.successor_fields = tuple(f for f in fields if isinstance(f, SuccessorField))
        cls._required = tuple(f.name for f in fields if f.default is REQUIRED)
        for group in (cls.operand_fields, cls.successor_fields):
            for position, field in enumerate(group):
                field.position = position
        plain = [type(f) is OperandField for f in cls.operand_fields]
        cls.fixed_operands = (plain + [False]).index(False)
        cls.has_segments = sum(f.varies for f in cls.operand_fields) > 1
        keys = {f.key for f in fields if isinstance(f, AttributeField | OperandField)}
        cls.property_keys = frozenset(keys - {""} | {SEGMENTS})

    def __init__(self, *positional: Any, **named: Any) -> None:
        given = dict(zip(self.fields, positional, strict=False), **named)
        if len(given) < len(positional) + len(named) or not named.keys() <= self.fields.keys():
            raise TypeError(f"{self.name} takes each of these once: {', '.join(self.fields)}")
        for name in self._required:
            if given.get(name) is None:
                raise DesignError(f"{self.name} needs '{name}'", caller_location())
        properties: dict[str, Attribute] = {}
        groups: list[Sequence[SSAValue]] = []
        field: AttributeField | OperandField
        try:
            for field in self.attribute_fields:
                if (value := given.get(field.name)) is not None:
                    field.store(value, properties)
            for field in self.operand_fields:
                value = given.get(field.name)
                groups.append(field.store(field.default if value is None else value, properties))
        except ValueError as wanted:
            raise misfit(self.name, field, value, wanted) from None
        types = [given.get(result.name) or result.default for result in self.result_fields]
        regions: list[Region] = []
        for region in self.region_fields:
            value = given.get(region.name)
            regions += list(value or ()) if region.many else [self._as_region(value)]
        set_up(self, self.join_groups(groups, properties), types, properties, regions)
        if self.successor_fields:
            self.successors = [given[successor.name] for successor in self.successor_fields]

    @staticmethod
    def _as_region(given: Region | Iterable[Operation] | None) -> Region:
        return given if isinstance(given, Region) else Region(Block(given or ()))

    @classmethod
    def join_groups(
        cls, groups: Sequence[Sequence[SSAValue]], properties: dict[str, Attribute]
    ) -> list[SSAValue]:
        if cls.has_segments:
            properties[SEGMENTS] = codecs.DENSE_I32.encode(map(len, groups))
        return [value for group in groups for value in group]

    def operand_groups(self) -> list[Sequence[SSAValue]]:
        """The operands of each operand field. Raises `ValueError` if they do not add up."""
        values, properties = tuple(self._operands), self.properties
        if len(values) == self.fixed_operands == len(self.operand_fields):
            return [(value,) for value in values]
        if self.has_segments and SEGMENTS in properties:
            counts = list(codecs.DENSE_I32.decode(properties[SEGMENTS]))
        else:
            counts = [int(not f.varies and f.key not in properties) for f in self.operand_fields]
            varying = next((f for f in self.operand_fields if f.varies), None)
            if varying is not None:
                counts[varying.position] = max(0, len(values) - sum(counts))
        if len(counts) != len(self.operand_fields) or sum(counts) != len(values):
            raise ValueError(f"{self.name} has the wrong number of operands")
        groups: list[Sequence[SSAValue]] = []
        start = 0
        for count in counts:
            groups.append(values[start : start + count])
            start += count
        return groups

    def result_name(self) -> str | None:
        """What the printer calls the result, if not just a number."""
        return None

    def adopt_older_form(self) -> None:
        """Rewrites, just after parsing, whatever an earlier release spelled differently."""

    @classmethod
    def _syntaxes(cls) -> tuple[Syntax, ...]:
        if "_compiled" not in vars(cls):
            cls._compiled = tuple(Syntax(cls, text) for text in (cls.syntax, *cls.older_syntax))
        return cls._compiled

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = parse_any(parser, cls._syntaxes())
        assert isinstance(op, cls)
        return op

    def print(self, printer: Printer) -> None:
        self._syntaxes()[0].print(printer, self)
