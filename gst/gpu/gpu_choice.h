// The `backend` and `cuda-device-id` properties, and the CUDA context that a pipeline shares.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "common/property.h"
#include "gpu/gpu.h"

namespace cudavision {

enum class Backend : std::uint8_t { kAuto, kCuda, kCpu };

class GpuChoice : NoCopy {
 public:
  ~GpuChoice() { close(); }

  static std::vector<Property> properties();
  void set(const Property& property, const GValue* value);
  void get(const Property& property, GValue* value) const;

  // Gives the pipeline the context that models run in, unless it has one. A GPU runs the work of
  // two contexts only in turns.
  void lead_into_primary_context(GstElement* element);

  // Null means the CPU. If that is for want of a GPU, it posts a warning.
  std::unique_ptr<Gpu> open(GstElement* element);
  void close();

  // Before open(), whether it might use a GPU.
  [[nodiscard]] bool uses_gpu() const;

  void offer_context(GstElement* element, GstContext* context);
  bool answer_context_query(GstElement* element, GstQuery* query);

 private:
  struct Settings {
    Backend backend = Backend::kAuto;
    int device = -1;
  };

  [[nodiscard]] Settings current_settings() const;
  [[nodiscard]] bool has_context() const;
  [[nodiscard]] bool is_open() const;
  // The element's own `cuda-device-id`, or else its chain's; -1 if any GPU will do. It lets go of
  // a context on another GPU, and takes none from then on.
  int settle_device(GstElement* element);
  ObjectRef<GstCudaContext> find_context(GstElement* element);

  mutable std::mutex mutex_;
  Settings settings_;
  int settled_device_ = -1;
  std::optional<bool> opened_gpu_;
  GstCudaContext* context_ = nullptr;  // libgstcuda sets it through its address
};

}  // namespace cudavision
