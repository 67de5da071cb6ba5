"""The trace units."""

from tilewright.sim.native import Engine


class TraceUnits:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def flush(self) -> bool:
        return False
