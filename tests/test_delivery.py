from dataclasses import replace

import pytest

from tilewright import DesignError, Diagnostic, collect_findings, journal
from tilewright.delivery import Printer, publish
from tilewright.settings import Settings

WARNING = Diagnostic("mind this", kind="race", severity="warning")


def test_a_warning_is_printed_unless_it_is_collected_and_an_error_never(capsys):
    publish(WARNING, "")
    publish(replace(WARNING, severity="error"), "")
    with collect_findings() as outer, collect_findings() as inner:
        publish(WARNING, "")
    assert outer == inner == [WARNING]
    assert capsys.readouterr().err == "warning[race]: mind this\n"


def test_what_comes_again_reaches_only_collectors_that_lack_it(tmp_path):
    with collect_findings() as outer:
        publish(WARNING, str(tmp_path))
        with collect_findings() as inner:
            publish(WARNING, str(tmp_path), again=True)
    assert outer == inner == journal.read(tmp_path, Diagnostic) == [WARNING]


def test_a_printer_prints_once_and_gives_each_block_the_warning(capsys):
    printer = Printer()
    for _ in range(2):
        with collect_findings() as found:
            printer.report([WARNING, WARNING], Settings())
        assert found == [WARNING]
        printer.report([WARNING], Settings())
    assert capsys.readouterr().err == "warning[race]: mind this\n"
    with pytest.raises(DesignError, match=r"error\[race\]"):
        printer.report([WARNING], Settings(strict=True))
