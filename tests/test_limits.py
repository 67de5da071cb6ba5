"""Past a limit the refusal comes at once, and says which limit. The limits are lowered for some."""

import os
import subprocess
import sys
import zlib

import pytest

from aie.iron.controlflow import range_
from tests.support.compiler import ADD_ONE, build, core, design, fifo, through
from tests.support.front import blamed_line, one_core
from tilewright import InputError, TilewrightError, files, limits
from tilewright.formats import elf32
from tilewright.formats.binary import Reader
from tilewright.formats.extras import Extras


def doubling(first, each):
    return f"#a0 = {first}\n" + "".join(f"#a{n + 1} = {each.format(f'#a{n}')}\n" for n in range(60))


def in_sequence(steps):
    return through(fifo("in", "%shim", "%a", 16), 16, fill=steps, drain="\n")


NESTED_LOOPS = "%z = arith.constant 0 : index\n%n = arith.constant 200 : index\n"
NESTED_LOOPS += "%s = arith.constant 1 : index\n"
NESTED_LOOPS += "".join(f"scf.for %i{n} = %z to %n step %s {{\n" for n in range(4))
NESTED_LOOPS += "aiex.npu.preempt {level = 1 : ui8}" + "}" * 4
SPLAT = "memref.global @g{} : memref<16000000xi32> = dense<1>\n"
TEXTS = {
    "nested more than 100": "module {" * 5000,
    "stands for too much": doubling("[1]", "[{0}, {0}]") + "module attributes {x = #a60} {}",
    "stands for too much, or": doubling('loc("x":1:1)', "loc(fused[{0}, {0}])") + "module {}",
    "or for itself": "#a = loc(#b)\n#b = loc(#a)\nmodule {} loc(#a)",
    "at most 16,777,216 elements": "%x = arith.constant dense<0> : tensor<99999x99999xi32>",
    "would take over 256 MiB": "".join(SPLAT.format(n) for n in range(1000)),
    "at most 4096 bits": "%x = arith.constant 1 : i99999999999",
    "more than 2^48 elements": design(f"aie.buffer(%a) : memref<{10**30}xi32>"),
    "at most 65,536 lanes": design(core("%a", "%v = ub.poison : vector<99999999xi32>\n")),
    "far more than a lock can count": design(fifo("f", "%mem", "%a", 4, "2000000000 : i32")),
    "longer than 2,000,000 ops": in_sequence(NESTED_LOOPS),
    "at most 2,000,000 ops": lambda: "aie.end\n" * (limits.OPS + 1),
}

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60,) * 2)
from tilewright.installation import aiecc
sys.exit(0 in [aiecc.main([path, "--get-npu-insts"]) for path in sys.argv[1:]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_oversized_texts_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    for number, text in enumerate(TEXTS.values()):
        (tmp_path / f"{number}.mlir").write_text(text() if callable(text) else text)
    (tmp_path / "endless.mlir").symlink_to("/dev/zero")
    names = [*(f"{number}.mlir" for number in range(len(TEXTS))), "endless.mlir"]
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *names],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    errors = [line for line in result.stderr.splitlines() if "error: " in line]
    assert result.returncode == 0, result.stderr
    for reason, line in zip([*TEXTS, "larger than 256 MiB"], errors, strict=True):
        assert reason in line


def test_aliases_of_ordinary_size_are_read():
    assert build("!word = i32\n#one = 1 : !word\n#two = [#one, #one]\n" + ADD_ONE).instructions()


def test_data_may_be_larger_than_a_design(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    (tmp_path / "x").write_bytes(bytes(101))
    assert len(files.read_bytes(tmp_path / "x", is_data=True)) == 101
    with pytest.raises(InputError, match="larger than"):
        files.read_bytes(tmp_path / "x")


def test_a_section_cannot_inflate_without_bound(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1 << 20)
    section = b"TILEWRGT\1\0\0\0" + zlib.compress(bytes(2 << 20))
    with pytest.raises(InputError, match="larger than 1 MiB"):
        _ = Extras(code_section=section).blobs


def test_sections_cannot_all_be_the_same_bytes():
    sections = [elf32.Section("", 0), elf32.Section(".shstrtab", elf32.STRTAB)]
    data = bytearray(elf32.write_elf([*sections, elf32.Section("x", 1, bytes(50_000))], 0, 0))
    data += data[-40:] * 100
    data[48] += 100
    with pytest.raises(InputError, match="over and over"):
        elf32.ElfReader(Reader(bytes(data), "an ELF")).whole_sections()


def test_python_cannot_nest_without_bound():
    def work(source, sink, depth=0):
        for _ in range_(2):
            work(source, sink, depth + 1)

    with pytest.raises(TilewrightError, match="nested more than 100 deep"):
        one_core(work).resolve_program()


def test_python_cannot_unroll_without_bound_across_blocks(monkeypatch):
    def work(source, sink):
        x = source.acquire(1)
        while True:
            for _ in range_(2):
                for n in range(16):
                    x[n] = 0

    monkeypatch.setattr(limits, "RECORDED_DESIGN", 2000)
    with pytest.raises(TilewrightError, match="more than 2,000 ops") as caught:
        one_core(work).resolve_program()
    assert blamed_line(caught) in ("x[n] = 0", "for _ in range_(2):")
