"""Inserts the run-time checks and the count of cycles into an optimised function.

Accesses of one block that differ by constant offsets share one comparison. Only when that fails
does the runtime look at them one by one, and it alone decides what is a fault. In a loop, a still
quicker test comes first, against a window of good addresses that is worked out once for each call.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from tilewright.frozen import frozen
from tilewright.hostcode import arithmetic, loops
from tilewright.hostcode.cycles import Cost
from tilewright.hostcode.image import ADAPTER_PREFIX
from tilewright.hostcode.places import Places
from tilewright.hostcode.provenance import BOUNDS_TYPE, Provenance, bounds_local
from tilewright.hostcode.sizes import host_bits
from tilewright.hostcode.variables import plain_variables
from tilewright.llvmir import (
    Aggregate,
    Attributes,
    Block,
    BlockAddress,
    Builder,
    Call,
    Function,
    Global,
    InlineAssembly,
    Instruction,
    Int,
    Local,
    Special,
    Value,
)
from tilewright.llvmir.types import I1, I8, I32, I64, POINTER, array, structure, vector
from tilewright.llvmir.values import NULL, natural, number, symbol, zero

_DROPPED = ("llvm.annotation", "llvm.assume", "llvm.lifetime", "llvm.experimental.noalias")
_COPIES = ("llvm.memcpy", "llvm.memmove", "llvm.memset", "llvm.experimental.memset")
# These runtime functions neither spend time nor report.
_QUIET = ("llvm.", "tw.", "tw_pointer", "tw_address", "tw_constant")
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_SMALLEST_VECTOR_ALIGNMENT = 16
#: No access of a core needs more, so locals and statics start at a multiple of it.
WIDEST_ALIGNMENT = 64
_ACCESS_TYPE = structure(POINTER, I64, I32, I32, I32)
_WINDOW_TYPE = structure(I64, I64)
# The cycles that are left, and the newest object with bounds: the runtime's, then this function's.
_BUDGET, _OBJECTS = symbol("tw_budget"), symbol("tw_objects")
_LEFT, _OUTER = Local(POINTER, "tw.left"), Local(POINTER, "tw.outer")


@frozen
class _Access:
    offset: int
    size: int
    alignment: int
    writes: bool
    place: int | None


def _is_call(instruction: Instruction) -> bool:
    if not isinstance(instruction, Call) or isinstance(instruction.callee, InlineAssembly):
        return False
    return not instruction.callee_name.startswith(_QUIET)


def _unaligned(attributes: Attributes) -> Attributes:
    return {name: given for name, given in attributes.items() if name != "align"}


def array_bytes(function: Function) -> int:
    """The most that the user's own local arrays occupy at one time."""
    sizes: dict[Value, int] = {
        i.result: host_bits(i.source_type) // 8
        for i in function.instructions()
        if i.opcode == "alloca" and i.source_type and i.source_type.kind == "array"
        if not i.result.name.startswith(("tw_", "ref.tmp", "agg.tmp"))
    }
    markers = [
        (i.callee_name.startswith("llvm.lifetime.start"), i.operands[-1])
        for i in function.instructions()
        if i.callee_name.startswith("llvm.lifetime")
    ]
    marked = {pointer for _, pointer in markers}
    alive = {pointer: size for pointer, size in sizes.items() if pointer not in marked}
    most = total = sum(alive.values())
    for starts, pointer in markers:
        total -= alive.get(pointer, 0)
        alive[pointer] = sizes.get(pointer, 0) if starts else 0
        total += alive[pointer]
        most = max(most, total)
    return most


