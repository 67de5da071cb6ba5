"""Writes the C++ that a core runs, and chooses the tiles with which its blocks fit in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilewright.triton import scalars
from tilewright.triton.axes import ENDS, HINTS, VIEWS, Kernel, Tiling
from tilewright.triton.core_writer import Index, Slot, Writer, root
from tilewright.triton.ttir import BYTES, Block, Op, Value

STORES = 2  # The channel of the stores. Loads take turns on channels 0 and 1.
SCRATCH_BYTES = 50 * 1024
_LARGEST_PACKET = 2048
_MULTIPLIER_TYPES = {"bf16": "bfloat16, float", "i8": "int8, int32"}
_MULTIPLIER_SIDE = 8
# At each launch a core first receives these, and then the kernel's scalars, in a field each.
LAUNCH_FIELDS = ("first", "count", "programs0", "programs1", "programs2")
FIELD_BYTES = 8


@dataclass(frozen=True)
class Settings:
    narrow_products: bool
    first_lock: int  # The number by which a core knows lock 0 of its own tile.


class Program(Writer):
    """The function `run`, which does a range of pieces at each launch and never returns.

    A piece is one tile of one program.
    """

    def __init__(self, kernel: Kernel, tiling: Tiling, settings: Settings) -> None:
        super().__init__(kernel, tiling, settings.narrow_products)
        self.settings, self._headers = settings, ["core.h"]
        self.cuts = [a for a in kernel.axes if tiling[a] < a.size and not a.is_swept]
        self.channels = dict.fromkeys(kernel.accesses, STORES)
        loads = [op for op in kernel.accesses if op.name == "tt.load"]
        self.channels.update((op, n % STORES) for n, op in enumerate(loads))
        self.packets: dict[int, int] = {}
        self.scalars = [v for v in kernel.body.arguments if not v.is_pointer and v.element in BYTES]
        self._names.update((value, f"scalar{n}") for n, value in enumerate(self.scalars))
        self._block(kernel.body)
        size = FIELD_BYTES << (len(LAUNCH_FIELDS) + len(self.scalars) - 1).bit_length()
        self.parameter_bytes = max(size, self.packets.setdefault(0, min(size, _LARGEST_PACKET)))
        self.scratch_bytes = max(self.scratch_bytes, self.parameter_bytes)

    def source(self) -> str:
        channels = sorted(self.packets)
        buffers = "".join(f"i8 *buffer{n}, " for n in channels)
        lines = [
            *(Path(__file__).with_name(name).read_text("utf-8") for name in self._headers),
            f'extern "C" void run({buffers}i8 *scratch) {{',
        ]
        for n in channels:
            empty, full = (self.settings.first_lock + 2 * n + side for side in (0, 1))
            take, give = (empty, full) if n == STORES else (full, empty)
            lines.append(f"Channel<{self.packets[n]}, {take}, {give}> channel{n}{{buffer{n}}};")
        lines += ["for (;;) {", f"channel0.receive(scratch, {self.parameter_bytes});"]
        fields = [("i32", name) for name in LAUNCH_FIELDS]
        fields += [(scalars.register_type(v.element), self._names[v]) for v in self.scalars]
        for n, (kind, name) in enumerate(fields):
            lines.append(f"const {kind} {name} = *({kind} *)(scratch + {n * FIELD_BYTES});")
        lines.append("for (int piece = first; piece < first + count; ++piece) {")
        step = 1
        for axis in reversed(self.cuts):
            count = axis.size // self.tiling[axis]
            lines.append(f"int at{axis.number} = piece / {step} % {count} * {self.tiling[axis]};")
            step *= count
        lines += [
            f"int program0 = piece / {step} % programs0;",
            f"int program1 = piece / {step} / programs0 % programs1;",
            f"int program2 = piece / {step} / programs0 / programs1;",
        ]
        return "\n".join([*lines, *self._lines, "}}}\n"])

    def _block(self, block: Block, outlives: Sequence[Value] = ()) -> None:
        last_use = {result: op for op in block.ops for result in op.results}
        for op in block.ops:
            used = (root(value) for inner in op.walk() for value in inner.operands)
            last_use.update((value, op) for value in used if value in last_use)
        for op in block.ops:
            self._op = op
            if op.name in ENDS:
                return
            dying = [v for v, user in last_use.items() if user is op and v not in outlives]
            self._statement(op, dying)
            for value in dying:
                if value in self._slots:
                    self._taken.remove(self._slots.pop(value))

    def _statement(self, op: Op, dying: list[Value]) -> None:
        special = {
            "tt.load": self._load,
            "tt.store": self._store,
            "tt.reduce": self._reduce,
            "tt.dot": self._dot,
            "scf.for": self._for,
            "scf.if": self._if,
            "scf.while": self._while,
            "sweep": self._sweep,
            "tt.scan": self._scan,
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
            self._declare(result, self._compute(op, ()))
            return
        viewed = [root(value) for value in op.operands if value not in self._slots]
        for value in op.operands:
            free = value in dying and value in self._slots and value not in viewed
            if free and value.element == result.element:
                self._fill(self._slots[value], result, lambda i: self._compute(op, i))
                self._slots[result] = self._slots.pop(value)
                return
        self._declare(result)
        self._fill(self._slots[result], result, lambda i: self._compute(op, i))

    def _transfer(self, op: Op, verb: str, slot: Slot) -> None:
        channel = self.channels[op]
        self.packets[channel] = min(slot.size, self.packets.get(channel, _LARGEST_PACKET))
        self._emit(f"channel{channel}.{verb}({slot}, {slot.size});")

    def _keep(self, value: Value, slot: Slot) -> None:
        if value.shape:
            self._slots[value] = slot
        else:
            self._declare(value, slot.read(()))
            self._taken.remove(slot)

    def _load(self, op: Op) -> None:
        slot = self._room_for(op.result)
        self._transfer(op, "receive", slot)

        def masked(index: Index) -> str:
            mask, *other = (self._element(value, index) for value in op.operands[1:])
            return f"({mask} ? {slot.read(index)} : {other[0] if other else 0})"

        if len(op.operands) > 1 and op not in self.kernel.steering.zeroed_loads:
            self._fill(slot, op.result, masked)
        self._keep(op.result, slot)

    def _store(self, op: Op) -> None:
        """Of the pieces that compute the same elements, the first stores them."""
        value = op.operands[1]
        firsts = [
            f"at{axis.number} == 0" for axis in self.cuts if axis not in self.kernel.of(value)
        ]
        with self._scope(f"if ({' && '.join(firsts)})" if firsts else ""):
            slot = self._slots.get(value) or self._fill(self._room_for(value), value)
            self._transfer(op, "send", slot)
            if op in self.kernel.steering.late_stores:
                mask = op.operands[2]
                self._transfer(op, "send", self._fill(self._room_for(mask), mask))

    def _reduce(self, op: Op) -> None:
        """Folds the upper half onto the lower until one is left, which keeps sums accurate."""
        axis, first = op.number("axis"), op.operands[0]
        shape = list(self.kernel.tile(first, self.tiling))
        along = self.kernel.of(first)[axis]
        start = f"at{along.number}" if shape[axis] < along.size else "0"
        results = [self._room_for(result) for result in op.results]
        with self._scope(""):
            half = shape[axis] // 2
            shape[axis] = max(half, 1)
            partial = [self._allocate(value.element, shape) for value in op.operands]

            def original(index: Index) -> list[str]:
                return [self._element(value, index) for value in op.operands]

            def folded(index: Index) -> list[str]:
                return [slot.read(index) for slot in partial]

            read = original
            while half:
                shape[axis] = half
                self._fold(op, shape, read, partial)
                read, half = folded, half // 2
            for n, slot in enumerate(results):
                head, index = self._loops(op.results[n], slot.shape)
                source = [*index[:axis], ("0", start), *index[axis:]]
                self._emit(head + slot.write(index, read(source)[n]))
        for result, slot in zip(op.results, results, strict=True):
            self._keep(result, slot)

    def _fold(
        self, op: Op, shape: list[int], read: Callable[[Index], list[str]], into: list[Slot]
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

    def _tile_loop(self, op: Op) -> str:
        axis = self.kernel.swept[op]
        at = f"at{axis.number}"
        return f"for (int {at} = 0; {at} < {axis.size}; {at} += {self.tiling[axis]})"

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

    def _scan(self, op: Op) -> None:
        """Joins runs of doubling length, so that a sum is rounded few times, as on a GPU."""
        axis, slots = op.number("axis"), [self._fill(self._room_for(v), v) for v in op.operands]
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

    def _dot(self, op: Op) -> None:
        left, right, start = op.operands
        wide = "f32" if scalars.is_float(op.result.element) else op.result.element
        if wide not in ("f32", "i32"):
            raise op.refusal("a `dot` on the NPU must sum in floating point or int32")
        total = self._fill(self._room_for(start, wide), start)
        with self._scope(self._tile_loop(op)):
            for region in op.regions:
                self._block(region, [root(left), root(right)])
            self._op = op
            self._multiply(total, left, right)
        if wide == op.result.element:
            self._slots[op.result] = total
        else:
            self._define(op.result, lambda i: scalars.convert(op.result.element, total.read(i)))
            self._taken.remove(total)

    def _multiply(self, total: Slot, left: Value, right: Value) -> None:
        (m, k), n = self.kernel.tile(left, self.tiling)[-2:], total.shape[-1]
        types = _MULTIPLIER_TYPES.get(left.element) if min(m, k, n) >= _MULTIPLIER_SIDE else None
        a, b = (self._factor(v, v.element if types else total.element) for v in (left, right))
        function = f"multiply_add<{'float' if total.element == 'f32' else 'unsigned'}"
        rooms = []
        if types:
            self._headers = ["product.h", "core.h"]
            function = f"multiply_blocks<{types}"
            rooms = [str(self._allocate(slot.element, slot.shape[-2:])) for slot in (a, b)]
        for batch in range(total.shape[0] if len(total.shape) > 2 else 1):
            blocks = [f"{s} + {batch * s.size // s.shape[0]}" for s in (total, a, b)]
            self._emit(f"{function}, {m}, {k}, {n}>({', '.join(blocks + rooms)});")

    def _factor(self, value: Value, element: str) -> Slot:
        narrow = "narrow_bf16" if self.settings.narrow_products and value.element == "f32" else ""
        if value in self._slots and value.element == element and not narrow:
            return self._slots[value]
        slot = self._room_for(value, element)
        return self._fill(slot, value, lambda index: f"{narrow}({self._element(value, index)})")

    def _assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """All at once: a source that may read one of the targets is copied aside first."""
        pairs = [(t, s) for t, s in zip(targets, sources, strict=True) if not t.is_pointer]
        with self._scope(""):
            copies = {
                source: self._fill(self._room_for(source), source)
                for _, source in pairs
                if root(source) in targets
            }
            for target, source in sorted(pairs, key=lambda pair: not pair[0].shape):
                read = copies[source].read if source in copies else None
                if target.shape:
                    self._fill(self._slots[target], source, read)
                else:
                    text = read(()) if read else self._element(source)
                    self._emit(f"{self._names[target]} = {text};")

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
        with self._scope(f"for (i64 {n} = {start}; {n} < {stop}; {n} += {step})"):
            self._declare(counter, n)
            self._block(body)
            self._assign(carried, body.ops[-1].operands)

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


def fitting_program(kernel: Kernel, settings: Settings) -> Program:
    """Halves the axis that saves most memory, until the blocks fit."""
    program = Program(kernel, {axis: axis.size for axis in kernel.axes}, settings)
    while program.scratch_bytes > SCRATCH_BYTES:
        tiling = program.tiling
        free = [axis for axis in kernel.axes if not axis.pinned and tiling[axis] > 1]
        if not free:
            wide = sorted((a for a in kernel.axes if a.pinned), key=lambda axis: -axis.size)
            if any(axis.size > 1 and kernel.sweep(axis) for axis in wide):
                return fitting_program(kernel, settings)
            raise program.fullest_at.refusal(
                f"the blocks in use here take {program.scratch_bytes} bytes however they are tiled,"
                f" and a core has {SCRATCH_BYTES} for them",
                help="work on smaller blocks, in a loop",
            )
        free.sort(key=lambda axis: -tiling[axis])
        trials = (Program(kernel, {**tiling, axis: tiling[axis] // 2}, settings) for axis in free)
        program = min(trials, key=lambda trial: trial.scratch_bytes)
    return program
