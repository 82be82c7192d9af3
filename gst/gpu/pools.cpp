#include "gpu/pools.h"

#include <algorithm>
#include <format>

#include "gpu/frame_pool.h"

namespace cudavision {
namespace {

struct Offer {
  ObjectRef<GstBufferPool> pool;
  guint size = 0;
  guint min = 0;
  guint max = 0;
};

Offer first_offer(GstQuery* query) {
  Offer offer;
  if (gst_query_get_n_allocation_pools(query) > 0) {
    GstBufferPool* pool = nullptr;
    gst_query_parse_nth_allocation_pool(query, 0, &pool, &offer.size, &offer.min, &offer.max);
    offer.pool.reset(pool);
  }
  return offer;
}

// Configures the offer's pool and updates its size. A `gpu` means CUDA memory.
bool configure(Offer& offer, GstCaps* caps, const Gpu* gpu, bool with_video_meta) {
  GstBufferPool* pool = offer.pool.get();
  OwnedStructure config(gst_buffer_pool_get_config(pool));
  gst_buffer_pool_config_set_params(config.get(), caps, offer.size, offer.min, offer.max);
  if (with_video_meta || gpu != nullptr) {
    gst_buffer_pool_config_add_option(config.get(), GST_BUFFER_POOL_OPTION_VIDEO_META);
  }
  if (gpu != nullptr) {
    gst_buffer_pool_config_set_cuda_stream(config.get(), gpu->stream());
  }
  if (!gst_buffer_pool_set_config(pool, config.release())) {
    return false;
  }
  config.reset(gst_buffer_pool_get_config(pool));
  return gst_buffer_pool_config_get_params(config.get(), nullptr, &offer.size, nullptr, nullptr);
}

// It grows to what the pipeline needs, and from then on allocates nothing.
Offer new_pool(GstCaps* caps, const VideoShape& shape, const Gpu* gpu, bool with_video_meta) {
  Offer offer{
      gpu != nullptr ? new_frame_pool(*gpu) : ObjectRef<GstBufferPool>(gst_video_buffer_pool_new()),
      static_cast<guint>(shape.info.size)};
  if (!configure(offer, caps, gpu, with_video_meta)) {
    throw ResourceError(
        GST_RESOURCE_ERROR_NO_SPACE_LEFT,
        std::format("There is no {} for frames of {}x{}. Use smaller frames or "
                    "fewer streams.",
                    gpu != nullptr ? "GPU memory" : "memory", shape.info.width, shape.info.height));
  }
  return offer;
}

bool is_in_context(GstBufferPool* pool, GstCudaContext* context) {
  return GST_IS_CUDA_BUFFER_POOL(pool) && GST_CUDA_BUFFER_POOL(pool)->context == context;
}

}  // namespace

DownstreamNeeds decide_pool(GstQuery* query, Gpu* gpu) {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  const VideoShape shape(caps);
  gpu = shape.is_cuda ? gpu : nullptr;

  Offer offer = first_offer(query);
  const DownstreamNeeds needs{.reads_video_meta = gst_query_find_allocation_meta(
                                                      query, GST_VIDEO_META_API_TYPE, nullptr) != 0,
                              .buffers_held = offer.min};
  if (gpu != nullptr && !is_in_context(offer.pool.get(), gpu->context())) {
    offer.pool.reset();
  }
  if (gpu != nullptr && offer.pool) {
    const OwnedStructure config(gst_buffer_pool_get_config(offer.pool.get()));
    if (MiniRef<GstCudaStream> stream{gst_buffer_pool_config_get_cuda_stream(config.get())}) {
      gpu->adopt_stream(std::move(stream));
    }
  }
  offer.size = std::max(offer.size, static_cast<guint>(shape.info.size));
  if (!offer.pool || !configure(offer, caps, gpu, needs.reads_video_meta)) {
    offer = new_pool(caps, shape, gpu, needs.reads_video_meta);
  }

  if (gst_query_get_n_allocation_pools(query) > 0) {
    gst_query_set_nth_allocation_pool(query, 0, offer.pool.get(), offer.size, offer.min, offer.max);
  } else {
    gst_query_add_allocation_pool(query, offer.pool.get(), offer.size, offer.min, offer.max);
  }
  return needs;
}

void propose_pool(GstQuery* query, const Gpu* gpu, unsigned buffers_held_downstream) {
  GstCaps* caps = nullptr;
  gboolean wants_pool = FALSE;
  gst_query_parse_allocation(query, &caps, &wants_pool);
  if (caps == nullptr) {
    return;
  }
  const VideoShape shape(caps);
  gpu = shape.is_cuda ? gpu : nullptr;
  const Offer offer = wants_pool ? new_pool(caps, shape, gpu, false)
                                 : Offer{.size = static_cast<guint>(shape.info.size)};
  // A decoder that lends its own surfaces waits for ever unless it knows how many stay away.
  const unsigned held = std::max(gpu != nullptr ? Gpu::kInputsHeld : 0, buffers_held_downstream);
  gst_query_add_allocation_pool(query, offer.pool.get(), offer.size, held, 0);
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
}

}  // namespace cudavision
