#include "overlay/painter.h"

#include <algorithm>
#include <ranges>

#include "overlay/captions.h"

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
  now_ = now;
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
  const std::vector<Zone> zones = settings.shows_zones ? scene.zones() : std::vector<Zone>{};
  const bool is_counting = !zones.empty() && scene.has_met_tracker();
  std::vector<ZoneFigure> figures;
  for (const Zone& zone : zones) {
    figures.emplace_back(zone, frame_, drawing_.paint(zone_color(figures.size())));
    figures.back().draw_tint(drawing_, settings.zone_opacity);
    add_zone_label(zone, figures.back(), is_counting, zone_boxes);
  }
  add_objects(scene, objects);
  for (const int width = line_width(TextSize::kNormal); const ZoneFigure& figure : figures) {
    figure.draw_edges(drawing_, width,
                      atlas.typesetter(TextSize::kNormal).line_height() + 2 * width);
  }
  for (const auto& [label, box, plate, ink, stripe_width, stripe] : std::views::reverse(labels_)) {
    label.draw(drawing_, {box.left, box.top}, plate, ink);
    drawing_.add_box({box.left, box.top, box.left + stripe_width, box.bottom}, stripe);
  }
}

void Painter::forget() {
  trails_.clear();
  placer_.clear();
  crowding_ = {};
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

void Painter::add_zone_label(const Zone& zone, const ZoneFigure& figure, bool is_counting,
                             std::vector<SceneObject>& zone_boxes) {
  const int stripe_width = round_up(atlas_->typesetter(TextSize::kNormal).margin(), 2);
  Label label = figure.label(*atlas_, stripe_width, is_counting);
  if (const auto own = std::ranges::find(zone_boxes, zone.name, &SceneObject::label);
      zone.is_closed && own != zone_boxes.end()) {
    for (const Ranking& ranking : own->rankings) {
      add_class(label, ranking.front(), settings_->shows_confidence);
    }
    zone_boxes.erase(own);  // another element's zone may have the same name
  }
  const Box box = placer_.reserve(figure.label_anchor(), label.size());
  labels_.push_back({std::move(label), box, drawing_.paint(kBlack), drawing_.paint(kWhite),
                     stripe_width, figure.paint()});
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
  const int width = line_width(first_form() == 0 ? TextSize::kNormal : TextSize::kSmall);
  for (std::size_t index = 0; const SceneObject& object : objects) {
    const Drawing::Paint& paint = paints[index++];
    if (const Box& box = object.box; object.track) {
      const Point<double> foot{(box.left + box.right - 1) / 2.0, box.bottom - (width + 1) / 2.0};
      trails_.extend(*object.track, foot, drawing_, 1.5 * width + 0.5, paint);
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
    crowding_.update(requests, frame_, now_);
    places = placer_.place(requests, first_form());
  } else {
    crowding_ = {};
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
