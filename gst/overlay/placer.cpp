#include "overlay/placer.h"

#include <algorithm>
#include <ranges>

namespace cudavision::overlay {
namespace {

// Above the box, inside its top, inside its bottom and below it; each flush left and flush right.
constexpr int kSides = 8;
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

Box Placer::beside(const Box& box, Size label, int side) const {
  const std::array tops{box.top - label.height, box.top, box.bottom - label.height, box.bottom};
  // At even places, as a plate then takes whole chroma samples.
  const auto within = [](int at, int most) { return std::max(std::min(at, most), 0) & ~1; };
  const int left =
      within(side % 2 == 0 ? box.left : box.right - label.width + 1, frame_.width - label.width);
  const int top = within(tops[side / 2] + (side / 2 % 2 == 0 ? 1 : 0), frame_.height - label.height);
  return {left, top, left + label.width, top + label.height};
}

Box Placer::usual_place(const Box& box, Size label) const { return beside(box, label, 0); }

bool Placer::is_free(const Box& box, int clearance, const Box* own) const {
  const Box wider{box.left - clearance, box.top - clearance, box.right + clearance,
                  box.bottom + clearance};
  return std::ranges::all_of(
      taken_, [&](const Box& other) { return intersection(wider, other).is_empty() || &other == own; });
}

Box Placer::reserve(const Box& box, Size label) {
  for (int side = 0; side < kSides; ++side) {
    if (const Box place = beside(box, label, side); is_free(place, 0)) {
      return taken_.emplace_back(place);
    }
  }
  return taken_.emplace_back(usual_place(box, label));
}

Placer::Choice Placer::choose(const Request& request, int first_form, double clearance,
                              const Box* own) const {
  for (int form = first_form; form < kForms; ++form) {
    const Size size = request.sizes.at(form);
    const bool fits = size.width <= frame_.width && size.height <= frame_.height;
    for (int side = 0; side < kSides && (fits || form == kForms - 1); ++side) {
      const auto gap = static_cast<int>(clearance * request.sizes.back().height);
      if (is_free(beside(request.box, size, side), gap, own)) {
        return {form, side};
      }
    }
  }
  return {};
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
  // A request's place in taken_, which is empty while it has none.
  const std::size_t first = taken_.size();
  taken_.resize(first + requests.size());
  std::vector<Place> places(requests.size());
  const auto take = [&](Known& known, Choice choice) {
    const Request& request = requests[known.request];
    known.choice = choice;
    places[known.request] = {
        choice.form,
        choice.form < kForms ? beside(request.box, request.sizes.at(choice.form), choice.side)
                             : Box{}};
    taken_[first + known.request] = places[known.request].box;
  };
  auto present = known_ | std::views::filter([](const Known& known) { return known.request >= 0; });

  // Where two labels have met, the older one stays.
  for (Known& known : present) {
    const Request& request = requests[known.request];
    const Choice kept{std::max(known.choice.form, first_form), known.choice.side};
    if (kept.form < kForms && is_free(beside(request.box, request.sizes.at(kept.form), kept.side), 0)) {
      take(known, kept);
    }
  }
  for (Known& known : present) {
    const Request& request = requests[known.request];
    const Box* own = &taken_[first + known.request];
    const bool has_waited = now_ - known.chosen >= kPatience;
    if (!own->is_empty()) {
      if (has_waited && (known.choice.form > first_form || known.choice.side > 0)) {
        known.chosen = now_;
        const Choice best = choose(request, first_form, 3 * kClearance, own);
        if (best.form < known.choice.form || (best.form == known.choice.form && best.side == 0)) {
          take(known, best);
        }
      }
    } else if (has_waited || known.choice.form < kForms) {
      known.chosen = now_;
      const Choice roomy = choose(request, first_form, kClearance, own);
      take(known, roomy.form < kForms ? roomy : choose(request, first_form, 0, own));
    }
  }
  return places;
}

}  // namespace cudavision::overlay
