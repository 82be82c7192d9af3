#include "regions/polygons.h"

#include <algorithm>
#include <cmath>

namespace cudavision {
namespace {

// The first pixel whose centre is at or past `position`, which is measured from the frame's edge.
int first_pixel_from(double position, int size) {
  return std::clamp(static_cast<int>(std::ceil(position - 0.5)), 0, size);
}

struct Edge {
  Point<double> top;
  Point<double> bottom;
  int first_row;
  int end_row;
  int winding;

  [[nodiscard]] double x_in_row(int y) const {
    return top.x + (y + 0.5 - top.y) * (bottom.x - top.x) / (bottom.y - top.y);
  }
};

struct Crossing {
  int x;
  int winding;
};

// Those that cross the centre line of some row, from the top down.
std::vector<Edge> edges_of(const Polygon& polygon, int width, int height) {
  std::vector<Edge> edges;
  Point<double> from{polygon.back().x * width, polygon.back().y * height};
  for (const Point<double>& corner : polygon) {
    const Point<double> to{corner.x * width, corner.y * height};
    const bool descends = from.y < to.y;
    const Point<double> top = descends ? from : to;
    const Point<double> bottom = descends ? to : from;
    const Edge edge{top, bottom, first_pixel_from(top.y, height),
                    first_pixel_from(bottom.y, height), descends ? 1 : -1};
    if (edge.first_row < edge.end_row) {
      edges.push_back(edge);
    }
    from = to;
  }
  std::ranges::sort(edges, {}, &Edge::first_row);
  return edges;
}

bool fill_between(std::vector<Crossing>& crossings, std::span<std::uint8_t> row) {
  std::ranges::sort(crossings, {}, &Crossing::x);
  int winding = 0;
  int x = 0;
  bool is_any = false;
  for (const Crossing& crossing : crossings) {
    if (winding != 0) {
      std::fill(row.begin() + x, row.begin() + crossing.x, std::uint8_t{255});
      is_any |= x < crossing.x;
    }
    winding += crossing.winding;
    x = crossing.x;
  }
  return is_any;
}

}  // namespace

double enclosed_area(const Polygon& polygon) {
  double twice = 0;
  for (Point<double> from = polygon.back(); const Point<double>& to : polygon) {
    twice += from.x * to.y - to.x * from.y;
    from = to;
  }
  return std::abs(twice) / 2;
}

bool fill_polygon(const Polygon& polygon, Bitmap& region) {
  const std::vector<Edge> edges = edges_of(polygon, region.width, region.height);
  auto next = edges.begin();
  std::vector<Edge> active;
  std::vector<Crossing> crossings;
  bool is_any = false;
  for (int y = 0; next != edges.end() || !active.empty(); ++y) {
    for (; next != edges.end() && next->first_row == y; ++next) {
      active.push_back(*next);
    }
    crossings.clear();
    for (const Edge& edge : active) {
      crossings.push_back({first_pixel_from(edge.x_in_row(y), region.width), edge.winding});
    }
    is_any |= fill_between(crossings, region.row(y));
    std::erase_if(active, [&](const Edge& edge) { return edge.end_row == y + 1; });
  }
  return is_any;
}

}  // namespace cudavision
