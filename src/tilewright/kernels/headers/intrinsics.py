"""Peano's intrinsics on vectors, other than products: each name with each of its overloads.

An overload only converts types. The work is in `include/tilewright/intrinsics`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from tilewright.isa.builtins import I4, I8, I16, BuiltinTable
from tilewright.isa.shuffles import SHUFFLES, with_halves
from tilewright.kernels.headers.builtins import LANE_TYPES
from tilewright.kernels.headers.types import (
    ACC32,
    ACC64,
    ACCFLOAT,
    ACCUMULATORS,
    BFLOAT16,
    BLOCKS,
    CACC64,
    COMPLEX,
    ELEMENTS,
    FLOAT,
    INTEGERS,
    Scalar,
    Vector,
    factors_of,
    overload,
)

_EXPONENT_SHUFFLES = "T64_1x2* T32_2x2* T16_4x2* T8_8x2* T16_2x4* T8_2x8*"
_SUFFIXES = {"bfloat16": "bfloat16", "float": "float"} | {
    each.name: f"{'s' if each.is_signed else 'u'}{each.bits}" for each in INTEGERS[2:]
}
# AMD's headers name these, which Peano declares and has no code for. After a colon stands the
# first parameter, where other overloads have code.
_WITHOUT_CODE = """
    srs_to_v4cint32 srs_to_v8cint16
    srs_to_v8cint32 srs_to_v16cint16 addmac_elem_8_conf mac_elem_8 mac_elem_8_conf msc_elem_8
    msc_elem_8_conf mul_elem_8 mul_elem_8_cc mul_elem_8_cn mul_elem_8_conf mul_elem_8_nc
    negmul_elem_8 negmul_elem_8_cc negmul_elem_8_cn negmul_elem_8_conf negmul_elem_8_nc
    shuffle:v64bfloat16_sparse"""


def _shuffle_modes(table: BuiltinTable) -> Iterator[str]:
    modes = {name: number for number, name in enumerate(SHUFFLES[: table.shuffle_modes])}
    modes |= {name[:-3]: number for name, number in modes.items() if name.endswith("_lo")}
    for bits, half in itertools.product((8, 16, 32, 64, 128, 256, 512), ("lo", "hi")):
        count = 512 // bits
        apart = modes[f"T{bits}_{count}x2_{half}"]
        modes[f"DINTLV_{half}_{bits}o{2 * bits}"] = apart
        modes[f"INTLV_{half}_{bits}o{2 * bits}"] = modes.get(f"T{bits}_2x{count}_{half}", apart)
    modes |= {f"shuffle_{name}": number for name, number in modes.items() if name[0] == "T"}
    if table.family("to_blocks"):
        modes |= {name: number << 8 for number, name in enumerate(with_halves(_EXPONENT_SHUFFLES))}
    yield from (f"inline constexpr int {name} = {number};" for name, number in modes.items())


def _parts(scalar: Scalar, widths: tuple[int, ...]) -> Iterator[str]:
    for whole in map(scalar.filling, widths):
        yield overload(whole, f"undef_{whole}", "", f"$undefined<{whole}>()")
        yield overload(whole, f"null_{whole}", "", f"{whole}()")
        for part in (scalar.filling(bits) for bits in widths if bits < whole.bits):
            count = whole.bits // part.bits
            yield overload(part, f"extract_{part}", f"{whole} a, int i", f"$part_of<{part}>(a, i)")
            yield overload(whole, "insert", f"{whole} a, int i, {part} b", "$with_part(a, i, b)")
            yield overload(
                whole, f"set_{whole}", f"int i, {part} b", f"insert(undef_{whole}(), i, b)"
            )
            if count <= 4:
                names = "abcd"[:count]
                given = ", ".join(f"{part} {name}" for name in names)
                yield overload(whole, "concat", given, f"$from_parts<{whole}>({', '.join(names)})")


def _scalars(scalar: Scalar) -> Iterator[str]:
    """Between a register and single elements, or vectors that fit a scalar register or two."""
    v, suffix = scalar.filling(512), _SUFFIXES.get(scalar.name)
    t = f"v2{scalar.name}" if scalar.element is I4 else scalar.name
    is_promoted = scalar.element in (I8, I16)
    given = ("int" if scalar.is_signed else "unsigned") if is_promoted else t
    for name in filter(None, (f"broadcast_to_{v}", suffix and f"broadcast_{suffix}")):
        yield overload(v, name, f"{t} b", f"$from_alu($repeated<{v}>(b))")
    for number, word in enumerate(("zero", "one")):
        value = f"$repeated<{v}>({t}({number * (0x11 if scalar.element is I4 else 1)}))"
        for name in filter(None, (f"to_{v}", suffix)):
            yield overload(v, f"broadcast_{word}_{name}", "", value)
    for name in ("ext_elem", "extract_elem"):
        yield overload(t, name, f"{v} a, int i, int = 0", f"$part_of<{t}>(a, i)")
    for name in ("insert", "upd_elem"):
        yield overload(v, name, f"{v} a, int i, {t} b", "$from_alu($with_part(a, i, b))")
    pair = scalar.filling(1024)
    yield overload(t, "ext_elem", f"{pair} a, int i, int = 0", f"$part_of<{t}>(a, i)")
    yield overload(pair, "upd_elem", f"{pair} a, int i, {t} b", "$with_part(a, i, b)")
    yield overload(v, "broadcast_elem", f"{v} a, int i", f"broadcast_to_{v}(ext_elem(a, i))")
    eighth = "$lanes<int8, 16>"
    yield overload(
        v, "broadcast_elem_128", f"{v} a, int i", f"$repeated<{v}>($part_of<{eighth}>(a, i))"
    )
    every = f"$repeated<{v}>({t}(b))"
    yield overload(v, "shiftl_elem", f"{v} a, {given} b", f"$shifted(a, {every}, 0, sizeof({t}))")
    yield overload(
        v, "shiftr_elem", f"{v} a, {given} b", f"$shifted({every}, a, 0, 64 - sizeof({t}))"
    )
    for part in (scalar.filling(bits) for bits in (16, 32, 64) if bits > max(8, scalar.bits)):
        yield overload(part, f"extract_{part}", f"{v} a, int i, int = 0", f"$part_of<{part}>(a, i)")
        yield overload(v, "insert", f"{v} a, int i, {part} b", "$from_alu($with_part(a, i, b))")
        yield overload(v, f"broadcast_to_{v}", f"{part} b", f"$from_alu($repeated<{v}>(b))")
        yield from _within_scalars(scalar, part)
    if scalar.element is I4:
        yield from _within_scalars(scalar, scalar * 2)


def _within_scalars(scalar: Scalar, v: Vector) -> Iterator[str]:
    if scalar.element is I4:
        word, mask = f"$integer_t<{v.bits}, false>", f"$integer_t<{v.bits}, false>(15)"
        changed = f"(__builtin_bit_cast({word}, a) & ~({mask} << 4 * i)) | ({mask} & b) << 4 * i"
        value = f"__builtin_bit_cast({v}, {word}({changed}))"
        yield overload(v, "insert", f"{v} a, int i, int b", value)
        yield overload(v, f"set_{v}", "int i, int b", f"insert({v}(), i, b)")
        return
    t = scalar.name
    yield overload(t, "extract_elem", f"{v} a, int i", f"$part_of<{t}>(a, i)")
    yield overload(v, "insert", f"{v} a, int i, {t} b", "$with_part(a, i, b)")
    yield overload(v, f"set_{v}", f"int i, {t} b", f"insert($undefined<{v}>(), i, b)")


def _permutations(scalar: Scalar) -> Iterator[str]:
    v = scalar.filling(512)
    two = f"{v} a, {v} b"
    yield overload(v, "shuffle", f"{two}, unsigned mode", "$shuffled(a, b, mode)")
    yield overload(v, "shuffle", f"{v} a, unsigned mode", f"$shuffled(a, undef_{v}(), mode)")
    yield overload(v, "shift_bytes", f"{two}, unsigned n", "$shifted(a, b, 0, n)")
    yield overload(v, "shift", f"{two}, unsigned n", f"$shifted(a, b, 0, n * {scalar.bits} / 8)")
    yield overload(v, "shiftx", f"{two}, int step, unsigned n", "$shifted(a, b, step, n)")


def _alu(scalar: Scalar) -> Iterator[str]:
    v, is_integer = scalar.filling(512), scalar in INTEGERS
    mask = "unsigned long long" if v.length > 32 else "unsigned"
    one, two, zero = f"{v} a", f"{v} a, {v} b", f"{v}()"

    def signed_too(result: object, name: str, given: str, value: str) -> Iterator[str]:
        yield overload(result, name, given, value)
        if is_integer:
            names = "a, b" if given == two else "a"
            work = f"[](auto {names.replace(', ', ', auto ')}) {{ return {value}; }}"
            yield overload(result, name, f"{given}, bool s", f"$with_sign(s, {work}, {names})")

    compared = {
        "lt": "less(a, b)",
        "ge": "at_least(a, b)",
        "gt": "less(b, a)",
        "le": "at_least(b, a)",
    }
    for name, value in compared.items():
        yield from signed_too(mask, name, two, f"${value}")
    yield from signed_too(mask, "ltz", one, "$less(a, decltype(a)())")
    yield from signed_too(mask, "gtz", one, "$less(decltype(a)(), a)")
    yield overload(mask, "eq", two, "$same(a, b)")
    yield overload(mask, "ne", two, "~$same(a, b)" + " & 0xFFFF" * (v.length == 16))
    yield overload(mask, "eqz", one, f"eq(a, {zero})")
    yield overload(v, "sel", f"{two}, {mask} m", "$choose(a, b, m)")
    yield from signed_too(v, "abs", one, "$magnitude(a)")
    results = {"min": "$extreme<false>(a, b)", "max": "$extreme<true>(a, b)"}
    for name, value in (results | {"maxdiff": "$excess(a, b)"} if is_integer else results).items():
        yield from signed_too(v, name, two, value)
    for name, symbol in (("band", "&"), ("bor", "|"), ("bxor", "^")):
        yield overload(v, name, two, f"$from_alu($as_signed(a) {symbol} $as_signed(b))")
    yield overload(v, "bneg", one, "$from_alu(~$as_signed(a))")
    flagged = ["min_ge", "max_lt"]
    if is_integer:
        yield overload(v, "add", two, "$from_alu($plus(a, b))")
        yield overload(v, "sub", two, "$from_alu($minus(a, b))")
        yield overload(v, "neg", one, f"sub({zero}, a)")
        yield overload(v, "addsub", f"{two}, {mask} m", "sel($plus(a, b), $minus(a, b), m)")
        flagged += ["sub_lt", "sub_ge", "maxdiff_lt", "abs_gtz", "neg_gtz", "bneg_ltz"]
    for work, test in (name.split("_") for name in flagged):
        given, names = (one, "a") if test.endswith("z") else (two, "a, b")
        both = f"m = {test}({names}), {work}({names})"
        yield overload(v, f"{work}_{test}", f"{given}, {mask} &m", both)
        if is_integer:
            sign = ", s" * (work not in ("sub", "neg", "bneg"))
            both = f"m = {test}({names}, s), {work}({names}{sign})"
            yield overload(v, f"{work}_{test}", f"{given}, bool s, {mask} &m", both)


def _sums(scalar: Scalar, widths: tuple[int, ...]) -> Iterator[str]:
    for v in map(scalar.filling, widths):
        a, b, shift = v.lanes("a"), v.lanes("b"), "" if scalar is ACCFLOAT else "int shift, "
        yield overload(v, f"broadcast_zero_to_{v}", "", f"{v}()")
        for name, first, second in (
            ("add", 0, 0),
            ("sub", 0, 1),
            ("negadd", 1, 1),
            ("negsub", 1, 0),
        ):
            word = f"$configuration(0, 0, 0, 0, 0, {first}, {second})"
            yield overload(v, name, f"{v} a, {v} b", f"$add_sums({a}, {b}, {word})")
            flags = f"zero, {'shift' if shift else 0}, 0, {first} != !!c, {second} != !!d"
            given = f"{v} a, {v} b, int zero, {shift}int c, int d"
            yield overload(
                v, f"{name}_conf", given, f"$add_sums({a}, {b}, $configuration(0, 0, {flags}))"
            )
        yield overload(v, "neg", f"{v} a", f"sub({v}(), a)")


def _conversions(table: BuiltinTable) -> Iterator[str]:
    lengths = (8, 16, 32, 64)
    for narrow, wide, length in itertools.product(INTEGERS[2:], (ACC32, ACC64), lengths):
        v, sums, ratio = narrow * length, wide * length, wide.bits // narrow.bits
        if not (256 <= v.bits <= 1024 and sums.bits <= table.accumulator_bits and ratio <= 4):
            continue
        rest = f"int shift, int s = {int(narrow.is_signed)}"
        up = f"$upshifted<{LANE_TYPES[wide.element]}>({v.lanes('a')}, shift, s)"
        down = f"$shift_rounded<{LANE_TYPES[narrow.element]}>({sums.lanes('a')}, shift, s)"
        ups = ["sups" if wide is ACC32 else "lups"] * (ratio > 1)
        srs = [
            f"{'u' * (not narrow.is_signed)}{n}" for n in {2: ["lsrs"], 4: ["ssrs"]}.get(ratio, [])
        ]
        for name in (f"ups_to_{sums}", *ups):
            yield overload(sums, name, f"{v} a, {rest}", up)
        for name in (f"srs_to_{v}", f"to_{v}", *srs):
            yield overload(v, name, f"{sums} a, {rest}", down)
            for extra in ("", "int s, "):
                work = f"[&] {{ return {name}(a, shift{', s' * bool(extra)}); }}"
                given = f"{sums} a, int shift, {extra}unsigned sat, unsigned rnd"
                yield overload(v, f"{name}_conf", given, f"$in_modes(sat, rnd, {work})")
    for length in lengths[1 : 3 + (table.accumulator_bits > 1024)]:
        v, sums = BFLOAT16 * length, ACCFLOAT * length
        for name in (f"ups_to_{sums}", "ups"):
            yield overload(sums, name, f"{v} a", f"$from_bf16({v.lanes('a')})")
        for name in (f"to_{v}", f"srs_to_{v}", "srs"):
            yield overload(v, name, f"{sums} a", f"$to_bf16({sums.lanes('a')})")
    v = BFLOAT16 * 16
    yield overload(
        "v16int32", "bfloat16_to_int", f"{v} a, int n", f"$floored_bf16({v.lanes('a')}, n)"
    )
    for each in table.family("unpack"):
        pairs = zip(
            factors_of(each.operands[0].element), factors_of(each.result.element), strict=True
        )
        for narrow, wide in pairs:
            v, w, sign = narrow * each.result.length, wide * each.result.length, int(wide.is_signed)
            yield overload(w, "unpack", f"{v} a, int s = {sign}", f"$unpacked({v.lanes('a')}, s)")
            yield overload(v, "pack", f"{w} a, int s = {sign}", f"$packed({w.lanes('a')}, s)")


def _table_loads() -> Iterator[str]:
    for suffix, size, v in (
        ("int8", 2, "v64int8"),
        ("int16", 4, "v32int16"),
        ("int32", 8, "v16int32"),
        ("float", 8, "v32bfloat16"),
    ):
        for offsets in ("v16int32", "v16uint32"):
            given = f"const void *ab, const void *cd, {offsets} at, {v} &low"
            low, high = (
                f"({v})$look_up<{size}>(ab, cd, $slice<{first}, 8>($as_signed(at)))"
                for first in (0, 8)
            )
            yield overload("void", f"load_lut_{suffix}", given, f"low = {low}")
            both = f"low = {low}, high = {high}"
            yield overload("void", f"load_lut_2x_{suffix}", f"{given}, {v} &high", both)


def _ports(v: Vector) -> Iterator[str]:
    yield overload(v, f"get_ss_{v}", "bool &last", f"$from_stream<{v}>(last)")
    yield f"inline {v} get_ss_{v}() {{ bool last; return get_ss_{v}(last); }}"
    yield overload("void", "put_ms", f"{v} a, int last = 0", "$to_stream(a, last)")
    if v.bits >= 512:
        yield overload(v, f"get_scd_{v}", "int on = 1", f"$from_cascade<{v}>(on)")
        yield overload("void", "put_mcd", f"{v} a, int on = 1", "$to_cascade(a, on)")


def _sparse(scalar: Scalar) -> Iterator[str]:
    lane, data = LANE_TYPES[scalar.element], scalar.filling(512)
    short, long = (Vector(scalar, bits // scalar.bits, is_sparse=True) for bits in (1024, 2048))
    for v in (short, long):
        yield f"using {v} = tilewright::sparse_of<{scalar.name}, {lane}, {v.bits // 8}>;"
        yield f"using {v}_compress = tilewright::compressed<{v}>;"
        yield f"using {v}_unaligned = {v}_compress;"
        yield overload(v, f"undef_{v}", "", f"{v}()")
    yield overload(data, "extract_sparse_data", f"{short} a", f"__builtin_bit_cast({data}, a.data)")
    yield overload(
        "sparsity_t", "extract_sparsity", f"{short} a", "__builtin_bit_cast(sparsity_t, a.mask)"
    )
    yield overload(short, f"extract_{short}", f"{long} a, int i", f"$sparse_part<{short}>(a, i)")
    yield overload(long, "insert", f"{long} a, int i, {short} b", "$with_sparse_part(a, i, b)")
    yield overload(long, f"set_{long}", f"int i, {short} b", f"insert({long}(), i, b)")
    yield overload(long, "concat", f"{short} a, {short} b", f"insert(set_{long}(0, a), 1, b)")


def _blocks(size: int, scalar: Scalar) -> Iterator[str]:
    v, w, sums = scalar * 64, scalar * 128, ACCFLOAT * 64
    for each in (v, w):
        yield f"using {each} = tilewright::blocks_of<{each.length}, {size}>;"
        yield f"using {each}_unaligned = tilewright::blocks_in_memory<{each.length}, {size}>;"
        yield overload(each, f"undef_{each}", "", f"$undefined_blocks<{each}>()")
    yield overload(v, f"to_{v}", f"{sums} a", f"$to_blocks<{size}>({sums.lanes('a')})")
    yield overload(v, f"extract_{v}", f"{w} a, int i", "$half_of(a, i)")
    yield overload(w, "insert", f"{w} a, int i, {v} b", "$with_half(a, i, b)")
    yield overload(w, f"set_{w}", f"int i, {v} b", f"insert(undef_{w}(), i, b)")
    yield overload(w, "concat", f"{v} a, {v} b", f"insert(set_{w}(0, a), 1, b)")
    yield overload(v, "insert", f"{v} a, v64int8 b", "(a.mantissa = b, a)")
    exponents = "$with_part(a.exponent, i, b)"
    yield overload(v, "insert", f"{v} a, int i, int b", f"(a.exponent = {exponents}, a)")
    yield overload("int", "extract_exponent", f"{v} a, int i", "$part_of<int>(a.exponent, i)")
    for name in ("extract_data", "extract_v64int8"):
        yield overload("v64int8", name, f"{v} a", "a.mantissa")
    yield overload(v, "shuffle", f"{v} a, {v} b, unsigned mode", "$shuffled(a, b, mode)")
    yield overload(v, "shuffle", f"{v} a, unsigned mode", "$shuffled(a, a, mode)")


def _of_aie2p() -> Iterator[str]:
    for size, scalar in BLOCKS.items():
        yield from _blocks(size, scalar)
    for name, v in itertools.product(("exp2", "tanh"), (ACCFLOAT * 16, ACCFLOAT * 32, FLOAT * 32)):
        yield overload(BFLOAT16 * v.length, name, f"{v} a", f"${name}_of({v.lanes('a')})")


def declarations(table: BuiltinTable) -> Iterator[str]:
    sum_widths = tuple(bits for bits in (256, 512, 1024, 2048) if bits <= table.accumulator_bits)
    yield from _shuffle_modes(table)
    for scalar in (*ELEMENTS, *COMPLEX):
        yield from _parts(scalar, (128, 256, 512, 1024))
        yield from _permutations(scalar)
    for scalar in ELEMENTS:
        yield from _scalars(scalar)
        yield from _alu(scalar) if scalar.element is not I4 else ()
        for bits in (128, 256, 512, 1024):
            yield from _ports(scalar.filling(bits))
        yield from _sparse(scalar) if scalar.bits <= 16 else ()
    for scalar in ACCUMULATORS.values():
        yield from _parts(scalar, sum_widths)
        yield from _sums(scalar, sum_widths[1:])
        yield from _permutations(scalar) if scalar is ACC32 else ()
        for bits in sum_widths[1:]:
            yield from _ports(scalar.filling(bits))
    yield from _parts(CACC64, sum_widths)
    yield from _sums(CACC64, sum_widths[1:])
    for scalar, given in ((ACCFLOAT, "float"), (ACC32, "int")):
        v = scalar * 16
        yield overload(v, f"broadcast_to_{v}", f"{given} b", f"$from_alu($repeated<{v}>(b))")
        yield overload(v, f"broadcast_one_to_{v}", "", f"broadcast_to_{v}(1)")
    yield overload("v16int32", "broadcast_v2s32", "v2int32 b", "broadcast_to_v16int32(b)")
    for name in ("set_u64", "set_uint64"):
        yield overload("unsigned long long", name, "int i, unsigned b", "$with_part(0ull, i, b)")
    yield overload(
        "unsigned long long",
        "insert",
        "unsigned long long a, int i, unsigned b",
        "$with_part(a, i, b)",
    )
    yield from _conversions(table)
    yield from _table_loads()
    yield from _of_aie2p() if table.family("to_blocks") else ()
    for name, _, first in (each.partition(":") for each in _WITHOUT_CODE.split()):
        parameters = f"const {first} &, " * bool(first) + "const auto &..."
        body = f'tw_unmodelled("the intrinsic {name}");'
        yield f"tilewright::not_modelled {name}({parameters}) {{ {body} }}"
