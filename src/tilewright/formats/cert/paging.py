"""How AMD's assembler, aiebu, orders jobs and shares them out among pages.

It places a whole group of jobs at a time, each with all the data that it uses, and begins a new
page at `.eop` or when the next group does not fit.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.diagnostics import DesignError, Diagnostic, Note
from tilewright.formats.cert.code import ControlCode, Job, Page, instructions_in
from tilewright.target import control_code as facts

#: These may wait for what a later job of their page does.
WAITS_FOR_OTHERS = ("wait_tcts", "remote_barrier", "poll32", "maskpoll32", "rel_acq_sync")


class Layout(NamedTuple):
    """The contents of one page. A label stands in `data` once for each group that uses it."""

    jobs: Sequence[Job] = ()
    data: Sequence[str] = ()
    job_bytes: int = 0
    data_bytes: int = 0

    def joined(self, other: Layout) -> Layout:
        return Layout(
            [*self.jobs, *other.jobs],
            [*self.data, *other.data],
            self.job_bytes + other.job_bytes,
            self.data_bytes + other.data_bytes,
        )

    @property
    def text_bytes(self) -> int:
        return self.job_bytes + facts.INSTRUCTIONS["eof"].size

    @property
    def data_start(self) -> int:
        return self.text_bytes + -self.text_bytes % facts.DATA_ALIGNMENT

    @property
    def length(self) -> int:
        body = self.data_start + self.data_bytes if self.data else self.text_bytes
        return facts.HEADER_BYTES + body

    @property
    def fits(self) -> bool:
        return facts.HEADER_BYTES + self.data_start + self.data_bytes <= facts.PAGE_BYTES


def groups_in(jobs: Page) -> list[list[int]]:
    """By position: each job, then all that local barriers link it to, then those it launches."""
    barriers = [job.operands_of("local_barrier") for job in jobs]
    users: dict[int, list[int]] = defaultdict(list)
    for position, own in enumerate(barriers):
        for barrier in own:
            users[barrier].append(position)
    positions = {job.id: position for position, job in enumerate(jobs)}
    groups, placed = [], set[int]()
    for position, job in enumerate(jobs):
        if position in placed:
            continue
        members, pending = [position], list(barriers[position])
        for barrier in pending:  # It grows as more jobs are drawn in.
            for user in users.pop(barrier, ()):
                members.append(user)
                pending += dict.fromkeys(b for b in barriers[user] if b in users)
        members += [positions[n] for n in job.operands_of("launch_job") if n in positions]
        groups.append([member for member in dict.fromkeys(members) if member not in placed])
        placed.update(members)
    return groups


def moved_jobs(code: ControlCode) -> Iterator[Diagnostic]:
    """A remark for each page whose jobs will not start in the order of the text."""
    for pages in (*code.pages.values(), *code.sections.values()):
        for page in pages:
            order = [position for group in groups_in(page) for position in group]
            if (place := next((n for n, own in enumerate(order) if own != n), None)) is not None:
                early, late = page[order[place]], page[place]
                message = f"job {early.id} starts before job {late.id}"
                reason = "the assembler moves jobs that share a local barrier together"
                yield Diagnostic(f"{message}: {reason}", early.location, severity="remark")


def job_bytes(job: Job) -> int:
    return facts.JOB_OVERHEAD + sum(facts.INSTRUCTIONS[each.name].size for each in job.instructions)


def data_bytes(code: ControlCode, label: str) -> int:
    if label in code.chains:
        return facts.DESCRIPTOR_BYTES * len(code.chains[label])
    return 4 * len(code.tables[label])


def lay_out(code: ControlCode, pages: Sequence[Page], warnings: list[Diagnostic]) -> list[Layout]:
    """The pages of a uC's own code, or of a section, as the assembler makes them."""
    _check_barriers(pages)
    done: list[Layout] = []
    for page in pages:
        parts: list[Layout] = []
        for group in groups_in(page):
            layout = _group(code, [page[position] for position in group])
            if parts and (joined := parts[-1].joined(layout)).fits:
                parts[-1] = joined
            else:
                parts.append(layout)
        earlier = instructions_in(part.jobs for part in parts[:-1])
        if wait := next((each for each in earlier if each.name in WAITS_FOR_OTHERS), None):
            message = "the assembler begins a new page here, so this job starts later"
            notes = (Note("this wait hangs if it needs a job of a later page", wait.location),)
            place = parts[-1].jobs[0].location
            warnings.append(Diagnostic(message, place, notes, severity="warning"))
        done += parts
    for layout in done:
        _check_launches(layout.jobs)
    return done


def _group(code: ControlCode, jobs: Sequence[Job]) -> Layout:
    data = code.data_of(instructions_in([jobs]))
    sizes = sum(map(job_bytes, jobs)), sum(data_bytes(code, label) for label in data)
    if not (layout := Layout(jobs, data, *sizes)).fits:
        others = ", the jobs that must share its page" if len(jobs) > 1 else ""
        raise DesignError(
            f"job {jobs[0].id}{others} and the data need {layout.length} bytes, "
            f"and a page holds {facts.PAGE_BYTES}",
            jobs[0].location,
        )
    return layout


def _check_barriers(pages: Sequence[Page]) -> None:
    homes: dict[int, int] = {}
    for position, page in enumerate(pages):
        for each in instructions_in([page]):
            for number in each.named(facts.Operand.LOCAL_BARRIER):
                if homes.setdefault(number, position) != position:
                    message = f"lb{number} is used on both sides of the end of a page"
                    raise DesignError(message, each.location, help="use another barrier")


def _check_launches(jobs: Page) -> None:
    deferred = {job.id for job in jobs if job.start == "start_job_deferred"}
    for each in instructions_in([jobs]):
        if each.name == "launch_job" and each.operands[0] not in deferred:
            raise DesignError(f"this page has no deferred job {each.operands[0]}", each.location)
