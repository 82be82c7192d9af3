#include "readers/user_file.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <format>
#include <fstream>

#include "readers/glib_handles.h"

namespace cudavision {
namespace {

FileError unreadable(const UserFile& file, const std::string& reason,
                     FileError::Kind kind = FileError::Kind::kUnreadable) {
  FileError error = file.error(std::format(
      "cannot be read: {}. Check the path in the `{}` property.", reason, file.property));
  error.kind = kind;
  return error;
}

std::size_t size_of(const UserFile& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file.path, error)) {
    throw error ? unreadable(file, error.message(), FileError::Kind::kMissing)
                : unreadable(file, "it is a folder or a device");
  }
  return std::filesystem::file_size(file.path);
}

}  // namespace

std::string UserFile::read_start(std::size_t bytes) const {
  std::string content(std::min(bytes, size_of(*this)), '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content))) {
    throw unreadable(*this, g_strerror(errno));
  }
  return content;
}

std::string UserFile::read(std::size_t max_bytes) const {
  if (size_of(*this) > max_bytes) {
    throw error(std::format("is over the limit of {:g} MiB. Check that it is the right file.",
                            static_cast<double>(max_bytes) / (1 << 20)));
  }
  return read_start(max_bytes);
}

std::string UserFile::read_text(std::size_t max_bytes) const {
  const std::string bytes = read(max_bytes);
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  gsize length = 0;
  const OwnedString text(g_convert(bytes.data(), std::ssize(bytes), "UTF-8",
                                   is_utf16 ? "UTF-16" : "UTF-8", nullptr, &length, nullptr));
  if (!text || !g_utf8_validate_len(text.get(), length, nullptr)) {
    throw error("is not UTF-8 text. Save it as UTF-8.");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view view(text.get(), length);
  return std::string(view.substr(view.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
}

FileError UserFile::error(const std::string& problem) const {
  return FileError(std::format("The {} file \"{}\" {}", property, path, problem));
}

}  // namespace cudavision
