// What a model's inputs and outputs mean. A Task reduces the outputs to one record for each input,
// which is all that reaches the host. It has no state, as all the elements that use a model share
// it.
#pragma once

#include <format>

#include "infer/runtime.h"
#include "infer/settings.h"

namespace cudavision {

struct BatchOutputs {
  BatchShape shape;
  std::vector<OutputTensor> tensors;
};

// All that is known of a model, from which a Task tells how to use it.
struct Evidence {
  std::string path;
  ModelFile file;
  std::optional<Card> card;
  std::optional<BatchOutputs> sample;    // once it has run; without their data
  std::vector<std::byte> probe_records;  // once it has loaded; of two unlike inputs, each alone
};

struct Description {
  Card card;
  const char* origin = "the properties";  // of the input's size
  std::vector<std::string> warnings;
  std::optional<int> most_batch;  // beyond which it would run, and be wrong
};

struct RecordFormat {
  std::size_t bytes = 0;
  std::size_t classes = 0;  // as many as there must be labels, or 0 if that is not known
  bool allows_graphs = true;

  bool operator==(const RecordFormat&) const = default;
};

class Task {
 public:
  virtual ~Task() = default;

  // A sentence, for someone who has set none.
  [[nodiscard]] virtual const char* how_to_get_a_model() const = 0;
  [[nodiscard]] virtual WantedOutputs wanted_outputs(const std::string& path) const = 0;
  // Throws a model_error for a model of another task. Before there is a sample, only the size of
  // the input need be right.
  [[nodiscard]] virtual Description describe(const Evidence& model,
                                             const CardProperties& properties) const = 0;
  // Throws, with the cause, if the outputs do not fit.
  [[nodiscard]] virtual RecordFormat check(const Card& card, const BatchOutputs& outputs) const = 0;

  [[nodiscard]] virtual std::size_t scratch_bytes(const Card& /*card*/,
                                                  const BatchOutputs& /*outputs*/) const {
    return 0;
  }
  // Enqueues what writes the records of the first inputs, one for each query, to the host. A null
  // query asks for what agree() compares.
  virtual void reduce(const Card& card, const BatchOutputs& outputs,
                      std::span<const void* const> queries, std::span<std::byte> records,
                      std::uint8_t* scratch, const Executor& executor) const = 0;
  // Whether two runs' records say the same, but for rounding.
  [[nodiscard]] virtual bool agree(std::span<const std::byte> found,
                                   std::span<const std::byte> expected) const = 0;
};

template <class Part>
std::span<const Part> records_as(std::span<const std::byte> records) {
  return {reinterpret_cast<const Part*>(records.data()), records.size() / sizeof(Part)};
}

}  // namespace cudavision
