#include "mask/stencil.h"

#include <algorithm>
#include <stdexcept>

#include "core/parallel.h"
#include "mask/mask.h"

namespace cudavision {
namespace {

// Planes of one size share a part: the luma's, and then the chroma's if that is subsampled.
int part_count(const Image& shape) { return shape.format().chroma_shift_x == 0 ? 1 : 2; }

Stencil part_without_data(const Plane& plane) {
  const auto bytes = [](int width, int height) {
    return Plane{.pitch = round_up(width, 32), .width = width, .height = height};
  };
  return {bytes(plane.width, plane.height), bytes(divide_up(plane.width, Stencil::kSquare),
                                                  divide_up(plane.height, Stencil::kSquare))};
}

std::size_t size_of(const Plane& plane) { return std::size_t{1} * plane.pitch * plane.height; }
std::size_t size_of(const Stencil& part) { return size_of(part.weights) + size_of(part.summary); }

void subsample(const Plane& full, const Plane& weights, int shift_y) {
  cpu::for_each_row(weights.height, full.width, [=](int y) {
    const std::uint8_t* first = full.row(y << shift_y);
    const std::uint8_t* last = full.row(std::min(((y + 1) << shift_y), full.height) - 1);
    std::uint8_t* target = weights.row(y);
    for (int x = 0; x < full.width / 2; ++x) {
      target[x] =
          larger(larger(first[2 * x], first[2 * x + 1]), larger(last[2 * x], last[2 * x + 1]));
    }
    if (full.width % 2 == 1) {
      target[weights.width - 1] = larger(first[full.width - 1], last[full.width - 1]);
    }
  });
}

void summarize(const Stencil& part) {
  constexpr int kSquare = Stencil::kSquare;
  cpu::for_each_row(part.summary.height, part.weights.width * kSquare / 4, [=](int row) {
    for (int column = 0; column < part.summary.width; ++column) {
      const Box square = intersection(
          {column * kSquare, row * kSquare, (column + 1) * kSquare, (row + 1) * kSquare},
          {0, 0, part.weights.width, part.weights.height});
      std::uint8_t all = 255;
      std::uint8_t any = 0;
      for (int y = square.top; y < square.bottom; ++y) {
        for (const std::uint8_t weight :
             std::span(part.weights.row(y) + square.left, square.width())) {
          all &= weight;
          any |= weight;
        }
      }
      part.summary.row(row)[column] = any == 0 || all == 255 ? all : Stencil::kMixed;
    }
  });
}

}  // namespace

std::size_t stencil_bytes(const Image& shape) {
  std::size_t bytes = 0;
  for (int index = 0; index < part_count(shape); ++index) {
    bytes += size_of(part_without_data(shape.plane(index)));
  }
  return bytes;
}

Stencil stencil_of(const std::uint8_t* data, const Image& shape, int plane) {
  const bool is_second_part = shape.plane(plane).shift_x > 0;
  Stencil part = part_without_data(shape.plane(plane));
  // A Plane serves for reading and for writing.
  part.weights.data = const_cast<std::uint8_t*>(data) +
                      (is_second_part ? size_of(part_without_data(shape.plane(0))) : 0);
  part.summary.data = part.weights.data + size_of(part.weights);
  return part;
}

void make_stencil(std::span<const std::uint8_t> region, const Image& shape, Cover cover,
                  std::span<std::uint8_t> stencil) {
  if (region.size() != std::size_t{1} * shape.width() * shape.height() ||
      stencil.size() < stencil_bytes(shape)) {
    throw std::invalid_argument("A mask's region and stencil must have the size of the frame.");
  }
  const Stencil full = stencil_of(stencil.data(), shape, 0);
  const std::uint8_t inversion = cover == Cover::kInside ? 0 : 255;
  cpu::for_each_row(shape.height(), shape.width() / 4, [=, width = shape.width()](int y) {
    std::ranges::transform(region.subspan(std::size_t{1} * y * width, width), full.weights.row(y),
                           [=](std::uint8_t inside) { return inside ^ inversion; });
  });
  summarize(full);
  if (part_count(shape) == 2) {
    const Stencil chroma = stencil_of(stencil.data(), shape, 1);
    subsample(full.weights, chroma.weights, shape.format().chroma_shift_y);
    summarize(chroma);
  }
}

}  // namespace cudavision
