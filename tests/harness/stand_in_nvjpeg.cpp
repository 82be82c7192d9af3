// An nvJPEG for the stand-in driver. It encodes with libjpeg, when its stream gets that far.
#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>

#include "report/jpeg/on_cpu.h"
#include "stand_in.h"

namespace {

using cudavision::CudaStream;

constexpr int kSubsampling420 = 2;
constexpr int kInvalidParameter = 2;
constexpr int kExecutionFailed = 6;

struct Params {
  int quality = 0;
  int subsampling = -1;
};

struct Source {
  std::array<std::uint8_t*, 4> channels;
  std::array<std::size_t, 4> pitches;
};

std::atomic<int> encoded_pictures = 0;

int queue_work(CudaStream stream, std::function<void()> work) {
  try {
    stand_in::launch(stream, std::move(work));
    return 0;
  } catch (const std::runtime_error&) {
    return kExecutionFailed;
  }
}

template <class T>
int create(T** object) {
  *object = new T{};
  return 0;
}

template <class T>
int destroy(T* object) {
  delete object;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter)
extern "C" {

int nvjpegCreateSimple(int** handle) { return create(handle); }
int nvjpegDestroy(int* handle) { return destroy(handle); }
int nvjpegEncoderParamsCreate(int*, Params** params, CudaStream) { return create(params); }
int nvjpegEncoderParamsDestroy(Params* params) { return destroy(params); }
int nvjpegEncoderStateCreate(int*, std::string** file, CudaStream) { return create(file); }
int nvjpegEncoderStateDestroy(std::string* file) { return destroy(file); }

int nvjpegEncoderParamsSetQuality(Params* params, int quality, CudaStream) {
  params->quality = quality;
  return 0;
}

int nvjpegEncoderParamsSetSamplingFactors(Params* params, int subsampling, CudaStream) {
  params->subsampling = subsampling;
  return 0;
}

int nvjpegEncodeYUV(int*, std::string* file, const Params* params, const Source* source,
                    int subsampling, int width, int height, CudaStream stream) {
  if (subsampling != kSubsampling420 || params->subsampling != subsampling) {
    return kInvalidParameter;
  }
  cudavision::JfifPicture picture({width, height}, {});
  for (int index = 0; index < 3; ++index) {
    picture.planes.place(index, source->channels.at(index),
                         static_cast<int>(source->pitches.at(index)));
  }
  return queue_work(stream, [=, quality = params->quality] {
    *file = compress_on_cpu(picture, quality);
    ++encoded_pictures;
  });
}

int nvjpegEncodeRetrieveBitstream(int*, const std::string* file, char* bytes, std::size_t* length,
                                  CudaStream stream) {
  *length = file->size();
  return bytes == nullptr ? 0 : queue_work(stream, [=] { std::ranges::copy(*file, bytes); });
}

// Since the last call. Tests reach it through ctypes.
int stand_in_take_encoded_pictures() { return encoded_pictures.exchange(0); }
}
// NOLINTEND(readability-identifier-naming,readability-named-parameter)
