import pytest

from tilewright.entry import run_command
from tilewright.testing import filecheck

TEXT = "start\n  %a = load 0x10\n  %b = add %a,   17\n\nend\nstart two\n  store %b\n"


@pytest.mark.parametrize(
    ("checks", "flags", "passes"),
    [
        ("C: load|C-SAME: 0x10|C-NEXT: add %a, 17|C-EMPTY:|C-NEXT: end", [], True),
        ("C: start|C-NEXT: add", [], False),
        ("C: load|C-SAME: add", [], False),
        ("C: add|C: load", [], False),
        ("C-DAG: add|C-DAG: load|C: end", [], True),
        ("C-DAG: add|C-DAG: add", [], False),
        ("C: load|C-NOT: add|C: add", [], True),
        ("C: load|C-NOT: add|C: end", [], False),
        ("C: [[V:%[a-z]+]] = load|C: add [[V]]", [], True),
        ("C: [[V:%[a-z]+]] = load|C: store [[V]]", [], False),
        ("C: 0x[[#%x,N:]]|C: , [[#%d,N+1]]", [], True),
        ("C: 0x[[#%x,N:]]|C: , [[#N+1]]", [], False),
        ("C: load {{[[:alnum:]]+$}}", [], True),
        ("C: load{{[^z]*}}add", [], False),
        ("C-LABEL: start|C: store|C-LABEL: start two", [], False),
        ("C-COUNT-2: start", [], True),
        ("C-COUNT-3: start", [], False),
        ("C: load", ["--implicit-check-not=store"], False),
        ("C: store", ["--implicit-check-not=store"], True),
        ("C: start", ["--match-full-lines"], True),
        ("C: load", ["--match-full-lines"], False),
        ("C: %a, 17", ["--strict-whitespace"], False),
        ("C: [[OP]]", ["-DOP=add"], True),
        ("RUN: C: absent|C: end", [], True),
        ("no directive", [], False),
    ],
)
def test_directives_mean_what_they_do_in_llvm(tmp_path, checks, flags, passes):
    (tmp_path / "checks").write_text(checks.replace("|", "\n"))
    (tmp_path / "input").write_text(TEXT)
    arguments = [str(tmp_path / "checks"), "-check-prefix=C", f"--input-file={tmp_path / 'input'}"]
    assert (run_command(filecheck.main, arguments + flags) == 0) == passes
