"""LLVM's instructions other than phis and those that end a block."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from tilewright.backends.native.code import Operand
from tilewright.backends.native.convention import STACK_ALIGN
from tilewright.backends.native.legalize import arithmetic, calls, floats, integers, intrinsics
from tilewright.backends.native.legalize.calls import Argument
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.operands import Datum, blank
from tilewright.backends.native.legalize.services import SERVICES
from tilewright.backends.native.legalize.state import Lowering
from tilewright.backends.native.legalize.syntax import POINTER, VOID, Cursor, Type, integer, refuse

Rule = Callable[[Lowering, Cursor, str], Datum | None]
RULES: dict[str, Rule] = {}
_HARMLESS_ASSEMBLY = re.compile(r'"(nop)?"')
# Up to this many lanes, choosing among registers beats a trip through memory.
_MOST_SELECTED_LANES = 4


def _lowers(*opcodes: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(opcodes, rule))
        return rule

    return register


def _shaped(like: Type, element: Type) -> Type:
    return replace(like, members=(element,)) if like.kind == "vector" else element


@_lowers(*arithmetic.BINARY)
def _binary(s: Lowering, c: Cursor, opcode: str) -> Datum:
    flags, x = tuple(c.attributes()), s.typed(c)
    pairs = zip(x.lanes, s.value(c, x.type).lanes, strict=True)
    return Datum(x.type, [arithmetic.binary(s, opcode, x.type.element, *p, flags) for p in pairs])


@_lowers("fneg")
def _negate(s: Lowering, c: Cursor, opcode: str) -> Datum:
    x = s.typed(c)
    return Datum(x.type, [floats.negate(s, x.type.element, lane) for lane in x.lanes])


@_lowers("icmp", "fcmp")
def _compare(s: Lowering, c: Cursor, opcode: str) -> Datum:
    test, x = list(c.attributes())[-1], s.typed(c)
    type_, pairs = x.type.element, zip(x.lanes, s.value(c, x.type).lanes, strict=True)
    if opcode == "icmp":
        lanes = [[integers.compare(s.b, test, *pair, type_.bits)] for pair in pairs]
    else:
        lanes = [[floats.compare(s, test, type_, *pair)] for pair in pairs]
    return Datum(_shaped(x.type, integer(1)), lanes)


@_lowers(*arithmetic.CASTS, "bitcast")
def _cast(s: Lowering, c: Cursor, opcode: str) -> Datum:
    x, _, want = s.typed(c), c.take(), c.type()
    if opcode != "bitcast":
        types = x.type.element, want.element
        return Datum(want, [arithmetic.cast(s, opcode, *types, lane) for lane in x.lanes])
    return Datum(want, x.lanes) if x.type.count == want.count else s.from_words(want, s.words_of(x))


@_lowers("freeze")
def _freeze(s: Lowering, c: Cursor, opcode: str) -> Datum:
    return s.typed(c)


@_lowers("select")
def _select(s: Lowering, c: Cursor, opcode: str) -> Datum:
    tests, x, y = s.typed(c).lanes, s.typed(c), s.typed(c)
    pairs = enumerate(zip(x.lanes, y.lanes, strict=True))
    return Datum(x.type, [integers.select(s.b, tests[i % len(tests)][0], *p) for i, p in pairs])


@_lowers("getelementptr")
def _element_address(s: Lowering, c: Cursor, opcode: str) -> Datum:
    c.attributes()
    return s.element_address(c)


def _alignment(c: Cursor, type_: Type) -> int:
    c.attributes()
    c.accept(",")
    return int(c.attributes().get("align", type_.align))


@_lowers("alloca")
def _allocate(s: Lowering, c: Cursor, opcode: str) -> Datum:
    type_ = c.type()
    count: int | None = 1
    if c.accept(",") and c.peek() != "align":
        count = integers.as_number(s.typed(c).lanes[0])
    if count is None:
        refuse("an array whose length is known only at run time", "give the array a fixed length")
    align = max(4, min(int(c.attributes().get("align", 0)) or _alignment(c, type_), STACK_ALIGN))
    return Datum(POINTER, [[s.function.reserve(type_.size * count, align)]])


@_lowers("load")
def _load(s: Lowering, c: Cursor, opcode: str) -> Datum:
    s.access = replace(s.access, volatile=bool(c.attributes()))
    type_, address = c.type(), s.typed(c)
    return s.load(address.word, type_, _alignment(c, type_))


@_lowers("store")
def _store(s: Lowering, c: Cursor, opcode: str) -> None:
    s.access = replace(s.access, volatile=bool(c.attributes()))
    x, address = s.typed(c), s.typed(c)
    s.store(address.word, x, _alignment(c, x.type))


@_lowers("fence")
def _fence(s: Lowering, c: Cursor, opcode: str) -> None:
    s.b.emit("barrier", effect=True)


def _lane_in_memory(s: Lowering, x: Datum, index: Operand) -> tuple[Operand, Type, Operand]:
    """Puts a vector on the stack, a word a lane. Returns its place and type, and the lane's."""
    wide = Type("array", 0, (integer(32 * x.type.element.words),), x.type.count)
    room = s.scratch(wide.size)
    s.store(room, Datum(wide, x.lanes), room.slot.align)
    within = s.b.select(s.b.binary("ltu", index, x.type.count), index, 0)
    return room, wide, s.b.offset(room, s.b.mul(within, wide.members[0].size))


