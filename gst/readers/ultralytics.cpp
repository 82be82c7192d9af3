#include "readers/ultralytics.h"

#include <nlohmann/json.hpp>

#include "readers/labels.h"
#include "readers/regex.h"

namespace cudavision {

UltralyticsExport read_ultralytics(std::map<std::string, std::string> metadata,
                                   const std::string& model_path) {
  using Json = nlohmann::json;
  constexpr int kDeepest = 8;  // printing recurses
  const Json config = Json::parse(
      metadata[kUltralyticsFileName],
      [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth < kDeepest; },
      false);
  for (const auto& [key, value] : config.items()) {
    metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  if (!metadata.contains("names") || !metadata.contains("stride")) {
    return {};
  }
  const auto find = [&](const char* key, const char* pattern) {
    return Regex(pattern).find(metadata[key]);
  };
  UltralyticsExport said{
      .task = metadata["task"],
      .labels = parse_labels(valid_utf8(metadata["names"]).get(), {"model", model_path})};
  // YOLOv5 gives the whole input's shape instead.
  if (const auto sides =
          find(metadata.contains("imgsz") ? "imgsz" : "shape", R"(\b(\d{1,9}),\s*(\d{1,9})[\])]$)");
      !sides.empty()) {
    said.input = {std::stoi(sides[2]), std::stoi(sides[1])};
  }
  const bool suppresses = !find("args", R"(['"]nms['"]:\s*[Tt]rue)").empty();
  if (suppresses) {
    const auto batch = find("batch", R"(^[1-9]\d{0,3}$)");
    said.most_batch = batch.empty() ? 1 : std::stoi(batch[0]);
  }
  said.is_before_8_4 = !find("version", R"(^8\.[0-3]\.)").empty();
  // Those have no key for the head, but name the architecture that they started from.
  const auto started_as = [&](const char* pattern) {
    return said.is_before_8_4 && !find("description", pattern).empty();
  };
  if (metadata["head"] == "RTDETRDecoder" || (!suppresses && started_as("^Ultralytics rtdetr"))) {
    said.head = Head::kUltralyticsRtDetr;
  } else if (suppresses || !find("end2end", "^[Tt]rue").empty() ||
             started_as("^Ultralytics YOLOv10")) {
    said.head = Head::kYoloEndToEnd;
  }
  return said;
}

}  // namespace cudavision
