// The modifiers that the multiplier applies to its operands at no cost: op_sign, op_neg and the
// rest.
#pragma once

TW_BEGIN_INLINE

namespace aie {

template <class Parent, Operation Op> struct unary_op {
  using value_type = detail::element_t<Parent>;
  using result_type = detail::bare_t<Parent>;
  static constexpr Operation operation = Op;
  static constexpr unsigned size() { return result_type::size(); }
  static constexpr unsigned bits() { return result_type::bits(); }

  Parent first;

  const Parent &parent1() const { return first; }
  result_type operator()() const { return evaluate(*this); }
};

template <class Parent1, class Parent2, Operation Op> struct binary_op {
  using value_type = detail::element_t<Parent1>;
  using result_type = detail::bare_t<Parent1>;
  static constexpr Operation operation = Op;
  static constexpr unsigned size() { return result_type::size(); }
  static constexpr unsigned bits() { return result_type::bits(); }

  Parent1 first;
  Parent2 second;

  const Parent1 &parent1() const { return first; }
  const Parent2 &parent2() const { return second; }
  result_type operator()() const { return evaluate(*this); }
};

#define TW_MODIFIER(name, Op)                                                                      \
  template <class T> unary_op<T, Operation::Op> name(const T &operand) { return {operand}; }
TW_MODIFIER(op_none, None)
TW_MODIFIER(op_add, Acc_Add)
TW_MODIFIER(op_sub, Acc_Sub)
TW_MODIFIER(op_abs, Abs)
TW_MODIFIER(op_conj, Conj)

template <class T> constexpr unary_op<T, Operation::Transpose> op_transpose(const T &operand) {
  TW_REQUIRE(BlockVector<T>, "op_transpose() takes a block_vector; use aie::transpose() on others");
  return {operand};
}
template <class T> binary_op<T, bool, Operation::Sign> op_sign(const T &operand, bool is_signed) {
  return {operand, is_signed};
}
template <class T> binary_op<T, bool, Operation::Zero> op_zero(const T &operand, bool to_zero) {
  return {operand, to_zero};
}
template <class T> binary_op<T, bool, Operation::Neg> op_neg(const T &operand, bool to_negate) {
  return {operand, to_negate};
}
template <class A, class B> binary_op<A, B, Operation::Min> op_min(const A &a, const B &b) {
  return {a, b};
}
template <class A, class B> binary_op<A, B, Operation::Max> op_max(const A &a, const B &b) {
  return {a, b};
}
template <class T> auto op_or_none(const T &operand) {
  if constexpr (is_op_v<T>)
    return operand;
  else
    return op_none(operand);
}

namespace detail {

// An operand with all its modifiers.
template <class T> struct modified {
  T value;
  bool is_signed = is_signed_v<element_t<T>>;
  bool negated = false, zeroed = false, conjugated = false, subtracts = false;
};

template <class T> modified<bare_t<T>> operand(const T &given) {
  if constexpr (!is_op_v<T>) {
    return {given};
  } else if constexpr (T::operation == Operation::Abs || T::operation == Operation::Min ||
                       T::operation == Operation::Max) {
    return {given()};
  } else {
    auto inner = operand(given.first);
    if constexpr (T::operation == Operation::Sign) inner.is_signed = given.second;
    if constexpr (T::operation == Operation::Neg) inner.negated ^= given.second;
    if constexpr (T::operation == Operation::Zero) inner.zeroed |= given.second;
    inner.conjugated ^= T::operation == Operation::Conj;
    inner.subtracts |= T::operation == Operation::Acc_Sub;
    return inner;
  }
}

} // namespace detail
} // namespace aie

TW_END_INLINE
