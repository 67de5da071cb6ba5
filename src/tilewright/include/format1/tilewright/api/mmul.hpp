// aie::mmul: products of small matrices.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// <aie_api/aie.hpp> specialises this if the kernel asks for bfloat16 products by way of bfp16.
template <class T> constexpr bool multiplies_as_bfp16 = false;

template <class V> struct transposed {
  using value_type = typename V::value_type;
  V vector;
};

// Multiplies 16-bit lanes and adds neighbouring products, as x86 does in one instruction.
template <class L> auto multiply_pairs(L a, L b) {
  constexpr unsigned N = lane_count<L>;
  if constexpr (N > 16) {
    return join(multiply_pairs(slice<0, N / 2>(a), slice<0, N / 2>(b)),
                multiply_pairs(slice<N / 2, N / 2>(a), slice<N / 2, N / 2>(b)));
#if defined(__AVX2__)
  } else if constexpr (N == 16) {
    return __builtin_ia32_pmaddwd256(a, b);
#endif
  } else {
    auto all = times(convert<int32>(a), convert<int32>(b));
    return plus(TW_SHUFFLE(N / 2, all, all, 2 * I), TW_SHUFFLE(N / 2, all, all, 2 * I + 1));
  }
}

// The order in which an M by N product is kept. Eight lanes hold four columns of two rows, chosen
// so that the factors reach them by shuffles that stay within 128 bits. With `Alternate` they are
// the even or the odd columns, which a shift or a mask widens.
template <unsigned M, unsigned K, unsigned N, bool Alternate> struct product_layout {
  static constexpr int apart = K < 8 ? 8 / K : 1;
  static constexpr bool is_tiled = M % (2 * apart) == 0 && N % 4 == 0;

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

// The core sums in 64 bits when a product of 16-bit numbers has several terms, whatever the tag.
template <unsigned K, class A, class B, class Tag> constexpr auto mmul_tag() {
  using Asked = accum_tag_or_default_t<Tag, A, B>;
  if constexpr (std::is_same_v<Asked, accfloat>)
    return accfloat();
  else if constexpr (Asked::min_bits > 32 || (sizeof(B) == 2 && K >= 4) ||
                     (sizeof(A) == 2 && K >= 8))
    return acc64();
  else
    return acc32();
}

template <class A, class B> constexpr unsigned products_per_cycle() {
  constexpr unsigned bits = BlockType<A> || BlockType<B> ? 64 : type_bits_v<A> * type_bits_v<B>;
  constexpr unsigned on_aie2 = one_of<float, A, B> ? 14 : one_of<bfloat16, A> ? 128 : 16384 / bits;
  return __AIE_ARCH__ == 20 ? on_aie2 : one_of<bfloat16, A> && !BlockType<B> ? 32 : 2 * on_aie2;
}

} // namespace detail

template <Vector V> auto op_transpose(const V &v) { return detail::transposed<V>{v}; }

template <unsigned M_, unsigned K_, unsigned N_, class TypeA, class TypeB = TypeA,
          class Tag = accauto>
class mmul {
public:
  static constexpr unsigned M = M_, K = K_, N = N_;
  static constexpr unsigned size_A = M * K, size_B = K * N, size_C = M * N;
  using accum_type = accum<decltype(detail::mmul_tag<K, TypeA, TypeB, Tag>()), size_C>;

  static constexpr unsigned size() { return size_C; }

  mmul() = default;
  template <class Other> mmul(const accum<Other, size_C> &start) { set(accum_type(start)); }
  template <class T> mmul(const vector<T, size_C> &start, int shift = 0) {
    detail::one_copy([&] { set(accum_type(start, shift)); });
  }

  accum_type to_accum() const { return layout::restore(sum); }
  operator accum_type() const { return to_accum(); }

  template <class T> auto to_vector(int shift = 0) const {
    return detail::one_copy([&] {
      if constexpr (keeps_low) {
        if (!shift && !tw_saturation) {
          detail::occupy<detail::unit::converter, accum_type::bits() / detail::accumulator_bits>();
          return vector<T, size_C>::from_values(layout::restore(low));
        }
      }
      return to_accum().template to_vector<T>(shift);
    });
  }

  template <class A, class B> void mul(const A &a, const B &b) {
    *this = mmul();
    mac(a, b);
  }

  template <class A, class B> void mac(const A &a, const detail::transposed<B> &b) {
    if constexpr (Vector<B>)
      mac(a, transpose(b.vector, N, K));
    else
      mac(a, transpose(detail::as_bfloat16(b.vector), N, K));
  }

  // A sparse matrix lies column by column.
  template <class A, class B> void mac(const A &a, const sparse_vector<B, size_B> &b) {
    mac(a, transpose(b.dense, N, K));
  }

