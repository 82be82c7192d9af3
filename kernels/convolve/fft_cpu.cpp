// Correlation as a product of spectra. Every transform works on several lines at once, one in
// each lane, and leaves its frequencies in bit-reversed order, which a product does not mind.
#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <numbers>
#include <span>
#include <vector>

#include "convolve/sums_cpu.h"
#include "core/parallel.h"

namespace cudavision::cpu {
namespace fft {

template <class Real>
constexpr int kLanes = Simd<Real>::kLanes;
constexpr int kLongest = FftTile::kLongestSide;

// One complex point of each lane's line.
template <class Real>
struct alignas(64) Points {  // NOLINT(misc-use-internal-linkage): a Spectrum holds them
  typename Simd<Real>::Vector re;
  typename Simd<Real>::Vector im;

  Points operator+(const Points& other) const { return {re + other.re, im + other.im}; }
  Points operator-(const Points& other) const { return {re - other.re, im - other.im}; }
  Points operator*(const Points& other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  Points operator*(std::complex<Real> turn) const {
    return {re * turn.real() - im * turn.imag(), re * turn.imag() + im * turn.real()};
  }
  // The same as `*this * -i`.
  [[nodiscard]] Points quarter_turned() const { return {im, -re}; }
};

namespace {

// The roots of unity, clockwise.
template <class Real>
const std::complex<Real>* turns() {
  static const auto kTurns = [] {
    std::array<std::complex<Real>, kLongest> roots;
    for (int index = 0; index < kLongest; ++index) {
      roots[index] = std::polar(1.0, -2 * std::numbers::pi * index / kLongest);
    }
    return roots;
  }();
  return kTurns.data();
}

// Calls butterfly(a, b, c, d, turn) for the points that lie a quarter of a span apart.
template <class Real, class Butterfly>
void for_each_four(std::span<Points<Real>> line, int span, const Butterfly& butterfly) {
  const int quarter = span / 4;
  for (int index = 0; index < quarter; ++index) {
    for (int first = index; first < std::ssize(line); first += span) {
      butterfly(line[first], line[first + quarter], line[first + 2 * quarter],
                line[first + 3 * quarter], index * (kLongest / span));
    }
  }
}

// The stage that is left over where the length is no power of 4. It is its own inverse.
template <class Real>
void join_neighbours(std::span<Points<Real>> line) {
  for (std::size_t index = 0; index < line.size(); index += 2) {
    const Points<Real> difference = line[index] - line[index + 1];
    line[index] = line[index] + line[index + 1];
    line[index + 1] = difference;
  }
}

template <class Real>
void forward(std::span<Points<Real>> line, const std::complex<Real>* roots) {
  auto span = static_cast<int>(line.size());
  for (; span >= 4; span /= 4) {
    for_each_four(line, span, [=](auto& a, auto& b, auto& c, auto& d, int turn) {
      const auto even_sum = a + c;
      const auto even_difference = a - c;
      const auto odd_sum = b + d;
      const auto odd_difference = (b - d).quarter_turned();
      a = even_sum + odd_sum;
      b = (even_sum - odd_sum) * roots[2 * turn];
      c = (even_difference + odd_difference) * roots[turn];
      d = (even_difference - odd_difference) * roots[3 * turn];
    });
  }
  if (span == 2) {
    join_neighbours(line);
  }
}

// Undoes forward(), but for a factor of the length.
template <class Real>
void backward(std::span<Points<Real>> line, const std::complex<Real>* roots) {
  int span = 4;
  if (std::countr_zero(line.size()) % 2 == 1) {
    join_neighbours(line);
    span = 8;
  }
  for (; span <= std::ssize(line); span *= 4) {
    for_each_four(line, span, [=](auto& a, auto& b, auto& c, auto& d, int turn) {
      const auto second = b * std::conj(roots[2 * turn]);
      const auto third = c * std::conj(roots[turn]);
      const auto fourth = d * std::conj(roots[3 * turn]);
      const auto even_sum = a + second;
      const auto odd_sum = a - second;
      const auto even_difference = third + fourth;
      const auto odd_difference = (third - fourth).quarter_turned();
      a = even_sum + even_difference;
      b = odd_sum - odd_difference;
      c = even_sum - even_difference;
      d = odd_sum + odd_difference;
    });
  }
}

// Of a square, with as many points as there are lanes.
template <class Real>
void transpose(const Points<Real>* __restrict from, Points<Real>* __restrict to) {
  for (int line = 0; line < kLanes<Real>; ++line) {
    for (int point = 0; point < kLanes<Real>; ++point) {
      to[line].re[point] = from[point].re[line];
      to[line].im[point] = from[point].im[line];
    }
  }
}

// A tile as strips with a column in each lane. A strip fits the first-level cache.
template <class Real>
class Strips {
 public:
  explicit Strips(const FftTile& tile) : width_(tile.width), height_(tile.height) {
    thread_local std::vector<Points<Real>> memory;
    memory.resize(std::max<std::size_t>(memory.size(), (count() + 1) * kLongest + count()));
    points_ = memory.data();
  }

  // fill(x, strip) sets the columns from x on.
  template <class Fill>
  void transform_columns(const Fill& fill) const {
    on_this_thread(0, count(), [&](int index) {
      fill(index * kLanes<Real>, strip(index));
      forward(strip(index), roots_);
    });
  }

