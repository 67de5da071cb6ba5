"""Puts control code into pages that fit a uC's memory."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Operation

from tilewright.diagnostics import Diagnostic
from tilewright.ir import error, note, warning
from tilewright.ir.builder import Builder, ancestor, body_of, children, descendants, detached, erase
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.aiex import cert
from tilewright.passes.cert.chains import merge_chains
from tilewright.passes.cert.cuts import ALONE, Cutter, Part, tables_of
from tilewright.passes.cert.encode import Encoder, configures, controller_of, jobs_of, pages_in
from tilewright.target import control_code as facts


def legalize_pages(device: aie.DeviceOp) -> list[Diagnostic]:
    """Puts each job into a page that fits, and each page into the group of its uC."""
    encoder, found = Encoder(device), []
    if facts.microcontrollers(device.target):  # Otherwise the verifier needs the group to refuse.
        _dissolve_first_group(device)
    for scope in (device, *descendants(device, cert.SectionOp)):
        pages = pages_in(scope)
        first = next((op for op in children(scope, Operation) if _holds_jobs(op)), None)
        for page in pages:
            if first and page is not first and page.parent is first.parent and configures(page):
                Builder.before(first).place(detached(page))
        given: set[int] = set()
        for neighbours in _sharing_pages(pages, encoder):
            found += _rewrite(neighbours, encoder, given)
    merge_chains(device)
    return found


def _holds_jobs(op: Operation) -> bool:
    return isinstance(op, cert.PageOp | cert.JobOp | cert.GroupOp)


def _dissolve_first_group(device: aie.DeviceOp) -> None:
    """What stands in the device itself runs on uC 0 too."""
    for group in children(device, cert.GroupOp):
        inner = [op for op in children(group, Operation) if not isinstance(op, aie.EndOp)]
        if group.group_id == 0 and inner:
            body_of(device).insert_ops_before([detached(op) for op in inner], group)
            erase(group)


def _sharing_pages(pages: Sequence[Operation], encoder: Encoder) -> list[list[Operation]]:
    """Each page alone, and jobs outside any page together where that changes nothing."""
    runs: list[list[Operation]] = []
    for page in pages:
        if runs and runs[-1][-1].next_op is page and _may_join(runs[-1], page, encoder):
            runs[-1].append(page)
        else:
            runs.append([page])
    return runs


def _may_join(earlier: Sequence[Operation], job: Operation, encoder: Encoder) -> bool:
    """On a shared page, `job` would start once the earlier ones wait, and see their patches."""
    jobs = [op for op in (*earlier, job) if isinstance(op, cert.JobOp) and not configures(op)]
    if not len(earlier) < len(jobs) <= facts.JOB_SLOTS:
        return False
    before = [op for each in earlier for op in children(each, cert.InstructionOp)]
    own = children(job, cert.InstructionOp)
    patched = {op.symbol for op in before if isinstance(op, cert.ApplyOffsetOp)}
    steps = encoder.job(jobs[-1]).instructions
    if any(patched.intersection(tables_of(encoder.code, step)) for step in steps):
        return False
    if any(isinstance(op, ALONE) for op in own):
        return False
    overtaken = list(itertools.dropwhile(lambda op: not op.may_wait, before))
    tokens = [op for op in (*overtaken, *own) if isinstance(op, cert.WaitTokensOp)]
    if len({(op.tile_id, op.channel_id) for op in tokens}) == len(overtaken) + len(own):
        return True
    # The DMA works in order, so a job that begins with a push stays behind those that end in one.
    pushes = all(isinstance(op, cert.PushAndWaitOp) for op in (*overtaken, *own[:1]))
    return not overtaken or (pushes and len({op.parent for op in overtaken}) == len(overtaken))


def _rewrite(
    neighbours: Sequence[Operation], encoder: Encoder, given: set[int]
) -> list[Diagnostic]:
    """`given` holds the ids that cuts have handed out, which a job outside any page yields to."""
    page, jobs = neighbours[0], [job for op in neighbours for job in jobs_of(op)]
    for job in jobs:
        if job in neighbours and job.job_id in given:
            job.job_id = (max(given) + 1) % facts.JOB_IDS
            given.add(job.job_id)
    cutter, at = Cutter(page, jobs, encoder), Builder.before(page)
    parts = cutter.parts()
    found = _side_effects(cutter, parts)
    if (number := controller_of(page)) and not ancestor(page, cert.GroupOp):
        if ancestor(page, cert.SectionOp):
            raise error(page, "a section runs on the uC that loads it, and has no placement")
        at = Builder.at_end(body_of(at(cert.GroupOp(number))), page)
    for part in parts:
        if part.first_id != cutter.steps[part.start].job.job_id:
            given.add(part.first_id)
        _fill(at(cert.PageOp()), cutter, part)
    for op in neighbours:
        erase(op)
    return found


def _side_effects(cutter: Cutter, parts: Sequence[Part]) -> list[Diagnostic]:
    if cutter.waits and cutter.waits[0] < parts[-1].start:
        job, op, _ = cutter.steps[cutter.waits[0]]
        wait = note(op or job, "this wait hangs if it needs one of them")
        return [warning(cutter.page, "this page is cut, so its later jobs start later", wait)]
    if cutter.too_full and isinstance(cutter.page, cert.JobOp) and not configures(cutter.page):
        remark = warning(cutter.page, f"the code that begins here is cut into {len(parts)} pages")
        return [replace(remark, severity="remark")]
    return []


def _fill(page: cert.PageOp, cutter: Cutter, part: Part) -> None:
    steps = cutter.steps[part.start : part.end]
    pieces = [(job, list(own)) for job, own in itertools.groupby(steps, lambda step: step.job)]
    if len(pieces) > facts.JOB_SLOTS:
        message = f"this page has {len(pieces)} jobs, and the firmware's table has room for "
        hint = "move the later jobs to a page of their own"
        raise error(cutter.page, f"{message}{facts.JOB_SLOTS}", help=hint)
    wanted = [part.first_id, *(job.job_id for job, _ in pieces[1:])]
    for number, (job, own) in zip(_distinct_slots(wanted), pieces, strict=True):
        new = Builder.at_end(body_of(page), job)(cert.JobOp(number))
        new.attributes = dict(job.attributes)
        body_of(new).add_ops([detached(step.op) for step in own if step.op])


def _distinct_slots(ids: Sequence[int]) -> list[int]:
    """The first job that wants a place in the table keeps its id; the others take free places."""
    slots = [number % facts.JOB_SLOTS for number in ids]
    free = (slot for slot in range(facts.JOB_SLOTS) if slot not in slots)
    return [number if slots.index(slots[n]) == n else next(free) for n, number in enumerate(ids)]
