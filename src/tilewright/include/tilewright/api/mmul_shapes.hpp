// The shapes that aie::mmul has on each core, for each pair of factors. A list is also the text of
// the error for a shape that it lacks. `*` marks a shape that sums in 64 bits whatever the tag.
#pragma once

namespace aie::detail {

enum class second_factor { dense, sparse };

// Signs make no difference, so integers go by their signed type.
template <class A, class B, second_factor = second_factor::dense>
constexpr std::string_view mmul_shapes;

#define TW_SHAPES(A, B, listed)                                                                    \
  template <> inline constexpr std::string_view mmul_shapes<A, B> = listed;
#define TW_SPARSE_SHAPES(A, B, listed)                                                             \
  template <> inline constexpr std::string_view mmul_shapes<A, B, second_factor::sparse> = listed;

#if __AIE_ARCH__ == 20
TW_SHAPES(int8, int4, "4x16x8 8x16x8 4x32x8")
TW_SHAPES(int8, int8, "4x8x8 2x8x8 8x8x8 1x16x8 2x16x8 4x16x8 4x8x4 8x8x4 4x16x4")
TW_SHAPES(int16, int8, "4x4x8 4x4x4 8x4x4 8x4x8 2x8x8* 4x8x4*")
TW_SHAPES(int8, int16, "4x4x4* 4x4x8*")
TW_SHAPES(int16, int16, "4x4x4* 2x4x8* 4x4x8* 4x2x8 8x2x8 8x1x8")
TW_SHAPES(int32, int16, "4x2x4* 2x4x8* 4x4x4* 4x4x8* 4x1x8*")
TW_SHAPES(int16, int32, "2x4x8* 4x4x4*")
TW_SHAPES(int32, int32, "4x2x4* 4x4x4* 8x2x4* 4x1x8*")
TW_SHAPES(bfloat16, bfloat16, "4x8x4 8x8x4 4x8x8 8x8x8 8x1x8")
TW_SHAPES(cint16, int16, "2x4x8* 4x4x4*")
TW_SHAPES(cint16, int32, "2x4x8* 4x4x4*")
TW_SHAPES(cint16, cint16, "1x4x8* 2x4x8*")
TW_SHAPES(cint32, int16, "4x2x4* 4x4x4*")
TW_SHAPES(cint32, int32, "4x2x4*")
TW_SHAPES(cint32, cint16, "1x2x4* 1x2x8* 2x2x8* 1x4x8* 2x4x8*")
TW_SHAPES(cbfloat16, bfloat16, "2x8x4")
TW_SHAPES(bfloat16, cbfloat16, "2x8x2")
TW_SHAPES(cbfloat16, cbfloat16, "2x8x2")
TW_SPARSE_SHAPES(int8, int4, "4x32x8")
TW_SPARSE_SHAPES(int8, int8, "4x16x8 8x16x8 4x16x16")
TW_SPARSE_SHAPES(int16, int8, "2x16x8* 4x16x8*")
TW_SPARSE_SHAPES(int16, int16, "2x8x8* 4x8x8* 2x8x16*")
TW_SPARSE_SHAPES(bfloat16, bfloat16, "4x16x4 4x16x8")
#else
TW_SHAPES(int8, int4, "4x16x16")
TW_SHAPES(int8, int8, "8x8x8 4x8x8 2x8x8")
TW_SHAPES(int16, int8, "8x4x8 4x4x8 4x8x8*")
TW_SHAPES(int8, int16, "8x2x8 4x4x8*")
TW_SHAPES(int16, int16, "4x4x8* 2x4x8* 8x2x8 4x2x8 8x1x8")
TW_SHAPES(int32, int16, "4x2x8* 2x4x8* 4x4x8* 4x1x8*")
TW_SHAPES(int16, int32, "4x4x8*")
TW_SHAPES(int32, int32, "4x2x8* 4x4x4* 4x4x8* 8x2x8* 4x1x8*")
TW_SHAPES(bfloat16, bfloat16, "4x8x8 8x8x8 4x8x4 8x8x4 8x1x8")
TW_SHAPES(bfloat16, bfp16ebs8, "8x8x8")
TW_SHAPES(bfp16ebs8, bfp16ebs8, "8x8x8 8x8x16")
TW_SHAPES(cint16, int16, "4x4x8* 2x4x8*")
TW_SHAPES(cint16, cint16, "1x4x8* 2x2x16*")
TW_SHAPES(cint32, cint16, "1x2x4* 1x2x8* 1x2x16*")
TW_SPARSE_SHAPES(int8, int8, "4x16x8 8x16x8")
TW_SPARSE_SHAPES(int16, int8, "2x16x8* 4x16x8*")
TW_SPARSE_SHAPES(int16, int16, "2x8x8* 4x8x8*")
#endif
TW_SHAPES(float, float, "4x8x4 4x1x4 4x1x8")
TW_SHAPES(cint32, cint32, "1x2x8*")

template <class T, bool = is_integral_v<T>> struct without_sign : std::type_identity<T> {};
template <class T> struct without_sign<T, true> : std::type_identity<signed_t<T>> {};

// Text that the compiler can put in an error.
struct message {
  char text[400] = {};
  size_t length = 0;

  constexpr const char *data() const { return text; }
  constexpr size_t size() const { return length; }
  constexpr message operator+(std::string_view more) const {
    message longer = *this;
    for (char letter : more)
      if (letter != '*') longer.text[longer.length++] = letter;
    return longer;
  }
  constexpr message operator+(unsigned number) const {
    char digit = '0' + number % 10;
    return (number < 10 ? *this : *this + number / 10) + std::string_view(&digit, 1);
  }
};

template <unsigned M, unsigned K, unsigned N, class A, class B, second_factor Kind>
struct mmul_shape {
  static constexpr std::string_view listed =
      mmul_shapes<typename without_sign<A>::type, typename without_sign<B>::type, Kind>;
  static constexpr message name = message() + M + "x" + K + "x" + N;

  static constexpr std::string_view entry = [] {
    for (std::string_view rest = listed; !rest.empty();) {
      std::string_view word = rest.substr(0, rest.find(' '));
      if (word.substr(0, word.find('*')) == std::string_view(name.text, name.length)) return word;
      rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    }
    return std::string_view();
  }();
  static constexpr bool exists = !entry.empty(), is_wide = entry.ends_with('*');

  static constexpr message refusal() {
    message start =
        message() + "not-portable: " TW_CORE " has no mmul of " + name.text + " for these factors";
    return listed.empty() ? start + ", nor of any other shape" : start + "; it has " + listed;
  }
};

} // namespace aie::detail
