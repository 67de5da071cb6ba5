// The AIE API's loads and stores.
#pragma once

#define TW_BANK aie_dm_resource = aie_dm_resource::none

TW_BEGIN_INLINE

namespace aie {

template <unsigned N, TW_BANK, class T> auto load_v(const T *from) {
  vector<std::remove_volatile_t<T>, N> result;
  result.load(const_cast<const std::remove_volatile_t<T> *>(from));
  return result;
}
template <TW_BANK, class T> auto load_v(const T *from) {
  return load_v<native_vector_length_v<T>>(from);
}

template <unsigned N, TW_BANK, class T>
vector<T, N> load_unaligned_v(const T *from, unsigned aligned_elems = 1) {
  vector<T, N> result;
  result.load_unaligned(from, aligned_elems);
  return result;
}
template <TW_BANK, class T> auto load_unaligned_v(const T *from, unsigned aligned_elems = 1) {
  return load_unaligned_v<native_vector_length_v<T>>(from, aligned_elems);
}

template <unsigned N, TW_BANK, class T>
vector<T, N> load_floor_bytes_v(const T *from, size_t bytes) {
  return load_unaligned_v<N>(__builtin_align_down(from, bytes), bytes / sizeof(T));
}
template <unsigned N, TW_BANK, class T>
vector<T, N> load_floor_v(const T *from, unsigned elements = N) {
  return load_floor_bytes_v<N>(from, elements * sizeof(T));
}

template <TW_BANK, class T, unsigned N> T *store_v(T *to, const vector<T, N> &v) {
  return v.store(to), to;
}
template <TW_BANK, class T, unsigned N>
T *store_unaligned_v(T *to, const vector<T, N> &v, unsigned aligned_elems = 1) {
  return v.store_unaligned(to, aligned_elems), to;
}
template <TW_BANK, class T, unsigned N>
T *store_floor_bytes_v(T *to, const vector<T, N> &v, size_t bytes) {
  return store_unaligned_v(__builtin_align_down(to, bytes), v, bytes / sizeof(T));
}
template <TW_BANK, class T, unsigned N>
T *store_floor_v(T *to, const vector<T, N> &v, unsigned elements = N) {
  return store_floor_bytes_v(to, v, elements * sizeof(T));
}

// A vector in memory, at any address.
template <class T, unsigned N, TW_BANK> class unaligned_vector_ref {
public:
  using value_type = std::remove_const_t<T>;
  using vector_type = vector<value_type, N>;

  static constexpr unsigned size() { return N; }
  unaligned_vector_ref(T *at, unsigned aligned_elems = 1) : at(at), aligned_elems(aligned_elems) {}
  operator vector_type() const { return load_unaligned_v<N>(at, aligned_elems); }
  unaligned_vector_ref &operator=(const vector_type &v) {
    return store_unaligned_v(at, v, aligned_elems), *this;
  }

private:
  T *at;
  unsigned aligned_elems;
};

template <class T, unsigned N, TW_BANK> struct vector_ref : unaligned_vector_ref<T, N> {
  vector_ref(T *at) : unaligned_vector_ref<T, N>(at, N) {}
  using unaligned_vector_ref<T, N>::operator=;
};

// Moves a pointer by a number, or by the next step through two or three dimensions.
template <class T, class Step> T *add_byte(T *pointer, Step &step) {
  if constexpr (SameAs<Step, dims_3d_t>)
    return add_3d_byte(pointer, step);
  else if constexpr (SameAs<Step, dims_2d_t>)
    return add_2d_byte(pointer, step);
  else
    return byte_incr(pointer, step);
}
template <class T, class Step> T *add(T *pointer, Step &step) {
  if constexpr (SameAs<Step, dims_3d_t>)
    return add_3d_ptr(pointer, step);
  else if constexpr (SameAs<Step, dims_2d_t>)
    return add_2d_ptr(pointer, step);
  else
    return pointer + step;
}

} // namespace aie

TW_END_INLINE
