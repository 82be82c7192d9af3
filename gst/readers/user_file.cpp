#include "readers/user_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <format>
#include <fstream>

#include "readers/glib_handles.h"
#include "readers/regex.h"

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

// Text that is copied from a chat or a README comes with its fence.
std::string_view inside_fence(std::string_view text) {
  const std::vector<std::string> opening =
      Regex(R"(^\s*+(`{3,}+|~{3,}+)[\w .+-]*+(?=[\r\n]))").find(text);
  if (opening.empty()) {
    return text;
  }
  const std::string_view rest = text.substr(opening[0].size());
  const std::string_view trimmed = rest.substr(0, rest.find_last_not_of(" \t\r\n") + 1);
  return trimmed.ends_with(opening[1]) ? rest.substr(0, trimmed.size() - opening[1].size()) : text;
}

}  // namespace

std::string_view binary_form_of(std::string_view bytes) {
  constexpr std::size_t kStart = 512;
  constexpr std::array<std::pair<const char*, std::string_view>, 10> kSignatures{{
      {R"(^(\x80[\x02-\x05]|\(+[dl]p[01]\n|\(?cnumpy\.[\w.]+\n))", "a Python pickle"},
      {R"(^\x93NUMPY)", "a NumPy array (.npy)"},
      {R"(^MATLAB \d\.\d MAT-file)", "a MATLAB .mat file"},
      {R"(^\x89HDF)", "an HDF5 file"},
      {R"(^PK(\x03\x04|\x05\x06))", "a ZIP archive, such as .npz, .pt or .xlsx"},
      {R"(^\x1F\x8B)", "compressed with gzip"},
      {R"((?s)^.{257}ustar(\x00|  \x00))", "a tar archive"},
      {R"(^\x89PNG)", "a PNG image"},
      {R"(^\xFF\xD8\xFF)", "a JPEG image"},
      {R"(^%PDF-\d)", "a PDF document"},
  }};
  for (const auto& [pattern, form] : kSignatures) {
    if (!Regex(pattern).find(bytes.substr(0, kStart)).empty()) {
      return form;
    }
  }
  return {};
}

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

std::string UserFile::as_text(std::string_view bytes, std::string_view remedy) const {
  if (const std::string_view form = binary_form_of(bytes); !form.empty()) {
    throw error(std::format("is {}. {}", form, remedy));
  }
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  gsize length = 0;
  const OwnedString text(g_convert(bytes.begin(), std::ssize(bytes), "UTF-8",
                                   is_utf16 ? "UTF-16" : "UTF-8", nullptr, &length, nullptr));
  if (!text || !g_utf8_validate_len(text.get(), length, nullptr)) {
    const bool is_binary =
        std::ranges::any_of(bytes, [](std::uint8_t byte) { return byte < '\t'; });
    throw error(is_binary
                    ? std::format("is binary data, or UTF-16 with no byte-order mark. {}", remedy)
                    : "is not UTF-8 text. Save it as UTF-8.");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view view(text.get(), length);
  return std::string(
      inside_fence(view.substr(view.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0)));
}

FileError UserFile::error(const std::string& problem) const {
  return FileError(std::format("The {} file \"{}\" {}", property, path, problem));
}

}  // namespace cudavision
