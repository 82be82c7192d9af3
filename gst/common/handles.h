// Owning pointers for GLib's and GStreamer's objects.
#pragma once

#include <gst/gst.h>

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

// Buffers, caps, messages, queries and CUDA streams.
struct MiniObjectReleaser {
  void operator()(void* object) const { gst_mini_object_unref(GST_MINI_OBJECT_CAST(object)); }
};

template <class T>
using MiniRef = std::unique_ptr<T, MiniObjectReleaser>;
template <class T>
using ObjectRef = std::unique_ptr<T, Releaser<gst_object_unref>>;
using OwnedStructure = std::unique_ptr<GstStructure, Releaser<gst_structure_free>>;
using OwnedString = std::unique_ptr<gchar, Releaser<g_free>>;

// File names and users' text need not be UTF-8, but GStreamer's and Pango's strings must be.
inline OwnedString valid_utf8(const std::string& text) {
  return OwnedString(g_utf8_make_valid(text.c_str(), -1));
}

// These add a reference, where the constructors take over the caller's.
template <class T>
MiniRef<T> share_mini_object(T* object) {
  return MiniRef<T>(reinterpret_cast<T*>(gst_mini_object_ref(GST_MINI_OBJECT_CAST(object))));
}

template <class T>
ObjectRef<T> share_object(T* object) {
  return ObjectRef<T>(object != nullptr ? static_cast<T*>(gst_object_ref(object)) : nullptr);
}

}  // namespace cudavision
