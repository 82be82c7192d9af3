// A calibration file as one kind of tree, whichever syntax it has. What reads it can throw a Flaw.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <list>
#include <string>
#include <string_view>
#include <vector>

namespace cudavision::calibration {

inline constexpr std::size_t kMaxDocumentBytes = std::size_t{4} << 20;

// The text of a node that stands for an array of an .npz file, which was not read.
inline constexpr std::string_view kUnreadArray = "<array>";

struct Node {
  std::string key;  // empty in a list
  std::string text;
  std::list<Node> children;  // in the file's order, with any repeated keys; they never move
  int depth = 0;
  std::string role;  // if set, find() knows the node by this instead of by its key
  bool operator==(const Node&) const = default;
};

// Every node is made by add(), which throws a Flaw past the limits on nesting and on size.
class Document {
 public:
  [[nodiscard]] Node& root() { return root_; }
  Node& add(Node& parent, std::string_view key, std::string_view text = {});

 private:
  Node root_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

void parse_npz(std::string_view bytes, Document& document);

// Tells the syntax by the text, since people name these files freely.
void parse_text(std::string_view as_saved, Document& document);

// In their text, every line ends with "\n" alone.
void parse_ini(std::string_view text, Document& document);
void parse_json(std::string_view text, Document& document);
void parse_xml(std::string_view text, Document& document);
void parse_yaml(std::string_view text, Document& document);

inline constexpr std::string_view kSpace = " \t\r\n";

// Removes from `text` its first run of characters that are no separators, and returns that.
std::string_view take_word(std::string_view& text, std::string_view separators = kSpace);

// Ignores letter case, spaces, "_" and "-", so that cameraMatrix is camera_matrix.
bool is_same_name(std::string_view a, std::string_view b);

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names);

// The child with the earliest of `keys` that `parent` has, or null.
const Node* find(const Node& parent, std::initializer_list<std::string_view> keys);

// A single value, without the quotes of OpenCV's XML.
std::string_view text_of(const Node& field);

// Empty if there is no such key.
std::string_view text_under(const Node& parent, std::string_view key);

// The finite numbers of a scalar, a list, a list of rows, or a matrix with `rows`, `cols` and
// `data`.
std::vector<double> numbers_of(const Node& field);

}  // namespace cudavision::calibration
