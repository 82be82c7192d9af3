// The filters of a model's card. Training and cudaclassify both read and run them here.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "options/filter_options.h"
#include "preprocess/appearance.h"
#include "preprocess/preprocess.h"
#include "tensor/filters.h"

namespace cudavision::tensor {

using Step = std::variant<GrayParams, GaussianParams, SobelParams, HisteqParams, ZoomBallParams,
                          Convolution>;
using Chain = std::vector<Step>;

// From launch syntax, such as "cudagaussian sigma=1 ! cudahisteq". Throws std::invalid_argument.
Chain parse_chain(std::string_view text);

// A chain names no file. This gives the text with the weights of each cudaconvolve's `location` as
// its `kernel`, and throws likewise.
std::string with_weights_inside(std::string_view text,
                                const std::function<Weights(const std::string& path)>& read);

// Both views are of three channels of floats, and may be the same. `scratch` may hold anything.
std::size_t chain_scratch_bytes(const View& shape, const Chain& chain);
void filter_and_normalize(const View& in, const View& out, const Chain& chain,
                          const PreprocessParams& params, std::uint8_t* scratch,
                          const Executor& executor, const TableFor& table_for);

// As preprocess(), with the chain before the normalisation.
std::size_t input_scratch_bytes(int frames, const PreprocessParams& params, const Chain& chain);
void make_model_input(std::span<const Image> frames, const Appearance& appearance, float* tensor,
                      const PreprocessParams& params, const Chain& chain, std::uint8_t* scratch,
                      const Executor& executor, const TableFor& table_for);

// The settings that only resize.
inline PreprocessParams without_normalization(PreprocessParams params) {
  params.mean = {0, 0, 0};
  params.std = {1, 1, 1};
  return params;
}

}  // namespace cudavision::tensor
