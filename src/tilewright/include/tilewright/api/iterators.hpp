// The AIE API's iterators over elements and vectors.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

template <class T, unsigned N>
using vector_in =
    std::conditional_t<std::is_const_v<T>, const vector<std::remove_const_t<T>, N>, vector<T, N>>;

// All that an iterator has, given `+=` and `->`.
template <class Self, class Item> struct iterator_operators {
  using value_type = std::remove_const_t<Item>;
  using vector_type = value_type;
  using difference_type = ptrdiff_t;
  using pointer = Item *;
  using reference = Item &;
  using iterator_category = std::random_access_iterator_tag;

  Item &operator*() const { return *self().operator->(); }
  Item &operator[](int n) const { return *(self() + n); }
  Self &operator-=(int n) { return self() += -n; }
  Self &operator++() { return self() += 1; }
  Self &operator--() { return self() += -1; }
  Self operator++(int) { return std::exchange(self(), self() + 1); }
  Self operator--(int) { return std::exchange(self(), self() - 1); }
  Self operator+(int n) const { return Self(self()) += n; }
  Self operator-(int n) const { return Self(self()) += -n; }
  friend bool operator==(const Self &a, const Self &b) { return a.operator->() == b.operator->(); }

private:
  Self &self() const { return (Self &)*this; }
};

template <class Item>
class strided_iterator : public iterator_operators<strided_iterator<Item>, Item> {
public:
  template <class T>
  strided_iterator(T *first, int stride = 1) : at((Item *)first), stride(stride) {}
  Item *operator->() const { return at; }
  strided_iterator &operator+=(int n) { return at += n * stride, *this; }

private:
  Item *at;
  int stride;
};

template <class Item> class plain_iterator : public iterator_operators<plain_iterator<Item>, Item> {
public:
  plain_iterator() = default;
  template <class T> plain_iterator(T *first) : at((Item *)first) {}
  Item *operator->() const { return at; }
  plain_iterator &operator+=(int n) { return at += n, *this; }

private:
  Item *at = nullptr;
};

// Goes round and round an array of so many elements of type T.
template <class T, class Item, size_t Size>
class round_iterator : public iterator_operators<round_iterator<T, Item, Size>, Item> {
public:
  round_iterator(T *first, size_t count = Size) : round_iterator(first, first, count) {}
  round_iterator(T *now, T *first, size_t count = Size)
      : first((Item *)first), position((Item *)now - (Item *)first),
        period(count * type_bits_v<T> / 8 / sizeof(Item)) {}

  Item *operator->() const { return first + position; }
  round_iterator &operator+=(int n) {
    if (__builtin_constant_p(n) && n == 1)
      position = position + 1 == period ? 0 : position + 1;
    else
      position = ((position + n) % period + period) % period;
    return *this;
  }

private:
  Item *first;
  int position, period;
};

} // namespace detail

template <class T, unsigned N, TW_BANK> class unaligned_vector_iterator {
public:
  using value_type = vector<std::remove_const_t<T>, N>;

  unaligned_vector_iterator(T *first) : at(first) {}
  unaligned_vector_ref<T, N> operator*() const { return at; }
  unaligned_vector_iterator &operator++() { return at = byte_incr(at, value_type::bytes()), *this; }
  unaligned_vector_iterator operator++(int) {
    return std::exchange(*this, ++unaligned_vector_iterator(at));
  }
  bool operator==(const unaligned_vector_iterator &) const = default;

private:
  T *at;
};

// Moves by each of its offsets in turn.
template <class T, unsigned Steps>
class pattern_iterator : public detail::iterator_operators<pattern_iterator<T, Steps>, T> {
public:
  pattern_iterator(T *first, auto... offsets) : at(first), offsets{int(offsets)...} {}
  T *operator->() const { return at; }
  pattern_iterator &operator+=(unsigned n) {
    for (; n; n--) at += offsets[std::exchange(next, (next + 1) % Steps)];
    return *this;
  }

private:
  T *at;
  int offsets[Steps];
  unsigned next = 0;
};

