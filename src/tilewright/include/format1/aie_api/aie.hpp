// The AIE API. Its code is in the precompiled prelude; this applies the kernel's own settings.
#pragma once

#include <cassert>

#if defined(AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16) && __AIE_ARCH__ == 21
template <> inline constexpr bool aie::detail::multiplies_as_bfp16<bfloat16> = true;
#endif

#ifndef __aie_inline
#define __aie_inline __attribute__((always_inline))
#define __aie_noinline __attribute__((noinline))
#endif
