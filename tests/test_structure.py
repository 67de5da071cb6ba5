"""The rules of docs/architecture.md that the import contract cannot state."""

import graphlib
import re
from pathlib import Path

import grimp
import pytest

import tilewright
from tilewright.fingerprint import DEPENDENCIES

SOURCE = Path(tilewright.__file__).parents[1]


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph(
        "aie", "tilewright", exclude_type_checking_imports=True, cache_dir=None
    )
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_no_module_imports_itself_by_way_of_others(imports):
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_one_module_reads_the_environment():
    files = [*SOURCE.glob("aie/**/*.py"), *SOURCE.glob("tilewright/**/*.py")]
    readers = [f.name for f in files if re.search(r"os\.(environ|getenv)", f.read_text("utf-8"))]
    assert readers == ["environment.py"]


def test_a_cache_key_covers_every_package_that_its_maker_imports(imports):
    def covered(folder):
        return {folder}.union(*map(covered, DEPENDENCIES[folder]))

    def package(module):
        return [*module.split("."), ""][1] if module.startswith("tilewright.") else ""

    missing = {
        (package(module), package(used))
        for module, uses in imports.items()
        for used in uses
        if package(module) in DEPENDENCIES
        and (SOURCE / "tilewright" / package(used) / "__init__.py").exists()
        and package(used) not in ("", *covered(package(module)))
    }
    assert not missing
