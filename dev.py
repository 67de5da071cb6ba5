"""Sets Tilewright up in `.venv` beside this file, and runs the demo, the tests or the linters.

python dev.py demo [--size N] [--dtype T]
python dev.py test [PYTEST ARGUMENTS]
python dev.py lint
python dev.py benchmark [NAMES]
python dev.py install REQUIREMENT...
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(SCRIPTS / "python")
COMMANDS = {
    "demo": [[PYTHON, "-m", "tilewright", "demo"]],
    "test": [[PYTHON, "-m", "pytest", "-n", "auto"]],
    "lint": [
        [PYTHON, "-m", "ruff", "check"],
        [PYTHON, "-m", "ruff", "format", "--check"],
        [PYTHON, "-m", "mypy"],
        [str(SCRIPTS / "lint-imports")],
    ],
    "benchmark": [[PYTHON, "-m", "benchmarks"]],
    "install": [[PYTHON, "-m", "pip", "install", "--quiet"]],
}


def run(command):
    path = os.pathsep.join([str(SCRIPTS), os.environ.get("PATH", "")])
    # Without bytecode, each of the many processes that the tests start would compile all sources.
    settings = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    status = subprocess.call(command, cwd=ROOT, env=settings)
    if status:
        sys.exit(status)


def set_up(requirement):
    """Installs again only when `pyproject.toml` has changed."""
    stamp = ENVIRONMENT / f"installed{requirement}"
    wanted = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing Tilewright in {ENVIRONMENT} ...", flush=True)
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        venv.create(ENVIRONMENT, with_pip=True)
    run([*COMMANDS["install"][0], "--disable-pip-version-check", "--editable", requirement])
    stamp.write_bytes(wanted)


def main():
    if tuple(sys.version_info) < (3, 11):
        sys.exit("Tilewright needs Python 3.11 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    set_up("." if sys.argv[1] in ("demo", "benchmark") else ".[dev]")
    for command in COMMANDS[sys.argv[1]]:
        run([*command, *sys.argv[2:]])


if __name__ == "__main__":
    main()
