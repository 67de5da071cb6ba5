// Peano's intrinsics for the rest of the core: modes, locks, streams, the cascade and addresses.
#pragma once

TW_BEGIN_INLINE

using crsat_t = unsigned;
using crrnd_t = unsigned;

inline void set_satmode(unsigned mode) { tw_set_saturation(mode); }
inline void set_sat() { set_satmode(1); }
inline void set_symsat() { set_satmode(3); }
inline void clr_sat() { set_satmode(0); }
inline void clr_symsat() { set_satmode(0); }
inline unsigned get_satmode() { return tw_saturation; }
inline unsigned get_sat() { return tw_saturation; }
inline void set_rnd(unsigned mode) { tw_set_rounding(mode); }
inline void clr_rnd() { set_rnd(rnd_floor); }
inline unsigned get_rnd() { return tw_rounding; }

inline void acquire_equal(unsigned lock, unsigned value, bool when = true) {
  if (when)
    tw_acquire_equal(lock, value);
}
inline void acquire_greater_equal(unsigned lock, unsigned value, bool when = true) {
  if (when)
    tw_acquire(lock, value);
}
inline void release(unsigned lock, int value, bool when = true) {
  if (when)
    tw_release(lock, value);
}
// The pointer only tells a scheduler what the lock guards.
template <class T> void acquire_equal(T *, unsigned lock, unsigned value, bool when = true) {
  acquire_equal(lock, value, when);
}
template <class T>
void acquire_greater_equal(T *, unsigned lock, unsigned value, bool when = true) {
  acquire_greater_equal(lock, value, when);
}
template <class T> void release(T *, unsigned lock, int value, bool when = true) {
  release(lock, value, when);
}

inline unsigned get_coreid() { return tw_core_id(); }
inline uint64_t get_cycles() { return tw_cycles(); }

// The tile's registers appear to the core from this address on.
inline uint32 read_tm(uint32 offset, uint32 base = 0x80000) {
  return tw_read_register(base + offset - 0x80000);
}
inline void write_tm(uint32 value, uint32 offset, uint32 base = 0x80000) {
  tw_write_register(base + offset - 0x80000, value);
}

namespace aie::detail {

template <class T> T from_stream(bool &last) {
  lanes<uint32, sizeof(T) / 4> words;
  for (unsigned i = 0; i < sizeof(T) / 4; i++) {
    uint64_t word = tw_stream_get();
    words[i] = uint32(word);
    last = word >> 32 & 1;
  }
  return __builtin_bit_cast(T, words);
}

template <class T> T from_cascade(bool enabled) {
  static_assert(sizeof(T) % 64 == 0, "the cascade carries 512 bits at a time");
  T tw_value = T();
  for (unsigned offset = 0; enabled && offset < sizeof(T); offset += 64)
    tw_cascade_get((char *)&tw_value + offset);
  return tw_value;
}

} // namespace aie::detail

// Peano converts a float to an integer here, and back in get_ss_float.
template <class T> void put_ms(const T &value, int last = 0) {
  if constexpr (aie::Elem<T>) {
    tw_stream_put(int32(value), last != 0);
  } else {
    auto words = aie::detail::reinterpret<uint32>(aie::detail::lift(value).data);
    for (unsigned i = 0; i < sizeof(T) / 4; i++)
      tw_stream_put(words[i], last && i + 1 == sizeof(T) / 4);
  }
}

#define TW_STREAM_READER(name, type)                                                               \
  template <class T = type> T name(bool &last) { return aie::detail::from_stream<T>(last); }       \
  template <class T = type> T name() {                                                             \
    bool last;                                                                                     \
    return aie::detail::from_stream<T>(last);                                                      \
  }
#define TW_VECTOR_STREAM_READER(type) TW_STREAM_READER(get_ss_##type, type)
TW_STREAM_READER(get_ss, int)
TW_STREAM_READER(get_ss_int, int)
TW_STREAM_READER(get_ss_uint, unsigned)
TW_EACH_VECTOR(TW_VECTOR_STREAM_READER)
template <class... Last> float get_ss_float(Last &...last) { return get_ss(last...); }

