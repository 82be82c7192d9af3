#include "report/jpeg/on_gpu.h"

#include <array>
#include <format>

#include "jfif/jfif.h"

namespace cudavision {
namespace {

// These are nvjpeg.h's NVJPEG_CSS_420 and nvjpegImage_t, so that the build needs none of its files.
constexpr int kNvjpeg420 = 2;
struct NvjpegImage {
  std::array<std::uint8_t*, 4> channels;
  std::array<std::size_t, 4> pitches;
};

}  // namespace

template <class... Arguments>
void GpuJpegEncoder::call(const char* function, Arguments... arguments) const {
  if (const int status = library_.call<int>(function, arguments...); status != 0) {
    throw std::runtime_error(std::format("nvJPEG failed in {} with status {}.", function, status));
  }
}

std::shared_ptr<void> GpuJpegEncoder::own(void* object, const char* destroyer) const {
  return {object, [context = context(), destroy = library_.find<int(void*)>(destroyer)](void* own) {
            if (gst_cuda_context_push(context)) {
              destroy(own);
              gst_cuda_context_pop(nullptr);
            }
          }};
}

GpuJpegEncoder::GpuJpegEncoder(GstCudaContext* context, int quality)
    : library_(std::format("libnvjpeg.so.{}", CUDA_VERSION / 1000).c_str(), "JPEG on the GPU"),
      gpu_(share_object(context)) {
  const driver::ContextScope scope(context);
  CUstream stream = gpu_.stream_handle();
  void* made = nullptr;
  call("nvjpegCreateSimple", &made);
  handle_ = own(made, "nvjpegDestroy");
  call("nvjpegEncoderParamsCreate", handle_.get(), &made, stream);
  params_ = own(made, "nvjpegEncoderParamsDestroy");
  call("nvjpegEncoderParamsSetQuality", params_.get(), quality, stream);
  call("nvjpegEncoderParamsSetSamplingFactors", params_.get(), kNvjpeg420, stream);
  call("nvjpegEncoderStateCreate", handle_.get(), &made, stream);
  state_ = own(made, "nvjpegEncoderStateDestroy");
}

std::string GpuJpegEncoder::encode(const MappedFrame& frame, const Appearance& appearance) {
  const driver::ContextScope scope(context());
  CUstream stream = gpu_.stream_handle();
  JfifPicture picture({frame.image().width(), frame.image().height()}, appearance);
  if (const std::size_t bytes = picture.planes.packed_bytes(); bytes > planes_bytes_) {
    planes_ = driver::allocate_on_device(context(), bytes);
    planes_bytes_ = bytes;
  }
  picture.planes = picture.planes.packed_at(planes_.get());
  cuda::make_jfif({gpu_.read(frame), picture, appearance.tone_map}, stream);

  NvjpegImage source{};
  for (int index = 0; index < 3; ++index) {
    source.channels.at(index) = picture.planes.plane(index).data;
    source.pitches.at(index) = picture.planes.plane(index).pitch;
  }
  call("nvjpegEncodeYUV", handle_.get(), state_.get(), params_.get(), &source, kNvjpeg420,
       picture.size.width, picture.size.height, stream);
  driver::wait_for(stream);

  std::size_t length = 0;
  const auto retrieve = [&](char* bytes) {
    call("nvjpegEncodeRetrieveBitstream", handle_.get(), state_.get(), bytes, &length, stream);
    driver::wait_for(stream);
  };
  retrieve(nullptr);  // which gives only the length
  std::string file(length, '\0');
  retrieve(file.data());
  file.resize(length);
  return file;
}

}  // namespace cudavision
