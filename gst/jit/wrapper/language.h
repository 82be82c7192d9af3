// Color and the functions that a user's kernel may call. NVRTC has no standard library, so neither
// back end uses one, and all that is here is there for both.

#ifdef __CUDA_ARCH__
#define CUDAVISION_INLINE __forceinline__
#define CUDAVISION_MATHS(name) ::name##f
#else
#define CUDAVISION_INLINE inline __attribute__((always_inline))
#define CUDAVISION_MATHS(name) __builtin_##name##f
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#ifdef __clang__  // which would leave system_compiler.cpp no initializer to find
#pragma clang diagnostic error "-Wglobal-constructors"
#endif

// For `for (int dx : {-1, 1})`. NVRTC has its own.
namespace std {
template <class T>
class initializer_list {
  const T* items_ = nullptr;
  decltype(sizeof 0) size_ = 0;
  constexpr initializer_list(const T* items, decltype(size_) size) : items_(items), size_(size) {}

 public:
  initializer_list() = default;
  constexpr auto size() const { return size_; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }
};
}  // namespace std
#endif

// It has a namespace to itself, or our functions of a Color would compete with a user's own.
namespace cudavision::color {

template <class T>
concept Number = requires(T value) { 1.F * value < 1.F; };

struct Color {
  float r = 0, g = 0, b = 0, a = 0;

  Color() = default;
  template <Number R, Number G, Number B, Number A = float>
  CUDAVISION_INLINE constexpr Color(R red, G green, B blue, A alpha = 1)
      : r(red), g(green), b(blue), a(alpha) {}
  CUDAVISION_INLINE constexpr Color(const Color& rgb, float alpha)
      : r(rgb.r), g(rgb.g), b(rgb.b), a(alpha) {}
  CUDAVISION_INLINE constexpr explicit Color(float gray) : r(gray), g(gray), b(gray), a(1) {}
};

#define CUDAVISION_OPERATOR(op)                                                                  \
  CUDAVISION_INLINE constexpr Color operator op(Color p, Color q) {                              \
    return {p.r op q.r, p.g op q.g, p.b op q.b, p.a op q.a};                                     \
  }                                                                                              \
  CUDAVISION_INLINE constexpr Color operator op(Color p, float q) {                              \
    return p op Color(q, q, q, q);                                                               \
  }                                                                                              \
  CUDAVISION_INLINE constexpr Color operator op(float p, Color q) {                              \
    return Color(p, p, p, p) op q;                                                               \
  }                                                                                              \
  CUDAVISION_INLINE constexpr Color& operator op## = (Color & p, Color q) { return p = p op q; } \
  CUDAVISION_INLINE constexpr Color& operator op## = (Color & p, float q) { return p = p op q; }
CUDAVISION_OPERATOR(+)
CUDAVISION_OPERATOR(-)
CUDAVISION_OPERATOR(*)
CUDAVISION_OPERATOR(/)
CUDAVISION_INLINE constexpr Color operator-(Color p) { return p * -1; }

}  // namespace cudavision::color

