"""Makes loops count their iterations against `min_iteration_count` and its kin.

The kernel prelude spells those pragmas as stock loop hints, which reach the unoptimised IR as
metadata. The counting goes in there, before the optimiser can unroll or remove the loop.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from tilewright import llvmir
from tilewright.llvmir import Builder, Function, Instruction, Int, Metadata, Module, Value
from tilewright.llvmir.types import I32

PRAGMA = re.compile(r"iteration_count\s*\(", re.I)

_LEAST, _MOST = "llvm.loop.interleave.count", "llvm.loop.vectorize.width"
# Left in place, the hints would make the optimiser vectorise.
_RETIRED = {
    _LEAST: "tw.promise.interleave.count",
    _MOST: "tw.promise.vectorize.width",
    "llvm.loop.vectorize.enable": "tw.promise",
}
# Clang's labels for the block after a loop.
_EXIT = re.compile(r"(for\.cond\.cleanup|(for|while|do)\.end)\d*")
# The prelude adds this to each count, since the stock hints refuse 0 and give 1 a meaning.
_BIAS = 2
_NO_MAXIMUM = 2**31 - 1

_CHECK = """
declare void @tw_broken_promise(i32, i32, i32) nomerge cold
define internal void @tw.promise(ptr %counter, i32 %least, i32 %most) alwaysinline {
entry:
  %count = load i32, ptr %counter
  %few = icmp slt i32 %count, %least
  %many = icmp sgt i32 %count, %most
  %broken = or i1 %few, %many
  br i1 %broken, label %report, label %done
report:
  call void @tw_broken_promise(i32 %count, i32 %least, i32 %most)
  br label %done
done:
  ret void
}
"""


def _promise(metadata: Metadata, loop: int) -> tuple[int, int, int | None] | None:
    """The least and most iterations promised, and the node of the loop's own line."""
    members = metadata[loop].references[1:]
    hints = {
        node.tag: count.value
        for node in (metadata[member] for member in members)
        if node.tag in (_LEAST, _MOST) and isinstance(count := node.items[1], Int)
    }
    if not hints:
        return None
    least, most = hints.get(_LEAST, _BIAS) - _BIAS, hints.get(_MOST, _NO_MAXIMUM + _BIAS) - _BIAS
    return least, most, next((n for n in members if metadata[n].kind == "DILocation"), None)


def _exit(branches: Iterable[Instruction]) -> str | None:
    """Where the first of these that can leave a loop goes then."""
    tests = (each for each in branches if each.opcode == "br" and each.operands)
    return next(filter(_EXIT.fullmatch, (t for each in tests for t in each.targets[::-1])), None)


def _count_loops(function: Function, latches: list[Instruction], metadata: Metadata) -> None:
    blocks, b = function.blocks, Builder("tw_trips.")
    positions = {block.label: index for index, block in enumerate(blocks)}
    ends = [block.terminator for block in blocks]
    before: dict[Instruction, list[Instruction]] = defaultdict(list)
    counters: dict[int, Value] = {}
    for latch in latches:
        loop = latch.attachments["llvm.loop"]
        if latch.opcode != "br" or not (promise := _promise(metadata, loop)):
            continue
        header = positions[latch.targets[0]]
        if not (exit_ := _exit([latch] if latch.targets[0].startswith("do.") else ends[header:])):
            continue
        if loop not in counters:
            counters[loop] = b.alloca(I32)
            before[blocks[0].instructions[0]] += b.take()
            b.store(Int(I32, 0), counters[loop])
            before[next(end for end in reversed(ends[:header]) if end.opcode == "br")] += b.take()
            least, most, b.place = promise
            b.call("tw.promise", counters[loop], Int(I32, least), Int(I32, most))
            before[blocks[positions[exit_]].instructions[0]][:0], b.place = b.take(), None
        b.store(b.op("add", b.load(I32, counters[loop]), Int(I32, 1)), counters[loop])
        before[latch] += b.take()
    for block in blocks:
        block.instructions = [new for i in block.instructions for new in (*before.get(i, ()), i)]


def _retire_hints(metadata: Metadata, loops: set[int]) -> None:
    pending, seen = list(loops), set(loops)
    while pending:
        node = metadata[number := pending.pop()]
        if node.tag in _RETIRED:
            metadata[number] = replace(node, items=(_RETIRED[node.tag], *node.items[1:]))
        pending += set(node.references) - seen
        seen.update(node.references)


def count_promised_loops(module: Module) -> None:
    loops: set[int] = set()
    for function in module.functions.values():
        if latches := function.with_attachment("llvm.loop"):
            _count_loops(function, latches, module.metadata)
            loops.update(latch.attachments["llvm.loop"] for latch in latches)
    _retire_hints(module.metadata, loops)
    module.add(*llvmir.parse(_CHECK).symbols())
