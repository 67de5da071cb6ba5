"""Lowers one function of an LLVM module: its blocks, phis and branches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tilewright import llvmir
from tilewright.backends.native import flow
from tilewright.backends.native.code import Block, Function, Memory, Operand, Value
from tilewright.backends.native.legalize import calls, integers
from tilewright.backends.native.legalize.counters import short_tests
from tilewright.backends.native.legalize.data import Datum, Lowered, blank
from tilewright.backends.native.legalize.instructions import RULES
from tilewright.backends.native.legalize.limits import refuse, supported
from tilewright.backends.native.legalize.module import Module
from tilewright.backends.native.legalize.promises import needless_guards, promised_iterations
from tilewright.backends.native.legalize.state import PLAIN, Lowering, bank_of
from tilewright.backends.native.legalize.vectorisation import INDEPENDENT
from tilewright.backends.native.legalize.vectors import instructions as vectors
from tilewright.backends.native.legalize.vectors.banks import accumulators
from tilewright.backends.native.legalize.vectors.values import NARROWING, Wide, is_wide, piece_count
from tilewright.backends.native.words import Builder
from tilewright.diagnostics import DesignError
from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK
from tilewright.llvmir.types import (
    I1,
    VOID,
)

_SCOPE_DECLARATION = "llvm.experimental.noalias.scope.decl"
_MOST_CASES_IN_A_ROW = 4


class _Translator:
    def __init__(self, module: Module, name: str, source: llvmir.Function, compact: bool) -> None:
        self._module = module
        self._source = source
        self._s = Lowering(module.core, Function(name), compact)
        self._short_tests = short_tests(source)
        self._blocks = {block.label: Block() for block in source.blocks}
        # The blocks that each of LLVM's became.
        self._parts: dict[str, list[Block]] = {}
        self._phis: list[tuple[Block, list[Value], llvmir.Instruction]] = []
        self._s.definitions = source.definitions()
        self._sums = accumulators(source, module.core)
        self._guards = needless_guards(module, source)
        for label, least in promised_iterations(module, source).items():
            self._blocks[label].least_iterations = least

    def run(self) -> Function:
        s, by_label = self._s, {block.label: block for block in self._source.blocks}
        first = self._source.blocks[0].label
        order = flow.postorder([first], lambda label: by_label[label].terminator.targets)
        for label in reversed(order):
            self._parts[label] = [self._blocks[label]]
            s.begin(Builder(self._blocks[label].ops, self._module.definition(self._source)))
            if label == first:
                self._guarded(None, by_label[label])
            for instruction in by_label[label].instructions:
                self._guarded(instruction, by_label[label])
        self._join_phis()
        reached = flow.reached(self._blocks[first])
        parts = (part for label in by_label for part in self._parts.get(label, ()))
        s.function.blocks = [part for part in parts if part in reached]
        for block in s.function.blocks:
            for sources in block.phis.values():
                for before in sources.keys() - reached:
                    del sources[before]
        flow.remove_dead_code(s.function)
        return s.function

    def _guarded(self, instruction: llvmir.Instruction | None, block: llvmir.Block) -> None:
        """Lowers an instruction, or with none the parameters, and gives a refusal its line."""
        s = self._s
        try:
            if instruction is None:
                calls.define_parameters(s, self._source)
            else:
                s.b.location = self._module.location(instruction.place) or s.b.location
                self._lower(instruction, block)
        except DesignError as error:
            raise DesignError(replace(error.diagnostic, location=s.b.location)) from None

    def _access(self, instruction: llvmir.Instruction, block: llvmir.Block) -> Memory:
        if instruction.callee_name == _SCOPE_DECLARATION:
            (node,) = instruction.operands
            assert isinstance(node, llvmir.MetadataValue) and isinstance(node.content, int)
            self._blocks[block.label].scopes |= self._module.members(node.content)
        if INDEPENDENT in instruction.attachments:
            return replace(PLAIN, own_iteration=self._blocks[block.label])
        if not instruction.attachments.keys() & {"alias.scope", "noalias"}:
            return PLAIN
        scopes, noalias = (
            self._module.members(instruction.attachments.get(kind))
            for kind in ("alias.scope", "noalias")
        )
        return replace(PLAIN, scopes=scopes, noalias=noalias)

    def _lower(self, instruction: llvmir.Instruction, block: llvmir.Block) -> None:
        s, opcode, parts = self._s, instruction.opcode, self._parts[block.label]
        s.access = self._access(instruction, block)
        s.unit.narrowing = instruction.attachments.get(NARROWING)
        supported(instruction.type)
        if instruction in self._short_tests:
            counter, bound = s.operands(instruction)
            low = integers.compare(s.b, instruction.predicate, [counter.word], [bound.word], 32)
            s.locals[instruction.result.name] = Datum(I1, [[low]])
        elif opcode in RULES:
            held = vectors.lower(s, instruction) or RULES[opcode](s, instruction)
            if instruction.name and held is not None:
                s.locals[instruction.name] = held
        elif opcode == "phi":
            s.locals[instruction.result.name] = self._phi(instruction, parts[0])
        elif opcode in ("br", "switch"):
            self._branch(instruction, parts)
        elif opcode == "ret":
            (result,) = [*map(s.lowered, instruction.operands)] or [blank(VOID)]
            calls.leave(s, result, self._source.result_attributes)
        elif opcode == "unreachable":
            error: list[Operand] = [s.core.error_event]
            if not (s.b.ops and s.b.ops[-1].code == "event" and s.b.ops[-1].args == error):
                s.b.emit("event", error, effect=True)
            s.b.emit("stop", effect=True)
        else:
            refuse(f"LLVM's instruction '{opcode}'")

    def _phi(self, phi: llvmir.Instruction, block: Block) -> Lowered:
        type_, unit = phi.type, self._s.unit
        if is_wide(type_):
            bank = ACCUMULATOR_BANK if phi.result in self._sums else VECTOR_BANK
            count = piece_count(type_.bits)
            leaves = [Value(bank) for _ in range(0, count, unit.pieces_per_leaf(bank))]
            self._phis.append((block, leaves, phi))
            return Wide(type_, unit.pieces(leaves)[:count])
        lanes = [
            [Value(bank_of(lane), bits=1 if lane.bits == 1 else 32) for _ in range(lane.words)]
            for lane in type_.lanes
        ]
        self._phis.append((block, [word for lane in lanes for word in lane], phi))
        return Datum(type_, [list(lane) for lane in lanes])

    def _join_phis(self) -> None:
        s = self._s
        for block, words, source in self._phis:
            for value, label in source.incoming:
                if isinstance(value, llvmir.Local) and value.name not in s.locals:
                    continue  # From a block that is never reached.
                s.begin(Builder([], self._module.location(source.place)))
                if is_wide(source.type):
                    given = s.unit.leaves(s.pieces(value), words[0].bank)
                else:
                    given = [word for lane in s.value(value).lanes for word in lane]
                sources = [part for part in self._parts.get(label, ()) if block in part.targets]
                if sources:
                    self._parts[label][0].ops[-1:-1] = s.b.ops
                for word, incoming in zip(words, given, strict=True):
                    block.phis.setdefault(word, {}).update(dict.fromkeys(sources, incoming))

    def _end(self, block: Block, condition: Operand, yes: Block, no: Block) -> None:
        if isinstance(condition, int) or yes is no:
            self._s.b.emit("jump", effect=True)
            block.targets = [yes if condition else no]
        else:
            self._s.b.emit("branch", [condition], effect=True)
            block.targets = [yes, no]

    def _branch(self, branch: llvmir.Instruction, parts: list[Block]) -> None:
        s, targets = self._s, [self._blocks[label] for label in branch.targets]
        if branch in self._guards:
            targets = [self._blocks[self._guards[branch]]]
        if len(targets) == 1:
            return self._end(parts[0], 1, targets[0], targets[0])
        chooser, *numbers = s.operands(branch)
        if branch.opcode == "br":
            return self._end(parts[0], chooser.word, *targets)
        cases = [
            ((integers.as_number(number.lanes[0]) or 0) % (1 << chooser.type.bits), target)
            for number, target in zip(numbers, targets[1:], strict=True)
        ]
        clean = integers.extend(s.b, chooser.lanes[0], chooser.type.bits, sign=False)
        return self._search(clean, sorted(cases, key=lambda case: case[0]), targets[0], parts)

    def _search(
        self,
        chooser: list[Operand],
        cases: Sequence[tuple[int, Block]],
        default: Block,
        parts: list[Block],
    ) -> None:
        """Ends the last of `parts` with a binary search for the case."""
        s, block, bits = self._s, parts[-1], 32 * len(chooser)
        if not cases:
            return self._end(block, 1, default, default)
        middle = len(cases) // 2 if len(cases) > _MOST_CASES_IN_A_ROW else 0
        number, target = cases[middle]
        limit = integers.constant(number, bits)
        test = integers.compare(s.b, "uge" if middle else "eq", chooser, limit, bits)
        if middle:
            rests = {Block(): cases[:middle], (target := Block()): cases[middle:]}
        else:
            rests = {Block(): cases[1:]} if cases[1:] else {}
        self._end(block, test, target, next(iter(rests), default))
        for part, rest in rests.items():
            parts.append(part)
            s.begin(Builder(part.ops, s.b.location))
            self._search(chooser, rest, default, parts)
        return None


def lower_function(module: Module, name: str, source: llvmir.Function, compact: bool) -> Function:
    return _Translator(module, name, source, compact).run()
