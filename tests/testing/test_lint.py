from pathlib import Path

import pytest

from tilewright.cli import main
from tilewright.testing.lint import find_problems, mended


@pytest.mark.parametrize(
    ("command", "kind", "fixed"),
    [
        ("aiecc a.mlir", "bare-aiecc", "%aiecc a.mlir"),
        ("not %python aiecc.py a.mlir", "aiecc-py", "not %aiecc a.mlir"),
        ("cd x && clang++ t.cpp -o t.exe", "bare-clang", "cd x && %host_clang t.cpp -o t.exe"),
        (
            "clang --target=aie2 -c k.cc",
            "bare-clang",
            "%PEANO_INSTALL_DIR/bin/clang --target=aie2 -c k.cc",
        ),
        ("%aiecc --no-xchesscc --no-xbridge a", "backend-flags", "%aiecc %backend_flags a"),
        ("%host_clang t.cpp -lrt -lstdc++", "link-flags", "%host_clang t.cpp %host_link_flags"),
        ("./t.exe |& FileCheck %s", "pipe-stderr", "./t.exe 2>&1 | FileCheck %s"),
        ("%host_clang t.cpp -o t && ./t", "exe-suffix", "%host_clang t.cpp -o t.exe && ./t.exe"),
        ("%host_clang t.cpp -o t && cp t u", "exe-suffix", None),
        ("echo hello | FileCheck %s", "echo-pipe", None),
        ("%run_on_npu1% make -f %S/Makefile", "makefile-only", None),
    ],
)
def test_an_unportable_command_is_found_and_mended_if_that_is_safe(command, kind, fixed):
    text = f"// RUN: {command}\n"
    problems = find_problems(text, "t.lit")
    assert {problem.diagnostic.kind for problem in problems} == {kind}
    assert mended(text, problems) == f"// RUN: {fixed or command}\n"


@pytest.mark.parametrize(
    "text",
    [
        "// RUN: %aiecc %backend_flags a.mlir 2>&1 | FileCheck %s\n// CHECK: aiecc -lrt |&",
        "// RUN: sed 's/a/b |& aiecc/' x || echo no",
        "// RUN: %host_clang -c t.cpp -o t.o\n// RUN: ls \\\n// RUN: clang",
        "// REQUIRES: makefile_examples\n// RUN: make run",
    ],
)
def test_a_portable_test_is_left_alone(text):
    assert find_problems(text, "t.lit") == []


def test_fix_changes_no_other_byte(tmp_path, capsys):
    test = tmp_path / "t.lit"
    test.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n// RUN: aiecc \\\r\n// RUN:  --no-xchesscc\r\n")
    assert main(["lint", str(test)]) == 1
    assert "t.lit:3:10: error[backend-flags]" in capsys.readouterr().err
    assert main(["lint", "--fix", str(test)]) == 0
    assert (
        test.read_bytes()
        == b"\xef\xbb\xbf// caf\xe9\r\n// RUN: %aiecc \\\r\n// RUN:  %backend_flags\r\n"
    )


def test_our_own_lit_tests_are_portable():
    assert main(["lint", str(Path(__file__).parent / "suite")]) == 0