def _index(s: Lowering, c: Cursor) -> Operand:
    index = s.typed(c)
    return s.b.extend(index.word, min(index.type.bits, 32), sign=False)


@_lowers("extractelement")
def _extract_lane(s: Lowering, c: Cursor, opcode: str) -> Datum:
    x, index = s.typed(c), _index(s, c)
    lane = x.lanes[0]
    if isinstance(index, int):
        lane = x.lanes[index % x.type.count]
    elif x.type.count <= _MOST_SELECTED_LANES:
        for number, other in enumerate(x.lanes):
            lane = integers.select(s.b, s.b.binary("eq", index, number), other, lane)
    else:
        _, wide, place = _lane_in_memory(s, x, index)
        (lane,) = s.load(place, wide.members[0], 4).lanes
    return Datum(x.type.element, [lane])


@_lowers("insertelement")
def _insert_lane(s: Lowering, c: Cursor, opcode: str) -> Datum:
    x, (new,), index = s.typed(c), s.typed(c).lanes, _index(s, c)
    if isinstance(index, int) or x.type.count <= _MOST_SELECTED_LANES:
        chosen = [(s.b.binary("eq", index, number), old) for number, old in enumerate(x.lanes)]
        return Datum(x.type, [integers.select(s.b, here, new, old) for here, old in chosen])
    room, wide, place = _lane_in_memory(s, x, index)
    s.store(place, Datum(wide.members[0], [new]), 4)
    return Datum(x.type, s.load(room, wide, 4).lanes)


@_lowers("shufflevector")
def _shuffle(s: Lowering, c: Cursor, opcode: str) -> Datum:
    x, y, mask = s.typed(c), s.typed(c), s.typed(c)
    both = x.lanes + y.lanes
    lanes = [both[integers.as_number(index) or 0] for index in mask.lanes]
    return Datum(replace(x.type, count=len(lanes)), lanes)


@_lowers("extractvalue", "insertvalue")
def _member(s: Lowering, c: Cursor, opcode: str) -> Datum:
    whole = s.typed(c)
    new = s.typed(c).lanes if opcode == "insertvalue" else None
    type_, first = whole.type, 0
    while c.accept(","):
        index = int(c.take())
        first += sum(len(type_.member(before)[0].lanes) for before in range(index))
        type_ = type_.member(index)[0]
    end = first + len(type_.lanes)
    if new is None:
        return Datum(type_, whole.lanes[first:end])
    return Datum(whole.type, whole.lanes[:first] + new + whole.lanes[end:])


def _arguments(s: Lowering, c: Cursor) -> list[Argument]:
    arguments = []
    c.take()
    for _ in c.items(")"):
        if c.accept("metadata"):
            c.take()
            continue
        type_, attributes = c.type(), c.attributes(before_value=True)
        arguments.append(Argument(s.value(c, type_), attributes))
    return arguments


def _assembly(s: Lowering, c: Cursor, returns: Type) -> Datum:
    """An empty statement keeps accesses in order, and gives back the operand tied to its result."""
    while not c.peek().startswith('"'):
        c.take()
    text, _, constraints = c.take(), c.take(), c.take()
    arguments = _arguments(s, c)
    is_tied = ",0" in constraints and arguments and arguments[-1].datum.type == returns
    if not _HARMLESS_ASSEMBLY.fullmatch(text) or not (returns == VOID or is_tied):
        refuse("inline assembly", "put the code in a file for `tilewright as`, and call it")
    s.b.emit("barrier", effect=True)
    return arguments[-1].datum if is_tied else blank(returns)


@_lowers("call")
def _call(s: Lowering, c: Cursor, opcode: str) -> Datum:
    c.attributes()
    returns = c.type()
    is_variadic = c.peek() == "("
    if is_variadic:
        c.skip_past(")")
    if c.accept("asm"):
        return _assembly(s, c, returns)
    symbol = c.peek()[1:].strip('"').removeprefix("\\01") if c.peek().startswith("@") else ""
    is_intrinsic = symbol.startswith("llvm.")
    name = intrinsics.plain_name(symbol) if is_intrinsic else symbol
    if not is_intrinsic and not (name.startswith("tw_") and name in SERVICES):
        if is_variadic:
            refuse(f"a call of '{name}', which takes a variable number of arguments")
        return calls.call(s, c, s.value(c, POINTER).word, _arguments(s, c), returns)
    c.take()
    arguments = _arguments(s, c)
    lanes: list[Words] | None
    if name in SERVICES:
        lanes = SERVICES[name](s, name, arguments)
    else:
        lanes = intrinsics.compute(s, name, returns, [datum for datum, _ in arguments])
    return Datum(returns, lanes or [])
