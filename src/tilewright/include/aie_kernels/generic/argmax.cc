// Finds the first greatest element. A record is two words: the element, with a bfloat16 as a float,
// and its index plus `first_index`. A NaN counts as minus infinity.
#include "../common.h"

namespace library {

using words = aie::vector<int32, 16>;
constexpr int32 infinity_bits = 0x7F800000;

inline int32 word_at(const int32 *in) { return *in; }
inline int32 word_at(const bfloat16 *in) {
  int32 bits = uint32(__builtin_bit_cast(uint16, *in)) << 16;
  return (bits & INT32_MAX) > infinity_bits ? infinity_bits | INT32_MIN : bits;
}

// A key is an integer that is ordered as its element is.
template <class T> int32 key_of(int32 word) {
  return std::is_same_v<T, bfloat16> && word < 0 ? -(word & INT32_MAX) : word;
}
inline __aie_inline words keys_at(const int32 *in) { return aie::load_v<16>(in); }
inline __aie_inline words keys_at(const bfloat16 *in) {
  words bits = aie::accum<accfloat, 16>(aie::load_v<16>(in)).to_vector<float>().cast_to<int32>();
  words size = aie::bit_and(int32(INT32_MAX), bits);
  words keys = aie::select(size, aie::neg(size), aie::lt(bits, 0));
  return aie::select(keys, -infinity_bits, aie::gt(size, infinity_bits));
}

// The first `whole` elements are taken as vectors.
template <class T>
__aie_inline void argmax(const T *in, int32 *record, int count, int first_index, int whole) {
  traced timer;
  int32 best = INT32_MIN, place = 0;
  if (whole) {
    alignas(64) static constexpr int32 lanes[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
    words most = aie::broadcast<int32, 16>(INT32_MIN), at = aie::load_v<16>(lanes), places = at;
    for (int i = 0; i < whole; i += 16, at = aie::add(at, 16)) {
      words keys = keys_at(in + i);
      places = aie::select(places, at, aie::gt(keys, most));
      most = aie::max(most, keys);
    }
    best = aie::reduce_max(most);
    place = aie::reduce_min(aie::select(places, int32(INT32_MAX), aie::lt(most, best)));
  }
  for (int i = whole; i < count; i++)
    if (int32 key = key_of<T>(word_at(in + i)); key > best) best = key, place = i;
  record[0] = word_at(in + place), record[1] = place + first_index;
}

template <class T> __aie_inline void better_record(const int32 *a, const int32 *b, int32 *out) {
  traced timer;
  int32 first = key_of<T>(a[0]), second = key_of<T>(b[0]);
  const int32 *chosen = second > first || (second == first && b[1] < a[1]) ? b : a;
  out[0] = chosen[0], out[1] = chosen[1];
}

} // namespace library

#define ARGMAX(suffix, T)                                                                          \
  extern "C" void argmax_vector##suffix(T *in, int32 *record, int32 count, int32 first_index) {    \
    library::argmax(in, record, count, first_index, count & -16);                                  \
  }                                                                                                \
  extern "C" void argmax_scalar##suffix(T *in, int32 *record, int32 count, int32 first_index) {    \
    library::argmax(in, record, count, first_index, 0);                                            \
  }                                                                                                \
  extern "C" void argmax_combine##suffix(int32 *a, int32 *b, int32 *out) {                         \
    library::better_record<T>(a, b, out);                                                          \
  }

ARGMAX(, int32)
ARGMAX(_bfloat16, bfloat16)
