// A Runtime and a Task, joined and warmed up. On a GPU, batches are padded to a few sizes. For a
// model with one size of input, each of those has its own CUDA graph.
#pragma once

#include <array>
#include <chrono>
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
  int most_batch = 1;
  std::chrono::nanoseconds batch_time{};  // of the largest batch that was tried
};

// One thread makes it, uses it and destroys it.
class Model {
 public:
  // Of a batch of several, unless the file takes no fewer.
  static constexpr std::size_t kMostPixels = (std::size_t{64} << 20) / 3;

  Model(ModelRequest request, const Task& task, const CardProperties& properties, int most_batch);

  [[nodiscard]] const ModelFacts& facts() const { return facts_; }
  // See Batcher::Worker.
  [[nodiscard]] std::size_t batch_step() const;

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
  void run_each_probe_alone(const CardProperties& properties, int most_batch);
  [[nodiscard]] std::string remedy_for_first_run() const;
  void find_batch_sizes(int most_batch);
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
