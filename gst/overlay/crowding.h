// Chooses the fullest form that a frame's captions may have, so that those of a crowd are all
// short.
#pragma once

#include "overlay/placer.h"

namespace cudavision::overlay {

class Crowding {
 public:
  // Captions shorten at once, but grow only after they have had room for a while.
  void update(std::span<const Placer::Request> captions, Size frame, double now);

  [[nodiscard]] int form() const { return form_; }

 private:
  int form_ = 0;
  double last_tight_ = 0;  // when the next fuller form last had too little room
};

}  // namespace cudavision::overlay
