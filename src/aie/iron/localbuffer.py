"""The buffer of 2025 that a worker's function makes for itself."""

from __future__ import annotations

from typing import Any

from aie._errors import misuse
from aie.dialects._array import buffer
from aie.ir._graph import enclosing_ops
from aie.iron._naming import fresh_name
from aie.iron.buffer import buffer_type


class LocalBuffer(buffer):
    """It lies on the worker's tile. `initial_value` is loaded once, with the design."""

    def __init__(
        self, type: Any = None, initial_value: Any = None, name: str | None = None
    ) -> None:
        core = next((op for op in enclosing_ops() if op.name == "aie.core"), None)
        if core is None:
            raise misuse(
                "a LocalBuffer can only be made in a worker's function",
                help="make a Buffer here, and put it in the Worker's fn_args",
            )
        type = buffer_type(type, initial_value)
        super().__init__(core.tile, type, name or fresh_name("local_"), None, initial_value)