class FunctionChecker:
    """Gives a function its checks, in place. `costs` has those of its calls and branches.

    `tunes_loops` reorders code, and needs that nothing acquires or releases an object meanwhile.
    """

    def __init__(
        self,
        function: Function,
        places: Places,
        own_variables: set[str],
        costs: Mapping[Instruction, Cost],
        checks_memory: bool,
        counts_work: bool,
        tunes_loops: bool,
    ) -> None:
        self._function = function
        self._places = places
        self._checks_memory, self._counts_work = checks_memory, counts_work
        self._array_bytes = array_bytes(function)
        self._costs: dict[Instruction, Cost] = {}
        self._expand(costs)
        self._looping = set(loops.blocks_in_loops(function) if tunes_loops else ())
        plain = (block for block in self._looping if not any(map(_is_call, block.instructions)))
        self._work = loops.put_addresses_first(function, plain)
        self._provenance = Provenance(function, own_variables)
        self._plain = plain_variables(function, self._provenance)
        allocas = (i.result for i in function.instructions() if i.opcode == "alloca")
        self._locals = [pointer for pointer in allocas if pointer not in self._plain]
        self._b = Builder("tw.t")
        self._windows: dict[tuple[Value, ...], Value] = {}

    def _expand(self, costs: Mapping[Instruction, Cost]) -> None:
        rewriter, place = arithmetic.Rewriter(self._function), None
        for block in self._function.blocks:
            kept: list[Instruction] = []
            owed = Cost()
            for instruction in block.instructions:
                if instruction in costs:
                    owed = owed.plus(costs[instruction])
                if instruction.callee_name.startswith(_DROPPED):
                    continue
                # What the optimiser merged has no line of its own; the last known one is near.
                place = instruction.place if instruction.place is not None else place
                kept += rewriter.expand(instruction, place)
                if _is_call(kept[-1]) or instruction is block.terminator:
                    self._costs[kept[-1]], owed = owed, Cost()
            block.instructions = kept

    def run(self, keeps_lines: bool) -> None:
        """The checks' own tables replace the debug information, so only a debugger needs it."""
        blocks, seen = self._function.blocks, set()
        rewritten = []
        for block in blocks:
            seen.add(block.label)
            rewritten.append(self._checked(block, not seen.isdisjoint(block.terminator.targets)))
        rewritten[0][:0] = self._prologue()
        additions = self._provenance.additions
        for block, checked in zip(blocks, rewritten, strict=True):
            block.instructions = [new for i in checked for new in (i, *additions.get(i, ()))]
            line: dict[str, int] = {}
            for instruction in block.instructions:
                if keeps_lines and instruction.place is not None:
                    line = {"dbg": instruction.place}
                instruction.attachments, instruction.records = line, ()

    def _checked(self, block: Block, branches_back: bool) -> list[Instruction]:
        guards = self._guards(block) if self._checks_memory else {}
        if branches_back:
            # At the block's end, this branch would part its loads from the work on them.
            start, last = next(i for i in block.instructions if i.opcode != "phi"), block.terminator
            self._poll(last.place)
            guards[start] = self._b.take() + guards.get(start, [])
            # Time must pass in every loop, or one that does nothing could never be stopped.
            self._costs[last] = self._costs[last]._replace(cycles=self._costs[last].cycles or 1)
        for instruction in block.instructions:
            self._b.into += guards.get(instruction, ())
            self._add(instruction, is_made_once=block is self._function.blocks[0])
        return self._b.take()

    def _prologue(self) -> list[Instruction]:
        b, instructions = self._b, list(self._function.instructions())
        b.into += self._plain.values()
        b.alloca(I64, name=_LEFT.name)
        b.alloca(POINTER, name=_OUTER.name)
        for pointer in self._locals:
            b.alloca(BOUNDS_TYPE, name=bounds_local(pointer).name)
        b.call("tw.move", _LEFT, _BUDGET)
        first = next((i.place for i in instructions if self._places.is_known(i.place)), None)
        if any(_is_call(i) and not i.callee_name.startswith("tw_") for i in instructions):
            b.call("tw.room", Int(I64, 0))
            self._poll(first)
        if self._locals:
            b.call("tw.move", _OUTER, _OBJECTS)
        if self._array_bytes:
            self._at(first)
            b.call("tw_frame", Int(I64, self._array_bytes))
        return b.take() + self._provenance.additions[None]

    def _at(self, place: int | None) -> None:
        if self._places.is_known(place):
            self._b.call("tw.at", *self._places.position(place))

    def _poll(self, place: int | None) -> None:
        self._b.call("tw.poll", _LEFT, *self._places.position(place))

    def _add(self, instruction: Instruction, is_made_once: bool) -> None:
        """The instruction, with what must come before and after it."""
        b, opcode = self._b, instruction.opcode
        if opcode == "alloca":
            is_plain = instruction.result in self._plain
            return None if is_plain else self._local(instruction, is_made_once)
        if opcode == "unreachable" or instruction.callee_name in ("llvm.trap", "llvm.debugtrap"):
            self._at(instruction.place)
            b.call("tw_unreachable")
        elif cost := self._costs.get(instruction):
            self._spend(cost)
        if isinstance(instruction, Call):
            return self._call(instruction)
        if opcode in ("load", "store"):
            instruction.align = 1
        elif opcode == "indirectbr":
            self._check_computed_goto(instruction)
        elif opcode == "ret":
            self._leave()
        elif opcode in _DIVISIONS and not natural(instruction.operands[1]):
            self._check_division(instruction)
        return b.into.append(instruction)

    def _spend(self, cost: Cost) -> None:
        cycles, *work = cost
        if cycles:
            self._b.call("tw.spend", _LEFT, Int(I64, cycles))
        if self._counts_work and any(work):
            counts = tuple(Int(I64, count) for count in work)
            self._b.call("tw.count", Aggregate(vector(len(counts), I64), counts))

    def _call(self, call: Call) -> None:
        b = self._b
        call.tail, call.function_attributes = "", ()
        call.attributes = [*map(_unaligned, call.attributes)]
        call.result_attributes = _unaligned(call.result_attributes)
        if not _is_call(call):
            return b.into.append(call)
        b.call("tw.move", _BUDGET, _LEFT)
        self._at(call.place)
        if isinstance(call.callee, Local | Special):
            b.call("tw_check_callee", call.callee)
        # A kernel's own code may have a function of such a name, but knows no sites.
        if call.callee_name.startswith(ADAPTER_PREFIX) and type(self._places) is Places:
            b.call("tw_call_begins", Int(I32, int(call.callee_name.removeprefix(ADAPTER_PREFIX))))
            b.into.append(call)
            b.call("tw_call_ends")
        else:
            b.into.append(call)
        b.call("tw.move", _LEFT, _BUDGET)
        return None

    def _leave(self) -> None:
        if self._locals:
            self._b.call("tw.move", _OBJECTS, _OUTER)
        if self._array_bytes:
            self._b.call("tw_frame", Int(I64, -self._array_bytes))
        self._b.call("tw.move", _BUDGET, _LEFT)

    def _check_computed_goto(self, branch: Instruction) -> None:
        b = self._b
        self._at(branch.place)
        known: Value = Int(I1, 0)
        for label in branch.targets:
            address = BlockAddress(POINTER, (symbol(self._function.name),), label)
            known = b.op("or", known, b.icmp("eq", branch.operands[0], address))
        b.call("tw.target", known)

    def _local(self, alloca: Instruction, is_made_once: bool) -> None:
        b, pointer, bounds = self._b, alloca.result, bounds_local(alloca.result)
        assert alloca.source_type is not None
        # Inlining adds endings to the source's name.
        name = self._places.string(pointer.name.partition(".")[0])
        extent = b.element_address(alloca.source_type, NULL, *(alloca.operands or [Int(I64, 1)]))
        size = b.cast("ptrtoint", extent, I64)
        if alloca.operands or not is_made_once:
            b.call("tw.room", size)
        alloca.align = max(alloca.align or 1, WIDEST_ALIGNMENT)
        b.into.append(alloca)
        b.call("tw.describe", bounds, pointer, b.element_address(I8, pointer, size), name)
        if is_made_once:
            b.call("tw.chain", bounds)
            return
        # An array of variable length may be made many times, and must be chained only once.
        start = Builder("tw.s", self._provenance.additions[None])
        start.call("tw.describe", bounds, NULL, NULL, NULL)
        start.call("tw.chain", bounds)

    def _check_division(self, division: Instruction) -> None:
        b, type_, (dividend, divisor) = self._b, division.type, division.operands
        is_zero = b.icmp("eq", divisor, zero(type_))
        if type_.is_vector:
            is_zero = b.call("llvm.vector.reduce.or", is_zero, returns=I1)
        b.call("tw.divisor", is_zero, *self._places.position(division.place))
        if division.opcode in ("sdiv", "srem"):
            # The host traps on the least integer divided by -1, so negate and divide by 1 instead.
            flips = b.icmp("eq", divisor, number(type_, -1))
            left = b.op("select", flips, b.op("sub", zero(type_), dividend), dividend)
            division.operands = left, b.op("select", flips, number(type_, 1), divisor)
            division.flags = ()

    def _guards(self, block: Block) -> dict[Instruction, list[Instruction]]:
        """The checks to put before each instruction of a block."""
        guards: dict[Instruction, list[Instruction]] = defaultdict(list)
        groups: list[tuple[Instruction, Value, list[_Access]]] = []
        open_groups: dict[Value, list[_Access]] = {}
        work = self._work.get(block, [])
        worked_out = {each.result for each in work if each.name}
        for instruction in block.instructions:
            if _is_call(instruction):
                open_groups = {}
            for pointer, size, alignment, writes in _accesses(instruction):
                origin = self._provenance.origin(pointer)
                is_ours = isinstance(origin, Local | Global) and origin.name.startswith("tw_")
                if is_ours or origin in self._plain:
                    continue
                if isinstance(size, Value):
                    bounds = self._provenance.bounds(pointer)
                    self._at(instruction.place)
                    self._b.call("tw_check", bounds, pointer, size, Int(I32, int(writes)))
                    guards[instruction] += self._b.take()
                    open_groups, work = {}, []
                    continue
                base, offset = self._provenance.split_offset(pointer)
                if base not in open_groups:
                    work = [] if base in worked_out else work
                    before = work[0] if work else instruction
                    groups.append((before, base, open_groups.setdefault(base, [])))
                open_groups[base].append(
                    _Access(offset, size, alignment, writes, instruction.place)
                )
        for instruction, base, accesses in groups:
            self._shared_check(base, accesses, block in self._looping)
            guards[instruction] += self._b.take()
        return guards

    def _row(self, access: _Access) -> Value:
        words = (Int(I32, n) for n in (access.size, access.alignment, int(access.writes)))
        fields = self._places.record(access.place), Int(I64, access.offset), *words
        return Aggregate(_ACCESS_TYPE, fields)

    def _shared_check(self, base: Value, accesses: list[_Access], is_in_loop: bool) -> None:
        first = min(a.offset for a in accesses)
        last = max(a.offset + a.size for a in accesses) - 1
        strictest = max(accesses, key=lambda a: a.alignment)
        phase = -strictest.offset % strictest.alignment
        if any((phase + a.offset) % a.alignment for a in accesses):
            phase = -1
        rows = tuple(map(self._row, accesses))
        table = self._places.constant(Aggregate(array(len(rows), _ACCESS_TYPE), rows))
        numbers = [Int(I64, n) for n in (first, last, strictest.alignment - 1, phase)]
        arguments = self._provenance.bounds(base), base, *numbers, table, Int(I32, len(rows))
        if is_in_loop and phase >= 0 and (argument := self._provenance.sole_argument(base)):
            window = self._window(self._provenance.bounds(argument), *numbers)
            self._b.call("tw.check.window", window, *arguments)
        else:
            self._b.call("tw.check", *arguments)

    def _window(self, *arguments: Value) -> Value:
        if arguments not in self._windows:
            start = Builder("tw.w", self._provenance.additions[None])
            self._windows[arguments] = start.call(
                "tw.window", *arguments, returns=_WINDOW_TYPE, name=self._b.fresh()
            )
        return self._windows[arguments]


def _accesses(instruction: Instruction) -> list[tuple[Value, int | Value, int, bool]]:
    """Pointer, size (a value if it varies), required alignment, and whether it writes."""
    opcode, operands = instruction.opcode, instruction.operands
    if opcode in ("load", "store", "atomicrmw", "cmpxchg"):
        pointer = operands[opcode == "store"]
        moved = instruction.type if opcode == "load" else operands[opcode != "store"].type
        alignment = min(instruction.align or 1, WIDEST_ALIGNMENT)
        if alignment < _SMALLEST_VECTOR_ALIGNMENT:
            alignment = 1
        return [(pointer, ((host_bits(moved) or 8) + 7) // 8, alignment, opcode != "load")]
    callee = instruction.callee_name
    if not callee.startswith(_COPIES):
        return []
    target, source, length = operands[:3]
    fixed = natural(length)
    size = fixed if fixed and fixed < 2**31 else length
    reads = [] if "memset" in callee else [(source, size, 1, False)]
    return [*reads, (target, size, 1, True)]
