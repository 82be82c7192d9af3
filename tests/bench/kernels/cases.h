// The operations that are timed. ../cases.py gives PyTorch and OpenCV the same ones.
#pragma once

#include <string>

#include "convolve/weights.h"
#include "core/geometry.h"
#include "gaussian/gaussian.h"
#include "ring.h"

namespace cudavision::bench {

// A way of NPP's to do the same.
struct NppForm {
  Operation run;
  int tolerance;  // in levels, against ours; kAnyResult where it computes something else
  bool writes_16_bits = false;
};
inline constexpr int kAnyResult = 255;

struct Case {
  std::string name;
  // These take what they need besides the frames from the arena, and run on its executor.
  std::function<Operation(const Image& shape, Arena& arena)> ours;
  std::function<std::vector<NppForm>(const Image& shape, Arena& arena)> npp;
  int batch = 1;
  std::size_t tensor_floats = 0;  // of the output, unless that is a frame
  bool keeps_alpha = false;       // which NPP filters like a colour
};

std::vector<Case> all_cases();

// For a frame of one plane. None, where NPP has no such function.
namespace npp {
std::vector<NppForm> gaussian(const Image& shape, Arena& arena, const GaussianParams& params);
std::vector<NppForm> convolve(const Image& shape, Arena& arena, const Weights& weights);
std::vector<NppForm> sobel(const Image& shape, Arena& arena);
std::vector<NppForm> equalise(const Image& shape, Arena& arena);
std::vector<NppForm> gray(const Image& shape, Arena& arena);
std::vector<NppForm> keep_only(const Image& shape, Arena& arena, const Bytes& region);
std::vector<NppForm> remap(const Image& shape, Arena& arena, const std::vector<Point<float>>& map);
}  // namespace npp

}  // namespace cudavision::bench
