"""How long a user waits between saving a file and seeing the result."""

from __future__ import annotations

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import IMPORT, Measurement, best_of, importing_numpy

EXAMPLES = Path(__file__).parents[1] / "examples"

# Another K is another core program, so nothing of this design is in the cache.
COMPILE = """
from tilewright.demo.matmul import matmul
matmul.specialize(m=2048, k={k}, n=2048, dtype="int16").compile()
"""


def python(*arguments: object, **variables: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | variables)


def compiling() -> tuple[float, float]:
    lengths = itertools.count(2048, 64)
    return best_of(4, lambda: python("-c", COMPILE.format(k=next(lengths)))), importing_numpy()


def machine_code() -> tuple[float, float]:
    """Each build has a tiling of its own, so that its kernel is compiled too."""

    def build(backend: str, tile_k: int) -> float:
        source = COMPILE.format(k=3 * 1024).replace("dtype=", f"tile_k={tile_k}, dtype=")
        return best_of(1, lambda: python("-c", source, TILEWRIGHT_BACKEND=backend))

    # The first builds also compile the headers.
    times = [(build("native", tile_k), build("host", tile_k)) for tile_k in (16, 64, 48)][1:]
    return sum(native for native, _ in times), sum(host for _, host in times)


def warm_script() -> tuple[float, float]:
    return best_of(6, lambda: python(EXAMPLES / "add_one.py")), importing_numpy()


def edited_kernel() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        script = shutil.copy(EXAMPLES / "brighten.py", folder)
        source, edits = (EXAMPLES / "brighten.cc").read_text(), itertools.count()

        def edit_and_run() -> None:
            edit = f'extern "C" int edits() {{ return {next(edits)}; }}\n'
            Path(folder, "brighten.cc").write_text(source + edit)
            python(script)

        return best_of(5, edit_and_run), importing_numpy()


def long_sequence(case: str) -> tuple[float, float]:
    run = partial(python, "-m", "benchmarks.scaling", case)
    run(100)  # Whatever is compiled on first use is compiled now.
    return best_of(2, lambda: run(100_000)), importing_numpy()


MEASUREMENTS = [
    Measurement("compiling the whole-array matmul", compiling, IMPORT, 12),
    Measurement("compiling it to machine code", machine_code, "its host build", 3),
    Measurement("a small script, cache warm", warm_script, IMPORT, 2),
    Measurement("editing a kernel and running again", edited_kernel, IMPORT, 6),
    *(
        Measurement(
            f"compiling and running 100,000 {case}", partial(long_sequence, case), IMPORT, 100
        )
        for case in ("transfers from range_", "transfers in MLIR text")
    ),
]
