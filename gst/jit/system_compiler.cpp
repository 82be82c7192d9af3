// The system's C++ compiler, which makes a shared library of a kernel.
#include <filesystem>
#include <format>
#include <fstream>
#include <sstream>
#include <vector>

#include "jit/cache.h"
#include "jit/compiler.h"
#include "readers/glib_handles.h"

namespace cudavision::jit {
namespace {

using Words = std::vector<std::string>;
using OwnedWords = std::unique_ptr<gchar*, Releaser<g_strfreev>>;

std::string find_program(const std::string& name) {
  const OwnedString path(g_find_program_in_path(name.c_str()));
  return path ? path.get() : "";
}

// As make reads it, CXX may have several words.
Words find_command() {
  const char* chosen = g_getenv("CXX");
  const bool is_chosen = chosen != nullptr && *chosen != '\0';
  for (const std::string& line : is_chosen ? Words{chosen} : Words{"c++", "g++", "clang++"}) {
    gchar** parsed = nullptr;
    int count = 0;
    g_shell_parse_argv(line.c_str(), &count, &parsed, nullptr);
    const OwnedWords words(parsed);
    if (count > 0 && !find_program(parsed[0]).empty()) {
      return {parsed, parsed + count};
    }
  }
  throw NoCompiler(std::format(
      "A kernel on the CPU needs a C++ compiler, but {}. Install g++ 12 or clang++ 14 or newer, or "
      "set CXX to one.",
      is_chosen ? std::format("CXX is \"{}\", which is not installed", chosen)
                : "PATH has no c++, g++ or clang++"));
}

Words cpu_options() {
  // With -fwrapv, a coordinate that overflows is still clamped.
  Words options{"-std=c++20",
                "-O2",
                "-shared",
                "-fPIC",
                "-nostdinc",
                "-fvisibility=hidden",
                "-fwrapv",
                "-fno-exceptions",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-Wno-narrowing",
                "-Werror=return-type",
                "-Werror=vla",
                "-pipe",
                "-fdiagnostics-color=never"};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    options.insert(options.end(), {"-mavx2", "-mfma", "-mf16c"});
  }
#endif
  return options;
}

// Only its maker can enter it.
struct ScratchFolder : NoCopy {
  ScratchFolder() {
    const OwnedString made(g_dir_make_tmp("cudavision-XXXXXX", nullptr));
    if (!made) {
      throw std::runtime_error(std::format(
          "The compiler needs a folder in {}, but none can be made. Set TMPDIR.", g_get_tmp_dir()));
    }
    path = made.get();
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

class SystemCompiler : public Compiler {
 public:
  [[nodiscard]] std::string name() const override { return find_program(command_.front()); }

  [[nodiscard]] std::string identity() const override {
    std::string text;
    for (const std::string& word : command_) {  // of which the first may be one such as ccache
      text += std::format("{} {} ", word, identity_of(find_program(word)));
    }
    for (const std::string& option : cpu_options()) {
      text += option + ' ';
    }
    return text;
  }

  [[nodiscard]] std::string compile(const std::string& text) const override {
    const ScratchFolder folder;
    const std::filesystem::path input = folder.path / "kernel.cpp";
    const std::filesystem::path output = folder.path / "kernel.so";
    if (!(std::ofstream(input) << text << std::flush)) {
      throw std::runtime_error(
          std::format("{} cannot be written. Make room, or set TMPDIR.", input.string()));
    }
    Words words = command_;
    std::ranges::copy(cpu_options(), std::back_inserter(words));
    words.insert(words.end(), {input, "-o", output});
    run(std::move(words));
    std::ostringstream code;
    code << std::ifstream(output, std::ios::binary).rdbuf();
    if (code.view().empty()) {
      throw Rejection("It made no library.");
    }
    // NVRTC refuses such a variable. Here it would miss a parameter's value, or keep the first.
    for (const char* initializer : {"_GLOBAL__sub_I_", "_ZGVZN10cudavision"}) {
      if (code.view().find(initializer) != std::string_view::npos) {
        throw Rejection(
            "A variable that is static or outside any function takes its value from a PARAM or a "
            "function. Declare it inside the function that uses it, without `static`.");
      }
    }
    return code.str();
  }

 private:
  void run(Words words) const {
    std::vector<gchar*> arguments;
    for (std::string& word : words) {
      arguments.push_back(word.data());
    }
    arguments.push_back(nullptr);
    // Its messages are read, so they must be in English. What we preload is not meant for it.
    const OwnedWords environment(
        g_environ_unsetenv(g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE), "LD_PRELOAD"));
    gchar* log = nullptr;
    int status = 0;
    const bool has_run =
        g_spawn_sync(nullptr, arguments.data(), environment.get(),
                     static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL),
                     nullptr, nullptr, nullptr, &log, &status, nullptr);
    const OwnedString owned_log(log);
    if (!has_run) {
      throw NoCompiler(std::format("The compiler {} does not start. Set CXX to another.", name()));
    }
    if (status != 0) {
      throw Rejection(log);
    }
  }

  Words command_ = find_command();
};

}  // namespace

std::unique_ptr<Compiler> find_system_compiler() { return std::make_unique<SystemCompiler>(); }

}  // namespace cudavision::jit
