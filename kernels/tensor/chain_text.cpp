// Reads a chain in launch syntax. Python has no GStreamer to do that with.
#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <stdexcept>
#include <string>

#include "convolve/weights_text.h"
#include "tensor/chain.h"

namespace cudavision::tensor {
namespace {

constexpr std::size_t kMostSteps = 32;
constexpr std::size_t kMostBytes = kMaxWeightsBytes;
constexpr std::string_view kSpace = " \t\r\n";

// Words, and the marks = and ! as words of their own. Quotes are dropped.
std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
    if (text.empty()) {
      return words;
    }
    const bool is_quoted = text[0] == '"' || text[0] == '\'';
    const std::size_t end =
        is_quoted ? text.find(text[0], 1)
                  : std::clamp<std::size_t>(text.find_first_of(" \t\r\n=!"), 1, text.size());
    if (end == std::string_view::npos) {
      throw std::invalid_argument("A quotation mark is not closed.");
    }
    words.emplace_back(is_quoted ? text.substr(1, end - 1) : text.substr(0, end));
    text.remove_prefix(is_quoted ? end + 1 : end);
  }
}

using Words = std::span<const std::string_view>;

// One for each filter.
std::vector<Words> filters_in(Words words) {
  std::vector<Words> filters;
  for (const auto filter : std::views::split(words, std::views::single(std::string_view("!")))) {
    filters.emplace_back(filter);
  }
  return filters;
}

using Values = std::map<std::string, std::string>;  // by the properties' names

Values values_in(Words words) {
  Values values;
  for (; !words.empty(); words = words.subspan(3)) {
    if (words.size() < 3 || words[1] != "=" || words[2] == "=") {
      throw std::invalid_argument(std::format(
          "\"{:.40}\" is not of the form name=value. Put a ! between filters.", words[0]));
    }
    std::string name(words[0]);
    std::ranges::replace(name, '_', '-');
    values[name] = words[2];
  }
  // These say where an element runs, which a card leaves to cudaclassify.
  for (const char* name : {"backend", "cuda-device-id", "name", "qos"}) {
    values.erase(name);
  }
  return values;
}

// `over_time` is the element's property, if any, that makes a frame depend on its place in a video.
// `known` names the properties that are no options.
template <class Params>
Params read_params(Values values, const char* over_time = "", std::string known = "") {
  if (const auto entry = values.extract(over_time);
      entry && number_in<double>(entry.mapped(), over_time) != 0) {
    throw std::invalid_argument(std::format(
        "{} must be 0, as a model sees each picture by itself. Leave it out.", over_time));
  }
  Params params;
  for (const Option& option : options_of<Params>()) {
    known += std::format("{}{}", known.empty() ? "" : ", ", option.name);
    if (const auto entry = values.extract(option.name)) {
      option.set_from_text(&params, entry.mapped());
    }
  }
  if (!values.empty()) {
    throw std::invalid_argument(std::format("There is no property \"{:.40}\". It has {}.",
                                            values.begin()->first, known.empty() ? "none" : known));
  }
  check_ranges(params);
  return params;
}

// It clamps as the element does, which PyTorch's operation does not for floats.
Convolution read_convolution(Values values) {
  if (values.contains("location")) {
    throw std::invalid_argument(
        "A card names no other file, so it takes the weights in `kernel`, not in `location`.");
  }
  const auto kernel = values.extract("kernel");
  const auto params = read_params<ConvolveParams>(values, "", "kernel");
  if (!kernel) {
    throw std::invalid_argument("Set `kernel` to weights, or to a name such as sharpen.");
  }
  const View layer = View::dense(nullptr, SampleKind::kFloat, 1, 1, 1, 1);
  Convolution convolution =
      plan_convolution(parse_kernel(kernel.mapped()), params, layer.in_layers(), layer.kind);
  convolution.planes.at(0).low = 0;
  convolution.planes.at(0).high = 1;
  return convolution;
}

Step step_for(std::string_view element, const Values& values) {
  if (element == "cudaconvolve") {
    return read_convolution(values);
  }
  if (element == "cudagray") {
    return read_params<GrayParams>(values);
  }
  if (element == "cudagaussian") {
    const auto params = read_params<GaussianParams>(values);
    validate(params);
    return params;
  }
  if (element == "cudasobel") {
    return read_params<SobelParams>(values);
  }
  if (element == "cudahisteq") {
    return read_params<HisteqParams>(values, "smoothing");
  }
  if (element == "cudazoomball") {
    return read_params<ZoomBallParams>(values, "sweep");
  }
  throw std::invalid_argument(
      element == "cudamask" || element == "cudaremap"
          ? "It belongs to a camera, not to a model. Put it in the pipeline, before cudaclassify."
          : "A card takes cudagaussian, cudagray, cudahisteq, cudasobel, cudazoomball and "
            "cudaconvolve.");
}

Step read_step(Words words) {
  if (words.empty()) {
    throw std::invalid_argument("A ! in the filters has no filter on one side.");
  }
  try {
    return step_for(words[0], values_in(words.subspan(1)));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(std::format("The filter \"{:.40}\": {}", words[0], error.what()));
  }
}

}  // namespace

Chain parse_chain(std::string_view text) {
  if (text.size() > kMostBytes || std::ranges::count(text, '!') >= std::ptrdiff_t{kMostSteps}) {
    throw std::invalid_argument(std::format(
        "The filters are over the limit of {} in {} characters.", kMostSteps, kMostBytes));
  }
  const std::vector<std::string_view> words = words_of(text);
  Chain chain;
  for (const Words filter : filters_in(words)) {
    chain.push_back(read_step(filter));
  }
  return chain;
}

std::string with_weights_inside(std::string_view text,
                                const std::function<Weights(const std::string& path)>& read) {
  const std::vector<std::string_view> words = words_of(text);
  std::string whole;
  const char* done = text.begin();
  for (const Words filter : filters_in(words)) {
    const auto name = std::ranges::find(filter, "location");
    if (filter.end() - name < 3 || name[1] != "=" || filter[0] != "cudaconvolve") {
      continue;
    }
    if (values_in(filter.subspan(1)).contains("kernel")) {
      throw std::invalid_argument("cudaconvolve has both `kernel` and `location`. Leave one out.");
    }
    const std::string_view path = name[2];
    const bool is_quoted = std::string_view("\"'").find(*(path.begin() - 1)) != std::string::npos;
    whole.append(done, name->begin());
    whole += std::format("kernel=\"{}\"", kernel_text(read(std::string(path))));
    done = path.end() + (is_quoted ? 1 : 0);
  }
  return whole.append(done, text.end());
}

}  // namespace cudavision::tensor
