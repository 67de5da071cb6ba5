"""The record of a design: ops in blocks in regions, each with the user's line.

Recording is cheap and imports no compiler. So a design function can run in every process, and
the hash of what it recorded is a cache key that cannot go stale.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from aie._errors import misuse
from aie.ir._types import FloatAttr, IntegerAttr, StringAttr, Type
from tilewright import limits, rolling
from tilewright.diagnostics import DesignError, Location, caller_location

_ROLLED_AT_ONCE = 256
_ATOMS = frozenset((int, str, bool, type(None)))
_SEQUENCES = (list, tuple, range, np.ndarray)
_WRAPPERS = (np.generic, IntegerAttr, FloatAttr, StringAttr)
_TERMINATORS = frozenset(
    {"aie.end", "aie.next_bd", "aie.dma_start", "affine.yield", "cf.br", "cf.cond_br", "cf.switch"}
    | {"func.return", "scf.condition", "scf.reduce", "scf.reduce.return", "scf.yield"}
)

#: The class of each op that is parsed. One with no class of its own gets the module's.
OP_CLASSES: dict[str, type[Record]] = {}

_insertion_point: ContextVar[InsertionPoint | None] = ContextVar("insertion_point", default=None)
_forced_location: ContextVar[Location | None] = ContextVar("forced_location", default=None)


class MLIRError(DesignError):
    """The recorded ops do not form a valid module."""


class located:
    """Credits the ops made inside to `location`; with None, to the user's running line again."""

    def __init__(self, location: Location | None) -> None:
        self._location = location

    def __enter__(self) -> None:
        self._token = _forced_location.set(self._location)

    def __exit__(self, *details: object) -> None:
        _forced_location.reset(self._token)


def current_location() -> Location | None:
    return _forced_location.get() or caller_location()


class Use(NamedTuple):
    owner: Record
    operand_number: int


class Value:
    """A result of an op, or an argument of a block."""

    class Rolled(NamedTuple):
        """Where a task went when its op was rolled up, and the place that the op had."""

        roll: Record
        row: int
        position: int

    kinds: ClassVar[dict[type[Type], type[Value]]] = {}
    """The subclass that gives the values of each kind of type their operators."""
    __array_ufunc__ = None  # Makes a NumPy number on the left defer to those operators.
    number = -1
    rolled: Rolled | None = None

    type: Type
    owner: Any

    @staticmethod
    def of(type_: Type, owner: Record | Block) -> Any:
        value = object.__new__(Value.kinds.get(type(type_), Value))
        value.type, value.owner = type_, owner
        return value

    @property
    def result(self) -> Self:
        """Builders with the name of an op's class give its value, which answers for the op."""
        return self

    def _modules(self) -> list[Record]:
        """The module that defines this value, and those whose ops may use it."""
        home = (self.owner.owner if isinstance(self.owner, Block) else self.owner).parent_module()
        return [home, *home.body.blocks[0].borrowers]

    @property
    def uses(self) -> list[Use]:
        """The latest comes first, as in MLIR."""
        ops = (op for module in self._modules() for op in module.walk())
        found = [Use(op, n) for op in ops for n, used in enumerate(op.used()) if used is self]
        return found[::-1]

    def replace_all_uses_with(self, other: Any) -> None:
        for use in self.uses:
            use.owner.rewire({id(self): as_value(other)})

    def __repr__(self) -> str:
        if self.rolled:
            return f"%task{self.rolled.position}"
        return f"%{self.number}" if self.number >= 0 else f"<a run-time {self.type}>"


class _Tally:
    """Counts the ops of many blocks together."""

    def __init__(self, most: int) -> None:
        self.count, self.most = 0, most


