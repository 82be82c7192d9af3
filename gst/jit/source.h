// A user's kernel as text, and the values of its parameters.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "jit/wrapper/arguments.h"

namespace cudavision::jit {

inline constexpr std::size_t kMostSourceBytes = 1 << 20;

using NamedValues = std::map<std::string, float>;

// Reads "amount=2,radius=0.3". Throws std::invalid_argument.
NamedValues parse_params(std::string_view text);

class Source {
 public:
  // `name` is what errors call it. Throws std::invalid_argument for what no compiler need see.
  Source(std::string name, std::string_view text);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& text() const { return text_; }  // its lines end in \n
  [[nodiscard]] const std::vector<std::string>& params() const { return params_; }
  [[nodiscard]] const std::vector<std::string>& macros() const { return macros_; }  // its own
  // Whether many copies of it, side by side, would take the GPU's compiler too long.
  [[nodiscard]] bool is_heavy() const { return is_heavy_; }

  // Throws std::invalid_argument, which lists the parameters, for a name that is none of them.
  void check_names(const NamedValues& values) const;
  // It passes over such names.
  [[nodiscard]] ParamValues in_slots(const NamedValues& values) const;

 private:
  std::string name_;
  std::string text_;
  std::vector<std::string> params_;
  std::vector<std::string> macros_;
  bool is_heavy_ = false;
};

}  // namespace cudavision::jit
