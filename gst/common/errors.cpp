#include "common/errors.h"

#include "common/handles.h"
#include "readers/user_file.h"

namespace cudavision {
namespace {

void post(GstElement* element, GstMessageType type, GQuark domain, int code, const char* text,
          std::source_location where) {
  // File names need not be UTF-8, but messages must be.
  gst_element_message_full(element, type, domain, code, valid_utf8(text).release(), nullptr,
                           where.file_name(), where.function_name(),
                           static_cast<int>(where.line()));
}

}  // namespace

void post_error(GstElement* element, const std::exception& error, std::source_location where) {
  if (const auto* resource = dynamic_cast<const ResourceError*>(&error)) {
    post(element, GST_MESSAGE_ERROR, GST_RESOURCE_ERROR, resource->code(), error.what(), where);
    return;
  }
  if (const auto* file = dynamic_cast<const FileError*>(&error)) {
    const GstResourceError code =
        file->kind == FileError::Kind::kMissing      ? GST_RESOURCE_ERROR_NOT_FOUND
        : file->kind == FileError::Kind::kUnreadable ? GST_RESOURCE_ERROR_OPEN_READ
                                                     : GST_RESOURCE_ERROR_READ;
    post(element, GST_MESSAGE_ERROR, GST_RESOURCE_ERROR, code, error.what(), where);
    return;
  }
  const bool is_settings = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
  post(element, GST_MESSAGE_ERROR, GST_LIBRARY_ERROR,
       is_settings ? GST_LIBRARY_ERROR_SETTINGS : GST_LIBRARY_ERROR_FAILED, error.what(), where);
}

void post_warning(GstElement* element, const std::string& text, std::source_location where) {
  post(element, GST_MESSAGE_WARNING, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS, text.c_str(),
       where);
}

// Of such a message, gst-launch-1.0 prints only the details.
void post_advice(GstElement* element, const std::string& text, std::source_location where) {
  gst_element_message_full(element, GST_MESSAGE_INFO, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS,
                           valid_utf8(text).release(), valid_utf8(text).release(),
                           where.file_name(), where.function_name(),
                           static_cast<int>(where.line()));
}

}  // namespace cudavision
