"""How much stack a program needs, from its call graph, and whether it has that much."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from tilewright.frozen import frozen
from tilewright.isa.code import Code, Finding
from tilewright.isa.flow import Flow, Function
from tilewright.isa.target import CoreTarget
from tilewright.isa.values import Frame, Known

_LONGEST_CHAIN_SHOWN = 12


class Call(NamedTuple):
    """A function of a chain of calls, with the bytes that it adds to the stack."""

    name: str
    address: int
    bytes: int


@frozen
class StackDepth:
    """`bytes` is exact, unless there is a `problem`: then it is the least that is needed.

    `base` is where the program puts its stack, which grows upward, and `peak` is the address of
    the bundle that takes it to its greatest depth.
    """

    bytes: int
    chain: tuple[Call, ...]
    problem: str | None = None
    recursive: bool = False
    base: int | None = None
    peak: int = 0

    def path(self) -> str:
        calls = [f"{call.name} ({call.bytes})" for call in self.chain]
        if len(calls) > _LONGEST_CHAIN_SHOWN:
            calls[_LONGEST_CHAIN_SHOWN // 2 : -_LONGEST_CHAIN_SHOWN // 2] = ["..."]
        return " > ".join(calls)


def _depth_of(flow: Flow, function: Function, callees: Mapping[int, StackDepth]) -> StackDepth:
    code = flow.code
    name = code.function_name(function.start)
    pointers = [
        (node, state.get(code.core.registers.stack))
        for node, state in sorted(function.states.items())
    ]
    base = min((sp for _, sp in pointers if isinstance(sp, int)), default=None)

    def offset(sp: Known | None) -> int:
        return (
            sp.offset if isinstance(sp, Frame) else sp - (base or 0) if isinstance(sp, int) else 0
        )

    deepest, sp = max(pointers, key=lambda pair: offset(pair[1]))
    frame = max(offset(sp), 0)
    before = (n.address for n, _ in pointers if deepest in flow.successors.get(n, ()))
    peak = next(before, function.start) if frame else function.start
    depth = StackDepth(frame, (Call(name, function.start, frame),), peak=peak)
    problems = [
        f"{name} branches to unknown code at {code.place(at)}" for at in sorted(function.lost)
    ]
    if any(sp is None for _, sp in pointers):
        problems.insert(0, f"{name} moves the stack pointer by an amount that varies")
    for (_, start), sp in sorted(function.calls.items()):
        if (callee := callees.get(start)) is None:
            continue
        base = callee.base if base is None and callee.base is not None else base
        problems += [callee.problem] if callee.problem else []
        if offset(sp) + callee.bytes > depth.bytes:
            chain = (Call(name, function.start, offset(sp)), *callee.chain)
            depth = StackDepth(offset(sp) + callee.bytes, chain, peak=callee.peak)
    return replace(depth, problem=problems[0] if problems else None, base=base)


def stack_depth(code: Code, entry: int | str | None = None) -> StackDepth:
    """The deepest that the stack gets from a function, by default the program's entry.

    A call through a pointer may reach each function whose address is taken.
    """
    start = code.symbols[entry] if isinstance(entry, str) else entry
    start = (code.entry or 0) if start is None else start
    flow = Flow(code)
    flow.explore([start])
    graph = {at: {callee for _, callee in each.calls} for at, each in flow.functions.items()}
    recursion = None
    while True:
        try:
            order = list(TopologicalSorter(graph).static_order())
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            recursion = recursion or " > ".join(map(code.function_name, cycle))
            graph[cycle[-2]].discard(cycle[-1])
    depths: dict[int, StackDepth] = {}
    for at in order:
        callees = {callee: depths[callee] for callee in graph[at]}
        depths[at] = _depth_of(flow, flow.functions[at], callees)
    if recursion:
        return replace(depths[start], problem=f"its calls can recurse: {recursion}", recursive=True)
    return depths[start]


def stack_overflow(
    core: CoreTarget, depth: StackDepth, room: int, victim: str = ""
) -> Finding | None:
    """A finding if the stack needs more than `room` bytes. `victim` names what lies above it."""
    if depth.bytes <= room:
        return None
    needed = depth.bytes + -depth.bytes % core.convention.stack_align
    least = "at least " if depth.problem else ""
    notes = [f"the deepest calls, with their bytes: {depth.path()}"]
    notes += [f"it grows upward into {victim}"] if victim else []
    notes += [f"it may need more, because {depth.problem}"] if depth.problem else []
    return Finding(
        "stack-overflow",
        depth.peak,
        f"the stack needs {least}{depth.bytes} bytes, and has room for {room}",
        tuple((text, None) for text in notes),
        f"set stack_size to at least {needed}",
    )


def check_stack(
    code: Code, occupied: Mapping[int, str], depth: StackDepth | None = None
) -> Finding | None:
    """Holds a program's stack against the first thing above its base.

    `occupied` describes what starts at each address, as the core sees them. The addresses that
    the code loads count too, since a buffer that no DMA touches shows nowhere else.
    """
    room = stack_room(code, occupied, depth := depth or stack_depth(code))
    return stack_overflow(code.core, depth, *room) if room else None


def stack_room(
    code: Code, occupied: Mapping[int, str], depth: StackDepth
) -> tuple[int, str] | None:
    """The bytes from the stack's base to the next thing in memory, and what that is."""
    if depth.base is None:
        return None
    size = len(code.core.memory.own)
    end = depth.base - depth.base % size + size
    things = {at: f"the data at {at:#x}, which the code uses" for at in code.constants}
    things |= {at: f"the initialised data at {at:#x}" for at in code.data}
    things |= {end: "the end of the tile's memory", **occupied}
    nearest = min(address for address in things if address > depth.base)
    return nearest - depth.base, things[nearest]
