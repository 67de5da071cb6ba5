"""From what a design asks of a transfer, in elements, to the words-based fields of a descriptor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation

from tilewright.diagnostics import DesignError
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import Dim, Pad
from tilewright.ir.fields import Scalar
from tilewright.ir.locations import error
from tilewright.ir.types import element_count
from tilewright.target import Device, Tile, TileKind

Fields = dict[str, int]
_KIND_WORDS = {TileKind.CORE: "a core tile", TileKind.MEMORY: "a memory tile"}
_ORDINALS = ("innermost", "second innermost", "third innermost", "fourth innermost")


def known(op: Operation, what: str, value: Scalar) -> int:
    if not isinstance(value, int):
        raise error(op, f"{what} must be a constant here, but is only known at run time")
    return value


def dims_of(op: Operation, sizes: Sequence[Scalar], strides: Sequence[Scalar]) -> list[Dim]:
    pairs = zip(sizes, strides, strict=True)
    return [Dim(known(op, "a size", size), known(op, "a stride", step)) for size, step in pairs]


def length_of(bd: aie.DMABDOp) -> int:
    """A descriptor's length in elements; by default, that of its buffer."""
    length = element_count(bd.buffer.type) if bd.len is None else known(bd, "the length", bd.len)
    if length is None:
        raise error(bd, "this descriptor needs a length, since its buffer has no fixed size")
    return unsigned_length(bd, length)


def unsigned_length(bd: aie.DMABDOp, length: int) -> int:
    """The IR keeps a length in 32 bits with no sign, so one of 2^31 or more reads as negative."""
    is_huge = length < 0 and length + (1 << 32) <= (element_count(bd.buffer.type) or 0)
    return length + (is_huge << 32)


def is_contiguous(dims: Sequence[Dim]) -> bool:
    reach = 1
    for size, stride in reversed(dims):
        if size > 1 and stride != reach:
            return False
        reach *= size
    return True


