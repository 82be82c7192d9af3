#include "gpu/neighbours.h"

#include <deque>
#include <set>

#include "common/handles.h"

namespace cudavision {
namespace {

using PadQueue = std::deque<ObjectRef<GstPad>>;

// The unsigned ones of nvcodec's decoders and encoders do not tell whether anyone has chosen.
int device_named_by(GstElement* element) {
  const GParamSpec* spec =
      g_object_class_find_property(G_OBJECT_GET_CLASS(element), "cuda-device-id");
  int device = -1;
  if (spec != nullptr && spec->value_type == G_TYPE_INT) {
    g_object_get(element, spec->name, &device, nullptr);
  }
  return device;
}

// Takes over the iterator. Pads that face upstream go to the front.
void enqueue_pads(GstIterator* pads, PadQueue& queue) {
  const auto enqueue = [](const GValue* value, gpointer data) {
    ObjectRef<GstPad> pad(GST_PAD(g_value_dup_object(value)));
    auto& to = *static_cast<PadQueue*>(data);
    to.insert(GST_PAD_IS_SINK(pad.get()) ? to.begin() : to.end(), std::move(pad));
  };
  if (const std::unique_ptr<GstIterator, Releaser<gst_iterator_free>> owned{pads}) {
    gst_iterator_foreach(pads, enqueue, &queue);
  }
}

}  // namespace

int device_named_near(GstElement* element) {
  PadQueue queue;
  enqueue_pads(gst_element_iterate_pads(element), queue);
  for (std::set<GstPad*> visited; !queue.empty();) {
    const ObjectRef<GstPad> peer(gst_pad_get_peer(queue.front().get()));
    queue.pop_front();
    if (!peer || !visited.insert(peer.get()).second) {
      continue;
    }
    if (const ObjectRef<GstElement> neighbour{gst_pad_get_parent_element(peer.get())}) {
      if (const int device = device_named_by(neighbour.get()); device >= 0) {
        return device;
      }
      enqueue_pads(gst_element_iterate_pads(neighbour.get()), queue);
    }
    if (GST_IS_PROXY_PAD(peer.get())) {  // which leads into a bin, or out of one
      enqueue_pads(gst_pad_iterate_internal_links(peer.get()), queue);
    }
  }
  return -1;
}

}  // namespace cudavision
