// Loaded into any CUDA program through CUDA_INJECTION64_PATH, it writes what CUPTI sees to the file
// in CUDAVISION_TRACE. A line is "TIME kernel NAME", "TIME call NAME" or "TIME DIRECTION BYTES".
#include <cupti.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <mutex>

namespace {

constexpr std::size_t kBufferBytes = std::size_t{8} << 20;

void check(CUptiResult result) {
  if (result != CUPTI_SUCCESS) {
    std::cerr << "CUPTI failed with " << result << '\n';
    std::_Exit(EXIT_FAILURE);
  }
}

const char* direction_of(int kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return "upload";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return "download";
    default:
      return "local";
  }
}

void write_record(std::ostream& log, const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpy6*>(record);
    log << copy.start << ' ' << direction_of(copy.copyKind) << ' ' << copy.bytes << '\n';
  } else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel10*>(record);
    log << kernel.start << " kernel " << kernel.name << '\n';
  } else {
    const auto& call = *reinterpret_cast<const CUpti_ActivityAPI*>(record);
    const char* name = nullptr;
    check(cuptiGetCallbackName(record->kind == CUPTI_ACTIVITY_KIND_DRIVER
                                   ? CUPTI_CB_DOMAIN_DRIVER_API
                                   : CUPTI_CB_DOMAIN_RUNTIME_API,
                               call.cbid, &name));
    log << call.start << " call " << name << '\n';
  }
}

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* record_limit) {
  *buffer = new std::uint8_t[kBufferBytes];
  *size = kBufferBytes;
  *record_limit = 0;
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                 std::size_t /*size*/, std::size_t filled) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::ofstream log(secure_getenv("CUDAVISION_TRACE"), std::ios::app);
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
    write_record(log, record);
  }
  delete[] buffer;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name
extern "C" int InitializeInjection() {
  check(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer));
  for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                          CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_RUNTIME}) {
    check(cuptiActivityEnable(kind));
  }
  return std::atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }) == 0 ? 1 : 0;
}
