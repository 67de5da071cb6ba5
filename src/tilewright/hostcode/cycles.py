"""Estimates the cycles that an AIE core would spend on each block of a function.

A core issues one operation a cycle to each of its units, so a run of code takes at least as long
as its busiest unit. It takes the depth of the pipeline longer, unless it is a loop whose
iterations overlap. The host's vector instructions say nothing about the core's, so the AIE API
leaves an annotation for each operation that it stands for.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from tilewright.llvmir import reader
from tilewright.llvmir.reader import Block, Function, Instruction

# The units, as `aie::detail::unit` numbers them, and the cycles until each one's result is ready.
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
        opcode, callee = instruction.opcode, instruction.callee or ""
        is_vector = "<" in instruction.text
        if callee.startswith("llvm.annotation"):
            code = reader.value_in(instruction.arguments[0])
            if code.isdigit() and (unit := _ANNOTATED_UNITS.get(int(code) >> 16)):
                self.issues[unit] += int(code) & 0xFFFF
        elif callee.startswith("llvm.mem"):
            size = reader.value_in(instruction.arguments[2])
            self._transfer("store", int(size) if size.isdigit() else 0)
        elif opcode in ("load", "store") and is_vector:
            bits = reader.type_bits(reader.type_in(instruction.text.partition(">")[0] + ">")) or 0
            self._transfer("vector load" if opcode == "load" else "store", bits // 8)
        elif not is_vector and instruction.callee != reader.INLINE_ASSEMBLY:
            self._add_scalar(instruction)

    def _add_scalar(self, instruction: Instruction) -> None:
        opcode = instruction.opcode
        latency = 0
        by_power_of_two = re.search(r", (\d+)$", instruction.text)
        if opcode in _ROUTINES and not (
            by_power_of_two and int(by_power_of_two[1]).bit_count() == 1
        ):
            self.routines += _ROUTINES[opcode]
        elif opcode not in _FREE and (instruction.result or opcode == "store"):
            self.issues[opcode if opcode in ("load", "store") else "alu"] += 1
            latency = _SCALAR_LATENCY.get(opcode, 1)
        inputs = () if opcode == "phi" else reader.LOCAL.findall(instruction.text)
        done = max((self._ready.get(name, 0) for name in inputs), default=0) + latency
        self._ready[instruction.result] = done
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
            text = instruction.text
            is_ours = "tw_" in text and instruction.opcode in ("load", "store")
            is_ours |= "<" not in text and not ours.isdisjoint(reader.LOCAL.findall(text))
            if instruction.result and (is_ours or "tw_" in instruction.result):
                ours.add(instruction.result)
            work[block.label].append(None if is_ours or _RARE_SHIFT in text else instruction)
    return work


def _innermost_loops(function: Function) -> Iterator[list[Block]]:
    """The blocks of each loop that holds no other, with the one that branches back last."""
    sources: dict[str, list[Block]] = defaultdict(list)
    for block in function.blocks:
        for target in block.instructions[-1].targets:
            sources[target].append(block)
    latches = [block for block in function.blocks if block.instructions[-1].loop is not None]
    for latch in latches:
        for header in latch.instructions[-1].targets:
            members: dict[str, Block] = {}
            pending = [latch]
            while pending:
                block = pending.pop()
                if block.label not in members:
                    members[block.label] = block
                    pending += sources[block.label] if block.label != header else []
            # From the loop's exit instead of its header, the search runs on to the entry.
            is_loop = function.blocks[0].label not in members
            if is_loop and sum(other.label in members for other in latches) == 1:
                yield list(members.values())[::-1]


def _overlaps(loop: list[Block], run: _Run, metadata: dict[int, str]) -> bool:
    """A compiler overlaps the iterations of a loop if it knows that there will be enough."""
    branch = loop[-1].instructions[-1]
    hints = re.findall(r"!(\d+)", metadata[branch.loop or 0])
    if any("tw.promise.interleave" in metadata[int(hint)] for hint in hints):
        return True
    tests = (i.text for i in loop[-1].instructions if f"i1 {i.result}," in branch.text)
    is_counted = any(re.search(r"^icmp .*, -?\d+$", test) for test in tests)
    # A scalar loop that stores may alias its own loads, which keeps its iterations apart.
    return is_counted and (run.has_vectors or (len(loop) == 1 and not run.issues["store"]))


def _is_call(instruction: Instruction | None) -> bool:
    callee = instruction.callee if instruction else None
    return callee is not None and not callee.startswith("llvm.")


def _block_costs(work: list[Instruction | None], label: str, arch: str) -> list[int]:
    run, costs = _Run(_PORT_BYTES[arch]), [0] * len(work)
    for index, instruction in enumerate(work):
        if instruction and _is_call(instruction):
            is_instruction = (instruction.callee or "").startswith("tw_")
            costs[index] = run.alone(False) + (1 if is_instruction else _CALL)
            run = _Run(_PORT_BYTES[arch])
        elif instruction:
            run.add(instruction)
    targets = work[-1].targets if work[-1] else []
    costs[-1] = run.alone(label in targets) + (_BRANCH if len(targets) > 1 else 0)
    return costs


def estimate(function: Function, metadata: dict[int, str], arch: str) -> list[list[int]]:
    """For each instruction, the cycles that have passed since the last call or branch."""
    work = _work(function)
    costs = {label: _block_costs(instructions, label, arch) for label, instructions in work.items()}
    for loop in _innermost_loops(function):
        instructions = [i for block in loop[::-1] for i in work[block.label] if i]
        run = _Run(_PORT_BYTES[arch])
        for instruction in instructions:
            run.add(instruction)
        if any(map(_is_call, instructions)) or not _overlaps(loop, run, metadata):
            continue
        labels = {block.label for block in loop}
        for label in labels:
            costs[label][-1] = 0
        interval = costs[loop[-1].label][-1] = max(1, run.busiest_unit(True))
        for block in function.blocks:
            if block.label not in labels and labels.intersection(block.instructions[-1].targets):
                costs[block.label][-1] += max(0, run.alone(True) - interval)
    return [costs[block.label] for block in function.blocks]
