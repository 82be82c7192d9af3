// The brightest value of each channel in a square. Bright things grow by `radius` pixels.
PARAM(radius, 1);

Color pixel(const Frame& in, int x, int y) {
  const int reach = radius;
  Color brightest = in.at(x, y);
  for (int dy = -reach; dy <= reach; ++dy) {
    for (int dx = -reach; dx <= reach; ++dx) {
      brightest = max(brightest, in.at(x + dx, y + dy));
    }
  }
  return brightest;
}
