"""The cycle estimate, against our generated code and the mlir-aie programming guide's figures."""

import re
from importlib.resources import files

import numpy as np
import pytest

import aie.iron as iron
import tilewright
from tests.support.core import kernel_of, run_clean
from tilewright.isa.builtins import ISSUES, Unit, builtins_of
from tilewright.isa.cores import core_target

SOURCE = """
#include <aie_api/aie.hpp>
#define SCALE(name, T, hint) \\
  extern "C" void name(T *__restrict in, T *__restrict out, int factor, int count) { \\
    constexpr int lanes = 64 / sizeof(T); \\
    event0(); \\
    hint for (int i = 0; i < count; i += lanes) \\
      aie::store_v(out + i, aie::mul(aie::load_v<lanes>(in + i), T(factor)).to_vector<T>()); \\
    event1(); \\
  }
SCALE(pipelined, int32, _Pragma("clang loop min_iteration_count(16)"))
SCALE(pipelined_16, int16, _Pragma("clang loop min_iteration_count(16)"))
extern "C" void scalar(int16 *in, int16 *out, int factor, int count) {
  event0();
  for (int i = 0; i < count; i++) out[i] = in[i] * factor;
  event1();
}
"""


@pytest.mark.parametrize(
    ("symbol", "measured"),
    [("scalar", 12297), ("pipelined", 339), ("pipelined_16", 78)],
)
def test_the_estimate_is_within_a_quarter_of_the_hardware(symbol, measured):
    data = np.ones(1024, "i4")
    (_, _, start), (_, _, end) = run_clean(
        kernel_of(SOURCE, "aie2"), symbol, data, data.copy(), 3, 1024
    ).log
    assert end - start == pytest.approx(measured, rel=0.25)


LOOPS = """
#include <aie_api/aie.hpp>
#define SCALE(name, promise) \\
  extern "C" void name(int16 *promise in, int16 *promise out, int count) { \\
    for (int i = 0; i < count; i += 32) \\
      aie::store_v(out + i, aie::mul(aie::load_v<32>(in + i), int16(3)).to_vector<int16>()); \\
  }
SCALE(apart, __restrict)
SCALE(may_overlap, )
extern "C" void chained(int16 *__restrict in, int16 *__restrict out, int count) {
  auto last = aie::load_v<32>(in);
  for (int i = 0; i < count; i += 32)
    last = aie::mul(last, aie::load_v<32>(in + i)).to_vector<int16>(1);
  aie::store_v(out, last);
}
"""


@pytest.mark.parametrize("symbol", ["apart", "may_overlap", "chained"])
def test_the_estimate_is_close_to_the_count_of_generated_code(symbol):
    data = np.ones(4096, "i2")
    row = np.ndarray[data.shape, np.dtype[np.int16]]
    kernel = iron.ExternalFunction(symbol, source_string=LOOPS, arg_types=[row, row, np.int32])
    estimate, count = (
        tilewright.run_kernel(kernel, data, data.copy(), data.size, backend=backend).cycles
        for backend in ("host", "native")
    )
    assert estimate == pytest.approx(count, rel=0.15)


#: An instruction of each unit, and the load that can do its work.
EXAMPLES = {
    Unit.MULTIPLIER: ("vmac", None),
    Unit.FLOAT_MULTIPLIER: ("vmac.f", None),
    Unit.ALU: ("vshuffle", None),
    Unit.BROADCAST: ("vbcst.16", None),
    Unit.CONVERTER: ("vconv.bf16.fp32", None),
    Unit.ROUNDER: ("vsrs", None),
    Unit.UPSHIFT: ("vups", "vlda.ups"),
    Unit.WIDENER: ("vconv.fp32.bf16", "vlda.conv"),
    Unit.UNPACKER: ("vunpack", "vldb.unpack"),
    Unit.LOOK_UP: ("vldb.4x32.lo", None),
    Unit.FUNCTION: ("invsqrt", None),
}


def timing_of(arch, mnemonic):
    forms = core_target(arch).isa.forms.values()
    matching = (form for form in forms if f"{form.mnemonic}.".startswith(f"{mnemonic}."))
    form = min(matching, key=lambda form: len(form.mnemonic))
    return form.slot, form.operands[0].write


@pytest.mark.parametrize("unit", Unit)
def test_slots_and_latencies_are_those_of_the_instruction_table(unit):
    mnemonic, load = EXAMPLES[unit]
    from_memory = timing_of("aie2p", load)[1] if load else 0
    assert ISSUES[unit] == (*timing_of("aie2p", mnemonic), from_memory)


@pytest.mark.parametrize("arch", ["aie2", "aie2p"])
def test_the_multiplier_has_the_latency_of_its_core(arch):
    assert builtins_of(arch).multiplier_latency == timing_of(arch, "vmac")[1]


def test_the_headers_number_the_units_as_the_table_does():
    header = (files("tilewright") / "include/tilewright/builtins/vectors.hpp").read_text()
    names = re.search(r"enum class unit {(.*?)}", header, re.DOTALL)[1]
    assert re.findall(r"[a-z_]+", names) == list(Unit)


def test_an_inner_loop_of_any_length_has_an_estimate():
    source = """#include <aie_api/aie.hpp>
extern "C" void f(int *p, int n) {
  for (int i = 0; i < n; i++)
    for (unsigned long long k = 0; k != 0x7fffffffffffffff; k++)
      aie::store_v(p, aie::add(aie::load_v<16>(p), aie::load_v<16>(p + 16 * (k & 1))));
}"""
    assert run_clean(kernel_of(source), "f", np.zeros(32, np.int32), 0).cycles < 100
