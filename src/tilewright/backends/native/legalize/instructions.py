"""LLVM's instructions other than phis and those that end a block."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tilewright.backends.native.code import Operand
from tilewright.backends.native.legalize import arithmetic, calls, floats, integers, intrinsics
from tilewright.backends.native.legalize.calls import Argument
from tilewright.backends.native.legalize.data import Datum, Lowered, blank
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse, supported
from tilewright.backends.native.legalize.services import SERVICES
from tilewright.backends.native.legalize.state import Lowering
from tilewright.llvmir import Call, InlineAssembly, Instruction, MetadataValue
from tilewright.llvmir.instructions import BINARY, CASTS
from tilewright.llvmir.types import (
    I1,
    POINTER,
    VOID,
    Type,
    array,
    integer,
)

Rule = Callable[[Lowering, Instruction], Lowered | None]
RULES: dict[str, Rule] = {}
_HARMLESS_ASSEMBLY = ("", "nop")
# Up to this many lanes, choosing among registers beats a trip through memory.
_MOST_SELECTED_LANES = 4


def _lowers(*opcodes: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(opcodes, rule))
        return rule

    return register


@_lowers(*BINARY)
def _binary(s: Lowering, i: Instruction) -> Datum:
    x, y = s.operands(i)
    type_, pairs = x.type.element, zip(x.lanes, y.lanes, strict=True)
    return Datum(x.type, [arithmetic.binary(s, i.opcode, type_, *pair, i.flags) for pair in pairs])


@_lowers("fneg")
def _negate(s: Lowering, i: Instruction) -> Datum:
    (x,) = s.operands(i)
    return Datum(x.type, [floats.negate(s, x.type.element, lane) for lane in x.lanes])


@_lowers("icmp", "fcmp")
def _compare(s: Lowering, i: Instruction) -> Datum:
    test, (x, y) = i.predicate, s.operands(i)
    type_, pairs = x.type.element, zip(x.lanes, y.lanes, strict=True)
    if i.opcode == "icmp":
        lanes = [[integers.compare(s.b, test, *pair, type_.bits)] for pair in pairs]
    else:
        lanes = [[floats.compare(s, test, type_, *pair)] for pair in pairs]
    return Datum(x.type.with_element(I1), lanes)


@_lowers(*CASTS)
def _cast(s: Lowering, i: Instruction) -> Datum:
    opcode, (x,), want = i.opcode, s.operands(i), i.type
    if opcode != "bitcast":
        types = x.type.element, want.element
        return Datum(want, [arithmetic.cast(s, opcode, *types, lane) for lane in x.lanes])
    return Datum(want, x.lanes) if x.type.count == want.count else s.from_words(want, s.words_of(x))


@_lowers("freeze")
def _freeze(s: Lowering, i: Instruction) -> Datum:
    return s.value(i.operands[0])


@_lowers("select")
def _select(s: Lowering, i: Instruction) -> Datum:
    test, x, y = s.operands(i)
    tests, pairs = test.lanes, enumerate(zip(x.lanes, y.lanes, strict=True))
    return Datum(x.type, [integers.select(s.b, tests[n % len(tests)][0], *p) for n, p in pairs])


@_lowers("getelementptr")
def _element_address(s: Lowering, i: Instruction) -> Datum:
    return s.element_address(i)


@_lowers("alloca")
def _allocate(s: Lowering, i: Instruction) -> Datum:
    assert i.source_type is not None
    type_ = supported(i.source_type)
    count = integers.as_number(s.value(i.operands[0]).lanes[0]) if i.operands else 1
    if count is None:
        refuse("an array whose length is known only at run time", "give the array a fixed length")
    align = max(4, min(i.align or type_.align, s.convention.stack_align))
    return Datum(POINTER, [[s.function.reserve(type_.size * count, align)]])


@_lowers("load")
def _load(s: Lowering, i: Instruction) -> Datum:
    s.access = replace(s.access, volatile=bool(i.flags))
    return s.load(s.value(i.operands[0]).word, i.type, i.align or i.type.align)


@_lowers("store")
def _store(s: Lowering, i: Instruction) -> None:
    s.access = replace(s.access, volatile=bool(i.flags))
    x, address = s.operands(i)
    s.store(address.word, x, i.align or x.type.align)


@_lowers("fence")
def _fence(s: Lowering, i: Instruction) -> None:
    s.b.emit("barrier", effect=True)


def _lane_in_memory(s: Lowering, x: Datum, index: Operand) -> tuple[Operand, Type, Operand]:
    """Puts a vector on the stack, a word a lane. Returns its place and type, and the lane's."""
    wide = array(x.type.count, integer(32 * x.type.element.words))
    room = s.scratch(wide.size)
    s.store(room, Datum(wide, x.lanes), room.slot.align)
    within = s.b.select(s.b.binary("ltu", index, x.type.count), index, 0)
    return room, wide, s.b.offset(room, s.b.mul(within, wide.members[0].size))


