"""Runs the measurements: all, or those of the modules that are named."""

import importlib
import os
import sys
import tempfile

MODULES = ("matmul", "simulator", "emulator", "turnaround", "scaling")


def main(names: list[str]) -> int:
    if unknown := set(names) - set(MODULES):
        print(f"no benchmark is called {min(unknown)}; try {', '.join(MODULES)}", file=sys.stderr)
        return 2
    # The yardstick is NumPy on one thread, which must be asked for before it is imported.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["NPU_CACHE_HOME"] = cache
        for module in names or MODULES:
            for row in importlib.import_module(f"benchmarks.{module}").MEASUREMENTS:
                print(row.result(), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
