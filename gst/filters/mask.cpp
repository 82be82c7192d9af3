#include "mask/mask.h"

#include <pango/pango.h>

#include <algorithm>
#include <format>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "common/derived.h"
#include "element/filter.h"
#include "elements.h"
#include "filters/track_cover.h"
#include "meta/detector_watch.h"
#include "meta/label_set.h"
#include "readers/regex.h"
#include "regions/picture.h"
#include "regions/polygons.h"

namespace cudavision {
namespace {

struct MaskSettings : MaskParams {
  std::string location;
  std::string polygons;
  std::string roi_labels;
  double margin = 0;
  std::string color_text = "black";

  [[nodiscard]] bool has_source() const {
    return !location.empty() || !polygons.empty() || !roi_labels.empty();
  }
};

// R, G and B in 0..1. The alpha of 0xAARRGGBB is ignored.
std::array<double, 3> parse_color(const std::string& text) {
  const std::vector<std::string> found =
      Regex(R"((?i)^\s*(?|(?:0x(?:[\da-f]{2})?)([\da-f]{6})()|()(#\w{3}|#\w{6}|[a-z]+))\s*$)")
          .find(text);
  PangoColor color;
  if (found.empty() ||
      !pango_color_parse(&color, (found[1].empty() ? found[2] : '#' + found[1]).c_str())) {
    throw std::invalid_argument(
        std::format("color is \"{}\", but must be black, white or another of CSS's names, #rgb, "
                    "#rrggbb, 0xRRGGBB or 0xAARRGGBB.",
                    text));
  }
  constexpr double kFull = G_MAXUINT16;
  return {color.red / kFull, color.green / kFull, color.blue / kFull};
}

class Mask : public Filter<MaskSettings> {
 public:
  static constexpr ElementNames kNames{"cudamask", "GstCudaMask", "CUDA mask",
                                       "Filter/Effect/Video/Hardware",
                                       "Keeps or hides a region: an image, polygons or boxes"};

  static void declare(Properties<Settings>& table) {
    table.text("location", &Settings::location, "A PNG or JPEG image, white in the region");
    table.text("polygons", &Settings::polygons,
               "Points in 0..1, as in \"0.1,0.1 0.9,0.1 0.5,0.9; ...\" ([]: none for now)");
    table.text("roi-labels", &Settings::roi_labels,
               "Labels of the buffer's boxes to use, separated by commas (*: every box)");
    table.number("margin", &Settings::margin, 0, 4,
                 "Widens each box on every side, by this share of its width or height");
    table.text("color", &Settings::color_text, "For fill: a name, #rrggbb or 0xAARRGGBB");
    table.options<MaskParams>();
  }

  void start() override {
    if (!settings().has_source()) {
      throw std::invalid_argument(
          "There is no region. Set location, polygons or roi-labels, or polygons=[] for none yet.");
    }
    read_settings();
  }

  Work prepare(const FrameInfo& frame) override {
    read_settings();
    if (frame.follows_break) {
      track_cover_ = {};
    }
    choose_boxes(Scene(frame.input));
    zones_.update(
        {revision_, shape().format().name, shape().width(), shape().height(), params_.cover},
        [&](const auto& /*source*/) { return send_stencil(); });
    resize(scratch_, mask_scratch_bytes(params_));
    return Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    const MaskRegion region{has_stencil() ? stencil_->get() : nullptr, *zones_, boxes_};
    mask(in, out, params_, region, scratch_->get(), executor());
  }

 private:
  using SizedMemory = Derived<std::size_t, driver::Memory>;

  // For the image and the polygons. Boxes come with the frame.
  [[nodiscard]] bool has_stencil() const { return !image_->values.empty() || !polygons_->empty(); }

  void read_settings() {
    const auto read_image = [](const std::string& path) {
      return path.empty() ? Bitmap() : read_mask_image({"location", path});
    };
    if (image_.update(settings().location, read_image)) {
      image_revision_ = ++revision_;
    }
    if (std::pair use(settings().location, settings().cover); use != checked_image_) {
      checked_image_ = std::move(use);
      warn_of_faint_image();
    }
    if (polygons_.update(settings().polygons, parse_polygons)) {
      ++revision_;
    }
    if (labels_.update(settings().roi_labels,
                       [](const std::string& text) { return LabelSet(text); })) {
      track_cover_ = {};
    }
    color_.update(settings().color_text, parse_color);
    params_ = static_cast<const MaskParams&>(settings());
    params_.color = *color_;

    const bool had_source = std::exchange(has_source_, settings().has_source());
    if (!has_source_) {
      params_.cover = Cover::kOutside;  // of an empty region
      if (had_source) {
        post_warning(element(),
                     "location, polygons and roi-labels are all empty, so the whole frame is "
                     "hidden. For an empty region, set polygons to [].");
      }
    }
  }

