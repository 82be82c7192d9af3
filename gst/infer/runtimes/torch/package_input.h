// What an AOTInductor package takes. It checks that itself only if a variable of the environment
// says so, which is not safe to set while threads run. So its checks are read from its source.
#pragma once

#include "infer/runtimes/torch/network.h"

namespace cudavision {

class PackageInput {
 public:
  // Throws a model_error if that is not one batch of pictures.
  PackageInput(const std::string& path, const std::string& model_name);

  [[nodiscard]] const InputForm& form() const { return form_; }
  // Negative where it can vary.
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  // Throws if the package would read this input wrongly.
  void check(const at::Tensor& input) const;

 private:
  struct Axis {
    std::int64_t least;
    std::int64_t most;
    std::optional<std::int64_t> stride;
  };

  InputForm form_{};
  std::vector<std::int64_t> shape_;
  std::vector<Axis> axes_;
};

}  // namespace cudavision
