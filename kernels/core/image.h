// A view of a frame that someone else owns, in host or device memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/color.h"
#include "core/format.h"
#include "core/geometry.h"
#include "core/plane.h"

namespace cudavision {

inline constexpr int kMaxDimension = 16384;

// Throws std::invalid_argument for a size outside 1..kMaxDimension.
void check_size(int width, int height);

// A level for each channel of a plane.
using PlaneColor = std::array<int, 4>;

// Operations take an input and an output of one format and size, which must not overlap.
class Image {
 public:
  // The planes have their sizes but no memory until place() gives it. The size is checked.
  Image(const Format& format, int width, int height, const Colorimetry& color = {});

  [[nodiscard]] const Format& format() const { return format_; }
  [[nodiscard]] const Colorimetry& color() const { return color_; }
  [[nodiscard]] Levels levels() const { return levels_of(format_, color_); }
  [[nodiscard]] int width() const { return planes_[0].width; }
  [[nodiscard]] int height() const { return planes_[0].height; }
  [[nodiscard]] int plane_count() const { return format_.plane_count(); }
  [[nodiscard]] const Plane& plane(int index) const { return planes_.at(index); }
  // The planes after these hold chroma.
  [[nodiscard]] int luma_plane_count() const {
    return format_.family == ColorFamily::kRgb ? plane_count() : 1;
  }

  // R, G and B in 0..1, opaque, as that plane holds them.
  [[nodiscard]] PlaneColor color_on(int plane, const std::array<double, 3>& rgb) const;

  // The planes as memory has them, in bytes. Only packed 4:2:2 has fewer than plane_count().
  [[nodiscard]] int stored_count() const { return format_.packed_offsets ? 1 : plane_count(); }
  [[nodiscard]] const Plane& stored(int index) const { return stored_.at(index); }
  void place(int stored_index, std::uint8_t* data, int pitch);
  // For samples at any distances, and for many frames at once. stored() is then of no use.
  void place_stack(int index, std::uint8_t* data, int pitch, int sample_step, const Stack& stack);

  // A view of a box within the image. One that starts inside a chroma sample grows to its start.
  [[nodiscard]] Image cropped(Box box) const;

  // The same image with its planes one after another at `data`, in packed_bytes() bytes, and
  // pitches that suit the GPU's widest loads.
  [[nodiscard]] Image packed_at(std::uint8_t* data) const;
  [[nodiscard]] std::size_t packed_bytes() const;

 private:
  Format format_;
  Colorimetry color_;
  std::array<Plane, kMaxPlanes> planes_{};
  std::array<Plane, kMaxPlanes> stored_{};
};

}  // namespace cudavision
