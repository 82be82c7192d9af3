// Times the kernels, and prints a line of JSON for each measurement. The GPU's results are first
// checked against the CPU's, which the tests hold to the definitions.
#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <limits>
#include <regex>
#include <span>

#include "cases.h"
#include "core/parallel.h"
#include "pictures.h"

namespace cudavision::bench {
namespace {

constexpr const char* kUsage =
    "Usage: bench-kernels gpu|cpu PHOTO.ppm|- [PATTERN]\n"
    "PATTERN is a regular expression for lines such as \"Sobel/NV12/3840x2160/noise\".\n";

struct Scene {
  Image shape;
  std::string content;
};

std::vector<Scene> scenes_for(bool on_gpu, bool has_photo) {
  std::vector<Scene> scenes;
  for (const char* name : {"GRAY8", "NV12", "P010_10LE", "RGBA"}) {
    for (const int scale : {1, 2}) {
      for (const std::string content : {"noise", "photo", "flat"}) {
        const bool suits_cpu = scale == 1 && content == (has_photo ? "photo" : "noise");
        if ((has_photo || content != "photo") && (on_gpu || suits_cpu)) {
          scenes.push_back({Image(format_named(name), 1920 * scale, 1080 * scale), content});
        }
      }
    }
  }
  // Ten times the pixels of 4K, or of 1080p.
  const int scale = on_gpu ? 2 : 1;
  scenes.push_back({Image(format_named("NV12"), 6080 * scale, 3412 * scale),
                    has_photo && !on_gpu ? "photo" : "noise"});
  return scenes;
}

template <class Ours, class Theirs = Ours>
double largest_difference(const Bytes& ours, const Bytes& theirs,
                          Theirs saturation = std::numeric_limits<Theirs>::max()) {
  const auto* left = reinterpret_cast<const Ours*>(ours.data());
  const auto* right = reinterpret_cast<const Theirs*>(theirs.data());
  constexpr std::size_t kPart = 1 << 16;
  const std::size_t count = ours.size() / sizeof(Ours);
  std::vector<float> largest(count / kPart + 1);
  cpu::for_each_row(static_cast<int>(largest.size()), kPart, [&](int part) {
    for (std::size_t index = part * kPart; index < std::min((part + 1) * kPart, count); ++index) {
      const float difference = std::abs(1.F * left[index] - std::min(right[index], saturation));
      largest[part] = std::isnan(difference) ? INFINITY : std::max(largest[part], difference);
    }
  });
  return std::ranges::max(largest);
}

// Measures one case on one frame.
class Trial {
 public:
  Trial(const Case& of, const Image& shape, const Bytes& frame, const FrameRing& ring,
        Executor executor)
      : case_(of),
        shape_(shape),
        frame_(frame),
        ring_(ring),
        arena_(executor),
        ours_(of.ours(shape, arena_)) {}

  // As members of a JSON object.
  std::string measure() {
    const std::string memory =
        std::format(R"("frame_bytes": {}, "extra_bytes": {})", ring_.input_bytes(), arena_.bytes());
    if (!arena_.executor().stream) {
      return std::format(R"({}, "us": {:.2f})", memory, ring_.microseconds(ours_));
    }
    const Bytes result = checked_result();
    const double ours = ring_.microseconds(ours_);
    const double copy = ring_.microseconds([&](const Image& in, const Image& out) {
      copy_with_kernel(in.stored(0).data, out.stored(0).data, ring_.input_bytes(),
                       arena_.executor().stream.value_or(nullptr));
    });
    return std::format(R"({}, "us": {:.2f}, "copy_us": {:.2f}{})", memory, ours, copy,
                       measure_npp(result));
  }

  // Our own time is worth having even so.
  void check_npp() const {
    if (!npp_fault_.empty()) {
      throw std::runtime_error(npp_fault_);
    }
  }

 private:
  [[nodiscard]] Bytes checked_result() const {
    const std::size_t bytes =
        case_.tensor_floats > 0 ? case_.tensor_floats * sizeof(float) : frame_.size();
    Arena host({});
    std::uint8_t* in = host.zeros(frame_.size() * case_.batch);
    for (int index = 0; index < case_.batch; ++index) {
      std::ranges::copy(frame_, in + index * frame_.size());
    }
    Bytes expected(std::max(bytes, frame_.size()));
    case_.ours(shape_, host)(shape_.packed_at(in), shape_.packed_at(expected.data()));

    Bytes result = ring_.result(ours_, bytes);
    const Format& format = shape_.format();
    const double levels =
        case_.tensor_floats > 0 ? 255 * largest_difference<float>(result, expected)
        : format.depth > 8
            ? std::ldexp(largest_difference<std::uint16_t>(result, expected), -format.padding_bits)
            : largest_difference<std::uint8_t>(result, expected);
    if (levels > 1) {
      throw std::runtime_error(std::format("the GPU's result is {} levels from the CPU's", levels));
    }
    return result;
  }

