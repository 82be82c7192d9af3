#include "remap/remap.h"

#include <utility>

#include "calibration/calibration.h"
#include "element/filter.h"
#include "elements.h"
#include "readers/flaw.h"

namespace cudavision {
namespace {

using calibration::ModelChoice;

// The settings that decide what is read from disk.
struct RemapSource {
  std::string calibration;
  std::string camera;
  ModelChoice lens_model = ModelChoice::kAuto;
  std::string map;

  bool operator==(const RemapSource&) const = default;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): both are plain data
struct RemapSettings : RemapSource, RemapParams {
  double balance = -1;
};

class Remap : public Filter<RemapSettings> {
 public:
  static constexpr ElementNames kNames{"cudaremap", "GstCudaRemap", "CUDA lens correction",
                                       "Filter/Effect/Video/Hardware",
                                       "Corrects lens distortion, or warps video by a map"};

  static void declare(Properties<Settings>& table) {
    table.text("calibration", &Settings::calibration,
               "Calibration file of OpenCV, NumPy, ROS, Kalibr or MATLAB");
    table.text("camera", &Settings::camera,
               "Camera in that file, by name or by position from 0 (unset: the first)");
    table.choice(
        "lens-model", &Settings::lens_model,
        {"GstCudaVisionLensModel",
         {{ModelChoice::kAuto, "auto", "As the file says"},
          {ModelChoice::kRadialTangential, "radial-tangential",
           "OpenCV's usual model; plumb_bob, rational_polynomial or radtan"},
          {ModelChoice::kEquidistant, "equidistant", "OpenCV's fisheye model; Kannala-Brandt"}}},
        "What the distortion coefficients mean");
    table.number("balance", &Settings::balance, -1, 1,
                 "From no black border (0) to the widest view (1) (negative: the file's "
                 "projection, else its camera matrix)");
    table.text("map", &Settings::map,
               "Instead of a calibration, a .npy file of each pixel's source: height x width x 2");
    table.options<RemapParams>();
  }

  void start() override { open(settings()); }

  Work prepare(const FrameInfo& /*frame*/) override {
    if (source_ != settings()) {
      open(settings());
    }
    const calibration::Size frame{shape().width(), shape().height()};
    if (calibration_) {
      // It takes microseconds, so it need not know whether the size or the balance has changed.
      lens_ = blaming(calibration_file(), [&, &calibration = *calibration_] {
        return lens_for(calibration, frame, settings().balance);
      });
    } else if (map_.size != frame) {
      load_map(frame);
    }
    if (executor().stream) {
      keep_packed();
    }
    return Work::kWarp;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    if (calibration_) {
      undistort(in, out, lens_, settings().interpolation, executor(), packed_.get());
    } else {
      remap(in, out, reinterpret_cast<const Point<float>*>(map_.uploaded.get()),
            settings().interpolation, executor(), packed_.get());
    }
  }

  [[nodiscard]] Point<double> source_of(int x, int y) const override {
    if (calibration_) {
      return cudavision::source_of(lens_, {static_cast<double>(x), static_cast<double>(y)});
    }
    const Point<float> source = map_.points[static_cast<std::size_t>(y) * map_.size.width + x];
    return {source.x, source.y};
  }

 private:
  struct Map {
    calibration::Size size{};
    std::vector<Point<float>> points;  // for moving boxes, and for packing
    driver::Memory uploaded;
  };

  // What a packing depends on, besides the source.
  struct Packing {
    std::string_view format;
    calibration::Size size;
    Interpolation interpolation;
    double balance;

    bool operator==(const Packing&) const = default;
  };

  [[nodiscard]] UserFile calibration_file() const {
    return {"calibration", settings().calibration};
  }
  [[nodiscard]] UserFile map_file() const { return {"map", settings().map}; }

  void open(const RemapSource& source) {
    if (source.calibration.empty() == source.map.empty()) {
      throw std::invalid_argument(
          source.map.empty()
              ? "Set `calibration` to a calibration file, or `map` to a .npy file."
              : "Both `calibration` and `map` are set. Unset one, or use two elements.");
    }
    if (source.map.empty()) {
      calibration_ = read_calibration(calibration_file(), source.camera, source.lens_model);
    } else {
      calibration::check_map(map_file());
      calibration_.reset();
    }
    if (source.map != source_.map) {
      drop_map();
    }
    drop_packed();
    source_ = source;
  }

  void load_map(calibration::Size frame) {
    drop_map();
    std::vector<Point<float>> points = read_map(map_file(), frame);
    driver::Memory copy = uploaded(std::as_bytes(std::span(points)));
    map_ = {frame, std::move(points), std::move(copy)};
  }

  void drop_map() {
    if (map_.uploaded) {
      drain();
    }
    map_ = {};
  }

  void keep_packed() {
    const Packing wanted{shape().format().name,
                         {shape().width(), shape().height()},
                         settings().interpolation,
                         calibration_ ? settings().balance : 0};
    // Packing takes as long as many frames, so it waits until a balance has come to rest.
    const bool is_moving = packing_ && packing_->balance != wanted.balance;
    if (packing_ != wanted) {
      drop_packed();
      packing_ = wanted;
    }
    if (!is_packed_ && !is_moving) {
      packed_ =
          uploaded(calibration_ ? pack_lens(lens_, shape(), wanted.interpolation)
                                : pack_map(map_.points.data(), shape(), wanted.interpolation));
      is_packed_ = true;
    }
  }

  void drop_packed() {
    if (packed_) {
      drain();
    }
    packed_ = nullptr;
    packing_.reset();
    is_packed_ = false;
  }

  RemapSource source_;
  std::optional<calibration::Calibration> calibration_;
  Lens lens_;
  Map map_;
  std::optional<Packing> packing_;  // of the latest frame
  bool is_packed_ = false;
  driver::Memory packed_;  // null also where packing gains nothing
};

}  // namespace

bool register_remap(GstPlugin* plugin) { return register_element<Remap>(plugin); }

}  // namespace cudavision
