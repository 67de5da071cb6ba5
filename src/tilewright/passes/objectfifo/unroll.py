"""`--aie-objectFifo-unroll`: working out a core's FIFO counters when compiling.

The counters at the top of a loop take only a few values: some early ones, and then a cycle. Peeling
the early iterations and unrolling by the length of the cycle makes each counter a constant at
each point, so that every object is a fixed buffer and every lock takes a fixed count.
"""

from __future__ import annotations

from typing import Any

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation, Region, SSAValue

from tilewright.diagnostics import InputError
from tilewright.ir.builder import Builder, body_of, children, erase, replace, users, walk
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import LockAction
from tilewright.ir.fields import constant_of
from tilewright.passes import canonicalize, control_flow
from tilewright.passes.arithmetic import evaluate

State = dict[SSAValue, int | None]
_MOST_COPIES = 64


def unroll_objectfifo_loops(
    device: aie.DeviceOp, *, default_dynamic: bool = False, peel_first_iteration: str = "auto"
) -> None:
    """Unrolls loops until each object is a fixed buffer, in cores that are not dynamic."""
    if peel_first_iteration not in ("auto", "true", "false"):
        raise InputError(
            f"peel-first-iteration is '{peel_first_iteration}', not auto, true or false"
        )
    for core in children(device, aie.CoreOp):
        dynamic = core.dynamic_objfifo_lowering
        slots = [op.memref for op in children(core, memref.AllocaOp) if _is_counter(op)]
        if slots and len(core.body.blocks) == 1:
            specializer = _Specializer(
                unroll=not (default_dynamic if dynamic is None else dynamic),
                peel=peel_first_iteration != "false",
            )
            specializer.rewrite(body_of(core), dict.fromkeys(slots))
            for slot in slots:
                if all(isinstance(user, memref.StoreOp) for user in users(slot)):
                    for store in users(slot):
                        erase(store)
        canonicalize.simplify(core)


def _is_counter(op: memref.AllocaOp) -> bool:
    type_: Any = op.memref.type
    plain = all(isinstance(user, memref.LoadOp | memref.StoreOp) for user in users(op.memref))
    return plain and type_.element_type == i32 and not type_.get_shape()


def _join(states: list[State]) -> State:
    return {k: v if all(s[k] == v for s in states) else None for k, v in states[0].items()}


def _forget(op: Operation, state: State) -> State:
    written = {inner.memref for inner in walk(op) if isinstance(inner, memref.StoreOp)}
    return {slot: None if slot in written else value for slot, value in state.items()}


def _after_block(block: Block, state: State) -> State:
    """The counters after one run of `block`, which is left as it is."""
    state = dict(state)
    known: dict[SSAValue, int | None] = {}
    for op in block.ops:
        inputs = [known.get(value, constant_of(value)) for value in op.operands]
        if isinstance(op, memref.LoadOp):
            known[op.res] = state.get(op.memref)
        elif isinstance(op, memref.StoreOp):
            if op.memref in state:
                state[op.memref] = inputs[0]
        elif op.regions:
            state = _after_op(op, state)
        elif inputs and None not in inputs and op.results:
            known[op.results[0]] = evaluate(op, [n for n in inputs if n is not None])
    return state


def _after_op(op: Operation, state: State) -> State:
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp):
        return _join([_after_block(r.block, state) if r.blocks else state for r in op.regions])
    if not isinstance(op, scf.ForOp):
        return _forget(op, state)
    states, lead = _course(op, state)
    values = control_flow.iterations(op)
    if lead is None or values is None:
        return _join(states) if lead is not None else _forget(op, state)
    trips = control_flow.trip_count(values)
    return states[trips if trips < lead else lead + (trips - lead) % (len(states) - lead)]


def _course(loop: scf.ForOp, state: State) -> tuple[list[State], int | None]:
    """The counters at the top of each iteration, up to the first repeat, and where that began."""
    states = [state]
    while len(states) <= _MOST_COPIES:
        following = _after_block(loop.body.block, states[-1])
        if following in states:
            return states, states.index(following)
        states.append(following)
    return states, None


class _Specializer:
    def __init__(self, *, unroll: bool, peel: bool) -> None:
        self.unroll, self.peel = unroll, peel
        self.reshaped: set[Operation] = set()

    def rewrite(self, block: Block, state: State) -> State:
        state = dict(state)
        op = block.first_op
        while op is not None:
            previous = op.prev_op
            if self._replace(op, state):
                op = previous.next_op if previous else block.first_op
                continue
            if isinstance(op, memref.StoreOp) and op.memref in state:
                state[op.memref] = constant_of(op.value)
            elif op.regions:
                state = self._descend(op, state)
            op = op.next_op
        return state

    def _replace(self, op: Operation, state: State) -> bool:
        if isinstance(op, memref.LoadOp) and (value := state.get(op.memref)) is not None:
            replace(op, Builder.before(op).constant(value, i32))
        elif isinstance(op, aie.UseLockOp) and op.action is LockAction.AcquireGreaterEqual:
            if op.value == 0:
                erase(op)
        elif isinstance(op, scf.ForOp) and op not in self.reshaped:
            self._reshape(op, state)
        return op.parent is None or canonicalize.fold_op(op)

    def _descend(self, op: Operation, state: State) -> State:
        after, inside = _after_op(op, state), state
        if isinstance(op, scf.ForOp):
            states, lead = _course(op, state)
            inside = _forget(op, state) if lead is None else _join(states)
        elif not isinstance(op, scf.IfOp | scf.IndexSwitchOp):
            inside = after
        for region in op.regions:
            if len(region.blocks) == 1:
                self.rewrite(region.block, inside)
        return after

    def _reshape(self, loop: scf.ForOp, state: State) -> None:
        self.reshaped.add(loop)
        states, lead = _course(loop, state)
        values = control_flow.iterations(loop)
        if lead is None or values is None or not self.unroll or len(states) == 1:
            return
        period, trips = len(states) - lead, control_flow.trip_count(values)
        if not self.peel or any(
            None in (a[k], states[-1][k]) and a[k] != states[-1][k] for a in states for k in a
        ):
            lead = 0
        lead = min(lead, trips)
        rounds = (trips - lead) // period
        stop = lead + rounds * period
        at = Builder.before(loop)
        carried = control_flow.peel(loop, values[:lead], loop.iter_args, at)
        carried = self._unrolled(loop, values[lead:stop], period, carried, at)
        replace(loop, *control_flow.peel(loop, values[stop:], carried, at))

    def _unrolled(
        self, loop: scf.ForOp, values: range, factor: int, carried: list[SSAValue], at: Builder
    ) -> list[SSAValue]:
        type_: Any = loop.lb.type
        body = Block(arg_types=loop.body.block.arg_types)
        inside = Builder.at_end(body, loop)
        variable, *results = body.args
        current: list[SSAValue] = list(results)
        for copy in range(factor):
            offset = inside.constant(copy * values.step, type_)
            shifted = inside(arith.AddiOp(variable, offset)).result
            current = control_flow.clone_body(loop.body.block, [shifted, *current], inside)
        inside(scf.YieldOp(*current))
        bounds = (values.start, values.stop, values.step * factor)
        start, stop, step = (at.constant(bound, type_) for bound in bounds)
        unrolled = at(scf.ForOp(start, stop, step, carried, Region(body)))
        self.reshaped.add(unrolled)
        return list(unrolled.results)