class Fitter(NamedTuple):
    """Fits the numbers of the transfer `op` to a tile's DMA, or says which one does not fit."""

    op: Operation
    target: Device
    tile: Tile
    bits: int

    def _beyond(self, what: str, value: int, most: int, unit: str, help: str) -> DesignError:
        kind = _KIND_WORDS.get(self.target.kind(self.tile), "a shim")
        message = f"{what} is {value}{unit}, but the DMA of {kind} allows at most {most}"
        return error(self.op, message, help=help)

    def words(self, what: str, elements: int) -> int:
        if elements * self.bits % 32:
            unit = 32 // math.gcd(32, self.bits)
            raise error(
                self.op,
                f"{what} is {elements} elements of {self.bits} bits, "
                "but a DMA moves only whole 32-bit words",
                help=f"make it a multiple of {unit} elements",
            )
        return elements * self.bits // 32

    def length(self, elements: int) -> int:
        words, most = self.words("the length", elements), self.target.limits(self.tile).max_length
        if words > most:
            raise self._beyond("the length", words, most, " words", "move it in several transfers")
        return words

    def _step(self, which: str, stride: int) -> int:
        if stride <= 0:
            message = f"the {which} stride is {stride}, but must be positive"
            raise error(self.op, message, help="only the outermost of four strides may be 0")
        words, most = (
            self.words(f"the {which} stride", stride),
            self.target.limits(self.tile).max_step,
        )
        if words > most:
            hint = "use a separate transfer for each step of this dimension"
            raise self._beyond(f"the {which} stride", words, most, " words", hint)
        return words

    def _innermost(self, dim: Dim) -> Dim:
        if dim.stride != 1 and dim.size > 1 and self.bits != 32:
            raise error(
                self.op,
                f"the innermost stride is {dim.stride}, but with elements of {self.bits} bits it "
                "must be 1: a DMA moves only whole 32-bit words",
                help="move runs of whole words, and reorder within them in the core",
            )
        size = self.words("the innermost size", dim.size)
        unused = self.bits != 32 or (dim.size == 1 and not self._could_step(dim.stride))
        return Dim(size, 1 if unused else self._step("innermost", dim.stride))

    def _could_step(self, stride: int) -> bool:
        words, rest = divmod(stride * self.bits, 32)
        return not rest and 0 < words <= self.target.limits(self.tile).max_step

    def pattern(self, dims: Sequence[Dim], pads: Sequence[Pad] = ()) -> Fields:
        """The steps, wraps and padding of dimensions given outermost first."""
        limits, fields = self.target.limits(self.tile), {}
        if len(dims) > limits.dimensions:
            hint = "merge dimensions that are contiguous, or pass the data through a memory tile"
            raise self._beyond("the number of dimensions", len(dims), limits.dimensions, "", hint)
        while self.bits < 32 and len(dims) > 1 and dims[-1].size == 1 and not pads:
            dims = dims[:-1]  # One element is no whole word, but the next dimension may be.
        for level, dim in enumerate(reversed(dims)):
            which = _ORDINALS[level]
            if dim.size < 1:
                raise error(self.op, f"the {which} size is {dim.size}, but must be positive")
            if not level:
                size, step = self._innermost(dim)
            else:
                matters = dim.size > 1 or self._could_step(dim.stride)
                size, step = dim.size, self._step(which, dim.stride) if matters else 1
            fields[f"d{level}_step"] = step
            if level == limits.dimensions - 1:
                continue  # The last dimension has no wrap: the length ends it.
            if size > limits.max_wrap and (pads or level < len(dims) - 1):
                unit = "" if level else " words"
                hint = "write it as two dimensions whose sizes multiply to it"
                raise self._beyond(f"the {which} size", size, limits.max_wrap, unit, hint)
            fields[f"d{level}_wrap"] = size if size <= limits.max_wrap else 0
        return fields | self._padding(pads)

    def _padding(self, pads: Sequence[Pad]) -> Fields:
        widths, fields = self.target.limits(self.tile).padding_bits, {}
        for level, pad in enumerate(reversed(pads)):
            for side, amount in zip(("before", "after"), pad, strict=True):
                what = f"the padding {side} the {_ORDINALS[level]} dimension"
                count = amount if level else self.words(what, amount)
                most = (1 << widths[level]) - 1 if level < len(widths) else 0
                if count > most:
                    hint = "pad less, in a memory tile, and only the three innermost dimensions"
                    raise self._beyond(what, count, most, "" if level else " words", hint)
                if count:
                    fields[f"d{level}_pad_{side}"] = count
        return fields

    def iteration(self, dim: Dim) -> Fields:
        """Moves the start on by `dim.stride` each time that the descriptor runs."""
        if dim.size <= 1 or dim.stride == 0:
            return {}
        most = self.target.limits(self.tile).max_iterations
        if dim.size > most:
            hint = "move it in several transfers"
            raise self._beyond("the outermost size", dim.size, most, "", hint)
        return {"iteration_wrap": dim.size, "iteration_step": self._step("outermost", dim.stride)}

    def repeat_count(self, count: int) -> int:
        most = self.target.limits(self.tile).max_repeat_count
        if not 0 <= count <= most:
            raise self._beyond("the repeat count", count, most, "", "start the transfer again")
        return count

    def runtime_pattern(self, dims: Sequence[Dim], pads: Sequence[Pad] = ()) -> Fields:
        """In a sequence, three dimensions make a descriptor's run, and a fourth its repeats."""
        if len(dims) > 4:
            raise self._beyond(
                "the number of dimensions", len(dims), 4, "", "use several transfers"
            )
        outermost, *inner = [Dim(1, 0)] * (4 - len(dims)) + list(dims)
        if outermost.size < 1 or (outermost.size > 1 and outermost.stride < 0):
            raise error(self.op, "the outermost size must be positive, and its stride at least 0")
        plain = self.tile.row == 0 or inner[:2] == [(1, 0), (1, 0)]
        if plain and is_contiguous(inner) and not pads and min(dim.size for dim in inner) > 0:
            self.words("the innermost size", inner[2].size)
            return self.iteration(outermost)
        idle = [Dim(1, 0) if dim.size == 1 else dim for dim in inner[:2]]
        fields = self.pattern([*idle, inner[2]], pads)
        if len(dims) < 3:
            fields.pop("d2_wrap", None)
        return fields | self.iteration(outermost)

    def check_strides(self, dims: Sequence[Dim]) -> None:
        """Refuses what no splitting of a transfer could mend."""
        for level, (size, stride) in enumerate(reversed(dims)):
            which = "outermost" if level == 3 else _ORDINALS[level]
            if size < 1 or (size > 1 and stride < (level < 3)):
                raise error(
                    self.op,
                    f"the {which} size is {size} and its stride {stride}; both must be positive",
                    help="only the outermost of four strides may be 0",
                )
            if level or stride != 1:
                self.words(f"the {which} stride", stride)
            if size > 1 and 0 < level < 3 and not is_contiguous(dims[-3:]):
                self._step(which, stride)
        if len(dims) == 4:
            self.iteration(dims[0])

    def burst(self, length: int) -> Fields:
        """By default, the longest burst that the device has."""
        lengths = self.target.burst_lengths
        if length not in (0, *lengths):
            message = f"burst_length is {length}, but {self.target.name} has {lengths} bytes"
            raise error(self.op, message)
        return {} if self.tile.row else {"burst": lengths.index(length or lengths[-1])}
