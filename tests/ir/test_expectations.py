import pytest

from tilewright.diagnostics import Diagnostic, Location, Note
from tilewright.ir.expectations import mismatches

START = Location("x.mlir", 11)
ERROR = Diagnostic("a (b) 12", Location("x.mlir", 13))


def complaints(text, *reported, lines_only=False):
    return [found.message for found in mismatches(text, START, reported, lines_only=lines_only)]


@pytest.mark.parametrize(
    "text",
    [
        "\n\nop // expected-error {{(b)}}",
        "// expected-error@+2 {{a (b)}}\n\nop",
        "\n\nop\n// expected-error@above {{12}}",
        "// expected-error@below {{a}}\n// expected-error@below {{b}}\nop",
        "\n\nop // expected-error-re {{(b) {{[0-9]+}}}}",
    ],
)
def test_a_comment_finds_its_line_in_a_later_part_of_a_file(text):
    assert complaints(text, ERROR) == []
    assert "the error expected on line 13 was not reported" in complaints(text)


def test_a_report_that_nothing_expects_is_a_complaint():
    assert complaints("op", ERROR) == ["unexpected error: a (b) 12"]


def test_a_note_must_come_if_expected_but_need_not_be_expected():
    noted = Diagnostic(ERROR.message, ERROR.location, (Note("why", START),))
    error = "\n\nop // expected-error {{a}}"
    both = "op // expected-note {{why}}" + error
    assert complaints(error, noted) == complaints(both, noted) == []
    assert complaints(both, ERROR) == ["the note expected on line 11 was not reported"]
    assert complaints(both, ERROR, lines_only=True) == []
