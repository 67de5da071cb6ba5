"""What each AIE2 instruction does, as steps of the runtime. Their timing is the table's."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from tilewright.isa import Form, Instruction, InstructionSet
from tilewright.sim.emulator import layout
from tilewright.sim.emulator.layout import Fault, Term
from tilewright.sim.emulator.steps import Latch, Step, Steps, Unmodelled, Value
from tilewright.target.packets import CONTROL_HEADER, STREAM_HEADER

Meaning = Callable[..., None]

#: Locks, streams and events act at this stage, where the core can stall.
_PORT_STAGE = 2
_ERROR_EVENT = 3
_MEANINGS: list[tuple[re.Pattern[str], Meaning]] = []


def _means(pattern: str) -> Callable[[Meaning], Meaning]:
    """Declares the forms of a meaning by name, without `.2d` or `.3d`. Groups are its arguments."""

    def declare(meaning: Meaning) -> Meaning:
        _MEANINGS.append((re.compile(f"(?:{pattern})(?:/.*)?"), meaning))
        return meaning

    return declare


@lru_cache(None)
def _meaning(form: Form) -> tuple[Meaning, tuple[str, ...]] | None:
    name = re.sub(r"\.[23]d\b", "", form.name)
    found = ((meaning, pattern.fullmatch(name)) for pattern, meaning in _MEANINGS)
    return next(((meaning, match.groups("")) for meaning, match in found if match), None)


def executes(form: Form) -> bool:
    return "nop" in form.flags or _meaning(form) is not None


@lru_cache(1 << 16)
def steps_of(isa: InstructionSet, instruction: Instruction, link: int = 0) -> tuple[Step, ...]:
    """An instruction that is not modelled becomes a step that refuses it."""
    if found := _meaning(instruction.form):
        steps = Steps(isa, instruction, link)
        try:
            found[0](steps, *found[1])
            return tuple(steps.steps)
        except Unmodelled:
            pass
    return (Step("refuse", 0, detail=Fault.INSTRUCTION),)


def _sign(i: Steps, letter: str, register: str) -> Value:
    """A mnemonic says `s` for signed, or `d` to leave it to a control register."""
    return i.read(register) if letter == "d" else 1


# The scalar unit


@_means("(add|adc|sub|sbc|abs)")
def _carrying(i: Steps, kind: str) -> None:
    inputs = [i.read(letter) for letter in "abi" if i.has(letter)]
    inputs += [i.read("srCarry")] if kind in ("adc", "sbc") else []
    result, carry = i.run(kind, [4, 4], *inputs)
    i.write("d", result)
    i.write("srCarry", carry)


@_means("(mul|and|or|xor|eq|ne|ltu?|geu?|lshl|ashl|clz|clb)")
def _arithmetic(i: Steps, kind: str) -> None:
    i.write("d", i.run(kind, [4], *(i.read(letter) for letter in "ab" if i.has(letter)))[0])


@_means("(eq|ne)z")
def _compare_with_zero(i: Steps, kind: str) -> None:
    i.write("d", i.run(kind, [4], i.read("a"), 0)[0])


@_means(r"add\.nc")
def _sum(i: Steps) -> None:
    i.write("d", i.run("sum", [4], i.read("a"), i.read("i"))[0])


@_means(r"extend\.([su])(\d+)")
def _extend(i: Steps, sign: str, bits: str) -> None:
    if sign == "s":
        i.write("d", i.run("extend", [4], i.read("a"), detail=int(bits))[0])
    else:
        i.write("d", i.run("and", [4], i.read("a"), (1 << int(bits)) - 1)[0])


@_means(r"sel\.(eqz|nez)")
def _select(i: Steps, test: str) -> None:
    choices = map(i.read, "ab" if test == "nez" else "ba")
    i.write("d", i.run("select", [4], *choices, i.read("r27"))[0])


@_means("divs")
def _division_step(i: Steps) -> None:
    rest, quotient = i.run("divs", [4, 4], i.read("r31"), i.read("a"), i.read("b"))
    i.write("d", rest)
    i.write("r31", quotient)


@_means(r"mov/(?:reg|imm)|mov\.d\d|mova|movx|movxm|vmov/(?:w|x|cm)|vmov\.d")
def _move(i: Steps) -> None:
    source = i.read(i.has("a", "i"))
    if i.has("a") and i.size("a") < i.size("d"):
        source = i.run("pad_16", [32], source)[0]
    i.write("d", i.latched(source))


# Control


@_means("j|jl|jz|jnz|jnzd|ret")
def _jump(i: Steps) -> None:
    name, taken = i.form.mnemonic, i.read("a") if i.has("a") else 1
    if name == "jz":
        taken = i.run("eq", [4], taken, 0)[0]
    elif name == "jnzd":
        less, carry = i.run("add", [4, 4], taken, -1)
        i.write("d", less)
        i.write("srCarry", carry)
    elif name == "jl":
        i.write("lr", i.link)
    last = i.form.delay_slots + 1
    i.run("jump", [], i.read(i.has("i", "p") or "lr"), taken, stage=last, writes=True)
    if name in ("jl", "ret"):
        i.run("call" if name == "jl" else "return", [], stage=last, writes=True)


@_means("done")
def _done(i: Steps) -> None:
    i.run("done", [], writes=True)


@_means("event")
def _event(i: Steps) -> None:
    number = i.read("i")
    if number == _ERROR_EVENT:
        i.run("refuse", [], detail=Fault.ERROR_EVENT)
    elif number in (0, 1):
        i.run("event", [], number)


@_means("mov/cntr")
def _clock(i: Steps) -> None:
    i.write("d", i.run("read_clock", [8])[0])


# Locks, streams and the cascade


@_means(r"(acq|rel)(\.cond)?")
def _lock(i: Steps, kind: str, conditional: str) -> None:
    inputs = i.read(i.has("a", "i")), i.read("b"), i.read("r26") if conditional else 1
    i.run("acquire" if kind == "acq" else "release", [], *inputs, stage=_PORT_STAGE, writes=True)


@_means("mov/get")
def _stream_get(i: Steps) -> None:
    word, status = i.run("stream_get", [4, 4], stage=_PORT_STAGE)
    i.write("d", word)
    i.write("srSS0", status)


@_means(r"mov(\.c?ph)?(\.tlast)?/put(\.flag)?")
def _stream_put(i: Steps, header: str, last: str, flag: str) -> None:
    word = i.read("a")
    if header == ".ph":
        fields = STREAM_HEADER.pack(type=i.number("i"))
        word = i.run("packet_header", [4], word, detail=fields)[0]
    elif header:
        fields = CONTROL_HEADER.pack(beats=i.number("n"), operation=i.number("o"))
        word = i.run("control_header", [4], word, i.read("m"), detail=fields)[0]
    i.run("stream_put", [], word, i.read("r28") if flag else int(bool(last)), stage=_PORT_STAGE)


@_means(r"vmov(\.lo|\.hi)?/get")
def _cascade_get(i: Steps, half: str) -> None:
    size, start = i.size("d"), 64 * (half == ".hi")
    i.write("d", i.run("cascade_get", [size], i.read("crSCDEn"), constant=size, detail=start)[0])


@_means("vmov/put")
def _cascade_put(i: Steps) -> None:
    i.run("cascade_put", [], i.read("a"), i.read("crMCDEn"), stage=_PORT_STAGE)


@_means(r"(lda|st)\.tm")
def _tile_access(i: Steps, kind: str) -> None:
    if kind == "lda":
        i.write("d", i.run("read_tile", [4], i.read("p"), stage=i.form.memory[0])[0])
    else:
        i.run("write_tile", [], i.read("p"), i.read("a"), stage=i.form.memory[0], writes=True)


# Addresses and memory


@_means("padd[abs]")
def _step_pointer(i: Steps) -> None:
    pointer = i.has("p") or "sp"
    amount = i.has("m", "i")
    walk = re.search(r"\.([23])d\b", i.form.mnemonic)
    if not walk:
        moved = i.run("sum", [4], i.read(pointer), i.read(amount))[0]
    else:
        inner, depth = i.number("m"), int(walk[1])
        moved, *counts = i.run(f"walk_{depth}d", [4] * depth, i.read("p"), i.read("m"))
        for number, count in zip((inner, inner + 4), counts, strict=False):
            i.write(f"dc{number}", count)
    i.write(pointer, moved, stepped=True)


def _locate(i: Steps, size: int, writes: bool) -> Latch:
    """Checks the access, steps the pointer if the form says so, and gives the bytes' place."""
    pointer, steps = i.has("p") or "sp", "], " in i.form.syntax
    offset = 0 if steps or not i.has("i", "j") else i.read(i.has("i", "j"))
    number = i.number("p") if i.has("p") else layout.STACK_POINTER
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


