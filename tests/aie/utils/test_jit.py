import enum
import os
import subprocess
import sys
import types
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.iron import CompileTime, ExternalFunction, In, Kernel, Out
from aie.iron.algorithms import transform
from aie.utils import NPUKernel
from aie.utils.compile import build, compile_cxx_core_function, resolve_target_arch
from aie.utils.compile.jit import CompilableDesign
from tests.support.front import add, added_by, array, one_core
from tilewright import DesignError, InputError, collect_findings, configured

KERNEL = """
extern "C" void bump(const int *in, int *out, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] + AMOUNT;
}
"""
TYPES = [array(16), array(16), np.int32]
SCRIPT = """
import sys
import numpy as np
import aie.iron as iron
from aie.iron.algorithms import transform
import settings

@iron.jit
def design(x: iron.In, y: iron.Out):
    return transform(lambda v: v + settings.AMOUNT, np.ndarray[(16,), np.dtype[np.int32]])

y = iron.zeros(16, dtype=np.int32)
design(iron.zeros_like(y), y)
print(y[0], "xdsl" in sys.modules)
"""
GLOBAL_AMOUNT = 1


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or original(*a, **k))
    return calls


def adding(amount_of):
    @iron.jit
    def design(x: In, y: Out):
        amount = amount_of()
        return transform(lambda value: value + amount, array(64))

    return design


def test_a_warm_call_neither_compiles_nor_runs_the_function(monkeypatch):
    assert [added_by(add, amount=n) for n in (1, 2)] == [1, 2]
    builds = counted(monkeypatch, CompilableDesign, "build")
    assert [added_by(add, amount=n) for n in (1, 2, 1)] == [1, 2, 1]
    assert builds == []


def test_an_equal_design_from_another_function_object_is_not_compiled_again(monkeypatch):
    added_by(adding(lambda: 1))
    compilations = counted(monkeypatch, build, "_compile")
    assert added_by(adding(lambda: 1)) == 1
    assert compilations == []


def test_whatever_the_function_reads_can_change_between_calls(monkeypatch, tmp_path):
    class Settings:
        shared = 1

        def __init__(self):
            self.own = np.array([1])

    settings, box, module = Settings(), {"n": [1]}, types.ModuleType("mine")
    module.amount, file = 1, tmp_path / "amount"
    file.write_text("1")
    monkeypatch.setenv("AMOUNT", "1")

    class Op(enum.Enum):
        A = 1

        def amount(self):
            return box["for enum"]

    op, box["for enum"], np_ = Op.A, 1, [np]
    files = [tmp_path / name for name in "abc"]
    for each in files:
        each.write_text("1")
    a, b, c = map(str, files)
    cases = [
        (lambda: op.amount(), lambda: box.update({"for enum": 2})),
        (lambda: int(np.fromregex(a, r"(.)", "i4,")[0][0]), lambda: files[0].write_text("2")),
        (lambda: len(np_[0].fromregex(b, r"(.)", "i4,")), lambda: files[1].write_text("22")),
        (lambda: os.path.getsize(c), lambda: files[2].write_text("22")),
        (lambda: GLOBAL_AMOUNT, lambda: monkeypatch.setitem(globals(), "GLOBAL_AMOUNT", 2)),
        (lambda: box["n"][-1], lambda: box["n"].append(2)),
        (lambda: int(settings.own[0]), lambda: settings.own.fill(2)),
        (lambda: settings.shared, lambda: setattr(Settings, "shared", 2)),
        (lambda: module.amount, lambda: setattr(module, "amount", 2)),
        (lambda: int(os.environ["AMOUNT"]), lambda: monkeypatch.setenv("AMOUNT", "2")),
        (lambda: int(file.read_text()), lambda: file.write_text("2")),
    ]
    for number, (read, change) in enumerate(cases):
        design = adding(read)
        assert added_by(design) == 1, number
        change()
        assert added_by(design) == 2, number


def test_an_edited_header_is_noticed_even_at_the_same_size_and_time(tmp_path):
    header, source = tmp_path / "amount.h", tmp_path / "bump.cc"
    source.write_text('#include "amount.h"' + KERNEL)

    @iron.jit
    def design(x: In, y: Out):
        return transform(ExternalFunction("bump", source_file=source, arg_types=TYPES), array(64))

    for amount in (5, 6):
        header.write_text(f"#define AMOUNT {amount}\n")
        os.utime(header, (1, 1))
        assert [added_by(design), added_by(design)] == [amount, amount]


def test_processes_share_one_compilation_and_a_warm_one_imports_no_compiler(tmp_path):
    (tmp_path / "design.py").write_text(SCRIPT)

    def run(_=None):
        command = [sys.executable, "-B", "design.py"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (tmp_path / "settings.py").write_text("AMOUNT = 7")
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(run, range(2))) == [["7", "False"], ["7", "True"]]
    (tmp_path / "settings.py").write_text("AMOUNT = 8")
    assert run() == ["8", "True"]


def test_a_failed_compilation_leaves_nothing_to_trust(monkeypatch):
    design = adding(lambda: 31).specialize(aiecc_flags=[f"--xclbin-instance-name={uuid.uuid4()}"])

    def disk_full(*args):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(build.files, "write_whole", disk_full)
        with pytest.raises(InputError, match="No space"):
            design.compile()
    assert added_by(design) == 31


