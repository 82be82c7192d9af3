#include "overlay/label.h"

#include <algorithm>
#include <cmath>

namespace cudavision::overlay {
namespace {

Box shifted(const Box& box, int x, int y) {
  return {box.left + x, box.top + y, box.right + x, box.bottom + y};
}

// In a label, as parts of the line's height.
constexpr double kArrowLength = 0.55;
constexpr double kArrowWidth = 0.1;

}  // namespace

void draw_arrow(Drawing& drawing, Point<double> at, Point<double> way, double length, double width,
                const Drawing::Paint& paint) {
  const auto point = [&](double along, double across) {
    return Point<double>{at.x + length * (along * way.x - across * way.y),
                         at.y + length * (along * way.y + across * way.x)};
  };
  for (const Point<double> end : {point(-0.5, 0), point(0.15, -0.33), point(0.15, 0.33)}) {
    drawing.add_stroke(point(0.5, 0), end, width, paint);
  }
}

void Label::start_word() {
  if (std::exchange(is_line_open_, true)) {
    pen_.x += line_height() / 4;
  } else {
    pen_ = {indent_ + margin_, size_.height};
    size_.height += line_height();
  }
}

void Label::advance(int pixels) {
  pen_.x += pixels;
  size_.width = std::max(size_.width, round_up(pen_.x + margin_, 2));
}

void Label::append(const std::string& words) {
  Text text = atlas_->find(words, text_size_);
  text.box = shifted(text.box, pen_.x, pen_.y);
  texts_.push_back(text);
  advance(text.advance);
}

void Label::end_heading() {
  end_line();
  text_size_ = TextSize::kSmall;
}

void Label::add_words(const std::string& words) {
  if (!words.empty()) {
    start_word();
    append(words);
  }
}

void Label::add_number(std::string_view figures) {
  start_word();
  for (const char figure : figures) {
    append({figure});
  }
}

void Label::add_confidence(std::optional<double> confidence) {
  if (confidence && *confidence >= 0 && *confidence <= 1) {
    add_number(std::to_string(std::lrint(100 * *confidence)) + '%');
  }
}

void Label::add_arrow(Point<double> way) {
  start_word();
  const int height = line_height();
  const int width = static_cast<int>((kArrowLength + kArrowWidth) * height);
  arrows_.push_back({{pen_.x + width / 2.0, pen_.y + (height - 1) / 2.0}, way, height});
  advance(width - height / 8);
}

void Label::draw(Drawing& drawing, Point<int> at, const Drawing::Paint& plate,
                 const Drawing::Paint& ink) const {
  drawing.add_box({at.x, at.y, at.x + size_.width, at.y + size_.height}, plate);
  for (const Text& text : texts_) {
    drawing.add_text(shifted(text.box, at.x, at.y), text.offset, ink);
  }
  for (const Arrow& arrow : arrows_) {
    draw_arrow(drawing, {at.x + arrow.at.x, at.y + arrow.at.y}, arrow.way,
               kArrowLength * arrow.line_height, kArrowWidth * arrow.line_height, ink);
  }
}

}  // namespace cudavision::overlay
