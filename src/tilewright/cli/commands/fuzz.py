"""Tests a core's compiler on random C kernels, against the host back end."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tilewright import files
from tilewright.diagnostics import DesignError, InputError, Location
from tilewright.environment import exported
from tilewright.settings import current_settings

if TYPE_CHECKING:
    from tilewright.fuzz.trial import Verdict

_MOST_REPRODUCERS = 5
_PROGRESS_EVERY = 500


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("tilewright fuzz", description=__doc__, allow_abbrev=False)
    chosen = "peano" if current_settings().backend == "peano" else "native"
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="try a reproducer again instead")
    add("-n", "--count", type=int, default=100, metavar="N", help="how many kernels (100)")
    add("--seed", type=int, default=0, help="the first kernel's seed; the others follow it (0)")
    add("--backend", choices=("native", "peano"), default=chosen, help="the compiler to test")
    add("--arch", choices=("aie2", "aie2p"), default="aie2", help="the core")
    add("-j", "--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="processes")
    add("--shrink", type=float, default=60, metavar="SECONDS", help="for each reproducer (60)")
    add("-o", "--output", type=Path, default=Path(), metavar="FOLDER", help="for reproducers")
    options = parser.parse_args(argv)
    for name, least in (("count", 1), ("jobs", 1), ("seed", 0), ("shrink", 0)):
        if not getattr(options, name) >= least:
            raise InputError(f"--{name} is {getattr(options, name)}, but must be {least} or more")
    return options


@contextlib.contextmanager
def _own_cache() -> Iterator[None]:
    """Thousands of kernels that never come again would push the user's own out of the cache."""
    with (
        tempfile.TemporaryDirectory(prefix="tilewright-", ignore_cleanup_errors=True) as folder,
        exported({"NPU_CACHE_HOME": folder}),
    ):
        yield


def _try_all(options: argparse.Namespace) -> dict[int, Verdict]:
    from tilewright.fuzz.campaign import verdicts

    seeds, found = range(options.seed, options.seed + options.count), {}
    for seed, verdict in verdicts(seeds, options.backend, options.arch, options.jobs):
        found[seed] = verdict
        if verdict.kind:
            print(
                f"seed {seed}: {verdict.kind}: {verdict.message.splitlines()[0]}", file=sys.stderr
            )
        if len(found) % _PROGRESS_EVERY == 0 and len(found) < len(seeds):
            print(f"{len(found)} of {len(seeds)} kernels", flush=True)
    return found


def _summarize(found: list[Verdict], backend: str, seconds: float) -> None:
    tried = [verdict for verdict in found if verdict.fits]
    good = sum(not verdict.kind for verdict in tried)
    lines = [
        f"{good} of {len(tried)} kernels agree with the host and are lint-clean on {backend}, "
        f"in {seconds:.0f} s"
    ]
    if len(tried) < len(found):
        lines.append(f"{len(found) - len(tried)} more did not fit into a core")
    if total := sum(verdict.instructions for verdict in tried):
        share = sum(verdict.seen_in_real_binaries for verdict in tried) / total
        lines.append(f"{share:.1%} of their {total} instructions have a form seen in real binaries")
    print(*lines, sep="\n", flush=True)


def _write_reproducers(failures: dict[int, Verdict], options: argparse.Namespace) -> None:
    """The first failure of each kind goes before the second of any."""
    from tilewright.fuzz.campaign import reproducer

    firsts = {verdict.signature: seed for seed, verdict in reversed(failures.items())}
    for seed in list(dict.fromkeys([*sorted(firsts.values()), *failures]))[:_MOST_REPRODUCERS]:
        path = options.output / f"fuzz-{seed}.c"
        text = reproducer(seed, failures[seed], options.backend, options.arch, options.shrink)
        with contextlib.suppress(OSError):  # Writing says what is wrong.
            options.output.mkdir(parents=True, exist_ok=True)
        files.write_whole(path, text.encode())
        print(f"seed {seed}: a reproducer is in '{path}'", file=sys.stderr)


def _replay(path: Path, backend: str, arch: str) -> int:
    from tilewright.fuzz.campaign import replay

    verdict = replay(files.read_text(path), str(path), backend, arch)
    if verdict.kind or not verdict.fits:
        cause = f"{verdict.kind}: {verdict.message}" if verdict.kind else "it does not fit a core"
        raise DesignError(cause, Location(str(path)))
    print(f"'{path}' agrees with the host and is lint-clean on {backend}")
    return 0


def main(argv: list[str]) -> int:
    from tilewright.fuzz.compilers import peano_clang
    from tilewright.isa import core_target

    options = _parse(argv)
    core_target(options.arch)
    if options.backend == "peano":
        peano_clang()
    if options.file:
        return _replay(options.file, options.backend, options.arch)
    with _own_cache():
        start = time.perf_counter()
        found = _try_all(options)
        failures = {seed: verdict for seed, verdict in found.items() if verdict.kind}
        _summarize(list(found.values()), options.backend, time.perf_counter() - start)
        _write_reproducers(failures, options)
    return 1 if failures else 0
