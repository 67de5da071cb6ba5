"""Inserts the run-time checks and the count of cycles into an optimised function.

Accesses of one block that differ by constant offsets share one comparison. Only when that fails
does the runtime look at them one by one, and it alone decides what is a fault.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from tilewright.hostcode import arithmetic
from tilewright.hostcode.places import Places
from tilewright.hostcode.provenance import BOUNDS_TYPE, Provenance, bounds_local
from tilewright.llvmir import reader
from tilewright.llvmir.reader import Block, Function, Instruction

_DROPPED = ("llvm.annotation", "llvm.assume", "llvm.lifetime", "llvm.experimental.noalias")
_COPIES = ("llvm.memcpy", "llvm.memmove", "llvm.memset", "llvm.experimental.memset")
# These runtime functions neither spend time nor report.
_QUIET = ("llvm.", "tw.", "tw_pointer", "tw_address", "tw_constant")
# The optimiser has used these promises already; kept, they would let it delete our checks.
_GEP_PROMISES = re.compile(r"(?<=getelementptr )(?:inbounds |nuw |nusw )+")
_ALIGNMENT = re.compile(r"align (\d+)")
ALLOCA = re.compile(r"alloca (.*?)(?:, (i\d+) ([^,]+))?(?:, align \d+)?$")
_INDIRECT_CALLEE = re.compile(rf"(%{reader.NAME}|\bnull|\bundef|\bpoison)\(")
_DIVISION = re.compile(r"([su])(div|rem) (?:exact )?(<\d+ x \w+>|\w+) (.*)$")
_SMALLEST_VECTOR_ALIGNMENT = 16
_ACCESS_TYPE = "{ptr, i64, i32, i32, i32}"


@dataclass(frozen=True)
class _Access:
    offset: int
    size: int
    alignment: int
    writes: bool
    place: int | None


def _is_call(instruction: Instruction) -> bool:
    callee = instruction.callee
    return callee is not None and not callee.startswith(_QUIET)


def _variable_name(pointer: str) -> str:
    """The source's name for a local, without the endings that inlining adds."""
    return pointer[1:].strip('"').partition(".")[0]


def array_bytes(function: Function) -> int:
    """The most that the user's own local arrays occupy at one time."""
    sizes = {
        i.result: (reader.type_bits(match[1]) or 0) // 8
        for i in function.instructions()
        if i.result and (match := ALLOCA.match(i.text)) and match[1].startswith("[")
        if not i.result.startswith(("%tw_", "%ref.tmp", "%agg.tmp"))
    }
    markers = [
        (i.callee or "", reader.value_in(i.arguments[-1]))
        for i in function.instructions()
        if "@llvm.lifetime" in i.text
    ]
    alive = set(sizes) - {pointer for _, pointer in markers}
    most = sum(sizes[pointer] for pointer in alive)
    for marker, pointer in markers:
        (alive.add if "start" in marker else alive.discard)(pointer)
        most = max(most, sum(sizes.get(pointer, 0) for pointer in alive))
    return most


