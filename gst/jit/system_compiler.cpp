// The system's C++ compiler, which makes a shared library of a kernel.
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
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

// A child reads nothing, and its errors go to a file.
struct Redirection : NoCopy {
  explicit Redirection(const std::filesystem::path& log) {
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                     S_IRUSR | S_IWUSR);
  }
  ~Redirection() { posix_spawn_file_actions_destroy(&actions); }

  posix_spawn_file_actions_t actions{};
};

std::string content_of(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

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
    const std::filesystem::path log = folder.path / "log.txt";
    if (!(std::ofstream(input) << text << std::flush)) {
      throw std::runtime_error(
          std::format("{} cannot be written. Make room, or set TMPDIR.", input.string()));
    }
    Words words = command_;
    std::ranges::copy(cpu_options(), std::back_inserter(words));
    words.insert(words.end(), {input, "-o", output});
    const bool has_succeeded = run(std::move(words), log);
    std::string code = content_of(output);
    if (!has_succeeded || code.empty()) {
      const std::string messages = content_of(log);
      throw Rejection(messages.empty() ? "It made no library." : messages);
    }
    // NVRTC refuses such a variable. Here it would miss a parameter's value, or keep the first.
    for (const char* initializer : {"_GLOBAL__sub_I_", "_ZGVZN10cudavision"}) {
      if (code.find(initializer) != std::string::npos) {
        throw Rejection(
            "A variable that is static or outside any function takes its value from a PARAM or a "
            "function. Declare it inside the function that uses it, without `static`.");
      }
    }
    return code;
  }

 private:
  // Returns whether it succeeded.
  [[nodiscard]] bool run(Words words, const std::filesystem::path& log) const {
    std::vector<gchar*> arguments;
    for (std::string& word : words) {
      arguments.push_back(word.data());
    }
    arguments.push_back(nullptr);
    // Its messages are read, so they must be in English. What we preload is not meant for it.
    const OwnedWords environment(
        g_environ_unsetenv(g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE), "LD_PRELOAD"));
    // GLib would fork, and other libraries' handlers of that can abort if two threads do it at
    // once.
    const Redirection to_log(log);
    pid_t child = 0;
    if (posix_spawnp(&child, arguments.front(), &to_log.actions, nullptr, arguments.data(),
                     environment.get()) != 0) {
      throw NoCompiler(std::format("The compiler {} does not start. Set CXX to another.", name()));
    }
    // An application that reaps all children leaves the status at 0, and then the library tells.
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0;
  }

  Words command_ = find_command();
};

}  // namespace

std::unique_ptr<Compiler> find_system_compiler() { return std::make_unique<SystemCompiler>(); }

}  // namespace cudavision::jit
