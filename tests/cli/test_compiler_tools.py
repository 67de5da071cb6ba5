import json
from functools import partial
from pathlib import Path

import pytest

from tests.support.compiler import ADD_ONE, design
from tilewright import cli
from tilewright.cli import aie_opt, aie_translate, txn2mlir
from tilewright.diagnostics import caller_location
from tilewright.entry import run_command
from tilewright.installation import aiecc


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("design.mlir").write_text(ADD_ONE)


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        (aiecc, ["--get-xclbin", "missing.mlir"], "cannot read 'missing.mlir'"),
        (aiecc, ["--get-nothing", "design.mlir"], "no flag '--get-nothing'"),
        (
            aiecc,
            ["--get-pdi", "--device-name=x", "design.mlir"],
            "no device 'x'; the design has 'main'",
        ),
        (aie_opt, ["--aie-place-tiles=cores=1", "design.mlir"], "has no option 'cores'"),
        (aie_opt, ["--pass-pipeline=builtin.module(nothing)", "design.mlir"], "no pass 'nothing'"),
        (aie_translate, ["design.mlir"], "makes one kind of output"),
        (txn2mlir, ["-f", "design.mlir"], "error"),
    ],
)
def test_wrong_usage_has_status_two_and_names_the_cause(tool, arguments, reason, capsys):
    assert tool.main(arguments) == 2
    assert reason in capsys.readouterr().err


@pytest.mark.parametrize("tool", [aie_opt, aie_translate])
def test_help_lists_the_flags(tool, capsys):
    assert tool.main(["--help"]) == 0
    assert "--split-input-file" in capsys.readouterr().out


def test_a_pipeline_equals_its_passes_as_flags():
    pipeline = "builtin.module(aie.device(aie-objectFifo-stateful-transform, aie-objectFifo-unroll"
    pipeline += "{default-dynamic=true}), cse)"
    flags = [
        "--aie-objectFifo-stateful-transform",
        "-aie-objectFifo-unroll=default-dynamic=true",
        "--cse",
    ]
    assert aie_opt.main([f"--pass-pipeline={pipeline}", "design.mlir", "-o", "a"]) == 0
    assert aie_opt.main([*flags, "design.mlir", "-o", "b"]) == 0
    assert Path("a").read_text() == Path("b").read_text()
    assert "scf.index_switch" in Path("a").read_text()


@pytest.mark.parametrize(
    ("comment", "mode", "status"),
    [
        ("expected-error@+1 {{the column is 9}}", "", 0),
        ("expected-error-re@below {{column is {{[0-9]}},}}", "", 0),
        ("expected-error@+1 {{other words}}", "", 1),
        ("expected-error@+1 {{other words}}", "lines", 0),
        ("expected-error@+2 {{the column is 9}}", "lines", 1),
        ("expected-warning@+1 {{the column is 9}}", "lines", 1),
    ],
)
def test_diagnostics_are_checked_by_wording_or_by_line(comment, mode, status, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DIAGNOSTICS", mode)
    Path("x.mlir").write_text(ADD_ONE + "// -----\n" + design(f"// {comment}\n%t = aie.tile(9, 2)"))
    assert aie_opt.main(["--split-input-file", "--verify-diagnostics", "x.mlir"]) == status


def test_instructions_come_back_from_their_bytes(capsys):
    assert aiecc.main(["--get-npu-insts", "--npu-insts-name=a.bin", "design.mlir"]) == 0
    assert txn2mlir.main(["-f", "a.bin"]) == 0
    Path("back.mlir").write_text(capsys.readouterr().out)
    assert aie_translate.main(["--aie-npu-to-binary", "back.mlir", "-o", "b.bin"]) == 0
    assert Path("a.bin").read_bytes() == Path("b.bin").read_bytes()


def test_routes_as_json_and_a_linker_script():
    passes = ["--aie-objectFifo-stateful-transform", "--aie-assign-buffer-addresses"]
    assert aie_opt.main([*passes, "--aie-create-pathfinder-flows", "design.mlir", "-o", "x"]) == 0
    assert aie_translate.main(["--aie-flows-to-json", "x", "-o", "routes"]) == 0
    routes = json.loads(Path("routes").read_text())
    assert routes["route0"] == [[[0, 0], ["North"]], [[0, 1], ["North"]], [[0, 2], ["DMA"]], []]
    assert aie_translate.main(["--aie-generate-ldscript", "--tilerow=2", "x", "-o", "script"]) == 0
    assert ". = 0x70400;\nout_buff_0 = .;\n. += 0x40;" in Path("script").read_text()


def test_check_prints_the_budget_and_finds_a_deadlock_without_the_kernel(capsys):
    declared = 'func.func private @k() attributes {link_with = "absent.o"}\naie.core'
    text = ADD_ONE.replace("aie.core", declared).replace(
        "aie.objectfifo.release @in", "func.call @k() : () -> ()\naie.objectfifo.release @in"
    )
    Path("design.mlir").write_text(text)
    assert cli.main(["check", "design.mlir"]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("(0, 2)"))
    assert row.split()[2:] == ["1280/65536", "1/2", "1/2", "4/16", "4/16"]
    Path("design.mlir").write_text(text.replace("len = 64", "len = 60", 1))
    assert cli.main(["check", "design.mlir"]) == 1
    assert "error[deadlock]" in capsys.readouterr().err


def test_whatever_launched_a_command_is_not_the_users_line():
    assert caller_location().file == __file__
    assert run_command(partial(next, iter(caller_location, "never")), []) is None
