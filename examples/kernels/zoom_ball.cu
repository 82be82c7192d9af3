// A ball of glass that rolls from right to left, as cudazoomball makes it.
PARAM(zoom, 2.5);
PARAM(radius, 0.5);  // as a part of the height
PARAM(sweep, 5);     // seconds to cross the frame, or 0 to stand in its middle

Color pixel(const Frame& in, int x, int y) {
  const float size = radius * in.height;
  const float way = sweep > 0 ? fract(in.time / sweep) : 0.5f;
  const float cx = mix(in.width + size, -size, way), cy = in.height / 2.0f;
  const float reach = hypot(x - cx, y - cy) / size;
  if (reach >= 1) {
    return in.at(x, y);
  }
  const float scale = 1 + (zoom - 1) * cos(reach * pi / 2);
  return in.sample(cx + (x - cx) / scale, cy + (y - cy) / scale);
}
