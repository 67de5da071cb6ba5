"""Declares each builtin of a table in C++, for the host and for machine code.

The host calls the lane library, and is told the cost. For machine code a builtin is a call that
nothing defines, which `backends/native/legalize/vectors/builtins.py` turns into instructions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tilewright.isa.builtins import Builtin, BuiltinTable, Element, Kind, Lanes, Product, Shape

LANE_TYPES = {
    Element.I4: "uint8",
    Element.I8: "int8",
    Element.I16: "int16",
    Element.I32: "int32",
    Element.I64: "int64_t",
    Element.BF16: "uint16",
    Element.F32: "float",
    Element.BFP16: "tilewright::block_lane",
}
_PARAMETERS = "void *out, const void *x, const void *y, const void *a, const void *b, uint32_t word"


def type_of(lanes: Lanes, is_sparse: bool = False) -> str:
    element, length = lanes
    if is_sparse:
        return f"tilewright::sparse<{LANE_TYPES[element]}, {length * element.bits // 8}>"
    if element is Element.BFP16:
        return f"tilewright::blocks<{length}>"
    count = length // 2 if element is Element.I4 else length
    return (
        f"tilewright::lanes<{LANE_TYPES[element]}, {count}>" if count > 1 else LANE_TYPES[element]
    )


def shape_of(shape: Shape) -> str:
    sizes = ", ".join(map(str, shape[1:]))
    return f"tilewright::shape{{tilewright::kind::{shape.kind}, {sizes}}}"


def product_function(product: Product) -> str:
    """The C definition of a product that is not inlined."""
    size, expand, y = product.y.length * product.y.element.bits // 8, "", "y"
    if product.is_sparse:
        data, y = f"(const uint8_t *)y, (const uint8_t *)y + {size // 2}", "whole"
        unit = max(1, product.y.element.bits // 8)
        expand = f"uint8_t whole[{size}]; lanes_expand_sparse(whole, {data}, {size}, {unit}); "
    return (
        f"void {product.symbol}({_PARAMETERS}) {{ const lanes_shape shape = {product.lanes_shape}; "
        f"{expand}{product.lane_function}(out, x, {y}, a, b, shape, word); }}"
    )


def constants(table: BuiltinTable) -> Iterator[str]:
    yield "namespace tilewright {"
    for name in ("accumulator_bits", "shuffle_modes", "table_run"):
        yield f"constexpr unsigned {name} = {getattr(table, name)};"
    yield "}"


def _opaque(result: str, symbol: str, parameters: Sequence[str], reads_modes: bool = False) -> str:
    purity = "pure" if reads_modes else "const"
    return (
        f'extern "C" {result} {symbol}({", ".join(parameters)}) noexcept __attribute__(({purity}));'
    )


def _opaque_builtin(builtin: Builtin) -> Iterator[str]:
    result, operands = builtin.result, [type_of(each) for each in builtin.operands]
    if builtin.family == "shift":
        del operands[2]
    if result.element is Element.BFP16:
        yield _opaque("uint64_t", f"{builtin.symbol}_exponents", operands, reads_modes=True)
        result = Element.I8 * result.length
    yield _opaque(type_of(result), builtin.symbol, operands, bool(builtin.modes))


def _builtin(builtin: Builtin, is_native: bool) -> str:
    result, variant = type_of(builtin.result), builtin.variant
    names = [f"a{number}" for number in range(len(builtin.operands))]
    parameters = [f"as<{result}>", *[f"std::integral_constant<int, {variant}>"] * bool(variant)]
    parameters += [f"{type_of(t)} {name}" for t, name in zip(builtin.operands, names, strict=True)]
    chosen, given = f"{result}, {variant}" if variant else result, ", ".join(names)
    value = f"computed::{builtin.family}<{chosen}>({given})"
    if not is_native:
        value = f"made<unit::{builtin.unit}>({value})"
    elif builtin.family == "shift":  # The instruction with a step has no rule.
        value = f"a2 ? {value} : {builtin.symbol}(a0, a1, a3)"
    elif builtin.result.element is Element.BFP16:
        exponents = f"__builtin_bit_cast({result}::exponents, {builtin.symbol}_exponents(a0))"
        value = f"{{{builtin.symbol}(a0), {exponents}}}"
    else:
        value = f"{builtin.symbol}({given})"
    return f"inline {result} {builtin.family}({', '.join(parameters)}) {{ return {value}; }}"


def _native_product(product: Product) -> Iterator[str]:
    """It has a symbol for each number of accumulators."""
    sums, factors, given = type_of(product.result), [type_of(product.x), type_of(product.y)], "x, y"
    if product.x.element is Element.BFP16:
        factors = [type_of(Element.I8 * 64), "uint64_t"] * 2
        given = ", ".join(f"{n}.mantissa, __builtin_bit_cast(uint64_t, {n}.exponent)" for n in "xy")
    calls = []
    for count in range(3):
        symbol = f"{product.symbol}_{count}"
        yield _opaque(sums, symbol, [*factors, "uint32", *[sums] * count])
        calls.append(
            f"if constexpr (sizeof...(sums) == {count}) return {symbol}({given}, config, sums...);"
        )
    yield from _specialisation(product, " ".join(calls))


def _specialisation(product: Product, body: str) -> Iterator[str]:
    lanes = ", ".join(LANE_TYPES[e] for e in (product.x.element, product.y.element, product.sum))
    key = f"{shape_of(product.shape)}, {lanes}, {str(product.is_sparse).lower()}"
    yield f"template <> struct product<{key}> {{"
    yield "  static constexpr bool exists = true;"
    yield f"  using X = {type_of(product.x)}; using Y = {type_of(product.y, product.is_sparse)};"
    yield "  __attribute__((always_inline, nodebug))"
    yield f"  static {type_of(product.result)} run(X x, Y y, uint32 config, auto... sums) {{"
    yield f"    {body}"
    yield "  }\n};"


def _product(product: Product, is_native: bool) -> Iterator[str]:
    if is_native and product.is_native:
        yield from _native_product(product)
        return
    sums = type_of(product.result)
    how = f"multiply_by_call<{product.symbol}, {sums}>"
    if product.shape.kind is Kind.ELEMENTWISE:
        how = f"multiply_inline<{shape_of(product.shape)}, {sums}>"
    elif is_native:
        yield f"static __attribute__((noinline, nodebug, unused)) {product_function(product)}"
    else:
        yield f'extern "C" void {product.symbol}({_PARAMETERS}) noexcept;'
    made = f"made<unit::{product.unit}, 1, {product.shape.sums * product.shape.terms}>"
    body = f"return {made}(computed::{how}(x, y, config, sums...));"
    yield from _specialisation(product, body)


def _queries(table: BuiltinTable) -> Iterator[str]:
    """What the intrinsics ask, to make vectors of any length and products of any shape."""
    yield "template <class Narrow, class Wide, unsigned N> constexpr bool has_conversion = false;"
    for each in table.family("upshift") + table.family("from_bf16"):
        narrow, wide = LANE_TYPES[each.operands[0].element], LANE_TYPES[each.result.element]
        key = f"{narrow}, {wide}, {each.result.length}"
        yield f"template <> inline constexpr bool has_conversion<{key}> = true;"
    widest = max(each.result.length * each.result.element.bits for each in table.family("unpack"))
    yield f"constexpr unsigned widest_packing = {widest};"
    lists: dict[str, list[Shape]] = defaultdict(list)
    for product in table.products:
        x, y, sums = (LANE_TYPES[e] for e in (product.x.element, product.y.element, product.sum))
        if product.shape.kind is Kind.MATRIX and product.shape.channels == 1:
            lists[f"matrix_shapes<{x}, {y}, {sums}>"].append(product.shape)
        elif product.shape.kind is Kind.CONVOLUTION:
            lists[f"convolution_shapes<{x}, {y}, {sums}>"].append(product.shape)
        elif product.shape.kind is Kind.ELEMENTWISE:
            lists[f"elementwise_shapes<{x}, {sums}>"].append(product.shape)
    for name in ("matrix_shapes", "convolution_shapes", "elementwise_shapes"):
        yield f"template <class...> struct {name} {{ static constexpr shape all[1] = {{}}; }};"
    for key, shapes in lists.items():
        listed = ", ".join(map(shape_of, sorted(shapes, key=lambda s: (s.channels, s.terms))))
        yield f"template <> struct {key} {{ static constexpr shape all[] = {{{listed}}}; }};"


def declarations(table: BuiltinTable) -> Iterator[str]:
    yield "namespace tilewright {"
    for is_native in (True, False):
        yield "#ifdef TW_NATIVE" if is_native else "#else"
        for product in table.products:
            yield from _product(product, is_native)
        for builtin in table.builtins if is_native else ():
            yield from _opaque_builtin(builtin)
        yield "namespace builtin {\nTW_BEGIN_INLINE"
        yield from (_builtin(builtin, is_native) for builtin in table.builtins)
        yield "TW_END_INLINE"
    yield "#endif"
    yield from _queries(table)
    yield "}\n}"
