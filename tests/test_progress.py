import sys
import threading

import pytest

from tilewright import progress


class Terminal:
    def __init__(self, is_one):
        self.isatty, self.text, self.written = lambda: is_one, "", threading.Event()

    def write(self, text):
        self.text += text
        self.written.set()


@pytest.mark.parametrize(("is_terminal", "asked"), [(True, ""), (False, "1")])
def test_a_long_activity_says_what_it_is_at(monkeypatch, is_terminal, asked):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal(is_terminal))
    monkeypatch.setenv("TILEWRIGHT_PROGRESS", asked)
    with progress.activity("compiling"):
        with progress.activity("a quick step"):
            pass
        with progress.activity("a slow step"):
            monkeypatch.setattr(progress, "FIRST_WORD", 0.01)
            assert terminal.written.wait(30)
    assert terminal.text.startswith("tilewright: compiling: a slow step (")


@pytest.mark.parametrize(("is_terminal", "asked"), [(False, ""), (True, "0")])
def test_nothing_watches_for_a_pipe_or_when_it_is_turned_off(monkeypatch, is_terminal, asked):
    monkeypatch.setattr(sys, "stderr", Terminal(is_terminal))
    monkeypatch.setenv("TILEWRIGHT_PROGRESS", asked)
    monkeypatch.setattr(progress, "_teller", lambda: pytest.fail("it is watched"))
    with progress.activity("compiling"):
        pass
