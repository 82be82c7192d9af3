#include "jfif/jfif.h"

#include "core/parallel.h"

namespace cudavision {
namespace {

Size within_limits(Size size) {
  return {smaller(size.width, kMaxDimension), smaller(size.height, kMaxDimension)};
}

template <class Sample>
void make_squares(const JfifPlan& plan) {
  constexpr int kWorkPerSquare = 16;
  cpu::for_each_row(plan.chroma().height, kWorkPerSquare * plan.chroma().width, [=](int row) {
    for (int column = 0; column < plan.chroma().width; ++column) {
      plan.make_square<Sample>(column, row);
    }
  });
}

}  // namespace

JfifPicture::JfifPicture(Size frame, const Appearance& appearance)
    : size(within_limits(appearance.shown(frame))),
      planes(format_named("I420"), round_up(size.width, kJfifBlock),
             round_up(size.height, kJfifBlock)) {}

JfifPlan::JfifPlan(const Image& in, const JfifPicture& out, const ToneMap& tone_map)
    : in_(in),
      frame_{in.width(), in.height()},
      out_{out.planes.plane(0), out.planes.plane(1), out.planes.plane(2)},
      size_(out.size),
      step_(static_cast<float>(1.0 * in.width() * in.height() / size_.width / size_.height)),
      tone_map_(tone_map) {}

void cpu::make_jfif(const JfifPlan& plan) {
  plan.is_deep() ? make_squares<std::uint16_t>(plan) : make_squares<std::uint8_t>(plan);
}

}  // namespace cudavision
