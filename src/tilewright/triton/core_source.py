"""Writes the C++ that a core runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tilewright.frozen import frozen
from tilewright.triton import lanes, scalars
from tilewright.triton.axes import ENDS, HINTS, VIEWS, Kernel
from tilewright.triton.core_products import Products
from tilewright.triton.core_writer import FEWEST_LANES, Index, Slot, root
from tilewright.triton.layout import FIRST, LINE, SECOND, STORES, WORD, Layout
from tilewright.triton.strips import LANES, Term
from tilewright.triton.ttir import BYTES, Block, Op, Value
from tilewright.triton.unused import unused_ops

ORDERS_BYTES = 64  # `Orders` in runtime/channel.h. Each of the kernel's scalars follows in a field.
FIELD_BYTES = 8


@frozen
class Settings:
    narrow_products: bool
    first_lock: int  # The number by which a core knows lock 0 of its own tile.


class Program(Products):
    """The function `run`, which does the pieces that its orders name, and never returns.

    A piece is one tile of one program.
    """

    def __init__(self, kernel: Kernel, layout: Layout, settings: Settings) -> None:
        super().__init__(kernel, layout, settings.narrow_products)
        self.settings = settings
        self.scalars = [v for v in kernel.body.arguments if not v.is_pointer and v.element in BYTES]
        self._names.update((value, f"scalar{n}") for n, value in enumerate(self.scalars))
        self._unused = unused_ops(kernel)
        self._block(kernel.body)
        size, packet = ORDERS_BYTES + FIELD_BYTES * len(self.scalars), layout.rings[FIRST].packet
        self.orders_bytes = -(-size // packet) * packet
        self._orders_used = -(-size // LINE) * LINE if size < packet else self.orders_bytes
        # A reduction reads two vectors where its tile may have only one.
        self.scratch_bytes = max(self.scratch_bytes + LANES * WORD, self._orders_used)

    def source(self) -> str:
        rings = sorted(self.layout.rings.items())
        parameters = "".join(f"i8 *ring{n}, " for n, _ in rings)
        lines = [f'#include "{name}.h"' for name in ("channel", *sorted(self.libraries))]
        lines.append(f'extern "C" void run({parameters}i8 *scratch, int row) {{')
        for n, ring in rings:
            empty, full = (self.settings.first_lock + 2 * n + side for side in (0, 1))
            take, give = (empty, full) if n == STORES else (full, empty)
            fields = f"ring{n}, {ring.packet}, {ring.size}, {take}, {give}"
            lines.append(f"Channel channel{n}({fields});")
        lines += ["set_rnd(rnd_conv_even);", f"clear(scratch, {self.scratch_bytes});", "for (;;) {"]
        lines += [*self._read_orders(), *self._place(), *self._lines, "}"]
        if STORES in self.layout.rings:
            lines.append(f"if (signs_off) channel{STORES}.send(scratch, {WORD});")
        return "\n".join([*lines, "}}\n"])

    def _read_orders(self) -> list[str]:
        lines = [
            f"channel{FIRST}.receive(scratch, {self._orders_used}, false);",
            "const Orders &orders = *(Orders *)scratch;",
            "const int turns = orders.turns, first = orders.first[row], step = orders.step[row];",
            "const unsigned dealt = orders.dealt, signs_off = orders.signs_off;",
            *(f"const int programs{n} = orders.programs[{n}];" for n in range(3)),
            f"channel{FIRST}.listen(orders.rows, row);",
        ]
        if SECOND in self.layout.rings:
            line = "orders.columns ?: orders.rows, orders.columns ? orders.column : row"
            lines.append(f"channel{SECOND}.listen({line});")
        for n, value in enumerate(self.scalars):
            kind, at = scalars.register_type(value.element), ORDERS_BYTES + n * FIELD_BYTES
            lines.append(f"const {kind} {self._names[value]} = *({kind} *)(scratch + {at});")
        return lines

    def _place(self) -> list[str]:
        """Where a turn's piece lies in its program, and the program in the grid."""
        lines, step = ["LOOP(turn, turns, 1) {", "const unsigned piece = first + turn * step;"], 1
        for axis in reversed(self.cuts):
            count = axis.size // self.tiling[axis]
            lines.append(f"int at{axis.number} = piece / {step} % {count} * {self.tiling[axis]};")
            step *= count
        return [
            *lines,
            f"int program0 = piece / {step} % programs0;",
            f"int program1 = piece / {step} / programs0 % programs1;",
            f"int program2 = piece / {step} / programs0 / programs1;",
        ]

    def _block(
        self, block: Block, outlives: Sequence[Value] = (), owned: Sequence[Value] = ()
    ) -> None:
        """The slots of `owned` arguments may be overwritten after their last use."""
        block = Block(ops=[op for op in block.ops if op not in self._unused])
        self._fused |= lanes.fused_ops(block, self.kernel.formulas, outlives)
        ops = [op for op in block.ops if op not in self._fused]
        last_use = dict.fromkeys(owned, block.ops[-1]) if owned else {}
        last_use.update((result, op) for op in ops for result in op.results)
        for op in ops:
            used = [value for inner in op.walk() for value in inner.operands]
            used += self._inputs(op.result) if op.name in scalars.ELEMENTWISE else []
            last_use.update((value, op) for value in map(root, used) if value in last_use)
        for op in ops:
            self._op = op
            if op.name in ENDS:
                return
            dying = [v for v, user in last_use.items() if user is op and v not in outlives]
            self._statement(op, dying)
            for value in dying:
                if value in self._slots:
                    self._taken.remove(self._slots.pop(value))

    def _statement(self, op: Op, dying: list[Value]) -> None:
        special: dict[str, Callable[[Op], None]] = {
            "tt.load": self._load,
            "tt.store": self._store,
            "tt.reduce": self._reduce,
            "tt.dot": partial(self._dot, dying=dying),
            "scf.for": self._for,
            "scf.if": self._if,
            "scf.while": self._while,
            "sweep": self._sweep,
            "tt.scan": partial(self._scan, dying=dying),
            "tt.join": self._join,
            "tt.split": self._split,
            "tt.gather": self._gather,
            "tt.histogram": self._histogram,
            "tt.unsplat": self._unsplat,
        }
        if op.name in special:
            special[op.name](op)
        elif op.name in (*HINTS, *VIEWS) or op in self.kernel.formulas:
            return
        elif not op.result.is_pointer:
            self._elementwise(op, dying)

    def _elementwise(self, op: Op, dying: list[Value]) -> None:
        result = op.result
        if not result.shape:
            self._declare(result, self._apply(op, (), [*map(self._element, op.operands)]))
            return
        inputs = self._inputs(result)
        alike = [value for value in inputs if BYTES[value.element] == BYTES[result.element]]
        spent = next((value for value in alike if self._is_spent(value, inputs, dying)), None)
        slot = replace(self._slots[spent], element=result.element) if spent else None
        self._slots[result] = self._fill(slot or self._room_for(result), result)
        if spent and slot:
            self._taken[self._taken.index(self._slots.pop(spent))] = slot

    def _reduce(self, op: Op) -> None:
        """Folds the upper half onto the lower until one is left, which keeps sums accurate."""
        shape = self.kernel.tile(op.operands[0], self.tiling)
        is_long = shape[op.number("axis")] > 1 and math.prod(shape) >= 2 * FEWEST_LANES
        results = [self._room_for(result) for result in op.results]
        with self._scope(""):
            if is_long and lanes.can_reduce(op):
                self._reduce_lanes(op, shape, results)
            else:
                self._reduce_elements(op, [*shape], results)
        for result, slot in zip(op.results, results, strict=True):
            self._keep(result, slot)

    def _reduce_lanes(self, op: Op, shape: Sequence[int], results: list[Slot]) -> None:
        axis, body, count = op.number("axis"), op.regions[0], math.prod(shape) // 2
        first, last = math.prod(shape[axis:]) // 2, math.prod(shape[axis + 1 :])
        sources = [self._slots.get(v) or self._fill(self._room_for(v), v) for v in op.operands]
        folded = [self._allocate(value.element, (count,)) for value in op.operands]
        if lanes.is_float_sum(body):
            self.libraries.add("lanes")
            self._emit(f"sum_runs({folded[0]}, {sources[0]}, {first}, {last}, {count});")
        else:
            homes = [f"run == {first} ? {a} : {b}" for a, b in zip(sources, folded, strict=True)]
            steps = f"int run = {first}, count = {count}; run >= {last}; run /= 2, count /= 2"
            with self._scope(f"ROLLED for ({steps})"):
                self._emit_vectors(self._folding(body, homes, folded), count, count="count")
        for result, slot in zip(results, folded, strict=True):
            self._emit(f"copy({result}, {slot}, {result.size});")

    def _folding(self, body: Block, homes: Sequence[str], into: Sequence[Slot]) -> list[Term]:
        """The stores of one step of a reduction in vectors."""
        halves = [f"half_of({home}, at, run, {side}, count)" for side in (0, 1) for home in homes]
        terms = dict(zip(body.arguments, map(Term, halves), strict=True))

        def read(value: Value) -> Term:
            return terms.get(value) or self._splat(value)

        for inner in body.ops[:-1]:
            operands = [*map(read, inner.operands)]
            terms[inner.result] = lanes.term(inner, operands, self._narrow_products, count=LANES)
        return [
            lanes.stored(slot.element, slot.address([("at", "at")]), read(value))
            for slot, value in zip(into, body.ops[-1].operands, strict=True)
        ]

    def _reduce_elements(self, op: Op, shape: list[int], results: list[Slot]) -> None:
        axis = op.number("axis")
        along = self.kernel.of(op.operands[0])[axis]
        start = f"at{along.number}" if shape[axis] < along.size else "0"
        half = shape[axis] // 2
        shape[axis] = max(half, 1)
        halves = [self._allocate(value.element, shape) for value in op.operands]

        def original(index: Index) -> list[str]:
            return [self._element(value, index) for value in op.operands]

        def folded(index: Index) -> list[str]:
            return [slot.read(index) for slot in halves]

        if half:
            self._fold(op, shape, original, halves)
        if half > 1:
            with self._scope(f"ROLLED for (int run = {half // 2}; run; run /= 2)"):
                self._fold(op, [*shape[:axis], "run", *shape[axis + 1 :]], folded, halves)
        read = folded if half else original
        for n, slot in enumerate(results):
            head, index = self._loops(op.results[n], slot.shape)
            source = [*index[:axis], ("0", start), *index[axis:]]
            self._emit(head + slot.write(index, read(source)[n]))

    def _fold(
        self,
        op: Op,
        shape: Sequence[int | str],
        read: Callable[[Index], list[str]],
        into: list[Slot],
    ) -> None:
        axis = op.number("axis")
        head, lower = self._loops(op.operands[0], shape)
        upper = list(lower)
        upper[axis] = f"(x{axis} + {shape[axis]})", f"({lower[axis][1]} + {shape[axis]})"
        with self._scope(head):
            self._combine(op, read(lower) + read(upper), into, lower)

    def _combine(self, op: Op, arguments: list[str], into: list[Slot], index: Index) -> None:
        """Applies the function of a reduction or a scan once."""
        body = op.regions[0]
        for argument, text in zip(body.arguments, arguments, strict=True):
            self._declare(argument, text)
        self._block(body)
        for slot, value in zip(into, body.ops[-1].operands, strict=True):
            self._emit(slot.write(index, self._element(value)))

    def _sweep(self, op: Op) -> None:
        *ops, user = op.regions[0].ops
        totals = [self._room_for(result) for result in op.results]
        with self._scope(self._tile_loop(op)):
            self._block(Block(ops=ops), [root(value) for value in user.operands])
            self._op = user
            self._statement(user, [])
            if totals:
                head, index = self._loops(op.result, totals[0].shape)
                parts = [self._element(result, index) for result in op.results]
                with self._scope(f"if (at{self.kernel.swept[op].number} == 0) {head}"):
                    for total, part in zip(totals, parts, strict=True):
                        self._emit(total.write(index, part))
                with self._scope(f"else {head}"):
                    self._combine(user, [t.read(index) for t in totals] + parts, totals, index)
        for result, total in zip(op.results, totals, strict=True):
            self._keep(result, total)

    def _scan(self, op: Op, dying: list[Value]) -> None:
        """Joins runs of doubling length, so that a sum is rounded few times, as on a GPU."""
        axis, slots = op.number("axis"), [self._own_copy(v, op, dying) for v in op.operands]
        size = slots[0].shape[axis]
        loops, index = self._loops(op.result, slots[0].shape)
        head = f"for (int run = 1; run < {size}; run *= 2) {loops}if (x{axis} & run)"
        places = [f"((x{axis} & -run) - 1)", f"x{axis}"]
        if op.properties["reverse"] == "true":
            places = [f"({size - 1} - {place})" for place in places]
        before, here = ([*index[:axis], (place, place), *index[axis + 1 :]] for place in places)
        with self._scope(head):
            self._combine(op, [s.read(at) for at in (before, here) for s in slots], slots, here)
        self._slots.update(zip(op.results, slots, strict=True))

    def _define(self, value: Value, text: Callable[[Index], str]) -> None:
        self._keep(value, self._fill(self._room_for(value), value, text))

    def _join(self, op: Op) -> None:
        def either(index: Index) -> str:
            first, second = (self._element(value, index[:-1]) for value in op.operands)
            return f"({index[-1][0]} ? {second} : {first})"

        self._define(op.result, either)

    def _split(self, op: Op) -> None:
        self._define(op.results[0], lambda i: self._element(op.operands[0], [*i, ("0", "0")]))
        self._define(op.results[1], lambda i: self._element(op.operands[0], [*i, ("1", "1")]))

    def _unsplat(self, op: Op) -> None:
        (block,) = op.operands
        self._declare(op.result, self._element(block, [("0", "0")] * len(block.shape)))

    def _gather(self, op: Op) -> None:
        axis, (source, places) = op.number("axis"), op.operands

        def chosen(index: Index) -> str:
            place = f"int({self._element(places, index)} & {source.shape[axis] - 1})"
            return self._element(source, [*index[:axis], (place, place), *index[axis + 1 :]])

        self._define(op.result, chosen)

    def _histogram(self, op: Op) -> None:
        self._define(op.result, lambda index: "0")
        counts, at = self._slots[op.result], [("bin", "bin")]
        head, index = self._loops(op.operands[0], op.operands[0].shape)
        value, *mask = (self._element(operand, index) for operand in op.operands)
        counted = " && ".join([f"bin < {counts.shape[0]}", *mask])
        with self._scope(f"{head}if (auto bin = bits({value}); {counted})"):
            self._emit(counts.write(at, f"{counts.read(at)} + 1"))

    def _assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """All at once: a source that may read one of the targets is copied aside first."""
        starts = {self._slots[target].start for target in targets if target in self._slots}
        pairs = [
            (target, source)
            for target, source in zip(targets, sources, strict=True)
            if not target.is_pointer
            and not (target.shape and self._slots[target] == self._slots.get(source))
        ]
        with self._scope(""):
            copies = {
                source: self._fill(self._room_for(source), source)
                for _, source in pairs
                if self._lies_in(root(source), starts, targets)
            }
            for target, source in sorted(pairs, key=lambda pair: not pair[0].shape):
                if not target.shape:
                    text = copies[source].read(()) if source in copies else self._element(source)
                    self._emit(f"{self._names[target]} = {text};")
                elif source in copies:
                    self._emit(
                        f"copy({self._slots[target]}, {copies[source]}, {copies[source].size});"
                    )
                else:
                    self._fill(self._slots[target], source)

    def _lies_in(self, value: Value, starts: set[int], targets: Sequence[Value]) -> bool:
        if value.shape:
            return value in self._slots and self._slots[value].start in starts
        return self._names[value] in (self._names.get(target) for target in targets)

    def _declare_results(self, op: Op, arguments: Sequence[Value]) -> None:
        """A loop's results share their homes with its body's arguments."""
        for argument, result in zip(arguments, op.results, strict=True):
            if not result.is_pointer:
                self._declare(argument)
                if result.shape:
                    self._slots[result] = self._slots[argument]
                else:
                    self._names[result] = self._names[argument]

    def _while(self, op: Op) -> None:
        before, after = op.regions
        condition, *passed = before.ops[-1].operands
        self._declare_results(op, after.arguments)
        with self._scope(""):
            for argument in before.arguments:
                if not argument.is_pointer:
                    self._declare(argument)
            self._assign(before.arguments, op.operands)
            with self._scope("for (;;)"):
                self._block(before)
                self._assign(after.arguments, passed)
                self._emit(f"if (!{self._element(condition)}) break;")
                self._block(after)
                self._assign(before.arguments, after.ops[-1].operands)

    def _for(self, op: Op) -> None:
        body = op.regions[0]
        counter, *carried = body.arguments
        self._declare_results(op, carried)
        self._assign(carried, op.operands[3:])
        start, stop, step = map(self._element, op.operands[:3])
        n = f"n{len(self._lines)}"
        with self._scope(f"ROLLED for (i64 {n} = {start}; {n} < {stop}; {n} += {step})"):
            self._declare(counter, n)
            # The body computes in the variables' slots where it can, but never frees them.
            owned = [value for value in carried if value in self._slots]
            self._taken += [self._slots[value] for value in owned]
            self._block(body, owned=owned)
            self._assign(op.results, body.ops[-1].operands)

    def _if(self, op: Op) -> None:
        for result in op.results:
            if not result.is_pointer:
                self._declare(result)
        heads = (f"if ({self._element(op.operands[0])})", "else")
        for head, body in zip(heads, op.regions, strict=True):
            if body.ops:
                with self._scope(head):
                    self._block(body)
                    self._assign(op.results, body.ops[-1].operands)
