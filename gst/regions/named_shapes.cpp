#include "regions/named_shapes.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>
#include <stdexcept>

#include "readers/regex.h"

namespace cudavision {
namespace {

constexpr std::size_t kMostShapes = 256;
constexpr std::size_t kMostCorners = 256;
constexpr std::size_t kMostNameBytes = 200;

const char* noun_for(ShapeKind kind) { return kind == ShapeKind::kZone ? "zone" : "line"; }

const char* example_of(ShapeKind kind) {
  return kind == ShapeKind::kZone ? "shelf: 0.1,0.1 0.4,0.1 0.4,0.5" : "gate: 0.75,1 0.75,0";
}

std::string_view without_spaces(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

bool misses_frame(const Polygon& points) {
  return std::ranges::any_of(std::array{&Point<double>::x, &Point<double>::y}, [&](auto axis) {
    const auto [least, most] = std::ranges::minmax(points | std::views::transform(axis));
    return most <= 0 || least >= 1;
  });
}

// Completes 'The zone "shelf" ...'. It is empty if nothing is wrong.
std::string fault_of(ShapeKind kind, const Polygon& points) {
  constexpr double kNothing = 1e-9;
  if (kind == ShapeKind::kLine) {
    if (points.size() != 2) {
      return std::format(R"(has too {} points: {}, and a line has 2. Write it as in "{}".)",
                         points.size() < 2 ? "few" : "many", points.size(), example_of(kind));
    }
    if (std::hypot(points[1].x - points[0].x, points[1].y - points[0].y) < kNothing) {
      return "has no length. Give it two different points.";
    }
  } else if (points.size() < 3) {
    return std::format(
        "has too few points: {}, and a zone needs at least 3. Give all its corners, or put a line "
        "in `lines`.",
        points.size());
  } else if (points.size() > kMostCorners) {
    return std::format("has {} points, and the limit is {}. Use fewer.", points.size(),
                       kMostCorners);
  } else if (enclosed_area(points) < kNothing) {
    return "has no area, or its edges cross. Give its corners in their order around it.";
  }
  return misses_frame(points) ? "lies outside the frame or along its edge, where no object can "
                                "pass it. Move it within 0..1."
                              : "";
}

}  // namespace

void NamedShapes::add(ShapeKind kind, std::string_view name, std::string_view points) {
  name = without_spaces(name);
  const auto fault = [&](const std::string& text) {
    return std::invalid_argument(std::format(R"(The {} "{:.60}" {})", noun_for(kind), name, text));
  };
  if (name.empty()) {
    throw std::invalid_argument(std::format(R"(The {} "{:.60}" has no name. Write it as in "{}".)",
                                            noun_for(kind), points, example_of(kind)));
  }
  if (name.size() > kMostNameBytes || !g_utf8_validate_len(name.begin(), name.size(), nullptr)) {
    throw std::invalid_argument(
        std::format(R"(A {}'s name must be text of at most {} bytes, and "{:.60}" is not.)",
                    noun_for(kind), kMostNameBytes, name.substr(0, name.find('\0'))));
  }
  if (std::ranges::find(all_, name, &NamedShape::name) != all_.end()) {
    throw fault("has a repeated name. Give each zone and each line a name of its own.");
  }
  if (all_.size() == kMostShapes) {
    throw fault(std::format("is past the limit of {} zones and lines. Use fewer.", kMostShapes));
  }
  NamedShape shape{kind, std::string(name), {}};
  try {
    shape.points = parse_points(points);
  } catch (const std::invalid_argument& error) {
    throw fault(std::format("is malformed: {}", error.what()));
  }
  if (const std::string text = fault_of(kind, shape.points); !text.empty()) {
    throw fault(text);
  }
  all_.push_back(std::move(shape));
}

void NamedShapes::add_text(ShapeKind kind, std::string_view text) {
  // A line of the text that has a name starts a shape, as a semicolon does.
  const std::string joined = Regex(R"(\n(?=[^\n;:]*+:))").replace(text, ";");
  for (const auto part : std::views::split(joined, ';')) {
    const std::string_view entry = without_spaces({part.begin(), part.end()});
    if (entry.empty() || entry == "[]") {
      continue;
    }
    const std::size_t colon = entry.rfind(':');  // a name may hold one too
    const bool is_named = colon != std::string_view::npos;
    const std::string_view name = entry.substr(0, is_named ? colon : 0);
    if (!Regex(R"([\d.]\s*+,\s*+[-\d.]++[\s,)\]]++[(\[]*+[-\d.])").find(name).empty()) {
      throw std::invalid_argument(
          std::format(R"(There are points in the name "{:.60}". Put a semicolon between two {}s.)",
                      name, noun_for(kind)));
    }
    add(kind, name, without_spaces(entry.substr(is_named ? colon + 1 : 0)));
  }
}

}  // namespace cudavision
