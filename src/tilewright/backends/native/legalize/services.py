"""Calls that become instructions: the core's locks, streams and registers, and block moves.

The `tw_` functions are those of include/tilewright/machine.h.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tilewright.backends.native.code import WORD_BYTES
from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.calls import Argument
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse
from tilewright.backends.native.legalize.state import Lowering
from tilewright.backends.native.legalize.vectors import memory
from tilewright.backends.native.legalize.vectors.values import (
    PIECE_BYTES,
    REGISTER_BYTES,
    Pieces,
    Repeated,
)
from tilewright.isa import Symbol
from tilewright.isa.convention import (
    GENERAL_BANK,
    POINTER_BANK,
    VECTOR_BANK,
)

Service = Callable[[Lowering, str, Sequence[Argument]], list[Words] | None]
SERVICES: dict[str, Service] = {}

# The most words that are moved without a call, for fast code and for short code.
_MOST_INLINE_WORDS = {False: 16, True: 4}
_MOST_INLINE_PIECES = {False: 32, True: 8}


def _serves(names: str) -> Callable[[Service], Service]:
    def register(service: Service) -> Service:
        SERVICES.update(dict.fromkeys(names.split(), service))
        return service

    return register


def _words(args: Sequence[Argument]) -> Words:
    return [argument.datum.word for argument in args]


@_serves(
    "lifetime.start lifetime.end assume experimental.noalias.scope.decl donothing sideeffect "
    "prefetch invariant.end stackrestore tw_broken_promise"
)
def _ignore(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    pass


@_serves("expect annotation launder.invariant.group strip.invariant.group threadlocal.address")
def _identity(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words]:
    return args[0].datum.lanes


@_serves("invariant.start stacksave")
def _token(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words]:
    return [[0]]


@_serves("tw_acquire tw_acquire_equal tw_release")
def _lock(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    lock, value = _words(args)
    value = s.b.sub(0, value) if name == "tw_acquire" else value
    s.b.emit("release" if name == "tw_release" else "acquire", [lock, value], effect=True)


@_serves("tw_event")
def _event(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    if not isinstance(args[0].datum.word, int):
        refuse("an event whose number is not a constant", "call event0() or event1()")
    s.b.emit("event", _words(args), effect=True)


@_serves("tw_abort trap ubsantrap debugtrap")
def _abort(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    s.b.emit("event", [s.core.error_event], effect=True)


@_serves("tw_printf tw_unmodelled va_start")
def _unavailable(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    reasons = {
        "tw_printf": "printf, since a core has no console",
        "tw_unmodelled": "a part of the AIE API that is not modelled",
        "va_start": "a function with a variable number of arguments",
    }
    refuse(reasons[name])


@_serves("tw_stream_get")
def _stream_get(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words]:
    word, status = s.b.emit("get", (), [GENERAL_BANK] * 2, effect=True)
    return [[word, s.b.both(status, 1)]]


@_serves("tw_stream_put")
def _stream_put(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    s.b.emit("put", _words(args), effect=True)


@_serves("tw_cascade_get tw_cascade_put")
def _cascade(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    pointer, align = args[0].datum.word, args[0].align(WORD_BYTES)
    if name == "tw_cascade_get":
        pieces = s.unit.pieces(s.b.emit("get_cascade", [], [VECTOR_BANK] * 2, effect=True))
        memory.store(s.unit, pointer, pieces, REGISTER_BYTES, align, s.access)
    else:
        pieces = memory.load(s.unit, pointer, REGISTER_BYTES, align, s.access)
        s.b.emit("put_cascade", s.unit.leaves(pieces, VECTOR_BANK), effect=True)


def _control_register(s: Lowering, service: str) -> str:
    registers = s.core.registers
    modes = {"rounding": registers.rounding, "saturation": registers.saturation}
    return modes.get(service.rpartition("_")[2], registers.core_id)


@_serves("tw_get_rounding tw_get_saturation tw_core_id")
def _get_control(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words]:
    return [[s.control(_control_register(s, name))]]


@_serves("tw_set_rounding tw_set_saturation")
def _set_control(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    s.b.emit("set_control", _words(args), effect=True)
    s.b.ops[-1].results.append(_control_register(s, name))
    s.forget_controls()


@_serves("tw_cycles")
def _cycles(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words]:
    return [[*s.b.emit("cycles", (), [GENERAL_BANK] * 2, effect=True)]]


@_serves("tw_read_register tw_write_register")
def _tile_register(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words]:
    offset, *value = _words(args)
    operands = [*value, s.b.add(offset, s.core.memory.tile_registers)]
    code, banks = ("write_tile", []) if value else ("read_tile", [GENERAL_BANK])
    return [[word] for word in s.b.emit(code, operands, banks, effect=True)]


@_serves("tw_divide")
def _divide(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words]:
    """For the runtime: the quotient and the remainder, for a divisor under 2^31."""
    return [[*s.b.emit("divide", _words(args), [GENERAL_BANK] * 2)]]


@_serves("memcpy memcpy.inline memmove memset memset.inline")
def _block_move(s: Lowering, name: str, args: Sequence[Argument]) -> None:
    name = name.removesuffix(".inline")
    target, source, size = _words(args)[:3]
    pointers = args[:1] if name == "memset" else args[:2]
    align = min(a.align() for a in pointers)
    count = size // PIECE_BYTES if isinstance(size, int) and size % PIECE_BYTES == 0 else 0
    if align >= PIECE_BYTES and 0 < count <= _MOST_INLINE_PIECES[s.compact] and name != "memmove":
        step = min(align, REGISTER_BYTES) if count % 2 == 0 else PIECE_BYTES
        for start in range(0, count * PIECE_BYTES, step):
            pieces: Pieces = [Repeated.of(8, source)] * (step // PIECE_BYTES)
            if name == "memcpy":
                pieces = memory.load(s.unit, s.b.offset(source, start), step, step, s.access)
            memory.store(s.unit, s.b.offset(target, start), pieces, step, step, s.access)
        return
    align = min(WORD_BYTES, align)
    if (
        isinstance(size, int)
        and 0 <= size <= _MOST_INLINE_WORDS[s.compact] * align**2 // WORD_BYTES
    ):
        if name == "memset":
            words = [s.b.mul(s.b.both(source, 0xFF), 0x01010101)] * integers.word_count(8 * size)
        else:
            whole = size - size % WORD_BYTES
            words = s.load_words(source, whole, align)
            words += s.load_words(s.b.offset(source, whole), size - whole, 1)
        s.store_words(target, words, size, align)
        return
    banks = POINTER_BANK, GENERAL_BANK if name == "memset" else POINTER_BANK, GENERAL_BANK
    results = s.convention.assign([(POINTER_BANK, 1)])
    places = [names[0] for names in s.convention.assign([(bank, 1) for bank in banks], results)]
    s.call(Symbol(name), [target, source, size], places, (), effect=True)


@_serves("masked.load masked.gather masked.store masked.scatter")
def _masked(s: Lowering, name: str, args: Sequence[Argument]) -> list[Words] | None:
    """A lane that is off goes to a spare place on the stack instead."""
    loads = name in ("masked.load", "masked.gather")
    pointers, mask, data = args if loads else (args[1], args[2], args[0])
    type_, lanes = data.datum.type.element, []
    spare, align = s.scratch(type_.size), min(pointers.align(), type_.align)
    for index, ((on,), lane) in enumerate(zip(mask.datum.lanes, data.datum.lanes, strict=True)):
        if name in ("masked.load", "masked.store"):
            address = s.b.offset(pointers.datum.word, index * type_.size)
        else:
            (address,) = pointers.datum.lanes[index]
        address = s.b.select(on, address, spare)
        if loads:
            lanes.append(integers.select(s.b, on, s.load(address, type_, align).lanes[0], lane))
        else:
            s.store(address, data.datum._replace(type=type_, lanes=[lane]), align)
    return lanes if loads else None