// Each kind has a twin whose items are constant: `const_` for the type, and `c` for the function.
#define TW_ITERATORS(const_, c, Const)                                                             \
  template <class T, unsigned N, TW_BANK>                                                          \
  using const_##vector_iterator = detail::plain_iterator<detail::vector_in<Const T, N>>;           \
  template <class T, unsigned N, TW_BANK>                                                          \
  using const_##restrict_vector_iterator = const_##vector_iterator<T, N>;                          \
  template <TW_BANK, class T> Const T *c##begin(Const T *first, size_t = 0) { return first; }      \
  template <TW_BANK, class T> Const T *c##end(Const T *first, size_t count) {                      \
    return first + count;                                                                          \
  }                                                                                                \
  template <TW_BANK, class T, size_t Count> Const T *c##end(Const T(&all)[Count]) {                \
    return all + Count;                                                                            \
  }                                                                                                \
  template <unsigned N, TW_BANK, class T>                                                          \
  const_##vector_iterator<T, N> c##begin_vector(Const T *first) {                                  \
    return first;                                                                                  \
  }                                                                                                \
  template <unsigned N, TW_BANK, class T> auto c##begin_restrict_vector(Const T *first) {          \
    return c##begin_vector<N>(first);                                                              \
  }                                                                                                \
  template <unsigned N, TW_BANK, class... T> auto c##begin_vectors(Const T *...firsts) {           \
    return std::tuple(c##begin_vector<N>(firsts)...);                                              \
  }                                                                                                \
  template <unsigned N, TW_BANK, class T> auto c##begin_unaligned_vector(Const T *first) {         \
    return unaligned_vector_iterator<Const T, N>(first);                                           \
  }                                                                                                \
  template <unsigned Steps, class T> auto c##begin_pattern(Const T *first, auto... offsets) {      \
    return pattern_iterator<Const T, Steps>(first, offsets...);                                    \
  }                                                                                                \
  TW_CIRCULAR_ITERATORS(const_, c, Const, circular)                                                \
  TW_CIRCULAR_ITERATORS(const_, c, Const, random_circular)

#define TW_CIRCULAR_ITERATORS(const_, c, Const, kind)                                              \
  template <class T, size_t Size = dynamic_extent, TW_BANK>                                        \
  using const_##kind##_iterator = detail::round_iterator<Const T, Const T, Size>;                  \
  template <class T, unsigned N, size_t Size = dynamic_extent, TW_BANK>                            \
  using const_##vector_##kind##_iterator =                                                         \
      detail::round_iterator<Const T, detail::vector_in<Const T, N>, Size>;                        \
  template <TW_BANK, class T> auto c##begin_##kind(Const T *first, size_t count) {                 \
    return const_##kind##_iterator<T>(first, count);                                               \
  }                                                                                                \
  template <size_t Size, TW_BANK, class T> auto c##begin_##kind(Const T *first) {                  \
    return const_##kind##_iterator<T, Size>(first);                                                \
  }                                                                                                \
  template <TW_BANK, class T, size_t Size> auto c##begin_##kind(Const T(&all)[Size]) {             \
    return const_##kind##_iterator<T, Size>(all);                                                  \
  }                                                                                                \
  template <unsigned N, TW_BANK, class T>                                                          \
  auto c##begin_vector_##kind(Const T *first, size_t count) {                                      \
    return const_##vector_##kind##_iterator<T, N>(first, count);                                   \
  }                                                                                                \
  template <unsigned N, size_t Size, TW_BANK, class T>                                             \
  auto c##begin_vector_##kind(Const T *first) {                                                    \
    return const_##vector_##kind##_iterator<T, N, Size>(first);                                    \
  }                                                                                                \
  template <unsigned N, TW_BANK, class T, size_t Size>                                             \
  auto c##begin_vector_##kind(Const T(&all)[Size]) {                                               \
    return const_##vector_##kind##_iterator<T, N, Size>(all);                                      \
  }

TW_ITERATORS(, , )
TW_ITERATORS(const_, c, const)

template <class T, unsigned N, TW_BANK>
using const_unaligned_vector_iterator = unaligned_vector_iterator<const T, N>;
template <class T, unsigned Steps> using const_pattern_iterator = pattern_iterator<const T, Steps>;

} // namespace aie

TW_END_INLINE
