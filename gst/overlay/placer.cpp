#include "overlay/placer.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace cudavision::overlay {
namespace {

// Above the box, in its top, below it, in its bottom and its middle; each flush left and right.
constexpr int kSides = 10;
// In seconds: how long a label stays before it looks for a better place, and how long an object
// that is not seen keeps its own.
constexpr double kPatience = 1;
constexpr double kMemory = 1;
constexpr std::size_t kMostKnown = 2000;
// An object with no track is taken for one of the last frames that it overlaps by this much.
constexpr double kSameObject = 0.3;
// The gap around a new place, as a part of the label's height. Without it, jitter would drive the
// label off again.
constexpr double kClearance = 0.3;

}  // namespace

void Placer::start_frame(Size frame, double now) {
  frame_ = frame;
  now_ = now;
  taken_.clear();
  const bool is_full = known_.size() > kMostKnown;
  std::erase_if(known_, [&](const Known& known) {
    return now - known.seen > kMemory || (is_full && known.request < 0);
  });
}

Box Placer::beside(const Box& box, Size label, int side, Point<int> nudge) const {
  // Places are rounded down to even ones, at which a plate takes whole chroma samples. The added
  // pixels keep that from opening a gap to the outline.
  const std::array lefts{box.left, box.right - label.width + 1};
  const int above = box.top - label.height + 1;
  const std::array tops{above, box.top, box.bottom, box.bottom - label.height + 1,
                        (above + box.bottom) / 2};
  const auto within = [](int at, int most) { return std::max(std::min(at, most), 0) & ~1; };
  const int left = within(lefts.at(side % 2) + nudge.x, frame_.width - label.width);
  const int top = within(std::clamp(tops.at(side / 2) + nudge.y, above, box.bottom),
                         frame_.height - label.height);
  return {left, top, left + label.width, top + label.height};
}

Box Placer::box_of(const Request& request, const Choice& choice) const {
  return choice.form < kForms
             ? beside(request.box, request.sizes.at(choice.form), choice.side, choice.nudge)
             : Box{};
}

Box Placer::usual_place(const Box& box, Size label) const { return beside(box, label, 0); }

bool Placer::is_free(const Box& box, int clearance) const {
  const Box wider{box.left - clearance, box.top - clearance, box.right + clearance,
                  box.bottom + clearance};
  return std::ranges::all_of(
      taken_, [&](const Box& other) { return intersection(wider, other).is_empty(); });
}

Box Placer::reserve(const Box& box, Size label) {
  for (int side = 0; side < kSides; ++side) {
    if (const Box place = beside(box, label, side); is_free(place)) {
      return taken_.emplace_back(place);
    }
  }
  return taken_.emplace_back(usual_place(box, label));
}

Placer::Choice Placer::choose(const Request& request, int first_form, double clearance) const {
  const auto gap = static_cast<int>(clearance * request.sizes.back().height);
  for (int form = first_form; form < kForms; ++form) {
    const Size size = request.sizes.at(form);
    const bool fits = size.width <= frame_.width && size.height <= frame_.height;
    for (int side = 0; side < kSides && (fits || form == kForms - 1); ++side) {
      if (is_free(beside(request.box, size, side), gap)) {
        return {form, side};
      }
    }
  }
  return {};
}

// A step is at most half a line, and all steps together at most a line.
Placer::Choice Placer::nudged(const Request& request, const Choice& choice) const {
  const int line = request.sizes.back().height;
  for (int step = round_up(divide_up(line, 16), 2); step <= line / 2; step *= 2) {
    for (const auto& [x, y] :
         {Point<int>{0, step}, Point<int>{0, -step}, Point<int>{step, 0}, Point<int>{-step, 0}}) {
      const Choice moved{choice.form, choice.side, {choice.nudge.x + x, choice.nudge.y + y}};
      if (std::max(std::abs(moved.nudge.x), std::abs(moved.nudge.y)) <= line &&
          is_free(box_of(request, moved))) {
        return moved;
      }
    }
  }
  return {};
}

Placer::Choice Placer::reconsider(const Request& request, Known& known, int first_form,
                                  bool has_place) const {
  const Choice& last = known.choice;
  const bool was_pushed = !has_place && last.form < kForms;
  if (const Choice near = was_pushed ? nudged(request, last) : Choice{}; near.form < kForms) {
    return near;
  }
  if (!was_pushed && now_ - known.chosen < kPatience) {
    return last;
  }
  known.chosen = now_;
  if (has_place) {
    const Choice best = choose(request, first_form, 3 * kClearance);
    return best.form < last.form || (best.form == last.form && best.side == 0) ? best : last;
  }
  const Choice roomy = choose(request, first_form, kClearance);
  return roomy.form < kForms ? roomy : choose(request, first_form, 0);
}

void Placer::recognise(std::span<const Request> requests) {
  for (Known& known : known_) {
    known.request = -1;
  }
  const std::size_t earlier = known_.size();
  for (int index = 0; const Request& request : requests) {
    Known* best = nullptr;
    double best_overlap = kSameObject;
    for (Known& known : std::span(known_).first(earlier)) {
      if (known.request < 0 && known.track == request.track) {
        if (const double overlap = request.track ? 1 : overlap_of(known.box, request.box);
            overlap > best_overlap) {
          best = &known;
          best_overlap = overlap;
        }
      }
    }
    if (best == nullptr) {
      best = &known_.emplace_back(Known{.track = request.track, .chosen = now_ - 2 * kPatience});
    }
    best->box = request.box;
    best->seen = now_;
    best->request = index++;
  }
}

std::vector<Placer::Place> Placer::place(std::span<const Request> requests, int first_form) {
  recognise(requests);
  auto present = known_ | std::views::filter([](const Known& known) { return known.request >= 0; });
  // Each request has an entry in taken_, which is empty while it has no place.
  taken_.resize(taken_.size() + requests.size());
  const std::span own = std::span(taken_).last(requests.size());
  // Where two labels have met, the older one stays.
  for (Known& known : present) {
    known.choice.form = std::max(known.choice.form, first_form);
    if (const Box box = box_of(requests[known.request], known.choice); is_free(box)) {
      own[known.request] = box;
    }
  }
  std::vector<Place> places(requests.size());
  for (Known& known : present) {
    const Request& request = requests[known.request];
    const bool has_place = !std::exchange(own[known.request], {}).is_empty();
    known.choice = reconsider(request, known, first_form, has_place);
    own[known.request] = box_of(request, known.choice);
    places[known.request] = {known.choice.form, own[known.request]};
  }
  return places;
}

}  // namespace cudavision::overlay
