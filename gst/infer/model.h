// A Runtime and a Task, joined and warmed up. On a GPU, batches are padded to a few sizes, each
// with its own CUDA graph.
#pragma once

#include <chrono>
#include <map>

#include "gpu/driver.h"
#include "infer/task.h"
#include "readers/card.h"

namespace cudavision {

struct ModelFacts {
  std::optional<Card> card;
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
  // `input` is for a model with no card.
  Model(ModelRequest request, const Task& task, const PreprocessParams& input, int most_batch);

  [[nodiscard]] const ModelFacts& facts() const { return facts_; }

  // Each input is 3 x height x width floats. The records are valid until the next call.
  std::span<const std::byte> run(std::span<const float* const> inputs);

 private:
  struct Bucket {
    int size;
    std::unique_ptr<Binding> binding;
  };

  void load(LoadModel load_model);
  void run_each_probe_alone(int most_batch);
  void find_batch_sizes(int most_batch);
  Bucket make_bucket(int size);
  bool gives_expected_records(const Bucket& bucket);

  [[nodiscard]] const float* probe(int index) const;
  void fill(const Bucket& bucket, std::span<const float* const> inputs, bool are_on_gpu) const;
  std::span<const std::byte> records_of(const Bucket& bucket, std::size_t count);

  [[nodiscard]] std::string failed_on(std::size_t count) const;
  [[nodiscard]] ResourceError failure(const std::string& what, const std::string& cause,
                                      const std::string& remedy = "") const;

  ModelRequest request_;
  const Task& task_;
  PreprocessParams input_;
  ModelFacts facts_;
  std::vector<float> probes_;        // two unlike inputs
  std::vector<std::byte> expected_;  // the records of each alone
  // In this order, so that each outlives what needs it.
  std::optional<driver::ContextScope> in_context_;
  std::unique_ptr<Runtime> runtime_;
  driver::Memory records_;
  std::map<int, Bucket> buckets_;
};

}  // namespace cudavision
