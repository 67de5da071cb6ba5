// The AIE API's views of arrays.
#pragma once

TW_BEGIN_INLINE

namespace aie {

template <size_t... Sizes> using extents = std::integer_sequence<size_t, Sizes...>;

// The last index moves fastest.
template <class T, size_t... Sizes> class mdspan {
public:
  using value_type = T;
  using pointer = T *;
  using reference = T &;
  using iterator = T *;
  using const_iterator = T *;
  using index_type = ptrdiff_t;

  static constexpr size_t rank() { return sizeof...(Sizes); }
  static constexpr size_t rank_dynamic() { return (0 + ... + (Sizes == dynamic_extent)); }
  static constexpr size_t rank_static() { return rank() - rank_dynamic(); }
  static constexpr bool is_static() { return !rank_dynamic(); }

  mdspan(T *first, std::integral auto... given) : first(first) {
    TW_REQUIRE(sizeof...(given) == rank_dynamic(),
               "a span needs each size that its type leaves open");
    const size_t open[] = {size_t(given)..., 0}, *next = open;
    sizes = {(Sizes == dynamic_extent ? *next++ : Sizes)...};
  }

  size_t extent(size_t index) const { return sizes[index]; }
  size_t size() const {
    return std::apply([](auto... each) { return (each * ...); }, sizes);
  }
  T &operator()(auto... indices) const {
    TW_REQUIRE(sizeof...(indices) == rank(), "a span takes an index for each dimension");
    size_t offset = 0, dimension = 0;
    return first[((offset = offset * sizes[dimension++] + indices), ...)];
  }
  T *begin() const { return first; }
  T *end() const { return first + size(); }
  const T *cbegin() const { return begin(); }
  const T *cend() const { return end(); }
  auto begin_circular() const { return circular_iterator<T>(first, size()); }
  auto cbegin_circular() const { return const_circular_iterator<T>(first, size()); }

private:
  T *first;
  std::array<size_t, sizeof...(Sizes)> sizes;
};

// An array that is stored tile by tile. Indices and extents count tiles.
template <class T, class Tile, size_t... Sizes> class tiled_mdspan;
template <class T, size_t... Tile, size_t... Sizes>
class tiled_mdspan<T, extents<Tile...>, Sizes...> {
  static constexpr size_t area = (Tile * ...);

public:
  using value_type = T;

  static constexpr size_t rank() { return sizeof...(Sizes); }
  static constexpr size_t rank_dynamic() { return mdspan<T, Sizes...>::rank_dynamic(); }
  static constexpr size_t tile_rank() { return sizeof...(Tile); }
  static constexpr size_t tile_elems_static() { return area; }
  static constexpr size_t tile_extent(size_t index) { return std::array{Tile...}[index]; }

  tiled_mdspan(T *first, std::integral auto... given) : whole(first, given...) {}

  size_t extent(size_t index) const { return whole.extent(index) / tile_extent(index); }
  T &tiles(auto... indices) const {
    size_t offset = 0, dimension = 0;
    return whole.begin()[((offset = offset * extent(dimension++) + indices), ...) * area];
  }
  // This counts dimensions from the last, and the two below from the first.
  template <size_t Dimension> auto begin_dim(auto... indices) const {
    return detail::strided_iterator<T>(&tiles(indices...), area * tiles_within(Dimension));
  }
  template <size_t Dimension, class Item = T> auto begin_vector_dim(auto... indices) const {
    using Tiles = detail::strided_iterator<detail::vector_in<Item, area>>;
    return Tiles(&tiles(indices...), tiles_within(rank() - 1 - Dimension));
  }
  template <size_t Dimension> auto cbegin_vector_dim(auto... indices) const {
    return begin_vector_dim<Dimension, const T>(indices...);
  }

private:
  size_t tiles_within(size_t last_dimensions) const {
    size_t count = 1;
    for (size_t i = rank() - last_dimensions; i < rank(); i++) count *= extent(i);
    return count;
  }

  mdspan<T, Sizes...> whole;
};

#define TW_SPAN(name, sizes, ...)                                                                  \
  template <class T, __VA_ARGS__> using name = mdspan<T, TW_UNWRAP sizes>;                         \
  template <class T, __VA_ARGS__> using restrict_##name = mdspan<T, TW_UNWRAP sizes>;              \
  template <class T, class Tile, __VA_ARGS__>                                                      \
  using tiled_##name = tiled_mdspan<T, Tile, TW_UNWRAP sizes>;                                     \
  template <class T, class Tile, __VA_ARGS__>                                                      \
  using restrict_tiled_##name = tiled_mdspan<T, Tile, TW_UNWRAP sizes>;
#define TW_SIZE(name) size_t name = dynamic_extent
TW_SPAN(span, (A), TW_SIZE(A))
TW_SPAN(span_1d, (A), TW_SIZE(A))
TW_SPAN(span_2d, (A, B), TW_SIZE(A), TW_SIZE(B))
TW_SPAN(span_3d, (A, B, C), TW_SIZE(A), TW_SIZE(B), TW_SIZE(C))
TW_SPAN(span_4d, (A, B, C, D), TW_SIZE(A), TW_SIZE(B), TW_SIZE(C), TW_SIZE(D))
template <class T, size_t... Sizes> using restrict_mdspan = mdspan<T, Sizes...>;
template <class T, class Tile, size_t... Sizes>
using restrict_tiled_mdspan = tiled_mdspan<T, Tile, Sizes...>;

} // namespace aie

TW_END_INLINE
