// Calls the user's pixel(), stores what it gives, and has the entry points. It follows the user's
// text. A cell is the pixels that share their chroma, or else one pixel.

namespace cudavision::jit {

constexpr int kCellWidth = 1 << kPlaces[1].shift_x;
constexpr int kCellHeight = 1 << kPlaces[1].shift_y;

// The sample that lies `value` above a whole level, in the low bytes. The others are left over.
CUDAVISION_INLINE unsigned stored(float level, float value) {
  if constexpr (kIsReal) {
    return kSampleBytes == 4 ? same_bits<unsigned>(value) : to_half(value);
  }
  return same_bits<unsigned>(level + kFirstWithoutFraction + value) << kPaddingBits;
}

CUDAVISION_INLINE float weighed(const Mix& mix, Color color) {
  return mix.first * color.r + mix.second * color.g + mix.third * color.b;
}

// Stores each sample as it comes, at any alignment.
struct SampleWriter {
  const Arguments& arguments;
  int frame;

  template <int kComponent>
  CUDAVISION_INLINE void put(int x, int y, unsigned bits) const {
    constexpr Place kPlace = kPlaces[kComponent];
    unsigned char* row = row_of(arguments.out[kPlace.plane], frame, y >> kPlace.shift_y);
    if constexpr (kIsReal && kSampleBytes == 2) {
      // A tensor's halves are aligned. To store the low byte of one, NVRTC 13.0 converts its value.
      *reinterpret_cast<unsigned short*>(row + offset_of(kPlace, x)) = bits;
    } else {
      for (int index = 0; index < kSampleBytes; ++index) {
        row[offset_of(kPlace, x) + index] = bits >> 8 * index;
      }
    }
  }
};

// Gathers a run's samples in registers.
struct RunWriter {
  unsigned words[3][kRunHeight][kRunWidth * kSampleBytes] = {};

  template <int kComponent>
  CUDAVISION_INLINE void put(int dx, int dy, unsigned bits) {
    constexpr Place kPlace = kPlaces[kComponent];
    const int offset = offset_of(kPlace, dx);
    unsigned& word = words[kPlace.plane][dy >> kPlace.shift_y][offset >> 2];
    constexpr unsigned kDigits = (1U << 4 * kSampleBytes) - 1;
    const int shift = 4 * (offset & 3);
    const unsigned selector = (0x3210 & ~(kDigits << shift)) | (0x54 & kDigits) << shift;
    word = kSampleBytes == 4 ? bits : pick_bytes(word, bits, selector);
  }
};

// The bytes of one row of a run, and the widest vector that they can be moved in.
template <int kComponent>
constexpr int kRunBytes = (kRunWidth >> kPlaces[kComponent].shift_x) * kPlaces[kComponent].step;
template <int kComponent>
constexpr int kVectorBytes = kRunBytes<kComponent> % 16 == 0  ? 16
                             : kRunBytes<kComponent> % 8 == 0 ? 8
                                                              : 4;

template <int kWords>
struct alignas(4 * kWords) Vector {
  unsigned words[kWords];
};

struct Painter {
  // The cell has `columns` x `rows` pixels, and lies at that distance from the Frame's corner.
  template <int kUnroll, class Writer>
  CUDAVISION_INLINE static void paint_cell(const Frame& in, int left, int top, int columns,
                                           int rows, Writer& out) {
    const auto& [first, second, third] = in.arguments_.from_rgb;
    Color sum;
#pragma unroll kUnroll
    for (int index = 0; index < columns * rows; ++index) {
      const int dx = left + (index & (columns - 1));
      const int dy = top + (index >> (columns - 1));
      const Color given = language::user::pixel(in, in.left_ + dx, in.top_ + dy);
      const Color color = language::saturate(given);
      if constexpr (kIsYuv || kIsGray) {
        out.template put<0>(dx, dy, stored(first.offset, weighed(first, color)));
        sum = index == 0 ? color : sum + color;
      } else {
        out.template put<0>(dx, dy, stored(first.offset, first.first * color.r));
        out.template put<1>(dx, dy, stored(first.offset, first.first * color.g));
        out.template put<2>(dx, dy, stored(first.offset, first.first * color.b));
      }
      if constexpr (kHasFourth) {  // the x of RGBx goes on as it came
        out.template put<3>(dx, dy, stored(0, kHasAlpha ? color.a * kMaxLevel : in.fourth(dx, dy)));
      }
    }
    if constexpr (kIsYuv) {
      // In full range, pure blue and pure red lie half a level above the highest.
      const Color mean = sum * ((columns == 1 ? 1 : 0.5F) * (rows == 1 ? 1 : 0.5F));
      const float neutral = second.offset;
      const float most = kMaxLevel - neutral;
      out.template put<1>(left, top, stored(neutral, language::min(weighed(second, mean), most)));
      out.template put<2>(left, top, stored(neutral, language::min(weighed(third, mean), most)));
    }
  }

