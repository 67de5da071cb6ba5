"""Gives control code the form that every version of AMD's assembler takes, and leaves as it is.

There a label belongs to one uC and is loaded once, a file is included once, case does not tell
labels apart, no two jobs of a file share an id, and each group of jobs brings its own data.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from tilewright import limits
from tilewright.diagnostics import DesignError, InputError
from tilewright.formats.cert.code import ControlCode, Instruction, Job, Page, instructions_in
from tilewright.formats.cert.paging import groups_in
from tilewright.target import control_code as facts

_LABEL = re.compile(r"[A-Za-z_]\w*", re.ASCII)
#: The labels under which the assembler adds its own routines for preemption.
_ROUTINES = frozenset(f"{verb}_{n}" for verb in ("save", "restore") for n in (1, 2, 3))


def separated(code: ControlCode, file_stem: str = "") -> ControlCode:
    """No section is named `file_stem`, so that none takes the place of the main file."""
    for name in (*code.sections, *code.chains, *code.tables):
        if not _LABEL.fullmatch(name):
            hint = "use only letters, digits and underscores"
            raise InputError(f"the name '{name}' cannot be a label in assembly", help=hint)
    return _Separator(code, file_stem).run()


def check_preemption(target: facts.Target, controller: int, point: Instruction) -> None:
    if not target.preempts:
        message = f"{target.name} has no preemption, so AMD's assembler refuses this"
        raise DesignError(message, point.location, help="leave it out, or write for npu3")
    if target is facts.AIE4 and controller % 2:
        message = f"AMD's assembler can save and restore only on even uCs, and this is {controller}"
        raise DesignError(message, point.location)


class _Separator:
    def __init__(self, code: ControlCode, file_stem: str) -> None:
        self.old, self.new = code, ControlCode(code.target, code.columns)
        self.wanted = {name.lower() for name in (*code.sections, *code.chains, *code.tables)}
        self.taken = {*_ROUTINES, file_stem.lower()}
        self.copies = Counter[str]()
        self.labels: dict[tuple[str, Hashable], str] = {}
        self.used: set[str] = set()
        self.page_count = 0

    def run(self) -> ControlCode:
        for number, pages in sorted(self.old.pages.items()):
            if any(pages):
                self.new.pages[number] = self._stream(pages, number, ())
        for name in self.old.sections:
            if name not in self.used:
                home = min(self.new.pages, default=0)
                self.new.pages.setdefault(home, [[Job(0, ())]])  # Or it would be the uC's entry.
                self._section(name, self._fresh(name.lower()), home, ())
        return self.new

    def _fresh(self, name: str) -> str:
        label = name
        while label.lower() in self.taken or (label != name and label.lower() in self.wanted):
            self.copies[name] += 1
            label = f"{name}_{self.copies[name]}"
        self.taken.add(label.lower())
        return label

    def _section(self, name: str, label: str, home: int, within: tuple[str, ...]) -> str:
        self.used.add(name)
        self.new.homes[label] = home
        pages = self._stream(self.old.sections[name], home, (*within, name))
        self.new.sections[label] = pages or [[Job(0, ())]]  # A label needs a page to stand for.
        return label

    def _stream(self, pages: Sequence[Page], home: int, within: tuple[str, ...]) -> list[Page]:
        self.page_count += len(pages) or 1
        if self.page_count > limits.CONTROL_PAGES:
            raise DesignError(
                f"with a section for each load, this has over {limits.CONTROL_PAGES} pages"
            )
        return list(_distinct_ids([self._page(page, home, within) for page in pages if page]))

    def _page(self, page: Page, home: int, within: tuple[str, ...]) -> Page:
        patched = {each.patched_table for each in instructions_in([page])}
        jobs, users = [], Counter[str]()
        for group in groups_in(page):
            members = [page[position] for position in group]
            data = self.old.data_of(instructions_in([members]))
            labels = self._data(data, users)
            users.update(name for name in data if name not in patched)  # All must see a patch.
            for job in members:
                steps = [self._step(each, labels, home, within) for each in job.instructions]
                jobs.append(job._replace(instructions=steps))
        return jobs

    def _data(self, names: Sequence[str], users: Counter[str]) -> dict[str, str]:
        """The label of each name's copy, for a group that follows so many `users` on its page."""
        labels: dict[str, str] = {}
        for name in (name for name in names if name in self.old.tables):
            labels[name] = self._label(name, users[name])
            self.new.tables[labels[name]] = self.old.tables[name]
        for name in (name for name in names if name in self.old.chains):
            chain = tuple(each._replace(table=labels[each.table]) for each in self.old.chains[name])
            labels[name] = self._label(name, (users[name], chain))
            self.new.chains[labels[name]] = chain
        return labels

    def _label(self, name: str, copy: Hashable) -> str:
        if (name, copy) not in self.labels:
            self.labels[name, copy] = self._fresh(name)
        return self.labels[name, copy]

    def _step(
        self, step: Instruction, labels: dict[str, str], home: int, within: tuple[str, ...]
    ) -> Instruction:
        operands = tuple(labels.get(operand, operand) for operand in step.operands)
        if step.name in facts.LOADS:
            number, name = step.operands
            if name in within:
                raise DesignError(f"the section '{name}' loads itself without end", step.location)
            if len(within) > limits.NESTED_LOADS:
                message = f"sections load each other over {limits.NESTED_LOADS} deep here"
                raise DesignError(message, step.location)
            operands = number, self._section(name, self._fresh(name.lower()), home, within)
        elif step.name == "preempt":
            check_preemption(self.old.target, home, step)
            operands = step.operands[0], *(self._routine(n, home) for n in step.operands[1:])
        return step._replace(operands=operands)

    def _routine(self, name: str, home: int) -> str:
        """A uC's points may share these. One that does not exist is the assembler's to supply."""
        is_new = (name.lower(), (name, home)) not in self.labels
        label = self._label(name.lower(), (name, home))
        if is_new and name in self.old.sections:
            self._section(name, label, home, ())
        return label


def _distinct_ids(pages: Sequence[Page]) -> Iterator[Page]:
    """A job whose id an earlier one has gets another, with the same place in the page's table."""
    written, seen = {job.id for page in pages for job in page}, set[int]()
    spare = [
        (n for n in range(slot, facts.JOB_IDS, facts.JOB_SLOTS) if n not in written)
        for slot in range(facts.JOB_SLOTS)
    ]
    for page in pages:
        jobs, slots = [], {job.id % facts.JOB_SLOTS for job in page}
        for job in page:
            if job.id in seen:
                others = (ids for slot, ids in enumerate(spare) if slot not in slots)
                number = next(itertools.chain(spare[job.id % facts.JOB_SLOTS], *others), None)
                if number is None:
                    raise DesignError("there is no id left for this job", job.location)
                job = job._replace(id=number)
                slots.add(number % facts.JOB_SLOTS)
            seen.add(job.id)
            jobs.append(job)
        yield jobs
