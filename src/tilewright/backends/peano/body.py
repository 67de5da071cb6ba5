"""How a body compiled by Peano reaches buffers, locks, streams and kernels."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.ir import Operation

from tilewright.backends.mlir_to_llvm import Emitter
from tilewright.backends.mlir_to_llvm.core import CASCADE, buffer_address, lock_number
from tilewright.ir import types
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import LockAction
from tilewright.llvmir import escape


def _quoted(name: str) -> str:
    return f'"{escape(name)}"'


class PeanoMachine:
    """Buffers are symbols that the linker script places, and the rest are LLVM's AIE intrinsics."""

    def __init__(self, core: aie.CoreOp, arch: str) -> None:
        self._core = core
        self._arch = arch
        self.kernels: dict[func.FuncOp, None] = {}

    def _intrinsic(
        self, code: Emitter, returns: str, name: str, *arguments: tuple[str, str]
    ) -> str:
        return code.call(returns, f"llvm.{self._arch}.{name}", *arguments)

    def buffer(self, code: Emitter, buffer: aie.BufferOp) -> str:
        address = buffer_address(self._core, buffer)
        name = _quoted((buffer.sym_name or "").replace('"', "_"))
        shape = f"[{types.byte_size(buffer.result.type)} x i8], align {min(address & -address, 64)}"
        code.module.declare(name, f"@{name} = external global {shape}")
        return f"@{name}"

    def lock(self, code: Emitter, lock: aie.LockOp) -> str:
        return str(lock_number(self._core, lock))

    def use_lock(self, code: Emitter, op: aie.UseLockOp, lock: str, value: str) -> None:
        if op.action == LockAction.AcquireGreaterEqual:
            value = code.emit(f"sub i32 0, {value}")
        name = "release" if op.action == LockAction.Release else "acquire"
        self._intrinsic(code, "void", name, ("i32", lock), ("i32", value))

    def event(self, code: Emitter, number: int) -> None:
        self._intrinsic(code, "void", "event", ("i32", str(number)))

    def get_word(self, code: Emitter) -> str:
        with_status = self._intrinsic(code, "{ i32, i32 }", "get.ss")
        return code.emit(f"extractvalue {{ i32, i32 }} {with_status}, 0")

    def put_word(self, code: Emitter, word: str) -> None:
        self._intrinsic(code, "void", "put.ms", ("i32", word), ("i32", "0"))

    def get_cascade(self, code: Emitter) -> str:
        return self._intrinsic(code, CASCADE, "scd.read.vec", ("i32", "1"))

    def put_cascade(self, code: Emitter, words: str) -> None:
        self._intrinsic(code, "void", "mcd.write.vec", (CASCADE, words), ("i32", "1"))

    def abort(self, code: Emitter, reason: str) -> None:
        code.call("void", "abort")

    def kernel(self, code: Emitter, callee: func.FuncOp, returns: str, types: list[str]) -> str:
        self.kernels[callee] = None
        name = _quoted(callee.sym_name.data)
        code.module.declare(name, f"declare {returns} @{name}({', '.join(types)})")
        return name

    def attachment(self, op: Operation, kind: str, name: str) -> str:
        return ""
