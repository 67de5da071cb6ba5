// The sums of an aie::mmul. On the host, products of bytes, half-words and bfloat16 have a fast
// path, which tests hold equal to the lane library.
#pragma once

TW_BEGIN_INLINE

namespace aie::detail {

template <unsigned M, unsigned K, unsigned N, class A, class B, class Result> class core_sums {
public:
  void clear() { is_clear = true; }
  void set(const Result &start, bool zeroed = false) { sum = start, is_clear = zeroed; }
  Result get() const { return sum; }
  template <class T> auto to_vector(int shift) const { return sum.template to_vector<T>(shift); }

  template <class X, class Y> void add(const modified<X> &a, const modified<Y> &b) {
    modified<Result> addend = {sum};
    addend.zeroed = is_clear;
    set(multiplied<shape{kind::matrix, M, K, N, 1}, Result>(a, a.value.lanes(), b, b.value.lanes(),
                                                            false, addend));
  }
  // For work that takes the configuration word and the lanes.
  void update(unsigned config, auto work) {
    set(work(config | is_clear * LANES_ZERO_FIRST, sum.lanes()));
  }

private:
  Result sum;
  bool is_clear = true;
};

#ifdef TW_NATIVE
template <unsigned M, unsigned K, unsigned N, class A, class B, class Result>
using matrix_sums = core_sums<M, K, N, A, B, Result>;
#else

#ifdef __AVX512BW__
constexpr unsigned host_words = 16;
#else
constexpr unsigned host_words = 8;
#endif

// Multiplies 16-bit lanes and adds neighbouring products, as x86 does in one instruction.
template <class L> auto multiply_pairs(L a, L b) {
  constexpr unsigned N = lane_count<L>;
  if constexpr (N > 2 * host_words) {
    return join(multiply_pairs(slice<0, N / 2>(a), slice<0, N / 2>(b)),
                multiply_pairs(slice<N / 2, N / 2>(a), slice<N / 2, N / 2>(b)));
#if defined(__AVX512BW__)
  } else if constexpr (N == 32) {
    return __builtin_ia32_pmaddwd512(a, b);
#endif
#if defined(__AVX2__)
  } else if constexpr (N == 16) {
    return __builtin_ia32_pmaddwd256(a, b);
#endif
  } else {
    auto all = convert<int32>(a) * convert<int32>(b);
    return plus(TW_SHUFFLE(N / 2, all, all, 2 * I), TW_SHUFFLE(N / 2, all, all, 2 * I + 1));
  }
}

#if defined(TW_BF16_PAIRS) && !defined(TW_NUMERICS)
constexpr bool has_bfloat16_pairs = true;
#else
constexpr bool has_bfloat16_pairs = false;
#endif

// Adds the product of the odd lanes, and then of the even ones. Like a core, the instruction rounds
// each sum to nearest, and takes and gives no subnormal numbers.
template <class Sums, class L> Sums add_bfloat16_pairs(Sums sums, L a, L b) {
  if constexpr (constexpr unsigned N = lane_count<Sums>; N > 16) {
    return join(add_bfloat16_pairs(slice<0, N / 2>(sums), slice<0, N>(a), slice<0, N>(b)),
                add_bfloat16_pairs(slice<N / 2, N / 2>(sums), slice<N, N>(a), slice<N, N>(b)));
  } else {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
}

// Asks for all of the sums in registers at this point. With the sixteen of AVX2, the compiler would
// otherwise mix the terms of neighbouring products, and store each sum after each term.
template <class Sums> Sums in_registers(Sums sums) {
#if defined(__AVX2__) && !defined(__AVX512BW__)
  if constexpr (lane_count<Sums> == 64) {
    auto a = slice<0, 8>(sums), b = slice<8, 8>(sums), c = slice<16, 8>(sums),
         d = slice<24, 8>(sums), e = slice<32, 8>(sums), f = slice<40, 8>(sums),
         g = slice<48, 8>(sums), h = slice<56, 8>(sums);
    asm("" : "+x"(a), "+x"(b), "+x"(c), "+x"(d), "+x"(e), "+x"(f), "+x"(g), "+x"(h));
    return join(join(join(a, b), join(c, d)), join(join(e, f), join(g, h)));
  }
#endif
  return sums;
}

// The order in which an M by N product is kept. With AVX2, eight lanes hold four columns of two
// rows, chosen so that the factors reach them by shuffles that stay within 128 bits. With
// `Alternate` they are the even or the odd columns, which a shift or a mask widens.
template <unsigned M, unsigned K, unsigned N, bool Alternate> struct product_layout {
  static constexpr int apart = K < 8 ? 8 / K : 1;
  static constexpr bool is_tiled =
      host_words == 8 && (Alternate || N != 8) && M % (2 * apart) == 0 && N % 4 == 0;

  static constexpr int row(int lane) {
    int pair = lane / 8 / (N / 4 + !is_tiled);
    return is_tiled ? pair / apart * 2 * apart + pair % apart + lane / 4 % 2 * apart : lane / N;
  }
  static constexpr int column(int lane) {
    return !is_tiled   ? lane % N
           : Alternate ? lane / 8 % 2 + lane % 4 * 2
                       : lane / 8 % (N / 4) * 4 + lane % 4;
  }

  template <class L> static L arrange(L x) {
    return TW_SHUFFLE(M * N, x, x, row(I) * N + column(I));
  }
  template <class L> static L restore(L x) { return TW_SHUFFLE(M * N, x, x, lane(I / N, I % N)); }

private:
  static constexpr int lane(int r, int c) {
    c = is_tiled && Alternate ? c % 2 * 4 + c / 2 : c;
    int pair = r / (2 * apart) * apart + r % apart;
    return is_tiled ? (pair * (N / 4) + c / 4) * 8 + r / apart % 2 * 4 + c % 4 : r * N + c;
  }
};

// How many issues of the multiplier a product takes.
template <shape S, class XLane, class YLane, class Sum> constexpr unsigned issues_of() {
  if constexpr (sizeof(XLane) < sizeof(YLane)) return issues_of<S, YLane, YLane, Sum>();
  shape tile = best_tile<XLane, YLane, Sum>(S);
  if (!tile.rows) return S.sums() * S.terms / 32;
  return S.sums() * S.terms / (tile.sums() * tile.terms);
}

template <unsigned M, unsigned K, unsigned N, class A, class B, class Result> class host_sums {
  static constexpr unsigned size = M * N;
  using Lane = typename Result::lane;
  using Sums = lanes<Lane, size>;
  using layout =
      product_layout<M, K, N, Result::is_floating_point() && N == 8 && __AIE_ARCH__ != 20>;

public:
  void clear() { set(Result(), true); }
  void set(const Result &start, bool zeroed = false) {
    Sums given = zeroed ? -Sums() : flushed(start.lanes());
    sum = layout::arrange(given);
    if constexpr (keeps_low) low = layout::arrange(convert<int32>(given));
  }
  Result get() const { return flushed(layout::restore(Sums(sum))); }

  template <class T> auto to_vector(int shift) const {
#ifndef TW_NUMERICS // The low half alone cannot tell that a sum wraps.
    if constexpr (keeps_low && is_integral_v<T>) {
      if (!shift && !tw_saturation) {
        auto narrow = convert<lane_for<T>>(layout::restore(low));
        return vector<T, size>(made<unit::rounder, Result::bits() / accumulator_bits>(narrow));
      }
    }
#endif
    return get().template to_vector<T>(shift);
  }

  template <class X, class Y> void add(const modified<X> &a, const modified<Y> &b) {
    constexpr shape S = {kind::matrix, M, K, N, 1};
    if constexpr (Result::is_floating_point()) {
      if constexpr (__AIE_ARCH__ == 20)
        add_rounded_once(a.value.lanes(), b.value.lanes());
      else if constexpr (has_bfloat16_pairs)
        add_in_pairs(a.value.lanes(), b.value.lanes());
      else
        add_term_by_term(flushed(a.value.lanes()), flushed(b.value.lanes()));
      made<unit::float_multiplier, issues_of<S, uint16, uint16, float>(), M * K * N>(Sums(sum));
    } else if ((a.is_signed || sizeof(A) == 1) && (b.is_signed || sizeof(B) == 1)) {
      add_pairs(extend<int16>(a.value.lanes(), a.is_signed),
                extend<int16>(b.value.lanes(), b.is_signed));
      constexpr unsigned issues = issues_of<S, lane_for<A>, lane_for<B>, Lane>();
      // Sums that do not fill an accumulator are padded by moves.
      if constexpr (Result::bits() < accumulator_bits) occupy<unit::alu, 2>();
      if constexpr (keeps_low)
        made<unit::multiplier, issues, M * K * N>(lanes<int32, size>(low));
      else
        made<unit::multiplier, issues, M * K * N>(Sums(sum));
    } else {
      set(multiplied<S, Result>(a, a.value.lanes(), b, b.value.lanes(), false, operand(get())));
    }
  }
  void update(unsigned config, auto work) { set(work(config, get().lanes())); }

private:
  // Most kernels take a 64-bit sum out with no shift and no saturation, which needs only its low
  // half. So that half is also kept on its own, and the optimiser drops the wide sum if it can.
  static constexpr bool keeps_low = sizeof(Lane) == 8;
  typename Result::aligned_type sum = -Sums();
  typename accum<acc32, size>::aligned_type low = {};

  template <class L> static L flushed(L x) {
    if constexpr (one_of<lane_of<L>, float>)
      return (L)lanes_flush(computed::given(x));
    else if constexpr (one_of<lane_of<L>, uint16>)
      return x & ~(L((x & 0x7F80) == 0) >> 1);
    else
      return x;
  }

  template <class X, class Y> void add_pairs(X a, Y b) {
    auto pairs = reinterpret<int32>(a);
    repeat<K / 2>([&]<int P>() {
      auto left = TW_SHUFFLE(size, pairs, pairs, layout::row(I) * (K / 2) + P);
      auto right = TW_SHUFFLE(2 * size, b, b, (2 * P + I % 2) * N + layout::column(I / 2));
      auto terms = multiply_pairs(reinterpret<int16>(left), right);
      if constexpr (keeps_low) {
        low = plus(decltype(terms)(low), terms);
        // Two products of -32768 make 2^31, the one sum that wraps.
        sum = plus(Sums(sum), convert<Lane>(minus(terms, splat<size>(1))) + 1);
      } else {
        sum = plus(Sums(sum), terms);
      }
    });
  }

  // AIE2 sums a whole row of bfloat16 in one instruction.
  template <class X, class Y> void add_rounded_once(X x, Y y) {
    auto left = lanes_factor(computed::given(x));
    auto right = lanes_factor(computed::given(y));
    auto products = -lanes<double, size>();
    repeat<K>([&]<int P>() {
#pragma clang fp contract(fast)
      products += (decltype(products))(TW_SHUFFLE(size, left, left, layout::row(I) * K + P) *
                                       TW_SHUFFLE(size, right, right, P * N + layout::column(I)));
    });
    sum = computed::sum_of(products, Sums(sum), Sums(), LANES_PRODUCT | LANES_FIRST, 0);
  }

  template <class X, class Y> void add_in_pairs(X x, Y y) {
    auto words = reinterpret<uint32>(x);
    auto pairs = words << 16 | words >> 16;
    repeat<K / 2>([&]<int P>() {
      auto left = TW_SHUFFLE(size, pairs, pairs, layout::row(I) * (K / 2) + P);
      auto right = TW_SHUFFLE(2 * size, y, y, (2 * P + 1 - I % 2) * N + layout::column(I / 2));
      sum = add_bfloat16_pairs(Sums(sum), reinterpret<uint16>(left), right);
    });
  }

  // AIE2P takes an instruction for each term. A product of two bfloat16 is exact in a float, so
  // fusing it with the sum changes nothing.
  template <class X, class Y> void add_term_by_term(X x, Y y) {
    X no_x = X();
    Y no_y = Y();
    repeat<K>([&]<int P>() {
#pragma clang fp contract(fast)
      auto left = TW_SHUFFLE(2 * size, x, no_x, I % 2 ? layout::row(I / 2) * K + P : M * K);
      auto right = TW_SHUFFLE(2 * size, y, no_y, I % 2 ? P * N + layout::column(I / 2) : K * N);
      Sums total = in_registers(Sums(sum)) + Sums(left) * Sums(right);
      LANES_WATCH(computed::given(total),
                  computed::given(LANES_TAINT(Sums(sum)) + LANES_TAINT(Sums(left)) +
                                  LANES_TAINT(Sums(right))));
      sum = total;
    });
  }
};

template <class T>
concept HasFastPath = one_of<T, int8, uint8, int16, uint16, bfloat16>;
template <unsigned M, unsigned K, unsigned N, class A, class B, class Result>
using matrix_sums =
    std::conditional_t<K % 2 == 0 && HasFastPath<A> && HasFastPath<B>,
                       host_sums<M, K, N, A, B, Result>, core_sums<M, K, N, A, B, Result>>;
#endif

} // namespace aie::detail

TW_END_INLINE
