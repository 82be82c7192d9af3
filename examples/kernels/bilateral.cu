// Smooths surfaces and keeps edges: a neighbour counts for less the more its colour differs.
PARAM(radius, 3);
PARAM(sigma_space, 3.0);  // in pixels
PARAM(sigma_color, 0.2);  // of the differences in R, G and B, added up

Color pixel(const Frame& in, int x, int y) {
  const Color center = in.at(x, y);
  const int reach = radius;
  Color sum;
  float total = 0;
  for (int dy = -reach; dy <= reach; ++dy) {
    for (int dx = -reach; dx <= reach; ++dx) {
      if (dx * dx + dy * dy <= reach * reach) {
        const Color other = in.at(x + dx, y + dy);
        const float unlike = dot(abs(other - center), Color(1)) / sigma_color;
        const float far = (dx * dx + dy * dy) / (sigma_space * sigma_space);
        const float weight = exp(-(far + unlike * unlike) / 2);
        sum += weight * other;
        total += weight;
      }
    }
  }
  return sum / total;
}
