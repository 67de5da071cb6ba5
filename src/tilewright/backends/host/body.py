"""How a body compiled for the host reaches buffers, locks, streams and kernels."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.ir import Operation

from tilewright import ir
from tilewright.backends.linking import Site
from tilewright.backends.mlir_to_llvm import Emitter
from tilewright.backends.mlir_to_llvm.core import CASCADE, buffer_address, lock_number
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import LockAction
from tilewright.llvmir import reader

_LOCK_FUNCTIONS = {
    LockAction.Acquire: "tw_acquire_equal",
    LockAction.AcquireGreaterEqual: "tw_acquire",
    LockAction.Release: "tw_release",
}


class HostMachine:
    """Addresses and lock ids come from a table, so the code suits every core with this body."""

    def __init__(self, core: aie.CoreOp) -> None:
        self._core = core
        self._site_numbers: dict[Operation, int] = {}
        self._last_site: Operation = core
        self._reasons: dict[str, str] = {}
        self.constants: list[int] = []
        self.sites: list[Site] = []
        self.buffers: dict[aie.BufferOp, None] = {}
        self.locks: dict[aie.LockOp, None] = {}
        # Each kernel's first call, result and parameters.
        self.kernels: dict[func.FuncOp, tuple[Operation, tuple[str, tuple[str, ...]]]] = {}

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
        text = f'[{len(reason.encode()) + 1} x i8] c"{reader.escape(reason)}\\00"'
        code.module.declare(name, f"@{name} = internal constant {text}")
        code.call("void", "tw_abort", ("ptr", f"@{name}"))

    def kernel(self, code: Emitter, callee: func.FuncOp, returns: str, types: list[str]) -> str:
        self.kernels.setdefault(callee, (self._last_site, (returns, tuple(types))))
        return f"kernel.{list(self.kernels).index(callee)}"

    def attachment(self, op: Operation, kind: str, name: str) -> str:
        self._last_site = op
        if op not in self._site_numbers:
            self._site_numbers[op] = len(self.sites)
            self.sites.append(Site(ir.location_of(op), kind, name))
        return f", !dbg !{self._site_numbers[op]}"
