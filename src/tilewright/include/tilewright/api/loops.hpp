// The AIE API's helpers for unrolling and peeling loops. <aie_api/utils.hpp> makes them visible.
#pragma once

TW_BEGIN_INLINE

namespace aie::detail::utils {

enum class AIE_RegFile { Default, R, P, M, DC, DJ, DN, Vector, Accum };

template <unsigned = 0, AIE_RegFile = AIE_RegFile::Default, class T>
T locate_in_register(const T &value) {
  return value;
}

template <class T, T Value, T Start, T End, T Step> struct unroll_context {
  constexpr operator T() const { return Value; }
  static constexpr T min() { return Start; }
  static constexpr T max() { return End - 1; }
  static constexpr T current() { return Value; }
  static constexpr bool is_first() { return Value == Start; }
  static constexpr bool is_last() { return Step > 0 ? Value + Step >= End : Value + Step <= End; }
};

template <class T, T Start, T End, T Step = 1, class Body> void unroll_for(Body &&body) {
  constexpr long long span = (long long)End - Start,
                      count = (span + Step - (Step > 0 ? 1 : -1)) / Step;
  repeat<(count > 0 ? count : 0)>([&]<int I>() {
    if constexpr (std::is_invocable_v<Body>)
      body();
    else
      body(unroll_context<T, T(Start + I * Step), Start, End, Step>());
  });
}
template <unsigned Times, class Body> void unroll_times(Body &&body) {
  unroll_for<unsigned, 0, Times>(body);
}
template <class T, T StartY, T EndY, T StepY, T StartX, T EndX, T StepX>
void unroll_for_2d(auto &&body) {
  unroll_for<T, StartY, EndY, StepY>(
      [&](auto y) { unroll_for<T, StartX, EndX, StepX>([&](auto x) { body(y, x); }); });
}
template <unsigned TimesY, unsigned TimesX> void unroll_times_2d(auto &&body) {
  unroll_for_2d<unsigned, 0, TimesY, 1, 0, TimesX, 1>(body);
}

template <unsigned Period = unsigned(-1)> class circular_index {
public:
  constexpr circular_index(unsigned period = Period) : period(period) {}
  constexpr operator unsigned() const { return index; }
  circular_index &operator++() { return index = index + 1 == period ? 0 : index + 1, *this; }
  circular_index operator++(int) { return std::exchange(*this, ++circular_index(*this)); }

private:
  unsigned index = 0, period;
};

struct loop_options {
  unsigned peel_front = 0, peel_back = 0;
  int preamble_offset = 0;
};
using LoopOptions = loop_options;

// The index of an iteration, whose type says which part of the loop it is in.
enum class part { front, loop, back };
template <part Part, unsigned FromItsEnd = 1> struct iteration {
  unsigned index = FromItsEnd;

  constexpr operator int() const { return Part == part::front ? FromItsEnd : index; }
  static constexpr bool in_front() { return Part == part::front; }
  static constexpr bool in_loop() { return Part == part::loop; }
  static constexpr bool in_back() { return Part == part::back; }
  static constexpr bool first_iter() { return in_front() && !FromItsEnd; }
  static constexpr bool last_iter() { return in_back() && !FromItsEnd; }
};
template <unsigned, unsigned, unsigned N> using front_idx = iteration<part::front, N>;
template <unsigned = 0, unsigned = 0> using loop_idx = iteration<part::loop>;
template <unsigned, unsigned, unsigned N> using back_idx = iteration<part::back, N>;

// Runs loops of one length in step. One that peels more at the front starts earlier.
template <unsigned Least, loop_options... Options> void in_step(unsigned count, auto &...bodies) {
  constexpr unsigned lead = std::max({Options.peel_front...}),
                     trail = std::max({Options.peel_back...});
  constexpr unsigned peeled = std::max({Options.peel_front + Options.peel_back...});
  TW_REQUIRE(((Options.peel_front + Options.peel_back == peeled) && ...) && peeled <= Least,
             "the loops must peel equally many iterations, and no more than they are sure to run");
  if (count < Least) tw_broken_promise(count, Least, INT_MAX);
  repeat<lead>([&]<int Turn>() {
    auto step = [&]<int I>(auto &body) {
      if constexpr (I >= 0) body(iteration<part::front, I>());
    };
    (step.template operator()<Turn - int(lead - Options.peel_front)>(bodies), ...);
  });
  for (unsigned i = 0; i < count - peeled; i++)
    (bodies(iteration<part::loop>{Options.peel_front + i}), ...);
  repeat<trail>([&]<int Turn>() {
    auto step = [&]<int Left>(auto &body) {
      if constexpr (Left >= 0) body(iteration<part::back, Left>{count - 1 - Left});
    };
    (step.template operator()<int(Options.peel_back) - 1 - Turn>(bodies), ...);
  });
}

template <unsigned Least, loop_options Options = {}>
void pipelined_loop(unsigned count, auto &&body) {
  in_step<Least, Options>(count, body);
}
template <unsigned Least, loop_options Options = {}, bool = false>
void peeled_loop(unsigned count, auto &&body) {
  in_step<Least, Options>(count, body);
}
template <unsigned Least, loop_options Options, bool>
void peeled_pipelined_loop(unsigned count, auto &&body) {
  in_step<Least, Options>(count, body);
}
template <unsigned Least, loop_options A = {}, loop_options B = {}>
void pipelined_loops(unsigned count, auto &&a, auto &&b) {
  in_step<Least, A, B>(count, a, b);
}
template <unsigned Least, loop_options A = {}, loop_options B = {}, loop_options C = {}>
void pipelined_loops(unsigned count, auto &&a, auto &&b, auto &&c) {
  in_step<Least, A, B, C>(count, a, b, c);
}

} // namespace aie::detail::utils

TW_END_INLINE
