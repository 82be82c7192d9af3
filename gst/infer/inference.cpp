#include "infer/inference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <utility>

namespace cudavision {
namespace {

// Besides those that wait, one each is arriving, leaving and still with the batcher.
constexpr std::size_t kFramesInPassing = 3;

class PendingInference : public PendingResult {
 public:
  // `job` is null if the model has nothing to do.
  PendingInference(InferredFrame frame, std::shared_ptr<Batcher::Job> job,
                   Inference::RecordWriter write)
      : frame_(std::move(frame)), job_(std::move(job)), write_(std::move(write)) {}

  void wait() override { tell_batcher(&Batcher::wait); }
  void hurry() override { tell_batcher(&Batcher::hurry); }
  void cancel() override { tell_batcher(&Batcher::cancel); }

  void finish_reading() override {
    if (job_) {
      Batcher::wait_for_inputs(*job_);
    }
  }

  void annotate(Scene scene, GstClockTime pts) override {
    if (job_) {
      const Batcher::Outcome& outcome = Batcher::outcome_of(*job_);
      frame_.records = outcome.records;
      frame_.batch_size = outcome.batch_size;
    }
    write_(frame_, scene, pts);
  }

 private:
  void tell_batcher(void (Batcher::*call)(Batcher::Job&)) const {
    if (job_) {
      (frame_.model->loaded->batcher.*call)(*job_);
    }
  }

