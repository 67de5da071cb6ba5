// The AIE API's helpers for unrolling loops and printing vectors.
#pragma once

TW_BEGIN_INLINE

enum class AIE_RegFile { Default, R, P, M, DC, DJ, DN, Vector, Accum };

namespace aie {
namespace detail {

template <class T, T Value, T Start, T End, T Step> struct unroll_context {
  constexpr operator T() const { return Value; }
  static constexpr T min() { return Start; }
  static constexpr T max() { return End - 1; }
  static constexpr T current() { return Value; }
  static constexpr bool is_first() { return Value == Start; }
  static constexpr bool is_last() { return Step > 0 ? Value + Step >= End : Value + Step <= End; }
};

} // namespace detail

template <class T, T Start, T End, T Step = 1, class Body> void unroll_for(Body &&body) {
  constexpr long long span = (long long)End - Start,
                      count = (span + Step - (Step > 0 ? 1 : -1)) / Step;
  detail::repeat<(count > 0 ? count : 0)>([&]<int I>() {
    if constexpr (std::is_invocable_v<Body>)
      body();
    else
      body(detail::unroll_context<T, T(Start + I * Step), Start, End, Step>());
  });
}

template <unsigned Times, class Body> void unroll_times(Body &&body) {
  unroll_for<unsigned, 0, Times>(body);
}

template <unsigned TimesY, unsigned TimesX, class Body> void unroll_times_2d(Body &&body) {
  unroll_times<TimesY>([&](auto y) { unroll_times<TimesX>([&](auto x) { body(y, x); }); });
}

template <unsigned = 0, AIE_RegFile = AIE_RegFile::Default, class T>
T locate_in_register(const T &value) {
  return value;
}

namespace utils {
using aie::locate_in_register;
}

namespace detail::utils {
using aie::unroll_for;
using aie::unroll_times;
} // namespace detail::utils

struct LoopOptions {
  unsigned peel_front = 0, peel_back = 0;
  int preamble_offset = 0;
};

template <unsigned Least, LoopOptions = LoopOptions(), class Body>
void pipelined_loop(unsigned count, Body &&body) {
  if (count < Least)
    tw_broken_promise(count, Least, INT_MAX);
  for (unsigned i = 0; i < count; i++)
    body(i);
}

template <class V> void print(const V &v, bool new_line = false, const char *prefix = nullptr) {
  printf("%s", prefix ? prefix : "");
  for (unsigned i = 0; i < V::size(); i++) {
    if constexpr (Mask<V>)
      printf("%d ", v.test(i));
    else if constexpr (requires { requires V::is_complex(); })
      printf("(%.10g, %.10g) ", double(v.values()[2 * i]), double(v.values()[2 * i + 1]));
    else if constexpr (std::is_same_v<detail::lane_of<decltype(v.values())>, float>)
      printf("%f ", v.values()[i]);
    else
      printf("%lld ", (long long)v.values()[i]);
  }
  printf(new_line ? "\n" : "");
}

template <Vector V> void print_matrix(const V &v, unsigned columns, const char *prefix = nullptr) {
  for (unsigned i = 0; i < V::size(); i++) {
    print(vector<typename V::value_type, 1>(v[i]), (i + 1) % columns == 0, i ? nullptr : prefix);
  }
}

} // namespace aie

TW_END_INLINE
