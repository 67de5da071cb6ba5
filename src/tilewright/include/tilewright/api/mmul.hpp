// aie::mmul: products of small matrices.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// <aie_api/aie.hpp> specialises this if the kernel asks for bfloat16 products by way of bfp16.
template <class T> constexpr bool multiplies_as_bfp16 = false;

template <class A, class B, class Tag, bool IsWide> constexpr auto mmul_tag() {
  if constexpr (is_complex_v<A> || is_complex_v<B>)
    return std::conditional_t<is_floating_point_v<A>, caccfloat, cacc64>();
  else if constexpr (!is_integral_v<A>)
    return accfloat();
  else
    return std::conditional_t<IsWide || (accum_tag_or_default_t<Tag, A, B>::min_bits > 32), acc64,
                              acc32>();
}

} // namespace detail

template <unsigned M_, unsigned K_, unsigned N_, class TypeA, class TypeB = TypeA,
          class Tag = accauto>
class mmul {
  using dense = detail::mmul_shape<M_, K_, N_, TypeA, TypeB, detail::second_factor::dense>;
  using sparse = detail::mmul_shape<M_, K_, N_, TypeA, TypeB, detail::second_factor::sparse>;
  static_assert(dense::exists || sparse::exists, dense::refusal());

public:
  static constexpr unsigned M = M_, K = K_, N = N_;
  static constexpr unsigned size_A = M * K, size_B = K * N, size_C = M * N;
  using accum_type =
      accum<decltype(detail::mmul_tag<TypeA, TypeB, Tag, dense::is_wide || sparse::is_wide>()),
            size_C>;
  static constexpr unsigned accum_bits = accum_type::accum_bits();

  static constexpr unsigned size() { return size_C; }

  // The first product takes no notice of what the accumulator holds.
  mmul() = default;
  template <AccumOrOp Start> mmul(const Start &start) {
    auto given = detail::operand(start);
    sums.set(given.value, given.zeroed);
  }
  template <class T> mmul(const vector<T, size_C> &start, int shift = 0) {
    sums.set(accum_type(start, shift));
  }

  accum_type to_accum() const { return sums.get(); }
  operator accum_type() const { return to_accum(); }
  template <class T> auto to_vector(int shift = 0) const {
    return sums.template to_vector<T>(shift);
  }

  template <class A, class B> constexpr mmul &mul(const A &a, const B &b) {
    return sums.clear(), mac(a, b);
  }

  template <class A, class B> constexpr mmul &mac(const A &a, const B &b) {
    using namespace detail;
    constexpr bool fits = A::size() == size_A && B::size() == size_B &&
                          SameAs<element_t<A>, TypeA> && SameAs<element_t<B>, TypeB>;
    TW_REQUIRE(fits, "the factors do not have the shape and the types of this mmul");
    if constexpr (!fits) {
    } else if constexpr (SparseVectorOrOp<B>) {
      static_assert(sparse::exists, sparse::refusal());
      add_sparse(operand(a), operand(b));
    } else if constexpr (BlockType<TypeB>) {
      TW_REQUIRE(BlockVectorOp<B>,
                 "a second factor of blocks lies column by column; pass it as op_transpose(b)");
      add_blocks(as_blocks(a), operand(b).value);
    } else if constexpr (goes_by_blocks) {
      add_blocks(as_blocks(a), as_blocks(aie::transpose(b, K, N)));
    } else {
      static_assert(dense::exists || !sparse::exists, dense::refusal());
      sums.add(operand(a), operand(b));
    }
    return *this;
  }

private:
  static constexpr bool goes_by_blocks = detail::multiplies_as_bfp16<TypeB> && K == 8 && N == 8;

  template <class V> static auto as_blocks(const V &v) {
    if constexpr (BlockVector<V>)
      return v;
    else
      return from_vector<accfloat>(v.template grow<64>()).template to_vector<bfp16ebs8>();
  }

  template <class A, class B> void add_blocks(const A &a, const B &b) {
    using namespace detail;
    sums.update(sign_bits, [&](unsigned config, auto start) {
      if constexpr (N == 8) {
        constexpr shape S = {kind::transposed, 8, 8, 8, 1};
        return slice<0, size_C>(
            multiply<S, float>(blocks<64>(a.data), blocks<64>(b.data), config, resized<64>(start)));
      } else {
        constexpr shape S = {kind::transposed, 4, 8, 16, 1};
        auto lower = a.data;
        lower.mantissa = window(lower.mantissa, lower.mantissa, 32);
        lower.exponent = window(lower.exponent, lower.exponent, 4);
        return join(multiply<S, float>(blocks<64>(a.data), blocks<128>(b.data), config,
                                       slice<0, 64>(start)),
                    multiply<S, float>(blocks<64>(lower), blocks<128>(b.data), config,
                                       slice<64, 64>(start)));
      }
    });
  }

  template <class A, class B> void add_sparse(const A &a, const B &b) {
    using namespace detail;
    sums.update(configuration(a.is_signed, b.is_signed), [&](unsigned config, auto start) {
      return multiply<shape{kind::transposed, M, K, N, 1}, typename accum_type::lane>(
          a.value.lanes(), b.value.data, config, start);
    });
  }

  std::conditional_t<goes_by_blocks, detail::core_sums<M, K, N, TypeA, TypeB, accum_type>,
                     detail::matrix_sums<M, K, N, TypeA, TypeB, accum_type>>
      sums;
};

template <class T>
concept Mmul = requires { T::size_A, typename T::accum_type(); };
template <class T>
concept MmulOrOp = Mmul<detail::bare_t<T>>;

template <unsigned M, unsigned K, unsigned N, class Tag = accauto, class A, class B>
auto mmul_fn(const A &a, const B &b) {
  return mmul<M, K, N, detail::element_t<A>, detail::element_t<B>, Tag>().mul(a, b);
}
template <unsigned M, unsigned K, unsigned N, AccumOrOp Sum, class A, class B>
auto mmac_fn(const Sum &sum, const A &a, const B &b) {
  return mmul<M, K, N, detail::element_t<A>, detail::element_t<B>, detail::element_t<Sum>>(sum).mac(
      a, b);
}
template <unsigned M, unsigned K, unsigned N, Mmul Sum>
Sum mmac_fn(Sum &sum, const auto &a, const auto &b) {
  return sum.mac(a, b);
}

} // namespace aie

TW_END_INLINE
