"""Values that must lie at fixed distances from each other, as the leaves of one register do."""

from __future__ import annotations

from dataclasses import dataclass

from tilewright.backends.native.code import Function, Value
from tilewright.backends.native.registers import Bound, register_file
from tilewright.isa import CoreTarget

#: A bank, and a distance from the web's start.
Seat = tuple[str, int]


@dataclass(eq=False)
class Web:
    """`starts` are the positions in a bank at which distance 0 may lie."""

    members: dict[Seat, Value]
    starts: frozenset[int]


class Webs:
    """Those that a function's ops demand. Any other value is a web by itself."""

    def __init__(self, function: Function, core: CoreTarget) -> None:
        file = register_file(core)
        self._anywhere = {bank: frozenset(range(len(row))) for bank, row in file.banks.items()}
        self._seats: dict[Value, tuple[Web, int]] = {}
        for op in function.ops():
            if file.constrains(op.code):
                for bound in file.bind(core.isa.forms[op.code], op.results, op.args):
                    if bound.is_constrained:
                        self._demand(bound)

    def _demand(self, bound: Bound) -> None:
        assert bound.shape is not None
        seated = zip(bound.words, bound.shape.layout, strict=True)
        leaves = [(word, distance) for word, (_, distance) in seated if isinstance(word, Value)]
        for value, distance in leaves:
            web, own = self.seat(value)
            web.starts &= {start + distance - own for start in bound.shape.names}
            self.join(leaves[0][0], value, distance - leaves[0][1])
            assert self.seat(value)[0].starts, "operands constrain a value in two ways"

    def seat(self, value: Value) -> tuple[Web, int]:
        if value not in self._seats:
            self._seats[value] = Web({(value.bank, 0): value}, self._anywhere[value.bank]), 0
        return self._seats[value]

    def __getitem__(self, value: Value) -> Web:
        return self.seat(value)[0]

    def overlay(
        self, one: Value, other: Value, apart: int = 0
    ) -> tuple[frozenset[int], list[tuple[Value, Value]]]:
        """With `other` so far after `one`: where the web could start, and who would share seats."""
        (kept, here), (gone, there) = self.seat(one), self.seat(other)
        shift = here + apart - there
        if kept is gone:
            return frozenset() if shift else kept.starts, []
        moved = (((bank, at + shift), value) for (bank, at), value in gone.members.items())
        pairs = [(kept.members[seat], value) for seat, value in moved if seat in kept.members]
        return kept.starts & {start - shift for start in gone.starts}, pairs

    def join(self, one: Value, other: Value, apart: int = 0) -> None:
        """Of two values in one seat, that of `one`'s web stays."""
        (kept, here), (gone, there) = self.seat(one), self.seat(other)
        kept.starts, _ = self.overlay(one, other, apart)
        for (bank, at), value in gone.members.items() if gone is not kept else ():
            kept.members.setdefault((bank, at + here + apart - there), value)
            self._seats[value] = kept, at + here + apart - there
