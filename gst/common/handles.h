// Owning pointers for GStreamer's objects.
#pragma once

#include <gst/gst.h>

#include "readers/glib_handles.h"

namespace cudavision {

// Buffers, caps, messages, queries and CUDA streams.
struct MiniObjectReleaser {
  void operator()(void* object) const { gst_mini_object_unref(GST_MINI_OBJECT_CAST(object)); }
};

template <class T>
using MiniRef = std::unique_ptr<T, MiniObjectReleaser>;
template <class T>
using ObjectRef = std::unique_ptr<T, Releaser<gst_object_unref>>;
using OwnedStructure = std::unique_ptr<GstStructure, Releaser<gst_structure_free>>;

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
