// The base of an element that works on the Scene and never maps pixels. It takes any memory, and
// passes each buffer on as it is.
#pragma once

#include "element/element.h"
#include "meta/scene.h"

namespace cudavision {

class Annotator : public Element {
 public:
  virtual void handle(const Scene& scene, GstClockTime pts) = 0;
  // The next frame does not continue the last, as after a seek.
  virtual void break_time() = 0;

  static GType define_type(const ElementKind& kind);
};

}  // namespace cudavision
