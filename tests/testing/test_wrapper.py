import subprocess
import sys

import filelock
import pytest

from tilewright.testing import wrapper
from tilewright.xrt.hardware import Choice


def attempts(tmp_path, code):
    """The status, and the pauses made, for a Python command that knows its attempt's number."""
    counter, pauses = tmp_path / "count", []
    prelude = (
        f"import os, sys; f = open({str(counter)!a}, 'a'); f.write('x'); n = f.tell(); f.close()"
    )
    status = wrapper.run_on_npu("npu1", [sys.executable, "-c", f"{prelude}\n{code}"], pauses.append)
    assert len(counter.read_text()) == len(pauses) + 1
    return status, pauses


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("sys.exit(7)", (7, [])),
        ("print('No such device')", (0, [])),
        ("sys.exit(n < 2 and 'open: No such device')", (0, [1])),
        ("print('no such device with index 0'); sys.exit(3)", (3, [1, 4])),
        ("print('No such device; FAIL!'); sys.exit(1)", (1, [])),
    ],
)
def test_only_a_failure_to_open_is_tried_again(tmp_path, code, expected):
    assert attempts(tmp_path, code) == expected


def test_output_keeps_its_stream_and_the_command_gets_the_device(tmp_path, capfd):
    attempts(tmp_path, "print(os.environ['TILEWRIGHT_DEVICE']); print('x', file=sys.stderr)")
    assert [text.strip() for text in capfd.readouterr()] == ["npu1", "x"]


def test_output_arrives_while_the_command_runs():
    child = "print('ready', flush=True); input()"
    command = [
        sys.executable,
        "-m",
        "tilewright",
        "run-on-npu",
        "npu2",
        sys.executable,
        "-c",
        child,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"ready"
        process.communicate(b"\n")
    assert process.returncode == 0


@pytest.mark.parametrize("simulated", [False, True])
def test_only_a_real_device_is_locked(tmp_path, monkeypatch, simulated):
    lock = tmp_path / "lock"
    monkeypatch.setattr(wrapper, "_lock_path", lambda: lock)
    chosen = Choice("npu1", "asked to", None if simulated else object())
    monkeypatch.setattr(wrapper, "choose_device", lambda _: chosen)
    status, _ = attempts(tmp_path, f"import filelock; filelock.FileLock({str(lock)!a}).acquire(0)")
    assert (status == 0) == simulated


def test_the_lock_dies_with_its_holder(tmp_path):
    lock = tmp_path / "lock"
    hold = (
        "import sys, pathlib; from tilewright.testing import wrapper as w;"
        "w._lock_path = lambda: pathlib.Path(sys.argv[1]);"
        "held = w._device_lock(); held.acquire(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, lock], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(lock).acquire(0)
        holder.kill()
    with filelock.FileLock(lock, timeout=20) as regained:
        assert regained.is_locked
