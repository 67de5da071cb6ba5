"""How a body compiled for the host finds its buffers and locks."""

from __future__ import annotations

from tilewright.backends.mlir_to_llvm import Emitter
from tilewright.backends.mlir_to_llvm.core import buffer_address, lock_number
from tilewright.backends.mlir_to_llvm.services import ServiceMachine
from tilewright.ir.dialects import aie


class HostMachine(ServiceMachine):
    """Addresses and lock ids come from a table, so the code suits every core with this body."""

    def __init__(self, core: aie.CoreOp) -> None:
        super().__init__(core)
        self.constants: list[int] = []

    def _constant(self, code: Emitter, value: int) -> str:
        self.constants.append(value)
        return code.call("i32", "tw_constant", ("i32", str(len(self.constants) - 1)))

    def buffer(self, code: Emitter, buffer: aie.BufferOp) -> str:
        self.buffers[buffer] = None
        address = self._constant(code, buffer_address(self._core, buffer))
        return code.call("ptr", "tw_address", ("i32", address))

    def lock(self, code: Emitter, lock: aie.LockOp) -> str:
        self.locks[lock] = None
        return self._constant(code, lock_number(self._core, lock))
