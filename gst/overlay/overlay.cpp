#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <numbers>

#include "common/derived.h"
#include "draw/draw.h"
#include "element/filter.h"
#include "elements.h"
#include "meta/scene.h"
#include "overlay/typesetter.h"
#include "planes/planes.h"

namespace cudavision {
namespace {

using Color = std::array<double, 3>;

// Light enough for black text, and distinct to colour-blind eyes.
constexpr std::array<Color, 6> kBoxColors{{{1, 0.85, 0.2},
                                           {0.4, 0.8, 1},
                                           {0.3, 0.9, 0.65},
                                           {1, 0.65, 0.3},
                                           {0.95, 0.65, 0.85},
                                           {0.9, 0.9, 0.9}}};
constexpr Color kBlack{0, 0, 0};
constexpr Color kWhite{1, 1, 1};
constexpr int kLeastFontPixels = 12;

// After those of the table, each number turns the hue by the golden angle, which keeps numbers
// that are close far apart.
Color numbered_color(std::uint32_t number) {
  if (number < kBoxColors.size()) {
    return kBoxColors.at(number);
  }
  const double hue = 6 * std::fmod(number * std::numbers::phi, 1);
  const double saturation = number % 2 == 0 ? 0.65 : 0.4;
  const auto channel = [&](double offset) {
    const double sector = std::fmod(offset + hue, 6);
    return 1 - saturation * std::clamp(std::min(sector, 4 - sector), 0.0, 1.0);
  };
  return {channel(5), channel(3), channel(1)};
}

// For the labels whose class has an id. Each detector has numbers of its own, as all begin at 0.
std::map<std::string, std::uint32_t> number_classes(const Scene& scene) {
  constexpr std::uint32_t kNumbersEach = 1001;
  std::map<std::string, std::uint32_t> numbers;
  for (std::uint32_t first = 0; const DetectorResults& found : scene.detections()) {
    for (const Detection& detection : found.detections) {
      if (detection.class_id >= 0) {
        numbers.try_emplace(detection.label, first + detection.class_id);
      }
    }
    first += kNumbersEach;
  }
  return numbers;
}

struct OverlaySettings {
  std::string font = "Sans Bold";
  double text_size = 0.04;
  int top_k = 5;
};

class Overlay : public Filter<OverlaySettings> {
 public:
  static constexpr ElementNames kNames{"cudaoverlay", "GstCudaOverlay", "CUDA results overlay",
                                       "Filter/Editor/Video/Hardware",
                                       "Draws the classes and boxes that are on the buffer"};

  static void declare(Properties<Settings>& table) {
    table.utf8_text("font", &Settings::font, "A family and a style, as Pango names them");
    table.number("text-size", &Settings::text_size, 0, 0.25,
                 "As a part of the frame's shorter side; never under 12 pixels");
    table.number("top-k", &Settings::top_k, 0, 100,
                 "The most classes of the whole frame that are drawn from each result");
  }

  Work prepare(const FrameInfo& frame) override {
    const Scene scene(frame.input);
    objects_ = scene.objects();
    rankings_ = scene.rankings();
    class_numbers_ = number_classes(scene);
    for (SceneObject& found : objects_) {
      found.box = intersection(found.box, {0, 0, shape().width(), shape().height()});
    }
    std::erase_if(objects_, [](const SceneObject& found) { return found.box.is_empty(); });
    const int pixels = static_cast<int>(
        std::lround(settings().text_size * std::min(shape().width(), shape().height())));
    const std::tuple style{settings().font, std::max(pixels, kLeastFontPixels), shape().width()};
    typesetter_.update(style, [&](const auto& /*source*/) {
      auto made = std::make_from_tuple<Typesetter>(style);
      // Room for hundreds of labels, and for a few as wide as the frame.
      const std::size_t height = made.line_height();
      atlas_bytes_ =
          std::min(height * std::max<std::size_t>(2048 * height, 4 * (shape().width() + 2)),
                   std::size_t{256} << 20U);
      drain();
      atlas_ = allocate(atlas_bytes_);
      forget_texts();
      return made;
    });
    return objects_.empty() && rankings_.empty() ? Work::kNone : Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    if (!lay_out()) {
      forget_texts();
      lay_out();  // what does not fit even now is left out
    }
    copy_image(in, out, executor());
    draw(out, plates_, executor());
  }

 private:
  struct Text {
    int width;
    const std::uint8_t* coverage;
  };

  [[nodiscard]] int line_height() const { return typesetter_->line_height(); }

