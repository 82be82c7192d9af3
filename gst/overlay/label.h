// Lines of text on a plate, put together from what is in the atlas.
#pragma once

#include <optional>

#include "draw/drawing.h"
#include "overlay/atlas.h"

namespace cudavision::overlay {

// An arrow of that length whose middle is `at`. `way` is a unit vector.
void draw_arrow(Drawing& drawing, Point<double> at, Point<double> way, double length, double width,
                const Drawing::Paint& paint);

// What is added goes on its last line, after a space.
class Label {
 public:
  Label(Atlas& atlas, TextSize size, int indent = 0)
      : atlas_(&atlas),
        text_size_(size),
        margin_(atlas.typesetter(size).margin()),
        indent_(indent) {}

  void add_words(const std::string& words);
  // Set figure by figure, so that a new number needs no new text.
  void add_number(std::string_view figures);
  // Nothing for one outside 0..1, as some detectors give -1 for "unknown".
  void add_confidence(std::optional<double> confidence);
  void add_arrow(Point<double> way);
  void end_line() { is_line_open_ = false; }
  // The lines that follow are in small text.
  void end_heading();

  // Even, so that labels at even places share no chroma sample. 0x0 if nothing was added.
  [[nodiscard]] Size size() const { return size_; }
  void draw(Drawing& drawing, Point<int> at, const Drawing::Paint& plate,
            const Drawing::Paint& ink) const;

 private:
  struct Arrow {
    Point<double> at;
    Point<double> way;
    int line_height;
  };

  [[nodiscard]] int line_height() const { return atlas_->typesetter(text_size_).line_height(); }
  void start_word();
  void advance(int pixels);
  void append(const std::string& words);

  Atlas* atlas_;
  TextSize text_size_;
  int margin_;
  int indent_;
  std::vector<Text> texts_;  // with their boxes in the label
  std::vector<Arrow> arrows_;
  Size size_;
  Point<int> pen_{};  // the top of the last line, at its end
  bool is_line_open_ = false;
};

}  // namespace cudavision::overlay
