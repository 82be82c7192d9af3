// The base of an element that works on the Scene and never maps pixels. It takes any memory, and
// passes each frame on with its pixels as they are.
#pragma once

#include "element/element.h"
#include "meta/scene.h"

namespace cudavision {

struct FrameTime {
  GstClockTime pts;       // GST_CLOCK_TIME_NONE if the frame has no timestamp
  GstClockTime position;  // its place in the video, as a player shows it; or none, likewise
  GstClockTime duration;  // 0 if neither the caps nor the buffer give one
};

class Annotator : public Element {
 public:
  // Only then may handle() change the Scene.
  [[nodiscard]] virtual bool writes_scene() const { return false; }
  virtual void handle(Scene scene, const FrameTime& time) = 0;
  // The next frame does not continue the last, as after a seek.
  virtual void break_time() = 0;
  // The stream has come to its end.
  virtual void finish() {}

  // The base class calls this before each frame.
  void take_frame_size(Size size) { frame_size_ = size; }

  static GType define_type(const ElementKind& kind);

 protected:
  // 0 by 0 if the caps give none.
  [[nodiscard]] Size frame_size() const { return frame_size_; }

 private:
  Size frame_size_;
};

}  // namespace cudavision
