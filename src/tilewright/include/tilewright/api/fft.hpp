// Stages of a decimation-in-time FFT, each of which also puts its outputs in order.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// exp(-2 pi i * turns / radix)
constexpr cfloat root_of_unity(unsigned turns, unsigned radix) {
  double angle = -2 * M_PI * turns / radix, term = 1, parts[2] = {};
  for (int n = 0; n < 40; term *= angle / ++n) parts[n % 2] += n & 2 ? -term : term;
  auto clean = [](double x) { return x * x < 1e-20 ? 0.f : float(x); };
  return {clean(parts[0]), clean(parts[1])};
}

template <class Sum> Sum turned_exactly(const Sum &term, cfloat root) {
  using Lane = typename Sum::lane;
  constexpr unsigned N = 2 * Sum::size();
  auto x = term.lanes();
  lanes<Lane, 2> across = {Lane(-root.imag), Lane(root.imag)};
  return x * Lane(root.real) + TW_SHUFFLE(N, x, x, I ^ 1) * TW_SHUFFLE(N, across, across, I % 2);
}

// A term times a root. A quarter turn is exact. For any other, the term is first rounded to the
// scale of the input, and the root has as many fractional bits as the twiddles.
template <unsigned Turns, unsigned Radix, class Sum> Sum turned(const Sum &term, int shift_tw) {
  constexpr cfloat root = root_of_unity(Turns, Radix);
  if constexpr (Turns == 0) {
    return term;
  } else if constexpr (4 * Turns % Radix == 0 || Sum::is_floating_point()) {
    return turned_exactly(term, root);
  } else {
    auto fixed = [&](float x) {
      int size = int((x < 0 ? -x : x) * 32768 + .5f) >> (15 - shift_tw);
      return x < 0 ? -size : size;
    };
    return mul(term.template to_vector<cint32>(shift_tw),
               cint16(fixed(root.real), fixed(root.imag)));
  }
}

// The input is groups of `Radix` runs of `Run` samples. Run R of a group is multiplied by the
// group's twiddle in table R - 1, and output K of each butterfly goes to the Kth part of `out`.
template <unsigned Run, class Input, class Output, class... Twiddles>
void fft_stage(const Input *x, unsigned n, int shift_tw, int shift, bool inverse, Output *out,
               const Twiddles *...tables) {
  constexpr unsigned Radix = 1 + sizeof...(Twiddles), Lanes = 8;
  using Sum = accum<accum_tag_for_type<Input>, Lanes>;
  for (unsigned at = 0; at < n / Radix; at += Lanes) {
    const unsigned count = std::min(Lanes, n / Radix - at);
    auto gathered = [&](auto element) {
      vector<decltype(element(at)), Lanes> all;
      for (unsigned i = 0; i < count; i++) all.set(element(at + i), i);
      return all;
    };
    unsigned run = 0;
    auto next_run = [&] {
      return gathered(
          [&, r = run++](unsigned i) { return x[i + (i / Run * (Radix - 1) + r) * Run]; });
    };
    auto twiddled = [&](auto table) {
      auto twiddles = gathered([&](unsigned i) { return table[i / Run]; });
      return inverse ? Sum(aie::mul(next_run(), op_conj(twiddles)))
                     : Sum(aie::mul(next_run(), twiddles));
    };
    const std::tuple terms{Sum(next_run(), shift_tw), twiddled(tables)...};
    repeat<Radix>([&]<int K>() {
      Sum sum = typename Sum::stored_type();
      repeat<Radix>([&]<int R>() {
        sum = add(sum, turned<K * R % Radix, Radix>(std::get<R>(terms), shift_tw));
      });
      // The inverse has the conjugate roots, which are the same ones in the opposite order.
      unsigned part = inverse ? (Radix - K) % Radix : K;
      const auto results = sum.template to_vector<Output>(shift);
      for (unsigned i = 0; i < count; i++) out[part * (n / Radix) + at + i] = results[i];
    });
  }
}

} // namespace detail

// Floating-point stages are also called without the two shifts.
#define TW_FFT_STAGE(name, parameters, ...)                                                        \
  template <unsigned Vectorization, class Input, class Output, class Twiddle>                      \
  void name(const Input *x, TW_UNWRAP parameters, unsigned n, unsigned shift_tw, unsigned shift,   \
            bool inverse, Output *out) {                                                           \
    detail::fft_stage<Vectorization>(x, n, shift_tw, shift, inverse, out, __VA_ARGS__);            \
  }                                                                                                \
  template <unsigned Vectorization, class Input, class Output, class Twiddle>                      \
    requires detail::is_floating_point_v<Input>                                                    \
  void name(const Input *x, TW_UNWRAP parameters, unsigned n, bool inverse, Output *out) {         \
    detail::fft_stage<Vectorization>(x, n, 0, 0, inverse, out, __VA_ARGS__);                       \
  }

TW_FFT_STAGE(fft_dit_r2_stage, (const Twiddle *once), once)
TW_FFT_STAGE(fft_dit_r3_stage, (const Twiddle *once, const Twiddle *twice), once, twice)
// Only this radix takes its tables out of order.
TW_FFT_STAGE(fft_dit_r4_stage, (const Twiddle *twice, const Twiddle *once, const Twiddle *thrice),
             once, twice, thrice)
TW_FFT_STAGE(fft_dit_r5_stage,
             (const Twiddle *once, const Twiddle *twice, const Twiddle *thrice,
              const Twiddle *four_times),
             once, twice, thrice, four_times)

} // namespace aie

TW_END_INLINE
