// cudakernel. What keeps it from starting is an error. Once it has a kernel, a mistake in a new one
// or in `params` is a warning, and the frames go on as before.
#include <format>
#include <mutex>
#include <utility>

#include "element/filter.h"
#include "elements.h"
#include "jit/compiler.h"
#include "jit/program.h"
#include "kernel/file_watch.h"

namespace cudavision {
namespace {

struct KernelOrigin {
  std::string location;
  std::string source;

  bool operator==(const KernelOrigin&) const = default;
};

struct KernelSettings : KernelOrigin {
  std::string params;
};

class UserKernel : public Filter<KernelSettings> {
 public:
  static constexpr ElementNames kNames{"cudakernel", "GstCudaKernel", "CUDA user's kernel",
                                       "Filter/Effect/Video/Hardware",
                                       "Compiles a function of yours and runs it on each pixel"};

  static void declare(Properties<Settings>& table) {
    table.text("location", &Settings::location,
               "File with `Color pixel(const Frame& in, int x, int y)`, which is loaded again "
               "whenever it is saved. It is run as code");
    table.text("source", &Settings::source, "Instead of a file, the kernel's text");
    table.text("params", &Settings::params, "Values for its PARAMs, as in amount=2,radius=0.3");
  }

  void start() override {
    owner_ = element();
    if (const std::optional<int> device = cuda_device()) {
      generation_ = driver::generation_of(*device);
    }
    origin_ = settings();
    params_text_ = settings().params;
    params_ = jit::parse_params(params_text_);
    source_ = std::make_unique<jit::Source>(read_source());
    source_->check_names(params_);
    try {
      log_decision(element(), "compiler: " + jit::find_compiler(generation_)->name());
    } catch (const jit::NoCompiler& error) {
      throw ResourceError(GST_RESOURCE_ERROR_NOT_FOUND, error.what());
    }
  }

  Work prepare(const FrameInfo& frame) override {
    const bool is_new_format = !program_ || program_->target().format.name != shape().format().name;
    const bool is_new_origin = origin_ != settings();
    if (is_new_format || is_new_origin) {
      watch_.reset();
    }
    take_saved();
    if (is_new_origin) {
      origin_ = settings();
      warning_of_mistakes([&] { use(compiled(read_source())); });
    }
    if (!program_ || program_->target().format.name != shape().format().name) {
      use(compiled(*source_));
    }
    if (is_new_format || is_new_origin) {
      watch_file();
    }
    take_params();
    time_ = GST_CLOCK_TIME_IS_VALID(frame.stream_time) ? frame.stream_time : next_time_;
    next_time_ = time_ + frame.duration;
    return Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    program_->run(in, out, params_, static_cast<double>(time_) / GST_SECOND, executor());
  }

 private:
  using ProgramPointer = std::unique_ptr<const jit::Program>;

  static jit::Source source_in(const UserFile& file, std::string_view bytes) {
    return {file.path, file.as_text(bytes, "Give a text file with a `pixel` function.")};
  }

  [[nodiscard]] UserFile file() const { return {"location", origin_.location}; }
  [[nodiscard]] jit::Target target() const {
    return {.format = shape().format(), .generation = generation_};
  }

  jit::Source read_source() {
    file_bytes_.clear();
    if (origin_.location.empty() == origin_.source.empty()) {
      throw std::invalid_argument(
          origin_.source.empty()
              ? "Set `location` to a kernel's file, or `source` to its text."
              : "Both `location` and `source` are set. Unset one, or use two elements.");
    }
    if (origin_.location.empty()) {
      return {"source", origin_.source};
    }
    file_bytes_ = file().read(jit::kMostSourceBytes);
    return source_in(file(), file_bytes_);
  }

  [[nodiscard]] ProgramPointer compiled(jit::Source source) const {
    return compiled_for(target(), std::move(source));
  }

  // The watch's thread calls this too.
  [[nodiscard]] ProgramPointer compiled_for(const jit::Target& target, jit::Source source) const {
    const GstClockTime start = gst_util_get_timestamp();
    auto program = std::make_unique<const jit::Program>(std::move(source), target);
    log_decision(owner_, std::format("kernel: {} for {}, {} in {} ms", program->source().name(),
                                     target.format.name,
                                     program->was_cached() ? "from the cache" : "compiled",
                                     (gst_util_get_timestamp() - start) / GST_MSECOND));
    return program;
  }

  template <class Change>
  void warning_of_mistakes(const Change& change,
                           const char* outcome = "The earlier kernel goes on.") const {
    try {
      change();
    } catch (const std::exception& error) {
      post_warning(owner_, std::format("{}\n{}", error.what(), outcome));
    }
  }

  void use(ProgramPointer program) {
    if (program_) {
      drain();
    }
    program_ = std::move(program);
    const bool is_new_text = source_->text() != program_->source().text();
    *source_ = program_->source();
    if (is_new_text) {
      // It may have lost a parameter that is set, or gained one that was refused.
      params_text_ = settings().params;
      warning_of_mistakes([&] { source_->check_names(params_ = jit::parse_params(params_text_)); },
                          "That part of `params` has no effect.");
    }
  }

  void watch_file() {
    if (origin_.location.empty() || !origin_.source.empty()) {
      return;
    }
    watch_.emplace(file(), jit::kMostSourceBytes, file_bytes_,
                   [this, file = file(), target = target()](const FileWatch::Content& content) {
                     file_bytes_ = content.bytes;
                     warning_of_mistakes([&] {
                       if (content.problem) {
                         throw FileError(*content.problem);
                       }
                       ProgramPointer program =
                           compiled_for(target, source_in(file, content.bytes));
                       const std::scoped_lock lock(saved_mutex_);
                       std::swap(saved_, program);
                     });
                   });
  }

  void take_saved() {
    std::unique_lock lock(saved_mutex_);
    if (ProgramPointer program = std::move(saved_)) {
      lock.unlock();
      use(std::move(program));
    }
  }

  void take_params() {
    if (params_text_ == settings().params) {
      return;
    }
    params_text_ = settings().params;
    warning_of_mistakes(
        [&] {
          jit::NamedValues values = jit::parse_params(params_text_);
          source_->check_names(values);
          params_ = std::move(values);
        },
        "The earlier values stay.");
  }

  GstElement* owner_ = nullptr;  // element(), which the watch's thread may not call
  std::optional<int> generation_;
  KernelOrigin origin_;
  std::unique_ptr<jit::Source> source_;  // the latest that was good
  ProgramPointer program_;
  std::string params_text_;
  jit::NamedValues params_;
  GstClockTime time_ = 0;
  GstClockTime next_time_ = 0;  // for a frame that has no timestamp

  std::string file_bytes_;  // as last read; the watch's, while there is one
  std::mutex saved_mutex_;
  ProgramPointer saved_;  // compiled by the watch, for the next frame
  std::optional<FileWatch> watch_;
};

}  // namespace

bool register_kernel(GstPlugin* plugin) { return register_element<UserKernel>(plugin); }

}  // namespace cudavision
