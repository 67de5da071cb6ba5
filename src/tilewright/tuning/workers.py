"""Runs trials on an executor whose workers may die."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait

import loky

from tilewright.tuning.results import Trial
from tilewright.tuning.search import Point

_RETRIES = 2


class Workers:
    """The user's executor, or else processes on this computer. Those also replace a broken one."""

    def __init__(self, executor: Executor | None, run: Callable[[bytes], Trial], most: int) -> None:
        self._executor, self._is_own, self._run, self._most = executor, False, run, most

    def close(self) -> None:
        if self._is_own and self._executor:
            self._executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
        self._executor = None

    def _submit(self, job: bytes) -> Future[Trial]:
        if self._executor:
            try:
                return self._executor.submit(self._run, job)
            except BrokenExecutor:
                self.close()
        # Unlike those of `multiprocessing`, these processes do not run the user's script again.
        quiet = {"TILEWRIGHT_PROGRESS": "0"}  # The sweep has a bar of its own.
        pool: Executor = loky.ProcessPoolExecutor(min(loky.cpu_count(), self._most), env=quiet)
        self._executor, self._is_own = pool, True
        return pool.submit(self._run, job)

    def results(self, jobs: Mapping[Point, bytes]) -> Iterator[tuple[Point, Trial]]:
        """Each job's trial, as it ends."""
        pending: dict[Future[Trial], Point] = {}
        lost = []
        try:
            for point, job in jobs.items():
                pending[self._submit(job)] = point
            while pending:
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    point = pending.pop(future)
                    if future.cancelled() or future.exception():
                        lost.append(point)
                    else:
                        yield point, future.result()
        finally:
            for future in pending:
                future.cancel()
        for point in sorted(lost):
            yield point, self._alone(jobs[point])

    def _alone(self, job: bytes) -> Trial:
        """One death can fail a whole pool's jobs, so only a job that fails alone is to blame."""
        for _ in range(_RETRIES):
            future = self._submit(job)
            try:
                return future.result()
            except Exception as error:
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
        return Trial({}, reason=f"its worker failed {1 + _RETRIES} times, last with {cause}")
