"""Many seeds on several processes, and a small reproducer for each kind of failure."""

from __future__ import annotations

import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

from tilewright.collector import collecting_seldom
from tilewright.diagnostics import InputError
from tilewright.fuzz import api_kernels
from tilewright.fuzz.cases import MEMORY_BYTES, Case, Node, indented, unit
from tilewright.fuzz.host import MOST_CASES
from tilewright.fuzz.kernels import generate
from tilewright.fuzz.shrink import shrink
from tilewright.fuzz.trial import Verdict, try_cases


def _case(seed: int, backend: str) -> Case:
    """Peano adds floats in the vector unit, which rounds unlike the host, and has no API."""
    if seed % 2 and backend == "native":
        return api_kernels.generate(seed)
    return generate(seed, floats=backend == "native")


def _try_seeds(backend: str, arch: str, seeds: range) -> list[tuple[int, Verdict]]:
    with collecting_seldom():
        verdicts = try_cases([_case(seed, backend) for seed in seeds], backend, arch)
    return list(zip(seeds, verdicts, strict=True))


def verdicts(seeds: range, backend: str, arch: str, jobs: int = 1) -> Iterator[tuple[int, Verdict]]:
    """Each seed with its verdict, in order."""
    size = min(MOST_CASES, -(-len(seeds) // jobs) or 1)
    batches = [seeds[at : at + size] for at in range(0, len(seeds), size)]
    work = partial(_try_seeds, backend, arch)
    if min(jobs, len(batches)) <= 1:
        yield from (each for batch in batches for each in work(batch))
        return
    pool = ProcessPoolExecutor(min(jobs, len(batches)), get_context("spawn"))
    try:
        yield from (each for done in pool.map(work, batches) for each in done)
    finally:
        pool.shutdown(cancel_futures=True)


def reproducer(seed: int, verdict: Verdict, backend: str, arch: str, seconds: float) -> str:
    """A C file that fails as the seed's case does, and is as small as `seconds` allowed."""

    def fail(cases: list[Case]) -> list[bool]:
        return [each.signature == verdict.signature for each in try_cases(cases, backend, arch)]

    case = shrink(_case(seed, backend), fail, seconds)
    (final,) = try_cases([case], backend, arch)
    lines = [
        f"{final.kind}: {final.message}",
        f"Cut down from: tilewright fuzz --backend {backend} --seed {seed} --count 1",
        f"Each round calls `run` on {MEMORY_BYTES} bytes of the seed's, which hold:",
        *(f"  {f.type} {f.name}[{f.length}] at {f.offset}" for f in case.fields),
    ]
    comment = "".join(f"// {line}\n" for line in "\n".join(lines).splitlines())
    return comment + indented(unit([case], [""]))


def replay(text: str, name: str, backend: str, arch: str) -> Verdict:
    """Tries a reproducer, which may have been edited, on the memories of its seed."""
    origin = re.search(r"^// Cut down from: .*--backend (\w+) --seed (\d+)", text, re.M)
    if origin is None:
        raise InputError(f"'{name}' lacks the line that says which seed it was cut down from")
    code = Node(("#define run @run\n", text.replace("@", " "), "\n"))
    return try_cases([replace(_case(int(origin[2]), origin[1]), code=code)], backend, arch)[0]
