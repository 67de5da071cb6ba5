// The AIE API's element-wise operations and comparisons.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// Two vectors, or a vector and a scalar that stands for a vector of it.
template <class A, class B>
concept Operands = (Vector<A> && (Vector<B> || Number<B>)) || (Number<A> && Vector<B>);
template <class A, class B> using vector_among = std::conditional_t<Vector<A>, A, B>;

template <class V, class T> constexpr V spread(const T &given) {
  if constexpr (Vector<T>) {
    TW_REQUIRE((std::is_same_v<V, T>), "the two vectors must have one type and one length");
    return given;
  } else {
    TW_REQUIRE((std::is_same_v<typename V::value_type, bare_t<T>>),
               "a scalar beside a vector must have the type of its elements; a plain number is an "
               "int or a double, so cast it, as in int16(1) or bfloat16(0.5f)");
    return broadcast<typename V::value_type, V::size()>(given);
  }
}

template <class V> auto in_order(const V &v) {
  TW_REQUIRE(V::is_real(), "complex numbers have no order");
  return v.elements();
}
template <class V> auto integer_lanes(const V &v) {
  TW_REQUIRE(is_integral_v<typename V::value_type>,
             "this takes vectors of integers; cast_to() one, to work on the bits of others");
  return v.lanes();
}

// The core adds floating-point vectors in its accumulators.
template <bool Subtracts, class V> constexpr V sum_of(const V &x, const V &y) {
  using T = typename V::value_type;
  if constexpr (V::is_floating_point()) {
    using Sum = accum<accum_tag_for_type<T>, V::size()>;
    auto sum = add_sums(Sum(x).lanes(), Sum(y).lanes(), Subtracts * LANES_NEGATE_SECOND);
    return Sum(sum).template to_vector<T>();
  } else if constexpr (is_nibble<T>) {
    return sum_of<Subtracts>(x.unpack(), y.unpack()).pack();
  } else {
    return from_alu(Subtracts ? minus(x.lanes(), y.lanes()) : plus(x.lanes(), y.lanes()));
  }
}

// Despite its name, this saturates only if the core's mode says so.
template <bool Subtracts, class V> constexpr V saturating_sum_of(const V &x, const V &y) {
  using T = typename V::value_type;
  TW_REQUIRE(!is_nibble<T>, "unpack() elements of 4 bits, to add them with saturation");
  using Sum = accum<accum_tag_for_type<T>, V::size()>;
  return Sum(add_sums(Sum(x).lanes(), Sum(y).lanes(), Subtracts * LANES_NEGATE_SECOND))
      .template to_vector<T>();
}

template <class V> mask<V::size()> flags_for(auto bits) { return mask<V::size()>::from_bits(bits); }

template <class V> V chosen(const V &unset, const V &set, const mask<V::size()> &which) {
  return V::from_elements(choose(unset.elements(), set.elements(), which.bits));
}

} // namespace detail

// Defines `name` for every pair of operands. In `result`, x and y are both vectors of type V.
#define TW_BINARY(name, ...)                                                                       \
  template <class A, class B>                                                                      \
    requires detail::Operands<A, B>                                                                \
  auto name(const A &a, const B &b) {                                                              \
    using namespace detail;                                                                        \
    using V = vector_among<A, B>;                                                                  \
    const V x = spread<V>(a), y = spread<V>(b);                                                    \
    return __VA_ARGS__;                                                                            \
  }
TW_BINARY(add, sum_of<false>(x, y))
TW_BINARY(sub, sum_of<true>(x, y))
TW_BINARY(saturating_add, saturating_sum_of<false>(x, y))
TW_BINARY(saturating_sub, saturating_sum_of<true>(x, y))
TW_BINARY(bit_and, V(from_alu(integer_lanes(x) & y.lanes())))
TW_BINARY(bit_or, V(from_alu(integer_lanes(x) | y.lanes())))
TW_BINARY(bit_xor, V(from_alu(integer_lanes(x) ^ y.lanes())))
TW_BINARY(lt, flags_for<V>(less(in_order(x), in_order(y))))
TW_BINARY(gt, flags_for<V>(less(in_order(y), in_order(x))))
TW_BINARY(ge, flags_for<V>(at_least(in_order(x), in_order(y))))
TW_BINARY(le, flags_for<V>(at_least(in_order(y), in_order(x))))
TW_BINARY(eq, flags_for<V>(same(x.elements(), y.elements())))
TW_BINARY(neq, ~aie::eq(x, y))
TW_BINARY(equal, aie::eq(x, y).full())
TW_BINARY(not_equal, !aie::eq(x, y).full())
TW_BINARY(contains, !aie::eq(x, y).empty())
TW_BINARY(min, V::from_elements(extreme<false>(in_order(x), in_order(y))))
TW_BINARY(max, V::from_elements(extreme<true>(in_order(x), in_order(y))))
TW_BINARY(maxdiff, aie::sub(aie::max(x, y), y))
TW_BINARY(min_cmp, std::make_tuple(aie::min(x, y), aie::ge(x, y)))
TW_BINARY(max_cmp, std::make_tuple(aie::max(x, y), aie::lt(x, y)))

