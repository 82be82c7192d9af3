#include "classify/files.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <format>
#include <fstream>

#include "common/errors.h"
#include "common/handles.h"

namespace cudavision {
namespace {

constexpr std::size_t kMaxLabelFileBytes = std::size_t{16} << 20;

std::string as_utf8(const std::string& bytes, const std::string& path) {
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  gsize length = 0;
  const OwnedString text(g_convert(bytes.data(), std::ssize(bytes), "UTF-8",
                                   is_utf16 ? "UTF-16" : "UTF-8", nullptr, &length, nullptr));
  if (!text || !g_utf8_validate_len(text.get(), length, nullptr)) {
    throw ResourceError(GST_RESOURCE_ERROR_READ,
                        std::format("The labels file \"{}\" is not UTF-8 text. Save it as UTF-8, "
                                    "with one label a line.",
                                    path));
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view view(text.get(), length);
  return std::string(view.substr(view.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
}

}  // namespace

std::string read_start(const char* property, const std::string& path, std::size_t bytes) {
  const auto failure = [&](GstResourceError code, const std::string& reason) {
    return ResourceError(code, std::format("The {0} file \"{1}\" cannot be read: {2}. Check the "
                                           "path in the `{0}` property.",
                                           property, path, reason));
  };
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    throw error ? failure(GST_RESOURCE_ERROR_NOT_FOUND, error.message())
                : failure(GST_RESOURCE_ERROR_OPEN_READ, "it is a folder or a device");
  }
  std::ifstream file(path, std::ios::binary);
  std::string content(std::min<std::uintmax_t>(bytes, std::filesystem::file_size(path)), '\0');
  if (!file.read(content.data(), std::ssize(content))) {
    throw failure(GST_RESOURCE_ERROR_OPEN_READ, g_strerror(errno));
  }
  return content;
}

std::vector<std::string> read_labels(const std::string& path) {
  const std::string bytes = read_start("labels", path, kMaxLabelFileBytes + 1);
  if (bytes.size() > kMaxLabelFileBytes) {
    throw ResourceError(GST_RESOURCE_ERROR_READ,
                        std::format("The labels file \"{}\" is over the limit of {} MiB. It should "
                                    "be text, with one label a line.",
                                    path, kMaxLabelFileBytes >> 20));
  }
  const std::string text = as_utf8(bytes, path);
  std::vector<std::string> labels;
  constexpr const char* kSpace = " \t\r\n";
  for (std::size_t begin = text.find_first_not_of(kSpace); begin != std::string::npos;) {
    const std::size_t line_end = text.find_first_of("\r\n", begin);
    labels.push_back(text.substr(begin, text.find_last_not_of(kSpace, line_end) + 1 - begin));
    begin = text.find_first_not_of(kSpace, line_end);
  }
  return labels;
}

}  // namespace cudavision