  void forget_texts() {
    texts_.clear();
    atlas_used_ = 0;
  }

  // Each text is rasterised and uploaded once. Null if the atlas is full.
  const Text* find_text(const std::string& words) {
    if (const auto known = texts_.find(words); known != texts_.end()) {
      return &known->second;
    }
    const Bitmap line = typesetter_->render(words);
    if (atlas_used_ + line.values.size() > atlas_bytes_) {
      return nullptr;
    }
    const driver::Memory place(atlas_, atlas_.get() + atlas_used_);
    upload(std::as_bytes(std::span(line.values)), place);
    atlas_used_ += line.values.size();
    return &texts_.emplace(words, Text{line.width, place.get()}).first->second;
  }

  // The label and the percentage are separate texts, as the one stays while the other changes. The
  // line is moved to lie within the frame.
  bool add_line(const std::string& label, std::optional<double> confidence, Point<int> at,
                const Color& color, const Color& ink) {
    const Text* name = find_text(label);
    // Some detectors give -1 for "unknown".
    const bool has_share = confidence && *confidence >= 0 && *confidence <= 1;
    const Text* share = has_share ? find_text(std::format("{:.0f}%", 100 * *confidence)) : name;
    if (name == nullptr || share == nullptr) {
      return false;
    }
    int x = std::max(std::min(at.x, shape().width() - name->width - (has_share ? share->width : 0)),
                     0) /
            2 * 2;
    const int y = std::max(std::min(at.y, shape().height() - line_height()), 0) / 2 * 2;
    const std::array texts{name, share};
    for (const Text* text : std::span(texts).first(has_share ? 2 : 1)) {
      plates_.push_back({{x, y, x + text->width, y + line_height()}, color, ink, text->coverage});
      x += text->width;
    }
    return true;
  }

  void add_outline(const Box& box, const Color& color) {
    const int line = 2 * divide_up(line_height(), 24);
    const auto [left, top, right, bottom] = box;
    for (const Box& side :
         {Box{left, top, right, top + line}, Box{left, bottom - line, right, bottom},
          Box{left, top, left + line, bottom}, Box{right - line, top, right, bottom}}) {
      plates_.push_back({intersection(side, box), color});
    }
  }

  // The lines stand on the box if there is room, and else hang inside it.
  bool add_caption(const SceneObject& found, const Color& color) {
    const int lines = static_cast<int>(found.rankings.size()) + (found.label.empty() ? 0 : 1);
    const int above = found.box.top - lines * line_height();
    Point<int> at{found.box.left, above >= 0 ? above : found.box.top};
    bool fits = true;
    const auto add = [&](const std::string& label, std::optional<double> confidence) {
      fits &= add_line(label, confidence, at, color, kBlack);
      at.y += line_height();
    };
    if (!found.label.empty()) {
      add(found.label, found.confidence);
    }
    for (const Ranking& ranking : found.rankings) {
      add(ranking.front().label, ranking.front().confidence);
    }
    return fits;
  }

  [[nodiscard]] Color color_of(const SceneObject& found) const {
    const auto known = class_numbers_.find(found.label);
    return numbered_color(known != class_numbers_.end() ? known->second
                                                        : g_str_hash(found.label.c_str()));
  }

  // Returns whether all texts fitted the atlas.
  bool lay_out() {
    plates_.clear();
    bool fits = true;
    for (const SceneObject& found : objects_) {
      add_outline(found.box, color_of(found));
    }
    for (const SceneObject& found : objects_) {
      fits &= add_caption(found, color_of(found));
    }
    int y = 0;
    for (const Ranking& ranking : rankings_) {
      for (const RankedClass& ranked :
           std::span(ranking).first(std::min<std::size_t>(ranking.size(), settings().top_k))) {
        if (y == 0 || y + line_height() <= shape().height()) {
          fits &= add_line(ranked.label, ranked.confidence, {0, y}, kBlack, kWhite);
        }
        y += line_height();
      }
    }
    return fits;
  }

  std::vector<SceneObject> objects_;
  std::vector<Ranking> rankings_;
  std::map<std::string, std::uint32_t> class_numbers_;
  std::vector<Plate> plates_;
  Derived<std::tuple<std::string, int, int>, Typesetter> typesetter_;
  driver::Memory atlas_;
  std::size_t atlas_bytes_ = 0;
  std::size_t atlas_used_ = 0;
  std::map<std::string, Text> texts_;
};

}  // namespace

bool register_overlay(GstPlugin* plugin) { return register_element<Overlay>(plugin); }

}  // namespace cudavision
