// One grammar covers every form. A list holds numbers and other lists. A list in brackets with two
// numbers is a point, and any other, up to a semicolon, is a polygon.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "common/handles.h"
#include "regions/polygons.h"

namespace cudavision {
namespace {

constexpr std::size_t kMaxPoints = 16384;
constexpr int kMaxDepth = 8;
// A shape may overhang the frame. Numbers further out are pixels or percentages.
constexpr double kLeast = -1;
constexpr double kMost = 2;

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kDelimiters = " \t\r\n,;[]()";
constexpr std::size_t kMaxShown = 40;
constexpr char kEnd = '\0';
constexpr const char* kUsualForm = "Write polygons as in \"0.1,0.1 0.9,0.1 0.5,0.9; ...\".";
constexpr const char* kPointsForm = "Write points as in \"0.1,0.1 0.9,0.1\".";

// A polygon while it is read.
struct Draft {
  Polygon points;
  std::optional<double> x;              // waits for its y
  std::optional<bool> pairs_by_commas;  // as its first point does
};

class Parser {
 public:
  enum class Reads : std::uint8_t { kPolygons, kPoints };

  Parser(std::string_view text, Reads reads) : text_(text), reads_(reads) {}

  std::vector<Polygon> parse() && {
    Draft last = read_list(kEnd, 0);
    finish(last);
    if (reads_ == Reads::kPolygons && polygons_.empty() &&
        text_.find_first_of("[(") == std::string_view::npos) {
      fail("there is no point", "For no polygons, write [].");
    }
    return std::move(polygons_);
  }

 private:
  // Stops at `closer`, and returns what is not yet a polygon.
  Draft read_list(char closer, int depth) {
    Draft draft;
    char previous = ';';
    for (char next = peek(); next != closer; previous = std::exchange(next, peek())) {
      if (next == kEnd) {
        fail(std::format("\"{}\" is missing", closer), "Close every bracket.");
      } else if (next == ']' || next == ')') {
        fail(std::format("\"{}\" has no partner", next), "Check the brackets.");
      } else if (next == '[' || next == '(') {
        read_brackets(draft, next == '[' ? ']' : ')', depth + 1);
      } else if (next == ';') {
        finish(draft);
        ++at_;
      } else if (next != ',') {
        read_number(draft, previous == ',', depth);
      } else if (previous == ',' || previous == ';') {
        fail("a number is missing before the comma");
      } else {
        ++at_;
      }
    }
    return draft;
  }

  void read_brackets(Draft& outer, char closer, int depth) {
    if (depth > kMaxDepth) {
      fail(std::format("brackets are nested over {} deep", kMaxDepth));
    }
    require_whole_points(outer);
    ++at_;
    const std::size_t known = polygons_.size();
    Draft inner = read_list(closer, depth);
    require_whole_points(inner);
    if (inner.points.size() == 1 && polygons_.size() == known) {
      outer.points.push_back(inner.points.front());
    } else {
      finish(inner);
    }
    ++at_;
  }

  void read_number(Draft& draft, bool follows_comma, int depth) {
    const std::string_view word = text_.substr(at_, text_.find_first_of(kDelimiters, at_) - at_);
    const double value = coordinate(word);
    if (!draft.x) {
      // That may be a polygon a line, or one that is wrapped.
      if (reads_ == Reads::kPolygons && depth == 0 && !follows_comma && !draft.points.empty() &&
          follows_long_line_) {
        fail("a line break follows several points",
             "Put a semicolon between polygons, or join the lines of one.");
      }
      draft.x = value;
    } else {
      draft.points.push_back({*draft.x, value});
      draft.x.reset();
      // Otherwise two slips, or points of three numbers, would pair up wrongly and pass.
      if (std::exchange(draft.pairs_by_commas, follows_comma) == !follows_comma) {
        fail("a point does not have two numbers");
      }
      if (++point_count_ > kMaxPoints) {
        fail(std::format("there are over {} points", kMaxPoints),
             reads_ == Reads::kPolygons ? "Use a mask image instead." : "Use fewer.");
      }
      ++points_in_line_;
    }
    at_ += word.size();
  }

  [[nodiscard]] double coordinate(std::string_view word) const {
    double value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error != std::errc{} || end != word.end() || !std::isfinite(value)) {
      const OwnedString shown = valid_utf8(std::string(word, 0, kMaxShown));
      fail(std::format("\"{}\" is not a number", shown.get()));
    }
    if (value < kLeast || value > kMost) {
      fail(std::format("{} is far outside 0..1", value),
           "Divide pixel coordinates by the frame's width and height, and use a decimal point.");
    }
    return value;
  }

  void finish(Draft& draft) {
    require_whole_points(draft);
    if (const std::size_t count = draft.points.size();
        count >= (reads_ == Reads::kPolygons ? 3 : 1)) {
      polygons_.push_back(std::move(draft.points));
    } else if (count > 0) {
      fail(std::format("it ends after {} of at least 3 points", count));
    }
    draft = {};
  }

  void require_whole_points(const Draft& draft) const {
    if (draft.x) {
      fail("the count of numbers is odd, so a point lacks its y");
    }
  }

  // Skips spaces.
  char peek() {
    const std::size_t next = std::min(text_.find_first_not_of(kSpace, at_), text_.size());
    const bool breaks_line =
        text_.substr(at_, next - at_).find_first_of("\r\n") != std::string_view::npos;
    follows_long_line_ = breaks_line && std::exchange(points_in_line_, 0) >= 3;
    at_ = next;
    return at_ < text_.size() ? text_[at_] : kEnd;
  }

  [[noreturn]] void fail(const std::string& cause, const char* remedy = nullptr) const {
    if (reads_ == Reads::kPoints) {
      throw std::invalid_argument(std::format("{}. {}", cause, remedy ? remedy : kPointsForm));
    }
    throw std::invalid_argument(
        std::format("polygons is malformed at character {}, in polygon {}: {}. {}", at_ + 1,
                    polygons_.size() + 1, cause, remedy ? remedy : kUsualForm));
  }

  std::string_view text_;
  Reads reads_;
  std::size_t at_ = 0;
  std::size_t point_count_ = 0;
  int points_in_line_ = 0;
  bool follows_long_line_ = false;
  std::vector<Polygon> polygons_;
};

}  // namespace

std::vector<Polygon> parse_polygons(std::string_view text) {
  return text.empty() ? std::vector<Polygon>{} : Parser(text, Parser::Reads::kPolygons).parse();
}

Polygon parse_points(std::string_view text) {
  std::vector<Polygon> lists = Parser(text, Parser::Reads::kPoints).parse();
  if (lists.size() > 1) {
    throw std::invalid_argument("there are several lists of points. Give each its own name.");
  }
  return lists.empty() ? Polygon{} : std::move(lists.front());
}

}  // namespace cudavision
