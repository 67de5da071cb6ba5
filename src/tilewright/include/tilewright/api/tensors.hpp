// The AIE API's streams over tensors. The core counts through up to three dimensions at once, so a
// descriptor is a list of such levels, the outermost first, with their steps in bytes.
#pragma once

TW_BEGIN_INLINE

namespace aie {

enum class tbs_mode { default_mode, weight_read, activation_read };
enum class data_layout { row_major, column_major };

// A dimension as a user thinks of it: its size, and its stride.
struct tensor_dim {
  unsigned num;
  int step;

  tensor_dim() = default;
  constexpr explicit tensor_dim(unsigned num, int step) : num(num), step(step) {}
};

// Levels as the core has them.
struct contiguous_dim {};
struct dim_2d : dims_2d_t {
  using dims_2d_t::dims_2d_t;
  constexpr dim_2d(const dims_2d_t &given) : dims_2d_t(given.num1, given.inc1, given.inc2) {}
};
struct dim_3d : dims_3d_t {
  using dims_3d_t::dims_3d_t;
  constexpr dim_3d(const dims_3d_t &d) : dims_3d_t(d.num1, d.inc1, d.num2, d.inc2, d.inc3) {}
};

// A window always moves by its step, and at the end of a dimension by the increment as well.
struct sliding_window_dim_1d {
  int inc1;
  constexpr sliding_window_dim_1d(int step) : inc1(step) {}
};
struct sliding_window_dim_2d : dim_2d {
  constexpr sliding_window_dim_2d(unsigned num1, int step, int inc2)
      : dim_2d(num1, step, step + inc2) {}
};
struct sliding_window_dim_3d : dim_3d {
  constexpr sliding_window_dim_3d(unsigned num1, int step, unsigned num2, int inc2, int inc3)
      : dim_3d(num1, step, num2, step + inc2, step + inc3) {}
};

namespace detail {

template <class Level>
constexpr unsigned rank_of = std::is_base_of_v<dim_3d, Level>   ? 3
                             : std::is_base_of_v<dim_2d, Level> ? 2
                                                                : 1;
template <class Level>
constexpr bool slides =
    one_of<Level, sliding_window_dim_1d, sliding_window_dim_2d, sliding_window_dim_3d>;

template <class T, unsigned N>
using tensor_item =
    std::conditional_t<N == 1 || Mask<T>, T,
                       std::conditional_t<BlockType<T>, block_vector<T, N>, vector<T, N>>>;

template <class Item> constexpr int bytes_in_memory() {
  if constexpr (BlockVector<Item>)
    return Item::memory_bytes();
  else
    return sizeof(Item);
}

template <class Level> constexpr Level scaled(Level level, int scale) {
  if constexpr (rank_of<Level> == 3) level.inc3 *= scale;
  if constexpr (rank_of<Level> > 1) level.inc1 *= scale, level.inc2 *= scale;
  if constexpr (std::is_integral_v<Level>) level *= scale;
  return level;
}

template <class Level> constexpr Level level_of(const tensor_dim *d) {
  if constexpr (rank_of<Level> == 3)
    return dims_3d_from_steps(d[2].num, d[2].step, d[1].num, d[1].step, d[0].step);
  else if constexpr (rank_of<Level> == 2)
    return dims_2d_from_steps(d[1].num, d[1].step, d[0].step);
  else if constexpr (SameAs<Level, contiguous_dim>)
    return {};
  else
    return d[0].step;
}

template <unsigned Rank> constexpr auto default_levels() {
  if constexpr (Rank > 3)
    return std::tuple_cat(std::tuple<dim_3d>(), default_levels<Rank - 3>());
  else
    return std::tuple<std::tuple_element_t<Rank - 1, std::tuple<int, dim_2d, dim_3d>>>();
}

template <class... Levels>
constexpr auto levels_of(std::tuple<Levels...>, const tensor_dim *d, int scale) {
  return std::tuple<Levels...>{
      scaled(level_of<Levels>(std::exchange(d, d + rank_of<Levels>)), scale)...};
}

} // namespace detail

template <class Item, class Levels> struct tensor_descriptor {
  using vector_type = Item;
  Levels levels;
};

// `scale` is what a step counts. Each function takes the elements and their number, or a mask.
#define TW_DESCRIPTORS(suffix, scale)                                                              \
  template <class T, unsigned N, TupleLike Levels, data_layout = data_layout::row_major>           \
  constexpr auto make_tensor_descriptor##suffix(const SameAs<tensor_dim> auto &...given) {         \
    using Item = detail::tensor_item<T, N>;                                                        \
    const tensor_dim dims[] = {given...};                                                          \
    return tensor_descriptor<Item, Levels>{detail::levels_of(Levels(), dims, scale)};              \
  }                                                                                                \
  template <class T, TupleLike Levels, data_layout = data_layout::row_major>                       \
  constexpr auto make_tensor_descriptor##suffix(const SameAs<tensor_dim> auto &...given) {         \
    return make_tensor_descriptor##suffix<T, 1, Levels>(given...);                                 \
  }                                                                                                \
  template <class T, unsigned N = 1, data_layout = data_layout::row_major>                         \
  constexpr auto make_tensor_descriptor##suffix(const SameAs<tensor_dim> auto &...given) {         \
    return make_tensor_descriptor##suffix<T, N,                                                    \
                                          decltype(detail::default_levels<sizeof...(given)>())>(   \
        given...);                                                                                 \
  }                                                                                                \
  template <class T, unsigned N = 1, data_layout = data_layout::row_major, class... Levels>        \
  constexpr auto make_tensor_descriptor_from_native##suffix(Levels... levels) {                    \
    using Item = detail::tensor_item<T, N>;                                                        \
    TW_REQUIRE(!BlockType<T>, "describe a tensor of blocks with make_tensor_descriptor()");        \
    return tensor_descriptor<Item, std::tuple<Levels...>>{{detail::scaled(levels, scale)...}};     \
  }
