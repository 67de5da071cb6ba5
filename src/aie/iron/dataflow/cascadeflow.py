"""The accumulator link between neighbouring cores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aie.dialects._aie_ops_gen import CascadeFlowOp
from aie.ir._declared import Declared
from aie.ir._graph import Record

if TYPE_CHECKING:
    from aie.iron.worker import Worker


class CascadeFlow(Declared):
    """Making one is enough: it joins the design along with the worker `src`."""

    def __init__(self, src: Worker, dst: Worker) -> None:
        super().__init__()
        self._src, self._dst = src, dst
        src._outgoing_cascades.append(self)

    def _declare(self, scope: Record) -> Any:
        return CascadeFlowOp(self._src.tile, self._dst.tile)
