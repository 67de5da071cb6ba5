"""The end of an ObjectFifo that the host fills or drains."""

from aie.iron.dataflow.endpoint import RuntimeEndpoint

__all__ = ["RuntimeEndpoint"]