template <TW_REGISTER T> void put_mcd(const T &value, int enabled = 1) {
  static_assert(sizeof(T) % 64 == 0, "the cascade carries 512 bits at a time");
  T tw_value = value;
  for (unsigned offset = 0; enabled && offset < sizeof(T); offset += 64)
    tw_cascade_put((const char *)&tw_value + offset);
}

#define TW_CASCADE_READER(type)                                                                    \
  template <class T = type> T get_scd_##type(int enabled = 1) {                                    \
    return aie::detail::from_cascade<T>(enabled);                                                  \
  }
TW_EACH_VECTOR(TW_CASCADE_READER)
TW_EACH_ACCUMULATOR(TW_CASCADE_READER)

namespace aie::detail {

// Eight lookups in a table that repeats each 128 bits, so that an offset is twice an entry's own.
// Each entry lands at the start of a 64-bit lane.
template <class Entry, class V, class Offsets>
native<V> look_up_eight(const void *table, const Offsets &offsets, int first) {
  lut<4, Entry> entries(0, table);
  auto where = lift(offsets).values();
  lanes<uint64_t, 8> found;
  occupy<unit::alu, 2>();
  for (unsigned i = 0; i < 8; i++)
    found[i] = entries.template at<Entry>(int(where[first + i]) >> 1 & -int(sizeof(Entry)));
  return (native<V>)found;
}

} // namespace aie::detail

#define TW_TABLE_LOADS(suffix, Entry)                                                              \
  template <class Offsets, class V>                                                                \
  void load_lut_##suffix(const void *table, const void *, const Offsets &offsets, V &low) {        \
    low = aie::detail::look_up_eight<Entry, V>(table, offsets, 0);                                 \
  }                                                                                                \
  template <class Offsets, class V>                                                                \
  void load_lut_2x_##suffix(const void *table, const void *, const Offsets &offsets, V &low,       \
                            V &high) {                                                             \
    low = aie::detail::look_up_eight<Entry, V>(table, offsets, 0);                                 \
    high = aie::detail::look_up_eight<Entry, V>(table, offsets, 8);                                \
  }
TW_TABLE_LOADS(int8, uint16)
TW_TABLE_LOADS(int16, uint32)
TW_TABLE_LOADS(int32, uint64_t)
TW_TABLE_LOADS(float, uint64_t)

template <class T> T *byte_incr(T *pointer, int bytes) { return (T *)((char *)pointer + bytes); }

// Steps by `inner` until `count` reaches `size`, then once by `outer`.
template <class T> T *add_2d_byte(T *pointer, int outer, int size, addr_t &count, int inner) {
  bool wraps = count >= size;
  count = wraps ? 0 : count + 1;
  return byte_incr(pointer, wraps ? outer : inner);
}
template <class T>
T *add_3d_byte(T *pointer, int outer, int size1, addr_t &count1, int step1, int size2,
               addr_t &count2, int step2) {
  if (count1 < size1)
    return count1++, byte_incr(pointer, step1);
  count1 = 0;
  return add_2d_byte(pointer, outer, size2, count2, step2);
}
template <class T> T *add_2d_ptr(T *pointer, int outer, int size, addr_t &count, int inner) {
  return add_2d_byte(pointer, outer * sizeof(T), size, count, inner * sizeof(T));
}
template <class T>
T *add_3d_ptr(T *pointer, int outer, int size1, addr_t &count1, int step1, int size2,
              addr_t &count2, int step2) {
  return add_3d_byte(pointer, outer * sizeof(T), size1, count1, step1 * sizeof(T), size2, count2,
                     step2 * sizeof(T));
}

inline int float2fix(float value, int shift = 0) { return aie::to_fixed<int32>(value, shift); }
inline float fix2float(int value, int shift = 0) { return aie::to_float(value, shift); }
inline unsigned population_count(unsigned value) { return __builtin_popcount(value); }
inline unsigned clb(unsigned value) { return __builtin_clzg(value, 32); }

TW_END_INLINE
