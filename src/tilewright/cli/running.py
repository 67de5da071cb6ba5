"""What the commands that run a user's design share."""

from __future__ import annotations

import argparse
import os
import sys

from tilewright.diagnostics import InputError, TilewrightError
from tilewright.xrt import PYXRT_FOLDER


def binding(text: str) -> tuple[int, str]:
    number, _, path = text.partition("=")
    if not (number.isdecimal() and path):
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form K=FILE.npy")
    return int(number), path


def run_script(file: str, arguments: list[str]) -> int:
    """In this process, as `python FILE` would, so that a finding needs no traceback."""
    import runpy

    if not os.path.isfile(file):
        raise InputError(f"cannot read '{file}': there is no such file")
    before = sys.argv, sys.path[:]
    sys.argv = [file, *arguments]
    sys.path[:0] = [os.path.dirname(os.path.abspath(file)), str(PYXRT_FOLDER)]
    try:
        runpy.run_path(file, run_name="__main__")
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except (TilewrightError, BrokenPipeError):
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != file:
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    finally:
        sys.argv, sys.path[:] = before
    return 0
