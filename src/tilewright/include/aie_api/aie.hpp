// The AIE API. Its code is in the precompiled prelude; this applies the kernel's own settings.
#pragma once

#include <cassert>

#if defined(AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16) && __AIE_ARCH__ == 21
template <> inline constexpr bool aie::detail::multiplies_as_bfp16<bfloat16> = true;
#endif

#if defined(AIE2_FP32_EMULATION_ACCURACY_LOW)
template <> inline constexpr auto aie::detail::float_accuracy<float> = tilewright::accuracy::low;
#elif defined(AIE2_FP32_EMULATION_ACCURACY_FAST)
template <> inline constexpr auto aie::detail::float_accuracy<float> = tilewright::accuracy::fast;
#endif

#ifndef __aie_inline
#define __aie_inline __attribute__((always_inline))
#define __aie_noinline __attribute__((noinline))
#endif