class FunctionChecker:
    """Prints one function with its checks. `costs` has the cycles of each instruction."""

    def __init__(
        self,
        function: Function,
        places: Places,
        own_variables: set[str],
        costs: list[list[int]],
        checks_memory: bool,
    ) -> None:
        self._places = places
        self._checks_memory = checks_memory
        self._array_bytes = array_bytes(function)
        self._costs: dict[int, int] = {}
        self._function = self._expanded(function, costs)
        self._provenance = Provenance(self._function, own_variables)
        self._has_locals = any(i.opcode == "alloca" for i in function.instructions())
        self._count = 0

    def _expanded(self, function: Function, costs: list[list[int]]) -> Function:
        rewriter = arithmetic.Rewriter(function)
        blocks, place = [], None
        for block, block_costs in zip(function.blocks, costs, strict=True):
            kept: list[Instruction] = []
            owed = 0
            for instruction, cost in zip(block.instructions, block_costs, strict=True):
                owed += cost
                if (instruction.callee or "").startswith(_DROPPED):
                    continue
                # What the optimiser merged has no line of its own; the last known one is near.
                place = instruction.place if instruction.place is not None else place
                text = _GEP_PROMISES.sub("", instruction.text)
                kept += rewriter.expand(Instruction(instruction.result, text, place))
                if _is_call(kept[-1]) or instruction is block.instructions[-1]:
                    self._costs[id(kept[-1])], owed = owed, 0
            blocks.append(Block(block.label, kept))
        return Function(function.name, function.returns, function.parameters, True, blocks)

    def _temporary(self) -> str:
        self._count += 1
        return f"%tw.t{self._count}"

    def body(self) -> list[str]:
        """The lines between the function's braces."""
        seen: set[str] = set()
        rewritten = []
        for block in self._function.blocks:
            seen.add(block.label)
            guards = self._guards(block) if self._checks_memory else {}
            last = block.instructions[-1]
            if seen.intersection(last.targets):
                # At the block's end, this branch would part its loads from the work on them.
                start = next(n for n, i in enumerate(block.instructions) if i.opcode != "phi")
                guards.setdefault(start, []).insert(0, self._poll(last.place))
                # Time must pass in every loop, or one that does nothing could never be stopped.
                self._costs[id(last)] = self._costs[id(last)] or 1
            rewritten.append([
                [*guards.get(index, ()), *self._lines(instruction)]
                for index, instruction in enumerate(block.instructions)
            ])  # fmt: skip
        lines: list[str] = []
        for block, pieces in zip(self._function.blocks, rewritten, strict=True):
            lines.append(f"{block.label[1:]}:")
            if block is self._function.blocks[0]:
                lines += self._prologue()
            for instruction, piece in zip(block.instructions, pieces, strict=True):
                lines += piece
                if instruction.result:
                    lines += self._provenance.additions.get(instruction.result, ())
        return lines

    def _prologue(self) -> list[str]:
        instructions = list(self._function.instructions())
        allocas = [i.result for i in instructions if i.opcode == "alloca" and i.result]
        lines = ["%tw.left = alloca i64", "%tw.outer = alloca ptr"]
        lines += [f"{bounds_local(pointer)} = alloca {BOUNDS_TYPE}" for pointer in allocas]
        lines.append("call void @tw.move(ptr %tw.left, ptr @tw_budget)")
        first = next((i.place for i in instructions if self._places.is_known(i.place)), None)
        if any(_is_call(i) and not (i.callee or "").startswith("tw_") for i in instructions):
            lines += ["call void @tw.room(i64 0)", self._poll(first)]
        if self._has_locals:
            lines.append("call void @tw.move(ptr %tw.outer, ptr @tw_objects)")
        if self._array_bytes:
            lines += [self._at(first), f"call void @tw_frame(i64 {self._array_bytes})"]
        return lines + self._provenance.additions.get(None, [])

    def _at(self, place: int | None) -> str:
        if not self._places.is_known(place):
            return ""
        return f"call void @tw.at({self._places.position(place)})"

    def _poll(self, place: int | None) -> str:
        return f"call void @tw.poll(ptr %tw.left, {self._places.position(place)})"

    def _lines(self, instruction: Instruction) -> list[str]:
        opcode, line = instruction.opcode, str(instruction)
        cost = self._costs.get(id(instruction))
        before = [f"call void @tw.spend(ptr %tw.left, i64 {cost})"] if cost else []
        hand_over = "call void @tw.move(ptr @tw_budget, ptr %tw.left)"
        if opcode in ("load", "store"):
            return [_ALIGNMENT.sub("align 1", line if ", align" in line else f"{line}, align 1")]
        if opcode == "alloca":
            return self._local(instruction)
        if opcode == "unreachable" or instruction.callee in ("llvm.trap", "llvm.debugtrap"):
            return [self._at(instruction.place), "call void @tw_unreachable()", line]
        if opcode == "call":
            line = re.sub(r"\balign \d+ ", "", line)
            if not _is_call(instruction):
                return [line]
            take_back = "call void @tw.move(ptr %tw.left, ptr @tw_budget)"
            before += [hand_over, self._at(instruction.place)]
            if pointer := _INDIRECT_CALLEE.search(
                instruction.text if not instruction.callee else ""
            ):
                before.append(f"call void @tw_check_callee(ptr {pointer[1]})")
            return [*before, line, take_back]
        if opcode == "indirectbr":
            return [*before, *self._computed_goto(instruction), line]
        if opcode == "ret":
            if self._has_locals:
                before.append("call void @tw.move(ptr @tw_objects, ptr %tw.outer)")
            if self._array_bytes:
                before.append(f"call void @tw_frame(i64 -{self._array_bytes})")
            return [*before, hand_over, line]
        if division := _DIVISION.match(instruction.text):
            return self._division(instruction, division)
        return [*before, line]

    def _computed_goto(self, instruction: Instruction) -> list[str]:
        lines, known = [self._at(instruction.place)], "false"
        for label in instruction.targets:
            address = f"blockaddress(@{self._function.name}, {label})"
            equal, earlier, known = self._temporary(), known, self._temporary()
            lines.append(f"{equal} = icmp eq {instruction.operands[0]}, {address}")
            lines.append(f"{known} = or i1 {earlier}, {equal}")
        return [*lines, f"call void @tw.target(i1 {known})"]

    def _local(self, instruction: Instruction) -> list[str]:
        match, pointer = ALLOCA.match(instruction.text), instruction.result
        assert match is not None and pointer is not None
        count = f"{match[2]} {match[3]}" if match[2] else "i64 1"
        end, extent, size = self._temporary(), self._temporary(), self._temporary()
        name = self._places.string(_variable_name(pointer))
        is_made_once = any(instruction is i for i in self._function.blocks[0].instructions)
        lines = [
            f"{extent} = getelementptr {match[1]}, ptr null, {count}",
            f"{size} = ptrtoint ptr {extent} to i64",
            *([f"call void @tw.room(i64 {size})"] if match[2] or not is_made_once else []),
            str(instruction),
            f"{end} = getelementptr i8, ptr {pointer}, i64 {size}",
            f"call void @tw.describe(ptr {bounds_local(pointer)}, ptr {pointer}, ptr {end}, "
            f"ptr {name})",
        ]
        if is_made_once:
            return [*lines, f"call void @tw.chain(ptr {bounds_local(pointer)})"]
        # An array of variable length may be made many times, and must be chained only once.
        chain = f"call void @tw.chain(ptr {bounds_local(pointer)})"
        blank = f"call void @tw.describe(ptr {bounds_local(pointer)}, ptr null, ptr null, ptr null)"
        self._provenance.additions[None] += [blank, chain]
        return lines

    def _division(self, instruction: Instruction, match: re.Match[str]) -> list[str]:
        sign, kind, type_, operands = match.groups()
        dividend, divisor = reader.split_commas(operands)
        if re.fullmatch(r"[1-9]\d*", divisor):
            return [str(instruction)]
        lanes = re.match(r"<(\d+) x (\w+)>", type_)
        flags = f"<{lanes[1]} x i1>" if lanes else "i1"
        zero, any_zero = self._temporary(), self._temporary()
        lines = [
            f"{zero} = icmp eq {type_} {divisor}, zeroinitializer",
            f"{any_zero} = call i1 @llvm.vector.reduce.or({flags} {zero})"
            if lanes
            else f"{any_zero} = or i1 {zero}, false",
            f"call void @tw.divisor(i1 {any_zero}, {self._places.position(instruction.place)})",
        ]
        if sign == "u":
            return [*lines, str(instruction)]
        # The host traps on the least integer divided by -1, so negate and divide by 1 instead.
        one, minus_one = (f"splat ({lanes[2]} {n})" if lanes else str(n) for n in (1, -1))
        flips, negated, left, right = (self._temporary() for _ in range(4))
        return [
            *lines,
            f"{flips} = icmp eq {type_} {divisor}, {minus_one}",
            f"{negated} = sub {type_} zeroinitializer, {dividend}",
            f"{left} = select {flags} {flips}, {type_} {negated}, {type_} {dividend}",
            f"{right} = select {flags} {flips}, {type_} {one}, {type_} {divisor}",
            f"{instruction.result} = s{kind} {type_} {left}, {right}",
        ]

    def _guards(self, block: Block) -> dict[int, list[str]]:
        """The checks to put before each instruction of a block, by its index."""
        guards: dict[int, list[str]] = {}
        groups: list[tuple[int, str, list[_Access]]] = []
        open_groups: dict[str, list[_Access]] = {}
        for index, instruction in enumerate(block.instructions):
            if _is_call(instruction):
                open_groups = {}
            for pointer, size, alignment, writes in _accesses(instruction):
                if self._provenance.origin(pointer).startswith(("@tw_", "%tw_")):
                    continue
                if isinstance(size, str):
                    check = f"ptr {self._provenance.bounds(pointer)}, ptr {pointer}, i64 {size}"
                    call = f"call void @tw_check({check}, i32 {int(writes)})"
                    guards.setdefault(index, []).extend([self._at(instruction.place), call])
                    open_groups = {}
                    continue
                base, offset = self._provenance.split_offset(pointer)
                if base not in open_groups:
                    groups.append((index, base, open_groups.setdefault(base, [])))
                open_groups[base].append(
                    _Access(offset, size, alignment, writes, instruction.place)
                )
        for index, base, accesses in groups:
            guards.setdefault(index, []).append(self._shared_check(base, accesses))
        return guards

    def _shared_check(self, base: str, accesses: list[_Access]) -> str:
        first = min(a.offset for a in accesses)
        last = max(a.offset + a.size for a in accesses) - 1
        strictest = max(accesses, key=lambda a: a.alignment)
        phase = -strictest.offset % strictest.alignment
        if any((phase + a.offset) % a.alignment for a in accesses):
            phase = -1
        rows = ", ".join(
            f"{_ACCESS_TYPE} {{ptr {self._places.record(a.place)}, i64 {a.offset}, "
            f"i32 {a.size}, i32 {a.alignment}, i32 {int(a.writes)}}}"
            for a in accesses
        )
        table = self._places.constant(f"[{len(accesses)} x {_ACCESS_TYPE}] [{rows}]")
        return (
            f"call void @tw.check(ptr {self._provenance.bounds(base)}, ptr {base}, i64 {first}, "
            f"i64 {last}, i64 {strictest.alignment - 1}, i64 {phase}, ptr {table}, "
            f"i32 {len(accesses)})"
        )


