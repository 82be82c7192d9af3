// A C++ value as a meta, for the Scene's own files.
#pragma once

#include <gst/gst.h>

#include <array>
#include <format>
#include <memory>
#include <vector>

#include "meta/scene.h"

namespace cudavision {

// Before GStreamer 1.28.3 a plain copy, such as videorate's, loses the boxes. This puts them back.
void mend_plain_copy(GstBuffer* from, GstBuffer* to);

// The tracks of the last cudatrack that have one of these objects, each with its index.
std::vector<Track> shown_tracks(GstBuffer* buffer, const std::vector<SceneObject>& objects);

// Record has a `kMetaName`. The copies of a buffer share it, so it is replaced and never changed.
// The meta has no tags, so that it outlasts the elements that drop the analytics.
template <class Record>
class RecordMeta {
 public:
  using Shared = std::shared_ptr<const Record>;

  static void add(GstBuffer* buffer, Record record) {
    Shared shared = std::make_shared<const Record>(std::move(record));
    gst_buffer_add_meta(buffer, info(), &shared);
  }

  // In the order in which they were added.
  static std::vector<Shared*> all_on(GstBuffer* buffer) {
    std::vector<Shared*> records;
    gpointer position = nullptr;
    while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &position, info()->api)) {
      records.push_back(&record_in(meta));
    }
    return records;
  }

 private:
  struct Meta {
    GstMeta parent;
    Shared record;
  };

  static Shared& record_in(GstMeta* meta) { return reinterpret_cast<Meta*>(meta)->record; }

  static const GstMetaInfo* info() {
    static std::array<const char*, 1> no_tags{};
    static const GstMetaInfo* const registered = gst_meta_register(
        gst_meta_api_type_register(std::format("{}API", Record::kMetaName).c_str(), no_tags.data()),
        Record::kMetaName, sizeof(Meta),
        [](GstMeta* meta, gpointer record, GstBuffer* /*buffer*/) -> gboolean {
          std::construct_at(&record_in(meta), *static_cast<const Shared*>(record));
          return TRUE;
        },
        [](GstMeta* meta, GstBuffer* /*buffer*/) { std::destroy_at(&record_in(meta)); },
        [](GstBuffer* to, GstMeta* meta, GstBuffer* from, GQuark /*kind*/,
           gpointer /*data*/) -> gboolean {
          mend_plain_copy(from, to);  // the analytics come first, so they have been copied by now
          return gst_buffer_add_meta(to, meta->info, &record_in(meta)) != nullptr;
        });
    return registered;
  }
};

// Scalers copy such a meta as it is, so a box in it goes with the size of its frame.
inline Box rescaled(const Box& box, Size from, Size to) {
  if (from == to || from == Size{} || to == Size{}) {
    return box;
  }
  const auto x = [&](double value) { return static_cast<int>(value * to.width / from.width); };
  const auto y = [&](double value) { return static_cast<int>(value * to.height / from.height); };
  return {x(box.left), y(box.top), x(box.right), y(box.bottom)};
}

}  // namespace cudavision
