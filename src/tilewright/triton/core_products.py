"""The part of a core's C++ that moves tiles and multiplies them.

The two belong together, since a factor goes straight from its ring into the multiplier's order.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from tilewright.triton import scalars
from tilewright.triton.axes import Kernel, Tiling
from tilewright.triton.core_writer import Slot, Writer, root
from tilewright.triton.layout import Layout
from tilewright.triton.ttir import Block, Op, Value

FLAG_BITS = 32
_SMALLEST_SIDE = 16
_ARRANGED_AS = {"bf16": "short", "i8": "signed char"}
PIECES = {"f16": 2, "f32": 3}  # So many bfloat16 hold all its bits.
_SIDES = ("left", "right")


def product_shape(kernel: Kernel, tiling: Tiling, op: Op) -> tuple[int, int, int]:
    m, k = kernel.tile(op.operands[0], tiling)[-2:]
    return m, k, kernel.tile(op.result, tiling)[-1]


def suits_multiplier(kernel: Kernel, tiling: Tiling, op: Op) -> bool:
    is_large = min(product_shape(kernel, tiling, op)) >= _SMALLEST_SIDE
    return is_large and op.operands[0].element in (*_ARRANGED_AS, *PIECES)


def _untransposed(value: Value) -> tuple[Value, bool]:
    """The matrix of which a factor is a view, and whether the view transposes it."""
    is_flipped = False
    while value.op and value.op.name == "tt.trans" and len(value.shape) == 2:
        is_flipped ^= value.op.numbers("order") == [1, 0]
        value = value.op.operands[0]
    return value, is_flipped


class Products(Writer):
    def __init__(self, kernel: Kernel, layout: Layout, narrow_products: bool) -> None:
        super().__init__(kernel, layout, narrow_products)
        self.cuts = [a for a in kernel.axes if self.tiling[a] < a.size and not a.is_swept]
        loads = [op for op in kernel.accesses if op.name == "tt.load"]
        self.flags = {op: n % FLAG_BITS for n, op in enumerate(loads)}  # Their bits in `dealt`.
        self._arranged = self._direct_factors()

    def _block(
        self, block: Block, outlives: Sequence[Value] = (), owned: Sequence[Value] = ()
    ) -> None:
        raise NotImplementedError

    def _direct_factors(self) -> dict[Value, tuple[Op, int]]:
        """The loaded tiles that serve only as one factor, each with its `dot` and its side."""
        users: dict[Value, list[Op]] = defaultdict(list)
        for op in self.kernel.body.walk():
            for value in op.operands if op.name != "tt.trans" else ():
                users[_untransposed(value)[0]].append(op)
        found = {}
        for load in self.kernel.steering.zeroed_loads:
            dot, *others = users[load.result] or [load]
            is_matrix = len(load.result.shape) == 2 and load.result.element in _ARRANGED_AS
            if is_matrix and dot.name == "tt.dot" and not others:
                side = [_untransposed(value)[0] for value in dot.operands].index(load.result)
                if side < len(_SIDES) and suits_multiplier(self.kernel, self.tiling, dot):
                    found[load.result] = dot, side
        return found

    def _keep(self, value: Value, slot: Slot) -> None:
        if value.shape:
            self._slots[value] = slot
        else:
            self._declare(value, slot.read(()))
            self._taken.remove(slot)

    def _is_spent(self, value: Value, inputs: Sequence[Value], dying: Sequence[Value]) -> bool:
        """Whether an op that reads `inputs` may write over `value` as it goes."""
        readers = [each for each in inputs if root(each) is value]
        return value in dying and value in self._slots and readers == [value]

    def _own_copy(self, value: Value, op: Op, dying: Sequence[Value]) -> Slot:
        inside = [v for region in op.regions for inner in region.walk() for v in inner.operands]
        if self._is_spent(value, [*op.operands, *inside], dying):
            return self._slots.pop(value)
        return self._fill(self._room_for(value), value)

    def _load(self, op: Op) -> None:
        slot, number = self._room_for(op.result), self.layout.channels[op]
        channel, is_dealt = f"channel{number}", f"dealt >> {self.flags[op]} & 1"
        if op.result not in self._arranged:
            self._emit(f"{channel}.receive({slot}, {slot.size}, {is_dealt});")
        elif slot.size <= self.layout.rings[number].packet:
            self._arrange(*self._arranged[op.result], slot, f"{channel}.borrow({is_dealt})")
            self._emit(f"{channel}.give_back({is_dealt});")
        else:
            with self._scope(""):
                given = self._room_for(op.result)
                self._emit(f"{channel}.receive({given}, {slot.size}, {is_dealt});")
                self._arrange(*self._arranged[op.result], slot, str(given))
        self._slots[op.result] = slot
        if op not in self.kernel.steering.zeroed_loads:
            self._mask(op, slot)
        self._keep(op.result, self._slots.pop(op.result))

    def _mask(self, op: Op, slot: Slot) -> None:
        mask, other, *_ = (*op.operands[1:], Value(op.result.element))
        if len(op.operands) < 3:
            self._declare(other)
        if op.result.shape:
            masked = self.kernel.derived("arith.select", op.result.element, mask, op.result, other)
            self._fill(slot, masked)
        else:
            self._emit(f"if (!{self._element(mask)}) {slot.write((), self._element(other))}")

    def _store(self, op: Op) -> None:
        """Of the pieces that compute the same elements, the first stores them."""
        axes, is_late = self.kernel.of(op.operands[1]), op in self.kernel.steering.late_stores
        firsts = [f"at{axis.number} == 0" for axis in self.cuts if axis not in axes]
        with self._scope(f"if ({' && '.join(firsts)})" if firsts else ""):
            for value in op.operands[1 : 2 + is_late]:
                slot = self._slots.get(value) or self._fill(self._room_for(value), value)
                self._emit(f"channel{self.layout.channels[op]}.send({slot}, {slot.size});")

    def _tile_loop(self, op: Op) -> str:
        axis = self.kernel.swept[op]
        return f"LOOP(at{axis.number}, {axis.size}, {self.tiling[axis]})"

    def _dot(self, op: Op, dying: list[Value]) -> None:
        left, right, start = op.operands
        wide = "f32" if scalars.is_float(op.result.element) else op.result.element
        if wide not in ("f32", "i32"):
            raise op.refusal("a `dot` on the NPU must sum in floating point or int32")
        self.libraries.add("products")
        if wide == start.element:
            total = self._own_copy(start, op, dying)
        else:
            total = self._fill(self._room_for(start, wide), start)
        with self._scope(self._tile_loop(op)):
            for region in op.regions:
                self._block(region, [root(left), root(right)])
            self._op = op
            self._multiply(op, total)
        if wide == op.result.element:
            self._slots[op.result] = total
        else:
            sums = self.kernel.derived("arith.extf", wide, op.result)
            self._slots[sums] = total
            rounded = self.kernel.derived("arith.truncf", op.result.element, sums)
            self._slots[op.result] = self._fill(self._room_for(rounded), rounded)
            self._taken.remove(self._slots.pop(sums))

    def _arrange(self, op: Op, side: int, to: Slot, source: str) -> None:
        sizes = product_shape(self.kernel, self.tiling, op)[side : side + 2]
        kind = f"{_ARRANGED_AS[to.element]}, {int(_untransposed(op.operands[side])[1])}"
        self._emit(f"arrange_{_SIDES[side]}<{kind}>({to}, {source}, {sizes[0]}, {sizes[1]});")

    def _factor(self, value: Value, element: str) -> Slot:
        """Its matrix as it lies, which may be transposed."""
        matrix = _untransposed(value)[0]
        if self._narrow_products and matrix.element == "f32":
            matrix = self.kernel.derived("arith.truncf", "bf16", matrix)
        if matrix in self._slots and matrix.element == element:
            return self._slots[matrix]
        return self._fill(self._room_for(matrix, element), matrix)

    def _multiply(self, op: Op, total: Slot) -> None:
        m, k, n = product_shape(self.kernel, self.tiling, op)
        factors, element = op.operands[:2], op.operands[0].element
        element = "bf16" if self._narrow_products and element == "f32" else element
        is_fast = suits_multiplier(self.kernel, self.tiling, op)
        is_direct = is_fast and element in _ARRANGED_AS
        a, b = (self._factor(v, element if is_direct else total.element) for v in factors)
        form = ", ".join(map(str, (m, k, n, *(int(_untransposed(v)[1]) for v in factors))))
        with self._scope(f"LOOP(batch, {(batches := math.prod(total.shape[:-2]))}, 1)"):
            c, *tiles = (f"{slot} + batch * {slot.size // batches}" for slot in (total, a, b))
            if is_direct:
                for side, count in enumerate((m * k, k * n)):
                    if _untransposed(factors[side])[0] not in self._arranged:
                        room = self._allocate(element, (count,))
                        self._arrange(op, side, room, tiles[side])
                        tiles[side] = str(room)
                call, tiles = (
                    f"multiply_arranged<{_ARRANGED_AS[element]}>",
                    [*tiles, f"{m}, {k}, {n}"],
                )
            elif is_fast:
                call = f"multiply_pieces<{PIECES[element]}, {form}>"
                tiles += [str(self._allocate("bf16", (k * side,))) for side in (m, n, max(m, n))]
            else:
                call = (
                    f"multiply_elements<{'f32' if total.element == 'f32' else 'unsigned'}, {form}>"
                )
            self._emit(f"{call}({c}, {', '.join(tiles)});")
