"""Every builtin of both cores gives the same bits as host code and as an emulated instruction."""

import pytest

from tilewright.fuzz.cases import B16, F32, I32, Case, Field, fill
from tilewright.fuzz.trial import try_cases
from tilewright.isa import ARCHITECTURES, builtins
from tilewright.kernels.headers.builtins import LANE_TYPES, shape_of, type_of

# Each result is folded into a sum, under every mode and with several shifts, signs and settings.
KERNEL = """
extern "C" void @run(char *memory) {{
  using Words = tilewright::lanes<uint32, 16>;
  const char *x = memory, *y = memory + 512, *sums = memory + 1024;
  for (unsigned turn = 0; turn < 120; turn++) {{
    unsigned rounding = turn % 10, saturation = turn / 10 % 3, number = {number};
    aie::set_rounding(aie::rounding_mode(rounding < 4 ? rounding : rounding + 4));
    aie::set_saturation(aie::saturation_mode(saturation + saturation / 2));
    auto result = {call};
    alignas(64) char bytes[256] = {{}};
    __builtin_memcpy(bytes, &result, sizeof result);
    for (unsigned at = 0; at < sizeof result; at += 64) {{
      Words &total = *(Words *)(memory + 2048 + at);
      total = total + total + total + *(Words *)(bytes + at);
    }}
  }}
}}
"""
FLOATS = {builtins.BF16: B16, builtins.F32: F32}
SETTING = "(turn * 37 & 63) << 8 | (turn % 7 == 0)"


def loaded(lanes, place, is_sparse=False):
    return f"*(const {type_of(lanes, is_sparse)} *)({place})"


def case(seed, call, number, factor, total=builtins.I32):
    types = [FLOATS.get(element, I32) for element in (factor, factor, total)]
    fields = [Field(f"in{n}", each, 512 * n, 4096 // each.bits) for n, each in enumerate(types)]
    code = fill(KERNEL.format(call=call, number=number))
    return Case(seed, code, (*fields, Field("out", I32, 2048, 64)))


def builtin_case(seed, builtin, table):
    family, (first, *others) = builtin.family, builtin.operands
    words = {
        "shuffle": [f"turn % {table.shuffle_modes}"],
        "shift": ["0", "turn % 64"],
        "add_sums": [f"({SETTING}) & ~0xF00"],
        "pack": ["turn / 30 % 2"],
        "unpack": ["turn / 30 % 2"],
    }.get(family, ["turn * 7 % 32", "turn / 30 % 2"])
    operands = [f"tilewright::as<{type_of(builtin.result)}>()"]
    operands += [f"std::integral_constant<int, {builtin.variant}>()"] * bool(builtin.variant)
    operands += [loaded(first, "x + turn % 2 * 256")]
    operands += [words.pop(0) if each == builtins.WORD else loaded(each, "y") for each in others]
    return case(seed, f"tilewright::builtin::{family}({', '.join(operands)})", 0, first.element)


def product_case(seed, product, count):
    lanes = ", ".join(LANE_TYPES[e] for e in (product.x.element, product.y.element, product.sum))
    sums = [loaded(product.result, f"sums + {256 * n}") for n in range(count)]
    operands = ", ".join([loaded(product.x, "x"), loaded(product.y, "y"), "number", *sums])
    call = f"tilewright::product<{shape_of(product.shape)}, {lanes}, false>::run({operands})"
    number = f"({SETTING}) & ~0x700" if product.sum is builtins.F32 else SETTING
    return case(seed, call, number, product.x.element, product.sum)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_host_and_emulator_agree_bit_for_bit(arch):
    table = builtins.builtins_of(arch)
    # These seeds are compiled for speed.
    cases = {b.symbol: builtin_case(8 * n + 2, b, table) for n, b in enumerate(table.builtins)}
    for n, product in enumerate(each for each in table.products if each.is_native):
        cases[product.symbol] = product_case(8 * n + 3, product, n % 3)
    names, wrong = list(cases), {}
    for batch in (names[start : start + 28] for start in range(0, len(names), 28)):
        verdicts = try_cases([cases[name] for name in batch], "native", arch)
        wrong |= {
            n: v.message for n, v in zip(batch, verdicts, strict=True) if v.kind or not v.fits
        }
    assert wrong == {}
