"""An op as programs see it: a record that can also be verified and printed."""

from __future__ import annotations

import sys
from typing import IO, Any, Self

from aie._errors import misuse
from aie.ir._graph import OP_CLASSES, Block, InsertionPoint, Record, Region, Value, as_value
from aie.ir._rolling import roll_up


class _Operands(list[Value]):
    """Setting an item changes the op."""

    def __init__(self, op: Record) -> None:
        super().__init__(op.used())
        self._op = op

    def __setitem__(self, position: Any, value: Any) -> None:
        old, op = self[position], self._op
        super().__setitem__(position, as_value(value))
        if "operands" in op.attributes:
            op.attributes["operands"] = tuple(self)
            op.note_borrowing()
        elif any(other is old for other in self):
            raise misuse(f"{op.name} takes this value twice", help="set its field by name")
        else:
            op.rewire({id(old): self[position]})


def _copy(op: Record, point: InsertionPoint, copies: dict[int, Any]) -> Any:
    """The copy still takes the original's operands. `copies` gets each new value and block."""
    made = object.__new__(type(op))
    vars(made).update(vars(op), attributes=dict(op.attributes))
    made.results = [Value.of(value.type, made) for value in op.results]
    made.regions = [Region(made) for _ in op.regions]
    copies.update(zip(map(id, op.results), made.results, strict=True))
    point.insert(made)
    for region, twin in zip(op.regions, made.regions, strict=True):
        for block in region.blocks:
            new = copies[id(block)] = twin.blocks.append(*(arg.type for arg in block.arguments))
            copies.update(zip(map(id, block.arguments), new.arguments, strict=True))
            for inner in block.operations:
                _copy(inner, InsertionPoint(new), copies)
    return made


class Operation(Record):
    @property
    def operands(self) -> Any:
        return _Operands(self)

    @classmethod
    def parse(cls, source: str, context: object = None) -> Any:
        """The one op in a text. It can be appended to a block of any module."""
        from aie.ir._mirror import fill

        root = Operation("builtin.module", {}, regions=1)
        ops = root.body.blocks.append().operations
        fill(root, source, "<op>", rolled=False)
        if len(ops) != 1:
            raise misuse(f"this text must hold one op, but has {len(ops)}")
        return ops[0]

    def clone(self, ip: InsertionPoint | None = None) -> Self:
        """A copy with all that it holds, at the insertion point."""
        if any(op.name == "aiex.rolled" for op in self.walk()):
            raise misuse("a sequence this long cannot be cloned", help="parse its text instead")
        copies: dict[int, Any] = {}
        made: Self = _copy(self, ip or InsertionPoint.active(), copies)
        for op in made.walk():
            op.rewire(copies)
        return made

    def erase(self) -> None:
        """A module in which the op's results are still used no longer verifies."""
        self.detach_from_parent()

    def move_before(self, other: Record) -> None:
        InsertionPoint(other).insert(self.detach_from_parent())
        self.note_borrowing()

    def move_after(self, other: Record) -> None:
        self.move_before(other)
        InsertionPoint(self).insert(other.detach_from_parent())

    def shorten(self, block: Block) -> None:
        roll_up(block)

    def verify(self) -> bool:
        """True, or an `MLIRError` at the line at fault."""
        from aie.ir._convert import verified

        verified(self.parent_module(), rolled=True)
        return True

    def get_asm(
        self,
        *,
        enable_debug_info: bool = False,
        print_generic_op_form: bool = False,
        **ignored: object,
    ) -> str:
        from aie.ir._convert import text_of

        return text_of(self, locations=enable_debug_info, generic=print_generic_op_form)

    def print(self, *, file: IO[Any] | None = None, binary: bool = False, **options: Any) -> None:
        """Writes what `get_asm` gives, by default to standard output."""
        text = self.get_asm(**options)
        (file or sys.stdout).write(text.encode() if binary else text)  # type: ignore[arg-type]

    def __str__(self) -> str:
        return self.get_asm()


OpView = Operation
OP_CLASSES["builtin.module"] = Operation
