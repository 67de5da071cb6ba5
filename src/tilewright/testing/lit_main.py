"""The process in which lit runs: `python -m tilewright.testing.lit_main WORK_DIR LIT_ARGS...`."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from tilewright.diagnostics import InputError
from tilewright.entry import run_command
from tilewright.testing.suites import runnable_path

# lit asks `platform` for the system's name, here and in each worker. On Windows that is a WMI
# query, which can stall and under Wine aborts; without the module it has a plain way to answer.
sys.modules.setdefault("_wmi", None)  # type: ignore[arg-type]


def main(argv: list[str]) -> int:
    import lit.cl_arguments
    import lit.main

    work, *arguments = argv
    sys.argv = ["tilewright test", *arguments]
    # Only lit's own parser can tell a test from the value of one of its flags.
    for test in lit.cl_arguments.parse_args().test_paths:
        if not os.path.exists(test):
            raise InputError(f"there is no test or folder '{test}'")
        if test in sys.argv:  # Otherwise it came from an @file.
            position = len(sys.argv) - 1 - sys.argv[::-1].index(test)
            sys.argv[position] = str(runnable_path(Path(test), Path(work)))
    lit.main.main()
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, None))
