// The AIE API's description of the core, and its concepts and traits of types.
#pragma once

#if __AIE_ARCH__ == 20
#define TW_CORE "npu1's core"
#else
#define TW_CORE "npu2's core"
#endif
// What AMD's headers would not compile. The compiler's driver knows these messages by their start.
// A function that can get here is `auto` or `constexpr`: clang instantiates others later, and has
// by then forgotten the user's line.
#define TW_REQUIRE(condition, message) static_assert(condition, "not-portable: " message)

#define TW_UNWRAP(...) __VA_ARGS__

using cbfloat16 = tilewright::complex<bfloat16>;
TW_COMPLEX_VECTORS(cbfloat16, unsigned _BitInt(32), 4)
TW_TAG(caccfloat, 32, float, 2)
TW_TAG(exact_acc32, 32, int32, 1)
TW_TAG(exact_acc64, 64, int64_t, 1)
struct accauto;

// Other cores have these. They can be named here, and nothing can be made of them.
struct acc72;
struct acc80;
struct cacc72;
struct cacc80;
struct float16 {};
struct float8 {};
struct bfloat8 {};
struct mx4 {};
struct mx6 {};
struct mx9 {};
#if __AIE_ARCH__ == 20
struct bfp16ebs8 {};
struct bfp16ebs16 {};
#endif

namespace aie {

struct arch {
  enum ArchVersion : unsigned { AIE = 10, AIE_ML = 20, XDNA2 = 21, AIE_MLv2 = 22 };
  enum ArchGeneration : unsigned { Gen1 = 1, Gen2 = 2 };
  static constexpr ArchVersion version = ArchVersion(__AIE_ARCH__);
  static constexpr ArchGeneration generation = Gen2;

