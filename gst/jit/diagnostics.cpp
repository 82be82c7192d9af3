#include "jit/diagnostics.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <ranges>

#include "jit/wrap.h"
#include "readers/regex.h"

namespace cudavision::jit {
namespace {

constexpr std::size_t kMostErrors = 5;
constexpr std::size_t kMostQuotedBytes = 200;

using Lines = std::vector<std::string>;

Lines lines_of(std::string_view text) {
  Lines lines;
  for (const auto line : std::views::split(text, '\n')) {
    lines.emplace_back(line.begin(), line.end());
  }
  return lines;
}

// The user's line that is named nearest to that line of the log, or 0. For an error inside one of
// our macros or templates, a compiler names it just before or after.
int users_line_near(const Lines& log, int index) {
  const Regex named(
      std::format(R"({0}[:(](\d{{1,9}})|line (\d{{1,9}}) of "?{0})", kUsersFile).c_str());
  for (const int step : {0, 1, 2, 3, 4, 5, 6, -1, -2, -3}) {
    if (index + step >= 0 && index + step < std::ssize(log)) {
      if (const Lines found = named.find(log[index + step]); !found.empty()) {
        return std::stoi(found.back());
      }
    }
  }
  return 0;
}

std::string demangled(const std::vector<std::string>& match) {
  const std::unique_ptr<char, Releaser<std::free>> name(
      abi::__cxa_demangle(match[0].c_str(), nullptr, nullptr, nullptr));
  return name ? name.get() : match[0];
}

}  // namespace

std::string without_our_names(std::string_view message) {
  const std::string plain = Regex(R"(\b_ZN\w+)").replace_each(message, demangled);
  return Regex(R"((::)?cudavision::(\w+::)*|cudavision_param_|, in [^ ]*cudavision[^ ]*)")
      .replace(Regex(kUsersFile).replace(plain, "the kernel"), "");
}

std::string explain(std::string_view log, const Source& source, const std::string& compiler) {
  const Lines code = lines_of(source.text().substr(0, source.text().find_last_not_of(" \n") + 1));
  const Lines logged = lines_of(log);
  const Regex error(
      R"(^(?|(\S+?)(?::\d+(?::\d+)?|\(\d+\))|(At end) of source): (?:fatal |catastrophic )?error[^:]*: (.*))");
  Lines errors;
  for (int index = 0; index < std::ssize(logged) && errors.size() < kMostErrors; ++index) {
    const Lines found = error.find(logged[index]);
    if (found.empty()) {
      continue;
    }
    // That is where the user's text has ended, and pixel() is called.
    if (found[1] == kPaintersFile || found[1] == "At end") {
      if (errors.empty()) {
        errors.push_back(std::format(
            "{}:{}: error: the braces do not pair up, or the function is not declared as "
            "`Color pixel(const Frame& in, int x, int y)`",
            source.name(), code.size()));
      }
      break;
    }
    if (const auto line = std::min<std::size_t>(users_line_near(logged, index), code.size());
        line > 0) {
      std::string text =
          std::format("{}:{}: error: {}\n    {}", source.name(), line, without_our_names(found[2]),
                      code[line - 1].substr(0, kMostQuotedBytes));
      if (std::ranges::find(errors, text) == errors.end()) {
        errors.push_back(std::move(text));
      }
    }
  }
  std::string text = std::format("The kernel \"{}\" does not compile:", source.name());
  if (errors.empty()) {  // as for a compiler that is too old, or a function with no body
    const std::string_view start = log.substr(0, kMostErrors * kMostQuotedBytes);
    errors.push_back(std::format("{} failed. {}", compiler, without_our_names(start)));
  }
  for (const std::string& each : errors) {
    text += '\n' + each;
  }
  return text;
}

}  // namespace cudavision::jit
