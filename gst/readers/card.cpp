#include "readers/card.h"

#include <nlohmann/json.hpp>

#include <format>
#include <limits>

namespace cudavision {
namespace {

using Json = nlohmann::json;

constexpr int kNewestVersion = 3;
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

Choices without_auto(Choices choices) {
  choices.all.erase(choices.all.begin());
  return choices;
}

Card read_common_keys(const Json& json) {
  return {.input = {.width = integer(json, "input_width"),
                    .height = integer(json, "input_height"),
                    .filter = choice<ResizeFilter>(json, "interpolation", resize_filter_choices()),
                    .mean = three_numbers(json, "mean"),
                    .std = three_numbers(json, "std")},
          .labels = field<std::vector<std::string>>(
              json, "labels", "a list of strings", [](const Json& value) {
                return value.is_array() && std::ranges::all_of(value, &Json::is_string);
              })};
}

void read_classifier(const Json& json, int version, Card& card) {
  card.input.resize = choice<Resize>(json, "resize", resize_choices());
  card.input.crop_fraction =
      field<double>(json, "crop_fraction", "a number", std::mem_fn(&Json::is_number));
  card.output = choice<ScoreKind>(json, "output", score_choices());
  if (version >= 2) {
    card.filters = tensor::parse_chain(text_in(json, "filters"));
  }
}

std::string task_in(const Json& json) {
  return field<std::string>(json, "task", R"("classify" or "detect")", [](const Json& value) {
    return value == "classify" || value == "detect";
  });
}

DetectorCard read_detector(const Json& json) {
  return {choice<Head>(json, "head", without_auto(head_choices())),
          choice<Fit>(json, "resize", without_auto(fit_choices())),
          choice<Channels>(json, "channels", without_auto(channel_choices())),
          field<int>(json, "padding", "a whole number from 0 to 255", [](const Json& value) {
            return value.is_number_unsigned() && value <= UINT8_MAX;
          })};
}

}  // namespace

Choices score_choices() {
  return {"GstCudaVisionScoreKind",
          {{ScoreKind::kLogits, "logits", "Scores that still need a softmax"},
           {ScoreKind::kProbabilities, "probabilities", "Confidences as they are"},
           {ScoreKind::kMultiLabel, "multi-label",
            "Scores that each need a sigmoid, as several classes can hold"}}};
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
  Card card = read_common_keys(json);
  if (version >= 3 && task_in(json) == "detect") {
    card.detector = read_detector(json);
  } else {
    read_classifier(json, version, card);
  }
  validate(card.input);
  return card;
}

}  // namespace cudavision
