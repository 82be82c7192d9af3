// A guide gives a GPU a map's sources nearly, in a few float instructions each.
//
// Across a large frame, float cannot hold a position finely enough. A guide therefore counts from a
// pixel nearby. It has:
//   bool is_used()
//   float error                     the most by which a source is off, in pixels
//   Column column(int x, int top)   for kGuideRows pixels, where `top` is a multiple of that
// and it may have:
//   bool moves(Box pixels)          false only if they all stay where they are
//
// A Column has:
//   bool is_close                   if not, the map must do, and the rest means nothing
//   bool is_inside                  true only if every source, even snapped, has four neighbours
//   Point<int> origin               a pixel of the plane
//   Point<float> at(int row)        the source, counted from the origin
//   bool stays(int row)             true only if the source is the pixel itself, with no error
//   static bool kTouchesEdges       whether sources often lie on the plane's last row or column
#pragma once

namespace cudavision {

inline constexpr int kGuideRows = 16;

struct NoGuide {};

}  // namespace cudavision
