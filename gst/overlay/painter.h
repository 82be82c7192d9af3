// Turns each frame's Scene into shapes.
#pragma once

#include "overlay/crowding.h"
#include "overlay/label.h"
#include "overlay/palette.h"
#include "overlay/placer.h"
#include "overlay/settings.h"
#include "overlay/trails.h"
#include "overlay/zone_figure.h"

namespace cudavision::overlay {

class Painter {
 public:
  // Further objects get only their outlines and trails.
  static constexpr std::size_t kMostCaptions = 1000;

  // `now` is in seconds, and never goes back.
  void paint(const Scene& scene, const Image& frame, double now, const OverlaySettings& settings,
             Atlas& atlas);
  // The next frame does not continue the last.
  void forget();

  [[nodiscard]] std::span<const Shape> shapes() const { return drawing_.shapes(); }
  // The fullest form that captions have now: 0 unless there is a crowd.
  [[nodiscard]] int first_form() const { return crowding_.form(); }

 private:
  // Labels take their places first, and are drawn last.
  struct PlacedLabel {
    Label label;
    Box box;
    Drawing::Paint plate;
    Drawing::Paint ink;
    int stripe_width = 0;  // along its left edge
    Drawing::Paint stripe{};
  };

  [[nodiscard]] int line_width(TextSize beside) const;
  void add_frame_classes(const Scene& scene);
  void add_zone_label(const Zone& zone, const ZoneFigure& figure, bool is_counting,
                      std::vector<SceneObject>& zone_boxes);
  void add_objects(const Scene& scene, const std::vector<SceneObject>& objects);
  void add_captions(std::span<const SceneObject> objects, std::span<const Drawing::Paint> paints);

  // Of the frame that is being painted.
  const OverlaySettings* settings_ = nullptr;
  Atlas* atlas_ = nullptr;
  Size frame_;
  double now_ = 0;
  std::vector<PlacedLabel> labels_;  // the topmost first

  Drawing drawing_;
  Trails trails_;
  Placer placer_;
  Crowding crowding_;
};

}  // namespace cudavision::overlay
