#include "element/runner.h"

#include <algorithm>
#include <format>
#include <utility>

#include "gather/box_follower.h"
#include "gpu/profiling.h"
#include "planes/planes.h"

namespace cudavision {
namespace {

bool changes_pixels(Work work) { return work == Work::kRepaint || work == Work::kWarp; }

const char* memory_of(const VideoShape& shape) { return shape.is_cuda ? "CUDA" : "system"; }

}  // namespace

Executor Processor::executor() const {
  return gpu_ != nullptr ? Executor{gpu_->stream_handle()} : Executor{};
}

std::optional<int> Processor::cuda_device() const {
  return gpu_ != nullptr ? std::optional(driver::device_of(gpu_->context())) : std::nullopt;
}

driver::Memory Processor::allocate(std::size_t bytes) const {
  if (gpu_ == nullptr) {
    return driver::allocate_on_host(bytes);
  }
  driver::Memory memory = gpu_->allocate(Spares::Place::kDevice, bytes);
  const driver::ContextScope scope(gpu_->context());
  driver::clear(memory.get(), bytes, gpu_->stream_handle());
  return memory;
}

void Processor::upload(std::span<const std::byte> bytes, const driver::Memory& to) const {
  if (gpu_ == nullptr) {
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(to.get()));
    return;
  }
  const driver::ContextScope scope(gpu_->context());
  driver::copy(bytes.data(), to.get(), bytes.size(), gpu_->stream_handle());
  drain();
}

driver::Memory Processor::uploaded(std::span<const std::byte> bytes) const {
  if (bytes.empty()) {
    return nullptr;
  }
  driver::Memory memory = allocate(bytes.size());
  upload(bytes, memory);
  return memory;
}

void Processor::send(std::span<const std::byte> bytes, std::uint8_t* to) {
  Parcel& parcel = parcels_.front();
  if (parcel.used + bytes.size() > parcel.bytes) {
    const std::size_t size = std::max(2 * (parcel.used + bytes.size()), std::size_t{512} << 10U);
    drain();
    parcel = {gpu_->allocate(Spares::Place::kPinned, size), size};
  }
  std::uint8_t* place = parcel.memory.get() + parcel.used;
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(place));
  parcel.used += bytes.size();
  driver::copy(place, to, bytes.size(), gpu_->stream_handle());
}

void Processor::drain() const {
  if (gpu_ != nullptr) {
    gpu_->drain();
  }
}

void Processor::mark_work(driver::Mark& mark) const {
  if (gpu_ == nullptr) {
    return;
  }
  if (!mark.event) {
    mark = {driver::create_event(gpu_->context()),
            static_cast<CUcontext>(gst_cuda_context_get_handle(gpu_->context()))};
  }
  driver::record(mark.event, gpu_->stream_handle());
}

Runner::Runner(GstElement* element, std::unique_ptr<Gpu> gpu, std::unique_ptr<Processor> processor,
               std::shared_ptr<const void> settings)
    : processor_(std::move(processor)), gpu_(std::move(gpu)) {
  processor_->gpu_ = gpu_.get();
  processor_->take_settings(element, std::move(settings));
  processor_->start();
  holding_ = processor_->holding();
}

void Runner::set_caps(GstCaps* input, GstCaps* output) {
  shapes_.reset();
  shapes_.emplace(VideoShape(input), VideoShape(output));
  const auto& [in, out] = shapes();
  processor_->shape_ = &in.image;
  processor_->appearance_ = in.appearance;
  log_decision(processor_->element(),
               std::format("format: {} at {}x{}; memory: {} in, {} out", in.image.format().name,
                           in.image.width(), in.image.height(), memory_of(in), memory_of(out)));
  mark_break();
}

void Runner::decide_allocation(GstQuery* query) {
  downstream_ = decide_pool(query, gpu_.get());
  is_pool_new_ = true;
}

void Runner::propose_allocation(GstQuery* query) const {
  const bool may_pass_on = shapes().in.is_cuda == shapes().out.is_cuda;
  // Besides those that wait, one is arriving and one is leaving.
  const unsigned own = holding_.frames > 0 ? holding_.frames + 2 : 0;
  propose_pool(query, gpu_.get(), may_pass_on ? downstream_.buffers_held + own : 0);
}

