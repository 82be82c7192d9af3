#include "infer/model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <utility>

#include "gpu/profiling.h"

namespace cudavision {
namespace {

// 1, 2, 4, 8, 16, 24, 32, 48, 64, 96 and so on.
int next_batch_size(int size) {
  return size + (size < 16 ? size : static_cast<int>(std::bit_floor<unsigned>(size)) / 2);
}

bool is_lack_of_memory(std::string_view cause) {
  return cause.find("out of memory") != std::string_view::npos ||
         cause.find("can't allocate") != std::string_view::npos;
}

std::vector<float> make_probes(std::size_t floats_each) {
  std::vector<float> probes(2 * floats_each);
  for (std::size_t index = 0; index < probes.size(); ++index) {
    const float wave = std::sin(0.37F * static_cast<float>(index));
    probes[index] = index < floats_each ? wave : 0.5F * wave + 0.7F;
  }
  return probes;
}

}  // namespace

Model::Model(ModelRequest request, const Task& task, const PreprocessParams& input, int most_batch)
    : request_(std::move(request)), task_(task), input_(input) {
  constexpr std::size_t kMostInputFloats = 64 << 20;
  load(find_runtime(request_.path));
  most_batch = static_cast<int>(
      std::clamp<std::size_t>(kMostInputFloats / input_.tensor_floats(), 1, most_batch));
  probes_ = make_probes(input_.tensor_floats());
  run_each_probe_alone(most_batch);
  find_batch_sizes(most_batch);
  const auto& [size, largest] = *buckets_.rbegin();
  const auto start = std::chrono::steady_clock::now();
  records_of(largest, size);
  facts_.batch_time = std::chrono::steady_clock::now() - start;
}

std::span<const std::byte> Model::run(std::span<const float* const> inputs) {
  const ProfiledRange range("model");
  const auto count = static_cast<int>(inputs.size());
  try {
    if (!facts_.is_on_gpu && !buckets_.contains(count)) {
      buckets_.erase(buckets_.upper_bound(2), buckets_.end());
      buckets_[count] = make_bucket(count);
    }
    const Bucket& bucket = buckets_.lower_bound(count)->second;
    fill(bucket, inputs, request_.cuda_device.has_value());
    return records_of(bucket, count);
  } catch (const std::exception& error) {
    throw failure(failed_on(count), error.what());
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
  const auto& [card, executor, warnings] = runtime_->facts();
  facts_ = {.warnings = warnings, .is_on_gpu = executor.stream.has_value()};
  try {
    input_ = card.empty() ? input_ : facts_.card.emplace(parse_card(card)).input;
  } catch (const std::invalid_argument& error) {
    throw model_error(
        request_.path,
        std::format("has a card that cannot be used. {} `cudavision export` makes a new one.",
                    error.what()));
  }
}

void Model::run_each_probe_alone(int most_batch) {
  for (;;) {
    try {
      const Bucket alone = make_bucket(1);
      fill(alone, std::array{probe(0)}, false);
      facts_.record = task_.check(alone.binding->run(), 1);
      const std::size_t bytes = most_batch * facts_.record.bytes;
      records_ =
          facts_.is_on_gpu ? driver::allocate_pinned(bytes) : driver::allocate_on_host(bytes);
      expected_.clear();
      for (const int index : {0, 1}) {
        fill(alone, std::array{probe(index)}, false);
        std::ranges::copy(records_of(alone, 1), std::back_inserter(expected_));
      }
      return;
    } catch (const std::exception& error) {
      if (is_lack_of_memory(error.what()) || !runtime_->try_another_way()) {
        throw failure(
            failed_on(1), error.what(),
            std::format(
                " The model must take RGB of this size; {}{}.",
                facts_.card ? "check its card" : "set input-width and input-height to its own",
                request_.precision == Precision::kFp16 ? ", or try precision=fp32" : ""));
      }
    }
  }
}

void Model::find_batch_sizes(int most_batch) {
  facts_.uses_graphs = facts_.is_on_gpu;
  buckets_[1] = make_bucket(1);
  // On a CPU any size will do, and two are enough to see that the model can batch.
  for (int size = 1; size < (facts_.is_on_gpu ? most_batch : std::min(most_batch, 2));) {
    size = std::min(next_batch_size(size), most_batch);
    try {
      Bucket bucket = make_bucket(size);
      if (!gives_expected_records(bucket)) {
        break;
      }
      buckets_[size] = std::move(bucket);
    } catch (const std::exception& error) {
      GST_CAT_INFO(request_.log, "The model fails on a batch of %d: %s", size, error.what());
      break;
    }
  }
  facts_.most_batch =
      facts_.is_on_gpu || buckets_.size() == 1 ? buckets_.rbegin()->first : most_batch;
}

Model::Bucket Model::make_bucket(int size) {
  const auto bind = [&] {
    return Bucket{size,
                  runtime_->bind({size, 3, input_.height, input_.width}, task_.most_outputs())};
  };
  Bucket bucket = bind();
  if (!facts_.uses_graphs) {
    return bucket;
  }
  records_of(bucket, size);  // libraries choose their kernels and allocate on first use
  facts_.uses_graphs = bucket.binding->record_graph() && gives_expected_records(bucket);
  return facts_.uses_graphs ? std::move(bucket) : bind();
}

// A model may mix the frames of a batch, or a trace or a graph may hold what it saw as a constant.
bool Model::gives_expected_records(const Bucket& bucket) {
  std::vector<const float*> inputs;
  std::vector<std::byte> expected;
  for (int index = 0; index < bucket.size; ++index) {
    inputs.push_back(probe(index % 2));
    const auto record =
        std::span(expected_).subspan(index % 2 * facts_.record.bytes, facts_.record.bytes);
    expected.insert(expected.end(), record.begin(), record.end());
  }
  fill(bucket, inputs, false);
  return task_.agree(records_of(bucket, bucket.size), expected);
}

const float* Model::probe(int index) const { return &probes_[index * input_.tensor_floats()]; }

// Only a copy is sure to reach the memory of another context.
void Model::fill(const Bucket& bucket, std::span<const float* const> inputs,
                 bool are_on_gpu) const {
  const std::size_t floats = input_.tensor_floats();
  const std::optional<CudaStream> own = runtime_->facts().executor.stream;
  const Executor copier{are_on_gpu ? std::optional(own.value_or(nullptr)) : own};
  for (float* to = bucket.binding->input(); const float* input : inputs) {
    driver::copy(input, std::exchange(to, to + floats), sizeof(float) * floats, copier);
  }
  if (are_on_gpu && !own) {
    driver::wait_for(CUstream{});
  }
}

std::span<const std::byte> Model::records_of(const Bucket& bucket, std::size_t count) {
  const std::span<const OutputTensor> outputs = bucket.binding->run();
  if (const RecordFormat format = task_.check(outputs, bucket.size); format != facts_.record) {
    throw std::runtime_error(std::format("it returns {} classes, and at first returned {}",
                                         format.classes, facts_.record.classes));
  }
  const auto records =
      std::as_writable_bytes(std::span(records_.get(), count * facts_.record.bytes));
  const Executor& executor = runtime_->facts().executor;
  task_.reduce(outputs, records, executor);
  if (executor.stream) {
    driver::wait_for(*executor.stream);
  }
  return records;
}

std::string Model::failed_on(std::size_t count) const {
  return std::format("failed on an input of {}x3x{}x{}", count, input_.height, input_.width);
}

ResourceError Model::failure(const std::string& what, const std::string& cause,
                             const std::string& remedy) const {
  if (is_lack_of_memory(cause)) {
    return {GST_RESOURCE_ERROR_NO_SPACE_LEFT,
            std::format("There is not enough {} for the model \"{}\" ({:.120}). Free some, set "
                        "precision=fp16, or use a smaller model.",
                        cause.find("CUDA") != std::string::npos ? "GPU memory" : "memory",
                        request_.path, cause)};
  }
  return model_error(request_.path, std::format("{} ({}).{}", what, cause, remedy));
}

}  // namespace cudavision
