#include "tensor/chain.h"

#include <algorithm>

#include "preprocess/plan.h"

namespace cudavision::tensor {
namespace {

View pictures_at(void* data, int frames, int height, int width) {
  return View::dense(data, SampleKind::kFloat, frames, 3, height, width);
}

std::size_t pictures_bytes(const View& shape) {
  constexpr std::size_t kAlignment = 256;
  const std::size_t bytes = sizeof(float) * 3 * shape.frames * shape.height * shape.width;
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

struct StepRunner {
  const View& in;
  const View& out;
  std::uint8_t* scratch;
  const Executor& executor;
  const TableFor& table_for;

  void operator()(const GrayParams& /*none*/) const { gray(in, out, executor); }
  void operator()(const GaussianParams& params) const { gaussian(in, out, params, executor); }
  void operator()(const SobelParams& params) const { sobel(in, out, params, executor); }
  void operator()(const HisteqParams& params) const { histeq(in, out, params, scratch, executor); }
  void operator()(const ZoomBallParams& params) const { zoom_ball(in, out, params, executor); }
  void operator()(const Convolution& plan) const { convolve(in, out, plan, table_for, executor); }
};

}  // namespace

std::size_t chain_scratch_bytes(const View& shape, const Chain& chain) {
  std::size_t most = 0;
  for (const Step& step : chain) {
    if (const auto* params = std::get_if<HisteqParams>(&step)) {
      most = std::max(most, histeq_scratch_bytes(shape, *params));
    }
  }
  return pictures_bytes(shape) + most;
}

void filter_and_normalize(const View& in, const View& out, const Chain& chain,
                          const PreprocessParams& params, std::uint8_t* scratch,
                          const Executor& executor, const TableFor& table_for) {
  const View spare = pictures_at(scratch, in.frames, in.height, in.width);
  const View* latest = &in;
  for (const Step& step : chain) {
    const View* next = latest == &spare ? &out : &spare;
    std::visit(StepRunner{*latest, *next, scratch + pictures_bytes(in), executor, table_for}, step);
    latest = next;
  }
  normalize(*latest, out, params.mean, params.std, executor);
}

std::size_t input_scratch_bytes(int frames, const PreprocessParams& params, const Chain& chain) {
  return chain.empty() ? 0
                       : chain_scratch_bytes(
                             pictures_at(nullptr, frames, params.height, params.width), chain);
}

void make_model_input(std::span<const Image> frames, const Appearance& appearance, float* tensor,
                      const PreprocessParams& params, const Chain& chain, std::uint8_t* scratch,
                      const Executor& executor, const TableFor& table_for) {
  preprocess(plans_for(frames, chain.empty() ? params : without_normalization(params), appearance),
             tensor, executor);
  if (!chain.empty()) {
    const View all =
        pictures_at(tensor, static_cast<int>(frames.size()), params.height, params.width);
    filter_and_normalize(all, all, chain, params, scratch, executor, table_for);
  }
}

}  // namespace cudavision::tensor
