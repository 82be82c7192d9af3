#include "overlay/painter.h"

#include <algorithm>
#include <ranges>

#include "overlay/captions.h"
#include "overlay/zone_figure.h"

namespace cudavision::overlay {
namespace {

void draw_outline(Drawing& drawing, const Box& box, int width, const Drawing::Paint& paint) {
  const auto [left, top, right, bottom] = box;
  for (const Box& side :
       {Box{left, top, right, top + width}, Box{left, bottom - width, right, bottom},
        Box{left, top, left + width, bottom}, Box{right - width, top, right, bottom}}) {
    drawing.add_box(intersection(side, box), paint);
  }
}

}  // namespace

void Painter::paint(const Scene& scene, const Image& frame, double now,
                    const OverlaySettings& settings, Atlas& atlas) {
  settings_ = &settings;
  atlas_ = &atlas;
  frame_ = {frame.width(), frame.height()};
  labels_.clear();
  atlas.start_frame();
  drawing_.start(frame);
  placer_.start_frame(frame_, now);
  trails_.start_frame(now, settings.trail);

  std::vector<SceneObject> objects;
  std::vector<SceneObject> zone_boxes;
  for (SceneObject& object : scene.objects()) {
    object.box = intersection(object.box, {0, 0, frame_.width, frame_.height});
    if (object.is_zone || !object.box.is_empty()) {
      (object.is_zone ? zone_boxes : objects).push_back(std::move(object));
    }
  }
  add_frame_classes(scene);
  if (settings.shows_zones) {
    add_zones(scene, std::move(zone_boxes));
  }
  add_objects(scene, objects);
  for (const auto& [label, box, plate, ink] : std::views::reverse(labels_)) {
    label.draw(drawing_, {box.left, box.top}, plate, ink);
  }
}

void Painter::forget() {
  trails_.clear();
  placer_.clear();
  first_form_ = 0;
}

int Painter::line_width(TextSize beside) const {
  return settings_->line_width > 0
             ? settings_->line_width
             : 2 * std::max((atlas_->typesetter(beside).line_height() + 10) / 28, 1);
}

void Painter::add_frame_classes(const Scene& scene) {
  for (int y = 0; const Ranking& ranking : scene.rankings()) {
    for (const RankedClass& ranked : std::views::take(ranking, settings_->top_k)) {
      Label label(*atlas_, TextSize::kNormal);
      add_class(label, ranked, settings_->shows_confidence);
      const Size size = label.size();
      if (y > 0 && y + size.height > frame_.height) {
        return;
      }
      y += size.height;
      labels_.push_back({std::move(label), placer_.reserve({0, y, 0, y}, size),
                         drawing_.paint(kBlack), drawing_.paint(kWhite)});
    }
  }
}

void Painter::add_zones(const Scene& scene, std::vector<SceneObject> zone_boxes) {
  const std::vector<Zone> zones = scene.zones();
  const bool is_counting = !zones.empty() && scene.has_met_tracker();
  const Drawing::Paint black = drawing_.paint(kBlack);
  std::vector<std::pair<ZoneFigure, Drawing::Paint>> figures;
  for (const Zone& zone : zones) {
    const auto& [figure, paint] =
        figures.emplace_back(ZoneFigure(zone, frame_), drawing_.paint(zone_color(figures.size())));
    figure.draw_tint(drawing_, settings_->zone_opacity, paint);
    Label label = figure.label(*atlas_, is_counting);
    if (const auto own = std::ranges::find(zone_boxes, zone.name, &SceneObject::label);
        zone.is_closed && own != zone_boxes.end()) {
      for (const Ranking& ranking : own->rankings) {
        add_class(label, ranking.front(), settings_->shows_confidence);
      }
      zone_boxes.erase(own);  // another element's zone may have the same name
    }
    const Box box = placer_.reserve(figure.label_anchor(), label.size());
    labels_.push_back({std::move(label), box, black, paint});
  }
  const double width = line_width(TextSize::kNormal);
  const double arrow_length = atlas_->typesetter(TextSize::kNormal).line_height() + 2 * width;
  for (const auto& [figure, paint] : figures) {
    // A dark rim sets it off from any background.
    figure.draw_edges(drawing_, 1.5 * width + 1, arrow_length, black);
    figure.draw_edges(drawing_, width, arrow_length, paint);
  }
}

void Painter::add_objects(const Scene& scene, const std::vector<SceneObject>& objects) {
  ClassColors class_colors(scene);
  std::vector<Drawing::Paint> paints;
  paints.reserve(objects.size());
  for (const SceneObject& object : objects) {
    paints.push_back(drawing_.paint(object.track && settings_->color_by == ColorBy::kTrack
                                        ? numbered_color(static_cast<std::uint32_t>(*object.track))
                                        : class_colors.of(object.label)));
  }
  add_captions(std::span(objects).first(std::min(objects.size(), kMostCaptions)), paints);
  const int width = line_width(first_form_ == 0 ? TextSize::kNormal : TextSize::kSmall);
  for (std::size_t index = 0; const SceneObject& object : objects) {
    const Drawing::Paint& paint = paints[index++];
    if (const Box& box = object.box; object.track) {
      const Point<double> foot{(box.left + box.right - 1) / 2.0, box.bottom - (width + 1) / 2.0};
      trails_.extend(*object.track, foot, drawing_, 1.25 * width + 0.5, paint);
    }
    draw_outline(drawing_, object.box, width, paint);
  }
}

void Painter::add_captions(std::span<const SceneObject> objects,
                           std::span<const Drawing::Paint> paints) {
  std::vector<std::pair<Caption, Drawing::Paint>> captions;
  std::vector<Placer::Request> requests;
  for (std::size_t index = 0; const SceneObject& object : objects) {
    const Drawing::Paint& paint = paints[index++];
    if (Caption forms = caption_of(object, *settings_, *atlas_); forms.back().size().width > 0) {
      requests.push_back(
          {object.box, object.track, {forms[0].size(), forms[1].size(), forms[2].size()}});
      captions.emplace_back(std::move(forms), paint);
    }
  }
  std::vector<Placer::Place> places;
  if (settings_->declutters) {
    first_form_ = form_for_crowd(requests, frame_, first_form_);
    places = placer_.place(requests, first_form_);
  } else {
    first_form_ = 0;
    for (const Placer::Request& request : requests) {
      places.push_back({0, placer_.usual_place(request.box, request.sizes.front())});
    }
  }
  const Drawing::Paint black = drawing_.paint(kBlack);
  for (std::size_t index = 0; auto& [forms, paint] : captions) {
    if (const auto& [form, box] = places[index++]; form < Placer::kForms) {
      labels_.push_back({std::move(forms.at(form)), box, paint, black});
    }
  }
}

}  // namespace cudavision::overlay
