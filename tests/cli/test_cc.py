from pathlib import Path

import pytest

from tilewright import DesignError, cli
from tilewright.cli.commands import cc
from tilewright.formats import core_elf
from tilewright.sim.emulator import Core

SQUARES = "void k(signed char *out) { for (int i = 0; i < 128; i++) out[i] = i * i; }\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.c").write_text(SQUARES)


def test_the_assembly_assembles_to_the_object_and_is_free_of_hazards():
    assert cli.main(["cc", "-c", "--target=aie2-none-unknown-elf", "-O2", "-Wall", "k.c"]) == 0
    assert cli.main(["cc", "-S", "k.c"]) == 0
    assert cli.main(["as", "k.s", "-o", "again.o"]) == 0
    assert Path("k.o").read_bytes() == Path("again.o").read_bytes()
    assert cli.main(["lint", "k.o"]) == 0


def test_sources_and_objects_link_to_a_program_that_starts_main():
    Path("main.cc").write_text(
        'extern "C" void k(char *);\nchar squares[128];\nint main() { k(squares); }\n'
    )
    assert cli.main(["cc", "-c", "k.c"]) == 0
    assert cli.main(["cc", "main.cc", "k.o", "-o", "core.elf"]) == 0
    program = core_elf.read(Path("core.elf").read_bytes(), "core.elf")
    core = Core(program, errata=True)
    core.call(0)
    assert core.read(program.addresses()["squares"], 128) == bytes(i * i % 256 for i in range(128))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-c", "missing.c"], 2, "missing.c"),
        (["-c", "bad.c"], 1, "bad.c:1:"),
        (["-c", "k.c", "--arch", "aie2ps"], 1, "error[unmodelled]"),
        (["-c", "k.c", "-o", "k.c"], 2, "would replace"),
        (["k.c"], 1, "nothing defines 'main'"),
    ],
)
def test_a_failure_names_its_cause_and_writes_nothing(arguments, status, message, capsys):
    Path("bad.c").write_text("int f( {")
    assert cli.main(["cc", *arguments]) == status
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["bad.c", "k.c"]
    assert Path("k.c").read_text() == SQUARES


def test_flags_are_read_as_for_any_kernel(capsys):
    Path("w.c").write_text("_Static_assert((char)200 > 0);\nvoid f() { int idle; }\n")
    assert cli.main(["cc", "-c", "-funsigned-char", "-Wunused", "w.c"]) == 0
    assert "warning[compiler]: unused variable 'idle'" in capsys.readouterr().err
    for flags in (["-Wunused"], ["-funsigned-char", "-Wunused", "-Werror"]):
        with pytest.raises(DesignError):
            cc.main(["-c", *flags, "w.c"])
