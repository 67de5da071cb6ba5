"""Declares each builtin of a table in C++, as a call of the lane library with its cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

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


def _builtin(builtin: Builtin) -> str:
    result, variant = type_of(builtin.result), builtin.variant
    names = [f"a{number}" for number in range(len(builtin.operands))]
    parameters = [f"as<{result}>", *[f"std::integral_constant<int, {variant}>"] * bool(variant)]
    parameters += [f"{type_of(t)} {name}" for t, name in zip(builtin.operands, names, strict=True)]
    chosen = f"{result}, {variant}" if variant else result
    return (
        f"inline {result} {builtin.family}({', '.join(parameters)}) {{ "
        f"occupy<unit::{builtin.unit}>(); "
        f"return computed::{builtin.family}<{chosen}>({', '.join(names)}); }}"
    )


def _product(product: Product) -> Iterator[str]:
    shape, sums = shape_of(product.shape), type_of(product.result)
    lanes = ", ".join(LANE_TYPES[e] for e in (product.x.element, product.y.element, product.sum))
    how = f"multiply_inline<{shape}, {sums}>"
    if product.shape.kind is not Kind.ELEMENTWISE:
        how = f"multiply_by_call<{product.symbol}, {sums}>"
        yield "#ifdef TW_NATIVE"
        yield f"static __attribute__((noinline, nodebug, unused)) {product_function(product)}"
        yield f'#else\nextern "C" void {product.symbol}({_PARAMETERS}) noexcept;\n#endif'
    yield f"template <> struct product<{shape}, {lanes}, {str(product.is_sparse).lower()}> {{"
    yield "  static constexpr bool exists = true;"
    yield f"  using X = {type_of(product.x)}; using Y = {type_of(product.y, product.is_sparse)};"
    yield "  __attribute__((always_inline, nodebug))"
    yield f"  static {sums} run(X x, Y y, uint32 config, auto... sums) {{"
    yield f"    occupy<unit::multiplier>(); return computed::{how}(x, y, config, sums...);"
    yield "  }\n};"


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
    for product in table.products:
        yield from _product(product)
    yield "namespace builtin {\nTW_BEGIN_INLINE"
    yield from map(_builtin, table.builtins)
    yield "TW_END_INLINE"
    yield from _queries(table)
    yield "}\n}"
