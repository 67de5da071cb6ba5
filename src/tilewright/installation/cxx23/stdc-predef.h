/* GCC reads this before any source. Before version 13, it here announces our <stdfloat>. */
#pragma GCC system_header
#if __has_include_next(<stdc-predef.h>)
#include_next <stdc-predef.h>
#endif

#if __cplusplus > 202002L && !defined(__clang__) && __GNUC__ < 13 && !defined(TW_OWN_BFLOAT16)
#define TW_OWN_BFLOAT16 1
#define __STDCPP_BFLOAT16_T__ 1
#endif