  static constexpr bool is(auto... choices) {
    return ((unsigned(choices) == version || unsigned(choices) == generation) || ...);
  }
};

enum class Operation { None, Acc_Add, Acc_Sub, Abs, Conj, Transpose, Max, Min, Sign, Zero, Neg };
enum class AccumClass { Int, CInt, FP, CFP };

namespace detail {

using namespace ::tilewright;
using aie::AccumClass;

template <class T> constexpr bool is_nibble = one_of<T, int4, uint4>;
template <class T> constexpr bool is_complex_v = one_of<T, cint16, cint32, cfloat, cbfloat16>;
template <class T>
constexpr bool is_floating_point_v = one_of<T, float, bfloat16, cfloat, cbfloat16>;
template <class T>
constexpr bool is_integral_v = one_of<T, int4, uint4, int8, uint8, int16, uint16, int32, uint32>;
template <class T> constexpr bool is_unsigned_v = one_of<T, uint4, uint8, uint16, uint32>;
template <class T> constexpr bool is_signed_v = !is_unsigned_v<T>;
template <class T>
constexpr bool is_valid_element_type_v =
    is_integral_v<T> || is_floating_point_v<T> || is_complex_v<T>;
template <class T> constexpr bool is_valid_block_type_v = one_of<T, bfp16ebs8, bfp16ebs16>;
template <class T>
constexpr unsigned type_bits_v = is_nibble<std::remove_cv_t<T>> ? 4 : 8 * sizeof(T);

template <class T> struct remove_complex : std::type_identity<T> {};
template <class Part> struct remove_complex<complex<Part>> : std::type_identity<Part> {};
template <class T> using remove_complex_t = typename remove_complex<T>::type;
template <class T> using unsigned_t = integer_t<type_bits_v<T>, false>;
template <class T> using signed_t = integer_t<type_bits_v<T>, true>;

// The lane in which builtins take a real element, or a part of a complex one.
template <class T, class Part = remove_complex_t<T>>
using lane_for = std::conditional_t<
    is_nibble<T>, uint8,
    std::conditional_t<one_of<Part, bfloat16>, uint16,
                       std::conditional_t<one_of<Part, float>, float, signed_t<Part>>>>;

template <class T> constexpr unsigned native_vector_length_v = 512 / type_bits_v<T>;
template <class Tag>
  requires requires { typename Tag::lane; }
constexpr unsigned native_vector_length_v<Tag> = 64 / sizeof(typename Tag::lane) / Tag::parts;

template <class A, class B, class X = remove_complex_t<A>, class Y = remove_complex_t<B>>
constexpr auto default_tag() {
  constexpr bool is_complex = is_complex_v<A> || is_complex_v<B>;
  if constexpr (!is_integral_v<X> || !is_integral_v<Y>)
    return std::conditional_t<is_complex, caccfloat, accfloat>();
  else if constexpr (sizeof(X) + sizeof(Y) == 8)
    return std::conditional_t<is_complex, cacc64, acc64>();
  else if constexpr (is_complex)
    return cacc48();
  else
    return std::conditional_t<sizeof(X) == 4 || sizeof(Y) == 4, acc48, acc32>();
}
template <class A, class B = A> using default_accum_tag_t = decltype(default_tag<A, B>());
template <class Tag, class A, class B = A>
using accum_tag_or_default_t =
    std::conditional_t<one_of<Tag, accauto>, default_accum_tag_t<A, B>, Tag>;
template <class A, class B> using accum_tag_for_mul_types = default_accum_tag_t<A, B>;
template <class T> using accum_tag_for_type = default_accum_tag_t<T, T>;

} // namespace detail

using detail::native_vector_length_v;
inline constexpr unsigned vector_decl_align = AIE_VECTOR_LDST_ALIGN;
template <class T, unsigned Elems>
inline constexpr unsigned vector_ldst_align_v = TW_ALIGNMENT(Elems * detail::type_bits_v<T> / 8);
template <class T, unsigned Elems>
inline constexpr unsigned vector_ldst_align_elems_v =
    8 * vector_ldst_align_v<T, Elems> / detail::type_bits_v<T>;
inline constexpr int min_shift = -4, max_shift = 59;
inline constexpr size_t dynamic_extent = size_t(-1);

template <class T, unsigned Elems = native_vector_length_v<T>> class vector;
template <class Tag, unsigned Elems = native_vector_length_v<Tag>> class accum;
template <unsigned Elems> class mask;
template <class T, unsigned Elems> class block_vector;
template <class T, unsigned Elems> class sparse_vector;
template <class T, unsigned Elems> class vector_elem_ref;
template <class T, unsigned Elems> using vector_elem_const_ref = const vector_elem_ref<T, Elems>;
template <class Parent, Operation Op> struct unary_op;
template <class Parent1, class Parent2, Operation Op> struct binary_op;

namespace detail {

template <class T, template <class, unsigned> class Kind> constexpr bool is_a = false;
template <class T, unsigned N, template <class, unsigned> class Kind>
constexpr bool is_a<Kind<T, N>, Kind> = true;
template <class T> constexpr bool is_mask_v = false;
template <unsigned N> constexpr bool is_mask_v<mask<N>> = true;

template <class T> constexpr bool is_op_v = false;
template <class P, Operation Op> constexpr bool is_op_v<unary_op<P, Op>> = true;
template <class P, class Q, Operation Op> constexpr bool is_op_v<binary_op<P, Q, Op>> = true;

// What an operand stands for, without the modifiers and references around it.
template <class T> struct bare : std::type_identity<T> {};
template <class P, Operation Op> struct bare<unary_op<P, Op>> : bare<P> {};
template <class P, class Q, Operation Op> struct bare<binary_op<P, Q, Op>> : bare<P> {};
template <class T, unsigned N> struct bare<vector_elem_ref<T, N>> : std::type_identity<T> {};
template <class T> using bare_t = typename bare<std::remove_cvref_t<T>>::type;

template <class T> struct element : std::type_identity<T> {};
template <class T>
  requires requires { typename T::value_type; }
struct element<T> : std::type_identity<typename T::value_type> {};
template <class T> using element_t = typename element<bare_t<T>>::type;

// Anything that C++ would take for a number. Functions accept it, to say why it does not fit.
template <class T>
concept Number = !is_op_v<T> && (is_valid_element_type_v<bare_t<T>> || std::is_arithmetic_v<T> ||
                                 std::is_enum_v<T>);

} // namespace detail

template <class T> using operand_base_type_t = detail::bare_t<T>;

template <class T, class U>
concept SameAs = std::is_same_v<T, U>;
template <class T, class... Choices>
concept AnyOf = detail::one_of<T, Choices...>;
template <class From, class To>
concept ConvertibleTo = std::is_convertible_v<From, To>;

template <class T>
concept ElemBaseType = detail::is_valid_element_type_v<T>;
template <class T>
concept BlockType = detail::is_valid_block_type_v<T>;
template <class T>
concept ElemBaseOrBlockType = ElemBaseType<T> || BlockType<T>;
template <class T>
concept DecoratedElemBaseType = ElemBaseType<std::remove_const_t<T>>;
template <class T>
concept DecoratedElemBaseOrBlockType = ElemBaseOrBlockType<std::remove_const_t<T>>;
template <class T>
concept AccumElemBaseType = SameAs<T, accauto> || requires { typename T::lane; };
template <class T>
concept ElemOrOp = ElemBaseType<detail::bare_t<T>>;
template <class T>
concept Elem = ElemOrOp<T> && !detail::is_op_v<T>;
template <class T>
concept ComplexElem = Elem<T> && detail::is_complex_v<detail::bare_t<T>>;
template <class T>
concept RealElem = Elem<T> && !ComplexElem<T>;
template <class T>
concept Mask = detail::is_mask_v<std::remove_cvref_t<T>>;

#define TW_CONCEPTS(Name, kind)                                                                    \
  template <class T>                                                                               \
  concept Name = detail::is_a<std::remove_cvref_t<T>, kind>;                                       \
  template <class T>                                                                               \
  concept Name##OrOp = Name<detail::bare_t<T>>;                                                    \
  template <class T> constexpr bool is_##kind##_v = Name<T>;
TW_CONCEPTS(Vector, vector)
TW_CONCEPTS(Accum, accum)
TW_CONCEPTS(BlockVector, block_vector)
TW_CONCEPTS(SparseVector, sparse_vector)

template <class T>
concept BlockVectorOp = BlockVectorOrOp<T> && !BlockVector<T>;
template <class T>
concept RegularOrBlockVector = Vector<T> || BlockVector<T>;
template <class T>
concept RegularOrBlockVectorOrOp = VectorOrOp<T> || BlockVectorOrOp<T>;
template <class T>
concept ComplexVector = Vector<T> && detail::is_complex_v<detail::element_t<T>>;
template <class T>
concept RealVector = Vector<T> && !ComplexVector<T>;
template <class T>
concept ComplexFloatVector = ComplexVector<T> && detail::is_floating_point_v<detail::element_t<T>>;
template <class T>
concept ComplexIntegralVector = ComplexVector<T> && !ComplexFloatVector<T>;
template <class T>
concept ArithmeticType = Elem<T> || Vector<T> || Accum<T>;
template <class To, class From>
concept PackableFrom = !detail::is_floating_point_v<To> && !detail::is_floating_point_v<From> &&
                       detail::type_bits_v<To> < detail::type_bits_v<From>;
template <class To, class From>
concept UnpackableFrom = PackableFrom<From, To>;

namespace detail {

template <class L>
constexpr bool is_native_accumulator = one_of<lane_of<L>, tw_acc32, long long, double>;
template <class T>
concept NativeAccumType = Lanes<T> && is_native_accumulator<T>;
template <class T>
concept NativeVectorType = Lanes<T> && !is_native_accumulator<T>;

template <class T> constexpr bool is_vector_v = Vector<T>;
template <class T> constexpr bool is_accum_v = Accum<T>;

// Pairs of elements that the multiplier takes.
template <class A, class B, class X = remove_complex_t<A>, class Y = remove_complex_t<B>>
constexpr bool multipliable =
    is_integral_v<X> && is_integral_v<Y>
        ? type_bits_v<X> <= 2 * type_bits_v<Y> && type_bits_v<Y> <= 2 * type_bits_v<X> &&
              (is_complex_v<A> || is_complex_v<B> ? sizeof(X) > 1 && sizeof(Y) > 1 : true)
        : one_of<X, float, bfloat16> && std::is_same_v<X, Y>;

} // namespace detail

using detail::NativeAccumType;
using detail::NativeVectorType;
template <class T> constexpr bool is_op_v = detail::is_op_v<T>;
template <class A, class B>
constexpr bool is_valid_mul_op_v = detail::multipliable<detail::bare_t<A>, detail::bare_t<B>>;
template <class A, class B>
constexpr bool is_valid_elem_op_v = std::is_same_v<detail::bare_t<A>, detail::bare_t<B>>;

} // namespace aie

template <> class std::numeric_limits<bfloat16> : public std::numeric_limits<float> {
  static constexpr bfloat16 of(uint16 bits) { return __builtin_bit_cast(bfloat16, bits); }

public:
  static constexpr int digits = 8, digits10 = 2, max_digits10 = 4;
  static constexpr bfloat16 min() { return of(0x0080); }
  static constexpr bfloat16 max() { return of(0x7F7F); }
  static constexpr bfloat16 lowest() { return of(0xFF7F); }
  static constexpr bfloat16 epsilon() { return of(0x3C00); }
  static constexpr bfloat16 infinity() { return of(0x7F80); }
  static constexpr bfloat16 quiet_NaN() { return of(0x7FC0); }
};