TW_DESCRIPTORS(, detail::bytes_in_memory<Item>())
TW_DESCRIPTORS(_bytes, 1)

template <class T, unsigned N = 1, data_layout = data_layout::row_major>
constexpr auto make_tensor_descriptor(contiguous_dim) {
  return tensor_descriptor<detail::tensor_item<T, N>, std::tuple<contiguous_dim>>();
}

namespace detail {

// The innermost level gives items. Each other one gives a stream over the levels within it.
template <class Item, class Levels, bool Aligned, unsigned Depth = 0> class tensor_stream {
  using Level = std::tuple_element_t<Depth, Levels>;
  static constexpr bool is_innermost = Depth + 1 == std::tuple_size_v<Levels>;

public:
  using vector_type = Item;

  tensor_stream(const void *first, const Levels &levels)
      : at((char *)first), levels(levels), own(std::get<Depth>(levels)) {}

  auto pop() {
    unsigned bytes;
    if constexpr (is_innermost)
      return read_item < Item, Aligned && !slides < Level >> (advance(), bytes);
    else
      return tensor_stream<Item, Levels, Aligned, Depth + 1>(advance(), levels);
  }
  constexpr void push(const Item &item) {
    TW_REQUIRE(is_innermost,
               "pop() gives the stream of the inner dimensions, which can be pushed to");
    write_item<Aligned>(advance(), item);
  }
  template <Accum Sum> constexpr void push(const Sum &sum, int shift = 0) {
    push(sum.template to_vector<element_t<Item>>(shift));
  }
  tensor_stream &operator>>(Item &item) { return item = pop(), *this; }
  tensor_stream &operator<<(const auto &item) { return push(item), *this; }

private:
  char *advance() {
    if constexpr (rank_of<Level> == 3)
      return std::exchange(at, add_3d_byte(at, own));
    else if constexpr (rank_of<Level> == 2)
      return std::exchange(at, add_2d_byte(at, own));
    else if constexpr (slides<Level>)
      return std::exchange(at, at + own.inc1);
    else if constexpr (SameAs<Level, contiguous_dim>)
      return std::exchange(at, at + bytes_in_memory<Item>());
    else
      return std::exchange(at, at + own);
  }

  char *at;
  Levels levels;
  Level own;
};

template <class T> constexpr bool is_tensor_stream = false;
template <class Item, class Levels, bool Aligned, unsigned Depth>
constexpr bool is_tensor_stream<tensor_stream<Item, Levels, Aligned, Depth>> = true;

} // namespace detail

template <class T>
concept TensorBufferStream = detail::is_tensor_stream<std::remove_cvref_t<T>>;
template <class T>
concept TensorBufferStreamOrOp = TensorBufferStream<detail::bare_t<T>>;
template <class T>
concept TensorBufferStreamOp = TensorBufferStreamOrOp<T> && !TensorBufferStream<T>;

#define TW_TENSOR_STREAM(name, aligned)                                                            \
  template <TW_BANK, tbs_mode = tbs_mode::default_mode, class T, class Item, class Levels>         \
  auto name(const T *first, const tensor_descriptor<Item, Levels> &described) {                    \
    TW_REQUIRE((Mask<Item> || SameAs<T, detail::element_t<Item>>),                                 \
               "the pointer and the descriptor have different elements");                          \
    return detail::tensor_stream<Item, Levels, aligned>(first, described.levels);                  \
  }
TW_TENSOR_STREAM(make_tensor_buffer_stream, true)
TW_TENSOR_STREAM(make_restrict_tensor_buffer_stream, true)
TW_TENSOR_STREAM(make_unaligned_tensor_buffer_stream, false)

} // namespace aie

TW_END_INLINE
