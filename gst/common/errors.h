// Exceptions, and their way onto the bus.
#pragma once

#include <gst/gst.h>

#include <source_location>
#include <stdexcept>
#include <string>

namespace cudavision {

// An error about a device or an output, which is posted as a FileError is. Of other exceptions,
// std::invalid_argument is posted as bad settings and the rest as a library's failure. The text
// names the cause and the remedy.
class ResourceError : public std::runtime_error {
 public:
  ResourceError(GstResourceError code, const std::string& text)
      : std::runtime_error(text), code_(code) {}
  [[nodiscard]] GstResourceError code() const { return code_; }

 private:
  GstResourceError code_;
};

void post_error(GstElement* element, const std::exception& error, std::source_location where);
void post_warning(GstElement* element, const std::string& text,
                  std::source_location where = std::source_location::current());
void post_advice(GstElement* element, const std::string& text,
                 std::source_location where = std::source_location::current());

// No exception may unwind through GStreamer's C code. Returns whether `body` finished.
template <class Body>
bool reporting_errors(void* element, const Body& body,
                      std::source_location where = std::source_location::current()) {
  try {
    body();
    return true;
  } catch (const std::exception& error) {
    post_error(GST_ELEMENT_CAST(element), error, where);
    return false;
  }
}

}  // namespace cudavision
