// Finds the cameras of a Document.
#include "calibration/camera.h"

#include <algorithm>
#include <map>

#include "readers/flaw.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

const Node* find_intrinsics(const Node& parent) {
  const Node* matrix = find(parent, {"camera_matrix", "K", "mtx", "IntrinsicMatrix", "intrinsics",
                                     "CameraMat", "cam_matrix"});
  return matrix == nullptr && is_from_matlab(parent) ? find(parent, {"FocalLength"}) : matrix;
}

// A key such as "intrinsics" may only name a section.
bool holds_a_camera(const Node& node) {
  return find_intrinsics(node) != nullptr ||
         std::ranges::any_of(node.children,
                             [](const Node& child) { return find_intrinsics(child) != nullptr; });
}

// A camera is whatever holds a camera matrix: the whole file, or a part of it.
void collect_cameras(const Node& node, const Node& parent, const Node& root,
                     std::vector<Camera>& cameras) {
  if (const Node* matrix = find_intrinsics(node); matrix != nullptr && !holds_a_camera(*matrix)) {
    const std::string_view name = node.key.empty() ? text_under(node, "camera_name") : node.key;
    cameras.push_back({name, matrix, &node, &parent, &root});
    return;
  }
  for (const Node& child : node.children) {
    collect_cameras(child, node, root, cameras);
  }
}

bool is_single_value(const Node& field) {
  const std::string_view text = text_of(field);
  return !text.empty() && text.find(' ') == std::string_view::npos;
}

// Gives each camera of a rig a section, if they differ only in their keys: M1 and M2, mtx_l and
// mtx_r, or left_K and right_K. A section with a number is named after its camera matrix.
class RigSplitter {
 public:
  void split(Node& node) const {
    if (std::list<Node> sections = sections_for(node); !sections.empty()) {
      node.children.splice(node.children.end(), sections);
      return;
    }
    for (Node& child : node.children) {
      split(child);
    }
  }

 private:
  [[nodiscard]] std::list<Node> sections_for(const Node& node) const {
    std::map<std::string, Node> sides;
    for (const Node& child : node.children) {
      if (auto [side, role] = side_and_role(child); !side.empty()) {
        sides[side].children.emplace_back(child).role = std::move(role);
      }
    }
    std::list<Node> sections;
    for (auto& [side, section] : sides) {
      if (const Node* matrix = find_intrinsics(section)) {
        section.key = side == "l" ? "left" : side == "r" ? "right" : matrix->key;
        sections.push_back(std::move(section));
      }
    }
    return sections;
  }

  [[nodiscard]] std::pair<std::string, std::string> side_and_role(const Node& field) const {
    constexpr std::size_t kLongestKey = 64;
    if (field.key.empty() || field.key.size() > kLongestKey) {
      return {};
    }
    const OwnedString key(g_ascii_strdown(field.key.c_str(), -1));
    const std::vector<std::string> prefixed = prefixed_.find(key.get());
    const std::vector<std::string> groups = prefixed.empty() ? suffixed_.find(key.get()) : prefixed;
    if (groups.empty()) {
      return {};
    }
    const std::string& side = groups[prefixed.empty() ? 2 : 1];
    const std::string& role = groups[prefixed.empty() ? 1 : 2];
    if (is_one_of(role, {"k", "m", "p"}) && is_single_value(field)) {  // the coefficient k1 or p2
      return {};
    }
    return {side, is_same_name(role, "M") ? "K" : role};
  }

  const Regex prefixed_{R"(^(?|(l)eft\.?|(r)ight\.?|([lr])_(?!left|right|[lr\d]$))(.+))"};
  const Regex suffixed_{R"(^(.+?)(?|(l)(?:eft)?|(r)(?:ight)?|(\d\d?))$)"};
};

std::string listed_keys(const Node& root) {
  std::string keys;
  for (const Node& child : root.children) {
    if (!child.key.empty()) {
      keys.append(keys.empty() ? " among the keys " : ", ").append(child.key);
    }
  }
  return keys;
}

}  // namespace

Camera choose_camera(Document& document, std::string_view wanted) {
  Node& root = document.root();
  std::vector<Camera> cameras;
  collect_cameras(root, root, root, cameras);
  if (cameras.empty() || is_same_name(cameras[0].intrinsics->key, "intrinsics")) {
    RigSplitter().split(root);
    cameras.clear();
    collect_cameras(root, root, root, cameras);
  }
  if (cameras.empty()) {
    throw Flaw(R"(has no camera matrix{:.200}. Name it "camera_matrix" or "K". The forms that are )"
               "read are OpenCV's YAML, XML and JSON, NumPy's .npz with named arrays, and those of "
               "ROS, Kalibr, Autoware and MATLAB's jsonencode.",
               listed_keys(root));
  }
  for (const Camera& camera : cameras) {
    if (wanted.empty() || is_same_name(camera.name, wanted)) {
      return camera;
    }
  }
  std::string names;
  for (std::size_t index = 0; index < cameras.size(); ++index) {
    const std::string position = std::to_string(index);
    if (wanted == position) {
      return cameras[index];
    }
    const std::string_view name = cameras[index].name;
    names.append(index > 0 ? ", " : "").append(name.empty() ? position : name);
  }
  throw Flaw(R"(has no camera "{}". Set `camera` to one of: {:.400}.)", wanted, names);
}

}  // namespace cudavision::calibration
