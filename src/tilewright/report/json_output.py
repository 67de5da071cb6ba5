"""The `--json` file. Users' scripts read it, so its keys are spelled out rather than derived."""

from __future__ import annotations

import json
from collections.abc import Sequence

from tilewright.diagnostics import Diagnostic, Location
from tilewright.sim.result import RunResult

JSON_VERSION = 1


def json_text(status: int, findings: Sequence[Diagnostic], runs: Sequence[RunResult]) -> str:
    content = {
        "version": JSON_VERSION,
        "status": status,
        "findings": list(map(finding_fields, findings)),
        "runs": list(map(run_fields, runs)),
    }
    return json.dumps(content, indent=2) + "\n"


def finding_fields(finding: Diagnostic) -> dict[str, object]:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "message": finding.message,
        "location": _place(finding.location),
        "notes": [{"message": n.message, "location": _place(n.location)} for n in finding.notes],
        "help": finding.help,
    }


def run_fields(run: RunResult) -> dict[str, object]:
    fields = {"device": run.device, "finished": run.finished, "cycles": run.cycles}
    fields["cycles_per_second"] = run.cycles_per_second
    if run.design:
        fields["design"] = run.design
    if run.kernels:
        fields["kernels"] = [
            {"name": k.name, "calls": k.calls, "cycles": k.cycles, "cores": k.cores}
            for k in run.kernels
        ]
    if bottleneck := run.bottleneck:
        fields["bottleneck"] = {"name": bottleneck.name, "busy": bottleneck.busy}
    return fields


def _place(location: Location | None) -> dict[str, object] | None:
    return location._asdict() if location else None
