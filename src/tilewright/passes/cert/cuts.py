"""Where to cut a page that does not fit a uC's memory.

A page's jobs are laid end to end, and a cut falls between two steps. What comes after it starts
only when all before it has ended, with the job's registers and the page's data loaded afresh.
A part that is too full loses about half a page from its front, until every part fits.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import Operation

from tilewright.diagnostics import DesignError
from tilewright.formats.cert.code import ControlCode, Instruction, Job
from tilewright.formats.cert.paging import WAITS_FOR_OTHERS, data_bytes, groups_in
from tilewright.ir import error, note
from tilewright.ir.builder import children
from tilewright.ir.dialects.aiex import cert
from tilewright.passes.cert.encode import Encoder
from tilewright.target import control_code as facts

ALONE = (cert.LoadPdiOp, cert.PreemptOp)  # These swap the page out, so each needs its own.
_HALF = facts.FULL_PAGE_BYTES // 2


class Step(NamedTuple):
    job: cert.JobOp
    op: cert.InstructionOp | None  # None stands for a job with no steps.
    instruction: Instruction | None


class Part(NamedTuple):
    """The steps of one new page. Its first job may be the rest of one that was cut."""

    start: int
    end: int
    first_id: int


class _Tie(NamedTuple):
    """Steps that must share a page, by their positions."""

    first: int
    last: int
    reason: str


class Cutter:
    """`page` is the op that errors point at: a page, or the first of some jobs outside any."""

    def __init__(self, page: Operation, jobs: Sequence[cert.JobOp], encoder: Encoder) -> None:
        self.page, self.code, self.steps = page, encoder.code, list[Step]()
        for job in jobs:
            instructions = encoder.job(job).instructions
            pairs = zip(children(job, cert.InstructionOp), instructions, strict=True)
            self.steps += [Step(job, *pair) for pair in pairs] or [Step(job, None, None)]
        self.ties: dict[int, _Tie] = {}
        for tie in (*self._barriers(), *self._registers(), *self._patches()):
            self.ties |= dict.fromkeys(range(tie.first + 1, tie.last + 1), tie)
        self.alone = [n for n, step in enumerate(self.steps) if isinstance(step.op, ALONE)]
        # Such a wait may be for what a later job does, and would then never end on its own page.
        steps = enumerate(step.instruction for step in self.steps)
        waits = (n for n, step in steps if step and step.name in WAITS_FOR_OTHERS)
        together = isinstance(page, cert.PageOp)
        self.waits = [n for n in waits if together and self.steps[n].job is not jobs[-1]]
        self.too_full = False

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
            for table in tables_of(self.code, instruction):
                if table in patched:
                    yield _Tie(patched[table], position, f"the patch of '{table}' from its use")
                if table in patched or (instruction and instruction.patched_table):
                    patched[table] = position

    def parts(self) -> list[Part]:
        """The rest of a job that is cut takes the next id."""
        done: list[Part] = []
        pending = [Part(0, len(self.steps), self.steps[0].job.job_id)] if self.steps else []
        while pending:
            start, end, first_id = part = pending.pop()
            if (cut := self._forced_cut(start, end) or self._cut_for_size(start, end)) is None:
                done.append(part)
                continue
            job = self.steps[cut].job
            number = first_id if job is self.steps[start].job else job.job_id
            number = (number + self._inside_job(cut)) % facts.JOB_IDS
            pending += [Part(cut, end, number), Part(start, cut, first_id)]
        return done

    def _inside_job(self, cut: int) -> bool:
        return 0 < cut < len(self.steps) and self.steps[cut - 1].job is self.steps[cut].job

    def _forced_cut(self, start: int, end: int) -> int | None:
        alone = next((n for n in self.alone if start <= n < end), None)
        if alone is None or end - start == 1:
            return None
        cut, (job, op, _) = max(alone, start + 1), self.steps[alone]
        if tie := self.ties.get(cut):
            assert op is not None
            raise error(
                job,
                f"{op.name} needs a page of its own, and that would separate {tie.reason}",
                note(self.steps[tie.first].op or job, "what must stay together begins here"),
                note(op, "and this stands in its way"),
            )
        return cut

    def _groups(self, start: int, end: int) -> dict[Operation, int]:
        """The group in which the assembler would place each job of a part."""
        pieces = {
            job: Job(job.job_id, [step.instruction for step in own if step.instruction])
            for job, own in itertools.groupby(self.steps[start:end], lambda step: step.job)
        }
        ops, groups = list(pieces), groups_in(list(pieces.values()))
        return {ops[member]: number for number, group in enumerate(groups) for member in group}

    def _sizes(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """After each step, the bytes of a page that begins at `start`, and its tables' padding.

        The assembler gives each group of jobs its own copy of the data that it uses.
        """
        size, padding, groups = facts.PAGE_OVERHEAD, 0, self._groups(start, end)
        placed: dict[int, set[str]] = {group: set() for group in groups.values()}
        for position in range(start, end):
            job, _, instruction = self.steps[position]
            size += facts.JOB_OVERHEAD * (position == start or not self._inside_job(position))
            if instruction:
                size += facts.INSTRUCTIONS[instruction.name].size
                for label in set(self.code.data_of([instruction])) - placed[groups[job]]:
                    size += data_bytes(self.code, label)
                    padding += -data_bytes(self.code, label) % facts.DATA_ALIGNMENT
                    placed[groups[job]].add(label)
            yield size, padding

    def _cut_for_size(self, start: int, end: int) -> int | None:
        """None if the part is not full, or is full but fits and has no harmless cut."""
        free: dict[int, int] = {}
        past_half, overflow, size = end, None, 0
        for cut, (size, padding) in enumerate(self._sizes(start, end), start + 1):
            if cut < end and cut not in self.ties:
                free[cut] = size
            if size >= _HALF:
                past_half = min(past_half, cut)
            if overflow is None and size + padding > facts.PAGE_BYTES:
                overflow = cut - 1
            if free and overflow is not None:
                break
        if overflow is None and size < facts.FULL_PAGE_BYTES:
            return None
        last_job = self.steps[end - 1].job
        waits = (n for n in self.waits if n >= start and self.steps[n].job is not last_job)
        wait = next(waits, end)
        choices = [cut for cut in free if cut <= wait]
        if not choices:
            if overflow is None:
                return None
            if not free:
                raise self._refusal(start, overflow)
            choices = list(free)
        self.too_full = True
        halves = (cut for cut in (past_half, past_half - 1) if self._inside_job(cut))
        if (halfway := next(halves, None)) in choices:
            return halfway
        return min(choices, key=lambda cut: abs(free[cut] - _HALF))

    def _refusal(self, start: int, overflow: int) -> DesignError:
        job, op, _ = self.steps[overflow]
        if overflow == start:
            message = f"one step here needs more than a page of {facts.PAGE_BYTES} bytes"
            hint = "share its data out among several chains"
            return error(self.page, message, note(op or job, "it is this one"), help=hint)
        first, _, reason = self.ties[overflow]
        return error(
            self.page,
            f"this does not fit one page, and cutting it would separate {reason}",
            note(self.steps[first].op or job, "what must stay together begins here"),
            note(op or job, "and this must begin a new page"),
            help=f"a page holds {facts.PAGE_BYTES} bytes",
        )


def tables_of(code: ControlCode, instruction: Instruction | None) -> list[str]:
    if instruction and instruction.chain:
        return [descriptor.table for descriptor in code.chains[instruction.chain]]
    return [instruction.patched_table] if instruction and instruction.patched_table else []
