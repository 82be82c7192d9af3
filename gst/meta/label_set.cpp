#include "meta/label_set.h"

#include <algorithm>
#include <format>
#include <memory>
#include <stdexcept>

#include "common/handles.h"

namespace cudavision {
namespace {

// With the brackets and quotes of a list that was printed by Python or as JSON.
constexpr std::string_view kPadding = " \t[](){}\"'";

// A box's label goes through this too, as it may list synonyms: "tabby, tabby cat".
std::vector<std::string> names_in(std::string_view text) {
  const OwnedString valid = valid_utf8(std::string(text));
  const OwnedString folded(g_utf8_casefold(valid.get(), -1));
  const std::unique_ptr<gchar*, Releaser<g_strfreev>> parts(
      g_strsplit_set(folded.get(), ",;\r\n", -1));
  std::vector<std::string> names;
  for (gchar** part = parts.get(); *part != nullptr; ++part) {
    const std::string_view name = *part;
    if (const auto begin = name.find_first_not_of(kPadding); begin != std::string_view::npos) {
      names.emplace_back(name.substr(begin, name.find_last_not_of(kPadding) + 1 - begin));
    }
  }
  return names;
}

}  // namespace

LabelSet::LabelSet(std::string_view text, std::string_view property) : names_(names_in(text)) {
  if (names_.empty() && !text.empty()) {
    throw std::invalid_argument(
        std::format(R"({} is "{}", which names no label. Write "face,plate", or * for every box.)",
                    property, text));
  }
}

bool LabelSet::chooses(const SceneObject& object) const {
  if (object.is_zone) {
    return has_name_in(object.label);
  }
  return matches(object.label) || std::ranges::any_of(object.rankings, [&](const Ranking& ranking) {
           return matches(ranking.front().label);
         });
}

std::vector<Box> LabelSet::chosen_boxes(const Scene& scene) const {
  std::vector<Box> boxes;
  if (names_.empty()) {
    return boxes;
  }
  for (const SceneObject& object : scene.objects()) {
    if (chooses(object)) {
      boxes.push_back(object.box);
    }
  }
  return boxes;
}

bool LabelSet::has(std::string_view name) const {
  return std::ranges::find(names_, name) != names_.end();
}

bool LabelSet::matches(std::string_view label) const { return has("*") || has_name_in(label); }

bool LabelSet::has_name_in(std::string_view label) const {
  return std::ranges::any_of(names_in(label), [&](const std::string& name) { return has(name); });
}

std::optional<std::string> LabelSet::first_missing_from(
    const std::vector<std::string>& labels) const {
  std::vector<std::string> missing = names_;
  std::erase(missing, "*");
  for (const std::string& label : labels) {
    for (const std::string& name : names_in(label)) {
      std::erase(missing, name);
    }
  }
  return missing.empty() ? std::nullopt : std::optional(missing.front());
}

}  // namespace cudavision
