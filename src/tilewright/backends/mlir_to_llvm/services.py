"""A body that reaches locks, streams and events by calling the `tw_` functions of `machine.h`.

Host code links with them, and the code generator turns each into an instruction.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

from xdsl.dialects import func
from xdsl.ir import Operation

from tilewright import ir
from tilewright.backends.interface import Site
from tilewright.backends.mlir_to_llvm.core import CASCADE
from tilewright.backends.mlir_to_llvm.emitter import Emitter
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import LockAction
from tilewright.llvmir import escape

_LOCK_FUNCTIONS = {
    LockAction.Acquire: "tw_acquire_equal",
    LockAction.AcquireGreaterEqual: "tw_acquire",
    LockAction.Release: "tw_release",
}


class ServiceMachine(ABC):
    """It notes what the body uses. Where buffers and locks are is left to a back end."""

    def __init__(self, core: aie.CoreOp) -> None:
        self._core = core
        self._site_numbers: dict[Operation, int] = {}
        self._last_site: Operation = core
        self._reasons: dict[str, str] = {}
        self.sites: list[Site] = []
        self.buffers: dict[aie.BufferOp, None] = {}
        self.locks: dict[aie.LockOp, None] = {}
        # Each kernel's first call, result and parameters.
        self.kernels: dict[func.FuncOp, tuple[Operation, tuple[str, tuple[str, ...]]]] = {}

    @abstractmethod
    def buffer(self, code: Emitter, buffer: aie.BufferOp) -> str: ...

    @abstractmethod
    def lock(self, code: Emitter, lock: aie.LockOp) -> str: ...

    def use_lock(self, code: Emitter, op: aie.UseLockOp, lock: str, value: str) -> None:
        code.call("void", _LOCK_FUNCTIONS[op.action], ("i32", lock), ("i32", value))

    def event(self, code: Emitter, number: int) -> None:
        code.call("void", "tw_event", ("i32", str(number)))

    def get_word(self, code: Emitter) -> str:
        return code.resize(code.call("i64", "tw_stream_get"), "i64", "i32")

    def put_word(self, code: Emitter, word: str) -> None:
        code.call("void", "tw_stream_put", ("i32", word), ("i32", "0"))

    def get_cascade(self, code: Emitter) -> str:
        slot = code.emit_at_entry(f"alloca {CASCADE}", "tw_cascade")
        code.call("void", "tw_cascade_get", ("ptr", slot))
        return code.emit(f"load {CASCADE}, ptr {slot}")

    def put_cascade(self, code: Emitter, words: str) -> None:
        slot = code.emit_at_entry(f"alloca {CASCADE}", "tw_cascade")
        code.do(f"store {CASCADE} {words}, ptr {slot}")
        code.call("void", "tw_cascade_put", ("ptr", slot))

    def abort(self, code: Emitter, reason: str) -> None:
        name = self._reasons.setdefault(reason, f"reason.{len(self._reasons)}")
        text = f'[{len(reason.encode()) + 1} x i8] c"{escape(reason)}\\00"'
        code.module.declare(name, f"@{name} = internal constant {text}")
        code.module.declare("tw_abort", "declare void @tw_abort(ptr)")
        code.do(f"call void @tw_abort(ptr @{name}) nomerge")  # Each keeps its own line.

    def kernel(self, code: Emitter, callee: func.FuncOp, returns: str, types: list[str]) -> str:
        self.kernels.setdefault(callee, (self._last_site, (returns, tuple(types))))
        return f"kernel.{list(self.kernels).index(callee)}"

    def attachment(self, op: Operation, kind: str, name: str) -> str:
        self._last_site = op
        if op not in self._site_numbers:
            self._site_numbers[op] = len(self.sites)
            self.sites.append(Site(ir.location_of(op), kind, name))
        return f", !dbg !{self._site_numbers[op]}"
