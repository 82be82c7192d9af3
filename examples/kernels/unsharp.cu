// An unsharp mask: it adds to each pixel its difference from a small blur.
PARAM(amount, 1.5);

Color pixel(const Frame& in, int x, int y) {
  Color blur;
  for (int dy = -1; dy <= 1; ++dy) {
    blur += (2 - abs(dy)) * (in.at(x - 1, y + dy) + 2 * in.at(x, y + dy) + in.at(x + 1, y + dy));
  }
  return in.at(x, y) + amount * (in.at(x, y) - blur / 16);
}
