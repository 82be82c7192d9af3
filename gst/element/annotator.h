// The base of an element that works on the Scene and never maps pixels. It takes any memory, and
// passes each frame on with its pixels as they are.
#pragma once

#include "common/source_status.h"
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
  // Events that an earlier annotator has sent with send_events(). `time` is its last frame's. Those
  // of a stream's end come before finish(), and those of a seek after break_time().
  virtual void handle_events(const std::vector<SceneEvent>& /*events*/, const FrameTime& /*time*/) {
  }
  // The state of the cudaurisrc upstream has changed. This can come before any frame.
  virtual void handle_status(const SourceStatus& /*status*/) {}

  static GType define_type(const ElementKind& kind);

 protected:
  // For a define_type() of your own. The element gets a read-only property, which is a GstStructure
  // of that name. It is empty from the start until publish(), and outlasts the stop.
  static GType define_publishing_type(const ElementKind& kind, const char* property,
                                      const char* help);
  void publish(OwnedStructure value);

  // 0 by 0 if the caps give none.
  [[nodiscard]] Size frame_size() const;
  // Those of the frame in handle(), whose buffer is Scene::buffer(). Null before the first caps.
  [[nodiscard]] GstCaps* frame_caps() const;

  // For events that have no frame to lie on, as in finish() and break_time(). They go downstream
  // when the call has returned: before the end of the stream, or just after a seek's flush.
  void send_events(std::vector<SceneEvent> events);

  // Asks the detectors upstream for their boxes down to this confidence. Call it in start(). A
  // later call takes effect within about a second.
  void ask_for_weak_boxes(double confidence);
};

}  // namespace cudavision
