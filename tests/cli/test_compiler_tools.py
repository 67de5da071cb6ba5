import json
import random
import re
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.support.compiler import ADD_ONE, design, fifo, run_checked, through, transfer, words
from tilewright import cli
from tilewright.cli import aie_opt, aie_translate, txn2mlir
from tilewright.diagnostics import caller_location
from tilewright.entry import run_command
from tilewright.formats.transaction import Transaction
from tilewright.installation import aiecc
from tilewright.installation.host import find_program
from tilewright.target import BlockWrite, Write
from tilewright.xrt.launch import read_design

LOWER_SEQUENCE = [
    *("--aie-objectFifo-stateful-transform", "--aie-substitute-shim-dma-allocations"),
    *("--aie-lower-dynamic-bd-pool", "--aie-assign-runtime-sequence-bd-ids"),
    *("--aie-dma-tasks-to-npu", "--aie-dma-to-npu"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("design.mlir").write_text(ADD_ONE)


def test_both_generations_of_flags_give_the_same_bytes_and_they_run():
    assert (
        aiecc.main(["--get-xclbin", "--get-npu-insts", "--npu-insts-name=a.bin", "design.mlir"])
        == 0
    )
    older = ["--aie-generate-xclbin", "--aie-generate-npu-insts", "--no-xchesscc", "--no-xbridge"]
    names = ["--xclbin-name", "b.xclbin", "--npu-insts-name=b.bin", "--no-compile-host"]
    assert aiecc.main([*older, *names, "design.mlir"]) == 0
    assert Path("aie.xclbin").read_bytes() == Path("b.xclbin").read_bytes()
    assert Path("a.bin").read_bytes() == Path("b.bin").read_bytes()
    assert "address = " in Path("design.mlir.prj/input_with_addresses.mlir").read_text()
    _, result = run_checked(read_design(Path("b.xclbin"), Path("b.bin"), None), [words(64)])
    assert np.array_equal(result, words(64) + 1)


def test_a_file_as_windows_saves_it_compiles_like_a_clean_one():
    odd = Path("dé sign.mlir")
    odd.write_bytes(
        ("\ufeff// größe\n" + ADD_ONE.replace("    ", "\t")).replace("\n", "\r\n").encode()
    )
    for source, name in (("design.mlir", "clean"), (str(odd), "odd")):
        assert aiecc.main(["--get-pdi", "--get-npu-insts", f"--output-dir={name}", source]) == 0
    for file in ("main.pdi", "insts_main_sequence.bin"):
        assert Path("odd", file).read_bytes() == Path("clean", file).read_bytes()


def test_a_failed_build_writes_nothing(capsys):
    Path("design.mlir").write_text(
        ADD_ONE.replace("len = 64", "len = 64 sizes = [2] strides = [0]", 1)
    )
    assert aiecc.main(["--get-pdi", "--get-npu-insts", "design.mlir"]) == 1
    assert [path.name for path in Path().iterdir()] == ["design.mlir"]
    assert capsys.readouterr().err.startswith("design.mlir:")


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


def looped(count, stride, arguments=""):
    """`count` fills of a strided pattern; each of the two is a number or a scalar argument."""
    source = "%x : memref<4096xi32>"
    step = transfer("in", source, 32, shape=f"sizes = [4, 8] strides = [{stride}, 1]", wait=True)
    bound = f"%n = arith.constant {count} : index" if isinstance(count, int) else ""
    text = f"""{bound}
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %i = %c0 to %n step %c1 {{ {step}\naiex.dma_free_task(%in_task) }}"""
    whole = through(fifo("in", "%shim", "%a", 8), 4096, fill=text, drain=" ")
    return whole.replace("%y : memref<4096xi32>", f"%y : memref<4096xi32>{arguments}")


def register_state(words_):
    """What each push finds in its descriptor: the same, however the words were written."""
    state, seen = {}, []
    for op in Transaction.from_bytes(words_).ops:
        if isinstance(op, BlockWrite):
            state |= {op.address + 4 * n: word for n, word in enumerate(op.words)}
        elif isinstance(op, Write):
            state[op.address] = op.value
        else:
            seen.append((op, dict(state)))
    return seen


@pytest.mark.skipif(not find_program("c++"), reason="needs a C++ compiler")
def test_an_instruction_builder_agrees_with_the_compiler_and_refuses_what_does_not_fit():
    Path("dynamic.mlir").write_text(looped("%n", "%stride", ", %n : index, %stride : i64"))
    assert aie_opt.main([*LOWER_SEQUENCE, "dynamic.mlir", "-o", "lowered.mlir"]) == 0
    assert aie_translate.main(["--aie-npu-to-cpp", "lowered.mlir", "-o", "builder.h"]) == 0
    Path("main.cpp").write_text("""#include "builder.h"
    #include <cstdio>
    #include <cstdlib>
    int main(int, char **argv) {
      auto words = generate_txn_main_sequence(atoi(argv[1]), atoi(argv[2]));
      for (auto word : words.value_or(std::vector<uint32_t>())) printf("%u ", word);
    }""")
    subprocess.run([find_program("c++"), "-std=c++17", "main.cpp", "-o", "build.exe"], check=True)

    def built(*arguments):
        output = subprocess.check_output([Path("build.exe").resolve(), *map(str, arguments)])
        return np.array(output.split(), np.uint32).tobytes()

    for count, stride in ((1, 8), (20, 100)):
        Path("fixed.mlir").write_text(looped(count, stride))
        aie_opt.main(
            ["--aie-unroll-runtime-sequence-loops", *LOWER_SEQUENCE, "fixed.mlir", "-o", "x"]
        )
        aie_translate.main(["--aie-npu-to-binary", "x", "-o", "fixed.bin"])
        assert register_state(built(count, stride)) == register_state(
            Path("fixed.bin").read_bytes()
        )
    assert built(1, (1 << 20) + 1) == b""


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


def numbers_altered(text, chance):
    number = chance.choice(list(re.finditer(r"\b\d+", text)))
    odd = chance.choice([0, -1, 3, 7, 64, 70_000, 1 << 31, 1 << 70])
    return f"{text[: number.start()]}{odd}{text[number.end() :]}"


def test_designs_with_altered_numbers_compile_or_are_refused_without_a_traceback():
    chance = random.Random(0)
    statuses = set()
    for _ in range(60):
        Path("x.mlir").write_text(numbers_altered(ADD_ONE, chance))
        statuses.add(aiecc.main(["-n", "--get-npu-insts", "x.mlir"]))
    assert statuses == {0, 1}


def test_whatever_launched_a_command_is_not_the_users_line():
    assert caller_location().file == __file__
    assert run_command(partial(next, iter(caller_location, "never")), []) is None
