// A frame as one plane for each level of a Shape's colour, and the work of one GPU thread on it.
// That is portable, so that it can be tested without a GPU.
#pragma once

#include "core/image.h"
#include "draw/shape.h"
#include "draw/tiles.h"

namespace cudavision {

// Those that the format lacks have no rows.
inline std::array<Plane, 4> component_planes(const Image& image) {
  const Format& format = image.format();
  std::array<Plane, 4> planes{};
  for (int index = 0; index < (format.family == ColorFamily::kGray ? 1 : 3); ++index) {
    const auto [plane, channel] = format.components.at(index);
    planes.at(index) = image.plane(plane).only(channel);
  }
  if (format.channels[0] == 4) {
    planes[3] = image.plane(0).only(3);
  }
  return planes;
}

struct Canvas {
  // A tile has a thread for each 2x2 pixels. At 4 bytes a pixel, that is one for each Chunk too.
  static constexpr int kThreads = kShapeTileSide * kShapeTileSide / 4;
  struct alignas(16) Chunk {
    std::uint32_t words[4];
  };
  static constexpr int kChunkBytes = sizeof(Chunk);

  // A plane of memory, and a tile's part of it.
  struct Stored {
    Plane in;
    Plane out;
    int first_thread = kThreads;
    int chunks_across = 1;
    int rows = 0;
  };

  Canvas(const Image& from, const Image& to)
      : in(component_planes(from)), out(component_planes(to)) {
    for (int index = 0, threads = 0; index < from.stored_count(); ++index) {
      const Plane& plane = from.plane(index);
      Stored& part = stored.at(index);
      part = {from.stored(index), to.stored(index), threads,
              (kShapeTileSide >> plane.shift_x) * plane.channels * plane.sample_step / kChunkBytes,
              kShapeTileSide >> plane.shift_y};
      threads += part.chunks_across * part.rows;
    }
  }

  // A thread's share of copying a tile.
  CUDAVISION_PORTABLE void copy(int tile_x, int tile_y, int thread) const {
    const Stored& part = stored[(thread >= stored[1].first_thread ? 1 : 0) +
                                (thread >= stored[2].first_thread ? 1 : 0)];
    const int chunk = thread - part.first_thread;
    const int row = chunk / part.chunks_across;
    const int y = tile_y * part.rows + row;
    const int x = ((tile_x - row) * part.chunks_across + chunk) * kChunkBytes;
    const int bytes = smaller(part.in.width - x, kChunkBytes);
    if (row >= part.rows || y >= part.in.height || bytes <= 0) {
      return;
    }
    const std::uint8_t* from = part.in.row(y) + x;
    std::uint8_t* to = part.out.row(y) + x;
    if (bytes == kChunkBytes && part.in.is_aligned(kChunkBytes) &&
        part.out.is_aligned(kChunkBytes)) {
      *reinterpret_cast<Chunk*>(to) = *reinterpret_cast<const Chunk*>(from);
      return;
    }
    for (int byte = 0; byte < bytes; ++byte) {
      to[byte] = from[byte];
    }
  }

  std::array<Plane, 4> in;
  std::array<Plane, 4> out;
  std::array<Stored, kMaxPlanes> stored;
};

// The samples of a thread's 2x2 pixels. They are read when a shape first touches them, and written
// only if one has. The shifts are those of the chroma.
template <class Sample, int kShiftX, int kShiftY>
class Quad {
 public:
  CUDAVISION_PORTABLE Quad(const Canvas& canvas, int tile_x, int tile_y, int thread)
      : canvas_(canvas),
        x_(tile_x * kShapeTileSide + thread % (kShapeTileSide / 2) * 2),
        y_(tile_y * kShapeTileSide + thread / (kShapeTileSide / 2) * 2) {}

  CUDAVISION_PORTABLE void paint(const Shape& shape, const std::uint8_t* glyphs) {
    if (intersection(shape.bounds, {x_, y_, x_ + 2, y_ + 2}).is_empty()) {
      return;
    }
    int covers[4] = {};
    shape.with_kind([&]<Shape::Kind kKind>() {
      for (int pixel = 0; pixel < 4; ++pixel) {
        if (const int x = x_ + pixel % 2, y = y_ + pixel / 2; shape.bounds.contains(x, y)) {
          covers[pixel] = shape.cover_within<kKind>(x, y, glyphs);
        }
      }
    });
    if ((covers[0] | covers[1] | covers[2] | covers[3]) == 0) {
      return;
    }
    if (!is_touched_) {
      is_touched_ = true;
      for_each_in_frame(canvas_.in, [&](const auto& row, int x, int component, int pixel) {
        levels_[component][pixel] = row[x];
      });
    }
    for_each_sample([&](int component, int pixel) {
      int cover = covers[pixel];
      if (kShiftX > 0 && component > 0) {
        const int sum =
            kShiftY > 0 ? covers[0] + covers[1] + covers[2] + covers[3] : cover + covers[pixel | 1];
        cover = shape.shared_cover(cover, sum, kShiftX + kShiftY);
      }
      levels_[component][pixel] = blended(levels_[component][pixel], shape.color[component], cover);
    });
  }

  CUDAVISION_PORTABLE void write() const {
    if (is_touched_) {
      for_each_in_frame(canvas_.out, [&](const auto& row, int x, int component, int pixel) {
        row.set(x, levels_[component][pixel]);
      });
    }
  }

 private:
  static constexpr int kComponents = kShiftX > 0 ? 3 : 4;

  template <class Body>
  CUDAVISION_PORTABLE static void for_each_sample(const Body& body) {
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
    for (int slot = 0; slot < 4 * kComponents; ++slot) {
      if (slot < 4 || (slot & (kShiftX + 2 * kShiftY)) == 0) {
        body(slot / 4, slot % 4);
      }
    }
  }

  template <class Body>
  CUDAVISION_PORTABLE void for_each_in_frame(const std::array<Plane, 4>& planes,
                                             const Body& body) const {
    for_each_sample([&](int component, int pixel) {
      const Plane& plane = planes[component];
      const int x = (x_ + pixel % 2) >> (component > 0 ? kShiftX : 0);
      const int y = (y_ + pixel / 2) >> (component > 0 ? kShiftY : 0);
      if (x < plane.width && y < plane.height) {
        body(plane.samples<Sample>(y), x, component, pixel);
      }
    });
  }

  const Canvas& canvas_;
  int x_;
  int y_;
  bool is_touched_ = false;
  unsigned levels_[kComponents][4] = {};
};

// Calls body.operator()<Quad>() with the Quad for that format.
template <class Body>
void with_quad(const Format& format, const Body& body) {
  const auto with_sample = [&]<class Sample>(Sample /*sample*/) {
    if (format.chroma_shift_y > 0) {
      body.template operator()<Quad<Sample, 1, 1>>();
    } else if (format.chroma_shift_x > 0) {
      body.template operator()<Quad<Sample, 1, 0>>();
    } else {
      body.template operator()<Quad<Sample, 0, 0>>();
    }
  };
  format.depth > 8 ? with_sample(std::uint16_t{}) : with_sample(std::uint8_t{});
}

}  // namespace cudavision
