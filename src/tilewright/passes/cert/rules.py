"""The rules of control code that span several ops. Each prevents a hang of the firmware."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from xdsl.ir import Operation

from tilewright.diagnostics import DesignError
from tilewright.ir import error, note
from tilewright.ir.builder import ancestor, children, descendants
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.aiex import cert
from tilewright.passes.cert.loads import Loads
from tilewright.target import control_code
from tilewright.target.control_code import JOB_REGISTERS, JOB_SLOTS, PARTY_BITS

Faults = Iterator[DesignError]


def verify_control_code(device: aie.DeviceOp) -> None:
    """Reports every use of uCs, barriers, tokens and registers that would hang the firmware."""
    rules = (_numbers, _local_barriers, _tokens, _preemptions, _remote_barriers, _handles, _slots)
    faults = [*(fault for rule in rules for fault in rule(device)), *Loads(device).faults()]
    if found := [fault.diagnostic for fault in faults]:
        raise DesignError(found[0], further=tuple(found[1:]))


def _controller(op: Operation) -> int:
    group = ancestor(op, cert.GroupOp)
    return group.group_id if group else 0


def _page(op: Operation) -> Operation | None:
    return ancestor(op, cert.PageOp) or ancestor(op, cert.JobOp)


def _present(device: aie.DeviceOp) -> dict[int, Operation]:
    """Each uC that has code, with the op that first says so."""
    found: dict[int, Operation] = {}
    for op in children(device, Operation):
        if isinstance(op, cert.GroupOp):
            found.setdefault(op.group_id, op)
        elif isinstance(op, cert.PageOp | cert.JobOp | cert.SectionOp):
            found.setdefault(0, op)
    return found


def _numbers(device: aie.DeviceOp) -> Faults:
    count = min(control_code.microcontrollers(device.target), PARTY_BITS)
    has = {0: "has no uC", 1: "has only uC 0"}.get(count, f"can use only uCs 0 to {count - 1}")
    named: list[tuple[Operation, int | None]] = []
    named += [(op, op.group_id) for op in descendants(device, cert.GroupOp)]
    named += [(op, op.placement) for op in descendants(device, cert.PageOp)]
    for op, number in named:
        if number is not None and not 0 <= number < count:
            yield error(op, f"this is meant for uC {number}, but {device.target.name} {has}")


def _local_barriers(device: aie.DeviceOp) -> Faults:
    firsts: dict[tuple[int, int], Operation] = {}
    for op in descendants(device, cert.LocalBarrierOp):
        first = firsts.setdefault((_controller(op), op.local_barrier_id), op)
        if _page(first) is not _page(op):
            yield error(
                op,
                f"lb{op.local_barrier_id} is used on two pages of uC {_controller(op)}, "
                "and a page starts only when the one before has ended",
                note(first, "it is first used here"),
                help="put the jobs that meet into one aiex.cert.page, or use another barrier",
            )


def _tokens(device: aie.DeviceOp) -> Faults:
    firsts: dict[tuple[Operation | None, int, int], Operation] = {}
    for op in descendants(device, cert.WaitTokensOp):
        first = firsts.setdefault((_page(op), op.tile_id, op.channel_id), op)
        if first.parent is not op.parent:
            yield error(
                op,
                f"two jobs of this page wait for tokens of tile {op.tile_id}, "
                f"channel {op.channel_id}, which have one counter",
                note(first, "the other job waits here"),
                help="wait in one job, and let the other meet it at a local barrier",
            )


def _preemptions(device: aie.DeviceOp) -> Faults:
    points: dict[int, list[int]] = defaultdict(list)
    for op in descendants(device, cert.PreemptOp):
        points[_controller(op)].append(op.id)
    present = sorted(_present(device).items())
    for number, group in present[1:]:
        lowest, first = present[0]
        own, wanted = sorted(points[number]), sorted(points[lowest])
        if own != wanted:
            yield error(
                group,
                f"uC {number} has the preemption points {own}, but uC {lowest} has {wanted}",
                note(first, f"the code of uC {lowest} begins here"),
                help="all uCs stop together, so give each the same points",
            )


def _remote_barriers(device: aie.DeviceOp) -> Faults:
    meetings: dict[int, list[cert.RemoteBarrierOp]] = defaultdict(list)
    for op in descendants(device, cert.RemoteBarrierOp):
        meetings[op.remote_barrier_id].append(op)
    present = _present(device)
    for number, ops in meetings.items():
        parties = {tuple(n for n in range(PARTY_BITS) if op.party_mask >> n & 1) for op in ops}
        if len(parties) > 1:
            listed = " and ".join(str(list(party)) for party in sorted(parties))
            yield from (error(op, f"rb{number} is given the parties {listed}") for op in ops)
            continue
        party, arrivals = parties.pop(), Counter(map(_controller, ops))
        for op in ops:
            if (own := _controller(op)) not in party:
                yield error(op, f"uC {own} comes to rb{number}, but its mask leaves it out")
        for own, count in arrivals.items():
            if count > 1:
                message = f"uC {own} comes to rb{number} {count} times, and may come only once"
                yield error(ops[0], message, help="use another barrier for each meeting")
        for absent in (member for member in party if member not in arrivals):
            reason = "never comes to it" if absent in present else "has no code"
            yield error(ops[0], f"rb{number} waits for uC {absent}, which {reason}")


def _handles(device: aie.DeviceOp) -> Faults:
    for job in descendants(device, cert.JobOp):
        writers: dict[int | None, Operation] = {}
        for op in children(job, cert.InstructionOp):
            if isinstance(op, cert.WaitDmaOp):
                yield from _handle(op, writers.get(op.wait_handle))
            writers[op.writes()] = op


def _handle(op: cert.WaitDmaOp, writer: Operation | None) -> Faults:
    start = f"this waits for the handle in r{op.wait_handle}"
    if op.wait_handle >= JOB_REGISTERS:
        hint = f"keep it in one of the job's own, r0 to r{JOB_REGISTERS - 1}"
        yield error(op, f"{start}, which any other job may overwrite", help=hint)
    elif writer is None:
        yield error(op, f"{start}, but this job has put none there")
    elif not isinstance(writer, cert.PushOp):
        yield error(op, f"{start}, which holds something else", note(writer, "it is written here"))


def _slots(device: aie.DeviceOp) -> Faults:
    for page in descendants(device, cert.PageOp):
        slots: dict[int, cert.JobOp] = {}
        for job in children(page, cert.JobOp):
            if (other := slots.setdefault(job.job_id % JOB_SLOTS, job)) is not job:
                yield error(
                    job,
                    f"jobs {other.job_id} and {job.job_id} would share a place in the page's table",
                    note(other, "the other job is here"),
                    help=f"give them ids that differ modulo {JOB_SLOTS}",
                )
