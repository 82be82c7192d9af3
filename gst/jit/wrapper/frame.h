// Frame and PARAM, which come before the user's text. The constants that describe the format, such
// as kPlaces, are written by wrap.cpp.
//
// A GPU thread paints a run of kRunWidth x kRunHeight pixels. Its Frame reads whole words, at
// distances from the run's corner. Once pixel() is inlined, most of those distances are constants,
// so the compiler drops the clamps of the run's own pixels and loads each word once.

namespace cudavision::jit {

using language::Color;
using language::Whole;

constexpr float kFirstWithoutFraction = 0x1p23F;
constexpr unsigned kFirstWithoutFractionBits = 0x4B000000;

template <class To, class From>
CUDAVISION_INLINE To same_bits(From from) {
  To to;
#ifdef __CUDA_ARCH__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

// Each of the selector's four digits picks a byte: 0 to 3 of `low`, or 4 to 7 of `high`.
CUDAVISION_INLINE unsigned pick_bytes(unsigned low, unsigned high, unsigned selector) {
#ifdef __CUDA_ARCH__
  return __byte_perm(low, high, selector);
#else
  const unsigned long long both = static_cast<unsigned long long>(high) << 32 | low;
  unsigned picked = 0;
  for (int byte = 0; byte < 4; ++byte) {
    picked |= (both >> 8 * (selector >> 4 * byte & 7) & 0xFF) << 8 * byte;
  }
  return picked;
#endif
}

// One instruction on a GPU, which its compiler does not always see.
CUDAVISION_INLINE float saturated_sum(float addend, float factor, float value) {
#ifdef __CUDA_ARCH__
  float sum = 0;
  asm("fma.rn.ftz.sat.f32 %0, %1, %2, %3;" : "=f"(sum) : "f"(factor), "f"(value), "f"(addend));
  return sum;
#else
  return language::saturate(addend + factor * value);
#endif
}

CUDAVISION_INLINE float from_half(unsigned short bits) {
  float value = 0;
#ifdef __CUDA_ARCH__
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
#elif CUDAVISION_IS_HALF
  value = same_bits<_Float16>(bits);
#endif
  return value;
}

CUDAVISION_INLINE unsigned short to_half(float value) {
  unsigned short bits = 0;
#ifdef __CUDA_ARCH__
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#elif CUDAVISION_IS_HALF
  bits = same_bits<unsigned short>(static_cast<_Float16>(value));
#endif
  return bits;
}

// The sample that starts at that byte of a word.
CUDAVISION_INLINE float sample_in(unsigned word, int byte) {
  if constexpr (kSampleBytes == 4) {
    return same_bits<float>(word);
  } else if constexpr (kIsReal) {
    return from_half(word >> 8 * byte);
  } else {
#ifdef __CUDA_ARCH__
    // A level in the mantissa of 2^23 saves a conversion, which costs as much as eight additions.
    const unsigned bits =
        kSampleBytes == 1
            ? pick_bytes(word, kFirstWithoutFractionBits, 0x7440 + byte)
            : (word >> (8 * byte + kPaddingBits) & kMaxLevel) | kFirstWithoutFractionBits;
    return same_bits<float>(bits) - kFirstWithoutFraction;
#else
    return static_cast<int>(word >> (8 * byte + kPaddingBits) & kMaxLevel);
#endif
  }
}

// Of a component, in bytes from the start of its row. `x` may be a distance from a run's corner.
CUDAVISION_INLINE constexpr int offset_of(Place place, int x) {
  return (x >> place.shift_x) * place.step + place.offset;
}

CUDAVISION_INLINE unsigned char* row_of(const Rows& rows, int frame, int y) {
  return rows.data + frame * rows.frame_step + static_cast<long long>(y) * rows.pitch;
}

struct Painter;

class Frame {
 public:
  const int width;
  const int height;
  const float time;

  template <color::Number X, color::Number Y>
  CUDAVISION_INLINE Color at(X x, Y y) const {
    return read(distance(whole(x), left_, kRunWidth, width),
                distance(whole(y), top_, kRunHeight, height));
  }

  CUDAVISION_INLINE Color sample(float x, float y) const {
    x = language::clamp(x, 0, width - 1);  // which makes NaN 0
    y = language::clamp(y, 0, height - 1);
    const int column = x;
    const int row = y;
    const int left = column - left_;
    const int top = row - top_;
    const int right = left + (column < width - 1);
    const int bottom = top + (row < height - 1);
    return language::mix(language::mix(read(left, top), read(right, top), x - column),
                         language::mix(read(left, bottom), read(right, bottom), x - column),
                         y - row);
  }

 private:
  friend Painter;

  // With `has_run`, the run with that corner is aligned and lies wholly inside the frame.
  CUDAVISION_INLINE Frame(const Arguments& arguments, int frame, bool has_run, int left, int top)
      : width(arguments.width),
        height(arguments.height),
        time(arguments.time),
        arguments_(arguments),
        frame_(frame),
        has_run_(has_run),
        left_(left),
        top_(top) {}

  template <class T>
  CUDAVISION_INLINE static int whole(T coordinate) {
    if constexpr (Whole<T> && sizeof(T) <= sizeof(int)) {
      return coordinate;
    } else {
      return language::clamp(static_cast<float>(coordinate), 0, 0x1p20F);
    }
  }

  // From the corner to the nearest coordinate inside the frame. It is unsigned where a user's
  // overflow could otherwise let the compiler leave out a bound.
  CUDAVISION_INLINE int distance(int coordinate, int corner, unsigned run, unsigned size) const {
    const unsigned own = static_cast<unsigned>(coordinate) - corner;
    const unsigned positive = language::max(coordinate, 0);
    return has_run_ && own < run ? own : language::min(positive, size - 1) - corner;
  }

  // Where a component's plane has the row `dy` below the corner, at the corner's column.
  template <int kComponent>
  CUDAVISION_INLINE unsigned char* row_in(const Rows (&planes)[3], int dy) const {
    constexpr Place kPlace = kPlaces[kComponent];
    const Rows& rows = planes[kPlace.plane];
    unsigned char* corner =
        row_of(rows, frame_, top_ >> kPlace.shift_y) + (left_ >> kPlace.shift_x) * kPlace.step;
    return corner + static_cast<long long>(dy >> kPlace.shift_y) * rows.pitch;
  }

  template <int kComponent>
  CUDAVISION_INLINE float component(const unsigned char* row, int dx) const {
    const int offset = offset_of(kPlaces[kComponent], dx);
    if (has_run_) {
      return sample_in(reinterpret_cast<const unsigned*>(row)[offset >> 2], offset & 3);
    }
    unsigned word = row[offset];
    if constexpr (kSampleBytes > 1) {
      for (int index = 1; index < kSampleBytes; ++index) {
        word |= static_cast<unsigned>(row[offset + index]) << 8 * index;
      }
    }
    return sample_in(word, 0);
  }

  CUDAVISION_INLINE float fourth(int dx, int dy) const {
    return component<3>(row_in<3>(arguments_.in, dy), dx);
  }

  CUDAVISION_INLINE Color read(int dx, int dy) const {
    // The compiler would find the rows that are the same, but in twice the time.
    const unsigned char* row = row_in<0>(arguments_.in, dy);
    const float first = component<0>(row, dx);
    const float alpha = kHasAlpha ? component<3>(row, dx) * (1.F / kMaxLevel) : 1;
    row = kPlaces[1].plane == kPlaces[0].plane ? row : row_in<1>(arguments_.in, dy);
    const float second = component<1>(row, dx);
    row = kPlaces[2].plane == kPlaces[1].plane ? row : row_in<2>(arguments_.in, dy);
    const float third = component<2>(row, dx);
    if constexpr (kIsReal) {
      return {first, second, third, alpha};
    }
    const auto& [red, green, blue] = arguments_.to_rgb;
    const float gain = red.first;
    if constexpr (kIsYuv) {
      // Pixels that share their chroma share all but the last step.
      return {
          saturated_sum(red.offset + red.third * third, gain, first),
          saturated_sum(green.offset + green.second * second + green.third * third, gain, first),
          saturated_sum(blue.offset + blue.second * second, gain, first), alpha};
    }
    return {saturated_sum(red.offset, gain, first), saturated_sum(red.offset, gain, second),
            saturated_sum(red.offset, gain, third), alpha};
  }

  const Arguments& arguments_;
  const int frame_;
  const bool has_run_;
  const int left_;
  const int top_;
};

template <int kIndex>
struct Slot {};

CUDAVISION_INLINE float value_of(const ParamValues& params, int slot, float initial) {
  return params.are_set >> slot & 1 ? params.values[slot] : initial;
}

}  // namespace cudavision::jit

// A parameter is a variable that any of the user's functions can read. On a GPU it is each block's
// own, so that launches with other values can run beside each other. Such a variable can have no
// constant name, so a first pass of NVRTC, which makes no code, checks that nothing writes to it.
#if defined(__CUDA_ARCH__) && !defined(CUDAVISION_ONLY_CHECKING)
#define CUDAVISION_PARAM(name) __shared__ float name;
#define CUDAVISION_WRITABLE(name) name
#else
#define CUDAVISION_PARAM(name)   \
  float cudavision_param_##name; \
  const float& name = cudavision_param_##name;
#define CUDAVISION_WRITABLE(name) cudavision_param_##name
#endif
#define PARAM(name, initial)                                                                      \
  CUDAVISION_PARAM(name)                                                                          \
  CUDAVISION_INLINE void cudavision_take(::cudavision::jit::Slot<::cudavision::jit::slot_##name>, \
                                         const ::cudavision::jit::ParamValues& cudavision_all) {  \
    CUDAVISION_WRITABLE(name) =                                                                   \
        ::cudavision::jit::value_of(cudavision_all, ::cudavision::jit::slot_##name, initial);     \
  }

namespace cudavision::language {

using jit::Frame;

namespace user {
// For a PARAM that the preprocessor has left out.
template <int kIndex>
CUDAVISION_INLINE void cudavision_take(jit::Slot<kIndex>, const jit::ParamValues&) {}
}  // namespace user

}  // namespace cudavision::language
