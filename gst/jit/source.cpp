#include "jit/source.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <ranges>
#include <stdexcept>

#include "readers/regex.h"

namespace cudavision::jit {
namespace {

using Groups = std::vector<std::string>;

// The group `group` of each match.
Groups find_all(const char* pattern, std::string_view text, int group = 0) {
  Groups found;
  static_cast<void>(Regex(pattern).replace_each(text, [&](const Groups& match) {
    found.push_back(match.at(group));
    return "";
  }));
  return found;
}

// Comments, strings and characters become blank, and the lines keep their numbers.
std::string only_code(std::string_view text) {
  return Regex(R"((?s)//[^\n]*+|/\*.*?(?:\*/|\z)|"(?:[^"\\\n]++|\\.)*+"|'\\?.')")
      .replace_each(text, [](const Groups& match) {
        return ' ' + std::string(std::ranges::count(match[0], '\n'), '\n');
      });
}

// Web pages and word processors put no-break spaces into code, which look like any other.
std::string tidied(std::string_view text) {
  const std::string with_newlines = Regex(R"(\r\n?)").replace(text, "\n");
  return Regex(R"(\xC2\xA0|\xEF\xBB\xBF|\xE2\x80\x8B)").replace(with_newlines, " ");
}

// The language has what a kernel needs of these. Their lines stay, so the others keep their
// numbers.
std::string without_needless_includes(std::string_view text) {
  return Regex(R"((?m)^[ \t]*#[ \t]*include[ \t]*[<"])"
               R"((c(math|std(int|def|lib))|(math|std(int|def|lib)|cuda|cuda_runtime)\.h|)"
               R"(algorithm|utility|initializer_list)[>"])")
      .replace(text, "");
}

// Where the pattern first matches.
std::optional<int> line_of(const char* pattern, std::string_view code) {
  const Groups before = Regex(std::format(R"((?ms)\A(.*?){})", pattern).c_str()).find(code);
  return before.empty() ? std::nullopt : std::optional(std::ranges::count(before[1], '\n') + 1);
}

std::optional<int> line_of_param_in_braces(std::string_view code) {
  int line = 1;
  int depth = 0;
  for (const std::string& token : find_all(R"([{}\n]|\bPARAM(?=\s*\())", code)) {
    line += static_cast<int>(token == "\n");
    depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
    if (token == "PARAM" && depth > 0) {
      return line;
    }
  }
  return std::nullopt;
}

// NVRTC's time grows faster than the number of reads, once the loops are unrolled.
bool looks_heavy(std::string_view code) {
  const auto count = [&](const char* pattern) { return find_all(pattern, code).size(); };
  return count(R"(\b(for|while)\b)") > 2 || count(R"(\bunroll\b)") > 0 ||
         count(R"(\bat\s*\()") + 4 * count(R"(\bsample\s*\()") > 16 ||
         std::ranges::count_if(code, [](char each) { return each > ' '; }) > 2000;
}

}  // namespace

NamedValues parse_params(std::string_view text) {
  NamedValues values;
  for (const auto range : std::views::split(text, ',')) {
    const std::string item(range.begin(), range.end());
    if (item.find_first_not_of(" \t\r\n") == std::string::npos) {
      continue;
    }
    const Groups parts =
        Regex(R"(^\s*([^\s=]+)\s*=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)f?\s*$)")
            .find(item);
    const float value =
        parts.empty() ? NAN : static_cast<float>(g_ascii_strtod(parts[2].c_str(), nullptr));
    if (!std::isfinite(value)) {
      throw std::invalid_argument(std::format(
          "`params` has \"{}\", which is not a name and a number that fits a float. Write it as "
          "amount=2,radius=0.3.",
          item));
    }
    if (!values.emplace(parts[1], value).second) {
      throw std::invalid_argument(std::format("`params` sets {} twice.", parts[1]));
    }
  }
  return values;
}

Source::Source(std::string name, std::string_view text) : name_(std::move(name)) {
  const auto refuse = [&](const std::string& problem) {
    throw std::invalid_argument(std::format("The kernel \"{}\" {}", name_, problem));
  };
  if (text.size() > kMostSourceBytes) {
    refuse("is over the limit of 1 MiB.");
  }
  if (text.find('\0') != std::string_view::npos) {
    refuse("has a zero byte, and so is not text.");
  }
  text_ = without_needless_includes(tidied(text));
  const std::string code = only_code(text_);
  // The cache could not tell when an included file changes.
  if (const auto line = line_of(R"(^[ \t]*#[ \t]*(include|import|embed))", code)) {
    refuse(
        std::format("includes a file in line {}, but a kernel can include only headers such as "
                    "<cmath>. Put what it needs into the kernel's own text.",
                    *line));
  }
  // The system's compiler would take it in a name, and NVRTC would not.
  if (const auto line = line_of(R"([\x80-\xFF])", code)) {
    refuse(std::format("has a character in line {} that is not ASCII. Only a comment may.", *line));
  }
  // In a namespace of the user's, it would compile, and never get its value.
  if (const auto line = line_of_param_in_braces(code)) {
    refuse(std::format("has a PARAM inside braces in line {}. Move it to the top.", *line));
  }
  if (Regex(R"(\bpixel\s*\()").find(code).empty()) {
    refuse("has no function `Color pixel(const Frame& in, int x, int y)`.");
  }
  for (const std::string& param : find_all(R"(\bPARAM\s*\(\s*([A-Za-z_]\w*))", code, 1)) {
    if (std::ranges::find(params_, param) == params_.end()) {
      params_.push_back(param);
    }
    if (params_.size() > kMostParams) {
      refuse(std::format("is over the limit of {} parameters.", kMostParams));
    }
  }
  macros_ = find_all(R"((?m)^[ \t]*#[ \t]*define[ \t]+([A-Za-z]\w*))", code, 1);
  is_heavy_ = looks_heavy(code);
}

void Source::check_names(const NamedValues& values) const {
  for (const std::string& given : std::views::keys(values)) {
    if (std::ranges::find(params_, given) == params_.end()) {
      std::string known;
      for (const std::string& param : params_) {
        known += (known.empty() ? "" : ", ") + param;
      }
      throw std::invalid_argument(
          std::format("The kernel \"{}\" has no parameter {}. {}", name_, given,
                      known.empty() ? "It has none; declare one as in PARAM(amount, 1.0);"
                                    : std::format("It has: {}.", known)));
    }
  }
}

ParamValues Source::in_slots(const NamedValues& values) const {
  ParamValues slots{};
  for (std::size_t slot = 0; slot < params_.size(); ++slot) {
    if (const auto found = values.find(params_[slot]); found != values.end()) {
      slots.are_set |= 1ULL << slot;
      slots.values[slot] = found->second;
    }
  }
  return slots;
}

}  // namespace cudavision::jit