class Block:
    number = -1
    settled = 0  # How many of a sequence's ops have been considered for rolling up.
    rolled_away = 0  # By how many ops that has shortened it.
    open_tasks = 0  # Of those ops: the tasks, less the ops that end one.
    borrowers: tuple[Record, ...] = ()  # Of a module's body: other modules that use its values.

    def __init__(self, owner: Record, types: Iterable[Type] = ()) -> None:
        self.owner = owner
        self.arguments: list[Any] = [Value.of(type_, self) for type_ in types] if types else []
        self.operations: list[Record] = []
        outer: Block | None = getattr(owner, "block", None)
        self.depth: int = outer.depth + 1 if outer else 0
        # A sequence's own ops can be rolled up, so they have another limit.
        self.is_sequence = owner.name == "aie.runtime_sequence"
        self.is_tallied: bool = not self.is_sequence and (
            not outer or outer.is_tallied or owner.name not in rolling.TASKS
        )
        self.tally: _Tally
        if self.is_sequence:
            self.tally = _Tally(limits.RECORDED_CONTROL)
        else:
            self.tally = outer.tally if outer else _Tally(limits.RECORDED_DESIGN)
        if self.depth > limits.NESTING:
            raise misuse(f"this is nested more than {limits.NESTING} deep", at=owner.location)

    @staticmethod
    def create_at_start(region: Region, types: Iterable[Type] = ()) -> Block:
        region.blocks.insert(0, Block(region.blocks.owner, types))
        return region.blocks[0]

    def append(self, op: Record) -> None:
        """Moves an op to the end of this block, from wherever it is."""
        op.detach_from_parent()
        InsertionPoint(self).insert(op)
        op.note_borrowing()

    def refuse_excess(self, at: Location | None) -> None:
        """Raises if there is no room for a further op."""
        limit = limits.RECORDED_SEQUENCE if self.is_sequence else limits.RECORDED_BLOCK
        if len(self.operations) + self.rolled_away >= limit:
            raise _unrolled(at, f"{limit:,} ops in a row")
        if self.open_tasks > limits.OPEN_TASKS:
            raise misuse(
                f"a Python loop has set up more than {limits.OPEN_TASKS:,} tasks and ended none",
                help="finish a task group, or await or free a task, to get its descriptor back",
                at=at,
            )

    def __iter__(self) -> Iterator[Record]:
        return iter(self.operations)

    def __repr__(self) -> str:
        return f"^{self.number}"


class BlockList(list[Block]):
    def __init__(self, owner: Record) -> None:
        self.owner = owner

    def append(self, *types: Type, **ignored: object) -> Block:  # type: ignore[override]
        """Adds a block with arguments of these types."""
        super().append(Block(self.owner, types))
        return self[-1]


class Region:
    def __init__(self, owner: Record) -> None:
        self.blocks = BlockList(owner)

    def __iter__(self) -> Iterator[Block]:
        return iter(self.blocks)


class InsertionPoint:
    """Where new ops go: the end of a block, or before an op."""

    def __init__(self, place: Block | Record) -> None:
        self.before = place if isinstance(place, Record) else None
        self.block: Block = place if isinstance(place, Block) else place.block
        self._outer: InsertionPoint | None = None

    @staticmethod
    def active() -> InsertionPoint:
        point = _insertion_point.get()
        if point is None:
            raise misuse(
                "this makes an op, but no design is being built here",
                help="move it into a worker's function, the runtime sequence, "
                "or `with mlir_mod_ctx():`",
            )
        return point

    @classmethod
    def at_block_begin(cls, block: Block) -> Self:
        return cls(block.operations[0] if block.operations else block)

    @classmethod
    def after(cls, op: Record) -> Self:
        ops = op.block.operations
        position = next(n for n, each in enumerate(ops, 1) if each is op)
        return cls(ops[position] if position < len(ops) else op.block)

    @classmethod
    def at_block_terminator(cls, block: Block) -> Self:
        ended = block.operations and block.operations[-1].name in _TERMINATORS
        return cls(block.operations[-1] if ended else block)

    def insert(self, op: Record) -> None:
        block = op.block = self.block
        ops = block.operations
        if block.settled <= len(ops) - _ROLLED_AT_ONCE >= rolling.PLAIN_OPS:
            self._keep_short(op)
        if block.is_tallied:
            tally = block.tally
            tally.count += 1
            if tally.count > tally.most:
                raise _unrolled(op.location, f"{tally.most:,} ops")
        if self.before is None:
            ops.append(op)
        else:  # It is nearly always the last op.
            ops.insert(next(i for i in reversed(range(len(ops))) if ops[i] is self.before), op)

    def _keep_short(self, op: Record) -> None:
        if self.block.is_sequence and self.before is None:
            self.block.owner.shorten(self.block)
        self.block.refuse_excess(op.location)

    def __enter__(self) -> Self:
        self._outer = _insertion_point.get()
        _insertion_point.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # An abandoned loop is closed when it is collected, which can be much later.
        if kind is not GeneratorExit or _insertion_point.get() is self:
            _insertion_point.set(self._outer)


def _unrolled(at: Location | None, amount: str) -> Exception:
    return misuse(
        f"a Python loop has unrolled into more than {amount}",
        help="loop with range_(...), which the device runs, instead of range or while",
        at=at,
    )


def enclosing_ops() -> Iterator[Record]:
    """The ops around the insertion point, innermost first."""
    point = _insertion_point.get()
    op = point.block.owner if point else None
    while op is not None:
        yield op
        op = op.parent


