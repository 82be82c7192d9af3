#include "infer/model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <utility>

#include "gpu/profiling.h"
#include "infer/placement.h"

namespace cudavision {
namespace {

// For a model that takes any size: a usual frame, and an input that a CPU is quick with.
constexpr Size kUsualFrame{1280, 720};
constexpr Size kSmallInput{256, 192};

// 1, 2, 4, 8, 16, 24, 32, 48, 64, 96 and so on.
int next_batch_size(int size) {
  return size + (size < 16 ? size : static_cast<int>(std::bit_floor<unsigned>(size)) / 2);
}

bool is_lack_of_memory(std::string_view cause) {
  return cause.find("out of memory") != std::string_view::npos ||
         cause.find("can't allocate") != std::string_view::npos ||
         cause.find("Failed to allocate") != std::string_view::npos;
}

std::vector<float> make_probes(std::size_t floats_each) {
  std::vector<float> probes(2 * floats_each);
  for (std::size_t index = 0; index < probes.size(); ++index) {
    const float wave = std::sin(0.37F * static_cast<float>(index));
    probes[index] = index < floats_each ? wave : 0.5F * wave + 0.7F;
  }
  return probes;
}

std::string failed_on(const BatchShape& shape) {
  return std::format("failed on an input of {}x3x{}x{}", shape.count, shape.input.height,
                     shape.input.width);
}

}  // namespace

Model::Model(ModelRequest request, const Task& task, const CardProperties& properties,
             int most_batch)
    : request_(std::move(request)), task_(task) {
  load(find_runtime(request_.path));
  describe(properties);
  most_batch =
      facts_.evidence.file.batch.value_or(std::min(most_batch, safe_batch_.value_or(most_batch)));
  run_each_probe_alone(properties, most_batch);
  if (!card_.takes_any_size() && !facts_.evidence.file.batch) {
    most_batch = static_cast<int>(
        std::clamp<std::size_t>(3 * kMostPixels / card_.input.tensor_floats(), 1, most_batch));
  }
  find_batch_sizes(most_batch);
  time_largest_batch();
  facts_.warnings = runtime_->facts().warnings;
}

// 16 large inputs fill a GPU without padding, and slow its decoders less than 32 do.
std::size_t Model::batch_step() const {
  const bool is_large = probe_size_.width * probe_size_.height > 256 * 256;
  return facts_.uses_graphs && is_large && !facts_.evidence.file.batch ? 16 : SIZE_MAX;
}

std::function<std::span<const std::byte>()> Model::start(std::span<const ModelInput> inputs) {
  const ProfiledRange range("model");
  const BatchShape shape = padded(inputs.front().size, static_cast<int>(inputs.size()));
  try {
    const Bucket& bucket = bucket_for(shape);
    fill(bucket, inputs);
    return [this, shape, &landing = reduce(outputs_of(bucket), inputs)] {
      try {
        return landing.wait();
      } catch (const std::exception& error) {
        throw failure(failed_on(shape), error.what());
      }
    };
  } catch (const std::exception& error) {
    throw failure(failed_on(shape), error.what());
  }
}

void Model::load(LoadModel load_model) {
  // A runtime works in whichever context is current, and keeps what it allocates there for good.
  // So it must get the primary one, never a pipeline's.
  if (request_.cuda_device) {
    in_context_.emplace(driver::primary_context(*request_.cuda_device));
  }
  try {
    runtime_.reset(load_model(request_));
  } catch (const ResourceError&) {
    throw;
  } catch (const std::exception& error) {
    throw failure("does not load", error.what());
  }
  facts_ = {.evidence = {request_.path, runtime_->facts().file},
            .is_on_gpu = runtime_->facts().executor.stream.has_value()};
  try {
    if (const std::string& card = facts_.evidence.file.metadata[kCardFileName]; !card.empty()) {
      facts_.evidence.card = parse_card(card);
    }
  } catch (const std::invalid_argument& error) {
    throw model_error(
        request_.path,
        std::format("has a card that cannot be used. {} `cudavision export` makes a new one.",
                    error.what()));
  }
}

void Model::describe(const CardProperties& properties) {
  Description description = task_.describe(facts_.evidence, properties);
  card_ = std::move(description.card);
  safe_batch_ = description.most_batch;
  const Size size = card_.takes_any_size() && !facts_.is_on_gpu
                        ? kSmallInput
                        : input_size_for(card_, kUsualFrame);
  if (std::exchange(probe_size_, size) != size) {
    probes_ = make_probes(BatchShape{size}.floats_each());
  }
}

void Model::run_each_probe_alone(const CardProperties& properties, int most_batch) {
  for (bool is_done = false; !is_done;) {
    const BatchShape shape = padded(probe_size_, 1);
    try {
      const Bucket alone = bind(shape, false);
      fill(alone, std::array{probe(0)});
      const BatchOutputs first = outputs_of(alone);
      if (!facts_.evidence.sample) {
        facts_.evidence.sample = first;
        describe(properties);
      }
      if (shape.input != probe_size_) {
        continue;  // the outputs have told of another input
      }
      facts_.record = task_.check(card_, first);
      const std::size_t bytes = most_batch * facts_.record.bytes;
      for (Landing& landing : landings_) {
        landing = facts_.is_on_gpu ? Landing{driver::allocate_pinned(bytes), driver::create_event()}
                                   : Landing{driver::allocate_on_host(bytes)};
      }
      std::vector<std::byte> records;
      std::ranges::copy(records_of(first, std::array{probe(0)}), std::back_inserter(records));
      fill(alone, std::array{probe(1)});
      std::ranges::copy(records_of(outputs_of(alone), std::array{probe(1)}),
                        std::back_inserter(records));
      facts_.evidence.probe_records = std::move(records);
      is_done = true;
    } catch (const ResourceError&) {
      throw;
    } catch (const std::exception& error) {
      if (is_lack_of_memory(error.what()) || !runtime_->try_another_way()) {
        throw failure(failed_on(shape), error.what(), remedy_for_first_run());
      }
    }
  }
}

std::string Model::remedy_for_first_run() const {
  if (facts_.evidence.sample && (card_.detector || facts_.evidence.file.input)) {
    return "";  // it has run, so its input is not the problem
  }
  return std::format(
      " The model must take pictures of this size; {}{}.",
      facts_.evidence.card ? "check its card" : "set input-width and input-height to its own",
      request_.precision == Precision::kFp16 ? ", or try precision=fp32" : "");
}

void Model::find_batch_sizes(int most_batch) {
  // Otherwise buckets are made as they are needed, and two inputs show that the model can batch.
  const bool prepares_all = facts_.is_on_gpu && !card_.takes_any_size();
  facts_.uses_graphs = prepares_all && facts_.record.allows_graphs;
  std::vector shapes{padded(probe_size_, 1)};
  while (shapes.back().count < (prepares_all ? most_batch : std::min(most_batch, 2))) {
    shapes.push_back({probe_size_, std::min(next_batch_size(shapes.back().count), most_batch)});
  }
  try {
    if (prepares_all) {
      runtime_->prepare(shapes);
    }
    buckets_.push_front(make_warm_bucket(shapes.front().count));
  } catch (const std::exception& error) {
    throw failure(failed_on(shapes.front()), error.what());
  }
  for (const auto& [input, count] : std::span(shapes).subspan(1)) {
    try {
      Bucket bucket = make_warm_bucket(count);
      if (!gives_expected_records(bucket)) {
        GST_CAT_INFO(request_.log, "The model gives other results in a batch of %d", count);
        break;
      }
      buckets_.push_front(std::move(bucket));
    } catch (const std::exception& error) {
      GST_CAT_INFO(request_.log, "The model fails on a batch of %d: %s", count, error.what());
      break;
    }
  }
  const int largest = buckets_.front().shape.count;
  facts_.most_batch = prepares_all || largest == 1 ? largest : most_batch;
}

void Model::time_largest_batch() {
  const Bucket& largest = buckets_.front();
  const auto start = std::chrono::steady_clock::now();
  records_of(outputs_of(largest), std::array{probe(0)});
  facts_.batch_time = (std::chrono::steady_clock::now() - start) *
                      BatchShape{input_size_for(card_, kUsualFrame)}.floats_each() /
                      largest.shape.floats_each();
}

BatchShape Model::padded(Size input, int count) const {
  int size = facts_.is_on_gpu ? 1 : count;
  while (size < count) {
    size = std::min(next_batch_size(size), facts_.most_batch);
  }
  return {input, facts_.evidence.file.batch.value_or(size)};
}

Model::Bucket Model::bind(const BatchShape& shape, bool is_lasting) {
  return {shape, runtime_->bind(shape, task_.wanted_outputs(request_.path), is_lasting),
          is_lasting};
}

Model::Bucket Model::make_warm_bucket(int count) {
  for (;;) {
    Bucket bucket = bind({probe_size_, count}, facts_.is_on_gpu);
    if (facts_.is_on_gpu) {
      // Libraries choose their kernels and allocate on first use.
      records_of(outputs_of(bucket), std::array{probe(0)});
    }
    if (!facts_.uses_graphs || (bucket.binding->record_graph() && gives_expected_records(bucket))) {
      return bucket;
    }
    facts_.uses_graphs = false;
  }
}

const Model::Bucket& Model::bucket_for(const BatchShape& shape) {
  // Photos come in all sizes, and a stream keeps to one.
  constexpr int kUsesToLast = 8;
  const std::size_t most_buckets = facts_.is_on_gpu ? 16 : 3;
  if (const auto found = std::ranges::find(buckets_, shape, &Bucket::shape);
      found != buckets_.end()) {
    buckets_.splice(buckets_.begin(), buckets_, found);
  } else {
    if (buckets_.size() >= most_buckets) {
      buckets_.pop_back();
    }
    buckets_.push_front(bind(shape, false));
  }
  Bucket& bucket = buckets_.front();
  if (facts_.is_on_gpu && !bucket.is_lasting && ++bucket.uses >= kUsesToLast) {
    bucket = bind(shape, true);
  }
  return bucket;
}

// A model may mix the frames of a batch, or a trace or a graph may hold what it saw as a constant.
bool Model::gives_expected_records(const Bucket& bucket) {
  std::vector<ModelInput> inputs;
  std::vector<std::byte> expected;
  for (int index = 0; index < bucket.shape.count; ++index) {
    inputs.push_back(probe(index % 2));
    const auto record = std::span(facts_.evidence.probe_records)
                            .subspan(index % 2 * facts_.record.bytes, facts_.record.bytes);
    expected.insert(expected.end(), record.begin(), record.end());
  }
  fill(bucket, inputs);
  return task_.agree(records_of(outputs_of(bucket), inputs), expected);
}

ModelInput Model::probe(int index) const {
  return {&probes_[index * probes_.size() / 2], probe_size_};
}

void Model::grow(Buffer& buffer, std::size_t bytes) const {
  if (buffer.bytes < bytes) {
    buffer = {
        facts_.is_on_gpu ? driver::allocate_on_device(bytes) : driver::allocate_on_host(bytes),
        bytes};
  }
}

void Model::fill(const Bucket& bucket, std::span<const ModelInput> inputs) {
  using enum ModelInput::Place;
  const std::size_t floats = bucket.shape.floats_each();
  const Executor& executor = runtime_->facts().executor;
  std::vector<const float*> pictures;
  for (const ModelInput& input : inputs) {
    const bool is_in_reach = input.place == (facts_.is_on_gpu ? kPrimaryContext : kHost);
    // Where the stream can wait, the model is launched while its inputs are still being made.
    if (input.written != nullptr) {
      if (is_in_reach && executor.stream) {
        driver::order_after(input.written->event, *executor.stream);
      } else {
        input.written->wait();
      }
    }
    if (is_in_reach) {
      pictures.push_back(input.tensor);
      continue;
    }
    // Only a copy is sure to reach other memory.
    grow(staging_, sizeof(float) * floats * inputs.size());
    float* staged = reinterpret_cast<float*>(staging_.memory.get()) + pictures.size() * floats;
    driver::copy(input.tensor, staged, sizeof(float) * floats, executor.stream.value_or(nullptr));
    if (!executor.stream) {
      driver::wait_for(CUstream{});
    }
    pictures.push_back(staged);
  }
  stack(pictures, static_cast<int>(floats / 3), bucket.binding->input(), executor);
}

BatchOutputs Model::outputs_of(const Bucket& bucket) {
  const std::span<const OutputTensor> tensors = bucket.binding->run();
  return {bucket.shape, {tensors.begin(), tensors.end()}};
}

std::span<const std::byte> Model::Landing::wait() const {
  if (written) {
    driver::wait_for(written);
  }
  return records;
}

std::span<const std::byte> Model::records_of(const BatchOutputs& outputs,
                                             std::span<const ModelInput> inputs) {
  return reduce(outputs, inputs).wait();
}

const Model::Landing& Model::reduce(const BatchOutputs& outputs,
                                    std::span<const ModelInput> inputs) {
  if (const RecordFormat format = task_.check(card_, outputs); format != facts_.record) {
    throw std::runtime_error(std::format("it returns {} classes, and at first returned {}",
                                         format.classes, facts_.record.classes));
  }
  grow(scratch_, facts_.is_on_gpu ? task_.scratch_bytes(card_, outputs) : 0);
  std::vector<const void*> queries(inputs.size());
  std::ranges::transform(inputs, queries.begin(), &ModelInput::query);
  Landing& landing = landings_.at(batches_++ % landings_.size());
  landing.records =
      std::as_writable_bytes(std::span(landing.memory.get(), inputs.size() * facts_.record.bytes));
  const Executor& executor = runtime_->facts().executor;
  task_.reduce(card_, outputs, queries, landing.records, scratch_.memory.get(), executor);
  if (executor.stream) {
    driver::record(landing.written, *executor.stream);
  }
  return landing;
}

ResourceError Model::failure(const std::string& what, const std::string& cause,
                             const std::string& remedy) const {
  if (is_lack_of_memory(cause)) {
    return {GST_RESOURCE_ERROR_NO_SPACE_LEFT,
            std::format("There is not enough {} for the model \"{}\" ({:.120}). Free some, set "
                        "precision=fp16, or use a smaller model.",
                        facts_.is_on_gpu || cause.find("CUDA") != std::string::npos ? "GPU memory"
                                                                                    : "memory",
                        request_.path, cause)};
  }
  return model_error(request_.path, std::format("{} ({}).{}", what, cause, remedy));
}

}  // namespace cudavision
