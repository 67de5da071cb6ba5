"""Schedules a function block by block, with its jumps and the set-up of its loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tilewright.backends.native import flow
from tilewright.backends.native.code import Block, Function, Op, Operand
from tilewright.backends.native.schedule import modulo, straight
from tilewright.backends.native.schedule.modulo import Pipeline
from tilewright.backends.native.schedule.nodes import Row
from tilewright.isa import CoreTarget, Symbol

LONGEST_BUNDLE = 16
# Dependences among accesses cost the square of a stretch's length.
_LONGEST_STRETCH = 300
_WORTH_A_PROLOGUE = 7 / 8


@dataclass
class Listing:
    """The rows of a function. `labels` and `aligned` hold the numbers of rows."""

    rows: list[Row] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    aligned: set[int] = field(default_factory=set)
    loop_ends: list[int] = field(default_factory=list)
    # The body of each hardware loop, the op that enters it, and its schedule.
    loops: list[tuple[Block, Op, Pipeline]] = field(default_factory=list)
    # The ops and the rows of each stretch that shares no cycle with a loop.
    stretches: list[tuple[list[Op], list[Row]]] = field(default_factory=list)


def _tidy(function: Function) -> None:
    """Jumps past empty blocks, and joins a block to the only one that leads to it."""
    for block in function.blocks:
        block.ops = [op for op in block.ops if op.code != "undefine"]
    for block in function.blocks:
        for index, target in enumerate(block.targets if block.ops[-1].code != "enter" else ()):
            passed = {block}
            while [op.code for op in target.ops] == ["jump"] and target not in passed:
                passed.add(target)
                target = block.targets[index] = target.targets[0]
    reached = flow.reached(function.blocks[0])
    function.blocks = [block for block in function.blocks if block in reached]
    flow.join_blocks(function)


def _lay_out(function: Function) -> None:
    """Orders the blocks so that most ways on need no jump, and each loop is in one piece."""
    depths = flow.loop_depths(function)
    position = {block: index for index, block in enumerate(function.blocks)}

    def last_first(block: Block) -> list[Block]:
        return sorted(block.targets, key=lambda target: (depths[target], -position[target]))

    function.blocks = flow.postorder(function.blocks[:1], last_first)[::-1]


class _Scheduler:
    def __init__(self, function: Function, core: CoreTarget, compact: bool) -> None:
        self._function, self._core, self._compact = function, core, compact
        self._forms, self._listing = core.patterns, Listing()
        self._names: dict[object, Symbol] = {}
        self._short_loops: list[tuple[Op, Block]] = []
        self._before = flow.predecessors(function)
        # A loop whose epilogue the next rows begin with.
        self._ending: Pipeline | None = None

    def run(self) -> Listing:
        blocks = [block for block in self._function.blocks if block.ops[-1].code != "repeat"]
        starts: dict[Block, int] = {}
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            starts[block] = len(self._listing.rows)
            self._block(block, following)
        for enter, body in self._short_loops:
            self._mark(enter)
            self._loop([], enter, body, Pipeline(self._flat(body)))
            self._go_on([], body.targets[1], None, enter)
        for block, start in starts.items():
            if block in self._names:
                self._mark(block, start)
        return self._listing

    def _name(self, place: object) -> Symbol:
        return self._names.setdefault(place, Symbol(f".L{self._function.name}.{len(self._names)}"))

    def _mark(self, place: object, row: int | None = None) -> None:
        row = len(self._listing.rows) if row is None else row
        self._listing.labels[self._name(place).name] = row
        self._listing.aligned.add(row)

    def _rows(
        self,
        ops: Sequence[Op],
        jump: Op | None = None,
        leads: Mapping[Op, int] = {},
        into: Pipeline | None = None,
    ) -> list[Row]:
        rows: list[Row] = []
        after, self._ending = self._ending, None
        while len(ops) > _LONGEST_STRETCH + _LONGEST_STRETCH // 4:
            rows += straight.schedule(self._core, ops[:_LONGEST_STRETCH], after=after)
            ops, after = ops[_LONGEST_STRETCH:], None
        last = straight.schedule(self._core, ops, jump, leads, after, into)
        if not (after or into):
            self._listing.stretches.append(([*ops, jump] if jump else [*ops], last))
        return rows + last

    def _end(self, ops: Sequence[Op], form: str, args: Sequence[Operand], like: Op) -> None:
        self._listing.rows += self._rows(ops, Op(form, [], list(args), like.location))

    def _return(self, ops: Sequence[Op], leave: Op) -> None:
        callees = [word for word in leave.args if isinstance(word, Symbol)]
        self._end(ops, self._forms.jump if callees else self._forms.return_, callees, leave)

    def _go_on(self, ops: Sequence[Op], target: Block, following: Block | None, like: Op) -> None:
        if target is following:
            self._listing.rows += self._rows(ops)
        elif [op.code for op in target.ops] == ["return"]:
            self._return(ops, target.ops[0])
        else:
            self._end(ops, self._forms.jump, [self._name(target)], like)

    def _block(self, block: Block, following: Block | None) -> None:
        ops: list[Op] = []
        rows = self._listing.rows
        for op in block.ops[:-1]:
            if op.code == "call":
                self._end(
                    ops,
                    self._forms.call_indirect if isinstance(op.args[0], str) else self._forms.call,
                    op.args[:1],
                    op,
                )
                self._listing.aligned.add(len(rows))
            elif op.code == "barrier":
                rows += self._rows(ops)
            ops = [] if op.code in ("call", "barrier") else [*ops, op]
        last = block.ops[-1]
        if last.code == "return":
            self._return(ops, last)
        elif last.code == "stop":
            rows += self._rows(ops) + [[] for _ in range(self._core.errata.cycles_before_halt)]
            rows += self._rows([Op(self._forms.halt, [], [], last.location)])
        elif last.code == "enter":
            (body,) = block.targets
            plan, after = self._pipeline(last, body), body.targets[1]
            self._listing.loops.append((body, last, plan))
            self._loop(ops, last, body, plan)
            is_sole_way = self._before[after] == [body] and (last, body) not in self._short_loops
            if after is not following or not is_sole_way:
                self._go_on([], after, following, last)
        elif last.code == "branch":
            form, (taken, other) = self._forms.jump_unless_zero, block.targets
            if taken is following:
                form, taken, other = self._forms.jump_if_zero, other, taken
            self._end(ops, form, [last.args[0], self._name(taken)], last)
            self._go_on([], other, following, last)
        else:
            self._go_on(ops, block.targets[0], following, last)

    def _flat(self, body: Block) -> list[Row]:
        """One iteration at a time. It drains, so no part-word store is in the last row."""
        return straight.schedule(self._core, body.ops[:-1]) or [[]]

    def _pipeline(self, enter: Op, body: Block) -> Pipeline:
        if body.timetable:
            return modulo.following(self._core, body.ops[:-1], body.timetable)
        flat, ops = self._flat(body), body.ops[:-1]
        most = 1 if self._compact else modulo.most_stages(body, enter)
        found = modulo.pipeline(self._core, ops, len(flat) - 1, most)
        if found and found.stages > 1 and len(found.kernel) > len(flat) * _WORTH_A_PROLOGUE:
            found = modulo.pipeline(self._core, ops, len(flat) - 1, 1)
        return found or Pipeline(flat)

    def _loop(self, ops: list[Op], enter: Op, body: Block, plan: Pipeline) -> None:
        """Sets the loop registers early enough, and leaves too short a count to a plain loop."""
        (spare,), (iterations,), where = enter.results, enter.args, enter.location
        first, last, guard, ahead = object(), object(), None, plan.stages - 1
        if isinstance(iterations, int):
            ops = [*ops, Op("copy", [spare], [iterations - ahead], where)]
            iterations, ahead = spare, 0
        elif plan.stages > body.least_iterations:
            least = Op("copy", [spare], [plan.stages], where)
            ops = [
                *ops,
                least,
                Op(self._forms.operations["ltu"][0], [spare], [iterations, spare], where),
            ]
            guard = Op(self._forms.jump_unless_zero, [], [spare, self._name(enter)], where)
            self._short_loops.append((enter, body))
        setup = [
            Op(
                self._forms.set_loop_count,
                [self._core.registers.loop_count],
                [iterations, -ahead],
                where,
            ),
            Op(self._forms.literal, [self._core.registers.loop_start], [self._name(first)], where),
            Op(self._forms.literal, [self._core.registers.loop_end], [self._name(last)], where),
        ]
        lead = self._core.isa.loop_setup // LONGEST_BUNDLE - plan.interval + 1
        rows = self._listing.rows
        if guard or not body.has_vectors or not plan.issues:
            leads = dict.fromkeys(setup, lead - len(plan.prologue))
            rows += [*self._rows([*ops, *setup], guard, leads), *plan.prologue]
        else:
            rows += self._rows([*ops, *setup], None, dict.fromkeys(setup, lead), into=plan)
        self._mark(first)
        rows += plan.kernel
        self._mark(last, len(rows) - 1)
        self._listing.loop_ends.append(len(rows) - 1)
        self._listing.aligned.add(len(rows))
        self._ending = plan


def schedule_function(function: Function, core: CoreTarget, compact: bool) -> Listing:
    """With `compact`, no loop repeats code in a prologue."""
    _tidy(function)
    _lay_out(function)
    return _Scheduler(function, core, compact).run()