@_means(r"(?:lda|vlda|vldb)(\.128)?")
def _plain_load(i: Steps, half: str) -> None:
    i.write("d", _load(i, 16 if half else i.size("d")))


@_means(r"(?:st|vst)(\.128)?")
def _plain_store(i: Steps, half: str) -> None:
    _store(i, 16 if half else i.size("a"), i.read("a"))


@_means(r"lda\.([su])(8|16)")
def _part_load(i: Steps, sign: str, bits: str) -> None:
    i.write("d", _load(i, int(bits) // 8, f"load_s{bits}" if sign == "s" else ""))


@_means(r"st\.s(8|16)")
def _part_store(i: Steps, bits: str) -> None:
    _store(i, int(bits) // 8, i.read("a"))


@_means(r"vldb\.4x(\d+)\.(lo|hi)")
def _look_up(i: Steps, bits: str, half: str) -> None:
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


@_means(r"v(?:lda\.)?ups\.s(\d+)\.([sd])(\d+)")
def _upshift(i: Steps, wide: str, sign: str, narrow: str) -> None:
    inputs = _source(i), i.read("s"), _sign(i, sign, "crUPSSign"), i.read("crSat")
    _deliver(i, *i.run("widen", [i.size("d")], *inputs, detail=_widths(narrow, wide, i.size("d"))))


@_means(r"v(?:ldb\.)?unpack\.([sd])(\d+)\.[sd](\d+)")
def _unpack(i: Steps, sign: str, wide: str, narrow: str) -> None:
    inputs = _source(i), 0, _sign(i, sign, "crUnpackSign"), 0
    _deliver(i, *i.run("widen", [64], *inputs, detail=_widths(narrow, wide, 64)))


@_means(r"v(?:st\.)?srsm?\.([sd])(\d+)\.s(\d+)")
def _shift_round_saturate(i: Steps, sign: str, narrow: str, wide: str) -> None:
    modes = _sign(i, sign, "crSRSSign"), i.read("crSat"), i.read("crRnd")
    widths = _widths(narrow, wide, i.size("a"))
    _deliver(i, *i.run("narrow", [64], i.read("a"), i.read("s"), *modes, detail=widths))


@_means(r"v(?:st\.)?pack\.([sd])(\d+)\.[sd](\d+)")
def _pack(i: Steps, sign: str, narrow: str, wide: str) -> None:
    inputs = i.read("a"), 0, _sign(i, sign, "crPackSign"), i.read("crSat"), 0
    _deliver(i, *i.run("narrow", [32], *inputs, detail=_widths(narrow, wide, 64)))


@_means(r"v(?:lda\.)?conv\.fp32\.bf16")
def _from_bf16(i: Steps) -> None:
    _deliver(i, *i.run("from_bf16", [64], _source(i)))


@_means(r"v(?:st\.)?conv\.bf16\.fp32")
def _to_bf16(i: Steps) -> None:
    _deliver(i, *i.run("to_bf16", [32], i.read("a"), i.read("crRnd")))


@_means(r"vfloor\.s32\.bf16")
def _floor(i: Steps) -> None:
    _deliver(i, *i.run("floor_bf16", [64], i.read("a"), i.read("s")))


# The vector unit's adder and permuter

#: Instructions that keep one of the two results of another.
_HALVES = {"vsub": "vsub_lt", "vlt": "vsub_lt", "vge": "vsub_ge"}


def _vector_and_flags(i: Steps, vector: Latch, flags: Latch) -> None:
    for letter, value in (("d", vector), ("e", flags)):
        if i.has(letter):
            i.write(letter, value)


@_means(
    r"(vadd|vsub|vaddsub|vsel|vsub_lt|vsub_ge|vmax_lt|vmin_ge|vmaxdiff_lt|vabs_gtz|vbneg_ltz|vlt"
    r"|vge|veqz|vneg_gtz)\.?([sd]?)(\d+)"
)
@_means("(vband|vbor)")
def _lanewise(i: Steps, name: str, sign: str = "", bits: str = "32") -> None:
    first = i.latched(i.read("a"))
    word = i.read("k") if i.has("k") else _sign(i, sign, "crVaddSign")
    inputs = first, i.read("b") if i.has("b") else first, word
    _vector_and_flags(i, *i.run(_HALVES.get(name, name), [64, 8], *inputs, detail=int(bits)))


@_means(r"v(?:max_|min_)?(lt|ge)\.bf16")
def _compare_bf16(i: Steps, test: str) -> None:
    inputs = i.read("a"), i.read("b")
    _vector_and_flags(i, *i.run("compare_bf16", [64, 8], *inputs, detail=test == "ge"))


def _extracted(i: Steps, bits: str, sign: Value) -> Latch:
    return i.run("vextract", [8], i.read("a"), i.read(i.has("k", "i")), sign, detail=int(bits))[0]


@_means(r"vextract\.([sd])(\d+)")
def _extract(i: Steps, sign: str, bits: str) -> None:
    i.write("d", _extracted(i, bits, _sign(i, sign, "crVaddSign")))


@_means(r"v(ext)?bcst(shfl)?\.(\d+)")
def _broadcast(i: Steps, extracts: str, shuffles: str, bits: str) -> None:
    value = _extracted(i, bits, 0) if extracts else i.read("v")
    vector = i.run("vbcst", [64], value, detail=int(bits))[0]
    i.write("d", i.run("vshuffle", [64], vector, vector, i.read("r29"))[0] if shuffles else vector)


@_means(r"vinsert\.(\d+)")
def _insert(i: Steps, bits: str) -> None:
    i.write("d", i.run("vinsert", [64], *map(i.read, ("a", "r29", "v")), detail=int(bits))[0])


@_means(r"vpush\.(lo|hi)\.(\d+)")
def _push(i: Steps, end: str, bits: str) -> None:
    i.write("d", i.run(f"vpush_{end}", [64], *map(i.read, "av"), detail=int(bits))[0])


@_means(r"(vshuffle|vshift)(\.align)?")
def _permute(i: Steps, kind: str, aligns: str) -> None:
    i.write("d", i.run(kind, [64], *map(i.read, "abk"), i.read("s") if aligns else 0)[0])


# The multiplier

#: The signs with which the product, the first and the second accumulator are added.
_SUMS = {
    **{"mul": "+..", "negmul": "-..", "mac": "++.", "msc": "-+.", "negmac": "--.", "negmsc": "+-."},
    **{"addmac": "+++", "addmsc": "-++", "submac": "++-", "submsc": "-+-"},
    **{"add": ".++", "sub": ".+-", "negadd": ".--", "negsub": ".-+", "neg": ".-."},
}


@_means(rf"v({'|'.join(_SUMS)})(\.f)?(?:/dense)?$")
def _accumulate(i: Steps, name: str, floats: str) -> None:
    signs = dict(zip(Term, _SUMS[name], strict=True))
    terms = sum(term.value for term, sign in signs.items() if sign != ".")
    terms += sum(term.value << layout.NEGATED for term, sign in signs.items() if sign == "-")
    sums = [i.read(operand.name) for operand in i.form.operands if operand.name in "ct"]
    factors = [i.read(letter) for letter in "ab" if i.has(letter)]
    inputs = i.read("k"), *[*sums, 0, 0][:2], *factors
    kind = "accumulate_floats" if floats else "accumulate"
    i.write("d", i.run(kind, [i.size("d")], *inputs, detail=terms)[0])


@_means("vclr")
def _clear(i: Steps) -> None:
    i.write("d", i.run("clear", [128])[0])
