"""An argument of the runtime sequence."""

from aie.iron._host.data import RuntimeData

__all__ = ["RuntimeData"]
