// What an element's author writes: a Filter or an Inspector, and one call to register_element.
// The base class does all else that GStreamer asks for.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/driver.h"
#include "common/outbox.h"
#include "common/settings.h"
#include "core/executor.h"
#include "core/geometry.h"
#include "core/image.h"

namespace cudavision {

class Gpu;

struct FrameInfo {
  GstBuffer* input;          // for its metadata
  GstClockTime stream_time;  // GST_CLOCK_TIME_NONE if the frame has no timestamp
  GstClockTime duration;     // 0 if neither the caps nor the buffer give one
  bool follows_break;        // it is the first since new caps, a flush or a new stream
};

// What an Inspector is finding out about a frame.
class Finding : public Awaited {
 public:
  // Gets the outgoing buffer, with writable metadata, after wait(). The frames come in order, on a
  // thread that is not the Processor's.
  virtual void annotate(GstBuffer* out) = 0;
  // For a frame that is discarded instead: returns when no kernel reads it any more.
  virtual void finish_reading() = 0;
};

// How many frames may wait for their Findings, and for about how long at most.
struct Holding {
  unsigned frames = 0;
  GstClockTime latency = 0;
};

// An element's work. It lives from the element's start to its stop, gets one call at a time, and
// reports errors by throwing.
class Processor {
 public:
  Processor() = default;
  virtual ~Processor() = default;
  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;

  // Checks the settings and acquires what frames will need.
  virtual void start() {}

  // Comes before each frame, and no context is current. shape() and the settings may have changed.
  virtual void prepare(const FrameInfo& /*frame*/) {}

  // Whether this frame would come out as it went in, so that it can be passed on.
  [[nodiscard]] virtual bool is_neutral() const { return false; }

  // The images are in executor()'s memory, and on a GPU its context is current.
  virtual void filter(const Image& /*in*/, const Image& /*out*/, const FrameInfo& /*frame*/) {}

  // If it moves pixels, the buffer's boxes move with them. source_of() tells where filter() has
  // just read a pixel from.
  [[nodiscard]] virtual bool moves_pixels() const { return false; }
  [[nodiscard]] virtual Point<double> source_of(int x, int y) const {
    return {static_cast<double>(x), static_cast<double>(y)};
  }

  // If it inspects, every frame goes to inspect(), as to filter(), but with an image only if it
  // reads_pixels(). The frame is held until its Finding is done, which must come after that
  // reading.
  [[nodiscard]] virtual bool inspects() const { return false; }
  [[nodiscard]] virtual bool reads_pixels() const { return false; }
  virtual std::shared_ptr<Finding> inspect(const Image* /*in*/) { return nullptr; }
  [[nodiscard]] virtual Holding holding() const { return {}; }

 protected:
  [[nodiscard]] GstElement* element() const { return element_; }
  [[nodiscard]] Executor executor() const;
  [[nodiscard]] std::optional<int> cuda_device() const;
  // The frames' format, size and colours, with no memory. Not for start().
  [[nodiscard]] const Image& shape() const { return *shape_; }

  // Zeroed memory that executor()'s operations can use.
  [[nodiscard]] driver::Memory allocate(std::size_t bytes) const;
  // Copies from the host to such memory, after the work of earlier frames, and waits for that.
  void upload(std::span<const std::byte> bytes, const driver::Memory& to) const;
  // Waits for the work of earlier frames, so that memory which it uses can be freed.
  void drain() const;
  // Moves the mark to the end of the work so far. The context must be current.
  void mark_work(driver::Mark& mark) const;
  [[nodiscard]] const void* snapshot() const { return snapshot_.get(); }

 private:
  friend class Runner;
  GstElement* element_ = nullptr;
  Gpu* gpu_ = nullptr;
  const Image* shape_ = nullptr;
  std::shared_ptr<const void> snapshot_;
};

template <class SettingsStruct>
class Filter : public Processor {
 public:
  using Settings = SettingsStruct;

 protected:
  // As they were when the frame arrived, whatever the application has set since.
  [[nodiscard]] const Settings& settings() const {
    return *static_cast<const Settings*>(snapshot());
  }
};

// Reads frames and leaves the video alone: it changes no pixel, and drops no frame for being late.
template <class Settings>
class Inspector : public Filter<Settings> {
 public:
  [[nodiscard]] bool is_neutral() const final { return true; }
  [[nodiscard]] bool inspects() const final { return true; }
};

struct ElementNames {
  const char* factory;
  const char* type;
  const char* title;
  const char* classification;
  const char* description;
};

// An element as the base class sees it, with the types of its settings and its work erased.
struct ElementKind {
  ElementNames names;
  std::vector<Property> properties;
  bool is_inspector;
  CopySettings copy_settings;
  std::unique_ptr<Processor> (*make_processor)();
};

bool register_element(GstPlugin* plugin, ElementKind kind);

// Element has `kNames`, and `declare`, which fills in its Properties.
template <class Element>
bool register_element(GstPlugin* plugin) {
  using Settings = typename Element::Settings;
  Properties<Settings> properties;
  Element::declare(properties);
  return register_element(
      plugin, {Element::kNames, properties.all(), std::is_base_of_v<Inspector<Settings>, Element>,
               copy_settings<Settings>,
               []() -> std::unique_ptr<Processor> { return std::make_unique<Element>(); }});
}

}  // namespace cudavision
