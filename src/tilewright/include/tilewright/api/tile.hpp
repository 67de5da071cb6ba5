// The core's modes, and the tile that it is on.
#pragma once

TW_BEGIN_INLINE

namespace aie {

enum class saturation_mode : unsigned { none = 0, truncate = 1, saturate = 1, symmetric = 3 };

enum class rounding_mode : unsigned {
  floor = rnd_floor,
  ceil = rnd_ceil,
  symmetric_floor = rnd_sym_floor,
  symmetric_ceil = rnd_sym_ceil,
  negative_inf = rnd_neg_inf,
  positive_inf = rnd_pos_inf,
  symmetric_zero = rnd_sym_zero,
  symmetric_inf = rnd_sym_inf,
  conv_even = rnd_conv_even,
  conv_odd = rnd_conv_odd
};

inline void set_saturation(saturation_mode mode) { tw_set_saturation(unsigned(mode)); }
inline void set_rounding(rounding_mode mode) { tw_set_rounding(unsigned(mode)); }
inline saturation_mode get_saturation() { return saturation_mode(tw_saturation); }
inline rounding_mode get_rounding() { return rounding_mode(tw_rounding); }

inline saturation_mode swap_saturation(saturation_mode mode) {
  saturation_mode old = get_saturation();
  set_saturation(mode);
  return old;
}

inline rounding_mode swap_rounding(rounding_mode mode) {
  rounding_mode old = get_rounding();
  set_rounding(mode);
  return old;
}

struct tile_id {
  uint16_t row, col;
};

struct tile {
  static tile current() { return {}; }
  tile_id global_id() const { return {uint16_t(tw_core_id()), uint16_t(tw_core_id() >> 16)}; }
  // Rows count from the first row of cores.
  tile_id id() const { return {uint16_t(global_id().row - 2), global_id().col}; }
  uint64_t cycles() const { return tw_cycles(); }
  void set_saturation(saturation_mode mode) { aie::set_saturation(mode); }
  void set_rounding(rounding_mode mode) { aie::set_rounding(mode); }
  saturation_mode get_saturation() const { return aie::get_saturation(); }
  rounding_mode get_rounding() const { return aie::get_rounding(); }
};

// Sets a mode until the end of a scope.
template <AnyOf<rounding_mode, saturation_mode> Mode> class scoped_mode {
public:
  explicit scoped_mode(Mode mode) : before(swap(mode)) {}
  scoped_mode(const scoped_mode &) = delete;
  ~scoped_mode() { swap(before); }

private:
  static rounding_mode swap(rounding_mode mode) { return swap_rounding(mode); }
  static saturation_mode swap(saturation_mode mode) { return swap_saturation(mode); }

  Mode before;
};

} // namespace aie

TW_END_INLINE