Runner::Processed Runner::process(MiniRef<GstBuffer> input, GstClockTime stream_time,
                                  std::shared_ptr<const void> settings,
                                  const AcquireOutput& acquire_output) {
  const ProfiledRange range(GST_ELEMENT_NAME(processor_->element()));
  processor_->take_settings(processor_->element(), std::move(settings));
  const FrameInfo frame{input.get(), stream_time, frame_duration(input.get()),
                        std::exchange(follows_break_, false)};
  const Work work = processor_->prepare(frame);
  holding_.latency = processor_->holding().latency;
  if (changes_pixels(work) || !can_pass_on(input.get())) {
    // A CUDA pool does not allocate its least number of buffers by itself, but at whichever frame
    // first finds downstream full.
    if (std::exchange(is_pool_new_, false) && shapes().out.is_cuda) {
      std::vector<MiniRef<GstBuffer>> all_at_once(downstream_.buffers_held);
      std::ranges::generate(all_at_once, acquire_output);
    }
    Processed processed{acquire_output()};
    if (GstBuffer* output = processed.output.get()) {
      processed.result = run(work, frame, output);
      Scene(input.get()).copy_to(output, shapes().in.info);
      if (work == Work::kWarp) {
        follow_pixels(output);
      }
    }
    return processed;
  }
  if (work != Work::kNone) {
    std::shared_ptr<PendingResult> result =
        work == Work::kRead ? run(work, frame, nullptr) : processor_->inspect(nullptr);
    return {Scene::made_writable(std::move(input), shapes().in.info), std::move(result)};
  }
  if (gpu_) {
    gpu_->release_input();
  }
  return {std::move(input)};
}

void Runner::drain() { processor_->drain(); }

const Runner::Shapes& Runner::shapes() const {
  if (!shapes_) {
    throw std::runtime_error("A frame arrived before its caps.");
  }
  return *shapes_;
}

bool Runner::can_pass_on(GstBuffer* input) const {
  const auto& [in, out] = shapes();
  return in.is_cuda == out.is_cuda &&
         (in.is_cuda || downstream_.reads_video_meta || has_default_layout(input, in));
}

GstClockTime Runner::frame_duration(GstBuffer* input) const {
  const GstVideoInfo& info = shapes().in.info;
  if (info.fps_n > 0) {
    return gst_util_uint64_scale_int_ceil(GST_SECOND, info.fps_d, info.fps_n);
  }
  return GST_BUFFER_DURATION_IS_VALID(input) ? GST_BUFFER_DURATION(input) : 0;
}

void Runner::follow_pixels(GstBuffer* output) const {
  const Image& frame = shapes().in.image;
  Scene(output).move_objects(BoxFollower(frame.width(), frame.height(),
                                         [&](int x, int y) { return processor_->source_of(x, y); }),
                             {frame.width(), frame.height()});
}

// `output` is null when the input itself goes on.
std::shared_ptr<PendingResult> Runner::run(Work work, const FrameInfo& frame, GstBuffer* output) {
  const MappedFrame in(frame.input, shapes().in, GST_MAP_READ);
  std::optional<MappedFrame> out;
  if (output != nullptr) {
    out.emplace(output, shapes().out, GST_MAP_WRITE);
  }
  if (out && !changes_pixels(work) && in.cuda_memory() == nullptr &&
      out->cuda_memory() == nullptr) {
    copy_image(in.image(), out->image(), Executor{});  // only the layout changes
    out.reset();
  }
  if (!out && work != Work::kRead) {
    return processor_->inspect(nullptr);
  }

  std::optional<driver::ContextScope> scope;
  if (gpu_) {
    scope.emplace(gpu_->context());
  }
  const Image source = gpu_ ? gpu_->read(in) : in.image();
  std::shared_ptr<PendingResult> result =
      processor_->inspect(work == Work::kRead ? &source : nullptr);
  if (out) {
    std::swap(processor_->parcels_.front(), processor_->parcels_.back());
    processor_->parcels_.front().used = 0;
    const Image target = gpu_ ? gpu_->write(*out) : out->image();
    changes_pixels(work) ? processor_->filter(source, target, frame)
                         : copy_image(source, target, processor_->executor());
  }
  if (gpu_) {
    out ? gpu_->finish(in, *out, processor_->has_sent()) : gpu_->finish_reading(in);
  }
  return result;
}

}  // namespace cudavision
