"""An op as programs see it: a record that can also be verified and printed."""

from __future__ import annotations

from aie.ir._graph import Block, Record
from aie.ir._rolling import roll_up


class Operation(Record):
    def shorten(self, block: Block) -> None:
        roll_up(block)

    def verify(self) -> bool:
        """True, or an `MLIRError` at the line at fault."""
        from aie.ir._convert import verified

        verified(self.parent_module(), rolled=True)
        return True

    def get_asm(self, *, enable_debug_info: bool = False, **ignored: object) -> str:
        from aie.ir._convert import text_of

        return text_of(self, locations=enable_debug_info)

    def __str__(self) -> str:
        return self.get_asm()


OpView = Operation