#define TW_WITH_SIGN(name)                                                                         \
  template <class A, class B>                                                                      \
    requires detail::Operands<A, B>                                                                \
  auto name(const A &a, const B &b, bool is_signed) {                                              \
    using V = detail::vector_among<A, B>;                                                          \
    using T = typename V::value_type;                                                              \
    auto in = [&]<class S>() {                                                                     \
      return aie::name(detail::spread<V>(a).template cast_to<S>(),                                 \
                       detail::spread<V>(b).template cast_to<S>())                                 \
          .template cast_to<T>();                                                                  \
    };                                                                                             \
    if constexpr (V::is_floating_point())                                                          \
      return aie::name(a, b);                                                                      \
    else                                                                                           \
      return is_signed ? in.template operator()<detail::signed_t<T>>()                             \
                       : in.template operator()<detail::unsigned_t<T>>();                          \
  }
TW_WITH_SIGN(min)
TW_WITH_SIGN(max)
TW_WITH_SIGN(maxdiff)

// On scalars these are for floating point alone.
#define TW_ON_SCALARS(name, result)                                                                \
  template <detail::Floating T> auto name(T a, T b) { return result; }
TW_ON_SCALARS(lt, a < b)
TW_ON_SCALARS(le, a <= b)
TW_ON_SCALARS(gt, a > b)
TW_ON_SCALARS(ge, a >= b)
TW_ON_SCALARS(eq, a == b)
TW_ON_SCALARS(neq, a != b)
TW_ON_SCALARS(min, a >= b ? b : a)
TW_ON_SCALARS(max, a < b ? b : a)
TW_ON_SCALARS(add, T(a + b))
TW_ON_SCALARS(sub, T(a - b))

template <Vector V, class Low, class High>
constexpr V clamp(const V &v, const Low &low, const High &high) {
  return aie::min(aie::max(v, low), high);
}

// Takes `b` where the mask is set.
template <class A, class B, unsigned N> auto select(const A &a, const B &b, const mask<N> &which) {
  using V = vector<detail::element_t<detail::vector_among<A, B>>, N>;
  return detail::chosen(detail::spread<V>(a), detail::spread<V>(b), which);
}

template <Vector V> constexpr V bit_not(const V &v) {
  return detail::from_alu(~detail::integer_lanes(v));
}

template <Vector V> constexpr V neg(const V &v) {
  TW_REQUIRE(V::is_signed(), "an unsigned vector cannot be negated; cast_to() a signed one first");
  if constexpr (V::is_floating_point()) {
    auto bits = detail::as_unsigned(v.lanes());
    return detail::from_alu(bits ^ ~(~decltype(bits)() >> 1));
  } else {
    return aie::sub(zeros<typename V::value_type, V::size()>(), v);
  }
}
template <Vector V> constexpr V abs(const V &v) {
  return V::from_elements(detail::magnitude(detail::in_order(v)));
}
template <Elem E> auto neg(const E &value) { return detail::bare_t<E>(-detail::bare_t<E>(value)); }
template <RealElem E> auto abs(const E &given) {
  detail::bare_t<E> value = given;
  return value < 0 ? aie::neg(value) : value;
}

