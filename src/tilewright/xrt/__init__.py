"""The simulated driver, behind the Python and C++ interfaces of XRT."""

from pathlib import Path

PYXRT_FOLDER = Path(__file__).absolute().parent / "path"
"""With this on `PYTHONPATH`, `import pyxrt` gives that of the chosen device."""
