// How a detector learns that a tracker after it wants weak boxes: by a query that it sends
// downstream. An Annotator answers it once it has called ask_for_weak_boxes().
#pragma once

#include <algorithm>

#include "common/handles.h"

namespace cudavision {

inline constexpr const char* kWeakBoxesQuery = "cudavision-weak-boxes";

// The least confidence that anyone after the element wants, or 1.
inline double weakest_wanted_after(GstElement* element) {
  double weakest = 1;
  const MiniRef<GstQuery> query(gst_query_new_custom(
      GST_QUERY_CUSTOM,
      gst_structure_new(kWeakBoxesQuery, "confidence", G_TYPE_DOUBLE, weakest, nullptr)));
  const ObjectRef<GstPad> source(gst_element_get_static_pad(element, "src"));
  gst_pad_peer_query(source.get(), query.get());
  gst_structure_get_double(gst_query_get_structure(query.get()), "confidence", &weakest);
  return weakest;
}

// Leaves any other query alone. The caller passes it on as unanswered, since a tee asks no further
// branch once one has answered.
inline void note_weakest_wanted(GstQuery* query, double confidence) {
  const GstStructure* fields = gst_query_get_structure(query);
  double weakest = 1;
  if (fields != nullptr && gst_structure_has_name(fields, kWeakBoxesQuery) &&
      gst_structure_get_double(fields, "confidence", &weakest)) {
    gst_structure_set(gst_query_writable_structure(query), "confidence", G_TYPE_DOUBLE,
                      std::min(weakest, confidence), nullptr);
  }
}

}  // namespace cudavision
