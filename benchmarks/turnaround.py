"""How long a user waits between saving a file and seeing the result."""

from __future__ import annotations

import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import IMPORT, Measurement, best_of, importing_numpy

EXAMPLES = Path(__file__).parents[1] / "examples"

# Another K is another core program, so nothing of this design is in the cache.
COMPILE = """
from tilewright.demo.matmul import matmul
matmul.specialize(m=2048, k={k}, n=2048, dtype="int16").compile()
"""


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def compiling() -> tuple[float, float]:
    lengths = itertools.count(2048, 64)
    return best_of(4, lambda: python("-c", COMPILE.format(k=next(lengths)))), importing_numpy()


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


MEASUREMENTS = [
    Measurement("compiling the whole-array matmul", compiling, IMPORT, 25),
    Measurement("a small script, cache warm", warm_script, IMPORT, 4),
    Measurement("editing a kernel and running again", edited_kernel, IMPORT, 10),
]