// Shifts pass through an accumulator, so they saturate by the core's mode. They round down.
template <class T, unsigned N>
constexpr vector<T, N> upshift(const vector<T, N> &v, unsigned shift) {
  return accum<detail::accum_tag_for_type<T>, N>(v, shift).template to_vector<T>();
}
template <class T, unsigned N>
constexpr vector<T, N> downshift(const vector<T, N> &v, unsigned shift) {
  accum<detail::accum_tag_for_type<T>, N> wide(v);
  TW_REQUIRE(!wide.is_floating_point(), "only integers can be shifted");
  return detail::in_modes(tw_saturation, LANES_FLOOR,
                          [&] { return wide.template to_vector<T>(shift); });
}
template <class T, unsigned N>
constexpr vector<T, N> logical_downshift(const vector<T, N> &v, unsigned shift) {
  return downshift(v.template cast_to<detail::unsigned_t<T>>(), shift).template cast_to<T>();
}

namespace detail {

template <bool Subtracts, class A, class B> auto accumulator_sum(const A &a, const B &b) {
  using Sum = bare_t<A>;
  auto first = operand(a);
  auto second = [&] {
    if constexpr (AccumOrOp<B>)
      return operand(b);
    else if constexpr (Vector<B>)
      return modified<Sum>{Sum(b)};
    else
      return modified<Sum>{Sum(broadcast<bare_t<B>, Sum::size()>(b))};
  }();
  unsigned config =
      configuration(0, 0, first.zeroed, false, false, first.negated, second.negated ^ Subtracts);
  return Sum(add_sums(first.value.lanes(), Sum(second.value).lanes(), config));
}

} // namespace detail

template <AccumOrOp A, class B> auto add(const A &a, const B &b) {
  return detail::accumulator_sum<false>(a, b);
}
template <AccumOrOp A, class B> auto sub(const A &a, const B &b) {
  return detail::accumulator_sum<true>(a, b);
}
template <Accum A> constexpr A neg(const A &a) { return aie::sub(op_zero(a, true), a); }

// What a modifier makes of its operand, where no product applies it.
template <class Op>
  requires is_op_v<Op>
auto evaluate(const Op &op) {
  auto value = [](const auto &given) -> detail::bare_t<Op> {
    if constexpr (is_op_v<std::remove_cvref_t<decltype(given)>>)
      return given();
    else
      return given;
  };
  auto x = value(op.first);
  if constexpr (Op::operation == Operation::Abs)
    return aie::abs(x);
  else if constexpr (Op::operation == Operation::Conj)
    return conj(x);
  else if constexpr (Op::operation == Operation::Min)
    return aie::min(x, value(op.second));
  else if constexpr (Op::operation == Operation::Max)
    return aie::max(x, value(op.second));
  else if constexpr (Op::operation == Operation::Neg)
    return op.second ? aie::neg(x) : x;
  else if constexpr (Op::operation == Operation::Zero)
    return op.second ? decltype(x)(decltype(x.lanes())()) : x;
  else
    return x;
}

#define TW_OPERATOR(symbol, name)                                                                  \
  template <class A, class B>                                                                      \
    requires(detail::Operands<A, B> || Accum<A>)                                                   \
  auto operator symbol(const A &a, const B &b) {                                                   \
    return aie::name(a, b);                                                                        \
  }
#define TW_UPDATING_OPERATOR(symbol, updating, name)                                               \
  TW_OPERATOR(symbol, name)                                                                        \
  template <class A, class B>                                                                      \
    requires(Vector<A> || Accum<A>)                                                                \
  A &operator updating(A &a, const B &b) {                                                         \
    return a = aie::name(a, b);                                                                    \
  }

namespace operators {
TW_UPDATING_OPERATOR(+, +=, add)
TW_UPDATING_OPERATOR(-, -=, sub)
TW_UPDATING_OPERATOR(&, &=, bit_and)
TW_UPDATING_OPERATOR(|, |=, bit_or)
TW_UPDATING_OPERATOR(^, ^=, bit_xor)
TW_UPDATING_OPERATOR(<<, <<=, upshift)
TW_UPDATING_OPERATOR(>>, >>=, downshift)
TW_OPERATOR(<, lt)
TW_OPERATOR(<=, le)
TW_OPERATOR(>, gt)
TW_OPERATOR(>=, ge)
TW_OPERATOR(==, eq)
TW_OPERATOR(!=, neq)
template <class V>
  requires(Vector<V> || Accum<V>)
V operator-(const V &v) {
  return aie::neg(v);
}
template <Vector V> V operator~(const V &v) { return bit_not(v); }
} // namespace operators

} // namespace aie

TW_END_INLINE
