// Products of any shape and any lanes, made of those that the core's multiplier has.
//
// Each takes the configuration word of lanes/lanes.h, and then no, one or two accumulators.
#pragma once

namespace tilewright {

TW_BEGIN_INLINE

constexpr unsigned sign_bits = LANES_X_SIGNED | LANES_Y_SIGNED;

constexpr unsigned configuration(bool x_signed, bool y_signed, bool zero = false,
                                 bool shift = false, bool negate_product = false,
                                 bool negate_first = false, bool negate_second = false) {
  return x_signed * LANES_X_SIGNED | y_signed * LANES_Y_SIGNED | zero * LANES_ZERO_FIRST |
         shift * LANES_SHIFT_FIRST | negate_product * LANES_NEGATE_PRODUCT |
         negate_first * LANES_NEGATE_FIRST | negate_second * LANES_NEGATE_SECOND;
}

// For the later steps of a product, which add to what the earlier ones left.
constexpr unsigned continued(unsigned config) {
  return config & (sign_bits | LANES_NEGATE_PRODUCT);
}

template <class L> L add_sums(L first, L second, unsigned config = 0) {
  constexpr unsigned N = accumulator_bits / (one_of<lane_of<L>, int32> ? 32 : 64);
  auto add = [&](auto a, auto b) { return builtin::add_sums(as<decltype(a)>(), a, b, config); };
  return by_registers<N>(add, first, second);
}

// The accumulators of an operation as one, with the configuration used up.
template <class L> L as_one(unsigned config, L first, L second) {
  return add_sums(first, second, config);
}
template <class L> L added_to(L products, unsigned) { return products; }
template <class L> L added_to(L products, unsigned config, L first) {
  return add_sums(first, products, config & ~LANES_NEGATE_SECOND);
}
template <class L> L added_to(L products, unsigned config, L first, L second) {
  return add_sums(as_one(config, first, second), products);
}

// How many of the nine products of their bfloat16 pieces make a product of floats.
enum class accuracy { low = 3, fast = 6, safe = 9 };

template <shape S, class Sum, accuracy = accuracy::safe, Lanes X, Lanes Y, class... Sums>
lanes<Sum, S.sums()> multiply(X x, Y y, unsigned config, Sums... sums);

template <class L> struct pieces {
  lanes<uint16, lane_count<L>> of[3];

  explicit pieces(L x) {
    repeat<3>([&]<int K>() {
      of[K] = to_bf16(x);
      if constexpr (K < 2) x = add_sums(x, from_bf16(of[K]), LANES_NEGATE_SECOND);
    });
  }
};

// The smallest products come first, and the accumulator joins the largest.
template <shape S, accuracy Count, class X, class Y, class... Sums>
auto multiply_floats(X x, Y y, unsigned config, Sums... sums) {
  constexpr int order[9][2] = {{2, 2}, {2, 1}, {1, 2}, {0, 2}, {1, 1},
                               {2, 0}, {1, 0}, {0, 1}, {0, 0}};
  constexpr int first = 9 - int(Count);
  pieces<X> a(x);
  pieces<Y> b(y);
  auto step = [&]<int K>(unsigned word, auto... addends) {
    return multiply<S, float>(a.of[order[K][0]], b.of[order[K][1]], word, addends...);
  };
  auto sum = step.template operator()<first>(continued(config));
  repeat<7 - first>(
      [&]<int K>() { sum = step.template operator()<first + 1 + K>(continued(config), sum); });
  if constexpr (sizeof...(Sums) == 2)
    return step.template operator()<8>(continued(config), as_one(config, sums...), sum);
  else
    return step.template operator()<8>(config & ~LANES_NEGATE_SECOND, sums..., sum);
}

// A factor of 32 bits is a signed upper half and an unsigned lower one.
template <shape S, class X, class Y> auto multiply_halves(X x, Y y, unsigned config) {
  constexpr bool splits_y = sizeof(y[0]) == 4;
  constexpr bool splits_x = sizeof(x[0]) == 4 && (!splits_y || S.form == kind::elementwise);
  auto half = []<int Half, bool Splits>(auto whole) {
    auto both = reinterpret<int16>(whole);
    if constexpr (Splits)
      return from_alu(TW_SHUFFLE(lane_count<decltype(whole)>, both, both, 2 * I + Half));
    else
      return whole;
  };
  decltype(half.template operator()<0, splits_x>(x)) xs[] = {
    half.template operator()<0, splits_x>(x),
    half.template operator()<1, splits_x>(x)
  };
  decltype(half.template operator()<0, splits_y>(y)) ys[] = {
    half.template operator()<0, splits_y>(y),
    half.template operator()<1, splits_y>(y)
  };
  auto step = [&]<int OfX, int OfY>(unsigned shift, auto... sum) {
    unsigned lower = (splits_x && !OfX) * LANES_X_SIGNED | (splits_y && !OfY) * LANES_Y_SIGNED;
    return multiply<S, int64_t>(xs[OfX], ys[OfY], (config & ~lower) | shift, sum...);
  };
  auto sum = step.template operator()<1, 1>(0);
  if constexpr (splits_x && splits_y)
    sum = step.template operator()<0, 1>(0, step.template operator()<1, 0>(LANES_SHIFT_FIRST, sum));
  return step.template operator()<0, 0>(LANES_SHIFT_FIRST, sum);
}

// The core's shape that covers a matrix product in the fewest steps, if it has any for these lanes.
template <class XLane, class YLane, class Sum> constexpr shape best_tile(shape s) {
  shape best = {};
  auto steps = [&](shape t) {
    auto up = [](int a, int b) { return (a + b - 1) / b; };
    return up(s.rows, t.rows) * up(s.terms, t.terms) * up(s.columns, t.columns);
  };
  if (s.form == kind::matrix && s.channels == 1)
    for (shape tile : builtin::matrix_shapes<XLane, YLane, Sum>::all)
      if (tile.rows && (!best.rows || steps(tile) < steps(best))) best = tile;
  return best;
}

// Rows by Columns of a matrix that is Height by Width. What lies outside it is zero.
template <int Top, int Left, int Rows, int Columns, int Height, int Width, class L>
auto block_of(L m) {
  L zeros = L();
  auto block = TW_SHUFFLE(Rows * Columns, m, zeros,
                          Top + I / Columns < Height && Left + I % Columns < Width
                              ? (Top + I / Columns) * Width + Left + I % Columns
                              : lane_count<L>);
  return Columns == Width && Top + Rows <= Height ? block : from_alu(block);
}

template <shape S, shape T, class Sum, class X, class Y, class... Sums>
auto multiply_tiles(X x, Y y, unsigned config, Sums... sums) {
  constexpr int N = S.sums(), across = (S.columns + T.columns - 1) / T.columns;
  constexpr int packing = std::is_same_v<lane_of<Y>, uint8> ? 2 : 1;
  auto result = undefined<lanes<Sum, N>>();
  repeat<(S.rows + T.rows - 1) / T.rows * across>([&]<int Tile>() {
    constexpr int top = Tile / across * T.rows, left = Tile % across * T.columns;
    auto step = [&]<int K>(unsigned word, auto... addends) {
      return multiply<T, Sum>(block_of<top, K * T.terms, T.rows, T.terms, S.rows, S.terms>(x),
                              block_of<K * T.terms, left / packing, T.terms, T.columns / packing,
                                       S.terms, S.columns / packing>(y),
                              word, addends...);
    };
    auto sum = step.template operator()<0>(
        config, block_of<top, left, T.rows, T.columns, S.rows, S.columns>(sums)...);
    repeat<(S.terms - 1) / T.terms>(
        [&]<int K>() { sum = step.template operator()<K + 1>(continued(config), sum); });
    constexpr int both = N > T.sums() ? N : T.sums();
    auto earlier = resized<both>(result), own = resized<both>(sum);
    result = TW_SHUFFLE(N, earlier, own,
                        unsigned(I / S.columns - top) < T.rows &&
                                unsigned(I % S.columns - left) < T.columns
                            ? both + (I / S.columns - top) * T.columns + I % S.columns - left
                            : I);
  });
  return result;
}

template <shape S, class Sum, accuracy Count, class X, class Y, class... Sums>
auto multiply_terms(X x, Y y, unsigned config, Sums... sums) {
  auto step = [&]<int K>(unsigned word, auto... addends) {
    auto left = from_alu(TW_SHUFFLE(S.sums(), x, x, S.x_index(I, K)));
    auto right = from_alu(TW_SHUFFLE(S.sums(), y, y, S.y_index(I, K)));
    return multiply<shape{kind::elementwise, 1, 1, 1, S.sums()}, Sum, Count>(left, right, word,
                                                                             addends...);
  };
  auto sum = step.template operator()<0>(config, sums...);
  repeat<S.terms - 1>(
      [&]<int K>() { sum = step.template operator()<K + 1>(continued(config), sum); });
  return sum;
}

template <class XLane, class YLane, class Sum> constexpr shape best_convolution(shape s) {
  for (shape each : builtin::convolution_shapes<XLane, YLane, Sum>::all)
    if (s.form == kind::convolution && each.rows && each.channels == s.channels) return each;
  return {};
}

// A convolution of any size, from the core's own of shape T.
template <shape S, shape T, class Sum, class X, class Y, class... Sums>
auto multiply_taps(X x, Y y, unsigned config, Sums... sums) {
  using P = product<T, lane_of<X>, lane_of<Y>, Sum>;
  constexpr int C = S.channels, N = S.sums();
  if constexpr (S.rows > T.rows) {
    constexpr shape half = {S.form, S.rows / 2, S.terms, 1, C};
    auto later = from_alu(TW_SHUFFLE(lane_count<X>, x, x, I + N / 2));
    return join(multiply<half, Sum>(x, y, config, slice<0, N / 2>(sums)...),
                multiply<half, Sum>(later, y, config, slice<N / 2, N / 2>(sums)...));
  } else {
    Y zeros = Y();
    auto step = [&]<int K>(unsigned word, auto... addends) {
      constexpr int first = K * T.terms * C;
      auto data = TW_SHUFFLE(lane_count<typename P::X>, x, x, (first + I) % lane_count<X>);
      auto weights =
          TW_SHUFFLE(lane_count<typename P::Y>, y, zeros,
                     first + I < S.terms * C || I >= T.terms * C ? (first + I) % lane_count<Y>
                                                                 : lane_count<Y>);
      return P::run(K ? from_alu(data) : data, K ? from_alu(weights) : weights, word, addends...);
    };
    auto sum = step.template operator()<0>(config, resized<T.sums()>(sums)...);
    repeat<(S.terms - 1) / T.terms>(
        [&]<int K>() { sum = step.template operator()<K + 1>(continued(config), sum); });
    return slice<0, N>(sum);
  }
}

// The shortest element-wise shape for these lanes that takes N at once, or else the longest.
template <class Lane, class Sum> constexpr shape best_elementwise(int count) {
  shape best = {};
  for (shape each : builtin::elementwise_shapes<Lane, Sum>::all)
    if (best.channels < count && each.channels > best.channels) best = each;
  return best;
}

template <class Sum, class L, class... Sums>
auto multiply_lanes(L x, L y, unsigned config, Sums... sums) {
  constexpr shape T = best_elementwise<lane_of<L>, Sum>(lane_count<L>);
  auto step = [&](auto a, auto b, auto... addends) {
    constexpr unsigned N = T.channels * T.terms; // A second term is zero.
    return multiply<T, Sum>(resized<N>(a, {}), resized<N>(b, {}), config, addends...);
  };
  return by_registers<T.channels>(step, x, y, sums...);
}

template <class P, class X, class Y, class... Sums>
auto run(X x, Y y, unsigned config, Sums... sums) {
  return P::run(resized<lane_count<typename P::X>>(x), resized<lane_count<typename P::Y>>(y),
                config, sums...);
}

template <shape S, class Sum, accuracy Count, Lanes X, Lanes Y, class... Sums>
lanes<Sum, S.sums()> multiply(X x, Y y, unsigned config, Sums... sums) {
  using XLane = lane_of<X>;
  using YLane = lane_of<Y>;
  constexpr shape tile = best_tile<XLane, YLane, Sum>(S);
  constexpr shape taps = best_convolution<XLane, YLane, Sum>(S);
  constexpr bool is_plain = S.form == kind::elementwise && S.terms == 1;
  constexpr bool are_bytes = sizeof(XLane) == 1 && sizeof(YLane) == 1;
  if constexpr (product<S, XLane, YLane, Sum>::exists)
    return run<product<S, XLane, YLane, Sum>>(x, y, config, sums...);
  else if constexpr (taps.rows)
    return multiply_taps<S, taps, Sum>(x, y, config, sums...);
  else if constexpr (tile.rows)
    return multiply_tiles<S, tile, Sum>(x, y, config, sums...);
  else if constexpr (std::is_same_v<XLane, float> &&
                     (is_plain || __AIE_ARCH__ == 20 && S.terms > 1))
    return one_copy([=] { return multiply_floats<S, Count>(x, y, config, sums...); });
  else if constexpr (one_of<int32, XLane, YLane> && std::is_same_v<Sum, int64_t>)
    return added_to(multiply_halves<S>(x, y, continued(config)), config, sums...);
  else if constexpr (one_of<int32, XLane, YLane>)
    return convert<Sum>(multiply<S, int64_t>(x, y, config, convert<int64_t>(sums)...));
  else if constexpr (one_of<YLane, uint8> || sizeof(YLane) < sizeof(XLane))
    return multiply<S, Sum>(x, unpacked(y, config & LANES_Y_SIGNED), config, sums...);
  else if constexpr (one_of<XLane, uint8> || sizeof(XLane) < sizeof(YLane) ||
                     are_bytes && sizeof(Sum) == 8)
    return multiply<S, Sum>(unpacked(x, config & LANES_X_SIGNED), y, config, sums...);
  else if constexpr (is_plain)
    return multiply_lanes<Sum>(slice<0, S.channels>(x), slice<0, S.channels>(y), config, sums...);
  else
    return multiply_terms<S, Sum, Count>(x, y, config, sums...);
}

template <shape S, class Sum, class X, class YLane, unsigned Bytes, class... Sums>
lanes<Sum, S.sums()> multiply(X x, sparse<YLane, Bytes> tw_y, unsigned config, Sums... sums) {
  using P = product<S, lane_of<X>, YLane, Sum, true>;
  if constexpr (P::exists) {
    return P::run(resized<lane_count<typename P::X>>(x), tw_y, config, sums...);
  } else {
    lanes<YLane, Bytes / sizeof(YLane)> tw_whole;
    lanes_expand_sparse((uint8 *)&tw_whole, tw_y.data, tw_y.mask, Bytes, sizeof(YLane));
    return multiply<S, Sum>(x, tw_whole, config, sums...);
  }
}

template <shape S, class Sum, unsigned N, class... Sums>
lanes<Sum, S.sums()> multiply(blocks<64> x, blocks<N> y, unsigned config, Sums... sums) {
  return product<S, block_lane, block_lane, Sum>::run(x, y, config, sums...);
}

TW_END_INLINE

} // namespace tilewright