  InferredFrame frame_;
  std::shared_ptr<Batcher::Job> job_;
  Inference::RecordWriter write_;
};

}  // namespace

void InferredFrame::post(GstElement* element, OwnedStructure fields, GstClockTime pts) const {
  const bool is_carried = is_skipped || gst_structure_has_field(fields.get(), "carried");
  gst_structure_set(fields.get(), "stream-id", G_TYPE_STRING, stream_id.c_str(), "pts",
                    G_TYPE_UINT64, pts, "carried", G_TYPE_BOOLEAN,
                    static_cast<gboolean>(is_carried), "device", G_TYPE_STRING,
                    model->device.c_str(), "model", G_TYPE_STRING, valid_utf8(model->path).get(),
                    "batch-size", G_TYPE_INT, is_carried ? 0 : batch_size, nullptr);
  gst_element_post_message(element, gst_message_new_element(GST_OBJECT(element), fields.release()));
}

void Inference::start() {
  tried_ = static_cast<const ModelSettings&>(settings());
  adopt(std::make_shared<SharedModel>(task(), tried_, cuda_device(), settings().batch_size,
                                      category_of(element())));
  if (!settings().dump_inputs.empty()) {
    dump_.emplace(settings().dump_inputs, std::array{settings().model, settings().labels});
  }
}

Work Inference::prepare(const FrameInfo& frame) {
  if (frame.follows_break) {
    stream_id_ = stream_id_at(element());
  }
  const bool has_new_settings = follow_settings(*model_);
  const bool has_new_model = follow_model_settings();
  if (frame.follows_break || has_new_settings || has_new_model ||
      ++frames_since_run_ >= settings().interval) {
    frames_since_run_ = 0;
  }
  arriving_ = frame.input;
  inquiry_ = inquire(Scene(arriving_));
  return !is_skipping() && !inquiry_.subjects.empty() ? Work::kRead : Work::kAnnotate;
}

std::shared_ptr<PendingResult> Inference::inspect(const Image* in) {
  std::shared_ptr<Batcher::Job> job;
  if (in != nullptr) {
    job = replaced_ ? submit_on_trial(*in) : submit(*in);
  }
  const std::string& own_id = settings().stream_id;
  return std::make_shared<PendingInference>(
      InferredFrame{model_, own_id.empty() ? stream_id_ : own_id, inquiry_, is_skipping()},
      std::move(job), record_writer());
}

Holding Inference::holding() const {
  const int frames = std::max(settings().batch_size, frames_ahead(*model_));
  const ModelFacts& facts = model_->loaded->facts;
  // One batch may be running when its own is ready. A CPU was timed with two inputs.
  const std::chrono::nanoseconds latency =
      timeout() + facts.batch_time * (facts.is_on_gpu ? 2 : frames);
  return {static_cast<unsigned>(frames), static_cast<GstClockTime>(latency.count())};
}

std::chrono::nanoseconds Inference::timeout() const {
  return std::chrono::nanoseconds(std::llround(settings().batch_timeout * GST_MSECOND));
}

void Inference::adopt(std::shared_ptr<const SharedModel> model) {
  follow_settings(*model);
  model_ = std::move(model);
  const ModelFacts& facts = model_->loaded->facts;
  log_decision(
      element(),
      std::format(
          "model: {} on {}, with an input of {}x{} from {}; batch size: up to {}, {} CUDA graphs",
          model_->path, model_->device, model_->card.input.width, model_->card.input.height,
          model_->origin, facts.most_batch, facts.uses_graphs ? "with" : "without"));
  for (const std::string& warning : model_->warnings) {
    post_warning(element(), warning);
  }
  if (!model_->advice.empty()) {
    post_advice(element(), model_->advice);
  }
}

// A replacement loads in the background. Returns whether one has taken over.
bool Inference::follow_model_settings() {
  bool has_changed = false;
  const bool is_current = tried_ == settings();
  if (loading_.valid() && loading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    auto loaded = std::move(loading_);
    try {
      if (is_current) {  // and not withdrawn meanwhile
        const std::shared_ptr<const SharedModel> proven = replaced_ ? replaced_ : model_;
        adopt(loaded.get());
        replaced_ = proven;
        has_changed = true;
      }
    } catch (const std::exception& error) {
      keep_running(error);
    }
  }
  if (!loading_.valid() && !is_current) {
    tried_ = static_cast<const ModelSettings&>(settings());
    loading_ = std::async(
        std::launch::async, [&task = task(), wanted = tried_, device = cuda_device(),
                             size = settings().batch_size, log = category_of(element())] {
          return std::make_shared<const SharedModel>(task, wanted, device, size, log);
        });
  }
  return has_changed;
}

void Inference::keep_running(const std::exception& refusal) const {
  post_warning(element(),
               std::format("{} The model \"{}\" goes on running.", refusal.what(), model_->path));
}

// Some faults show only on a real frame, so the stream waits for a replacement's first result.
std::shared_ptr<Batcher::Job> Inference::submit_on_trial(const Image& in) {
  const std::shared_ptr<const SharedModel> replaced = std::move(replaced_);
  std::shared_ptr<Batcher::Job> job = submit(in);
  model_->loaded->batcher.hurry(*job);
  model_->loaded->batcher.wait(*job);
  try {
    check_records(
        {.model = model_, .inquiry = inquiry_, .records = Batcher::outcome_of(*job).records});
    return job;
  } catch (const std::exception& error) {
    job.reset();
    follow_settings(*replaced);
    model_ = replaced;
    keep_running(error);
  }
  inquiry_ = inquire(Scene(arriving_));
  return submit(in);
}

void Inference::grow(InputMemory& memory, std::size_t bytes) const {
  if (memory.bytes < bytes) {
    drain();  // a frame that was discarded may still be written to it
    memory = {allocate(bytes), bytes};
  }
}

std::shared_ptr<InputMemory> Inference::borrow_memory(std::size_t inputs) {
  // batch-size lets many frames wait, but where each has many inputs, a few fill the batches.
  constexpr std::size_t kBatchesAhead = 4;
  const std::size_t each = sizeof(float) * BatchShape{inquiry_.input}.floats_each();
  std::shared_ptr<InputMemory> lent = pool_->borrow(
      inputs * each,
      {frames_ahead(*model_) + kFramesInPassing, kBatchesAhead * settings().batch_size * each});
  grow(*lent, inputs * each);
  return lent;
}

std::shared_ptr<Batcher::Job> Inference::submit(const Image& in) {
  const std::size_t floats = BatchShape{inquiry_.input}.floats_each();
  if (!std::exchange(is_pool_filled_, true)) {
    std::vector<std::shared_ptr<InputMemory>> all_at_once(holding().frames + kFramesInPassing);
    std::ranges::generate(all_at_once, [&] { return borrow_memory(1); });
  }
  // The number of objects changes from frame to frame, and the memory should seldom have to.
  const std::size_t count = inquiry_.subjects.size();
  const std::shared_ptr<InputMemory> lent =
      borrow_memory(inquiry_.subjects.front().object ? std::bit_ceil(count) : count);
  auto* tensor = reinterpret_cast<float*>(lent->memory.get());
  Batcher::Request request{this,
                           {},
                           [lent, query = inquiry_.query] { lent->written.wait(); },
                           settings().batch_size,
                           timeout()};
  std::vector<Image> crops;
  crops.reserve(count);
  for (const Subject& subject : inquiry_.subjects) {
    crops.push_back(in.cropped(subject.box));
  }
  make_inputs(crops, inquiry_.input, tensor);
  dump(tensor, {inquiry_.input, static_cast<int>(count)});
  mark_work(lent->written);
  using enum ModelInput::Place;
  const std::optional<int> device = cuda_device();
  const auto place = !device                                                     ? kHost
                     : lent->written.context == driver::primary_context(*device) ? kPrimaryContext
                                                                                 : kOtherContext;
  for (std::size_t index = 0; index < count; ++index) {
    request.inputs.push_back(
        {tensor + index * floats, inquiry_.input, inquiry_.query.get(), place, &lent->written});
  }
  return model_->loaded->batcher.submit(std::move(request));
}

void Inference::dump(const float* inputs, const BatchShape& shape) {
  if (dump_) {
    std::vector<float> on_host(shape.count * shape.floats_each());
    driver::copy(inputs, on_host.data(), sizeof(float) * on_host.size(), executor());
    drain();
    dump_->append(on_host, shape);
  }
}

}  // namespace cudavision
