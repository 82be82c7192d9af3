// Takes out one colour, whatever its brightness. Where it was, the frame becomes transparent, or
// black in a format without alpha.
PARAM(red, 0.0);
PARAM(green, 0.7);
PARAM(blue, 0.25);
PARAM(tolerance, 0.15);  // chroma this near to the key's is taken out,
PARAM(softness, 0.1);    // and it fades back in over this much more

Color pixel(const Frame& in, int x, int y) {
  const Color color = in.at(x, y);
  const Color apart = color - Color(red, green, blue);
  const float distance = hypot(0.564f * (apart.b - luma(apart)), 0.713f * (apart.r - luma(apart)));
  return color * smoothstep(tolerance, tolerance + softness, distance);
}
