"""Joins the chains of a uC's DMA that run back to back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from tilewright.ir.builder import Symbols, ancestor, body_of, children, descendants, erase, walk
from tilewright.ir.codecs import REFERENCE
from tilewright.ir.dialects import aie, std
from tilewright.ir.dialects.aiex import cert
from tilewright.ir.types import element_count
from tilewright.target import control_code as facts

_MOST_DATA = facts.PAGE_BYTES - 256  # Of one chain: the rest is for the steps that go with it.
_REFERS_BY = {
    memref.GetGlobalOp: "name",
    cert.DescriptorOp: "remote_address",
    cert.ApplyOffsetOp: "symbol",
    cert.PushOp: "symbol",
    cert.PushAndWaitOp: "symbol",
}


def references(device: aie.DeviceOp) -> Iterator[tuple[Operation, str, str]]:
    """Each op that names a table or chain of the device, with the property and the name."""
    home = ancestor(device, ModuleOp)
    for op in walk(device):
        if (key := _REFERS_BY.get(type(op))) and ancestor(op, ModuleOp) is home:
            yield op, key, REFERENCE.decode(op.properties[key])


def merge_chains(device: aie.DeviceOp) -> None:
    """One push serves two neighbours, if nothing else uses their chains."""
    symbols, uses = Symbols(device), Counter(name for _, _, name in references(device))

    def descriptors(op: Operation | None) -> list[cert.DescriptorOp]:
        if isinstance(op, cert.PushAndWaitOp) and uses[op.symbol] == 1:
            if chain := symbols.find(op.symbol, cert.ChainOp):
                return children(chain, cert.DescriptorOp)
        return []

    def size(descriptor: cert.DescriptorOp) -> int:
        table = symbols.find(descriptor.remote_address, std.GlobalOp)
        words = (table and element_count(table.type)) or facts.PAGE_BYTES
        return facts.DESCRIPTOR_BYTES + facts.DATA_ALIGNMENT + 4 * words

    for push in descendants(device, cert.PushAndWaitOp):
        earlier = push.prev_op
        while isinstance(earlier, cert.NopOp):
            earlier = earlier.prev_op
        first, second = descriptors(earlier), descriptors(push)
        if not (first and second and all(op.next_bd for op in first[:-1])):
            continue
        if isinstance(earlier, cert.PushAndWaitOp) and sum(map(size, first + second)) <= _MOST_DATA:
            emptied, kept = symbols.by_name[earlier.symbol], symbols.by_name[push.symbol]
            first[-1].next_bd = True
            moved = [body_of(emptied).detach_op(op) for op in first]
            body_of(kept).insert_ops_before(moved, second[0])
            erase(emptied)
            erase(earlier)
