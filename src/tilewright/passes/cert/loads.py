"""The rules for loads and preemption, which depend on the order in which each uC comes to them."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.ir import Operation

from tilewright.diagnostics import DesignError
from tilewright.formats.binary import WORD_MASK
from tilewright.ir import error, note
from tilewright.ir.builder import Symbols, children, descendants, walk
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.aiex import cert
from tilewright.passes.cert.encode import controller_of, pages_in
from tilewright.target import TileKind


class Loads:
    """`steps` holds the loads and preemption points in each uC's own code, in order."""

    def __init__(self, device: aie.DeviceOp) -> None:
        self.device, self.symbols = device, Symbols(device)
        self.sections = {op.sym_name: op for op in descendants(device, cert.SectionOp)}
        self.counts: dict[str, int] = {}
        self.first_pages: dict[int, Operation] = {}
        self.steps: dict[int, list[cert.LoadPdiOp | cert.PreemptOp]] = {}
        for page in pages_in(device):
            self.first_pages.setdefault(number := controller_of(page), page)
            own = (op for op in walk(page) if isinstance(op, cert.LoadPdiOp | cert.PreemptOp))
            self.steps.setdefault(number, []).extend(own)

    def faults(self) -> Iterator[DesignError]:
        yield from self._unequal_counts()
        replayed: dict[str, cert.PreemptOp] = {}
        for number, steps in self.steps.items():
            loaded: list[str] = []
            for op in steps:
                if isinstance(op, cert.LoadPdiOp):
                    loaded.append(op.symbol)
                elif loaded:
                    replayed = dict.fromkeys(self._with_inner(loaded), op) | replayed
                else:
                    message = f"after preemption uC {number} loads its last PDI again"
                    hint = "put a load_pdi before this point"
                    yield error(op, f"{message}, but it has loaded none by here", help=hint)
        for name, point in replayed.items():
            yield from self._overwrites(name, point)

    def _inner(self, name: str) -> list[str]:
        section = self.sections.get(name)
        return [op.symbol for op in descendants(section, cert.LoadPdiOp)] if section else []

    def _with_inner(self, names: list[str]) -> list[str]:
        found = list(dict.fromkeys(names))
        for name in found:
            found += [inner for inner in dict.fromkeys(self._inner(name)) if inner not in found]
        return [name for name in found if name in self.sections]

    def _count(self, name: str) -> int:
        """Of the loads that loading a section makes, that one included."""
        if name not in self.counts:
            self.counts[name] = 1  # One that loads itself is refused when it is assembled.
            self.counts[name] = 1 + sum(map(self._count, self._inner(name)))
        return self.counts[name]

    def _unequal_counts(self) -> Iterator[DesignError]:
        counts = {
            number: sum(self._count(op.symbol) for op in steps if isinstance(op, cert.LoadPdiOp))
            for number, steps in sorted(self.steps.items())
        }
        lowest = min(counts, default=0)
        for number, count in counts.items():
            if count != counts[lowest]:
                yield error(
                    self.first_pages[number],
                    f"the number of PDIs that uC {number} loads is {count}, "
                    f"but for uC {lowest} it is {counts[lowest]}",
                    note(self.first_pages[lowest], f"the code of uC {lowest} begins here"),
                    help="all uCs meet after each load, so give each as many",
                )

    def _overwrites(self, name: str, point: cert.PreemptOp) -> Iterator[DesignError]:
        target = self.device.target
        memories = {tile: target.data_memory(tile) for tile in target.tiles(TileKind.MEMORY)}
        for op in descendants(self.sections[name], cert.InstructionOp):
            hit = (
                f"writes the data of memory tile {tile}"
                for written in self._written(op)
                for tile, memory in memories.items()
                if max(written.start, memory.start) < min(written.stop, memory.stop)
            )
            what = next(hit, None)
            if isinstance(op, cert.Write32DOp) and op.address_is_reg:
                what = "writes to an address in a register, which may be a memory tile's data"
            if what:
                yield error(
                    op,
                    f"the section '{name}' {what}",
                    note(point, "after preemption here it runs again, over the restored data"),
                    help="write that data from a job outside the section",
                )

    def _written(self, op: cert.InstructionOp) -> Iterator[range]:
        if isinstance(op, cert.Write32Op | cert.MaskWrite32Op | cert.Write32DOp):
            yield range(op.address, op.address + 4)
        elif isinstance(op, cert.PushOp | cert.PushAndWaitOp):
            chain = self.symbols.find(op.symbol, cert.ChainOp)
            for descriptor in children(chain, cert.DescriptorOp) if chain else ():
                start = descriptor.local_address & WORD_MASK
                yield range(start, start + 4 * descriptor.length)
