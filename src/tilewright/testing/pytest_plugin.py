"""The `npu` fixture and the `npu` mark for pytest, and findings in its summary."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from tilewright.environment import exported
from tilewright.settings import FAMILIES, configured

_OPTIONS = ("device", "backend", "strict", "cycles")
_FINDING = "npu finding"


def _forget_chosen_device() -> None:
    if utils := sys.modules.get("aie.utils"):
        utils.set_current_device(None)


@pytest.fixture(params=FAMILIES)
def npu(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    """Runs the test once on each simulated device, and gives that device's name."""
    if (only := _options(request.node).get("device", request.param)) != request.param:
        pytest.skip(f"it is marked for {only}")
    monkeypatch.setenv("TILEWRIGHT_DEVICE", request.param)
    monkeypatch.setenv("NPU2", str(int(request.param == "npu2")))
    _forget_chosen_device()
    yield request.param
    _forget_chosen_device()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "npu(device=None, backend=None, strict=None, cycles=None): run on this simulated NPU and "
        "back end; strict makes warnings errors; fail if the test's runs take more cycles",
    )


def _options(item: pytest.Item) -> dict[str, Any]:
    """A test's own mark comes before its class's, and that before its module's."""
    options: dict[str, Any] = {}
    for mark in item.iter_markers("npu"):
        if mark.args or mark.kwargs.keys() - set(_OPTIONS):
            pytest.fail(f"the mark npu takes only {'=, '.join(_OPTIONS)}=", pytrace=False)
        options = {key: value for key, value in mark.kwargs.items() if value is not None} | options
    if (device := options.get("device", FAMILIES[0])) not in FAMILIES:
        pytest.fail(f"device is '{device}', not one of {', '.join(FAMILIES)}", pytrace=False)
    return options


@pytest.fixture(autouse=True)
def _npu_mark(request: pytest.FixtureRequest) -> Iterator[None]:
    """The settings hold for the test's other fixtures too, and for processes that it starts."""
    changes = {key: value for key, value in _options(request.node).items() if key != "cycles"}
    if not changes:
        yield
        return
    with configured(**changes) as settings:
        variables = settings.environment() | {"NPU2": str(int(settings.family == "npu2"))}
    _forget_chosen_device()
    with exported(variables):
        yield
    _forget_chosen_device()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    if not item.get_closest_marker("npu"):
        return (yield)
    from tilewright.workbench.capturing import capture

    budget = _options(item).get("cycles")
    with capture(fifos=()) as run:
        try:
            result = yield
        finally:
            item.user_properties += [(_FINDING, str(f).partition("\n")[0]) for f in run.findings]
    item.user_properties.append(("npu cycles", run.cycles))
    if budget is not None and not run.cycles:
        pytest.fail("the test has a cycle budget, but ran no design in its thread", pytrace=False)
    if budget is not None and run.cycles > budget:
        pytest.fail(f"the runs took {run.cycles} cycles, and the budget is {budget}", pytrace=False)
    return result


def pytest_terminal_summary(terminalreporter: Any) -> None:
    lines = [
        f"{report.nodeid}: {value}"
        for reports in terminalreporter.stats.values()
        for report in reports
        if getattr(report, "when", None) == "call"
        for name, value in report.user_properties
        if name == _FINDING
    ]
    if lines:
        terminalreporter.section("NPU findings")
        for line in dict.fromkeys(lines):
            terminalreporter.line(line)
