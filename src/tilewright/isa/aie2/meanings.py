"""What each AIE2 instruction does, as steps of the emulator.

A row of the table names its meaning, and gives the arguments after `i`. The timing is the table's.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from tilewright.isa.step_codes import NEGATED, Fault, Term
from tilewright.isa.steps import Latch, Meaning, Steps, Value
from tilewright.target.packets import CONTROL_HEADER, STREAM_HEADER

#: Locks, streams and events act at this stage, where the core can stall.
_PORT_STAGE = 2
_WALK_DEPTHS = {"walk2": 2, "walk3": 3}


def _sign(i: Steps, letter: str, register: str) -> Value:
    """A mnemonic says `s` for signed, or `d` to leave it to a control register."""
    return i.read(register) if letter == "d" else 1


# The scalar unit


def _carrying(i: Steps, kind: str) -> None:
    inputs = [i.read(letter) for letter in "abi" if i.has(letter)]
    inputs += [i.read("srCarry")] if kind in ("adc", "sbc") else []
    result, carry = i.run(kind, [4, 4], *inputs)
    i.write("d", result)
    i.write("srCarry", carry)


def _arithmetic(i: Steps, kind: str) -> None:
    i.write("d", i.run(kind, [4], *(i.read(letter) for letter in "ab" if i.has(letter)))[0])


def _unary(i: Steps, kind: str) -> None:
    if kind in ("eqz", "nez"):
        i.write("d", i.run(kind[:2], [4], i.read("a"), 0)[0])
    else:
        _arithmetic(i, kind)


def _sum(i: Steps) -> None:
    i.write("d", i.run("sum", [4], i.read("a"), i.read("i"))[0])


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
    i.write("srCarry", carry)
    _jump(i, i.read("a"))


def _call(i: Steps) -> None:
    i.write("lr", i.link)
    _jump(i, then="call")


def _done(i: Steps) -> None:
    i.run("done", [], writes=True)


def _event(i: Steps) -> None:
    number = i.read("i")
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


def _stream_get(i: Steps) -> None:
    word, status = i.run("stream_get", [4, 4], stage=_PORT_STAGE)
    i.write("d", word)
    i.write("srSS0", status)


def _stream_put(i: Steps, header: str, last: str) -> None:
    word = i.read("a")
    if header == "packet":
        fields = STREAM_HEADER.pack(type=i.number("i"))
        word = i.run("packet_header", [4], word, detail=fields)[0]
    elif header == "control":
        fields = CONTROL_HEADER.pack(beats=i.number("n"), operation=i.number("o"))
        word = i.run("control_header", [4], word, i.read("m"), detail=fields)[0]
    i.run(
        "stream_put",
        [],
        word,
        i.read("r28") if last == "flag" else int(last == "always"),
        stage=_PORT_STAGE,
    )


def _cascade_get(i: Steps, half: str = "") -> None:
    size, start = i.size("d"), 64 * (half == "hi")
    i.write("d", i.run("cascade_get", [size], i.read("crSCDEn"), constant=size, detail=start)[0])


def _cascade_put(i: Steps) -> None:
    i.run("cascade_put", [], i.read("a"), i.read("crMCDEn"), stage=_PORT_STAGE)


def _tile_load(i: Steps) -> None:
    i.write("d", i.run("read_tile", [4], i.read("p"), stage=i.form.memory[0])[0])


def _tile_store(i: Steps) -> None:
    i.run("write_tile", [], i.read("p"), i.read("a"), stage=i.form.memory[0], writes=True)


# Addresses and memory


def _step_pointer(i: Steps) -> None:
    pointer = i.has("p") or "sp"
    amount = i.has("m", "i")
    depth = _WALK_DEPTHS.get(i.class_of(amount))
    if not depth:
        moved = i.run("sum", [4], i.read(pointer), i.read(amount))[0]
    else:
        inner = i.number("m")
        moved, *counts = i.run(f"walk_{depth}d", [4] * depth, i.read("p"), i.read("m"))
        for number, count in zip((inner, inner + 4), counts, strict=False):
            i.write(f"dc{number}", count)
    i.write(pointer, moved, stepped=True)


def _locate(i: Steps, size: int, writes: bool) -> Latch:
    """Checks the access, steps the pointer if the form says so, and gives the bytes' place."""
    pointer, steps = i.has("p") or "sp", i.updates("p")
    offset = 0 if steps or not i.has("i", "j") else i.read(i.has("i", "j"))
    number = i.number("p") if i.has("p") else i.core.emulation.stack_reach
    place = i.run("locate", [8], i.read(pointer), offset, detail=size | writes << 8 | number << 16)
    if steps:
        _step_pointer(i)
    return place[0]