def _index(s: Lowering, i: Instruction) -> Operand:
    index = s.value(i.operands[-1])
    return s.b.extend(index.word, min(index.type.bits, 32), sign=False)


@_lowers("extractelement")
def _extract_lane(s: Lowering, i: Instruction) -> Datum:
    x, index = s.value(i.operands[0]), _index(s, i)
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
def _insert_lane(s: Lowering, i: Instruction) -> Datum:
    x, (new,), index = s.value(i.operands[0]), s.value(i.operands[1]).lanes, _index(s, i)
    if isinstance(index, int) or x.type.count <= _MOST_SELECTED_LANES:
        chosen = [(s.b.binary("eq", index, number), old) for number, old in enumerate(x.lanes)]
        return Datum(x.type, [integers.select(s.b, here, new, old) for here, old in chosen])
    room, wide, place = _lane_in_memory(s, x, index)
    s.store(place, Datum(wide.members[0], [new]), 4)
    return Datum(x.type, s.load(room, wide, 4).lanes)


@_lowers("shufflevector")
def _shuffle(s: Lowering, i: Instruction) -> Datum:
    x, y, mask = s.operands(i)
    both = x.lanes + y.lanes
    lanes = [both[integers.as_number(index) or 0] for index in mask.lanes]
    return Datum(replace(x.type, count=len(lanes)), lanes)


@_lowers("extractvalue", "insertvalue")
def _member(s: Lowering, i: Instruction) -> Datum:
    whole, *inserted = s.operands(i)
    type_, first = whole.type, 0
    for index in i.indices:
        first += sum(len(type_.member(before)[0].lanes) for before in range(index))
        type_ = type_.member(index)[0]
    end = first + len(type_.lanes)
    if not inserted:
        return Datum(type_, whole.lanes[first:end])
    return Datum(whole.type, whole.lanes[:first] + inserted[0].lanes + whole.lanes[end:])


def _arguments(s: Lowering, call: Call) -> list[Argument]:
    return [
        Argument(s.value(value), attributes)
        for value, attributes in zip(call.operands, call.attributes, strict=True)
        if not isinstance(value, MetadataValue)
    ]


def _assembly(s: Lowering, call: Call, statement: InlineAssembly) -> Datum:
    """An empty statement keeps accesses in order, and gives back the operand tied to its result."""
    arguments, returns = _arguments(s, call), call.type
    is_tied = ",0" in statement.constraints and arguments and arguments[-1].datum.type == returns
    if statement.text not in _HARMLESS_ASSEMBLY or not (returns == VOID or is_tied):
        refuse("inline assembly", "put the code in a file for `tilewright as`, and call it")
    s.b.emit("barrier", effect=True)
    return arguments[-1].datum if is_tied else blank(returns)


@_lowers("call")
def _call(s: Lowering, i: Instruction) -> Lowered:
    assert isinstance(i, Call)
    if isinstance(i.callee, InlineAssembly):
        return _assembly(s, i, i.callee)
    symbol, returns = i.callee_name.removeprefix("\1"), i.type
    is_intrinsic = symbol.startswith("llvm.")
    name = intrinsics.plain_name(symbol) if is_intrinsic else symbol
    if not is_intrinsic and not (name.startswith("tw_") and name in SERVICES):
        if i.signature:
            refuse(f"a call of '{name}', which takes a variable number of arguments")
        passed = list(zip(map(s.lowered, i.operands), i.attributes, strict=True))
        return calls.call(s, s.value(i.callee).word, passed, returns)
    arguments = _arguments(s, i)
    lanes: list[Words] | None
    if name in SERVICES:
        lanes = SERVICES[name](s, name, arguments)
    else:
        lanes = intrinsics.compute(s, name, returns, [datum for datum, _ in arguments])
    return Datum(returns, lanes or [])
