// A started element: it takes each frame through its Processor, on the GPU or the CPU.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "element/filter.h"
#include "gpu/gpu.h"
#include "gpu/pools.h"

namespace cudavision {

class Runner {
 public:
  // Gives a buffer from the output pool, or null if there is none to be had.
  using AcquireOutput = std::function<MiniRef<GstBuffer>()>;

  // Without a `gpu` it works on the CPU.
  Runner(GstElement* element, std::unique_ptr<Gpu> gpu, std::unique_ptr<Processor> processor,
         std::shared_ptr<const void> settings);

  void set_caps(GstCaps* input, GstCaps* output);
  void decide_allocation(GstQuery* query);
  void propose_allocation(GstQuery* query) const;

  struct Processed {
    MiniRef<GstBuffer> output;  // null if `acquire_output` gave null
    std::shared_ptr<PendingResult> result;
  };
  Processed process(MiniRef<GstBuffer> input, GstClockTime stream_time,
                    std::shared_ptr<const void> settings, const AcquireOutput& acquire_output);

  [[nodiscard]] const Holding& holding() const { return holding_; }

  // Finishes all work and returns the input that it held to its pool.
  void drain();
  // The next frame does not continue the last.
  void mark_break() { follows_break_ = true; }

 private:
  struct Shapes {
    VideoShape in;
    VideoShape out;
  };

  [[nodiscard]] const Shapes& shapes() const;
  [[nodiscard]] bool can_pass_on(GstBuffer* input) const;
  [[nodiscard]] GstClockTime frame_duration(GstBuffer* input) const;
  std::shared_ptr<PendingResult> run(Work work, const FrameInfo& frame, GstBuffer* output);
  void follow_pixels(GstBuffer* output) const;

  // The Processor's scratch outlives the Gpu's last wait for the kernels that use it.
  std::unique_ptr<Processor> processor_;
  std::unique_ptr<Gpu> gpu_;
  std::optional<Shapes> shapes_;
  DownstreamNeeds downstream_;
  Holding holding_;
  bool is_pool_new_ = false;
  bool follows_break_ = true;
};

}  // namespace cudavision
