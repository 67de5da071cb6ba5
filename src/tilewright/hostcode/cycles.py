"""Estimates the cycles that an AIE core would spend on each block of a function.

A core issues one operation a cycle to each of its units, so a run of code takes at least as long
as its busiest unit. It takes the depth of the pipeline longer, unless it is a loop whose
iterations overlap. The host's vector instructions say nothing about the core's, so the AIE API
leaves an annotation for each operation that it stands for.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tilewright.hostcode.sizes import host_bits
from tilewright.llvmir import (
    Block,
    Call,
    Function,
    InlineAssembly,
    Instruction,
    Int,
    Local,
    Metadata,
    Type,
)
from tilewright.llvmir.values import natural

# The units, as `tilewright::unit` numbers them, and the cycles until each one's result is ready.
_ANNOTATED_UNITS = {1: "multiplier", 2: "vector alu", 3: "converter"}
_VECTOR_LATENCY = {"vector load": 7, "multiplier": 5, "vector alu": 2, "converter": 4}
_PORT_BYTES = {"aie2": 32, "aie2p": 64}
_LOAD_PORTS = 2
_SCALAR_LATENCY = {"load": 7, "mul": 2}
# The core has no divider and no scalar floating point. These are rough lengths of the routines.
_ROUTINES = {
    "sdiv": 45, "udiv": 40, "srem": 45, "urem": 40, "fadd": 15, "fsub": 15, "fmul": 80,
    "fdiv": 200, "fcmp": 15, "sitofp": 15, "uitofp": 15, "fptosi": 15, "fptoui": 15, "fptrunc": 6,
}  # fmt: skip
_FREE = frozenset(
    ["phi", "getelementptr", "bitcast", "sext", "zext", "trunc", "freeze", "alloca", "ptrtoint",
     "inttoptr", "br", "switch", "ret", "unreachable", "extractvalue", "insertvalue"]
)  # fmt: skip
_RARE_SHIFT = "shift_far"
_BRANCH = 2
_CALL = 12
# A hardware loop counts and compares for nothing.
_LOOP_CONTROL = 2


class Cost(NamedTuple):
    """Cycles, and then the counts of `enum tw_work`."""

    cycles: int = 0
    issues: int = 0
    loads: int = 0
    stores: int = 0
    products: int = 0

    def plus(self, other: Cost) -> Cost:
        return Cost(*map(sum, zip(self, other, strict=True))) if any(other) else self


def _holds_vector(type_: Type) -> bool:
    """A class of the AIE API does not count, since only its address is ever worked with."""
    if "vector" not in type_.kinds or type_.name:
        return False
    return type_.is_vector or any(map(_holds_vector, type_.members))


def _is_vector(instruction: Instruction) -> bool:
    return _holds_vector(instruction.source_type or instruction.type) or any(
        _holds_vector(operand.type) for operand in instruction.operands
    )


def _inputs(instruction: Instruction) -> list[str]:
    return [operand.name for operand in instruction.operands if isinstance(operand, Local)]


def _is_assembly(instruction: Instruction) -> bool:
    return isinstance(instruction, Call) and isinstance(instruction.callee, InlineAssembly)


class _Run:
    """The work in a stretch of code without calls."""

    def __init__(self, port_bytes: int) -> None:
        self._port_bytes = port_bytes
        self._ready: dict[str | None, int] = {}
        self.issues: Counter[str] = Counter()
        self.routines = 0
        self.scalar_depth = 0

    def _transfer(self, unit: str, size: int) -> None:
        self.issues[unit] += math.ceil(size / self._port_bytes)

    def add(self, instruction: Instruction) -> None:
        opcode, callee, operands = instruction.opcode, instruction.callee_name, instruction.operands
        is_vector = _is_vector(instruction)
        if callee.startswith("llvm.annotation"):
            code = natural(operands[0]) or 0
            if unit := _ANNOTATED_UNITS.get(code >> 16 & 0xFFFF):
                self.issues["products"] += code >> 32
                self.issues[unit] += code & 0xFFFF
        elif callee.startswith("llvm.mem"):
            self._transfer("store", natural(operands[2]) or 0)
        elif opcode == "load" and is_vector:
            self._transfer("vector load", host_bits(instruction.type) // 8)
        elif opcode == "store" and is_vector:
            self._transfer("store", host_bits(operands[0].type) // 8)
        elif not is_vector and not _is_assembly(instruction):
            self._add_scalar(instruction)

    def _add_scalar(self, instruction: Instruction) -> None:
        opcode = instruction.opcode
        latency = 0
        if opcode in _ROUTINES and (natural(instruction.operands[-1]) or 0).bit_count() != 1:
            self.routines += _ROUTINES[opcode]
        elif opcode not in _FREE and (instruction.name or opcode == "store"):
            self.issues[opcode if opcode in ("load", "store") else "alu"] += 1
            latency = _SCALAR_LATENCY.get(opcode, 1)
        inputs = () if opcode == "phi" else _inputs(instruction)
        done = max((self._ready.get(name, 0) for name in inputs), default=0) + latency
        self._ready[instruction.name] = done
        self.scalar_depth = max(self.scalar_depth, done)

    @property
    def has_vectors(self) -> bool:
        return any(self.issues[unit] for unit in _VECTOR_LATENCY)

    def busiest_unit(self, is_loop: bool) -> int:
        issues = self.issues
        return self.routines + max(
            math.ceil((issues["load"] + issues["vector load"]) / _LOAD_PORTS),
            issues["alu"] - _LOOP_CONTROL * is_loop,
            *(issues[unit] for unit in ("store", *_ANNOTATED_UNITS.values())),
        )

    def cost(self, cycles: int) -> Cost:
        loads = math.ceil((self.issues["load"] + self.issues["vector load"]) / _LOAD_PORTS)
        return Cost(
            cycles, self.issues["multiplier"], loads, self.issues["store"], self.issues["products"]
        )

    def alone(self, is_loop: bool) -> int:
        """The cycles that it takes if nothing overlaps with it."""
        depth = sum(latency for unit, latency in _VECTOR_LATENCY.items() if self.issues[unit])
        return max(self.busiest_unit(is_loop) + depth, self.routines + self.scalar_depth)


def _work(function: Function) -> dict[str, list[Instruction | None]]:
    """Each block's instructions, with None for the scalar ones that only model the core's modes."""
    ours: set[str] = set()
    work: dict[str, list[Instruction | None]] = {}
    for block in function.blocks:
        work[block.label] = []
        for instruction in block.instructions:
            names = [each.name for each in instruction.names()]
            is_ours = instruction.opcode in ("load", "store") and any("tw_" in n for n in names)
            is_ours |= not ours.isdisjoint(_inputs(instruction)) and not _is_vector(instruction)
            if instruction.name and (is_ours or "tw_" in instruction.name):
                ours.add(instruction.name)
            is_rare = any(_RARE_SHIFT in name for name in (*names, *instruction.labels))
            work[block.label].append(None if is_ours or is_rare else instruction)
    return work


def _sources(function: Function) -> dict[str, list[Block]]:
    """The blocks that branch to each."""
    sources: dict[str, list[Block]] = defaultdict(list)
    for block in function.blocks:
        for target in block.terminator.targets:
            sources[target].append(block)
    return sources


def _innermost_loops(function: Function, sources: dict[str, list[Block]]) -> Iterator[list[Block]]:
    """The blocks of each loop that holds no other, with the one that branches back last."""
    latches = [block for block in function.blocks if "llvm.loop" in block.terminator.attachments]
    # From the loop's exit instead of its header, the search would run on to the entry.
    outside = {*latches, function.blocks[0]}
    for latch in (latch for latch in latches if latch is not function.blocks[0]):
        for header in latch.terminator.targets:
            members: dict[str, Block] = {}
            pending = [latch]
            while pending and (pending[-1] is latch or pending[-1] not in outside):
                block = pending.pop()
                if block.label not in members:
                    members[block.label] = block
                    pending += sources[block.label] if block.label != header else []
            if not pending:
                yield list(members.values())[::-1]


def _overlaps(loop: list[Block], run: _Run, metadata: Metadata) -> bool:
    """A compiler overlaps the iterations of a loop if it knows that there will be enough."""
    branch = loop[-1].terminator
    hints = metadata[branch.attachments["llvm.loop"]].references
    if any(metadata[hint].tag.startswith("tw.promise.interleave") for hint in hints):
        return True
    is_counted = any(
        test.opcode == "icmp"
        and test.result in branch.operands
        and isinstance(test.operands[1], Int)
        for test in loop[-1].instructions
    )
    # A scalar loop that stores may alias its own loads, which keeps its iterations apart.
    return is_counted and (run.has_vectors or (len(loop) == 1 and not run.issues["store"]))


def _is_call(instruction: Instruction | None) -> bool:
    if not isinstance(instruction, Call) or _is_assembly(instruction):
        return False
    return not instruction.callee_name.startswith("llvm.")


def _block_costs(work: list[Instruction | None], label: str, arch: str) -> list[Cost]:
    run, costs = _Run(_PORT_BYTES[arch]), [Cost()] * len(work)
    for index, instruction in enumerate(work):
        if instruction and _is_call(instruction):
            is_instruction = instruction.callee_name.startswith("tw_")
            costs[index] = run.cost(run.alone(False) + (1 if is_instruction else _CALL))
            run = _Run(_PORT_BYTES[arch])
        elif instruction:
            run.add(instruction)
    targets = work[-1].targets if work[-1] else []
    costs[-1] = run.cost(run.alone(label in targets) + (_BRANCH if len(targets) > 1 else 0))
    return costs


def estimate(function: Function, metadata: Metadata, arch: str) -> list[list[Cost]]:
    """For each instruction, the cycles that have passed since the last call or branch."""
    work, sources = _work(function), _sources(function)
    costs = {label: _block_costs(instructions, label, arch) for label, instructions in work.items()}
    for loop in _innermost_loops(function, sources):
        instructions = [i for block in loop[::-1] for i in work[block.label] if i]
        run = _Run(_PORT_BYTES[arch])
        for instruction in instructions:
            run.add(instruction)
        if any(map(_is_call, instructions)) or not _overlaps(loop, run, metadata):
            continue
        labels = {block.label for block in loop}
        interval = max(1, run.busiest_unit(True))
        for label in labels:
            costs[label][-1] = costs[label][-1]._replace(
                cycles=interval * (label == loop[-1].label)
            )
        for entry in {block.label for label in labels for block in sources[label]} - labels:
            costs[entry][-1] = costs[entry][-1].plus(Cost(max(0, run.alone(True) - interval)))
    return [costs[block.label] for block in function.blocks]
