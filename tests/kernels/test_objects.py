"""Kernel objects, the tools that make them, and how they link and load."""

import shutil

import numpy as np
import pytest

from tests.support.core import Bench, kernel_of, run_clean
from tilewright import hostcode
from tilewright.diagnostics import DesignError, InputError
from tilewright.hostcode.assembly import RUNTIME_DIR
from tilewright.hostcode.image import Image, Pool, Range
from tilewright.hostcode.units import compile_unit, inlinable_ir
from tilewright.installation import core_tools
from tilewright.kernels import toolchain
from tilewright.kernels.objects import KernelObject, read_objects
from tilewright.kernels.sources import gather

TARGET = "--target=aie2p-none-unknown-elf"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my projèct"
    (folder / "inc").mkdir(parents=True)
    (folder / "inc/step.h").write_bytes(
        b'\xef\xbb\xbf#pragma once\r\n#include "../base.h"\r\nconst int step = BASE;\r\n'
    )
    (folder / "base.h").write_text('#pragma once\n#include "inc/step.h"\n#define BASE 40\n')
    (folder / "k.cc").write_text(
        '#include <step.h>\nextern "C" void f(int *out) { *out = step + EXTRA; }\n'
    )
    monkeypatch.chdir(folder)
    return folder


def result_of(kernel, symbol, *arguments):
    out = np.zeros(1, "i4")
    run_clean(kernel, symbol, out, *arguments)
    return out[0]


def test_an_object_runs_after_its_sources_and_the_cache_are_gone(project, tmp_path):
    assert (
        core_tools.main(
            "clang++", [TARGET, "-O2", "-I", "inc", "-DEXTRA=2", "-c", "k.cc", "-o", "../k.o"]
        )
        == 0
    )
    shutil.rmtree(project / "inc")
    (kernel,) = read_objects(tmp_path / "k.o")
    shutil.rmtree(compile_unit(kernel).ir_file.parent)
    assert result_of(kernel, "f") == 42


def test_the_digest_covers_headers_flags_and_architecture(project):
    def digest(arch="aie2", extra=1):
        return gather("k.cc", arch=arch, flags=["-Iinc", f"-DEXTRA={extra}"]).digest

    digests = [digest(), digest("aie2p"), digest(extra=2)]
    assert digest() == digests[0]
    (project / "base.h").write_text("#define BASE 41\n")
    assert len({*digests, digest()}) == 4


def test_objects_can_be_renamed_and_archived(project, capsys):
    assert (
        core_tools.main(
            "xchesscc_wrapper", ["AIE2P", "+w", "work", "-Iinc", "-DEXTRA=3", "-c", "k.cc"]
        )
        == 0
    )
    assert (
        core_tools.main(
            "llvm-objcopy", ["--redefine-sym", "f=g", "k.o", "a_rather_long_member_name.o"]
        )
        == 0
    )
    assert core_tools.main("llvm-ar", ["rcs", "both.a", "k.o", "a_rather_long_member_name.o"]) == 0
    assert core_tools.main("llvm-nm", ["both.a"]) == 0
    assert capsys.readouterr().out.split()[2::3] == ["f", "g"]
    assert result_of(read_objects("both.a")[1], "g") == 43


def test_a_compile_error_stands_at_the_users_line_even_inside_a_template(project, capsys):
    (project / "bad.cc").write_text(
        "#include <aie_api/aie.hpp>\nvoid f(int *p) {\n  aie::load_v<16>(p).extract<32>(0);\n}\n"
    )
    assert core_tools.main("clang", [TARGET, "-c", "bad.cc"]) == 1
    message = capsys.readouterr().err
    assert message.startswith(f"{project / 'bad.cc'}:3:")
    assert "more elements" in message
    assert not (project / "bad.o").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["-c", "k.cc"], "--target=aie2"),
        ([TARGET, "k.cc"], "pass -c"),
        ([TARGET, "-c", "none.cc"], "cannot read"),
        ([TARGET, "-c", "k.cc", "--bogus"], "--bogus"),
    ],
)
def test_wrong_usage_of_the_compiler_says_why(project, capsys, arguments, complaint):
    assert core_tools.main("clang++", arguments) == 2
    assert complaint in capsys.readouterr().err


def test_damaged_objects_and_images_are_refused():
    data = gather(text="int x;", arch="aie2").to_bytes()
    image = Image("ab" * 16, "aie2p", 2048, (1, 2), (Range(0x70400, 64, 0, 1),), (Pool(48, 49, 2),))
    assert Image.parse(image.to_bytes() + bytes(64)) == image
    for parse, whole in ((KernelObject.from_bytes, data), (Image.parse, image.to_bytes())):
        for length in range(len(whole) - 1):
            with pytest.raises(InputError):
                parse(whole[:length])
    with pytest.raises(InputError, match="version 9"):
        KernelObject.from_bytes(data.replace(b'"version": 2', b'"version": 9'))
    with pytest.raises(InputError, match="machine code"):
        KernelObject.from_bytes(b"\x7fELF")
    with pytest.raises(DesignError, match="not beside it or in the cache"):
        hostcode.Loader().entry(0, image.to_bytes(), {})


