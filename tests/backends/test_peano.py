"""The peano back end, with clang's parser and a recording stand-in in place of AMD's compiler."""

import json
import sys

import pytest

from tests.support.compiler import compile_cores
from tilewright import ir
from tilewright.backends.peano.backend import core_ir
from tilewright.diagnostics import DesignError, InputError
from tilewright.ir.builder import descendants
from tilewright.ir.dialects import aie
from tilewright.kernels import toolchain
from tilewright.kernels.sources import gather
from tilewright.settings import configured

DESIGN = """
aie.device(npu1) {
  %t = aie.tile(1, 2)
  %data = aie.buffer(%t) {address = 1024 : i32, sym_name = "data"} : memref<16xi32>
  %lock = aie.lock(%t, 3)
  func.func private @p_work(memref<16xi32>, i32) attributes {link_with = "k.o"}
  aie.core(%t) {
    %port = arith.constant 0 : i32
    aie.use_lock(%lock, AcquireGreaterEqual, 2)
    %word = aie.get_stream(%port : i32) : i32
    func.call @p_work(%data, %word) : (memref<16xi32>, i32) -> ()
    %sums = aie.get_cascade() : vector<16xi32>
    aie.put_cascade(%sums : vector<16xi32>)
    aie.use_lock(%lock, Release, 1)
    aie.end
  }
}
"""
STAND_IN = """#!{python}
import json, os, sys
tool, arguments = os.path.basename(sys.argv[0]), sys.argv[1:]
inputs = {{name: open(name).read() for name in os.listdir(".")}}
with open({log!r}, "a") as log:
    print(json.dumps([tool, arguments, inputs]), file=log)
if tool == os.environ.get("FAILING_TOOL"):
    sys.exit("no such luck")
if "-o" in arguments:
    open(arguments[arguments.index("-o") + 1], "w").write("made by " + tool)
"""


@pytest.fixture
def device():
    return descendants(ir.parse_module(DESIGN, "design.mlir"), aie.DeviceOp)[0]


@pytest.fixture
def calls(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the stand-ins are scripts")
    log = tmp_path / "log"
    (tmp_path / "bin").mkdir()
    for tool in ("clang", "clang++", "opt", "llc", "llvm-objcopy"):
        (tmp_path / "bin" / tool).write_text(STAND_IN.format(python=sys.executable, log=str(log)))
        (tmp_path / "bin" / tool).chmod(0o755)
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(tmp_path))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def compile_with_peano(device):
    kernel = gather(text="// the kernel", arch="aie2", symbol_prefix="p")
    with configured(backend="peano"):
        return compile_cores(device, objects={"k.o": kernel.to_bytes()})


def test_the_ir_is_valid_and_uses_the_aie_intrinsics(device, tmp_path):
    text, _ = core_ir(descendants(device, aie.CoreOp)[0])
    # Stock clang knows neither the triple nor, therefore, which names are intrinsics.
    (tmp_path / "core.ll").write_text(text.replace("@llvm.aie2", "@aie2").partition("\n")[2])
    toolchain.check_zig(
        "clang", "-O1", "-w", "-S", "-emit-llvm", "core.ll", "-o", "out.ll", cwd=tmp_path
    )
    optimised = (tmp_path / "out.ll").read_text()
    assert text.startswith('target triple = "aie2-none-unknown-elf"')
    for expected in (
        "@core_1_2()",
        "@aie2.acquire(i32 51, i32 -2)",
        "@aie2.release(i32 51, i32 1)",
        "@aie2.mcd.write.vec",
    ):
        assert expected in optimised


def test_peano_compiles_renames_and_links(device, calls):
    assert compile_with_peano(device)[0].elf == b"made by clang"
    kernel, rename, optimise, generate, link = calls()
    assert "--target=aie2-none-unknown-elf" in kernel[1]
    assert "// the kernel" in kernel[2]["0.h"]
    assert rename[1] == ["--redefine-sym=work=p_work", "kernel0.0.o"]
    assert (optimise[0], generate[0], "--march=aie2" in generate[1]) == ("opt", "llc", True)
    assert {"core.o", "kernel0.0.o", "-Wl,-T,core.ld"} <= set(link[1])
    assert ". = 0x70400;\ndata = .;" in link[2]["core.ld"]


def test_a_failure_of_peano_stands_at_the_core(device, calls, monkeypatch):
    monkeypatch.setenv("FAILING_TOOL", "llc")
    with pytest.raises(DesignError, match=r"design.mlir:7.*llc failed:\nno such luck"):
        compile_with_peano(device)


def test_without_peano_the_error_says_how_to_get_it(device, tmp_path, monkeypatch):
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(tmp_path))
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match="install llvm-aie"):
        compile_with_peano(device)


def test_float_extrema_are_comparisons_since_peano_has_no_rule_for_them():
    body = "%x = arith.sitofp %word : i32 to f32\n%y = arith.maximumf %x, %x : f32\naie.end"
    (core,) = descendants(ir.parse_module(DESIGN.replace("aie.end", body)), aie.CoreOp)
    text = core_ir(core)[0]
    assert "fcmp ugt float" in text and "llvm.maximum" not in text


def test_reductions_of_floats_are_comparisons_too():
    body = """%v = arith.sitofp %sums : vector<16xi32> to vector<16xf32>
    %most = vector.reduction <maxnumf>, %v : vector<16xf32> into f32
    aie.end"""
    (core,) = descendants(ir.parse_module(DESIGN.replace("aie.end", body)), aie.CoreOp)
    text = core_ir(core)[0]
    assert "fcmp ugt" in text and "llvm.max" not in text


def test_a_body_is_optimised_at_o1_and_only_its_arrays_keep_an_alignment(calls):
    body = """%i = arith.constant 0 : index
    %own = memref.alloca() : memref<16xi32>
    %x = memref.load %data[%i] : memref<16xi32>
    memref.store %x, %own[%i] : memref<16xi32>
    aie.end"""
    compile_with_peano(
        descendants(ir.parse_module(DESIGN.replace("aie.end", body)), aie.DeviceOp)[0]
    )
    _, arguments, inputs = next(call for call in calls() if call[0] == "opt")
    lines = inputs["core.ll"].splitlines()
    assert "--passes=default<O1>" in arguments
    assert any("= load " in line for line in lines)
    assert ["alloca" in line for line in lines if "align" in line] == [True]
