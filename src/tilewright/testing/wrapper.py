"""Running one command on an NPU: alone if the NPU is real, and again if it would not open."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tilewright.diagnostics import InputError
from tilewright.environment import inherited
from tilewright.installation.host import resolve_program
from tilewright.settings import CHIP, current_settings
from tilewright.xrt import PYXRT_FOLDER
from tilewright.xrt.hardware import Choice, choose_device, refuse_host_code_among

_PAUSES_SECONDS = (1.0, 4.0)
_OPEN_FAILURE = re.compile(rb"no\s+such\s+device|\bENODEV\b|err(?:no)?\s*=\s*-?19\b", re.IGNORECASE)
_WRONG_RESULT = re.compile(rb"\bFAIL(?:ED)?!|mismatch", re.IGNORECASE)
_LONGEST_PHRASE = 64


def _chosen_device(pause: Callable[[float], object]) -> Choice:
    """A chip that is insisted on gets as many tries to open as the command does."""
    settings = current_settings()
    for seconds in _PAUSES_SECONDS:
        try:
            return choose_device(settings)
        except InputError as error:
            if not _OPEN_FAILURE.search(str(error).encode()):
                raise
        pause(seconds)
    return choose_device(settings)


def _lock_path() -> Path:
    """The same for every user and every job, which the temporary folder of each is not."""
    shared = inherited().get("PROGRAMDATA", tempfile.gettempdir()) if os.name == "nt" else "/tmp"
    return Path(shared) / "tilewright-npu.lock"


def _device_lock() -> Any:
    """The system drops it when its holder dies, however that happens."""
    from filelock import FileLock

    return FileLock(_lock_path(), mode=0o666)


def _relay(source: Any, sink: Any, seen: set[re.Pattern[bytes]]) -> None:
    tail = b""
    while chunk := source.read1():
        tail = tail[-_LONGEST_PHRASE:] + chunk
        seen.update(pattern for pattern in (_OPEN_FAILURE, _WRONG_RESULT) if pattern.search(tail))
        try:
            sink.write(chunk)
            sink.flush()
        except OSError:  # Our reader has gone, so the command should see a closed pipe too.
            break
    source.close()


def _attempt(command: Sequence[str], variables: dict[str, str]) -> tuple[int, bool]:
    """The status, and whether the command failed only because the device would not open."""
    seen: set[re.Pattern[bytes]] = set()
    try:
        child = subprocess.Popen(
            command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    except OSError as error:
        raise InputError(f"cannot run '{command[0]}': {error.strerror}") from None
    with child:
        relay = threading.Thread(
            target=_relay, args=(child.stderr, sys.stderr.buffer, seen), daemon=True
        )
        relay.start()
        _relay(child.stdout, sys.stdout.buffer, seen)
        relay.join()
    status = child.returncode if child.returncode >= 0 else 128 - child.returncode
    return status, status != 0 and seen == {_OPEN_FAILURE}


def run_on_npu(
    family: str, command: Sequence[str], pause: Callable[[float], object] = time.sleep
) -> int:
    device, variables = _chosen_device(pause), inherited()
    simulated = not device.is_chip
    if simulated:
        folders = filter(None, [str(PYXRT_FOLDER), variables.get("PYTHONPATH")])
        variables |= {"TILEWRIGHT_DEVICE": family, "PYTHONPATH": os.pathsep.join(folders)}
    elif device.family != family:
        advice = f"set TILEWRIGHT_DEVICE={family} to simulate one"
        raise InputError(f"the chip is an {device.family}, not an {family}", help=advice)
    else:
        refuse_host_code_among(command[1:])
        variables["TILEWRIGHT_DEVICE"] = CHIP  # A chip that is busy must not mean a simulated pass.
    variables.pop("NPU2", None)
    variables |= {"NPU2": "1"} if family == "npu2" else {}
    command = resolve_program(command)
    if not simulated and (journal := variables.get("TILEWRIGHT_JOURNAL")):
        Path(journal, "hardware").touch()  # A real driver does not say that it ran something.
    for seconds in (*_PAUSES_SECONDS, None):
        with nullcontext() if simulated else _device_lock():
            status, may_retry = _attempt(command, variables)
        if not may_retry or seconds is None:
            break
        print(
            f"the device did not open; trying again in {seconds:g} s", file=sys.stderr, flush=True
        )
        pause(seconds)
    return status