  // use(first, rows) gets the spectra of a row in each lane, which are the tile's points from
  // `first` on. With kAndBack they are transformed back afterwards.
  template <bool kAndBack, class Use>
  void transform_rows(const Use& use) const {
    const std::span rows(strip(count()).data(), width_);
    on_this_thread(0, height_ / kLanes<Real>, [&](int group) {
      for (int index = 0; index < count(); ++index) {
        transpose(&strip(index)[group * kLanes<Real>], &rows[index * kLanes<Real>]);
      }
      forward(rows, roots_);
      use(group * width_, rows);
      if constexpr (kAndBack) {
        backward(rows, roots_);
        for (int index = 0; index < count(); ++index) {
          transpose(&rows[index * kLanes<Real>], &strip(index)[group * kLanes<Real>]);
        }
      }
    });
  }

  // take(x, strip) gets the columns from x on, until there have been `columns`.
  template <class Take>
  void restore_columns(int columns, const Take& take) const {
    on_this_thread(0, divide_up(columns, kLanes<Real>), [&](int index) {
      backward(strip(index), roots_);
      take(index * kLanes<Real>, strip(index));
    });
  }

 private:
  [[nodiscard]] int count() const { return width_ / kLanes<Real>; }
  // The gap keeps a row's points in different sets of the cache.
  [[nodiscard]] std::span<Points<Real>> strip(int index) const {
    return {points_ + index * (height_ + 1), static_cast<std::size_t>(height_)};
  }

  int width_;
  int height_;
  const std::complex<Real>* roots_ = turns<Real>();
  Points<Real>* points_;
};

// Of the weights turned by half a turn about the tile's origin, which makes a correlation.
template <class Real>
std::vector<Points<Real>> transformed(const Weights& weights, const FftTile& tile) {
  std::vector<Points<Real>> spectrum(tile.width * tile.height / kLanes<Real>);
  const Strips<Real> strips(tile);
  strips.transform_columns([&](int first, std::span<Points<Real>> strip) {
    std::ranges::fill(strip, Points<Real>{});
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const int x = (tile.width - first - lane) % tile.width;
      for (int y = 0; y < weights.height && x < weights.width; ++y) {
        strip[(tile.height - y) % tile.height].re[lane] =
            static_cast<Real>(weights.at(x, y) / (tile.width * tile.height));
      }
    }
  });
  strips.template transform_rows<false>([&](int first, std::span<Points<Real>> rows) {
    std::ranges::copy(rows, spectrum.begin() + first);
  });
  return spectrum;
}

template <class Real>
void correlate(const FloatPatch& source, int channel, const FftTile& tile,
               const std::vector<Points<Real>>& spectrum, Real bias, const FloatPatch& sums) {
  using Part = typename Simd<Real>::Vector Points<Real>::*;
  const int half = divide_up(sums.width, 2);
  const Strips<Real> strips(tile);
  strips.transform_columns([&](int first, std::span<Points<Real>> strip) {
    std::ranges::fill(strip, Points<Real>{});
    const auto read = [&](Part part, int x) {
      const int lanes = std::min(source.width - x, kLanes<Real>);
      for (int y = 0; y < source.height; ++y) {
        for (int lane = 0; lane < lanes; ++lane) {
          (strip[y].*part)[lane] = source.row(y)[(x + lane) * source.channels + channel];
        }
      }
    };
    read(&Points<Real>::re, first);
    read(&Points<Real>::im, half + first);
  });
  strips.template transform_rows<true>([&](int first, std::span<Points<Real>> rows) {
    for (int x = 0; x < tile.width; ++x) {
      rows[x] = rows[x] * spectrum[first + x];
    }
  });
  strips.restore_columns(half, [&](int first, std::span<Points<Real>> strip) {
    const auto write = [&](Part part, int x, int end) {
      const int lanes = std::min(end - x, kLanes<Real>);
      for (int y = 0; y < sums.height; ++y) {
        for (int lane = 0; lane < lanes; ++lane) {
          sums.row(y)[(x + lane) * sums.channels + channel] =
              static_cast<float>((strip[y].*part)[lane] + bias);
        }
      }
    };
    write(&Points<Real>::re, first, half);
    write(&Points<Real>::im, half + first, sums.width);
  });
}

}  // namespace
}  // namespace fft

struct Spectrum {
  Weights weights;
  FftTile tile;
  std::vector<fft::Points<float>> floats;  // one of the two is empty
  std::vector<fft::Points<double>> doubles;
};

FftTile FftTile::covering(int width, int height, const Weights& weights, bool in_double) {
  const auto side = [](int least) {
    return static_cast<int>(std::bit_ceil<unsigned>(std::max(least, Simd<float>::kLanes)));
  };
  return {side(divide_up(width, 2) + weights.width - 1), side(height + weights.height - 1),
          in_double};
}

std::shared_ptr<const Spectrum> spectrum_of(const PlaneConvolution& plan, const FftTile& tile) {
  const std::scoped_lock lock(plan.last_spectrum->mutex);
  std::shared_ptr<const Spectrum>& last = plan.last_spectrum->spectrum;
  if (!last || last->tile != tile || last->weights != plan.weights) {
    Spectrum made{plan.weights, tile};
    if (tile.in_double) {
      made.doubles = fft::transformed<double>(plan.weights, tile);
    } else {
      made.floats = fft::transformed<float>(plan.weights, tile);
    }
    last = std::make_shared<const Spectrum>(std::move(made));
  }
  return last;
}

void sum_by_fft(const FloatPatch& source, const Spectrum& spectrum, double bias,
                const FloatPatch& sums) {
  const FftTile& tile = spectrum.tile;
  for (int channel = 0; channel < source.colors(); ++channel) {
    tile.in_double
        ? fft::correlate(source, channel, tile, spectrum.doubles, bias, sums)
        : fft::correlate(source, channel, tile, spectrum.floats, static_cast<float>(bias), sums);
  }
}

}  // namespace cudavision::cpu