  template <class A, class B> void mac(const A &a, const B &b) {
    detail::one_copy([&] { add_product(a, b); });
  }

private:
  template <class A, class B> void add_product(const A &a, const B &b) {
    static_assert(A::size() == size_A && B::size() == size_B,
                  "the factors do not have the shape of this mmul");
    using Counted = std::conditional_t<is_emulated, int8, TypeA>;
    using CountedB = std::conditional_t<is_emulated, int8, TypeB>;
    detail::occupy<detail::unit::multiplier,
                   M * K * N / detail::products_per_cycle<Counted, CountedB>()>();
    if constexpr (is_emulated)
      add_bfloat16(detail::through_bfp16(a),
                   transpose(detail::through_bfp16(transpose(b, K, N)), N, K));
    else if constexpr (!detail::BlockType<TypeA> && detail::BlockType<TypeB>)
      add_bfloat16(detail::through_bfp16(a), detail::as_bfloat16(b));
    else if constexpr (detail::BlockType<TypeA>)
      add_bfloat16(detail::as_bfloat16(a), detail::as_bfloat16(b));
    else if constexpr (std::is_same_v<TypeA, bfloat16> && std::is_same_v<TypeB, bfloat16>)
      add_bfloat16(a, b);
    else if constexpr (K % 2 == 0 && fits_int16<decltype(a.values())> &&
                       fits_int16<decltype(b.values())>)
      add_pairs(detail::convert<int16>(a.values()), detail::convert<int16>(b.values()));
    else
      add_each_term(a.values(), b.values());
  }

  using layout = detail::product_layout<M, K, N, accum_type::is_floating_point() && N == 8>;
  using lane = typename accum_type::lane;
  using sums = detail::lanes<lane, size_C>;
  template <class L>
  static constexpr bool fits_int16 = detail::one_of<detail::lane_of<L>, int8, uint8, int16>;
  static constexpr bool is_emulated =
      std::is_same_v<TypeB, bfloat16> && detail::multiplies_as_bfp16<TypeA> && K % 8 == 0;

  // Most kernels take a 64-bit sum out with no shift and no saturation, which needs only its low
  // half. So that half is also kept on its own, and the optimiser drops the wide sum if it can.
  static constexpr bool keeps_low = sizeof(lane) == 8 && sizeof(TypeA) <= 2 && sizeof(TypeB) <= 2;
  typename accum_type::aligned_type sum = {};
  typename accum<acc32, size_C>::aligned_type low = {};

  void set(const accum_type &start) {
    sum = layout::arrange(start.values());
    if constexpr (keeps_low)
      low = layout::arrange(detail::convert<int32>(start.values()));
  }

  template <class A, class B> void add_pairs(A a, B b) {
    auto pairs = detail::reinterpret<int32>(a);
    detail::repeat<K / 2>([&]<int P>() {
      auto left = TW_SHUFFLE(size_C, pairs, pairs, layout::row(I) * (K / 2) + P);
      auto right = TW_SHUFFLE(2 * size_C, b, b, (2 * P + I % 2) * N + layout::column(I / 2));
      auto terms = detail::multiply_pairs(detail::reinterpret<int16>(left), right);
      if constexpr (keeps_low) {
        low = detail::plus(decltype(terms)(low), terms);
        // Two products of -32768 make 2^31, the one sum that wraps.
        auto less_one = detail::minus(terms, detail::splat<size_C>(1));
        sum = detail::plus(sums(sum), detail::convert<lane>(less_one) + 1);
      } else {
        sum = detail::plus(sums(sum), detail::convert<lane>(terms));
      }
    });
  }

  // A product of two bfloat16 is exact in a float, so fusing it with the sum changes nothing.
  void add_bfloat16(const vector<bfloat16, size_A> &a, const vector<bfloat16, size_B> &b) {
    // 128 bits of B hold `turn` rows. The upper four of eight lanes add each two such groups in the
    // other order, so that the halves of B's registers need only trade places once.
    constexpr int turn = layout::is_tiled && N <= 8 && K * N >= 16 ? 8 / N : 0;
    auto x = detail::elements(a), no_x = decltype(x)();
    auto y = detail::elements(b), no_y = decltype(y)();
    auto traded = TW_SHUFFLE(size_B, y, y, turn ? I ^ 8 : I);
    detail::repeat<K>([&]<int P>() {
#pragma clang fp contract(fast)
      constexpr auto term = [](int lane) { return P ^ (lane & 4 ? turn : 0); };
      auto from = P & turn ? traded : y;
      auto left =
          TW_SHUFFLE(2 * size_C, x, no_x, I % 2 ? layout::row(I / 2) * K + term(I / 2) : size_A);
      auto right =
          TW_SHUFFLE(2 * size_C, from, no_y,
                     I % 2 ? (term(I / 2) ^ (P & turn)) * N + layout::column(I / 2) : size_B);
      sum = sums(sum) + sums(left) * sums(right);
    });
  }

  template <class A, class B> void add_each_term(A a, B b) {
    auto x = detail::convert<lane>(a);
    auto y = detail::convert<lane>(b);
    detail::repeat<K>([&]<int P>() {
      sums left = TW_SHUFFLE(size_C, x, x, layout::row(I) * K + P);
      sums right = TW_SHUFFLE(size_C, y, y, P * N + layout::column(I));
      sum = detail::plus(sums(sum), detail::times(left, right));
    });
    if constexpr (keeps_low)
      low = detail::convert<int32>(sums(sum));
  }
};

} // namespace aie

TW_END_INLINE
