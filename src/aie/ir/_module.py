"""A whole design."""

from __future__ import annotations

import hashlib
import itertools
from typing import TYPE_CHECKING, Any, Self

from aie.ir._edits import is_as_parsed
from aie.ir._operation import Operation
from tilewright.diagnostics import Location

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


class Context:
    """Nothing here belongs to a context, so entering one has no effect."""

    allow_unregistered_dialects = False

    def append_dialect_registry(self, registry: object) -> None:
        pass

    def load_all_available_dialects(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        pass


class Module:
    """`kernels` are the functions whose objects must be compiled for it."""

    def __init__(self, loc: Location | None = None) -> None:
        self.operation = Operation("builtin.module", {}, regions=1, loc=loc)
        self.body = self.operation.body.blocks.append()
        self.kernels: list[Any] = []
        vars(self.operation)["module"] = self

    context = Context()

    @classmethod
    def create(cls, loc: Location | None = None) -> Module:
        return cls(loc)

    @staticmethod
    def parse(
        asm: str, context: object = None, *, filename: str = "<module>", rolled: bool = False
    ) -> Module:
        """A module to inspect, change, print and compile."""
        from aie.ir._mirror import adopt

        return adopt(Module(), asm, filename, rolled)

    def to_xdsl(self, rolled: bool = False) -> ModuleOp:
        """A fresh copy in the compiler's own form."""
        from aie.ir._convert import to_xdsl

        return to_xdsl(self.operation, rolled)

    def digest(self) -> str:
        """A hash of every op, field and source line."""
        is_as_parsed(self.operation)  # It gathers the changes into the ops' fields.
        ops, numbers = list(self.operation.walk()), itertools.count()
        shapes = []
        for op in ops:
            blocks = [block for region in op.regions for block in region.blocks]
            values = [*op.results, *(value for block in blocks for value in block.arguments)]
            for item in (*blocks, *values):
                item.number = next(numbers)
            nesting = [[(len(b.arguments), len(b.operations)) for b in r] for r in op.regions]
            shapes.append(([value.type for value in values], nesting))
        digest = hashlib.sha256()
        for op, shape in zip(ops, shapes, strict=True):
            line = None if op is self.operation else op.location
            digest.update(ascii((op.name, op.attributes, shape, line, op.defect)).encode())
        return digest.hexdigest()

    def __str__(self) -> str:
        return str(self.operation)
