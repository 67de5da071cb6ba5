// The AIE API's helpers for loops and for printing.
#pragma once
#include <aie_api/aie.hpp>

namespace aie {

using detail::utils::circular_index, detail::utils::loop_options, detail::utils::LoopOptions,
    detail::utils::front_idx, detail::utils::loop_idx, detail::utils::back_idx;
using detail::utils::peeled_loop, detail::utils::peeled_pipelined_loop,
    detail::utils::pipelined_loop, detail::utils::pipelined_loops;
using detail::utils::unroll_for, detail::utils::unroll_for_2d, detail::utils::unroll_times,
    detail::utils::unroll_times_2d;

namespace utils {
using detail::utils::AIE_RegFile, detail::utils::locate_in_register;
}

namespace detail {

template <class T> void print_number(T value, int scale = 0) {
  if constexpr (is_complex_v<T>)
    printf(is_floating_point_v<T> || scale ? "(%f %f) " : "(%.0f %.0f) ",
           __builtin_ldexp(value.real, scale), __builtin_ldexp(value.imag, scale));
  else if (is_floating_point_v<T> || scale)
    printf("%f ", scale ? __builtin_ldexp(value, scale) : double(value));
  else
    printf(is_signed_v<T> ? "%d " : "%u ", int(value));
}

// An integer of an accumulator is shown in as many hexadecimal digits as its tag names.
template <class V> void print_element(const V &v, unsigned index) {
  if constexpr (Mask<V>)
    printf("%d ", v.test(index));
  else if constexpr (Vector<V>)
    print_number(v.get(index));
  else if constexpr (BlockVector<V>)
    print_number(v.values()[index]);
  else if constexpr (V::is_floating_point())
    print_number(v.to_vector().get(index));
  else {
    for (unsigned part = 0; part <= V::is_complex(); part++) {
      printf(V::is_real() ? "0x" : part ? ", 0x" : "(0x");
      for (unsigned byte = V::accum_min_bits() / 8; byte--;)
        printf("%02x", uint8(v.lanes()[index * (1 + V::is_complex()) + part] >> 8 * byte));
    }
    printf(V::is_real() ? " " : ") ");
  }
}

} // namespace detail

template <class V> void print(const V &v, bool new_line = false, const char *prefix = nullptr) {
  printf("%s", prefix ? prefix : "");
  for (unsigned i = 0; i < V::size(); i++) detail::print_element(v, i);
  printf(new_line ? "\n" : "");
}

template <Vector V>
void print_fixed(const V &v, int scale, bool new_line = false, const char *prefix = nullptr) {
  printf("%s", prefix ? prefix : "");
  for (unsigned i = 0; i < V::size(); i++) detail::print_number(v.get(i), scale);
  printf(new_line ? "\n" : "");
}

template <class V> void print_matrix(const V &v, unsigned columns, const char *prefix = nullptr) {
  prefix = prefix ? prefix : "";
  for (unsigned i = 0; i < V::size(); i++) {
    if (i % columns == 0) printf("%*s", int(strlen(prefix)), i ? "" : prefix);
    detail::print_element(v, i);
    printf((i + 1) % columns ? "" : "\n");
  }
}

} // namespace aie
