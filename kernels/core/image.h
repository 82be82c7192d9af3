// Views of pixels that someone else owns, in host or device memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/color.h"
#include "core/format.h"
#include "core/portable.h"

namespace cudavision {

inline constexpr int kMaxDimension = 16384;

// Throws std::invalid_argument for a size outside 1..kMaxDimension.
void check_size(int width, int height);

struct Plane {
  std::uint8_t* data = nullptr;
  int pitch = 0;  // bytes from one row to the next; any value and any alignment
  int width = 0;
  int height = 0;
  int channels = 0;
  int shift_x = 0;  // log2 of the subsampling
  int shift_y = 0;

  [[nodiscard]] CUDAVISION_PORTABLE std::uint8_t* row(int y) const {
    return data + static_cast<std::ptrdiff_t>(y) * pitch;
  }
  [[nodiscard]] CUDAVISION_PORTABLE int row_bytes() const { return width * channels; }
  [[nodiscard]] CUDAVISION_PORTABLE bool is_aligned(unsigned bytes) const {
    return (reinterpret_cast<std::uintptr_t>(data) | static_cast<unsigned>(pitch)) % bytes == 0;
  }
};

// Operations take an input and an output of one format and size, which must not overlap.
class Image {
 public:
  // The planes have their sizes but no memory until place() gives it. The size is checked.
  Image(const Format& format, int width, int height, const Colorimetry& color = {});

  void place(int plane, std::uint8_t* data, int pitch) {
    planes_.at(plane).data = data;
    planes_.at(plane).pitch = pitch;
  }

  // The same image with its planes one after another at `data`, in packed_bytes() bytes, and
  // pitches that suit the GPU's widest loads.
  [[nodiscard]] Image packed_at(std::uint8_t* data) const;
  [[nodiscard]] std::size_t packed_bytes() const;

  [[nodiscard]] const Format& format() const { return format_; }
  [[nodiscard]] const Colorimetry& color() const { return color_; }
  [[nodiscard]] int width() const { return planes_[0].width; }
  [[nodiscard]] int height() const { return planes_[0].height; }
  [[nodiscard]] int plane_count() const { return format_.plane_count(); }
  [[nodiscard]] const Plane& plane(int index) const { return planes_.at(index); }

 private:
  Format format_;
  Colorimetry color_;
  std::array<Plane, kMaxPlanes> planes_{};
};

// Calls `body` with a plane's channel count as a compile-time constant, which is one of kChoices.
template <int... kChoices, class Body>
void with_channels(const Plane& plane, const Body& body) {
  ((plane.channels == kChoices ? body(std::integral_constant<int, kChoices>{}) : void()), ...);
}

}  // namespace cudavision
