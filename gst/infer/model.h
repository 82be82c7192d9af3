// A Runtime and a Task, joined and warmed up. On a GPU, batches are padded to a few sizes. For a
// model with one size of input, each of those has its own CUDA graph.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <list>

#include "gpu/driver.h"
#include "infer/model_input.h"
#include "infer/task.h"

namespace cudavision {

struct ModelFacts {
  Evidence evidence;
  std::vector<std::string> warnings;
  bool is_on_gpu = false;
  bool uses_graphs = false;
  RecordFormat record;
  int most_batch = 1;                     // once it is warm
  std::chrono::nanoseconds batch_time{};  // of the largest batch that was tried
};

// Whether a new model must be ready for every size of batch, or may leave the larger ones for
// later.
enum class WarmUp : std::uint8_t { kWhole, kQuick };

// One thread makes it, uses it and destroys it.
class Model {
 public:
  // Of a batch of several, unless the file takes no fewer.
  static constexpr std::size_t kMostPixels = (std::size_t{64} << 20) / 3;

  // `batch_size` is the element's, where 0 leaves the choice.
  Model(ModelRequest request, const Task& task, const CardProperties& properties, int batch_size,
        WarmUp warm_up);

  [[nodiscard]] const ModelFacts& facts() const { return facts_; }
  [[nodiscard]] bool is_warm() const { return cold_sizes_.empty(); }
  [[nodiscard]] int most_batch_now() const { return is_warm() ? facts_.most_batch : largest_warm_; }
  // See Batcher::Worker.
  [[nodiscard]] std::size_t batch_step() const;
  // Gets ready for one more size of batch. No batch may be unfinished.
  void warm_further();

  // The inputs have one size. What it returns waits for their records, which stay valid while one
  // more batch is started.
  std::function<std::span<const std::byte>()> start(std::span<const ModelInput> inputs);

 private:
  struct Bucket {
    BatchShape shape;
    std::unique_ptr<Binding> binding;
    bool is_lasting;
    int uses = 0;
  };
  // Where the model runs.
  struct Buffer {
    driver::Memory memory;
    std::size_t bytes = 0;
  };

  // Where a batch's records arrive. Two take turns.
  struct Landing {
    driver::Memory memory;
    driver::Event written;
    std::span<std::byte> records;

    [[nodiscard]] std::span<const std::byte> wait() const;
  };

  void load(LoadModel load_model);
  void describe(const CardProperties& properties);
  [[nodiscard]] int most_batch_for(int batch_size) const;
  void run_each_probe_alone(const CardProperties& properties, int most_batch);
  [[nodiscard]] std::string remedy_for_first_run() const;
  void plan_batch_sizes(int most_batch);
  void warm_next_size();
  void time_largest_batch();

  [[nodiscard]] BatchShape padded(Size input, int count) const;
  Bucket bind(const BatchShape& shape, bool is_lasting);
  Bucket make_warm_bucket(int count);
  const Bucket& bucket_for(const BatchShape& shape);
  bool gives_expected_records(const Bucket& bucket);

  [[nodiscard]] ModelInput probe(int index) const;
  void grow(Buffer& buffer, std::size_t bytes) const;
  void fill(const Bucket& bucket, std::span<const ModelInput> inputs);
  static BatchOutputs outputs_of(const Bucket& bucket);
  const Landing& reduce(const BatchOutputs& outputs, std::span<const ModelInput> inputs);
  std::span<const std::byte> records_of(const BatchOutputs& outputs,
                                        std::span<const ModelInput> inputs);

  [[nodiscard]] ResourceError failure(const std::string& what, const std::string& cause,
                                      const std::string& remedy = "") const;

  ModelRequest request_;
  const Task& task_;
  ModelFacts facts_;
  Card card_;
  std::optional<int> safe_batch_;
  Size probe_size_;
  std::vector<float> probes_;  // two unlike inputs
  std::deque<int> cold_sizes_;
  int largest_warm_ = 0;
  // In this order, so that each outlives what needs it.
  std::optional<driver::ContextScope> in_context_;
  std::unique_ptr<Runtime> runtime_;
  std::array<Landing, 2> landings_;
  std::size_t batches_ = 0;
  Buffer staging_;
  Buffer scratch_;
  std::list<Bucket> buckets_;  // the latest first
};

}  // namespace cudavision
