"""Giving a lit configuration to suites that expect a CMake build, or that have none at all."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

from tilewright import files

_SITE_CONFIG = """\
from tilewright.testing import configure_lit

vars(config).update({settings!a})
configure_lit(config, lit_config)
"""
_CONFIG_NAMES = ("lit.site.cfg.py", "lit.site.cfg", "lit.cfg.py", "lit.cfg")


def _declared_settings(path: Path) -> dict[str, Any]:
    """Which files are tests, read from a configuration that cannot run without its build."""
    settings = {}
    for statement in ast.parse(files.read_text(path)).body:
        if isinstance(statement, ast.Assign):
            name = ast.unparse(statement.targets[0]).removeprefix("config.")
            if name in ("name", "suffixes", "excludes"):
                settings[name] = ast.literal_eval(statement.value)
    return settings


def _needs_build(folder: Path) -> bool:
    has_template = (folder / "lit.site.cfg.py.in").is_file() and (folder / "lit.cfg.py").is_file()
    return has_template and not (folder / "lit.site.cfg.py").is_file()


def runnable_path(test: Path, work: Path) -> Path:
    """What to give lit for `test`: itself, or its place in a configured tree under `work`."""
    test = test.absolute().resolve()
    folder = test if test.is_dir() else test.parent
    roots = (f for f in (folder, *folder.parents) if any((f / n).is_file() for n in _CONFIG_NAMES))
    root = next(roots, None)
    if root is None:
        root = Path.cwd().resolve() if folder.is_relative_to(Path.cwd().resolve()) else folder
        settings: dict[str, Any] = {"name": root.name or "tests"}
    elif _needs_build(root):
        settings = _declared_settings(root / "lit.cfg.py")
    else:
        return test
    text = _SITE_CONFIG.format(settings=settings | {"test_source_root": str(root)})
    tree = work / (root.name or "tests")
    while (tree / _CONFIG_NAMES[0]).exists() and files.read_text(tree / _CONFIG_NAMES[0]) != text:
        tree = tree.with_name(tree.name + "_")
    tree.mkdir(parents=True, exist_ok=True)
    files.write_whole(tree / _CONFIG_NAMES[0], text)
    return tree / test.relative_to(root)
