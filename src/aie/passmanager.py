"""Running the compiler's passes on a module, by the names that `aie-opt` has for them."""

from __future__ import annotations

from typing import Self

from aie.ir import Operation
from tilewright import delivery
from tilewright.settings import current_settings


class PassManager:
    def __init__(self, anchor_op: str = "any", context: object = None) -> None:
        self._pipelines: list[str] = []

    @classmethod
    def parse(cls, pipeline: str, context: object = None) -> Self:
        manager = cls()
        manager.add(pipeline)
        return manager

    def add(self, pipeline: str) -> None:
        self._pipelines.append(pipeline)

    def run(self, operation: Operation) -> None:
        """Changes the whole module. Its ops from before no longer belong to it."""
        from aie.ir._convert import verified
        from aie.ir._mirror import adopt
        from tilewright.ir import print_module
        from tilewright.passes import parse_pipeline

        module = operation.parent_module()
        program = verified(module)
        for step in parse_pipeline(",".join(self._pipelines)):
            delivery.report(step.run(program), current_settings())
        adopt(module.module, print_module(program, locations=True), "<module>")
