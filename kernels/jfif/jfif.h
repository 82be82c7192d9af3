// Turns a frame into what a JPEG encoder takes: 8-bit YCbCr 4:2:0 in BT.601's full range, as a
// player would show it, which is in square pixels and without HDR.
#pragma once

#include <array>

#include "core/executor.h"
#include "core/image.h"
#include "preprocess/appearance.h"
#include "rgb/rgb.h"

namespace cudavision {

// The edges are repeated until the planes hold whole blocks of this many pixels each way.
inline constexpr int kJfifBlock = 16;

struct JfifPicture {
  // `planes` has no memory yet.
  JfifPicture(Size frame, const Appearance& appearance);

  Size size;     // without the repeated edges
  Image planes;  // I420
};

// The pixel maths, for both back ends.
class JfifPlan {
 public:
  JfifPlan(const Image& in, const JfifPicture& out, const ToneMap& tone_map);

  [[nodiscard]] CUDAVISION_PORTABLE const Plane& chroma() const { return out_[1]; }
  [[nodiscard]] bool is_deep() const { return in_.is_deep(); }

  // Makes one sample of each chroma plane, and the four of luma that share it.
  template <class Sample>
  CUDAVISION_PORTABLE void make_square(int column, int row) const {
    constexpr auto kRed = static_cast<float>(kLumaRed);
    constexpr auto kGreen = static_cast<float>(kLumaGreen);
    constexpr auto kBlue = static_cast<float>(kLumaBlue);
    float blue = 0;
    float red = 0;
    for (int corner = 0; corner < 4; ++corner) {
      const int x = 2 * column + corner % 2;
      const int y = 2 * row + corner / 2;
      const Rgb color = shown_at<Sample>(smaller(x, size_.width - 1), smaller(y, size_.height - 1));
      const float luma = kRed * color[0] + kGreen * color[1] + kBlue * color[2];
      out_[0].row(y)[x] = level_of(255 * luma);
      blue += color[2] - luma;
      red += color[0] - luma;
    }
    out_[1].row(row)[column] = level_of(128 + 255 / (4 * (2 - 2 * kBlue)) * blue);
    out_[2].row(row)[column] = level_of(128 + 255 / (4 * (2 - 2 * kRed)) * red);
  }

 private:
  using Rgb = ToneMap::Rgb;

  CUDAVISION_PORTABLE static std::uint8_t level_of(float value) {
    return nearest_level(clamped(value, 0.F, 255.F));
  }

  // At most one axis is stretched, so a pixel lies between two of the frame's.
  template <class Sample>
  [[nodiscard]] CUDAVISION_PORTABLE Rgb shown_at(int x, int y) const {
    const bool is_wider = size_.width != frame_.width;
    const int last = (is_wider ? frame_.width : frame_.height) - 1;
    const float place = clamped((static_cast<float>(is_wider ? x : y) + 0.5F) * step_ - 0.5F, 0.F,
                                static_cast<float>(last));
    const int before = static_cast<int>(place);
    Rgb color = in_.at<Sample>(is_wider ? before : x, is_wider ? y : before);
    if (const float share = place - static_cast<float>(before); share > 0) {
      const Rgb next = in_.at<Sample>(is_wider ? before + 1 : x, is_wider ? y : before + 1);
      for (int channel = 0; channel < 3; ++channel) {
        color[channel] += share * (next[channel] - color[channel]);
      }
    }
    return tone_map_.transfer == Transfer::kSdr ? color : tone_map_(color);
  }

  RgbReader in_;
  Size frame_;
  std::array<Plane, 3> out_;
  Size size_;
  float step_;  // the frame's pixels for one of the picture's, along the stretched axis
  ToneMap tone_map_;
};

namespace cpu {
void make_jfif(const JfifPlan& plan);
}
namespace cuda {
void make_jfif(const JfifPlan& plan, CudaStream stream);
}

}  // namespace cudavision