  void choose_boxes(const Scene& scene) {
    // With cover=outside a box reveals, and a guess must not do that.
    boxes_ = params_.cover == Cover::kInside && !labels_->is_empty()
                 ? track_cover_.boxes_to_hide(scene, *labels_, {shape().width(), shape().height()})
                 : labels_->chosen_boxes(scene);
    for (Box& box : boxes_) {
      box = widened(box, settings().margin);
    }
    if (settings().roi_labels.empty()) {
      return;
    }
    detector_watch_.check(element(), scene, *labels_);
    if (params_.cover == Cover::kInside && scene.has_lost_detections()) {
      boxes_ = {{0, 0, shape().width(), shape().height()}};  // they could be anywhere
    }
  }

  void warn_of_faint_image() const {
    const std::vector<std::uint8_t>& values = image_->values;
    const auto whole = std::ranges::count(values, 255);
    const auto partial = std::ssize(values) - whole - std::ranges::count(values, 0);
    const auto warn = [&](const std::string& problem) {
      post_warning(element(), std::format("The location file \"{}\" {}. Paint the region white.",
                                          settings().location, problem));
    };
    if (whole + partial == 0) {
      if (!values.empty()) {
        warn("is blank");
      }
    } else if (settings().cover == Cover::kInside && partial > whole / 2) {
      // Contrast can be stretched, so what is hidden in part is not hidden.
      warn(std::format("leaves {}% of its region showing in part",
                       100 * partial / (partial + whole)));
    }
  }

  void draw_region(int width, int height) {
    fitted_image_.update({image_revision_, width, height}, [&](const auto& /*source*/) {
      return image_->values.empty() ? Bitmap(width, height) : scaled(*image_, width, height);
    });
    drawn_ = *fitted_image_;
    for (const Polygon& polygon : *polygons_) {
      if (!fill_polygon(polygon, drawn_) && !std::exchange(has_drawn_empty_polygon_, true)) {
        post_warning(element(),
                     "One of the polygons covers no pixel. Check that it has an area, and lies "
                     "within 0..1.");
      }
    }
  }

  // Returns its zones.
  std::vector<Box> send_stencil() {
    if (!has_stencil()) {
      return {};
    }
    draw_region(shape().width(), shape().height());
    host_stencil_.resize(stencil_bytes(shape()));
    make_stencil(drawn_.values, shape(), params_.cover, host_stencil_);
    resize(stencil_, host_stencil_.size());
    upload(std::as_bytes(std::span(host_stencil_)), *stencil_);
    return zones_of(drawn_);
  }

  void resize(SizedMemory& memory, std::size_t size) {
    memory.update(size, [&](std::size_t bytes) {
      drain();
      return bytes > 0 ? allocate(bytes) : nullptr;
    });
  }

  Derived<std::string, Bitmap> image_;
  Derived<std::string, std::vector<Polygon>> polygons_;
  unsigned revision_ = 0;  // counts the changes of those two
  unsigned image_revision_ = 0;
  Derived<std::tuple<unsigned, int, int>, Bitmap> fitted_image_;
  Bitmap drawn_;
  bool has_drawn_empty_polygon_ = false;
  std::pair<std::string, Cover> checked_image_;
  Derived<std::string, LabelSet> labels_;
  std::vector<Box> boxes_;
  TrackCover track_cover_;
  DetectorWatch detector_watch_;
  Derived<std::string, std::array<double, 3>> color_;
  Derived<std::tuple<unsigned, std::string_view, int, int, Cover>, std::vector<Box>> zones_;
  MaskParams params_;
  bool has_source_ = true;
  std::vector<std::uint8_t> host_stencil_;
  SizedMemory stencil_;
  SizedMemory scratch_;
};

}  // namespace

bool register_mask(GstPlugin* plugin) { return register_element<Mask>(plugin); }

}  // namespace cudavision
