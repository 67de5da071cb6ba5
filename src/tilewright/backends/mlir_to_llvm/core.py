"""Lowers the `aie` ops that stand in a core's body."""

from __future__ import annotations

from tilewright.backends.mlir_to_llvm import values
from tilewright.backends.mlir_to_llvm.emitter import Emitter, Table
from tilewright.backends.mlir_to_llvm.values import INDEX, llvm_type
from tilewright.diagnostics import DesignError
from tilewright.ir import types
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import LockAction

TABLE = Table()

CASCADE = "<16 x i32>"
_CASCADE_BITS = 512


@TABLE.lowers("aie.lock")
def _lock(code: Emitter, op: aie.LockOp) -> str:
    return code.resize(code.machine.lock(code, op), "i32", INDEX)


@TABLE.lowers("aie.use_lock")
def _use_lock(code: Emitter, op: aie.UseLockOp) -> None:
    lock = code.resize(code.scalar(op.lock), INDEX, "i32")
    value = str(op.value)
    if not isinstance(op.value, int):
        value = code.resize(code.scalar(op.value), llvm_type(op.value.type), "i32")
    name = op.lock.owner.sym_name if isinstance(op.lock.owner, aie.LockOp) else None
    code.mark(op, "release" if op.action == LockAction.Release else "acquire", name or "")
    if op.acq_en or op.action == LockAction.Release:
        code.machine.use_lock(code, op, lock, value)


@TABLE.lowers("aie.event")
def _event(code: Emitter, op: aie.EventOp) -> None:
    code.machine.event(code, op.val)


def _as_words(type_: str) -> str:
    bits = values.element_bits(type_) * (values.lanes_of(type_) or 1)
    if bits % 32:
        raise DesignError(f"a stream carries whole 32-bit words, but this value has {bits} bits")
    return f"<{bits // 32} x i32>"


@TABLE.lowers("aie.get_stream")
def _get_stream(code: Emitter, op: aie.GetStreamOp) -> str:
    code.mark(op, "stream")
    type_ = llvm_type(op.result.type)
    words, result = _as_words(type_), "poison"
    for lane in range(values.lanes_of(words) or 0):
        word = code.machine.get_word(code)
        result = code.emit(f"insertelement {words} {result}, i32 {word}, i32 {lane}")
    return code.emit(f"bitcast {words} {result} to {type_}")


@TABLE.lowers("aie.put_stream")
def _put_stream(code: Emitter, op: aie.PutStreamOp) -> None:
    code.mark(op, "stream")
    words = _as_words(llvm_type(op.stream_value.type))
    value = code.emit(f"bitcast {code.typed(op.stream_value)} to {words}")
    for lane in range(values.lanes_of(words) or 0):
        code.machine.put_word(code, code.emit(f"extractelement {words} {value}, i32 {lane}"))


def _check_cascade_width(bits: int) -> None:
    if bits != _CASCADE_BITS:
        raise DesignError(f"the cascade carries {_CASCADE_BITS} bits at a time, not {bits}")


@TABLE.lowers("aie.get_cascade")
def _get_cascade(code: Emitter, op: aie.GetCascadeOp) -> str:
    _check_cascade_width(types.bits_of(op.result.type))
    code.mark(op, "cascade")
    words = code.machine.get_cascade(code)
    return code.emit(f"bitcast {CASCADE} {words} to {llvm_type(op.result.type)}")


@TABLE.lowers("aie.put_cascade")
def _put_cascade(code: Emitter, op: aie.PutCascadeOp) -> None:
    _check_cascade_width(types.bits_of(op.cascade_value.type))
    code.mark(op, "cascade")
    code.machine.put_cascade(
        code, code.emit(f"bitcast {code.typed(op.cascade_value)} to {CASCADE}")
    )


def buffer_address(core: aie.CoreOp, buffer: aie.BufferOp) -> int:
    """Where the core sees a buffer."""
    base = aie.target_of(core).memory_base(core.position, buffer.position)
    if base is None:
        raise _out_of_reach(core, f"the buffer '{buffer.sym_name}'", buffer)
    if buffer.address is None:
        raise DesignError(
            "this buffer has no address yet", help="run --aie-assign-buffer-addresses"
        )
    return base + buffer.address


def lock_number(core: aie.CoreOp, lock: aie.LockOp) -> int:
    """The id by which the core knows a lock."""
    base = aie.target_of(core).lock_base(core.position, lock.position)
    if base is None:
        raise _out_of_reach(core, "this lock", lock)
    if lock.lockID is None:
        raise DesignError("this lock has no id yet", help="run --aie-assign-lock-ids")
    return base + lock.lockID


def _out_of_reach(core: aie.CoreOp, what: str, owner: aie.BufferOp | aie.LockOp) -> DesignError:
    here, there = tuple(core.position), tuple(owner.position)
    return DesignError(
        f"the core on tile {here} uses {what}, which is on tile {there} and out of its reach",
        help="a core reaches its own tile and its neighbours to the north, south and west",
    )