def _load(i: Steps, size: int, kind: str = "") -> Latch:
    place, room = _locate(i, size, writes=False), 32 if size > 4 else 4
    return i.run(kind or f"load_{size}", [room], place, stage=i.form.memory[0])[0]


def _store(i: Steps, size: int, value: Value) -> None:
    place = _locate(i, size, writes=True)
    if "partword" in i.form.flags:
        i.run("watch_loop_end", [], place)
    i.run(f"store_{size}", [], place, value, stage=i.form.memory[-1], writes=True)


def _plain_load(i: Steps, half: str = "") -> None:
    i.write("d", _load(i, 16 if half else i.size("d")))


def _plain_store(i: Steps, half: str = "") -> None:
    _store(i, 16 if half else i.size("a"), i.read("a"))


def _part_load(i: Steps, source: str) -> None:
    sign, bits = source[0], source[1:]
    i.write("d", _load(i, int(bits) // 8, f"load_s{bits}" if sign == "s" else ""))


def _part_store(i: Steps, target: str) -> None:
    _store(i, int(target[1:]) // 8, i.read("a"))


def _look_up(i: Steps, shape: str) -> None:
    bits, half = shape.split(".")
    first, size = 4 * (half == "hi"), int(bits) // 8
    found = i.run("look_up", [32], i.read("a"), detail=first, constant=size, stage=i.form.memory[0])
    i.write("d", found[0])


# Conversions, each between registers or fused with a load or a store


def _source(i: Steps) -> Value:
    return i.read("a") if i.has("a") else _load(i, 32)


def _deliver(i: Steps, value: Latch) -> None:
    if i.has("d"):
        i.write("d", value)
    else:
        _store(i, 32, value)


def _widths(narrow: str, wide: str, wide_bytes: int) -> int:
    return int(narrow) | int(wide) << 8 | 8 * wide_bytes // int(wide) << 16


def _upshift(i: Steps, wide: str, sign: str, narrow: str) -> None:
    inputs = _source(i), i.read("s"), _sign(i, sign, "crUPSSign"), i.read("crSat")
    _deliver(i, *i.run("widen", [i.size("d")], *inputs, detail=_widths(narrow, wide, i.size("d"))))


def _unpack(i: Steps, sign: str, wide: str, narrow: str) -> None:
    inputs = _source(i), 0, _sign(i, sign, "crUnpackSign"), 0
    _deliver(i, *i.run("widen", [64], *inputs, detail=_widths(narrow, wide, 64)))


def _shift_round_saturate(i: Steps, sign: str, narrow: str, wide: str) -> None:
    modes = _sign(i, sign, "crSRSSign"), i.read("crSat"), i.read("crRnd")
    widths = _widths(narrow, wide, i.size("a"))
    _deliver(i, *i.run("narrow", [64], i.read("a"), i.read("s"), *modes, detail=widths))


def _pack(i: Steps, sign: str, narrow: str, wide: str) -> None:
    inputs = i.read("a"), 0, _sign(i, sign, "crPackSign"), i.read("crSat"), 0
    _deliver(i, *i.run("narrow", [32], *inputs, detail=_widths(narrow, wide, 64)))


def _from_bf16(i: Steps) -> None:
    _deliver(i, *i.run("from_bf16", [64], _source(i)))


def _to_bf16(i: Steps) -> None:
    _deliver(i, *i.run("to_bf16", [32], i.read("a"), i.read("crRnd")))


def _floor(i: Steps) -> None:
    _deliver(i, *i.run("floor_bf16", [64], i.read("a"), i.read("s")))


# The vector unit's adder and permuter

#: Instructions that share the step of another, or keep one of its two results.
_HALVES = {"vbneg_ltz.s": "vbneg_ltz", "vsub": "vsub_lt", "vlt": "vsub_lt", "vge": "vsub_ge"}


def _vector_and_flags(i: Steps, vector: Latch, flags: Latch) -> None:
    for letter, value in (("d", vector), ("e", flags)):
        if i.has(letter):
            i.write(letter, value)


def _lanewise(i: Steps, name: str, bits: str, sign: str = "s") -> None:
    first = i.latched(i.read("a"))
    word = i.read("k") if i.has("k") else _sign(i, sign, "crVaddSign")
    inputs = first, i.read("b") if i.has("b") else first, word
    _vector_and_flags(i, *i.run(_HALVES.get(name, name), [64, 8], *inputs, detail=int(bits)))


def _compare_bf16(i: Steps, test: str) -> None:
    inputs = i.read("a"), i.read("b")
    _vector_and_flags(i, *i.run("compare_bf16", [64, 8], *inputs, detail=test.endswith("ge")))


def _extracted(i: Steps, bits: str, sign: Value) -> Latch:
    return i.run("vextract", [8], i.read("a"), i.read(i.has("k", "i")), sign, detail=int(bits))[0]


def _extract(i: Steps, sign: str, bits: str) -> None:
    i.write("d", _extracted(i, bits, _sign(i, sign, "crVaddSign")))


def _broadcast(i: Steps, bits: str, extracts: bool = False, shuffles: bool = False) -> None:
    value = _extracted(i, bits, 0) if extracts else i.read("v")
    vector = i.run("vbcst", [64], value, detail=int(bits))[0]
    i.write("d", i.run("vshuffle", [64], vector, vector, i.read("r29"))[0] if shuffles else vector)


def _insert(i: Steps, bits: str) -> None:
    i.write("d", i.run("vinsert", [64], *map(i.read, ("a", "r29", "v")), detail=int(bits))[0])


def _push(i: Steps, end: str, bits: str) -> None:
    i.write("d", i.run(f"vpush_{end}", [64], *map(i.read, "av"), detail=int(bits))[0])


def _permute(i: Steps, kind: str) -> None:
    i.write("d", i.run(kind, [64], *map(i.read, "abk"), i.read("s") if i.has("s") else 0)[0])


# The multiplier

#: The signs with which the product, the first and the second accumulator are added.
_SUMS = {
    **{"mul": "+..", "negmul": "-..", "mac": "++.", "msc": "-+.", "negmac": "--.", "negmsc": "+-."},
    **{"addmac": "+++", "addmsc": "-++", "submac": "++-", "submsc": "-+-"},
    **{"add": ".++", "sub": ".+-", "negadd": ".--", "negsub": ".-+", "neg": ".-."},
}


def _accumulate(i: Steps, name: str, kind: str = "accumulate") -> None:
    signs = dict(zip(Term, _SUMS[name[1:]], strict=True))
    terms = sum(term.value for term, sign in signs.items() if sign != ".")
    terms += sum(term.value << NEGATED for term, sign in signs.items() if sign == "-")
    sums = [i.read(operand.name) for operand in i.form.operands if operand.name in "ct"]
    factors = [i.read(letter) for letter in "ab" if i.has(letter)]
    inputs = i.read("k"), *[*sums, 0, 0][:2], *factors
    i.write("d", i.run(kind, [i.size("d")], *inputs, detail=terms)[0])


def _clear(i: Steps) -> None:
    i.write("d", i.run("clear", [128])[0])


MEANINGS: Mapping[str, Meaning] = {
    "carrying": _carrying,
    "arithmetic": _arithmetic,
    "unary": _unary,
    "extend": _extend,
    "division_step": _division_step,
    "select": _select,
    "move": _move,
    "lock": _lock,
    "jump": _jump,
    "call": _call,
    "count_down": _count_down,
    "return": partial(_jump, then="return"),
    "done": _done,
    "event": _event,
    "branch": _branch,
    "load": _plain_load,
    "part_load": _part_load,
    "part_store": _part_store,
    "tile_load": _tile_load,
    "step_pointer": _step_pointer,
    "stream_get": _stream_get,
    "from_bf16": _from_bf16,
    "upshift": _upshift,
    "cascade_get": _cascade_get,
    "unpack": _unpack,
    "look_up": _look_up,
    "store": _plain_store,
    "tile_store": _tile_store,
    "stream_put": _stream_put,
    "shift_round_saturate": _shift_round_saturate,
    "to_bf16": _to_bf16,
    "pack": _pack,
    "floor": _floor,
    "cascade_put": _cascade_put,
    "sum": _sum,
    "clock": _clock,
    "insert": _insert,
    "extract": _extract,
    "broadcast_lane": partial(_broadcast, extracts=True),
    "broadcast": _broadcast,
    "broadcast_shuffled": partial(_broadcast, shuffles=True),
    "push": _push,
    "permute": _permute,
    "lanewise": _lanewise,
    "compare_bf16": _compare_bf16,
    "accumulate": _accumulate,
    "accumulate_floats": partial(_accumulate, kind="accumulate_floats"),
    "clear": _clear,
}