def as_value(given: Any) -> Any:
    """The value behind an op or an IRON object; anything else as it is."""
    if not isinstance(given, (Value, Record)) and hasattr(type(given), "op"):
        given = given.op
    return given.results[0] if isinstance(given, Record) and given.results else given


def _plain(given: Any) -> Any:
    """A field in the one form that the record holds, whichever way it was given."""
    if type(given) in _ATOMS or isinstance(given, Value):
        return given
    if isinstance(given, _SEQUENCES):
        return tuple(given if _ATOMS.issuperset(map(type, given)) else map(_plain, given))
    if isinstance(given, _WRAPPERS):
        return given.item() if isinstance(given, np.generic) else given.value
    if isinstance(given, InsertionPoint):
        return given.block
    given = as_value(given)
    return _plain(given.attributes["sym_name"]) if isinstance(given, Record) else given


def _values_in(field: Any) -> Iterator[Value]:
    if isinstance(field, Value):
        yield field
    elif isinstance(field, tuple):
        for part in field:
            yield from _values_in(part)


def _rewired(field: Any, new: dict[int, Any]) -> Any:
    """The very same field if nothing in it is replaced, since edits are found by identity."""
    if not isinstance(field, tuple):
        return new.get(id(field), field) if isinstance(field, Value | Block) else field
    parts = tuple(_rewired(part, new) for part in field)
    return field if all(a is b for a, b in zip(parts, field, strict=True)) else parts


class Record:
    """An op. `attributes` holds its operands too, all under their names in the dialect."""

    block: Block
    defect: str | None = None
    """Why the op could not be finished, for when the module is used."""

    def __init__(
        self,
        name: str,
        fields: dict[str, Any],
        results: Iterable[Type] = (),
        regions: int = 0,
        loc: Location | None = None,
        ip: InsertionPoint | None = None,
    ) -> None:
        attributes: dict[str, Any] = {}
        for key, given in fields.items():
            if given is not None:
                attributes[key] = given if type(given) in _ATOMS else _plain(given)
        self.name, self.attributes = name, attributes
        self.results: list[Any] = [Value.of(type_, self) for type_ in results] if results else []
        self.regions = [Region(self) for _ in range(regions)] if regions else []
        self.location = loc or _forced_location.get() or caller_location()
        if name != "builtin.module":
            (ip or _insertion_point.get() or InsertionPoint.active()).insert(self)

    def __getattr__(self, name: str) -> Any:
        try:
            value = vars(self)["attributes"][name]
        except KeyError:
            raise AttributeError(f"{vars(self).get('name')} has no '{name}'") from None
        if isinstance(value, enum.Enum | bool) or not isinstance(value, int | str):
            return value
        return IntegerAttr(value) if isinstance(value, int) else StringAttr(value)

    @property
    def operation(self) -> Self:
        return self

    opview = operation

    @property
    def result(self) -> Any:
        return self.results[0]

    @property
    def body(self) -> Any:
        return self.regions[0]

    body_region = body

    @property
    def parent(self) -> Record | None:
        return None if self.name == "builtin.module" else self.block.owner

    def walk(self) -> Iterator[Record]:
        """This op, then all inside it, in the order of the text."""
        yield self
        for region in self.regions:
            for block in region.blocks:
                for op in block.operations:
                    yield from op.walk() if op.regions else (op,)

    @property
    def sym_name(self) -> Any:
        return self.__getattr__("sym_name")

    @sym_name.setter
    def sym_name(self, name: str) -> None:
        self.attributes["sym_name"] = _plain(name)

    def used(self) -> list[Value]:
        """The values that this op takes."""
        return list(_values_in(tuple(self.attributes.values())))

    def rewire(self, new: dict[int, Any]) -> None:
        """Replaces the values and blocks that this op takes, by their `id`."""
        self.attributes = {name: _rewired(field, new) for name, field in self.attributes.items()}
        if origin := vars(self).get("origin"):
            vars(self)["origin"] = origin._replace(
                operands=_rewired(origin.operands, new), successors=_rewired(origin.successors, new)
            )
        self.note_borrowing()

    def note_borrowing(self) -> None:
        """Lets the values of other modules find their uses in this op."""
        own = self.parent_module()
        for value in (value for op in self.walk() for value in op.used()):
            if own not in (modules := value._modules()):
                modules[0].body.blocks[0].borrowers += (own,)

    def detach_from_parent(self) -> Self:
        self.block.operations[:] = [op for op in self.block.operations if op is not self]
        return self

    def shorten(self, block: Block) -> None:
        """Is called now and then while a long sequence grows in `block`."""

    def parent_module(self) -> Record:
        return self if self.parent is None else self.parent.parent_module()

    def __repr__(self) -> str:
        return f"<{self.name}>"
