#include "gpu/frame_pool.h"

#include <optional>

#include "common/object.h"

namespace cudavision {
namespace {

// That of a texture, which GStreamer's converters make of each plane.
constexpr int kRowAlignment = 512;
constexpr Spares::Place kPlace = Spares::Place::kDevice;

struct PoolState {
  std::weak_ptr<Spares> spares;
  std::optional<GstVideoInfo> layout;  // without one, GStreamer's pool does all the work
  std::shared_ptr<GstCudaStream> stream;
};

using PoolInstance = Instance<GstCudaBufferPool, PoolState>;

GstBufferPoolClass& pool_class_of(GType type) {
  return *static_cast<GstBufferPoolClass*>(g_type_class_peek(type));
}

// Under a GstCudaMemory, which releases it with the context current.
class FrameBlock : NoCopy {
 public:
  FrameBlock(GstBufferPool* pool, std::size_t bytes)
      : spares_(PoolInstance::state_of(pool).spares),
        stream_(PoolInstance::state_of(pool).stream),
        bytes_(bytes) {
    const std::shared_ptr<Spares> spares = spares_.lock();
    memory_ = spares ? spares->take_memory(kPlace, bytes)
                     : driver::allocate_on_device(GST_CUDA_BUFFER_POOL(pool)->context, bytes);
  }

  [[nodiscard]] CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(memory_.get()); }

  void keep_as_spare() {
    if (const std::shared_ptr<Spares> spares = spares_.lock()) {
      spares->keep_memory(kPlace, bytes_, std::move(memory_));
    }
  }

  static void release(gpointer data) try {
    const std::unique_ptr<FrameBlock> block(static_cast<FrameBlock*>(data));
    driver::wait_for(gst_cuda_stream_get_handle(block->stream_.get()));
    block->keep_as_spare();
  } catch (const std::exception& error) {
    GST_WARNING("Freeing a frame after a CUDA error: %s", error.what());
  }

 private:
  std::weak_ptr<Spares> spares_;
  std::shared_ptr<GstCudaStream> stream_;
  std::size_t bytes_;
  driver::Memory memory_;
};

// GStreamer copies wrapped memory as whole rows of the luma's width, which suits only these.
std::optional<GstVideoInfo> layout_for(GstCaps* caps) {
  GstVideoInfo video;
  if (caps == nullptr || !gst_video_info_from_caps(&video, caps) || video.width % 2 != 0 ||
      video.height % 2 != 0 ||
      (GST_VIDEO_INFO_FORMAT(&video) != GST_VIDEO_FORMAT_NV12 &&
       GST_VIDEO_INFO_FORMAT(&video) != GST_VIDEO_FORMAT_P010_10LE)) {
    return std::nullopt;
  }
  video.stride[0] = video.stride[1] = GST_ROUND_UP_N(video.stride[0], kRowAlignment);
  video.offset[1] = static_cast<gsize>(video.stride[0]) * video.height;
  video.size = video.offset[1] / 2 * 3;
  return video;
}

gboolean set_config(GstBufferPool* pool, GstStructure* config) try {
  PoolState& state = PoolInstance::state_of(pool);
  GstCaps* caps = nullptr;
  guint least = 0;
  guint most = 0;
  gst_buffer_pool_config_get_params(config, &caps, nullptr, &least, &most);
  state.stream = MiniRef<GstCudaStream>(gst_buffer_pool_config_get_cuda_stream(config));
  const bool is_plain =
      gst_buffer_pool_config_get_cuda_alloc_method(config) != GST_CUDA_MEMORY_ALLOC_MMAP;
  state.layout = state.stream && is_plain ? layout_for(caps) : std::nullopt;
  if (!state.layout) {
    return pool_class_of(GST_TYPE_CUDA_BUFFER_POOL).set_config(pool, config);
  }
  // So that a full GPU shows now, as with GStreamer's pool.
  FrameBlock(pool, state.layout->size).keep_as_spare();
  gst_buffer_pool_config_set_params(config, caps, state.layout->size, least, most);
  return pool_class_of(GST_TYPE_BUFFER_POOL).set_config(pool, config);
} catch (const std::exception& error) {
  GST_WARNING_OBJECT(pool, "%s", error.what());
  return FALSE;
}

gboolean start_pool(GstBufferPool* pool) {
  return PoolInstance::state_of(pool).layout ||
         pool_class_of(GST_TYPE_CUDA_BUFFER_POOL).start(pool);
}

GstFlowReturn alloc_buffer(GstBufferPool* pool, GstBuffer** buffer,
                           GstBufferPoolAcquireParams* params) try {
  PoolState& state = PoolInstance::state_of(pool);
  if (!state.layout) {
    return pool_class_of(GST_TYPE_CUDA_BUFFER_POOL).alloc_buffer(pool, buffer, params);
  }
  GstVideoInfo& video = *state.layout;
  auto* block = new FrameBlock(pool, video.size);
  *buffer = gst_buffer_new();
  gst_buffer_append_memory(
      *buffer, gst_cuda_allocator_alloc_wrapped(nullptr, GST_CUDA_BUFFER_POOL(pool)->context,
                                                state.stream.get(), &video, block->address(), block,
                                                FrameBlock::release));
  gst_buffer_add_video_meta_full(*buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_INFO_FORMAT(&video),
                                 video.width, video.height, GST_VIDEO_INFO_N_PLANES(&video),
                                 video.offset, video.stride);
  return GST_FLOW_OK;
} catch (const std::exception& error) {
  GST_WARNING_OBJECT(pool, "%s", error.what());
  return GST_FLOW_ERROR;
}

void init_pool_class(gpointer type_class, gpointer /*data*/) {
  G_OBJECT_CLASS(type_class)->finalize = PoolInstance::finalize<gst_cuda_buffer_pool_get_type>;
  GstBufferPoolClass* pool_class = GST_BUFFER_POOL_CLASS(type_class);
  pool_class->set_config = set_config;
  pool_class->start = start_pool;
  pool_class->alloc_buffer = alloc_buffer;
}

}  // namespace

ObjectRef<GstBufferPool> new_frame_pool(const Gpu& gpu) {
  static const GType type = g_type_register_static_simple(
      GST_TYPE_CUDA_BUFFER_POOL, "GstCudaVisionFramePool", sizeof(GstCudaBufferPoolClass),
      init_pool_class, sizeof(PoolInstance), nullptr, G_TYPE_FLAG_NONE);
  auto* pool = static_cast<PoolInstance*>(gst_object_ref_sink(g_object_new(type, nullptr)));
  pool->parent.context = share_object(gpu.context()).release();
  pool->state = new PoolState{.spares = gpu.spares()};
  return ObjectRef<GstBufferPool>(GST_BUFFER_POOL(pool));
}

}  // namespace cudavision
