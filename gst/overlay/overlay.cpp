// cudaoverlay: its properties, its clock, and the way of the shapes to the GPU.
#include <bit>
#include <cmath>
#include <format>

#include "common/derived.h"
#include "draw/draw.h"
#include "element/filter.h"
#include "elements.h"
#include "overlay/painter.h"

namespace cudavision {
namespace overlay {
namespace {

class Overlay : public Filter<OverlaySettings> {
 public:
  static constexpr ElementNames kNames{
      "cudaoverlay", "GstCudaOverlay", "CUDA results overlay", "Filter/Editor/Video/Hardware",
      "Draws the classes, boxes, tracks and zones that are on the buffer"};

  static void declare(Properties<Settings>& table) {
    table.utf8_text("font", &Settings::font, "A family and a style, as Pango names them");
    table.number("text-size", &Settings::text_size, 0, 0.25,
                 "As a part of the frame's shorter side; never under 12 pixels");
    table.number("top-k", &Settings::top_k, 0, 100,
                 "The most classes of the whole frame that are drawn from each result");
    table.number("line-width", &Settings::line_width, 0, 100,
                 "Of outlines, in pixels; 0 suits it to the text");
    table.number("trail", &Settings::trail, 0, 60,
                 "The seconds of a track's way that are drawn behind it");
    table.choice("color-by", &Settings::color_by,
                 {"GstCudaVisionColorBy",
                  {{ColorBy::kTrack, "track", "The track, or the class of an object with none"},
                   {ColorBy::kClass, "class", "The class"}}},
                 "What gives an object its colour");
    table.flag("show-labels", &Settings::shows_labels, "Write the labels and classes of objects");
    table.flag("show-ids", &Settings::shows_ids, "Write the ids of tracks");
    table.flag("show-confidence", &Settings::shows_confidence, "Write confidences");
    table.flag("show-zones", &Settings::shows_zones, "Draw zones and lines, with their counts");
    table.number("zone-opacity", &Settings::zone_opacity, 0, 1,
                 "Of an empty zone's tint; it is twice that while something is inside");
    table.flag("declutter", &Settings::declutters,
               "Move, shorten or leave out captions so that none covers another");
  }

  Work prepare(const FrameInfo& frame) override {
    const int pixels = static_cast<int>(
        std::lround(settings().text_size * std::min(shape().width(), shape().height())));
    atlas_.update({settings().font, pixels, shape().width()}, [&](const auto& /*source*/) {
      return std::make_unique<Atlas>(settings().font, pixels, shape().width());
    });
    if (frame.follows_break) {
      painter_.forget();
    }
    advance_clock(frame);
    const int last_form = painter_.first_form();
    painter_.paint(Scene(frame.input), shape(), now_, settings(), **atlas_);
    if (painter_.first_form() != last_form) {
      constexpr std::array kForms{"in full", "small, for a crowd",
                                  "only ids or names, for a crowd"};
      log_decision(element(), std::format("captions: {}", kForms.at(painter_.first_form())));
    }
    return painter_.shapes().empty() ? Work::kNone : Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    Atlas& atlas = **atlas_;
    const std::optional stream = executor().stream;
    if (!stream) {
      cpu::draw(in, out, painter_.shapes(), atlas.pixels().data());
      return;
    }
    mirror(std::as_bytes(atlas.pixels()), atlas.take_first_new(), glyphs_);
    mirror(tiler_.sort(painter_.shapes(), {in.width(), in.height()}), 0, tiles_);
    cuda::draw(in, out, tiler_.view_at(tiles_.memory.get()), glyphs_.memory.get(), *stream);
  }

 private:
  struct OnGpu {
    driver::Memory memory;
    std::size_t bytes = 0;
  };

  // It also runs forward in a video that is played backward, or has no timestamps.
  void advance_clock(const FrameInfo& frame) {
    const GstClockTime last = std::exchange(last_time_, frame.stream_time);
    GstClockTime step = frame.duration > 0 ? frame.duration : GST_SECOND / 30;
    if (GST_CLOCK_TIME_IS_VALID(last) && GST_CLOCK_TIME_IS_VALID(last_time_)) {
      step = std::max(last, last_time_) - std::min(last, last_time_);
    }
    now_ += static_cast<double>(step) / GST_SECOND;
  }

  // `copy` already has the bytes before `first_new`.
  void mirror(std::span<const std::byte> bytes, std::size_t first_new, OnGpu& copy) {
    if (bytes.size() > copy.bytes) {
      // To free memory stalls the whole GPU, so the first size is enough for most streams.
      const std::size_t size = std::max(std::bit_ceil(bytes.size()), std::size_t{1} << 20U);
      drain();
      copy = {allocate(size), size};
      first_new = 0;
    }
    if (first_new < bytes.size()) {
      send(bytes.subspan(first_new), copy.memory.get() + first_new);
    }
  }

  Derived<std::tuple<std::string, int, int>, std::unique_ptr<Atlas>> atlas_;
  Painter painter_;
  GstClockTime last_time_ = GST_CLOCK_TIME_NONE;
  double now_ = 0;  // in seconds
  Tiler tiler_;
  OnGpu glyphs_;
  OnGpu tiles_;
};

}  // namespace
}  // namespace overlay

bool register_overlay(GstPlugin* plugin) { return register_element<overlay::Overlay>(plugin); }

}  // namespace cudavision
