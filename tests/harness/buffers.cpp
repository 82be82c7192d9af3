// Frames as GStreamer buffers, and back.
#include <gst/video/video.h>

#include <algorithm>
#include <cstring>

#include "harness.h"

namespace cudavision::harness {
namespace {

GQuark pushed_mark() { return g_quark_from_static_string("harness-pushed"); }

// The upload is left running on a stream of its own, as a producer's work would be.
GstMemory* upload(const Bytes& data, GstCudaContext* context, const GstVideoInfo& layout) {
  struct Storage {
    std::vector<std::uint8_t> host;
    driver::Memory device;
  };
  auto storage = std::make_unique<Storage>(std::vector(data.data(), data.data() + data.size()),
                                           driver::allocate_on_device(context, data.size()));
  const MiniRef<GstCudaStream> stream(gst_cuda_stream_new(context));
  const driver::ContextScope scope(context);
  driver::copy(storage->host.data(), storage->device.get(), data.size(),
               gst_cuda_stream_get_handle(stream.get()));
  const auto address = reinterpret_cast<CUdeviceptr>(storage->device.get());
  GstMemory* memory = gst_cuda_allocator_alloc_wrapped(
      nullptr, context, stream.get(), &layout, address, storage.release(),
      [](void* owned) { delete static_cast<Storage*>(owned); });
  GST_MINI_OBJECT_FLAG_SET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
  return memory;
}

// The whole memory, with its padding, which mapping CUDA memory on the host would leave out.
Bytes read_memory(GstMemory* memory, std::optional<std::uint8_t> poison) {
  const bool is_cuda = gst_is_cuda_memory(memory);
  GstMapInfo map;
  if (!gst_memory_map(memory, &map,
                      static_cast<GstMapFlags>(GST_MAP_READ | (is_cuda ? GST_MAP_CUDA : 0)))) {
    throw std::runtime_error("The output cannot be mapped.");
  }
  Bytes data(static_cast<py::ssize_t>(map.size));
  const std::size_t poisoned_bytes = poison ? map.size : 0;
  if (is_cuda) {
    const std::vector<std::uint8_t> poisoned(poisoned_bytes, poison.value_or(0));
    gst_cuda_memory_sync(GST_CUDA_MEMORY_CAST(memory));
    const driver::ContextScope scope(GST_CUDA_MEMORY_CAST(memory)->context);
    driver::copy(map.data, data.mutable_data(), map.size, nullptr);
    driver::copy(poisoned.data(), map.data, poisoned.size(), nullptr);
    driver::wait_for(nullptr);
  } else {
    std::copy_n(map.data, map.size, data.mutable_data());
    std::memset(map.data, poison.value_or(0), poisoned_bytes);
  }
  gst_memory_unmap(memory, &map);
  return data;
}

}  // namespace

MiniRef<GstBuffer> make_buffer(const py::object& frame, GstCaps* caps, const std::string& memory) {
  const auto data = frame.attr("data").cast<Bytes>();
  GstVideoInfo layout;
  gst_video_info_from_caps(&layout, caps);
  std::ranges::copy(frame.attr("offsets").cast<std::vector<gsize>>(), layout.offset);
  std::ranges::copy(frame.attr("pitches").cast<std::vector<int>>(), layout.stride);
  layout.size = data.size();

  MiniRef<GstBuffer> buffer(memory == "system" ? gst_buffer_new_memdup(data.data(), data.size())
                                               : gst_buffer_new());
  if (memory != "system") {
    gst_buffer_append_memory(
        buffer.get(),
        upload(data, memory == "cuda" ? shared_context() : foreign_context(), layout));
  }
  gst_mini_object_set_qdata(GST_MINI_OBJECT_CAST(gst_buffer_peek_memory(buffer.get(), 0)),
                            pushed_mark(), buffer.get(), nullptr);
  gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, layout.finfo->format,
                                 layout.width, layout.height, layout.finfo->n_planes, layout.offset,
                                 layout.stride);
  write_metadata(frame, buffer.get());
  return buffer;
}

py::dict read_sample(GstSample* sample, std::optional<std::uint8_t> poison) {
  GstBuffer* buffer = gst_sample_get_buffer(sample);
  GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
  GstVideoInfo info;
  gst_video_info_from_caps(&info, gst_sample_get_caps(sample));
  const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
  // As appsink does not ask for GstVideoMeta, frames in system memory must not need it.
  const bool is_cuda = gst_is_cuda_memory(memory);
  const gsize* offsets = is_cuda ? meta->offset : info.offset;
  const int* pitches = is_cuda ? meta->stride : info.stride;
  const bool was_pushed =
      gst_mini_object_get_qdata(GST_MINI_OBJECT_CAST(memory), pushed_mark()) != nullptr;

  py::dict fields;
  fields["format"] = GST_VIDEO_INFO_NAME(&info);
  fields["width"] = info.width;
  fields["height"] = info.height;
  fields["limited"] = info.colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235;
  fields["offsets"] = std::vector(offsets, offsets + info.finfo->n_planes);
  fields["pitches"] = std::vector(pitches, pitches + info.finfo->n_planes);
  fields["data"] = read_memory(memory, was_pushed ? std::nullopt : poison);
  fields["memory"] = is_cuda ? "cuda" : "system";
  fields["was_pushed"] = was_pushed;
  fields["pts"] = GST_BUFFER_PTS(buffer);
  read_metadata(buffer, fields);
  return fields;
}

}  // namespace cudavision::harness
