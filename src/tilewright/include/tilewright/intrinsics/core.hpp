// Peano's intrinsics for the rest of the core: modes, locks, streams, the cascade and scalars.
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
  if (when) tw_acquire_equal(lock, value);
}
inline void acquire_greater_equal(unsigned lock, unsigned value, bool when = true) {
  if (when) tw_acquire(lock, value);
}
inline void release(unsigned lock, int value, bool when = true) {
  if (when) tw_release(lock, value);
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

inline int get_coreid() { return tw_core_id(); }
inline uint64_t get_cycles() { return tw_cycles(); }

// The tile's registers appear to the core from this address on.
inline uint32 read_tm(uint32 offset, uint32 base = 0x80000) {
  return tw_read_register(base + offset - 0x80000);
}
inline void write_tm(uint32 value, uint32 offset, uint32 base = 0x80000) {
  tw_write_register(base + offset - 0x80000, value);
}

namespace tilewright {

template <class T> T from_stream(bool &last) {
  lanes<uint32, sizeof(T) / 4> words;
  for (unsigned i = 0; i < sizeof(T) / 4; i++) {
    uint64_t word = tw_stream_get();
    words[i] = uint32(word);
    last = word >> 32 & 1;
  }
  return __builtin_bit_cast(T, words);
}
template <class T> void to_stream(T value, bool last) {
  auto words = __builtin_bit_cast(lanes<uint32, sizeof(T) / 4>, value);
  for (unsigned i = 0; i < sizeof(T) / 4; i++)
    tw_stream_put(words[i], last && i + 1 == sizeof(T) / 4);
}

// The cascade carries 512 bits at a time.
template <class T> T from_cascade(bool enabled) {
  T tw_value = T();
  for (unsigned offset = 0; enabled && offset < sizeof(T); offset += 64)
    tw_cascade_get((char *)&tw_value + offset);
  return tw_value;
}
template <class T> void to_cascade(T tw_value, bool enabled) {
  for (unsigned offset = 0; enabled && offset < sizeof(T); offset += 64)
    tw_cascade_put((const char *)&tw_value + offset);
}

// What an intrinsic gives that Peano declares for AMD's headers, and has no code for.
struct not_modelled {
  template <class T> operator T() const;
};

} // namespace tilewright

// Peano converts a float to an integer here, and back in get_ss_float.
template <class T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
void put_ms(T value, int last = 0) {
  tw_stream_put(int32(value), last != 0);
}
inline int get_ss(bool &last) { return tilewright::from_stream<int>(last); }
inline int get_ss() { return int(tw_stream_get()); }
template <class... Last> int get_ss_int(Last &...last) { return get_ss(last...); }
template <class... Last> unsigned get_ss_uint(Last &...last) { return get_ss(last...); }
template <class... Last> float get_ss_float(Last &...last) { return get_ss(last...); }

inline unsigned population_count(unsigned value) { return __builtin_popcount(value); }
inline unsigned clb(unsigned value) { return __builtin_clzg(value, 32); }
inline unsigned clb(unsigned long long value) { return __builtin_clzg(value, 64); }
inline unsigned clb(int value) { return __builtin_clrsb(value) + 1; }
inline unsigned clb(long long value) { return __builtin_clrsbll(value) + 1; }

inline int32 as_int32(float value) { return __builtin_bit_cast(int32, value); }
inline uint32 as_uint32(float value) { return __builtin_bit_cast(uint32, value); }
inline float as_float(int32 bits) { return __builtin_bit_cast(float, bits); }
inline long long as_int64(double value) { return __builtin_bit_cast(long long, value); }
inline double as_double(long long bits) { return __builtin_bit_cast(double, bits); }

#if __AIE_ARCH__ == 21
#define TW_SCALAR_FUNCTION(name, family)                                                           \
  inline float name(float x) { return tilewright::builtin::family(tilewright::as<float>(), x); }
TW_SCALAR_FUNCTION(inv, inverse)
TW_SCALAR_FUNCTION(invsqrt, inverse_sqrt)
TW_SCALAR_FUNCTION(_sqrtf, sqrt)
inline int float2fix(float x, int shift = 0) {
  return tilewright::builtin::float_to_fixed(tilewright::as<int32>(), x, shift);
}
inline float fix2float(int x, int shift = 0) {
  return tilewright::builtin::fixed_to_float(tilewright::as<float>(), x, shift);
}
#else
inline int float2fix(float x, int shift = 0) {
  return tilewright::computed::float_to_fixed<int32>(x, shift);
}
inline float fix2float(int x, int shift = 0) {
  return tilewright::computed::fixed_to_float<float>(x, shift);
}
#endif

TW_END_INLINE
