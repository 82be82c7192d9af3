#include "gpu/gpu.h"

#include <utility>

#include "planes/planes.h"

namespace cudavision {

namespace {

// On memory that a filter writes, which it does only on that memory's stream.
GQuark filtered_mark() { return g_quark_from_static_string("cudavision-filtered"); }

}  // namespace

Gpu::Gpu(ObjectRef<GstCudaContext> context)
    : context_(std::move(context)), spares_(Spares::of(context_.get())) {
  const driver::ContextScope scope(context_.get());
  try {
    cuda::check_device();
  } catch (const std::runtime_error& error) {
    throw driver::NoGpu(error.what());
  }
  stream_.reset(gst_cuda_stream_new(context_.get()));
  if (!stream_) {
    throw std::runtime_error("CUDA failed to create a stream. GST_DEBUG=cuda*:2 tells why.");
  }
  previous_done_ = driver::create_event(context_.get());
  current_done_ = driver::create_event(context_.get());
}

Gpu::~Gpu() {
  try {
    drain();
  } catch (const std::exception& error) {
    GST_WARNING("Stopping after a CUDA error: %s", error.what());
  }
}

driver::Memory Gpu::allocate(Spares::Place place, std::size_t bytes) const {
  const driver::Memory memory = spares_->take_memory(place, bytes);
  return {memory.get(), [=, owner = std::weak_ptr(life_), spares = std::weak_ptr(spares_)](void*) {
            if (const std::shared_ptr<Spares> keeper = spares.lock(); keeper && owner.expired()) {
              keeper->keep_memory(place, bytes, memory);
            }
          }};
}

void Gpu::adopt_stream(MiniRef<GstCudaStream> stream) {
  drain();
  stream_ = std::move(stream);
}

void Gpu::drain() {
  const MiniRef<GstBuffer> released_afterwards = std::move(previous_input_);
  const driver::ContextScope scope(context());
  driver::wait_for(stream_handle());
}

void Gpu::release_input() {
  if (previous_input_) {
    const driver::ContextScope scope(context());
    wait_for_previous_frame();
  }
}

Image Gpu::read(const MappedFrame& in) {
  GstCudaMemory* memory = in.cuda_memory();
  if (memory != nullptr && gst_cuda_memory_get_stream(memory) != stream()) {
    gst_cuda_memory_sync(memory);
  }
  if (memory != nullptr &&
      gst_cuda_context_get_handle(memory->context) == gst_cuda_context_get_handle(context())) {
    return in.image();
  }

  reserve(input_, in.image());
  const Image staged = in.image().packed_at(input_.device.get());
  if (memory != nullptr) {
    for (int index = 0; index < staged.stored_count(); ++index) {
      driver::copy(in.image().stored(index), staged.stored(index), stream_handle());
    }
  } else {
    wait_for_previous_frame();  // whose upload reads the same pinned memory
    copy_image(in.image(), in.image().packed_at(input_.pinned.get()), Executor{});
    driver::copy(input_.pinned.get(), input_.device.get(), input_.bytes, stream_handle());
  }
  return staged;
}

Image Gpu::write(const MappedFrame& out) {
  if (GstCudaMemory* memory = out.cuda_memory()) {
    if (gst_cuda_memory_get_stream(memory) == stream()) {
      gst_mini_object_set_qdata(GST_MINI_OBJECT_CAST(memory), filtered_mark(), memory, nullptr);
    }
    return out.image();
  }
  reserve(output_, out.image());
  return out.image().packed_at(output_.device.get());
}

void Gpu::finish(const MappedFrame& in, const MappedFrame& out, bool has_sent) {
  if (out.cuda_memory() == nullptr) {
    driver::copy(output_.device.get(), output_.pinned.get(), output_.bytes, stream_handle());
    drain();
    copy_image(out.image().packed_at(output_.pinned.get()), out.image(), Executor{});
    return;
  }
  // A filter that shares our stream writes to the input again only after our kernels have read it.
  // The first of such a chain waits, and so keeps the host from running ahead.
  if (GstCudaMemory* memory = in.cuda_memory();
      memory != nullptr && !has_sent && gst_cuda_memory_get_stream(memory) == stream() &&
      gst_mini_object_get_qdata(GST_MINI_OBJECT_CAST(memory), filtered_mark()) != nullptr) {
    release_input();
    return;
  }
  // The output goes on while its kernels run: mapping it for writing marked it as needing a sync.
  // The input must not be reused until they finish, so it is kept until the next frame's are
  // queued.
  driver::record(current_done_, stream_handle());
  wait_for_previous_frame();
  std::swap(previous_done_, current_done_);
  if (in.cuda_memory() != nullptr) {
    previous_input_ = share_mini_object(in.buffer());
  }
}

void Gpu::finish_reading(const MappedFrame& in) {
  if (in.cuda_memory() == nullptr) {
    driver::record(previous_done_, stream_handle());  // for the next upload
  }
}

void Gpu::reserve(Staging& staging, const Image& image) {
  const std::size_t bytes = image.packed_bytes();
  if (staging.bytes != bytes) {
    drain();
    staging = {};
    staging = {allocate(Spares::Place::kDevice, bytes), allocate(Spares::Place::kPinned, bytes),
               bytes};
  }
}

void Gpu::wait_for_previous_frame() {
  driver::wait_for(previous_done_);
  previous_input_.reset();
}

}  // namespace cudavision
