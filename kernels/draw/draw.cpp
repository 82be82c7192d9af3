#include "draw/draw.h"

#include <algorithm>

#include "core/parallel.h"
#include "draw/canvas.h"
#include "planes/planes.h"

namespace cudavision::cpu {
namespace {

// A shape's covers in two rows, from an even column and row on.
struct CoverStrip {
  static constexpr int kLongest = 512;

  int left;
  int top;
  int length;  // even
  std::array<std::array<std::uint8_t, kLongest>, 2> covers;
};

void find_covers(const Shape& shape, const std::uint8_t* glyphs, CoverStrip& strip) {
  for (int row = 0; row < 2; ++row) {
    const int y = strip.top + row;
    const Box box = intersection(shape.bounds, {strip.left, y, strip.left + strip.length, y + 1});
    std::uint8_t* covers = strip.covers[row].data();
    if (box.is_empty()) {
      std::fill_n(covers, strip.length, 0);
      continue;
    }
    covers[0] = covers[strip.length - 1] = 0;
    shape.with_kind([&, shape, left = strip.left]<Shape::Kind kKind>() {
      for (int x = box.left; x < box.right; ++x) {
        covers[x - left] = shape.cover_within<kKind>(x, y, glyphs);
      }
    });
  }
}

template <class Sample, class CoverAt>
void blend_row(const Plane& plane, int left, int y, int length, unsigned level,
               const CoverAt& cover_at) {
  const int count = y < plane.height ? smaller(length, plane.width - left) : 0;
  const auto blend = [=](const auto row) {
    for (int x = 0; x < count; ++x) {
      row.set(x, blended(row[x], level, cover_at(x)));
    }
  };
  if (count > 0) {
    plane.is_dense() ? blend(plane.samples<Sample, true>(y).from(left))
                     : blend(plane.samples<Sample>(y).from(left));
  }
}

template <class Sample>
void blend_strip(const Plane& plane, const Shape& shape, unsigned level, const CoverStrip& strip) {
  for (int row = 0; row < 2 >> plane.shift_y; ++row) {
    const auto blend = [&](const auto& cover_at) {
      blend_row<Sample>(plane, strip.left >> plane.shift_x, (strip.top >> plane.shift_y) + row,
                        strip.length >> plane.shift_x, level, cover_at);
    };
    const std::uint8_t* upper = strip.covers[row].data();
    // Without vertical subsampling it is the same row, counted twice.
    const std::uint8_t* lower = strip.covers[row + plane.shift_y].data();
    if (plane.shift_x == 0) {
      blend([=](int x) { return upper[x]; });
    } else {
      blend([=](int x) {
        const int sum = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1];
        return shape.shared_cover(upper[2 * x], sum, 2);
      });
    }
  }
}

// `top` and `bottom` are even.
template <class Sample>
void draw_rows(const std::array<Plane, 4>& planes, const Shape& shape, const std::uint8_t* glyphs,
               int top, int bottom) {
  CoverStrip strip;
  for (strip.top = larger(top, shape.bounds.top & ~1);
       strip.top < smaller(bottom, shape.bounds.bottom); strip.top += 2) {
    const Box box = shape.bounds_in_rows(strip.top, strip.top + 2);
    for (strip.left = box.left & ~1; strip.left < box.right; strip.left += CoverStrip::kLongest) {
      strip.length = smaller(round_up(box.right - strip.left, 2), CoverStrip::kLongest);
      find_covers(shape, glyphs, strip);
      for (int component = 0; component < 4 && planes[component].height > 0; ++component) {
        blend_strip<Sample>(planes[component], shape, shape.color[component], strip);
      }
    }
  }
}

}  // namespace

void draw(const Image& in, const Image& out, std::span<const Shape> shapes,
          const std::uint8_t* glyphs) {
  copy_image(in, out, Executor{});
  const std::array planes = component_planes(out);
  // Shapes cover a small part of most frames.
  for_each_band(divide_up(out.height(), 2), out.width() / 4, [&](int begin, int end) {
    for (const Shape& shape : shapes) {
      planes[0].sample_bytes() == 1
          ? draw_rows<std::uint8_t>(planes, shape, glyphs, 2 * begin, 2 * end)
          : draw_rows<std::uint16_t>(planes, shape, glyphs, 2 * begin, 2 * end);
    }
  });
}

}  // namespace cudavision::cpu
