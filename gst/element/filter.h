// What the author of an element that maps pixels writes: a Filter, and one call to
// register_element. The base class does all else that GStreamer asks for.
#pragma once

#include <gst/gst.h>

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "core/executor.h"
#include "core/geometry.h"
#include "core/image.h"
#include "element/element.h"
#include "element/outbox.h"
#include "gpu/driver.h"
#include "meta/scene.h"
#include "preprocess/appearance.h"

namespace cudavision {

class Gpu;

struct FrameInfo {
  GstBuffer* input;          // for its metadata
  GstClockTime stream_time;  // GST_CLOCK_TIME_NONE if the frame has no timestamp
  GstClockTime duration;     // 0 if neither the caps nor the buffer give one
  bool follows_break;        // it is the first since new caps, a flush or a new stream
};

// What an Inspector is finding out about a frame.
class PendingResult : public Awaited {
 public:
  // Comes after wait(). The frames come in order, on a thread that is not the Processor's.
  virtual void annotate(Scene scene, GstClockTime pts) = 0;
  // For a frame that is discarded instead: returns when no kernel reads it any more.
  virtual void finish_reading() = 0;
};

// How many frames may wait for their results, and for about how long at most.
struct Holding {
  unsigned frames = 0;
  GstClockTime latency = 0;
};

// What a Processor does with a frame.
enum class Work : std::uint8_t {
  kNone,      // the frame goes on as it is
  kRepaint,   // filter() makes a new one, in which things stay in their places
  kWarp,      // filter() moves pixels, and the Scene's boxes follow them by source_of()
  kRead,      // the frame goes on as it is, once inspect() has a result from its pixels
  kAnnotate,  // the same, but inspect() gets no image
};

class Processor : public Element {
 public:
  // Comes before each frame, and no context is current. shape() and the settings may have changed.
  virtual Work prepare(const FrameInfo& /*frame*/) { return Work::kRepaint; }

  // The images are in executor()'s memory, and on a GPU its context is current.
  virtual void filter(const Image& /*in*/, const Image& /*out*/, const FrameInfo& /*frame*/) {}
  // Where filter() has just read a pixel from.
  [[nodiscard]] virtual Point<double> source_of(int x, int y) const {
    return {static_cast<double>(x), static_cast<double>(y)};
  }

  // The frame is held until the result is done, which must come after the image has been read.
  virtual std::shared_ptr<PendingResult> inspect(const Image* /*in*/) { return nullptr; }
  [[nodiscard]] virtual Holding holding() const { return {}; }

  static GType define_type(const ElementKind& kind);

 protected:
  [[nodiscard]] Executor executor() const;
  [[nodiscard]] std::optional<int> cuda_device() const;
  // The frames' format, size and colours, with no memory. Not for start().
  [[nodiscard]] const Image& shape() const { return *shape_; }
  [[nodiscard]] const Appearance& appearance() const { return appearance_; }

  // Zeroed memory that executor()'s operations can use.
  [[nodiscard]] driver::Memory allocate(std::size_t bytes) const;
  // Copies from the host to such memory, after the work of earlier frames, and waits for that.
  void upload(std::span<const std::byte> bytes, const driver::Memory& to) const;
  // New memory with those bytes, or null for none.
  [[nodiscard]] driver::Memory uploaded(std::span<const std::byte> bytes) const;
  // As upload(), for filter() on a GPU, but it waits for nothing. `bytes` may change once it
  // returns.
  void send(std::span<const std::byte> bytes, std::uint8_t* to);
  // Waits for the work of earlier frames, so that memory which it uses can be freed.
  void drain() const;
  // Moves the mark to the end of the work so far. The context must be current.
  void mark_work(driver::Mark& mark) const;

 private:
  friend class Runner;

  // Pinned memory for what one frame sends.
  struct Parcel {
    driver::Memory memory;
    std::size_t bytes = 0;
    std::size_t used = 0;
  };

  [[nodiscard]] bool has_sent() const { return parcels_.front().memory || parcels_.back().memory; }

  // This frame's and the last one's. The Gpu has waited for the frames before those.
  std::array<Parcel, 2> parcels_;
  Gpu* gpu_ = nullptr;
  const Image* shape_ = nullptr;
  Appearance appearance_;
};

template <class Settings>
using Filter = WithSettings<Processor, Settings>;

// Reads frames and leaves the video alone. It drops no frame for being late, and has `stats`. It
// brings its pipeline into the GPU's primary context, where models run: two contexts would take
// turns.
class Inspector : public Processor {
 public:
  static GType define_type(const ElementKind& kind);
};

}  // namespace cudavision
