"""How a command learns what its child processes did.

A journal is a folder. Each process appends its records, a line of JSON each, to a file of its own.
"""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import TypeVar

from tilewright.records import from_json, to_json

Record = TypeVar("Record")


def append(folder: str, record: object) -> None:
    """`record` is a dataclass."""
    # A process may outlive the command that made the folder.
    with (
        contextlib.suppress(FileNotFoundError),
        open(Path(folder, f"{os.getpid()}.jsonl"), "a", encoding="utf-8") as file,
    ):
        file.write(to_json({type(record).__name__: record}) + "\n")


def read(folder: str | Path, kind: type[Record]) -> list[Record]:
    """The records of one class, process by process. A line that was cut short is left out."""
    name = kind.__name__
    return [
        from_json(kind, json.loads(line)[name])
        for path in sorted(Path(folder).glob("*.jsonl"), key=lambda p: p.stat().st_mtime_ns)
        for line in path.read_text("utf-8").splitlines(keepends=True)
        if line.startswith(f'{{"{name}"') and line.endswith("\n")
    ]