MACHINE = """
#include <limits.h>
int missing();
struct Counter { int value; Counter() : value(get_coreid() ? 10 : 0) {} } constructed;
extern "C" {
void count(int *out) { static int calls; *out = ++calls + constructed.value++; }
void facts(int *out) { *out = sizeof(long) + 10 * (char(-1) < 0) + 100 * (LONG_MAX == INT_MAX); }
void mixed(short a, int *out, size_t b, float c) { *out = a + b + c; }
void incomplete(int *out) { *out = missing(); }
void relay(int *out) {
  bool last;
  acquire_greater_equal(50, 2);
  put_ms(get_ss(last) + 1, last);
  put_mcd(add(get_scd_v16int32(), broadcast_to_v16int32(1)));
  write_tm(read_tm(0x1D000), 0x1D004);
  release(51, 1);
}
}
"""


@pytest.fixture(scope="module")
def machine():
    return kernel_of(MACHINE, symbol_prefix="own")


def test_kernels_see_the_cores_integer_types(machine):
    assert result_of(machine, "facts") == result_of(machine, "own_facts") == 114


def test_pointers_and_scalars_reach_a_kernel_each_in_their_own_order(machine):
    assert result_of(machine, "mixed", 0x10005, 20, 300.0) == 325


def test_statics_start_afresh_with_each_core(machine):
    bench, out = Bench(), np.zeros(1, "i4")
    for _ in range(2):
        bench.call(machine, [("count", out), ("count", out)])
        assert out[0] == 2 + 11


def test_only_called_code_needs_its_symbols(machine):
    with pytest.raises(DesignError, match=r"'incomplete'.* uses '_Z7missingv'"):
        result_of(machine, "incomplete")


def test_kernels_reach_locks_streams_cascade_and_registers(machine):
    bench = Bench(stream_in=[1 << 32 | 5], cascade=[np.arange(16, dtype="i4").tobytes()])
    bench.call(machine, [("relay", np.zeros(1, "i4"))])
    assert bench.log == [("acquire", 50, -2), ("write", 0x1D004, 0x1D001), ("release", 51, 1)]
    assert bench.stream_out == [(6, 1)]
    assert bench.cascade == [np.arange(1, 17, dtype="i4").tobytes()]


@pytest.mark.parametrize(
    ("bitcode", "mark"), [(False, b"define linkonce_odr"), (True, b"BC\xc0\xde")]
)
def test_an_object_survives_inside_llvm_ir(machine, bitcode, mark):
    data = inlinable_ir(machine, "facts", bitcode)
    assert mark in data
    assert KernelObject.from_bytes(data) == machine


def test_a_kernel_that_includes_nothing_may_reuse_the_librarys_names():
    text = """static int abs(int x) { return x + 6; }
    static float round(float x) { return x + 1; }
    extern "C" void f(int *out) { *out = round(abs(*out)); }"""
    assert result_of(kernel_of(text), "f") == 7


def test_a_kernel_may_be_c():
    text = "#include <math.h>\nvoid f(int *restrict out) { *out = sqrtf(*out + 49); event0(); }"
    assert result_of(kernel_of(text, name="k.c"), "f") == 7


@pytest.mark.parametrize("system", ["windows", "macos"])
@pytest.mark.parametrize(("machine", "cpu"), [("x86_64", "x86-64-v2"), ("aarch64", "armv8-a")])
def test_the_runtime_compiles_for_other_computers(tmp_path, system, machine, cpu):
    host = toolchain.Host(system, machine, cpu)
    toolchain.compile_c(RUNTIME_DIR / "services.c", tmp_path / "services.o", host)
    assert b"tw_enter" in (tmp_path / "services.o").read_bytes()


def test_only_chess_has_the_header_of_adf_intrinsics(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cc").write_text(
        '#include <adf/intrinsics.h>\nextern "C" void f(int *x) { *x = 5; }'
    )
    assert core_tools.main("xchesscc_wrapper", ["aie2p", "-c", "k.cc"]) == 0
    assert result_of(read_objects("k.o")[0], "f") == 5
    assert core_tools.main("clang++", ["--target=aie2p-none-unknown-elf", "-c", "k.cc"]) == 1


def test_the_fraction_of_an_infinity_or_a_whole_number_is_a_zero_of_its_sign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cc").write_text("""#include <math.h>
        extern "C" void f(int *x) {
          volatile float a = -INFINITY, b = -2;
          float whole;
          *x = __builtin_bit_cast(int, modff(a, &whole));
          *x &= __builtin_bit_cast(int, modff(b, &whole));
        }""")
    assert core_tools.main("clang++", ["--target=aie2p-none-unknown-elf", "-c", "k.cc"]) == 0
    assert result_of(read_objects("k.o")[0], "f") == -(2**31)


def test_a_variable_that_chess_would_place_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cc").write_text("// chess_storage(TM:4)\nint chess_storage(TM : 0x80000) bus;")
    assert core_tools.main("xchesscc_wrapper", ["aie2", "-c", "k.cc"]) == 1
    assert "k.cc:2: error[unmodelled]: `chess_storage`" in capsys.readouterr().err
    assert core_tools.main("clang++", ["--target=aie2-none-unknown-elf", "-c", "k.cc"]) == 0
