// Finds each label a place on its box, inside the frame and clear of the others. A label keeps its
// place from frame to frame, and gives way by small steps before it takes another.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "meta/scene.h"

namespace cudavision::overlay {

class Placer {
 public:
  // Each label comes in this many forms, the fullest first.
  static constexpr int kForms = 3;

  struct Request {
    Box box;
    std::optional<TrackId> track;
    std::array<Size, kForms> sizes;
  };
  struct Place {
    int form = kForms;  // which means that there is no room
    Box box;
  };

  // `now` is in seconds.
  void start_frame(Size frame, double now);
  void clear() { known_.clear(); }

  // Above the box, whatever else is there.
  [[nodiscard]] Box usual_place(const Box& box, Size label) const;
  // For a label that stands still and is always shown. These come before the others.
  Box reserve(const Box& box, Size label);
  // No form is fuller than `first_form`.
  std::vector<Place> place(std::span<const Request> requests, int first_form);

 private:
  struct Choice {
    int form = kForms;
    int side = 0;
    Point<int> nudge{};
  };
  // What is remembered of an object.
  struct Known {
    Box box;
    std::optional<TrackId> track;
    Choice choice;
    double chosen = 0;  // when it last looked for a place
    double seen = 0;
    int request = -1;  // in this frame
  };

  [[nodiscard]] Box beside(const Box& box, Size label, int side, Point<int> nudge = {}) const;
  [[nodiscard]] Box box_of(const Request& request, const Choice& choice) const;
  [[nodiscard]] bool is_free(const Box& box, int clearance = 0) const;
  // These give a Choice with no form if they find no room.
  [[nodiscard]] Choice choose(const Request& request, int first_form, double clearance) const;
  [[nodiscard]] Choice nudged(const Request& request, const Choice& choice) const;
  [[nodiscard]] Choice reconsider(const Request& request, Known& known, int first_form,
                                  bool has_place) const;
  void recognise(std::span<const Request> requests);

  Size frame_;
  double now_ = 0;
  std::vector<Box> taken_;
  std::vector<Known> known_;  // the oldest first
};

}  // namespace cudavision::overlay
