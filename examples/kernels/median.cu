// The median of each channel over 3x3 pixels. It removes specks and keeps edges.

Color middle(Color a, Color b, Color c) { return max(min(a, b), min(max(a, b), c)); }

Color pixel(const Frame& in, int x, int y) {
  Color low[3], mid[3], high[3];
  for (int i = 0; i < 3; ++i) {
    const Color a = in.at(x + i - 1, y - 1), b = in.at(x + i - 1, y), c = in.at(x + i - 1, y + 1);
    low[i] = min(min(a, b), c);
    mid[i] = middle(a, b, c);
    high[i] = max(max(a, b), c);
  }
  // With each column in order, only three of the nine can still be the median.
  return middle(max(max(low[0], low[1]), low[2]), middle(mid[0], mid[1], mid[2]),
                min(min(high[0], high[1]), high[2]));
}
