from dataclasses import replace

from tilewright import Diagnostic, collect_findings, journal
from tilewright.delivery import publish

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
