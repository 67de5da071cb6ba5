"""Cuts control code into pages that fit a uC's memory.

A page's jobs are laid end to end, and a cut falls between two steps. What comes after it starts
only when all before it has ended, with the job's registers and the page's data loaded afresh.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import Operation

from tilewright.diagnostics import Diagnostic
from tilewright.formats.control_code import ControlCode, Instruction
from tilewright.ir import error, note, warning
from tilewright.ir.builder import Builder, ancestor, body_of, children, descendants, erase
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.aiex import cert
from tilewright.passes.cert.encode import Encoder, configures, controller_of, jobs_of, pages_in
from tilewright.target import control_code as facts

_ALONE = (cert.LoadPdiOp, cert.PreemptOp)  # These swap the page out, so each needs its own.
_WAIT_FOR_OTHERS = (cert.WaitTokensOp, cert.RemoteBarrierOp, cert.Poll32Op, cert.MaskPoll32Op)


class _Step(NamedTuple):
    job: cert.JobOp
    op: cert.InstructionOp | None  # None stands for a job with no steps.
    instruction: Instruction | None


class _Tie(NamedTuple):
    """Steps that must share a page, by their positions."""

    first: int
    last: int
    reason: str


def legalize_pages(device: aie.DeviceOp) -> list[Diagnostic]:
    """Puts each job into a page that fits, and each page into the group of its uC."""
    encoder, found = Encoder(device), []
    ids = itertools.count(max((j.job_id for j in descendants(device, cert.JobOp)), default=0) + 1)
    for scope in (device, *descendants(device, cert.SectionOp)):
        pages = pages_in(scope)
        first = next((op for op in children(scope, Operation) if _holds_jobs(op)), None)
        for page in pages:
            if first and page is not first and page.parent is first.parent and configures(page):
                Builder.before(first).place(body_of(scope).detach_op(page))
            found += _Cutter(page, encoder).rewrite(ids)
    return found


def _holds_jobs(op: Operation) -> bool:
    return isinstance(op, cert.PageOp | cert.JobOp | cert.GroupOp)


class _Cutter:
    def __init__(self, page: Operation, encoder: Encoder) -> None:
        self.page, self.code, self.steps = page, encoder.code, list[_Step]()
        for job, encoded in zip(jobs_of(page), encoder.page(page), strict=True):
            pairs = zip(children(job, cert.InstructionOp), encoded.instructions, strict=True)
            self.steps += [_Step(job, *pair) for pair in pairs] or [_Step(job, None, None)]
        self.ties: dict[int, _Tie] = {}
        for tie in (*self._barriers(), *self._registers(), *self._patches()):
            self.ties |= dict.fromkeys(range(tie.first + 1, tie.last + 1), tie)
        # Such a wait may be for what a later job does, and would then never end on its own page.
        waits = (n for n, step in enumerate(self.steps) if isinstance(step.op, _WAIT_FOR_OTHERS))
        self.waits = [n for n in waits if self.steps[n].job is not self.steps[-1].job]

    def _barriers(self) -> Iterator[_Tie]:
        first: dict[int, int] = {}
        for position, (_, op, _) in enumerate(self.steps):
            if isinstance(op, cert.LocalBarrierOp):
                number = op.local_barrier_id
                yield _Tie(first.setdefault(number, position), position, f"the uses of lb{number}")

    def _registers(self) -> Iterator[_Tie]:
        written: dict[tuple[Operation, int | None], int] = {}
        for position, (job, op, _) in enumerate(self.steps):
            for register in op.reads() if op else ():
                if register < facts.JOB_REGISTERS and (job, register) in written:
                    yield _Tie(written[job, register], position, f"r{register} from its use")
                    written[job, register] = position
            written[job, op.writes() if op else None] = position

    def _patches(self) -> Iterator[_Tie]:
        patched: dict[str, int] = {}
        for position, (_, _, instruction) in enumerate(self.steps):
            for table in _tables(self.code, instruction):
                if table in patched:
                    yield _Tie(patched[table], position, f"the patch of '{table}' from its use")
                if table in patched or (instruction and instruction.patched_table):
                    patched[table] = position

    def _reach(self, start: int) -> int:
        """Where a page that begins at `start` would have to end at the latest."""
        size, jobs, data = facts.PAGE_OVERHEAD, set(), set[str]()
        for position in range(start, len(self.steps)):
            job, op, instruction = self.steps[position]
            if isinstance(op, _ALONE):
                return max(position, start + 1)
            size += facts.JOB_OVERHEAD * (job not in jobs) + _bytes(self.code, instruction, data)
            jobs.add(job)
            if size > facts.PAGE_BYTES or len(jobs) > facts.JOB_SLOTS:
                return position
        return len(self.steps)

    def _cuts(self) -> list[int]:
        cuts = [0]
        while cuts[-1] < len(self.steps):
            start, reach = cuts[-1], self._reach(cuts[-1])
            free = [cut for cut in range(reach, start, -1) if cut not in self.ties]
            if not free:
                raise self._refusal(start, reach)
            wait = next((n for n in self.waits if n >= start), len(self.steps))
            safe = (cut for cut in free if cut <= wait or cut == len(self.steps))
            cuts.append(next(safe, free[0]))
        return cuts

    def _refusal(self, start: int, reach: int) -> Exception:
        job, op, _ = self.steps[reach if reach < len(self.steps) else start]
        if reach == start:
            message = f"one step here needs more than a page of {facts.PAGE_BYTES} bytes"
            hint = "share its data out among several chains"
            return error(self.page, message, note(op or job, "it is this one"), help=hint)
        first, _, reason = self.ties[reach]
        return error(
            self.page,
            f"this does not fit one page, and cutting it would separate {reason}",
            note(self.steps[first].op or job, "what must stay together begins here"),
            note(op or job, "and this must begin a new page"),
            help=f"a page holds {facts.PAGE_BYTES} bytes, and a load or a preemption point alone",
        )

    def rewrite(self, ids: Iterator[int]) -> list[Diagnostic]:
        cuts, page, at = self._cuts(), self.page, Builder.before(self.page)
        found = self._side_effects(cuts[1:-1])
        if (number := controller_of(page)) and not ancestor(page, cert.GroupOp):
            if ancestor(page, cert.SectionOp):
                raise error(page, "a section runs on the uC that loads it, and has no placement")
            at = Builder.at_end(body_of(at(cert.GroupOp(number))), page)
        begun: set[Operation] = set()
        for start, end in itertools.pairwise(cuts):
            _fill(at(cert.PageOp()), self.steps[start:end], begun, ids)
        erase(page)
        return found

    def _side_effects(self, cuts: Sequence[int]) -> list[Diagnostic]:
        if cuts and self.waits and self.waits[0] < cuts[-1]:
            job, op, _ = self.steps[self.waits[0]]
            wait = note(op or job, "this wait hangs if it needs one of them")
            return [warning(self.page, "this page is cut, so its later jobs start later", wait)]
        forced = any(isinstance(step.op, _ALONE) for step in self.steps)
        if cuts and not forced and isinstance(self.page, cert.JobOp) and not configures(self.page):
            remark = warning(self.page, f"this job is cut into {len(cuts) + 1} pages")
            return [replace(remark, severity="remark")]
        return []


def _fill(
    page: cert.PageOp, steps: Sequence[_Step], begun: set[Operation], ids: Iterator[int]
) -> None:
    """The first part of a job keeps its id, unless that place in the page's table is taken."""
    slots: set[int] = set()
    for job, part in itertools.groupby(steps, lambda step: step.job):
        number = next(ids) if job in begun else job.job_id
        while number % facts.JOB_SLOTS in slots:
            number = next(ids)
        slots.add(number % facts.JOB_SLOTS)
        begun.add(job)
        new = Builder.at_end(body_of(page), job)(cert.JobOp(number))
        new.attributes = dict(job.attributes)
        body_of(new).add_ops([body_of(job).detach_op(step.op) for step in part if step.op])


def _tables(code: ControlCode, instruction: Instruction | None) -> list[str]:
    if instruction and instruction.chain:
        return [descriptor.table for descriptor in code.chains[instruction.chain]]
    return [instruction.patched_table] if instruction and instruction.patched_table else []


def _bytes(code: ControlCode, instruction: Instruction | None, data: set[str]) -> int:
    """What an instruction adds to a page that holds the chains and tables in `data`."""
    if instruction is None:
        return 0
    size = facts.INSTRUCTIONS[instruction.name].size
    if instruction.chain and instruction.chain not in data:
        size += facts.DESCRIPTOR_BYTES * len(code.chains[instruction.chain])
        data.add(instruction.chain)
    for table in set(_tables(code, instruction)) - data:
        size += -(-4 * len(code.tables[table]) // facts.DATA_ALIGNMENT) * facts.DATA_ALIGNMENT
        data.add(table)
    return size
