// Darkens the frame towards its corners.
PARAM(amount, 0.8);
PARAM(radius, 0.3);  // where it starts, as a part of the way from the centre to a corner

Color pixel(const Frame& in, int x, int y) {
  const float reach =
      hypot(2 * x + 1 - in.width, 2 * y + 1 - in.height) / hypot(in.width, in.height);
  return in.at(x, y) * Color(1 - amount * smoothstep(radius, 1, reach));
}
