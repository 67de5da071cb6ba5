"""Editing IR: inserting ops that inherit a line, looking up symbols, and erasing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, StringAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from tilewright.ir.dialects import aie
from tilewright.ir.locations import error
from tilewright.ir.wiring import OpT as OpT
from tilewright.ir.wiring import create, link


@lru_cache(maxsize=4096)
def _integer(value: int, type_: IntegerType | IndexType) -> IntegerAttr:
    return IntegerAttr(value, type_, truncate_bits=True)


def constant(value: int, type_: IntegerType | IndexType) -> arith.ConstantOp:
    return create(arith.ConstantOp, (), [type_], value=_integer(value, type_))


class Builder:
    """Inserts ops at one place. Each gets the line of `origin`, the op that it stems from."""

    def __init__(self, block: Block, following: Operation | None, origin: Operation) -> None:
        self.block, self.following, self.origin = block, following, origin

    @staticmethod
    def before(op: Operation, origin: Operation | None = None) -> Builder:
        assert op.parent is not None
        return Builder(op.parent, op, origin or op)

    @staticmethod
    def after(op: Operation, origin: Operation | None = None) -> Builder:
        assert op.parent is not None
        return Builder(op.parent, op.next_op, origin or op)

    @staticmethod
    def at_start(block: Block, origin: Operation) -> Builder:
        return Builder(block, block.first_op, origin)

    @staticmethod
    def at_end(block: Block, origin: Operation) -> Builder:
        return Builder(block, None, origin)

    def __call__(self, op: OpT) -> OpT:
        op.location = self.origin.location
        link(op, self.block, self.following)
        return op

    def place(self, op: OpT) -> OpT:
        """Inserts an op that has a line of its own."""
        link(op, self.block, self.following)
        return op

    def constant(self, value: int, type_: IntegerType | IndexType) -> SSAValue:
        return self(constant(value, type_)).results[0]


def erase(op: Operation) -> None:
    assert op.parent is not None
    op.parent.erase_op(op)


def discard(root: Operation) -> None:
    """Frees IR that nothing will look at again. The collector takes several times as long."""
    for op in [root, *walk(root)]:
        for region in op.regions:
            for block in list(region.blocks):
                vars(block).clear()
            vars(region).clear()
        for use in op._operand_uses:
            use._prev_use = use._next_use = None
        vars(op).clear()


def detached(op: OpT) -> OpT:
    assert op.parent is not None
    op.parent.detach_op(op)
    return op


def replace(op: Operation, *values: SSAValue) -> None:
    for old, new in zip(op.results, values, strict=True):
        old.replace_all_uses_with(new)
    erase(op)


def body_of(op: Operation) -> Block:
    block = op.regions[0].first_block
    assert block is not None
    return block


def children(op: Operation, kind: type[OpT]) -> list[OpT]:
    """The ops of one kind directly inside `op`."""
    found: list[Any] = []
    is_wanted = _derives_from(kind)
    for child in reversed(_first_ops(op.regions)):
        while child is not None:
            if is_wanted[type(child)]:
                found.append(child)
            child = child._next_op
    return found


class _Derived(dict[type, bool]):
    """Whether each class of op is of one kind. A look-up is quicker than `isinstance`."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind

    def __missing__(self, found: type) -> bool:
        return self.setdefault(found, issubclass(found, self.kind))


_derives_from = cache(_Derived)


def _starts(root: Operation | Region | Block) -> list[Operation | None]:
    if isinstance(root, Operation):
        return _first_ops(root.regions)
    return [root.first_op] if isinstance(root, Block) else _first_ops((root,))


def walk(root: Operation | Region | Block) -> Iterator[Operation]:
    """Every op inside `root`, outer ones first. It is several times as fast as xDSL's walk."""
    pending = _starts(root)
    while pending:
        op = pending.pop()
        while op is not None:
            yield op
            if op.regions:
                pending.append(op._next_op)
                pending += _first_ops(op.regions)
                break
            op = op._next_op


def _first_ops(regions: Sequence[Region]) -> list[Operation | None]:
    """That of the last block comes first."""
    found = []
    for region in reversed(regions):
        block = region._last_block
        while block is not None:
            found.append(block._first_op)
            block = block._prev_block
    return found


def descendants(root: Operation | Region | Block, kind: type[OpT]) -> list[OpT]:
    return of_kinds(root, kind)


def host_ops(root: Operation, kind: type[OpT]) -> list[OpT]:
    """As `descendants`, for the controller's ops. It skips the tiles, where most ops are."""
    return of_kinds(root, kind, outside=aie.OnTile)


def of_kinds(root: Operation | Region | Block, kinds: Any, outside: Any = ()) -> list[Any]:
    """The ops of a union of kinds, in the order of `walk`, and `outside` ops of other kinds."""
    found, pending = [], _starts(root)
    is_wanted, is_closed = _derives_from(kinds), _derives_from(outside)
    while pending:
        op = pending.pop()
        while op is not None:
            if is_wanted[type(op)]:
                found.append(op)
            if op.regions and not is_closed[type(op)]:
                pending.append(op._next_op)
                pending += _first_ops(op.regions)
                break
            op = op._next_op
    return found


def devices_in(root: Operation) -> list[aie.DeviceOp]:
    """As `descendants`, but it does not look into a device, which can hold no other."""
    if isinstance(root, aie.DeviceOp):
        return [root]
    return [device for op in children(root, Operation) for device in devices_in(op)]


def contains(root: Operation, *kinds: type[Operation]) -> bool:
    return bool(of_kinds(root, kinds))


def ancestor(op: Operation, kind: type[OpT]) -> OpT | None:
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, kind):
        parent = parent.parent_op()
    return parent


def users(value: SSAValue) -> list[Operation]:
    return [use.operation for use in value.uses]


def symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    if type(name) is StringAttr:
        return name.data
    return op.sym_name if isinstance(op, (aie.DeviceOp, aie.RuntimeSequenceOp)) else None


class Symbols:
    """The named ops directly inside one op, indexed once."""

    def __init__(self, scope: Operation) -> None:
        named = ((symbol_name(op), op) for op in children(scope, Operation))
        self.by_name = {name: op for name, op in reversed(list(named)) if name is not None}
        self._suffixes: Counter[str] = Counter()

    def find(self, name: str, kind: type[OpT]) -> OpT | None:
        op = self.by_name.get(name)
        return op if isinstance(op, kind) else None

    def need(self, user: Operation, name: str, kind: type[OpT]) -> OpT:
        if (op := self.find(name, kind)) is None:
            raise error(user, f"there is no {kind.name} named '{name}'")
        return op

    def fresh(self, wanted: str, op: Operation) -> str:
        """Reserves for `op` the name `wanted`, with a number after it if it is taken."""
        name = wanted
        while name in self.by_name:
            name = f"{wanted}_{self._suffixes[wanted]}"
            self._suffixes[wanted] += 1
        self.by_name[name] = op
        return name
