// The two compilers. Each throws NoCompiler, which names the remedy, if it is not installed.
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

namespace cudavision::jit {

struct NoCompiler : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Its text is the compiler's whole log.
struct Rejection : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Compiler {
 public:
  virtual ~Compiler() = default;

  // For people.
  [[nodiscard]] virtual std::string name() const = 0;
  // All that the code depends on, besides the text.
  [[nodiscard]] virtual std::string identity() const = 0;
  // Gives code for a GPU or a shared library, or throws Rejection.
  [[nodiscard]] virtual std::string compile(const std::string& text) const = 0;
};

std::unique_ptr<Compiler> find_nvrtc(int generation);
std::unique_ptr<Compiler> find_system_compiler();

inline std::unique_ptr<Compiler> find_compiler(std::optional<int> generation) {
  return generation ? find_nvrtc(*generation) : find_system_compiler();
}

}  // namespace cudavision::jit
