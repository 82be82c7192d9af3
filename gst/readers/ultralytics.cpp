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
  UltralyticsExport said{.task = metadata["task"],
                         .labels = parse_labels(metadata["names"], {"model", model_path})};
  // YOLOv5 gives the whole input's shape instead.
  if (const auto sides =
          find(metadata.contains("imgsz") ? "imgsz" : "shape", R"(\b(\d{1,9}),\s*(\d{1,9})[\])]$)");
      !sides.empty()) {
    said.input = {std::stoi(sides[2]), std::stoi(sides[1])};
  }
  if (metadata["head"] == "RTDETRDecoder") {
    said.head = Head::kUltralyticsRtDetr;
  } else if (!find("end2end", "^[Tt]rue").empty() ||
             !find("args", R"(['"]nms['"]:\s*[Tt]rue)").empty()) {
    said.head = Head::kYoloEndToEnd;
  }
  return said;
}

}  // namespace cudavision