def _accesses(instruction: Instruction) -> list[tuple[str, int | str, int, bool]]:
    """Pointer, size (a value if it varies), required alignment, and whether it writes."""
    opcode = instruction.opcode
    if opcode in ("load", "store", "atomicrmw", "cmpxchg"):
        value, pointer, *rest = instruction.operands
        if opcode in ("atomicrmw", "cmpxchg"):
            value, pointer = pointer, value
        pointer = re.sub(r" (?:unordered|monotonic|acquire|release|seq_cst)$", "", pointer)
        bits = (
            reader.type_bits(reader.type_in(value.partition("> ")[0] + ">" * ("> " in value))) or 8
        )
        stated = _ALIGNMENT.search(rest[-1]) if rest else None
        alignment = int(stated[1]) if stated else 1
        if alignment < _SMALLEST_VECTOR_ALIGNMENT:
            alignment = 1
        return [(reader.value_in(pointer), (bits + 7) // 8, alignment, opcode != "load")]
    callee = instruction.callee or ""
    if not callee.startswith(_COPIES):
        return []
    target, source, length = map(reader.value_in, instruction.arguments[:3])
    size: int | str = int(length) if length.isdigit() and 0 < int(length) < 2**31 else length
    reads = [] if "memset" in callee else [(source, size, 1, False)]
    return [*reads, (target, size, 1, True)]
