"""What mlir-aie has and we lack is refused by name, however a program asks for it."""

import importlib.util
import pkgutil

import pytest

from aie._absent import MODULES, NAMES
from tests.support.front import blamed_line

SAMPLES = [
    (owner, pattern.replace("*", "x"), advice)
    for owner, rows in NAMES.items()
    for patterns, advice in rows.items()
    for pattern in patterns.split()
]


def test_each_absent_module_says_what_to_use_however_it_is_imported():
    for module, advice in MODULES.items():
        package, _, name = module.rpartition(".")
        for line in (f"import {module}", f"from {package} import {name}", f"import {module}.inner"):
            with pytest.raises(ModuleNotFoundError, match=f"lacks mlir-aie's '{module}'") as caught:
                exec(line, {})
            assert advice in str(caught.value)


def test_each_absent_name_says_what_to_use_and_is_no_attribute():
    for owner, name, advice in SAMPLES:
        found = pkgutil.resolve_name(owner)
        with pytest.raises(AttributeError, match=f"lacks mlir-aie's '{name}'") as caught:
            getattr(found() if isinstance(found, type) else found, name)
        assert advice in str(caught.value)
        if not isinstance(found, type):
            with pytest.raises(ImportError, match=f"lacks mlir-aie's '{name}'") as caught:
                exec(f"from {owner} import {name}", {})
            assert advice in str(caught.value)


def test_a_refusal_points_at_the_import():
    with pytest.raises(ImportError) as caught:
        from aie.utils import kernel_harness  # noqa: F401
    assert "from aie.utils import kernel_harness" in blamed_line(caught)


def test_other_names_are_found_or_missed_as_ever():
    from aie.utils.trace import configure_packet_tracing_aie2

    assert callable(configure_packet_tracing_aie2)
    assert importlib.util.find_spec("aie.utils.nothing") is None
    with pytest.raises(ImportError, match="cannot import name 'Nothing'"):
        from aie.iron import Nothing  # noqa: F401
