// The AIE API's loads, stores, iterators and buffer streams.
#pragma once

TW_BEGIN_INLINE

namespace aie {

template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T> auto load_v(const T *from) {
  vector<std::remove_volatile_t<T>, N> result;
  result.load(const_cast<const std::remove_volatile_t<T> *>(from));
  return result;
}
template <aie_dm_resource = aie_dm_resource::none, class T> auto load_v(const T *from) {
  return load_v<native_vector_length_v<T>>(from);
}

template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T>
vector<T, N> load_unaligned_v(const T *from, unsigned = 1) {
  vector<T, N> result;
  result.load_unaligned(from);
  return result;
}
template <aie_dm_resource = aie_dm_resource::none, class T>
auto load_unaligned_v(const T *from, unsigned = 1) {
  return load_unaligned_v<native_vector_length_v<T>>(from);
}

template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T>
vector<T, N> load_floor_bytes_v(const T *from, size_t bytes) {
  return load_unaligned_v<N>(__builtin_align_down(from, bytes));
}
template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T>
vector<T, N> load_floor_v(const T *from, unsigned elements = N) {
  return load_floor_bytes_v<N>(from, elements * detail::type_bits_v<T> / 8);
}

template <aie_dm_resource = aie_dm_resource::none, class T, unsigned N>
T *store_v(T *to, const vector<T, N> &v) {
  v.store(to);
  return to;
}
template <aie_dm_resource = aie_dm_resource::none, class T, unsigned N>
T *store_unaligned_v(T *to, const vector<T, N> &v, unsigned = 1) {
  v.store_unaligned(to);
  return to;
}
template <aie_dm_resource = aie_dm_resource::none, class T, unsigned N>
T *store_floor_bytes_v(T *to, const vector<T, N> &v, size_t bytes) {
  return store_unaligned_v(__builtin_align_down(to, bytes), v);
}
template <aie_dm_resource = aie_dm_resource::none, class T, unsigned N>
T *store_floor_v(T *to, const vector<T, N> &v, unsigned elements = N) {
  return store_floor_bytes_v(to, v, elements * detail::type_bits_v<T> / 8);
}

namespace detail {

template <class T, unsigned N>
using vector_in =
    std::conditional_t<std::is_const_v<T>, const vector<std::remove_const_t<T>, N>, vector<T, N>>;

// Walks over items, round and round if it has a period.
template <class Item, bool Circular> class iterator {
public:
  using value_type = std::remove_const_t<Item>;
  using vector_type = value_type;
  using difference_type = ptrdiff_t;
  using pointer = Item *;
  using reference = Item &;

  iterator() = default;
  template <class T> iterator(T *first) : at((Item *)first) {}
  template <class T>
  iterator(T *now, T *first, size_t elements)
      : at((Item *)first), position((Item *)now - (Item *)first),
        period(elements * type_bits_v<std::remove_const_t<T>> / 8 / sizeof(Item)) {}

  Item *operator->() const { return Circular ? at + position : at; }
  Item &operator*() const { return *operator->(); }
  Item &operator[](int n) const { return *(*this + n); }

  iterator &operator+=(int n) {
    if constexpr (Circular)
      position = ((position + n) % period + period) % period;
    else
      at += n;
    return *this;
  }
  iterator &operator-=(int n) { return *this += -n; }
  iterator &operator++() { return *this += 1; }
  iterator &operator--() { return *this -= 1; }
  iterator operator++(int) { return std::exchange(*this, *this + 1); }
  iterator operator--(int) { return std::exchange(*this, *this - 1); }
  iterator operator+(int n) const { return iterator(*this) += n; }
  iterator operator-(int n) const { return iterator(*this) -= n; }
  int operator-(const iterator &other) const { return operator->() - other.operator->(); }
  bool operator==(const iterator &other) const { return operator->() == other.operator->(); }
  bool operator<(const iterator &other) const { return operator->() < other.operator->(); }

private:
  Item *at = nullptr;
  int position = 0, period = 1;
};

} // namespace detail

inline constexpr size_t dynamic_extent = size_t(-1);

template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
using vector_iterator = detail::iterator<detail::vector_in<T, N>, false>;
template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
using const_vector_iterator = vector_iterator<const T, N>;
template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
using restrict_vector_iterator = vector_iterator<T, N>;
template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
using const_restrict_vector_iterator = vector_iterator<const T, N>;

// Each `begin` has a twin `cbegin`, whose items are constant.
#define TW_ITERATORS(prefix, Const)                                                                \
  template <class T> Const T *prefix##begin(Const T *first, size_t = 0) { return first; }          \
  template <class T> Const T *prefix##end(Const T *first, size_t count) { return first + count; }  \
  template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T>                          \
  vector_iterator<Const T, N> prefix##begin_vector(Const T *first) {                               \
    return first;                                                                                  \
  }                                                                                                \
  template <unsigned N, aie_dm_resource = aie_dm_resource::none, class T>                          \
  vector_iterator<Const T, N> prefix##begin_restrict_vector(Const T *first) {                      \
    return first;                                                                                  \
  }                                                                                                \
  TW_CIRCULAR_ITERATORS(prefix##begin_circular, prefix##begin_vector_circular, Const)              \
  TW_CIRCULAR_ITERATORS(prefix##begin_random_circular, prefix##begin_vector_random_circular, Const)

#define TW_CIRCULAR_ITERATORS(of_elements, of_vectors, Const)                                      \
  template <size_t Count = 0, class T> auto of_elements(Const T *first, size_t count = Count) {    \
    return detail::iterator<Const T, true>(first, first, count);                                   \
  }                                                                                                \
  template <size_t Count = 0, class T>                                                             \
  auto of_elements(Const T *now, Const T *first, size_t count = Count) {                           \
    return detail::iterator<Const T, true>(now, first, count);                                     \
  }                                                                                                \
  template <unsigned N, size_t Count = 0, class T>                                                 \
  auto of_vectors(Const T *first, size_t count = Count) {                                          \
    return detail::iterator<detail::vector_in<Const T, N>, true>(first, first, count);             \
  }                                                                                                \
  template <unsigned N, size_t Count = 0, class T>                                                 \
  auto of_vectors(Const T *now, Const T *first, size_t count = Count) {                            \
    return detail::iterator<detail::vector_in<Const T, N>, true>(now, first, count);               \
  }

TW_ITERATORS(, )
TW_ITERATORS(c, const)

template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
class unaligned_vector_input_buffer_stream {
public:
  unaligned_vector_input_buffer_stream(const T *first) : at(first) {}
  vector<T, N> pop() { return load_unaligned_v<N>(std::exchange(at, at + N)); }
  auto &operator>>(vector<T, N> &v) { return v = pop(), *this; }

private:
  const T *at;
};

template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
class unaligned_vector_output_buffer_stream {
public:
  unaligned_vector_output_buffer_stream(T *first) : at(first) {}
  void push(const vector<T, N> &v) { store_unaligned_v(std::exchange(at, at + N), v); }
  auto &operator<<(const vector<T, N> &v) { return push(v), *this; }
  void flush() {}

private:
  T *at;
};

// A dimension of a tensor of vectors. Its step counts vectors.
struct tensor_dim {
  constexpr tensor_dim(unsigned num, int step) : num(num), step(step) {}
  unsigned num;
  int step;
};

template <class T, unsigned N, unsigned Rank> struct tensor_descriptor {
  std::array<tensor_dim, Rank> dims_in_bytes;
};

template <class T, unsigned N, class... Dims>
constexpr auto make_tensor_descriptor_bytes(Dims... dims) {
  return tensor_descriptor<T, N, sizeof...(Dims)>{{dims...}};
}
template <class T, unsigned N, class... Dims> constexpr auto make_tensor_descriptor(Dims... dims) {
  return make_tensor_descriptor_bytes<T, N>(
      tensor_dim(dims.num, dims.step * int(vector<T, N>::bytes()))...);
}

// Visits the vectors of a tensor with the last dimension fastest. It counts in three dimensions at
// most: with more, it visits the first three, and gives a stream over the others at each.
template <class T, unsigned N, unsigned Rank> class tensor_buffer_stream {
  static constexpr unsigned own = std::min(Rank, 3u);

public:
  tensor_buffer_stream(const T *first, const tensor_descriptor<T, N, Rank> &shape)
      : at((char *)first), dims(shape.dims_in_bytes) {}

  auto pop() {
    if constexpr (Rank == own)
      return load_v<N>(advance());
    else
      return [&]<unsigned... I>(std::integer_sequence<unsigned, I...>) {
        return tensor_buffer_stream<T, N, Rank - own>(advance(), {{dims[own + I]...}});
      }(std::make_integer_sequence<unsigned, Rank - own>());
  }
  void push(const vector<T, N> &v) {
    static_assert(Rank == own, "pop() gives the stream of the inner dimensions to push to");
    store_v(advance(), v);
  }
  auto &operator>>(vector<T, N> &v) { return v = pop(), *this; }
  auto &operator<<(const vector<T, N> &v) { return push(v), *this; }

private:
  template <unsigned Dimension = own - 1> T *advance() {
    T *now = (T *)at;
    const tensor_dim &dim = dims[Dimension];
    if (Dimension == 0 || ++counts[Dimension] < dim.num) {
      at += dim.step;
    } else if constexpr (Dimension > 0) {
      counts[Dimension] = 0;
      at -= int(dim.num - 1) * dim.step;
      advance<Dimension - 1>();
    }
    return now;
  }

  char *at;
  std::array<tensor_dim, Rank> dims;
  unsigned counts[own] = {};
};

template <aie_dm_resource = aie_dm_resource::none, class T, unsigned N, unsigned Rank>
auto make_tensor_buffer_stream(const T *first, const tensor_descriptor<T, N, Rank> &shape) {
  return tensor_buffer_stream<T, N, Rank>(first, shape);
}
template <aie_dm_resource = aie_dm_resource::none, class T, unsigned N, unsigned Rank>
auto make_restrict_tensor_buffer_stream(const T *first,
                                        const tensor_descriptor<T, N, Rank> &shape) {
  return tensor_buffer_stream<T, N, Rank>(first, shape);
}

} // namespace aie

TW_END_INLINE
