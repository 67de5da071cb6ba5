// Names of the AIE API that only the first generation of cores has code for.
#pragma once

namespace aie {

#define TW_ABSENT(name, instead)                                                                   \
  template <auto... Sizes, class... Operands>                                                      \
  constexpr tilewright::not_modelled name(const Operands &...) {                                   \
    TW_REQUIRE(sizeof...(Operands) > 99, TW_CORE " has no " #name "(); " instead);                 \
    return {};                                                                                     \
  }
#define TW_NO_ANGLES(name) TW_ABSENT(name, "use a polynomial, or an aie::lut")
#define TW_NO_PATTERN(name) TW_ABSENT(name, "it has interleave_zip() and interleave_unzip()")
#define TW_NO_SYMMETRY(kind)                                                                       \
  TW_ABSENT(sliding_mul_##kind, "write out all coefficients for sliding_mul()")                    \
  TW_ABSENT(sliding_mac_##kind, "write out all coefficients for sliding_mac()")

TW_NO_ANGLES(sin)
TW_NO_ANGLES(cos)
TW_NO_ANGLES(sincos)
TW_NO_ANGLES(sincos_complex)
TW_NO_PATTERN(interleave_butterfly)
TW_NO_PATTERN(interleave_butterfly_half)
TW_NO_PATTERN(interleave_crossover)
TW_NO_PATTERN(interleave_custom)
TW_NO_PATTERN(interleave_custom_static)
TW_NO_SYMMETRY(sym)
TW_NO_SYMMETRY(antisym)
TW_NO_SYMMETRY(sym_uct)
TW_NO_SYMMETRY(antisym_uct)

} // namespace aie
