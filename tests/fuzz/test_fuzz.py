"""The fuzzer: its kernels are sound, ours pass them, and a planted fault is found and cut down."""

import contextlib
import ctypes
import re
import subprocess
import sys

import pytest

from tests.support.isa import TARGET
from tilewright import cache
from tilewright.cli import main
from tilewright.fuzz import campaign, compilers, trial
from tilewright.fuzz.cases import unit
from tilewright.fuzz.kernels import generate
from tilewright.isa import Instruction
from tilewright.kernels import toolchain


@pytest.mark.parametrize(("arch", "seeds"), [("aie2", range(28)), ("aie2p", range(28, 56))])
def test_native_code_agrees_with_the_host(arch, seeds):
    found = dict(campaign.verdicts(seeds, "native", arch))
    assert {seed: verdict for seed, verdict in found.items() if verdict.kind} == {}
    assert sum(verdict.instructions for verdict in found.values()) > 3000


def test_a_seed_always_gives_the_same_case():
    assert generate(5).source() == generate(5).source() != generate(6).source()
    assert generate(5).memories() == generate(5).memories()


def run_sanitized(path):
    """In a process of its own, since undefined behaviour traps."""
    library = ctypes.CDLL(path)
    for seed in range(100):
        for memory in generate(seed, floats=False).memories():
            getattr(library, f"k{seed}_run")(ctypes.create_string_buffer(memory))


@pytest.mark.skipif(sys.platform != "linux", reason="only there are all symbols exported")
def test_kernels_have_no_undefined_behaviour(tmp_path):
    cases = [generate(seed, floats=False) for seed in range(100)]
    (tmp_path / "cases.c").write_text(unit(cases, [f"k{seed}_" for seed in range(100)]))
    flags = ["-O0", "-w", "-fsanitize=undefined", "-fsanitize-trap=undefined"]
    library = toolchain.shared_library(
        cache.content_key((tmp_path / "cases.c").read_bytes(), *flags),
        lambda _: tmp_path / "cases.c",
        flags,
    )
    script = "import sys, tests.fuzz.test_fuzz as t; t.run_sanitized(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, library], check=True, timeout=100)


@pytest.fixture
def wrong_xor(monkeypatch):
    """The compiler under test makes every `xor` an `or`."""
    isa, honest = TARGET.isa, compilers.Native.executable

    def executable(self, number):
        file = honest(self, number)
        code = b""
        for bundle in isa.disassemble(file.sections[0].data):
            spoilt = [
                Instruction(isa.forms["or"], each.operands) if each.form.name == "xor" else each
                for each in bundle.instructions
            ]
            code += isa.encode(spoilt, bundle.size)
        file.sections[0].data = code
        return file

    monkeypatch.setattr(compilers.Native, "executable", executable)


def test_a_planted_fault_is_found_and_cut_down(wrong_xor):
    failures = {
        seed: v for seed, v in campaign.verdicts(range(8), "native", "aie2") if v.kind == "mismatch"
    }
    seed = min(failures, key=lambda seed: len(generate(seed).source()))
    text = campaign.reproducer(seed, failures[seed], "native", "aie2", seconds=100)
    assert re.match(r"// mismatch: in round \d, \w+\[\d+\] is .* on the host\n", text)
    assert f"--seed {seed} --count 1" in text
    body = text[text.index("void kernel(") : text.index("void run(")]
    assert re.search("[~^]", body) and body.count(";") <= 4


def test_a_crash_of_the_compiler_is_a_failure_of_its_case(monkeypatch):
    monkeypatch.setattr(compilers.Native, "executable", lambda self, number: [][number])
    (verdict,) = trial.try_cases([generate(0)], "native", "aie2")
    assert verdict.kind == "compiler-error" and verdict.message.startswith("IndexError")


@pytest.fixture
def shared_cache(monkeypatch):
    monkeypatch.setattr("tilewright.cli.commands.fuzz._own_cache", contextlib.nullcontext)


def test_the_command_writes_a_reproducer_and_fails(
    wrong_xor, shared_cache, tmp_path, capsys, monkeypatch
):
    assert main(["fuzz", "-n", "8", "-j", "1", "--shrink", "0", "-o", str(tmp_path / "found")]) == 1
    seed = re.match(r"seed (\d+): mismatch", capsys.readouterr().err)[1]
    reproducer = str(tmp_path / "found" / f"fuzz-{seed}.c")
    assert main(["fuzz", reproducer]) == 1
    assert "error: mismatch: in round" in capsys.readouterr().err
    monkeypatch.undo()
    assert main(["fuzz", reproducer]) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for Peano is a script")
def test_an_installed_peano_is_tested_instead(shared_cache, tmp_path, monkeypatch, capsys):
    (tmp_path / "bin").mkdir()
    for name in ("clang", "llc"):
        (tmp_path / "bin" / name).write_text(
            f"#!{sys.executable}\nimport sys\nfrom tilewright.cli import main\n"
            "assert sys.argv[1] == '--target=aie2-none-unknown-elf'\n"
            "sys.exit(main(['cc', '--arch', 'aie2', *sys.argv[-4:]]))\n"
        )
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(tmp_path))
    assert main(["fuzz", "--backend", "peano", "-n", "3", "-j", "1"]) == 0
    assert (
        "3 of 3 kernels agree with the host and are lint-clean on peano" in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["-n", "0"], 2, "--count is 0"),
        ([__file__], 2, "lacks the line"),
        (["--backend", "peano"], 2, "PEANO_INSTALL_DIR"),
    ],
)
def test_the_command_refuses_what_it_cannot_do(arguments, status, text, capsys, monkeypatch):
    monkeypatch.delenv("PEANO_INSTALL_DIR", raising=False)
    assert main(["fuzz", *arguments]) == status
    assert text in capsys.readouterr().err