  std::string measure_npp(const Bytes& ours) {
    if (!case_.npp || shape_.plane_count() > 1) {
      return "";
    }
    double fastest = INFINITY;
    for (const NppForm& form : case_.npp(shape_, arena_)) {
      Bytes theirs = ring_.result(form.run, ours.size() * (form.writes_16_bits ? 2 : 1));
      if (case_.keeps_alpha && shape_.plane(0).channels == 4) {
        for (std::size_t alpha = 3; alpha < ours.size(); alpha += 4) {
          theirs[alpha] = ours[alpha];
        }
      }
      const double levels = form.writes_16_bits
                                ? largest_difference<std::uint8_t, std::int16_t>(ours, theirs, 255)
                                : largest_difference<std::uint8_t>(ours, theirs);
      if (levels > form.tolerance) {
        npp_fault_ = std::format("NPP's result is {} levels from ours", levels);
      }
      fastest = std::min(fastest, ring_.microseconds_of_peer(form.run));
    }
    return std::isinf(fastest) ? "" : std::format(R"(, "npp_us": {:.2f})", fastest);
  }

  const Case& case_;
  const Image& shape_;
  const Bytes& frame_;
  const FrameRing& ring_;
  Arena arena_;
  Operation ours_;
  std::string npp_fault_;
};

// Returns whether every result was right. A wrong one is reported, and if ours has no line.
bool run_scene(const Scene& scene, const std::string& photo, const std::regex& pattern,
               Executor executor) {
  const Image& shape = scene.shape;
  const std::string size = std::format("{}x{}", shape.width(), shape.height());
  Bytes frame;
  std::optional<FrameRing> ring;
  bool all_right = true;
  for (const Case& each : all_cases()) {
    const std::string title =
        std::format("{}/{}/{}/{}", each.name, shape.format().name, size, scene.content);
    if (!std::regex_search(title, pattern) ||
        (each.batch > 1 && (shape.height() != 1080 || !executor.stream))) {
      continue;
    }
    if (frame.empty()) {
      frame = scene.content == "noise"  ? noise_frame(shape)
              : scene.content == "flat" ? flat_frame(shape)
                                        : photo_frame(shape, photo);
    }
    if (!ring || ring->input_bytes() != frame.size() * each.batch) {
      ring.emplace(shape, frame, each.batch, executor);
    }
    try {
      Trial trial(each, shape, frame, *ring, executor);
      std::cout
          << std::format(
                 R"({{"operation": "{}", "format": "{}", "size": "{}", "content": "{}", {}}})",
                 each.name, shape.format().name, size, scene.content, trial.measure())
          << '\n'
          << std::flush;
      trial.check_npp();
    } catch (const std::runtime_error& error) {
      std::cerr << title << ": " << error.what() << '\n';
      all_right = false;
    }
  }
  return all_right;
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2 || arguments.size() > 3 ||
      (arguments[0] != "gpu" && arguments[0] != "cpu")) {
    std::cerr << kUsage;
    return 2;
  }
  const bool on_gpu = arguments[0] == "gpu";
  const auto stream =
      on_gpu ? own(cudaStreamDestroy, cudaStreamCreate) : Owned<cudaStream_t>(nullptr, nullptr);
  const std::regex pattern(arguments.size() == 3 ? arguments[2] : "");
  bool all_right = true;
  for (const Scene& scene : scenes_for(on_gpu, arguments[1] != "-")) {
    all_right &=
        run_scene(scene, arguments[1], pattern, on_gpu ? Executor{stream.get()} : Executor{});
  }
  return all_right ? 0 : 1;
}

}  // namespace
}  // namespace cudavision::bench

int main(int count, char** arguments) try {
  // Otherwise most of a run goes on mapping fresh memory for the checks.
  // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  // NOLINTEND(concurrency-mt-unsafe)
  return cudavision::bench::run({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  std::cerr << "bench-kernels: " << error.what() << '\n';
  return 1;
}
