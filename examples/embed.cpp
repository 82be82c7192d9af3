// An application that watches cameras in its own CUDA context. It needs only GStreamer's headers.
//
//   embed MODEL
//
// It prints each change of class, and reads commands from the standard input:
//
//   add NAME URI                      remove NAME
//   set NAME ELEMENT PROPERTY VALUE   ELEMENT is source, blur or classifier
//   stats NAME                        restart (a new, empty pipeline)
#include <cuda_runtime.h>
#include <gst/cuda/gstcuda.h>

#include <iostream>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <syncstream>
#include <thread>
#include <utility>

namespace {

template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { kRelease(handle); }
};
template <class T, auto kRelease = gst_object_unref>
using Owned = std::unique_ptr<T, Releaser<kRelease>>;
using Context = Owned<GstContext, gst_context_unref>;

void print(const auto&... words) {
  ((std::osyncstream(std::cout) << ... << words) << '\n').flush();
}

// The CUDA runtime's context, which the application's own kernels use. Null without a GPU.
Context own_cuda_context() {
  void* get_current = nullptr;
  CUcontext handle = nullptr;
  if (!gst_cuda_load_library() || cudaSetDevice(0) != cudaSuccess ||
      cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &get_current, CUDART_VERSION,
                                       cudaEnableDefault) != cudaSuccess ||
      reinterpret_cast<decltype(&cuCtxGetCurrent)>(get_current)(&handle) != CUDA_SUCCESS) {
    return nullptr;
  }
  const Owned<GstCudaContext> wrapped(gst_cuda_context_new_wrapped(handle, 0));
  return Context(gst_context_new_cuda_context(wrapped.get()));
}

class Watcher {
 public:
  Watcher(std::string model, GstContext* cuda)
      : model_(std::move(model)),
        pipeline_(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new(nullptr)))),
        bus_reader_([this](const std::stop_token& stop) { read_bus(stop); }) {
    if (cuda != nullptr) {
      // The pipeline hands it to each element that it is given.
      gst_element_set_context(pipeline_.get(), cuda);
    }
    gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  }
  ~Watcher() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  void add(const std::string& name, const std::string& uri) {
    GstElement* camera = gst_parse_bin_from_description(
        "cudaurisrc name=source ! cudagaussian name=blur sigma=0 ! cudaclassify name=classifier "
        "! fakesink async=false",
        FALSE, nullptr);
    if (camera == nullptr || !gst_element_set_name(camera, name.c_str()) ||
        !gst_bin_add(GST_BIN(pipeline_.get()), camera)) {
      throw std::invalid_argument("The name is taken, or cudavision's plugins are not found.");
    }
    // As properties, so that nothing in them is read as launch syntax.
    set(name, "source", "uri", uri);
    set(name, "classifier", "model", model_);
    set(name, "classifier", "stream-id", name);
    if (!gst_element_sync_state_with_parent(camera)) {
      remove(name);
    }
  }

  void remove(const std::string& name) {
    const Owned<GstElement> camera = find(pipeline_.get(), name);
    gst_element_set_state(camera.get(), GST_STATE_NULL);
    gst_bin_remove(GST_BIN(pipeline_.get()), camera.get());
  }

  void set(const std::string& name, const std::string& element, const std::string& property,
           const std::string& value) {
    const Owned<GstElement> part = find(find(pipeline_.get(), name).get(), element);
    gst_util_set_object_arg(G_OBJECT(part.get()), property.c_str(), value.c_str());
  }

  void print_stats(const std::string& name) const {
    GstStructure* stats = nullptr;
    g_object_get(find(find(pipeline_.get(), name).get(), "classifier").get(), "stats", &stats,
                 nullptr);
    const Owned<GstStructure, gst_structure_free> owned(stats);
    print(name, ": ", Owned<gchar, g_free>(gst_structure_to_string(stats)).get());
  }

 private:
  static Owned<GstElement> find(GstElement* bin, const std::string& name) {
    Owned<GstElement> found(
        GST_ELEMENT(gst_child_proxy_get_child_by_name(GST_CHILD_PROXY(bin), name.c_str())));
    return found ? std::move(found) : throw std::invalid_argument("There is no " + name + ".");
  }

  // Messages pile up on a bus that nobody reads.
  void read_bus(const std::stop_token& stop) const {
    const Owned<GstBus> bus(gst_element_get_bus(pipeline_.get()));
    std::map<std::string, std::string> labels;
    while (!stop.stop_requested()) {
      const Owned<GstMessage, gst_message_unref> message(
          gst_bus_timed_pop(bus.get(), GST_SECOND / 10));
      const GstStructure* fields = message ? gst_message_get_structure(message.get()) : nullptr;
      if (fields == nullptr) {
        continue;
      }
      const auto text = [&](const char* key) { return gst_structure_get_string(fields, key); };
      if (gst_structure_has_name(fields, "cudaclassify")) {
        if (std::exchange(labels[text("stream-id")], text("label")) != text("label")) {
          print(text("stream-id"), ": ", text("label"), " on ", text("device"));
        }
      } else if (gst_structure_has_name(fields, "cudaurisrc")) {
        print(text("stream-id"), " is ", text("state"), ". ", text("reason"));
      } else if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR) {
        GError* error = nullptr;
        gst_message_parse_error(message.get(), &error, nullptr);
        print("Error: ", Owned<GError, g_error_free>(error)->message);
      }
    }
  }

  std::string model_;
  Owned<GstElement> pipeline_;
  std::jthread bus_reader_;
};

// Returns whether a restart was asked for.
bool obey_commands(Watcher& watcher) {
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    const auto next = [&](char end = ' ') {
      std::string word;
      std::getline(words >> std::ws, word, end);
      return word;
    };
    const std::string command = next();
    const std::string name = next();
    try {
      if (command == "add") {
        watcher.add(name, next('\n'));
      } else if (command == "remove") {
        watcher.remove(name);
      } else if (command == "set") {
        const std::string element = next();
        const std::string property = next();
        watcher.set(name, element, property, next('\n'));
      } else if (command == "stats") {
        watcher.print_stats(name);
      } else if (command == "restart") {
        return true;
      } else {
        print("The commands are add, remove, set, stats and restart.");
      }
    } catch (const std::invalid_argument& error) {
      print("Error: ", error.what());
    }
  }
  return false;
}

}  // namespace

int main(int count, char** arguments) try {
  gst_init(&count, &arguments);
  if (count != 2) {
    throw std::invalid_argument("Usage: embed MODEL");
  }
  const Context cuda = own_cuda_context();
  for (bool goes_on = true; goes_on;) {
    Watcher watcher(arguments[1], cuda.get());
    goes_on = obey_commands(watcher);
  }
  // The context is still the application's to use.
  return !cuda || cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