def test_two_builds_of_one_function_share_a_core():
    def work(source, sink, *bumps):
        piece, result = source.acquire(1), sink.acquire(1)
        bumps[0](piece, result, 16)
        bumps[1](result, result, 16)
        source.release(1)
        sink.release(1)

    @iron.jit
    def design(x: In, y: Out):
        common = {"source_string": KERNEL, "arg_types": TYPES}
        bumps = [
            ExternalFunction(
                "bump", compile_flags=[f"-DAMOUNT={n}"], symbol_prefix=f"by{n}", **common
            )
            for n in (10, 3)
        ]
        return one_core(work, *bumps).resolve_program()

    assert added_by(design) == 13


def test_a_prebuilt_object_and_ahead_of_time_files_work(tmp_path):
    (tmp_path / "bump.cc").write_text(KERNEL)
    arch = resolve_target_arch(iron.get_current_device())
    compile_cxx_core_function("bump.cc", arch, "bump.o", None, ["-DAMOUNT=3"], tmp_path)

    @iron.compileconfig(object_files=[tmp_path / "bump.o"])
    def design(x: In, y: Out, *, length: CompileTime[int]):
        return transform(Kernel("bump", "bump.o", TYPES), array(length))

    paths = design.specialize(length=64).compile(tmp_path / "ü b/a.xclbin", tmp_path / "a.bin")
    assert added_by(NPUKernel(*paths)) == 3
    assert (tmp_path / "ü b/a.prj/input_with_addresses.mlir").is_file()


def test_a_notebook_draws_a_design_once_it_has_all_its_values():
    assert add._repr_html_() is None
    assert "<iframe" in add.specialize(amount=1)._repr_html_()


def test_a_full_elf_runs():
    assert added_by(add.specialize(full_elf=True), amount=9) == 9


def test_a_kernel_that_does_not_compile_names_both_lines():
    @iron.jit
    def design(x: In, y: Out):
        return transform(ExternalFunction("bump", None, None, KERNEL, TYPES), array(64))

    with pytest.raises(RuntimeError, match=r"(?s)bump.cc:3.*AMOUNT.*test_jit.py"):
        added_by(design)


def converting(source, dtype, *scalars):
    @iron.jit
    def design(x: In, y: Out):
        types = [array(16, dtype=dtype)] * 2 + [type(each) for each in scalars]
        kernel = ExternalFunction("k", source_string=f'extern "C" {source}', arg_types=types)

        def work(inbox, outbox, kernel):
            kernel(inbox.acquire(1), outbox.acquire(1), *scalars)
            inbox.release(1)
            outbox.release(1)

        return one_core(work, kernel, dtype=dtype).resolve_program()

    return lambda given=dtype: design(*(iron.zeros(64, dtype=given) for _ in range(2)))


@pytest.mark.parametrize(
    ("source", "scalars", "words"),
    [
        ("void k(const float *a, float *b) { *b = *a; }", (), r"`const float \*`.* bfloat16"),
        ("void k(short *a, short *b, int n) { *b = n; }", (), "parameter 3 .* not passed"),
        ("void k(short *a, short *b, int n) { *b = n; }", (np.float32(1),), "an integer.*float32"),
        ("void k(short *a, short *b, int idle) { *b = *a; }", (), None),
        ("void k(bfloat16 *a, bfloat16 *b) { *b = *a; }", (np.int32(1),), None),
    ],
)
def test_a_kernels_parameters_are_held_against_its_arg_types(source, scalars, words):
    call = converting(source, bfloat16, *scalars)
    with pytest.raises(DesignError, match=f"wrong-type.*{words}") if words else nullcontext():
        call()


def test_a_tensor_of_another_kind_of_number_is_refused():
    call = converting("void k(short *a, short *b) { *b = *a; }", bfloat16)
    with pytest.raises(DesignError, match=r"wrong-type.*float16.*bfloat16"):
        call(np.float16)
    with pytest.raises(DesignError, match=r"wrong-type.*np.uint64"):
        converting("void k() {}", np.uint64)()


def test_every_block_gets_the_warnings_of_compiler_and_core():
    call = converting("void k(int *a, int *b) { *a == 0; *b = a[16]; }", np.int32)
    for _ in range(3):
        with collect_findings() as found:
            call()
        assert {"compiler", "out-of-bounds"} <= {finding.kind for finding in found}
    with configured(strict=True), pytest.raises(DesignError, match=r"error\[compiler\]"):
        call()


def test_enumerations_and_named_tuples_do_not_make_a_warm_call_run_the_function(monkeypatch):
    class Op(enum.Enum):
        A = 3

    class Pair(NamedTuple):
        op: Op
        more: int = 4

    pair = Pair(Op.A)
    design = adding(lambda: pair.op.value + pair.more + int(np.prod([1, 1])))
    assert added_by(design) == 8
    builds = counted(monkeypatch, CompilableDesign, "build")
    assert (added_by(design), builds) == (8, [])
    pair = Pair(Op.A, 5)
    assert added_by(design) == 9
