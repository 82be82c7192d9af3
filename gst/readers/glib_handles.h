// Owning pointers for what C libraries allocate.
#pragma once

#include <glib.h>

#include <memory>
#include <string>

namespace cudavision {

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    kRelease(handle);
  }
};

// A base for what owns a resource, or is pointed to by others.
struct NoCopy {
  NoCopy() = default;
  NoCopy(const NoCopy&) = delete;
  NoCopy& operator=(const NoCopy&) = delete;
};

using OwnedString = std::unique_ptr<gchar, Releaser<g_free>>;

// File names and users' text need not be UTF-8, but GStreamer's and Pango's strings must be.
inline OwnedString valid_utf8(const std::string& text) {
  return OwnedString(g_utf8_make_valid(text.c_str(), -1));
}

}  // namespace cudavision
