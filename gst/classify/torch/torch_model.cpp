// Runs a Network on batches. On a GPU they are padded to a few sizes, each with its own CUDA graph.
#include <ATen/ops/allclose.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>

#include <cstring>
#include <format>
#include <map>

#include "classify/torch/gpu_session.h"
#include "classify/torch/network.h"
#include "common/profiling.h"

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

class TorchModel : public Model {
 public:
  explicit TorchModel(ModelRequest request) : request_(std::move(request)) {
    facts_.is_package = kind_of(request_.path) == FileKind::kPackage;
    // libtorch works in whichever context is current, and keeps what it allocates there for good.
    // So it must get the primary one, never a pipeline's.
    if (const std::optional<int> index = request_.cuda_device) {
      in_context_.emplace(driver::primary_context(*index));
    }
    try {
      if (const std::optional<int> index = request_.cuda_device) {
        session_ = open_gpu_session(*index);
        device_ =
            session_ ? c10::Device(at::kCUDA, static_cast<c10::DeviceIndex>(*index)) : device_;
      }
      network_ = facts_.is_package ? load_package(request_, device_, stream())
                                   : load_torchscript(request_, device_);
    } catch (const ResourceError&) {
      throw;
    } catch (const std::exception& error) {
      throw failure("does not load", cause_of(error), "");
    }
    facts_.card = network_->card();
    facts_.is_on_gpu = device_.is_cuda();
  }

  [[nodiscard]] const ModelFacts& facts() const override { return facts_; }

  void warm_up(int width, int height, int most_batch) override {
    constexpr std::int64_t kMostInputFloats = 64 << 20;
    probes_ =
        at::arange(6 * height * width, at::kFloat).mul_(0.37).sin_().view({2, 3, height, width});
    probes_[1].mul_(0.5).add_(0.7);
    most_batch = static_cast<int>(
        std::clamp<std::int64_t>(kMostInputFloats / probes_[0].numel(), 1, most_batch));
    expected_ = run_each_probe_alone();
    facts_.classes = expected_.size(1);
    facts_.uses_graphs = session_ != nullptr;
    buckets_[1] = make_bucket(1);
    // On a CPU any size will do, and two are enough to see that the model can batch.
    for (int size = 1; size < (session_ ? most_batch : std::min(most_batch, 2));) {
      size = std::min(next_batch_size(size), most_batch);
      try {
        Bucket bucket = make_bucket(size);
        if (!gives_expected_scores(bucket)) {
          break;
        }
        buckets_[size] = std::move(bucket);
      } catch (const std::exception& error) {
        GST_INFO("The model fails on a batch of %d: %s", size, cause_of(error).c_str());
        break;
      }
    }
    facts_.most_batch = session_ || buckets_.size() == 1 ? buckets_.rbegin()->first : most_batch;
    const auto start = std::chrono::steady_clock::now();
    run_bucket(buckets_.rbegin()->second);
    facts_.batch_time = std::chrono::steady_clock::now() - start;
    GST_INFO("%s: batches of up to %d, CUDA graphs: %d", request_.path.c_str(), facts_.most_batch,
             facts_.uses_graphs);
  }

  std::span<const float> run(std::span<const float* const> inputs) override {
    const ProfiledRange range("model");
    const auto count = static_cast<int>(inputs.size());
    try {
      if (!session_ && !buckets_.contains(count)) {
        buckets_.erase(buckets_.upper_bound(2), buckets_.end());
        buckets_[count] = make_bucket(count);
      }
      const Bucket& bucket = buckets_.lower_bound(count)->second;
      const std::size_t floats = probes_.numel() / 2;
      for (int index = 0; index < count; ++index) {
        copy(inputs[index], bucket.input.data_ptr<float>() + index * floats, floats);
      }
      if (request_.cuda_device && !session_) {
        driver::wait_for(stream());
      }
      run_bucket(bucket);
      return {bucket.on_host.data_ptr<float>(), count * facts_.classes};
    } catch (const std::exception& error) {
      throw failure(failed_on(count), cause_of(error), "");
    }
  }

 private:
  struct Bucket {
    at::Tensor input;
    at::Tensor scores;
    at::Tensor on_host;
    driver::Graph graph;
  };

  [[nodiscard]] CUstream stream() const { return session_ ? session_->stream() : nullptr; }

  [[nodiscard]] std::string failed_on(int count) const {
    return std::format("failed on an input of {}x3x{}x{}", count, probes_.size(2), probes_.size(3));
  }

