"""The code generator's passes in order, from a function of LLVM's to its assembly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from tilewright import llvmir
from tilewright.backends.native import aliases, checks, flow
from tilewright.backends.native.code import Block, Function, Op, Operand, is_wide
from tilewright.backends.native.legalize.function import lower_function
from tilewright.backends.native.legalize.module import Module
from tilewright.backends.native.legalize.scalarisation import scalarise
from tilewright.backends.native.legalize.vectorisation import vectorised
from tilewright.backends.native.regalloc.allocation import CrowdedError, allocate
from tilewright.backends.native.regalloc.coalescing import coalesce, rename
from tilewright.backends.native.regalloc.frame import build_frame
from tilewright.backends.native.remarks import Remark, remarks_on
from tilewright.backends.native.schedule.blocks import Listing, schedule_function
from tilewright.backends.native.schedule.layout import bundle_sizes
from tilewright.backends.native.schedule.vector_loops import plan_vector_loops
from tilewright.backends.native.select import instructions
from tilewright.backends.native.select.addressing import choose_addressing, keep_whole_words
from tilewright.backends.native.select.distribution import distribute_sums
from tilewright.backends.native.select.expansion import expand_variables
from tilewright.backends.native.select.fusion import fuse_conversions
from tilewright.backends.native.select.invariants import hoist_invariants
from tilewright.backends.native.select.loops import add_preheaders, restore_counters, rewrite_loops
from tilewright.backends.native.select.modes import set_modes
from tilewright.backends.native.select.nests import flatten_nests
from tilewright.backends.native.select.order import lower_pressure
from tilewright.backends.native.select.unrolling import unroll_short_loops
from tilewright.diagnostics import Location
from tilewright.isa import CoreTarget, Symbol

# With their spills and padding, so many ops take most of program memory.
_MOST_SPLIT_OPS = 1600
_OPS_FOR_A_CALL = 6
_WORTH_LOOPS = 0.9
ENTRY = "__start"
STACK = "_sp_start_value_DM_stack"
# The bytes [start, end) of a function, and the line that they come from.
Span = tuple[int, int, Location]


class Assembly(NamedTuple):
    text: str
    spans: tuple[Span, ...] = ()
    remarks: tuple[Remark, ...] = ()


def _size(function: Function) -> int:
    return sum(_OPS_FOR_A_CALL if op.code == "call" else 1 for op in function.ops())


def _lower(module: Module, name: str, source: llvmir.Function, compact: bool) -> Function:
    """What no vector instruction does is done lane by lane: in loops, if else it is too long."""
    function = lower_function(module, name, source if compact else vectorised(source), compact)
    if _size(function) <= _MOST_SPLIT_OPS and not compact:
        return function
    looping, tables = scalarise(name, source)
    shorter = lower_function(module, name, looping, compact=True)
    shorter.tables += tables
    return (
        shorter if _size(shorter) < _size(function) * (1 if compact else _WORTH_LOOPS) else function
    )


def select(function: Function, core: CoreTarget, compact: bool) -> None:
    """The passes up to register allocation."""
    add_preheaders(function)
    hoist_invariants(function, core)
    keep_whole_words(function)
    sums = aliases.Sums(function)
    aliases.describe_accesses(function, sums)
    fuse_conversions(function, core)
    if not compact:
        distribute_sums(function, core)
        expand_variables(function, core)
    rewrite_loops(function, core, sums, compact)
    instructions.absorb_tests(function)
    flow.remove_dead_code(function)
    choose_addressing(function, core)
    flow.remove_dead_code(function)
    lower_pressure(function, core)
    instructions.select_instructions(function, core)
    set_modes(function, core)


def _insist(faults: Sequence[str]) -> None:
    if faults:
        raise RuntimeError(f"the code generator's checker says: {faults[0]}")


def _in_unrolled_loops(function: Function) -> set[Operand]:
    loops = (each for each in function.blocks if each in each.targets and each.holds_unrolled_loop)
    return {word for block in loops for op in block.ops for word in op.args if is_wide(word)}


def _allocated(
    module: Module, name: str, source: llvmir.Function, compact: bool, unrolls: bool
) -> Function:
    """Unrolling is given up if it leaves a loop that spills."""
    function, core = _lower(module, name, source, compact), module.core
    flow.join_blocks(function)
    restore_counters(function)
    if not compact:
        flatten_nests(function)
    if unrolls:
        unroll_short_loops(function)
        flatten_nests(function)
    select(function, core, compact)
    coalesce(function, core)
    pinned = {} if compact else plan_vector_loops(function, core)
    try:
        names = allocate(function, core, pinned, _in_unrolled_loops(function))
    except CrowdedError:
        return _allocated(module, name, source, compact, unrolls=False)
    _insist(checks.allocation_faults(function, names) if module.is_checked else [])
    rename(function, names)
    return function


def _row_locations(listing: Listing) -> Iterator[Location | None]:
    """The line of what can wait or fail in each row. A call also claims its delay slots."""
    call, slots, last = None, 0, None
    for row in listing.rows:
        ops = sorted((op for _, op in row), key=lambda op: (not op.effect, op.memory is None))
        for instruction, op in row:
            if "call" in instruction.form.flags:
                call, slots = op.location, instruction.form.delay_slots + 1
        last = call if slots and not (ops and ops[0].effect) else ops[0].location if ops else last
        slots = max(0, slots - 1)
        yield last


def _print(name: str, listing: Listing, core: CoreTarget) -> Assembly:
    sizes = bundle_sizes(core, listing)
    labels: dict[int, list[str]] = {}
    for label, row_number in listing.labels.items():
        labels.setdefault(row_number, []).append(f"{label}:")
    lines = [f".section .text.{name}", ".p2align 4", f".type {name}, @function", f"{name}:"]
    for index, (row, size) in enumerate(zip(listing.rows, sizes, strict=True)):
        bundle = core.isa.bundle([instruction for instruction, _ in row], size)
        lines += [*labels.get(index, ()), f"    {bundle.text(hexadecimal=False)}"]
    starts, spans = [0, *accumulate(sizes)], []
    for location, group in groupby(enumerate(_row_locations(listing)), key=lambda pair: pair[1]):
        numbers = [index for index, _ in group]
        if location:
            spans.append((starts[numbers[0]], starts[numbers[-1] + 1], location))
    return Assembly("\n".join([*lines, f".size {name}, {starts[-1]}", ""]), tuple(spans))


def generate(module: Module, name: str, compact: bool = False) -> Assembly:
    """The assembly of one of the module's definitions. `compact` prefers short code to fast."""
    core, source = module.core, module.definitions[name]
    if isinstance(source, llvmir.Variable):
        if source.kind != "alias":
            return Assembly("\n".join([*module.variable_lines(name, source), ""]))
        source = module.alias_target(source)
    function = _allocated(module, name, source, compact, unrolls=not compact)
    build_frame(function, core)
    listing = schedule_function(function, core, compact)
    for body, _, plan in listing.loops if module.is_checked else ():
        _insist(checks.loop_faults(core, body, plan))
    for ops, rows in listing.stretches if module.is_checked else ():
        _insist(checks.schedule_faults(core, ops, rows))
    text, spans, _ = _print(name, listing, core)
    remarks = tuple(remarks_on(function, core, listing.loops))
    data = [line for table in function.tables for line in module.variable_lines(table.name, table)]
    return Assembly(text + "".join(f"{line}\n" for line in data), spans, remarks)


def start_up(calls: Sequence[str], core: CoreTarget) -> Assembly:
    """The code at address 0: it sets the stack pointer, makes these calls, and stops the core."""
    ops = [
        Op("copy", [core.registers.stack], [Symbol(STACK)]),
        *(Op("call", [], [Symbol(name)]) for name in calls),
    ]
    function = Function(ENTRY, [Block([*ops, Op("stop", [], [])])])
    return _print(ENTRY, schedule_function(function, core, compact=True), core)
