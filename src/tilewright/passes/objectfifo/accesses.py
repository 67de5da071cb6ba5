"""Acquires and releases inside cores, as lock operations and two counters for each FIFO end.

`oldest` is the place in the ring of the oldest object that the core holds, and `held` how many
it holds. Both live in memory, so that any control flow is right; `unroll.py` works out their
values where it can.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import IndexType, MemRefType, i32
from xdsl.ir import Block, Operation, Region, SSAValue

from tilewright.ir import error, note
from tilewright.ir.builder import (
    Builder,
    ancestor,
    body_of,
    children,
    descendants,
    erase,
    replace,
    users,
)
from tilewright.ir.codecs import DENSE_I32, DENSE_I64
from tilewright.ir.dialects import aie, std
from tilewright.ir.dialects.attributes import FifoPort, LockAction
from tilewright.ir.fields import SEGMENTS, Scalar
from tilewright.ir.wiring import create
from tilewright.passes.arithmetic import Arithmetic
from tilewright.passes.objectfifo.plan import Plan, Pool

_COUNTER, _INDEX = MemRefType(i32, ()), IndexType()
_NO_OPERANDS: Any = {SEGMENTS: DENSE_I32.encode((0, 0))}


@dataclass
class Storage:
    """The ops of a pool: its objects, and for each segment its (producer, consumer) locks."""

    objects: list[SSAValue]
    locks: list[tuple[SSAValue, SSAValue]]


class Ring:
    """One core's view of one FIFO end."""

    def __init__(self, start: Builder, port: FifoPort, repeat: int, storage: Storage) -> None:
        self.objects = storage.objects
        self.worth = repeat if port is FifoPort.Produce else 1
        empty, full = ([pair[side] for pair in storage.locks] for side in range(2))
        self.waits_on, self.signals = (empty, full) if port is FifoPort.Produce else (full, empty)
        self.oldest, self.held = (self._counter(start) for _ in range(2))

    def _counter(self, start: Builder) -> SSAValue:
        slot = start(create(memref.AllocaOp, (), [_COUNTER], **_NO_OPERANDS)).results[0]
        self._store(start, slot, 0)
        return slot

    @staticmethod
    def _load(at: Builder, slot: SSAValue) -> SSAValue:
        return at(create(memref.LoadOp, [slot], [i32])).results[0]

    @staticmethod
    def _store(at: Builder, slot: SSAValue, value: Scalar) -> None:
        at(create(memref.StoreOp, [Arithmetic(at).value(value), slot]))

    def acquire(self, op: aie.ObjectFifoAcquireOp) -> None:
        at = Builder.before(op)
        math = Arithmetic(at)
        held = self._load(at, self.held)
        missing = math.maximum(math.subtract(op.size, held), 0)
        for lock in self.waits_on:
            count = math.multiply(missing, self.worth)
            at(aie.UseLockOp(lock, LockAction.AcquireGreaterEqual, count))
        self._store(at, self.held, math.add(held, missing))
        oldest = self._load(at, self.oldest)
        for access in users(op.result):
            if not isinstance(access, aie.ObjectFifoSubviewAccessOp):
                raise error(access, "what an acquire gives can only be indexed, not passed on")
            replace(access, self._object(Builder.before(access), oldest, access.index))
        erase(op)

    def _object(self, at: Builder, oldest: SSAValue, later: int) -> SSAValue:
        depth = len(self.objects)
        if depth == 1:
            return self.objects[0]
        choices = [self.objects[(place + later) % depth] for place in range(depth)]
        regions = [Region(Block([create(scf.YieldOp, [c])])) for c in [choices[0], *choices]]
        place = at(std.IndexCastOp(oldest, _INDEX)).result
        cases = DENSE_I64.encode(range(depth))
        switch = create(scf.IndexSwitchOp, [place], [choices[0].type], regions, cases=cases)
        return at(switch).results[0]

    def release(self, op: aie.ObjectFifoReleaseOp) -> None:
        at = Builder.before(op)
        math, depth = Arithmetic(at), len(self.objects)
        for lock in self.signals:
            at(aie.UseLockOp(lock, LockAction.Release, op.size * self.worth))
        self._store(at, self.held, math.subtract(self._load(at, self.held), op.size))
        if op.size % depth:
            moved = math.add(self._load(at, self.oldest), op.size % depth)
            wrapped = math.choose(moved, "sge", depth, math.subtract(moved, depth), moved)
            self._store(at, self.oldest, wrapped)
        erase(op)


def lower_cores(device: aie.DeviceOp, plan: Plan, storage: dict[Pool, Storage]) -> None:
    def ring(core: aie.CoreOp, start: Builder, op: aie.FifoAccess) -> Ring:
        pool = _pool_of(op, core, plan)
        own = Storage(storage[pool].objects, storage[pool].locks[:1])
        return Ring(start, op.port, pool.repeat, own)

    for core in children(device, aie.CoreOp):
        lower_accesses(core, descendants(core, aie.FifoAccess), partial(ring, core))


def lower_accesses(
    core: aie.CoreOp,
    accesses: list[aie.FifoAccess],
    make_ring: Callable[[Builder, aie.FifoAccess], Ring],
) -> None:
    _refuse_surplus_releases(accesses)
    start = Builder.at_start(body_of(core), core)
    rings: dict[tuple[str, FifoPort], Ring] = {}
    for op in accesses:
        if (key := (op.objFifo_name, op.port)) not in rings:
            rings[key] = make_ring(start, op)
    for op in accesses:
        ring = rings[op.objFifo_name, op.port]
        if isinstance(op, aie.ObjectFifoAcquireOp):
            ring.acquire(op)
        elif isinstance(op, aie.ObjectFifoReleaseOp):
            ring.release(op)


def _pool_of(op: aie.FifoAccess, core: aie.CoreOp, plan: Plan) -> Pool:
    fifo, name = plan.fifos[op.objFifo_name], op.objFifo_name
    end = fifo.end_on(core.position, op.port)
    if end.pool is None:
        raise error(op, f"this end of '{name}' is the core's stream port, which has no objects")
    if (link := fifo.link) and (name in link.fifoIns) == (op.port is FifoPort.Consume):
        outgoing = plan.fifos[link.fifoOuts[0]]
        if end.tile == outgoing.ends[0].tile:
            message = f"'{name}' is linked on tile {end.tile}, so the core there cannot use it too"
            raise error(op, message, note(link, "the link is here"))
    if not end.pool.depth:
        raise error(op, f"'{name}' has a depth of 0 on tile {end.tile}, so it has no objects")
    return end.pool


def _refuse_surplus_releases(accesses: list[aie.FifoAccess]) -> None:
    """A loop that gives back more than it takes each time round gives what it does not have."""
    by_end: dict[tuple[str, FifoPort], list[tuple[aie.FifoAccess, Operation | None]]] = {}
    for op in accesses:
        by_end.setdefault((op.objFifo_name, op.port), []).append((op, ancestor(op, scf.ForOp)))
    for (name, _), uses in by_end.items():
        loop = uses[0][1]
        if loop is None or any(op.parent_op() is not loop for op, _ in uses):
            continue
        totals: Counter[type] = Counter()
        for op, _ in uses:
            totals[type(op)] += op.size
        taken, given = totals[aie.ObjectFifoAcquireOp], totals[aie.ObjectFifoReleaseOp]
        if given > taken:
            message = f"this loop releases {given} objects of '{name}' but acquires only {taken}"
            raise error(uses[0][0], message, help="release no more objects than were acquired")