namespace cudavision::language {

namespace std = language;  // so std::sqrt is our sqrt

using color::Color;
using ::std::initializer_list;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using uint = unsigned;
using size_t = decltype(sizeof 0);

template <class T>
concept Whole = requires(T value) { value % 2; };

constexpr float pi = 3.14159265358979F;

#undef M_PI
#undef NAN
#undef INFINITY
#define M_PI 3.14159265358979323846
#ifdef __CUDA_ARCH__
#define NAN __int_as_float(0x7FC00000)
#define INFINITY __int_as_float(0x7F800000)
#else
#define NAN __builtin_nanf("")
#define INFINITY __builtin_inff()
#endif

// The forms that a function of floats has for colours, channel by channel.
#define CUDAVISION_OF_ONE_COLOR(name) \
  CUDAVISION_INLINE Color name(Color p) { return {name(p.r), name(p.g), name(p.b), name(p.a)}; }
#define CUDAVISION_OF_TWO_COLORS(name)                                                  \
  CUDAVISION_INLINE Color name(Color p, Color q) {                                      \
    return {name(p.r, q.r), name(p.g, q.g), name(p.b, q.b), name(p.a, q.a)};            \
  }                                                                                     \
  CUDAVISION_INLINE Color name(Color p, float q) { return name(p, Color(q, q, q, q)); } \
  CUDAVISION_INLINE Color name(float p, Color q) { return name(Color(p, p, p, p), q); }

// A function of C's under both of its names, such as sin and sinf.
#define CUDAVISION_OF_ONE(name, result)                        \
  CUDAVISION_INLINE float name(float p) { return result; }     \
  CUDAVISION_INLINE float name##f(float p) { return name(p); } \
  CUDAVISION_OF_ONE_COLOR(name)
#define CUDAVISION_OF_TWO(name, result)                                    \
  CUDAVISION_INLINE float name(float p, float q) { return result; }        \
  CUDAVISION_INLINE float name##f(float p, float q) { return name(p, q); } \
  CUDAVISION_OF_TWO_COLORS(name)
#define CUDAVISION_AS_IN_C(name) CUDAVISION_OF_ONE(name, CUDAVISION_MATHS(name)(p))

CUDAVISION_AS_IN_C(acos)
CUDAVISION_AS_IN_C(asin)
CUDAVISION_AS_IN_C(atan)
CUDAVISION_AS_IN_C(cbrt)
CUDAVISION_AS_IN_C(ceil)
CUDAVISION_AS_IN_C(cosh)
CUDAVISION_AS_IN_C(erf)
CUDAVISION_AS_IN_C(exp2)
CUDAVISION_AS_IN_C(expm1)
CUDAVISION_AS_IN_C(fabs)
CUDAVISION_AS_IN_C(floor)
CUDAVISION_AS_IN_C(log)
CUDAVISION_AS_IN_C(log10)
CUDAVISION_AS_IN_C(log1p)
CUDAVISION_AS_IN_C(log2)
CUDAVISION_AS_IN_C(rint)
CUDAVISION_AS_IN_C(round)
CUDAVISION_AS_IN_C(sinh)
CUDAVISION_AS_IN_C(sqrt)
CUDAVISION_AS_IN_C(tanh)
CUDAVISION_AS_IN_C(trunc)
CUDAVISION_OF_ONE(rsqrt, 1 / sqrt(p))
CUDAVISION_OF_TWO(atan2, CUDAVISION_MATHS(atan2)(p, q))
CUDAVISION_OF_TWO(copysign, CUDAVISION_MATHS(copysign)(p, q))
CUDAVISION_OF_TWO(fmod, CUDAVISION_MATHS(fmod)(p, q))
CUDAVISION_OF_TWO(hypot, sqrt(p* p + q * q))

#ifdef __CUDA_ARCH__
// CUDA's own forms of these take dozens of instructions, for digits that no picture shows.
CUDAVISION_INLINE float power(float base, float exponent) {
  const float size = exp2(exponent * ::fmaxf(log2(fabs(base)), -1e38F));  // so 0 to the 0 is 1
  const float shifted = exponent + 0x1.8p23F;  // its lowest bit is the nearest whole number's
  const float sign = __uint_as_float(__float_as_uint(shifted) << 31 | __float_as_uint(1));
  const float sign_if_negative = shifted - 0x1.8p23F == exponent ? sign : NAN;
  return base < 0 ? sign_if_negative * size : size;
}
CUDAVISION_OF_ONE(exp, __expf(p))
CUDAVISION_OF_ONE(sin, ::sinpif(p * (1 / pi)))
CUDAVISION_OF_ONE(cos, ::cospif(p * (1 / pi)))
CUDAVISION_OF_ONE(tan, sin(p) / cos(p))
CUDAVISION_OF_TWO(pow, power(p, q))
CUDAVISION_OF_TWO(fmin, ::fminf(p, q))
CUDAVISION_OF_TWO(fmax, ::fmaxf(p, q))
CUDAVISION_INLINE float saturate(float p) { return __saturatef(p); }
#else
CUDAVISION_AS_IN_C(exp)
CUDAVISION_AS_IN_C(sin)
CUDAVISION_AS_IN_C(cos)
CUDAVISION_AS_IN_C(tan)
CUDAVISION_OF_TWO(pow, __builtin_powf(p, q))
// These pass over a NaN, as a GPU's do. g++ would make calls of C's, and branches of plain floats.
using Floats = float __attribute__((vector_size(16)));
CUDAVISION_INLINE Floats least(Floats p, Floats q) { return (p < q) | (q != q) ? p : q; }
CUDAVISION_INLINE Floats most(Floats p, Floats q) { return (p > q) | (q != q) ? p : q; }
CUDAVISION_OF_TWO(fmin, least(Floats{p}, Floats{q})[0])
CUDAVISION_OF_TWO(fmax, most(Floats{p}, Floats{q})[0])
// With constants for these, g++ makes branches of the clamp, which take twice as long.
float black_and_white[] = {0, 1};
CUDAVISION_INLINE float saturate(float p) {
  const auto [black, white] = black_and_white;
  const float positive = p > black ? p : black;
  return positive < white ? positive : white;
}
#endif
CUDAVISION_OF_ONE_COLOR(saturate)

// Whole numbers stay whole in these four.
template <Whole T>
CUDAVISION_INLINE T abs(T p) {
  return p < 0 ? -p : p;
}
template <Whole P, Whole Q>
CUDAVISION_INLINE auto min(P p, Q q) {
  return p < q ? p : q;
}
template <Whole P, Whole Q>
CUDAVISION_INLINE auto max(P p, Q q) {
  return p > q ? p : q;
}
template <Whole T, Whole Low, Whole High>
CUDAVISION_INLINE auto clamp(T p, Low low, High high) {
  return min(max(p, low), high);
}

CUDAVISION_INLINE float abs(float p) { return fabs(p); }
CUDAVISION_INLINE float fract(float p) { return p - floor(p); }
CUDAVISION_INLINE float min(float p, float q) { return fmin(p, q); }
CUDAVISION_INLINE float max(float p, float q) { return fmax(p, q); }
CUDAVISION_INLINE float mod(float p, float q) {
  const float rest = fmod(p, q);
  return rest * q < 0 ? rest + q : rest;
}
CUDAVISION_INLINE float sign(float p) { return (p > 0) - (p < 0); }
CUDAVISION_INLINE float step(float edge, float p) { return p < edge ? 0 : 1; }
CUDAVISION_OF_ONE_COLOR(abs)
CUDAVISION_OF_ONE_COLOR(fract)
CUDAVISION_OF_ONE_COLOR(sign)
CUDAVISION_OF_TWO_COLORS(mod)
CUDAVISION_OF_TWO_COLORS(min)
CUDAVISION_OF_TWO_COLORS(max)
CUDAVISION_OF_TWO_COLORS(step)

template <class T>
CUDAVISION_INLINE void swap(T& p, T& q) {
  const T held = p;
  p = q;
  q = held;
}

CUDAVISION_INLINE bool isnan(float p) { return p != p; }
CUDAVISION_INLINE bool isinf(float p) { return fabs(p) == INFINITY; }
CUDAVISION_INLINE float clamp(float p, float low, float high) { return min(max(p, low), high); }
CUDAVISION_INLINE Color clamp(Color p, float low, float high) { return min(max(p, low), high); }
CUDAVISION_INLINE Color clamp(Color p, Color low, Color high) { return min(max(p, low), high); }
CUDAVISION_INLINE float mix(float p, float q, float part) { return p + (q - p) * part; }
CUDAVISION_INLINE Color mix(Color p, Color q, float part) { return p + (q - p) * part; }
CUDAVISION_INLINE Color mix(Color p, Color q, Color part) { return p + (q - p) * part; }
CUDAVISION_INLINE float smoothstep(float from, float to, float p) {
  const float part = saturate((p - from) / (to - from));
  return part * part * (3 - 2 * part);
}

// These two pass over alpha.
CUDAVISION_INLINE float dot(Color p, Color q) { return p.r * q.r + p.g * q.g + p.b * q.b; }
CUDAVISION_INLINE float luma(Color p) { return dot(p, {0.299F, 0.587F, 0.114F}); }

}  // namespace cudavision::language
