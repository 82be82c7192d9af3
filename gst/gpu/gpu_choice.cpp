#include "gpu/gpu_choice.h"

#include <algorithm>
#include <format>
#include <utility>

#include "common/object.h"
#include "gpu/neighbours.h"

namespace cudavision {
namespace {

bool asks_for_cuda(GstQuery* query) {
  const char* type = nullptr;
  return gst_query_parse_context_type(query, &type) && g_strcmp0(type, GST_CUDA_CONTEXT_TYPE) == 0;
}

bool has_several_gpus() try {
  return driver::count_devices() > 1;
} catch (const std::runtime_error&) {
  return false;  // open() will tell what is wrong
}

}  // namespace

std::vector<Property> GpuChoice::properties() {
  Properties<Settings> table;
  table.that_change(Changes::kBeforeStart);
  table.choice("backend", &Settings::backend,
               {"GstCudaVisionBackend",
                {{Backend::kAuto, "auto", "The GPU if there is one, else the CPU with a warning"},
                 {Backend::kCuda, "cuda", "The GPU, or an error"},
                 {Backend::kCpu, "cpu", "The CPU, in system memory only"}}},
               "Where the work is done");
  table.number("cuda-device-id", &Settings::device, -1, G_MAXINT,
               "The GPU to use (-1: the one that a linked element names, else that of the "
               "pipeline's CUDA context, else the first)");
  return table.all();
}

void GpuChoice::set(const Property& property, const GValue* value) {
  const std::scoped_lock lock(mutex_);
  property.set(&settings_, value);
}

void GpuChoice::get(const Property& property, GValue* value) const {
  const std::scoped_lock lock(mutex_);
  property.get(&settings_, value);
}

void GpuChoice::lead_into_primary_context(GstElement* element) try {
  if (!uses_gpu()) {
    return;
  }
  const int device = settle_device(element);
  // Of several GPUs, a decoder may still choose another.
  if (has_context() || (driver::count_devices() > 1 && device < 0)) {
    return;
  }
  gst_element_post_message(
      element, gst_message_new_need_context(GST_OBJECT(element), GST_CUDA_CONTEXT_TYPE));
  if (!has_context()) {
    MiniRef<GstContext> context(
        gst_context_new_cuda_context(driver::primary_context_for_pipelines(std::max(device, 0))));
    gst_element_set_context(element, context.get());
    gst_element_post_message(element,
                             gst_message_new_have_context(GST_OBJECT(element), context.release()));
    log_decision(element, "context: the GPU's primary one, for the whole pipeline");
  }
} catch (const std::runtime_error& error) {
  GST_DEBUG_OBJECT(element, "open() will tell what is wrong: %s", error.what());
}

std::unique_ptr<Gpu> GpuChoice::open(GstElement* element) {
  const Settings settings = current_settings();
  std::unique_ptr<Gpu> gpu;
  try {
    if (settings.backend != Backend::kCpu) {
      gpu = std::make_unique<Gpu>(find_context(element));
    }
  } catch (const driver::NoGpu& reason) {
    if (settings.backend == Backend::kCuda) {
      throw driver::NoGpu(std::format(
          "backend=cuda needs a GPU. {} To work without one, set backend=auto or backend=cpu.",
          reason.what()));
    }
    post_warning(element, std::format("Using the CPU. {} Set backend=cpu to silence this warning.",
                                      reason.what()));
  }
  log_decision(element,
               gpu ? std::format("back end: cuda, device {}", driver::device_of(gpu->context()))
                   : "back end: cpu");
  const std::scoped_lock lock(mutex_);
  opened_gpu_ = gpu != nullptr;
  return gpu;
}

void GpuChoice::close() {
  const std::scoped_lock lock(mutex_);
  opened_gpu_.reset();
  settled_device_ = -1;
  gst_clear_object(&context_);
}

bool GpuChoice::uses_gpu() const {
  const std::scoped_lock lock(mutex_);
  return opened_gpu_.value_or(settings_.backend != Backend::kCpu);
}

void GpuChoice::offer_context(GstElement* element, GstContext* context) {
  const std::scoped_lock lock(mutex_);
  gst_cuda_handle_set_context(element, context,
                              settled_device_ >= 0 ? settled_device_ : settings_.device, &context_);
}

bool GpuChoice::answer_context_query(GstElement* element, GstQuery* query) {
  // Elements start from the sink, and one of GStreamer's that gets no answer takes the first GPU.
  if (asks_for_cuda(query) && uses_gpu() && !is_open() && has_several_gpus() &&
      settle_device(element) >= 0) {
    lead_into_primary_context(element);
  }
  const std::scoped_lock lock(mutex_);
  return gst_cuda_handle_context_query(element, query, context_);
}

GpuChoice::Settings GpuChoice::current_settings() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

bool GpuChoice::has_context() const {
  const std::scoped_lock lock(mutex_);
  return context_ != nullptr;
}

bool GpuChoice::is_open() const {
  const std::scoped_lock lock(mutex_);
  return opened_gpu_.has_value();
}

int GpuChoice::settle_device(GstElement* element) {
  const int own = current_settings().device;
  const int device = own < 0 && has_several_gpus() ? device_named_near(element) : own;
  const std::scoped_lock lock(mutex_);
  settled_device_ = device;
  if (context_ != nullptr && device >= 0 && driver::device_of(context_) != device) {
    gst_clear_object(&context_);  // it was offered before the GPU was known
  }
  return device;
}

ObjectRef<GstCudaContext> GpuChoice::find_context(GstElement* element) {
  const int device = settle_device(element);
  if (const int count = driver::count_devices(); device >= count) {
    throw std::invalid_argument(std::format(
        "cuda-device-id is {}, but this machine's GPUs are numbered 0 to {}.", device, count - 1));
  }
  // Unlocked, since it asks the neighbours and the application, who answer in offer_context().
  if (!gst_cuda_ensure_element_context(element, device, &context_)) {
    throw ResourceError(GST_RESOURCE_ERROR_BUSY,
                        "CUDA failed to create a context. Check with nvidia-smi that the GPU has "
                        "free memory and is not in another process's exclusive use.");
  }
  return share_object(context_);
}

}  // namespace cudavision
