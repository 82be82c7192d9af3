// Reads a chain in launch syntax. Python has no GStreamer to do that with.
#include <algorithm>
#include <charconv>
#include <format>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "tensor/chain.h"
#include "tensor/options.h"

namespace cudavision::tensor {
namespace {

constexpr std::size_t kMostSteps = 32;
constexpr std::size_t kMostBytes = 4096;
constexpr std::string_view kSpace = " \t\r\n";

// Words, and the marks = and ! as words of their own. Quotes are dropped.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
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

// An element's properties. Each is taken out as it is read.
class Properties {
 public:
  explicit Properties(std::span<const std::string> words) {
    for (; !words.empty(); words = words.subspan(3)) {
      if (words.size() < 3 || words[1] != "=" || words[2] == "=") {
        throw std::invalid_argument(std::format(
            "\"{:.40}\" is not of the form name=value. Put a ! between filters.", words[0]));
      }
      std::string name = words[0];
      std::ranges::replace(name, '_', '-');
      values_[name] = words[2];
    }
    // These say where an element runs, which a card leaves to cudaclassify.
    for (const char* name : {"backend", "cuda-device-id", "name", "qos"}) {
      values_.erase(name);
    }
  }

  template <class Value>
  void read(const char* name, Value& value) {
    known_ += std::format("{}{}", known_.empty() ? "" : ", ", name);
    const auto entry = values_.extract(name);
    if (!entry) {
      return;
    }
    const std::string& text = entry.mapped();
    if constexpr (std::is_enum_v<Value>) {
      value = choice_named<Value>(name, text);
    } else if (const auto [end, error] =
                   std::from_chars(text.data(), text.data() + text.size(), value);
               error != std::errc{} || end != text.data() + text.size()) {
      throw std::invalid_argument(std::format("{} is \"{:.40}\", but must be a {}number.", name,
                                              text, std::is_integral_v<Value> ? "whole " : ""));
    }
  }

  void require_zero(const char* name) {
    double value = 0;
    read(name, value);
    if (value != 0) {
      throw std::invalid_argument(
          std::format("{} must be 0, as a model sees each picture by itself. Leave it out.", name));
    }
  }

  void check_all_read() const {
    if (!values_.empty()) {
      throw std::invalid_argument(std::format("There is no property \"{:.40}\". It has {}.",
                                              values_.begin()->first,
                                              known_.empty() ? "none" : known_));
    }
  }

 private:
  std::map<std::string, std::string> values_;
  std::string known_;
};

template <class Params>
Params valid(const Params& params) {
  validate(params);
  return params;
}

Step step_for(std::string_view element, Properties& properties) {
  if (element == "cudagray") {
    return GrayParams{};
  }
  if (element == "cudagaussian") {
    GaussianParams params;
    properties.read("sigma", params.sigma);
    properties.read("size", params.size);
    properties.read("border", params.border);
    return valid(params);
  }
  if (element == "cudasobel") {
    SobelParams params;
    properties.read("output", params.output);
    properties.read("scale", params.scale);
    return valid(params);
  }
  if (element == "cudahisteq") {
    HisteqParams params;
    properties.read("method", params.method);
    properties.read("clip-limit", params.clip_limit);
    properties.read("tiles", params.tiles);
    properties.require_zero("smoothing");
    return valid(params);
  }
  if (element == "cudazoomball") {
    ZoomBallParams params;
    properties.read("zoom", params.zoom);
    properties.read("radius", params.radius);
    properties.read("center-x", params.center_x);
    properties.read("center-y", params.center_y);
    properties.read("interpolation", params.interpolation);
    properties.require_zero("sweep");
    return valid(params);
  }
  throw std::invalid_argument(
      element == "cudamask" || element == "cudaremap"
          ? "It belongs to a camera, not to a model. Put it in the pipeline, before cudaclassify."
          : "A card takes cudagaussian, cudagray, cudahisteq, cudasobel and cudazoomball.");
}

Step read_step(std::span<const std::string> words) {
  if (words.empty()) {
    throw std::invalid_argument("A ! in the filters has no filter on one side.");
  }
  try {
    Properties properties(words.subspan(1));
    const Step step = step_for(words[0], properties);
    properties.check_all_read();
    return step;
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
  const std::vector<std::string> words = words_of(text);
  Chain chain;
  for (auto begin = words.begin(); !words.empty(); ++begin) {
    const auto end = std::find(begin, words.end(), "!");
    chain.push_back(read_step({begin, end}));
    if (end == words.end()) {
      break;
    }
    begin = end;
  }
  return chain;
}

}  // namespace cudavision::tensor
