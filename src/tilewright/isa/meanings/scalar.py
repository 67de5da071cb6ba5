"""The scalar unit, control flow and the ports."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from tilewright.isa.step_codes import Fault
from tilewright.isa.steps import Latch, Meaning, Steps, Value
from tilewright.target.packets import CONTROL_HEADER, STREAM_HEADER

#: Locks, streams and events act at this stage, where the core can stall.
_PORT_STAGE = 2


# The scalar unit


def _carrying(i: Steps, kind: str) -> None:
    inputs = [i.read(letter) for letter in "abi" if i.has(letter)]
    inputs += [i.read(i.core.registers.carry)] if kind in ("adc", "sbc") else []
    result, carry = i.run(kind, [4, 4], *inputs)
    i.write("d", result)
    i.write(i.core.registers.carry, carry)


def _arithmetic(i: Steps, kind: str) -> None:
    i.write("d", i.run(kind, [4], *(i.read(letter) for letter in "ab" if i.has(letter)))[0])


def _unary(i: Steps, kind: str) -> None:
    if kind in ("eqz", "nez"):
        i.write("d", i.run(kind[:2], [4], i.read("a"), 0)[0])
    else:
        _arithmetic(i, kind)


def _sum(i: Steps) -> None:
    i.write("d", i.run("sum", [4], i.read("a"), i.read(i.has("b", "i")))[0])


def _extend(i: Steps, source: str) -> None:
    sign, bits = source[0], source[1:]
    if sign == "s":
        i.write("d", i.run("extend", [4], i.read("a"), detail=int(bits))[0])
    else:
        i.write("d", i.run("and", [4], i.read("a"), (1 << int(bits)) - 1)[0])


def _select(i: Steps, test: str) -> None:
    choices = map(i.read, "ab" if test == "nez" else "ba")
    i.write("d", i.run("select", [4], *choices, i.read("r27"))[0])


def _division_step(i: Steps) -> None:
    rest, quotient = i.run("divs", [4, 4], i.read("r31"), i.read("a"), i.read("b"))
    i.write("d", rest)
    i.write("r31", quotient)


def _move(i: Steps) -> None:
    source = i.read(i.has("a", "i"))
    if i.has("a") and i.size("a") < i.size("d"):
        source = i.run("pad_16", [32], source)[0]
    i.write("d", i.latched(source))


# Control


def _jump(i: Steps, taken: Value = 1, then: str = "") -> None:
    last = i.form.delay_slots + 1
    i.run("jump", [], i.read(i.has("i", "p") or "lr"), taken, stage=last, writes=True)
    if then:
        i.run(then, [], stage=last, writes=True)


def _branch(i: Steps, name: str) -> None:
    _jump(i, i.run("eq", [4], i.read("a"), 0)[0] if name == "jz" else i.read("a"))


def _count_down(i: Steps) -> None:
    less, carry = i.run("add", [4, 4], i.read("a"), -1)
    i.write("d", less)
    i.write(i.core.registers.carry, carry)
    _jump(i, i.read("a"))


def _call(i: Steps) -> None:
    i.write("lr", i.link)
    _jump(i, then="call")


def _done(i: Steps) -> None:
    i.run("done", [], writes=True)


def _event(i: Steps, name: str = "") -> None:
    number = int(name) if name else i.number("i")
    if number == i.core.error_event:
        i.run("refuse", [], detail=Fault.ERROR_EVENT)
    elif number in (0, 1):
        i.run("event", [], number)


def _clock(i: Steps) -> None:
    i.write("d", i.run("read_clock", [8])[0])


# Locks, streams and the cascade


def _lock(i: Steps, kind: str, conditional: str = "") -> None:
    inputs = i.read(i.has("a", "i")), i.read("b"), i.read("r26") if conditional else 1
    i.run("acquire" if kind == "acq" else "release", [], *inputs, stage=_PORT_STAGE, writes=True)


def _stream_get(i: Steps, manner: str) -> None:
    word, status = i.run("stream_get", [4, 4], detail=manner == "tries", stage=_PORT_STAGE)
    i.write("d", word)
    i.write(i.core.registers.stream_status, status)


def _stream_put(i: Steps, header: str, last: str, manner: str) -> None:
    word = i.read("a")
    if header == "packet":
        fields = STREAM_HEADER.pack(type=i.number("i"))
        word = i.run("packet_header", [4], word, detail=fields)[0]
    elif header == "control":
        fields = CONTROL_HEADER.pack(beats=i.number("n"), operation=i.number("o"))
        word = i.run("control_header", [4], word, i.read("m"), detail=fields)[0]
    ends = i.read("r28") if last == "flag" else int(last == "always")
    sent = i.run("stream_put", [4], word, ends, detail=manner == "tries", stage=_PORT_STAGE)[0]
    if any(access.register == i.core.registers.send_status for access in i.form.writes):
        i.write(i.core.registers.send_status, sent)


def cascade_part(i: Steps, size: int, position: Value) -> Latch:
    """Zeros of this size, but for the cascade's 64 bytes as the part with this number."""
    enabled = i.read(i.core.registers.cascade_in)
    return i.run("cascade_get", [size], enabled, position, detail=size)[0]


def _cascade_get(i: Steps, position: str = "0") -> None:
    i.write("d", cascade_part(i, i.size("d"), int(position)))


def _cascade_put(i: Steps) -> None:
    i.run("cascade_put", [], i.read("a"), i.read(i.core.registers.cascade_out), stage=_PORT_STAGE)


MEANINGS: Mapping[str, Meaning] = {
    "carrying": _carrying,
    "arithmetic": _arithmetic,
    "unary": _unary,
    "sum": _sum,
    "extend": _extend,
    "select": _select,
    "division_step": _division_step,
    "move": _move,
    "jump": _jump,
    "branch": _branch,
    "count_down": _count_down,
    "call": _call,
    "return": partial(_jump, then="return"),
    "done": _done,
    "event": _event,
    "clock": _clock,
    "lock": _lock,
    "stream_get": _stream_get,
    "stream_put": _stream_put,
    "cascade_get": _cascade_get,
    "cascade_put": _cascade_put,
}
