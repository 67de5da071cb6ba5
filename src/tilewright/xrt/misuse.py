"""Findings about the host program's own use of the driver, and how a context reports any."""

from __future__ import annotations

import sys

from tilewright import delivery
from tilewright.diagnostics import DesignError, Diagnostic, Location, Severity, TilewrightError
from tilewright.settings import Settings, current_settings
from tilewright.sim.engine.protocol import USE_READ
from tilewright.xrt.buffers import Buffer, Fate


class Reporter:
    """Gives each warning once, or under `strict` raises it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._printer = delivery.Printer()

    def warn(self, finding: Diagnostic) -> None:
        if finding.severity == "error":
            raise DesignError(finding)
        self._printer.report([finding], self.settings)

    def warn_late(self, finding: Diagnostic) -> None:
        """From a destructor, which cannot raise."""
        try:
            self.warn(finding)
        except DesignError as error:
            self.failed(error)
            print(error, file=sys.stderr)

    def failed(self, error: TilewrightError) -> None:
        delivery.publish(error.diagnostic, self.settings.journal)


def lifetime(location: Location | None) -> Diagnostic:
    message = (
        "a hardware context is destroyed before an instruction buffer that ran in it, "
        "which crashes the driver on Windows"
    )
    advice = "destroy the instruction buffer first, and the context last"
    return Diagnostic(message, location, (), advice, "lifetime", "warning")


def dropped_run(location: Location | None) -> Diagnostic:
    message = "a run is destroyed before anything has waited for it, which crashes XRT"
    return Diagnostic(message, location, (), "keep the run, and call its wait()", "lifetime")


def _stale(message: str, location: Location | None, advice: str, one_view: bool) -> Diagnostic:
    """A buffer with one view cannot give the stale data, so the run must not go on."""
    severity: Severity = "error" if one_view else "warning"
    return Diagnostic(message, location, (), advice, "stale-host-buffer", severity)


def unsent(buffer: Buffer, what: str, location: Location | None, use: int = USE_READ) -> Diagnostic:
    effect = (
        "a device reads the old contents"
        if use & USE_READ
        else "on a device those writes can reach memory late, on top of the run's results"
    )
    message = f"the host changed {what} after its last sync, so {effect}"
    advice = "sync the buffer to the device after writing to it"
    return _stale(message, location, advice, buffer.has_one_view)


_SYNC_BACK = "sync the buffer from the device before reading it"


def check_read(buffer: Buffer, size: int, offset: int, location: Location | None) -> None:
    if buffer.has_unread(size, offset):
        message = "the host reads a buffer that a run has written since its last sync"
        Reporter(current_settings()).warn(
            _stale(message, location, _SYNC_BACK, buffer.has_one_view)
        )


def watch_mapping(buffer: Buffer, location: Location | None) -> None:
    """Reads through a pointer cannot be seen. A result that is never fetched at all can."""
    size, one_view = buffer.size, buffer.has_one_view

    def judge(fate: Fate) -> None:
        if fate.written and not fate.collected:
            message = (
                f"a run wrote to a mapped buffer of {size} bytes that was never synced from the "
                "device, so the host saw only its old contents"
            )
            Reporter(current_settings()).warn_late(_stale(message, location, _SYNC_BACK, one_view))

    buffer.when_freed(judge)