  // Any box whose corner is a cell's. It has one copy of the user's code.
  CUDAVISION_INLINE static void paint_box(const Arguments& arguments, int frame, int left, int top,
                                          int right, int bottom) {
    const Frame in(arguments, frame, false, 0, 0);
    const SampleWriter out{arguments, frame};
#pragma unroll 1
    for (int y = top; y < bottom; y += kCellHeight) {
#pragma unroll 1
      for (int x = left; x < right; x += kCellWidth) {
        const int columns = kCellWidth > 1 && x + 1 < right ? 2 : 1;
        const int rows = kCellHeight > 1 && y + 1 < bottom ? 2 : 1;
        paint_cell<1>(in, x, y, columns, rows, out);
      }
    }
  }

#if CUDAVISION_HAS_RUNS
  // The planes from that component's on.
  template <int kComponent = 0>
  CUDAVISION_INLINE static void store(const Frame& in, const RunWriter& run) {
    constexpr Place kPlace = kPlaces[kComponent];
    constexpr int kWords = kVectorBytes<kComponent> / 4;
#pragma unroll
    for (int row = 0; row < kRunHeight >> kPlace.shift_y; ++row) {
      auto* vectors = reinterpret_cast<Vector<kWords>*>(
          in.row_in<kComponent>(in.arguments_.out, row << kPlace.shift_y));
#pragma unroll
      for (int index = 0; index < kRunBytes<kComponent> / 4 / kWords; ++index) {
        Vector<kWords> vector;
#pragma unroll
        for (int word = 0; word < kWords; ++word) {
          vector.words[word] = run.words[kPlace.plane][row][index * kWords + word];
        }
        vectors[index] = vector;
      }
    }
    if constexpr (kComponent < 2 && kPlaces[kComponent + 1].plane != kPlace.plane) {
      store<kComponent + 1>(in, run);
    }
  }

  CUDAVISION_INLINE static void paint_run(const Arguments& arguments, int frame, int left,
                                          int top) {
    const Frame in(arguments, frame, true, left, top);
    RunWriter run;
#pragma unroll
    for (int dx = 0; dx < kRunWidth; dx += kCellWidth) {
#pragma unroll
      for (int dy = 0; dy < kRunHeight; dy += kCellHeight) {
        paint_cell<kCellWidth * kCellHeight>(in, dx, dy, kCellWidth, kCellHeight, run);
      }
    }
    store(in, run);
  }
#endif
};

template <int kCount = kParamCount>
CUDAVISION_INLINE void take_params(const ParamValues& params) {
  if constexpr (kCount > 0) {
    take_params<kCount - 1>(params);
    language::user::cudavision_take(Slot<kCount - 1>{}, params);
  }
}

#ifdef __CUDACC__
extern "C" __global__ void cudavision_paint(const __grid_constant__ Arguments arguments) {
  if constexpr (kParamCount > 0) {
    if (threadIdx.x == 0 && threadIdx.y == 0) {
      take_params(arguments.params);
    }
    __syncthreads();
  }
  const int left = (blockIdx.x * blockDim.x + threadIdx.x) * kRunWidth;
  const int top = (blockIdx.y * blockDim.y + threadIdx.y) * kRunHeight;
  const int right = left + kRunWidth;
  const int bottom = top + kRunHeight;
#if CUDAVISION_HAS_RUNS
  if (arguments.is_aligned && right <= arguments.width && bottom <= arguments.height) {
    Painter::paint_run(arguments, blockIdx.z, left, top);
    return;
  }
#endif
  Painter::paint_box(arguments, blockIdx.z, left, top, language::min(right, arguments.width),
                     language::min(bottom, arguments.height));
}
#else
#pragma GCC visibility push(default)
extern "C" void cudavision_take_params(const ParamValues* params) { take_params(*params); }

// The rows from `top` to `bottom`. The bytes that it stores cannot alias a copy of the arguments.
extern "C" __attribute__((flatten)) void cudavision_paint(const Arguments* given, int frame,
                                                          int top, int bottom) {
  const Arguments arguments = *given;
  Painter::paint_box(arguments, frame, 0, top, arguments.width, bottom);
}
#pragma GCC visibility pop
#endif

}  // namespace cudavision::jit
