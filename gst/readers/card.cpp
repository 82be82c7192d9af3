#include "readers/card.h"

#include <nlohmann/json.hpp>

#include <format>
#include <limits>

namespace cudavision {
namespace {

using Json = nlohmann::json;

constexpr int kNewestVersion = 2;
constexpr std::size_t kMaxCardBytes = std::size_t{16} << 20;

// `fits` guards against the library's silent conversions, such as 224.5 to 224.
template <class T, class Fits>
T field(const Json& card, const char* key, const char* expected, const Fits& fits) {
  if (!card.contains(key) || !fits(card[key])) {
    throw std::invalid_argument(std::format("\"{}\" must be {}.", key, expected));
  }
  return card[key].template get<T>();
}

int integer(const Json& card, const char* key) {
  return field<int>(card, key, "a positive whole number", [](const Json& value) {
    return value.is_number_integer() && value >= 1 && value <= std::numeric_limits<int>::max();
  });
}

std::string text_in(const Json& card, const char* key) {
  return field<std::string>(card, key, "a string", std::mem_fn(&Json::is_string));
}

std::array<double, 3> three_numbers(const Json& card, const char* key) {
  return field<std::array<double, 3>>(card, key, "three numbers", [](const Json& value) {
    return value.is_array() && value.size() == 3 && std::ranges::all_of(value, &Json::is_number);
  });
}

template <class Enum>
Enum choice(const Json& card, const char* key, const Choices& choices) {
  return static_cast<Enum>(choices.value_named(key, text_in(card, key)));
}

Card read_version_1(const Json& json) {
  Card card{
      .input = {.width = integer(json, "input_width"),
                .height = integer(json, "input_height"),
                .resize = choice<Resize>(json, "resize", resize_choices()),
                .crop_fraction =
                    field<double>(json, "crop_fraction", "a number", std::mem_fn(&Json::is_number)),
                .filter = choice<ResizeFilter>(json, "interpolation", resize_filter_choices()),
                .mean = three_numbers(json, "mean"),
                .std = three_numbers(json, "std")},
      .output = choice<ScoreKind>(json, "output", score_choices()),
      .labels = field<std::vector<std::string>>(
          json, "labels", "a list of strings", [](const Json& value) {
            return value.is_array() && std::ranges::all_of(value, &Json::is_string);
          })};
  validate(card.input);
  return card;
}

}  // namespace

Choices score_choices() {
  return {"GstCudaVisionScoreKind",
          {{ScoreKind::kLogits, "logits", "Scores that still need a softmax"},
           {ScoreKind::kProbabilities, "probabilities", "Confidences as they are"}}};
}

Card parse_card(const std::string& text) {
  if (text.size() > kMaxCardBytes) {
    throw std::invalid_argument(
        std::format("It is over the limit of {} MiB.", kMaxCardBytes >> 20));
  }
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) {
    throw std::invalid_argument("It is not JSON.");
  }
  const int version = integer(json, "version");
  if (version > kNewestVersion) {
    throw std::invalid_argument(
        std::format("It has version {}, and this release reads up to {}. Upgrade cudavision.",
                    version, kNewestVersion));
  }
  Card card = read_version_1(json);
  if (version >= 2) {
    card.filters = tensor::parse_chain(text_in(json, "filters"));
  }
  return card;
}

}  // namespace cudavision
