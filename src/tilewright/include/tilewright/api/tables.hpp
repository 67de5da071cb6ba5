// Look-up tables. There are two copies of one, and each repeats every 128 bits of itself on npu1,
// and every 256 on npu2. A table load takes twice an entry's offset, and drops the bits within an
// entry.
#pragma once

TW_BEGIN_INLINE

namespace aie {

enum class lut_oor_policy { saturate, truncate };

template <unsigned ParallelAccesses, class OffsetType, class SlopeType = OffsetType> struct lut {
  using offset_type = OffsetType;
  using slope_type = SlopeType;
  static constexpr unsigned accesses = ParallelAccesses;

  lut(unsigned elements, const void *ab, const void *cd = nullptr)
      : elements(elements), ab(ab), cd(cd) {}

  unsigned elements;
  const void *ab, *cd;
};

template <class T>
concept ParallelLUT = requires { T::accesses; };

namespace detail {

// The entry of `Size` bytes at each position, at the low end of 64 bits.
template <unsigned Size, class Table, class L> auto entries_at(const Table &table, L positions) {
  TW_REQUIRE(Table::accesses == 4, TW_CORE " looks up in an aie::lut<4, ...> only");
  return by_registers<8>([&](auto eight) { return look_up<Size>(table.ab, table.cd, eight); },
                         positions);
}
template <class Lane, unsigned Field, class L> auto field_of(L entries) {
  auto all = reinterpret<Lane>(entries);
  return from_alu(TW_SHUFFLE(lane_count<L>, all, all, I * 8 / sizeof(Lane) + Field));
}

template <class L> L clamped(L x, int low, int high) {
  using Lane = lane_of<L>;
  return extreme<false>(extreme<true>(x, splat<lane_count<L>>(Lane(low))),
                        splat<lane_count<L>>(Lane(high)));
}

// A key keeps some bits below its index, which the core's rounding mode acts on.
template <unsigned Size> constexpr int spare_bits = std::countr_zero(2 * Size);

} // namespace detail

template <class T, ParallelLUT Table, lut_oor_policy Policy = lut_oor_policy::saturate>
class parallel_lookup {
  using Value = typename Table::offset_type;
  // A byte has an entry of 16 bits.
  static constexpr unsigned size = std::max<unsigned>(2, sizeof(Value)),
                            spare = detail::spare_bits<size>;

public:
  parallel_lookup(const Table &table, unsigned step_bits = 0, unsigned bias = 0)
      : table(table), step_bits(step_bits), bias(bias) {}

  template <unsigned Count, Vector V> constexpr vector<Value, Count> fetch(const V &keys) const {
    using namespace detail;
    TW_REQUIRE(V::size() == 16 || V::size() == 32, "fetch() takes 16 or 32 keys");
    TW_REQUIRE(Count * sizeof(Value) <= 64, "fetch() gives at most 512 bits");
    using Position = integer_t<32, is_signed_v<T>>;
    auto at =
        accum<acc64, V::size()>(keys).template to_vector<Position>(step_bits - spare).elements();
    int start = bias << spare, last = (table.elements << spare) - 1;
    at = Policy == lut_oor_policy::truncate
             ? from_alu((at + start) & last)
             : from_alu(clamped(at, is_signed_v<T> ? -start : 0, last - start) + start);
    auto entries = entries_at<size>(table, slice<0, std::max(Count, 8u)>(as_signed(at)));
    if constexpr (sizeof(Value) == 1)
      return slice<0, Count>(packed(field_of<int16, 0>(entries), is_signed_v<Value>));
    else
      return slice<0, Count>(field_of<signed_t<Value>, 0>(entries));
  }
  template <Vector V, unsigned Count = V::size()> auto fetch(const V &keys) const {
    return fetch<Count, V>(keys);
  }

private:
  Table table;
  int step_bits, bias;
};

// Each entry of the table is a slope followed by an offset.
template <class T, ParallelLUT Table> class linear_approx {
  using Offset = typename Table::offset_type;
  static constexpr unsigned size = 2 * sizeof(Offset), spare = detail::spare_bits<size>;
  TW_REQUIRE(
      (AnyOf<std::pair<T, Offset>, std::pair<int8, int8>, std::pair<int16, int16>,
             std::pair<int16, int32>, std::pair<bfloat16, float>>),
      "linear_approx takes int8 with a table of int8, int16 with int16 or int32, or bfloat16 "
      "with an aie::lut<4, float, bfloat16>");

public:
  linear_approx(const Table &table, int step_bits, int bias = 0, int shift_offset = 0)
      : table(table), step_bits(step_bits), start(bias << spare), shift_offset(shift_offset) {}

  template <unsigned N> auto compute(const vector<T, N> &x) const {
    using namespace detail;
    TW_REQUIRE(N * sizeof(T) <= 32, "compute() takes at most 256 bits");
    int last = (table.elements << spare) - 1;
    if constexpr (SameAs<T, bfloat16>) {
      auto at = clamped(floored_bf16(x.lanes(), spare - step_bits), -start, last - start);
      auto entries = entries_at<size>(table, from_alu(at + start));
      vector<bfloat16, N> slopes = field_of<int16, 1>(entries);
      // The offsets move to an accumulator, which takes as long as widening them would.
      return mac(accum<accfloat, N>(made<unit::widener>(field_of<int32, 1>(entries))), slopes, x);
    } else {
      // With saturation off, what falls below the table wraps, and so takes its last entry.
      auto steps = upshifted<int64_t>(from_alu(x.lanes() >> T(step_bits)), spare, true);
      auto at = shift_rounded<int32>(add_sums(steps, upshifted<int64_t>(splat<N>(start), 0, true)),
                                     0, false);
      auto entries = entries_at<size>(table, as_signed(clamped(as_unsigned(at), 0, last)));
      vector<Offset, N> slopes = field_of<Offset, 0>(entries),
                        offsets = field_of<Offset, 1>(entries);
      auto rest = bit_and(x.template cast_to<unsigned_t<T>>(), unsigned_t<T>((1 << step_bits) - 1));
      return mac(accum<std::conditional_t<sizeof(T) == 1, acc32, acc64>, N>(offsets, shift_offset),
                 slopes, rest);
    }
  }

private:
  Table table;
  int step_bits, start, shift_offset;
};

} // namespace aie

TW_END_INLINE
