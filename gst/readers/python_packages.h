// Runtimes and their extensions are mostly installed as Python packages, whose libraries the loader
// does not find. No Python runs here.
#pragma once

#include <dlfcn.h>
#include <glib.h>

#include <filesystem>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

namespace cudavision {

// The folder of the plugin and its modules.
inline std::filesystem::path plugin_folder() {
  static const int in_this_library = 0;
  Dl_info library{};
  dladdr(&in_this_library, &library);
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

// The first library in that folder of any package whose name starts so. The packages are those on
// PYTHONPATH, those beside our own, and those of the Python that the build found.
inline std::optional<std::filesystem::path> library_in_package(const char* folder,
                                                               std::string_view start) {
  namespace fs = std::filesystem;
  std::vector<fs::path> roots;
  const char* search = g_getenv("PYTHONPATH");
  for (const auto root :
       std::views::split(std::string_view(search != nullptr ? search : ""), ':')) {
    roots.emplace_back(root.begin(), root.end());
  }
  roots.push_back(plugin_folder() / PACKAGES_FROM_PLUGINS);
  roots.emplace_back(PACKAGES_AT_BUILD);
  for (const fs::path& root : roots) {
    std::error_code is_absent;
    for (const fs::path& file : fs::directory_iterator(root / folder, is_absent)) {
      const std::string name = file.filename();
      if (!root.empty() && name.starts_with(start) && name.find(".so") != std::string::npos) {
        return fs::absolute(file).lexically_normal();
      }
    }
  }
  return std::nullopt;
}

}  // namespace cudavision
