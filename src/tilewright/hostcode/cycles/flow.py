"""The shape that a function would have on a core, without the branches that only the host needs."""

from __future__ import annotations

from collections import defaultdict

from tilewright.llvmir import Block, Call, Function, InlineAssembly, Instruction, Local

# These stand for a mode of the core, or report what the host alone checks.
_MODES = ("tw_rounding", "tw_saturation")
_RARE_CALLS = ("shift_far", "lanes_rarely", "tw_broken_promise", "tw_unmodelled")
# Addresses and constants are known to a core's linker, and the rest are the lane library's.
_NO_CALLS = ("llvm.", "tw_address", "tw_constant", "tw_pointer", "tw_multiply", "tw_watch")
# What builtins/vectors.hpp keeps apart on the host. It tests a configuration that a core is given.
_ONE_COPY = "tilewright8one_copy"


def is_rare_call(instruction: Instruction) -> bool:
    return any(name in instruction.callee_name for name in _RARE_CALLS)


def is_call(instruction: Instruction) -> bool:
    if not isinstance(instruction, Call) or isinstance(instruction.callee, InlineAssembly):
        return False
    return not (instruction.callee_name.startswith(_NO_CALLS) or is_rare_call(instruction))


def reads_mode(instruction: Instruction) -> bool:
    return instruction.opcode == "load" and any(n.name in _MODES for n in instruction.names())


def _reverse_postorder(function: Function) -> list[Block]:
    by_label = {block.label: block for block in function.blocks}
    entry = function.blocks[0]
    order, seen, path = [], {entry}, [(entry, list(entry.terminator.targets))]
    while path:
        targets = path[-1][1]
        if not targets:
            order.append(path.pop()[0])
        elif (target := by_label[targets.pop()]) not in seen:
            seen.add(target)
            path.append((target, list(target.terminator.targets)))
    return order[::-1]


class Flow:
    """A block that `runs_on` has no branch of the core's at its end, and nothing else enters
    the blocks after it. So a stretch of code goes on through them."""

    def __init__(self, function: Function) -> None:
        self.order = _reverse_postorder(function)
        self.position = {block: number for number, block in enumerate(self.order)}
        by_label = {block.label: block for block in self.order}
        self.targets = {b: [by_label[t] for t in b.terminator.targets] for b in self.order}
        self.sources: dict[Block, list[Block]] = defaultdict(list)
        for block in self.order:
            for target in self.targets[block]:
                self.sources[target].append(block)
        self.rare = {b for b in self.order if any(map(is_rare_call, b.instructions))}
        self._is_one_operation = _ONE_COPY in function.name
        self._from_modes = self._find_mode_values()
        self.runs_on = {b for b in self.order if self.targets[b] and not self.branches(b)}
        while stopped := [b for b in self.runs_on if not all(map(self.goes_on, self.targets[b]))]:
            self.runs_on.difference_update(stopped)

    def _find_mode_values(self) -> set[str]:
        found: set[str] = set()
        for each in (each for block in self.order for each in block.instructions):
            if each.name and not each.type.is_vector:
                inputs = (operand.name for operand in each.operands if isinstance(operand, Local))
                if reads_mode(each) or (each.opcode != "call" and not found.isdisjoint(inputs)):
                    found.add(each.name)
        return found

    def branches(self, block: Block) -> bool:
        """Whether the core's code would choose a way here."""
        targets = self.targets[block]
        if len(targets) < 2 or not self.rare.isdisjoint(targets):
            return False
        test = block.terminator.operands[0]
        is_ours = self._is_one_operation or (
            isinstance(test, Local) and test.name in self._from_modes
        )
        return not is_ours or any(self.is_back_edge(block, target) for target in targets)

    def is_back_edge(self, source: Block, target: Block) -> bool:
        return self.position[target] <= self.position[source]

    def goes_on(self, block: Block) -> bool:
        """Whether a stretch that began in an earlier block goes on in this one."""
        sources = self.sources[block]
        return bool(sources) and all(
            each in self.runs_on and not self.is_back_edge(each, block) for each in sources
        )

    def usual_source(self, block: Block) -> Block:
        return min(self.sources[block], key=lambda each: (each in self.rare, -self.position[each]))

    def way_to(self, block: Block) -> list[Block]:
        """The usual blocks of a stretch, up to this one."""
        way = [block]
        while self.goes_on(way[-1]):
            way.append(self.usual_source(way[-1]))
        return way[::-1]

    def simple_loops(self) -> list[list[Block]]:
        """Those that are one stretch, with one way round and the only way out at its end."""
        ways = (self.way_to(block) for block in self.order if len(self.targets[block]) == 2)
        return [
            way
            for way in ways
            if [s for s in self.sources[way[0]] if self.is_back_edge(s, way[0])] == way[-1:]
        ]