  [[nodiscard]] ResourceError failure(const std::string& what, const std::string& cause,
                                      const std::string& remedy) const {
    if (is_lack_of_memory(cause)) {
      return {GST_RESOURCE_ERROR_NO_SPACE_LEFT,
              std::format("There is not enough {} for the model \"{}\" ({:.120}). Free some, set "
                          "precision=fp16, or use a smaller model.",
                          device_.is_cuda() ? "GPU memory" : "memory", request_.path, cause)};
    }
    return model_error(request_.path, std::format("{} ({}).{}", what, cause, remedy));
  }

  // Only a copy is sure to reach the memory of another context.
  void copy(const float* from, float* to, std::size_t floats) const {
    request_.cuda_device ? driver::copy(from, to, floats * sizeof(float), stream())
                         : static_cast<void>(std::memcpy(to, from, floats * sizeof(float)));
  }

  at::Tensor scores_for(const at::Tensor& input) {
    const c10::InferenceMode inference;
    const at::Tensor scores = network_->forward(input);
    const std::int64_t count = input.size(0);
    const bool has_batch = scores.dim() > 0 && scores.size(0) == count;
    if (scores.numel() == 0 || (!has_batch && count > 1) ||
        (has_batch ? scores[0] : scores).squeeze().dim() > 1) {
      throw std::runtime_error(c10::str("it returns the shape ", scores.sizes(),
                                        ", where a classifier gives [", count, ", classes]"));
    }
    return scores.reshape({count, -1});
  }

  at::Tensor run_each_probe_alone() {
    for (;;) {
      try {
        const auto alone = [&](int index) {
          return scores_for(probes_.narrow(0, index, 1).to(device_, false, true))
              .to(at::kCPU, at::kFloat, false, true);
        };
        return at::cat({alone(0), alone(1)});
      } catch (const std::exception& error) {
        const std::string cause = cause_of(error);
        if (is_lack_of_memory(cause) || !network_->try_another_way()) {
          throw failure(
              failed_on(1), cause,
              std::format(" The model must classify RGB of this size; {}{}.",
                          facts_.card.empty() ? "set input-width and input-height to its own"
                                              : "check its card",
                          request_.precision == Precision::kFp16 ? ", or try precision=fp32" : ""));
        }
      }
    }
  }

  Bucket make_bucket(int size) {
    const auto floats = at::device(device_).dtype(at::kFloat);
    const std::array<std::int64_t, 2> shape{size, expected_.size(1)};
    Bucket bucket{at::zeros({size, 3, probes_.size(2), probes_.size(3)}, floats),
                  at::empty(shape, floats)};
    bucket.on_host =
        session_ ? at::empty(shape, at::dtype(at::kFloat).pinned_memory(true)) : bucket.scores;
    if (facts_.uses_graphs) {
      run_bucket(bucket);  // libraries choose their kernels and allocate on first use
      bucket.graph = session_->capture([&] { enqueue(bucket); });
      facts_.uses_graphs = bucket.graph && gives_expected_scores(bucket);
      bucket.graph = facts_.uses_graphs ? bucket.graph : nullptr;
    }
    return bucket;
  }

  void enqueue(const Bucket& bucket) {
    const at::Tensor scores = scores_for(bucket.input);
    if (scores.sizes() != bucket.scores.sizes()) {
      throw std::runtime_error(c10::str("it returns ", scores.size(1),
                                        " scores, and at first returned ", facts_.classes));
    }
    const c10::InferenceMode inference;
    bucket.scores.copy_(scores);
  }

  void run_bucket(const Bucket& bucket) {
    bucket.graph ? driver::launch(bucket.graph, stream()) : enqueue(bucket);
    if (session_) {
      copy(bucket.scores.data_ptr<float>(), bucket.on_host.data_ptr<float>(),
           bucket.scores.numel());
      driver::wait_for(stream());
    }
  }

  // A model may mix the frames of a batch, or a trace or a graph may hold what it saw as a
  // constant.
  bool gives_expected_scores(const Bucket& bucket) {
    const at::Tensor order = at::arange(bucket.input.size(0)).remainder(2);
    bucket.input.copy_(probes_.to(device_).index_select(0, order.to(device_)));
    run_bucket(bucket);
    const double tolerance = 0.02 * expected_.nan_to_num(0, 0, 0).abs().max().item<double>();
    return at::allclose(bucket.on_host, expected_.index_select(0, order), 0, tolerance, true);
  }

  // In this order, so that each outlives what needs it.
  ModelRequest request_;
  std::optional<driver::ContextScope> in_context_;
  std::unique_ptr<GpuSession> session_;
  c10::Device device_ = at::kCPU;
  std::unique_ptr<Network> network_;
  std::map<int, Bucket> buckets_;
  at::Tensor probes_;    // two unlike inputs
  at::Tensor expected_;  // the scores of each alone
  ModelFacts facts_;
};

}  // namespace

Model* cudavision_load_model(const ModelRequest& request) { return new TorchModel(request); }

}  // namespace cudavision
