// The darkest value of each channel in a square. Dark things grow by `radius` pixels.
PARAM(radius, 1);

Color pixel(const Frame& in, int x, int y) {
  const int reach = radius;
  Color darkest = in.at(x, y);
  for (int dy = -reach; dy <= reach; ++dy) {
    for (int dx = -reach; dx <= reach; ++dx) {
      darkest = min(darkest, in.at(x + dx, y + dy));
    }
  }
  return darkest;
}
