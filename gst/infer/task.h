// What a model's outputs mean. A Task reduces them to one record for each input, which is all that
// reaches the host. It has no state, as all the elements that use a model share it.
#pragma once

#include "infer/runtime.h"

namespace cudavision {

struct RecordFormat {
  std::size_t bytes = 0;
  std::size_t classes = 0;  // as many as there must be labels

  bool operator==(const RecordFormat&) const = default;
};

class Task {
 public:
  virtual ~Task() = default;

  // How many of the model's outputs it reads at most.
  [[nodiscard]] virtual std::size_t most_outputs() const = 0;
  // Throws, with the cause, if the outputs for a batch of that size are not of this task.
  [[nodiscard]] virtual RecordFormat check(std::span<const OutputTensor> outputs,
                                           int batch) const = 0;
  // Enqueues what writes the first inputs' records, as many as fill `records` on the host.
  virtual void reduce(std::span<const OutputTensor> outputs, std::span<std::byte> records,
                      const Executor& executor) const = 0;
  // Whether two runs' records say the same, but for rounding.
  [[nodiscard]] virtual bool agree(std::span<const std::byte> found,
                                   std::span<const std::byte> expected) const = 0;
};

}  // namespace cudavision
