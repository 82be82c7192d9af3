#include "watch/pixels.h"

#include "planes/planes.h"
#include "rgb/rgb.h"

namespace cudavision {
namespace {

// A webcam's pool has a limit, and NVDEC can lend its own surfaces, which are in no pool.
bool is_only_lent(GstBuffer* buffer, bool is_cuda) {
  if (buffer->pool != nullptr) {
    guint most = 0;
    const OwnedStructure config(gst_buffer_pool_get_config(buffer->pool));
    gst_buffer_pool_config_get_params(config.get(), nullptr, nullptr, nullptr, &most);
    return most > 0;
  }
  const GstParentBufferMeta* parent = gst_buffer_get_parent_buffer_meta(buffer);
  return parent != nullptr ? is_only_lent(parent->buffer, is_cuda) : is_cuda;
}

// Once the kernels that write it have finished.
const Image& finished_image(const MappedFrame& frame) {
  if (frame.cuda_memory() != nullptr) {
    gst_cuda_memory_sync(frame.cuda_memory());
  }
  return frame.image();
}

}  // namespace

Pixels::Pixels(GstBuffer* buffer, const VideoShape& shape)
    : shape_(shape), bytes_(gst_buffer_get_size(buffer)) {
  bool is_in_other_context = false;
  if (GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
      shape.is_cuda && gst_is_cuda_memory(memory)) {
    GstCudaContext* own = GST_CUDA_MEMORY_CAST(memory)->context;
    context_ = driver::primary_context_for_pipelines(driver::device_of(own));
    is_in_other_context = gst_cuda_context_get_handle(own) != gst_cuda_context_get_handle(context_);
  }
  if (is_in_other_context || is_only_lent(buffer, context_ != nullptr)) {
    copy(MappedFrame(buffer, shape, GST_MAP_READ));
  } else {
    buffer_ = share_mini_object(buffer);
  }
}

Pixels::~Pixels() {
  try {
    for (const driver::Event& reading : readings_) {
      const driver::ContextScope scope(context_);
      driver::wait_for(reading);
    }
  } catch (const std::exception& error) {
    GST_WARNING("Letting go of a frame after a CUDA error: %s", error.what());
  }
}

std::optional<int> Pixels::cuda_device() const {
  return context_ != nullptr ? std::optional(driver::device_of(context_)) : std::nullopt;
}

void Pixels::write_rgb(const Box& area, std::uint8_t* out, CUstream stream) {
  const std::scoped_lock lock(mutex_);
  std::optional<MappedFrame> frame;
  if (buffer_) {
    frame.emplace(buffer_.get(), shape_, GST_MAP_READ);
  }
  const RgbPlan plan{RgbReader(frame ? finished_image(*frame) : shape_.image),
                     shape_.appearance.tone_map, area, out};
  if (context_ == nullptr) {
    cpu::make_rgb(plan);
    return;
  }
  const driver::ContextScope scope(context_);
  readings_.push_back(driver::create_event(context_));
  cuda::make_rgb(plan, stream);
  driver::record(readings_.back(), stream);
}

void Pixels::copy(const MappedFrame& frame) {
  const Image& image = finished_image(frame);
  bytes_ = image.packed_bytes();
  copy_ = context_ != nullptr ? driver::allocate_on_device(context_, bytes_)
                              : driver::allocate_on_host(bytes_);
  shape_.image = image.packed_at(copy_.get());
  if (context_ == nullptr) {
    copy_image(image, shape_.image, Executor{});
    return;
  }
  const driver::ContextScope scope(context_);
  const driver::Stream stream = driver::create_stream();
  for (int index = 0; index < image.stored_count(); ++index) {
    driver::copy(image.stored(index), shape_.image.stored(index), stream.get());
  }
  driver::wait_for(stream.get());
}

}  // namespace cudavision
