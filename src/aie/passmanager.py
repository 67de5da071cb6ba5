"""Running the compiler's passes on a module, by the names that `aie-opt` has for them."""

from __future__ import annotations

import re
import sys
from typing import Self

from aie.ir import Operation

_PASS = re.compile(r"(?<![\w.-])([\w-]+)(?![\w.(-])(?:\{([^}]*)\})?")


class PassManager:
    def __init__(self, anchor_op: str = "any", context: object = None) -> None:
        self._passes: list[tuple[str, str]] = []

    @classmethod
    def parse(cls, pipeline: str, context: object = None) -> Self:
        manager = cls()
        manager.add(pipeline)
        return manager

    def add(self, pipeline: str) -> None:
        self._passes += _PASS.findall(pipeline)

    def run(self, operation: Operation) -> None:
        """Changes the whole module. Its ops from before no longer belong to it."""
        from aie.ir._convert import adopt, verified
        from tilewright.ir import print_module
        from tilewright.passes import Pass

        module = operation.parent_module()
        program = verified(module)
        for name, options in self._passes:
            for warning in Pass.parse(name, options).run(program):
                print(warning, file=sys.stderr)
        adopt(module.module, print_module(program, locations=True), "<module>")
