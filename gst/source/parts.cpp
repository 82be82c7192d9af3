#include "source/parts.h"

#include <gst/base/gstbasesink.h>

#include <format>
#include <set>

#include "common/errors.h"
#include "core/image.h"

namespace cudavision {

bool is_installed(const char* factory) {
  return ObjectRef<GstElementFactory>(gst_element_factory_find(factory)) != nullptr;
}

GstElement* add_part(GstElement* bin, const char* factory,
                     std::initializer_list<Setting> settings) {
  GstElement* part = gst_element_factory_make(factory, nullptr);
  if (part == nullptr) {
    throw ResourceError(GST_RESOURCE_ERROR_NOT_FOUND,
                        std::format("GStreamer's element {} is not installed. `cudavision doctor` "
                                    "tells which package has it.",
                                    factory));
  }
  for (const auto& [name, value] : settings) {
    gst_util_set_object_arg(G_OBJECT(part), name, value.c_str());
  }
  gst_bin_add(GST_BIN(bin), part);
  return part;
}

void link_in_order(const std::vector<GstElement*>& parts) {
  for (std::size_t index = 1; index < parts.size(); ++index) {
    gst_element_link_pads_full(parts[index - 1], "src", parts[index], "sink",
                               GST_PAD_LINK_CHECK_NOTHING);
  }
}

ObjectRef<GstPad> pad_of(GstElement* element, const char* name) {
  return ObjectRef<GstPad>(gst_element_get_static_pad(element, name));
}

void keep_sinks_from_waiting(GstPad* source) {
  std::vector<ObjectRef<GstPad>> to_visit;
  to_visit.push_back(share_object(source));
  for (std::set<GstPad*> visited; !to_visit.empty();) {
    const ObjectRef<GstPad> peer(gst_pad_get_peer(to_visit.back().get()));
    to_visit.pop_back();
    if (!peer || !visited.insert(peer.get()).second) {
      continue;
    }
    const ObjectRef<GstObject> owner(gst_pad_get_parent(peer.get()));
    if (GST_IS_BASE_SINK(owner.get())) {
      gst_base_sink_set_async_enabled(GST_BASE_SINK(owner.get()), FALSE);
    } else if (const std::unique_ptr<GstIterator, Releaser<gst_iterator_free>> further{
                   gst_pad_iterate_internal_links(peer.get())}) {
      const auto add = [](const GValue* pad, gpointer list) {
        static_cast<decltype(to_visit)*>(list)->emplace_back(GST_PAD(g_value_dup_object(pad)));
      };
      gst_iterator_foreach(further.get(), add, &to_visit);
    }
  }
}

std::string media_type(const GstCaps* caps) {
  return caps != nullptr && gst_caps_get_size(caps) > 0
             ? gst_structure_get_name(gst_caps_get_structure(caps, 0))
             : "";
}

std::string_view text_in(const GstCaps* caps, const char* field) {
  const char* text = gst_structure_get_string(gst_caps_get_structure(caps, 0), field);
  return text != nullptr ? text : "";
}

int number_in(const GstCaps* caps, const char* field, int otherwise) {
  gst_structure_get_int(gst_caps_get_structure(caps, 0), field, &otherwise);
  return otherwise;
}

std::string text_of(GstMessage* message) {
  GError* error = nullptr;
  gchar* debug = nullptr;
  GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR
      ? gst_message_parse_error(message, &error, &debug)
      : gst_message_parse_warning(message, &error, &debug);
  const std::unique_ptr<GError, Releaser<g_error_free>> owned(error);
  const OwnedString owned_debug(debug);
  std::string text = error->message;
  if (text.ends_with('.')) {
    text.pop_back();
  }
  // The details' first line is a place in the source code.
  const std::string details = debug != nullptr ? debug : "";
  if (const std::size_t start = details.find('\n'); start != std::string::npos) {
    text += ": " + details.substr(start + 1, details.find('\n', start + 1) - start - 1);
  }
  return text;
}

void post_stream_error(GstElement* part, const std::string& text) {
  gst_element_message_full(part, GST_MESSAGE_ERROR, GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE,
                           valid_utf8(text).release(), nullptr, __FILE__, "", __LINE__);
}

void filter_messages(GstElement* part, std::function<bool(GstMessage*)> passes) {
  struct Relay {
    ObjectRef<GstBus> bins_bus;
    std::function<bool(GstMessage*)> passes;
  };
  const ObjectRef<GstBus> bus(gst_bus_new());
  gst_bus_set_sync_handler(
      bus.get(),
      [](GstBus*, GstMessage* message, gpointer data) {
        MiniRef<GstMessage> owned(message);
        if (const auto& relay = *static_cast<Relay*>(data); relay.passes(message)) {
          gst_bus_post(relay.bins_bus.get(), owned.release());
        }
        return GST_BUS_DROP;
      },
      new Relay{ObjectRef<GstBus>(gst_element_get_bus(part)), std::move(passes)},
      [](gpointer data) { delete static_cast<Relay*>(data); });
  gst_element_set_bus(part, bus.get());
}

void check_claimed_size(std::uint64_t width, std::uint64_t height) {
  if (width > kMaxDimension || height > kMaxDimension) {
    throw std::runtime_error(std::format("It is {0}x{1}, but the limit is {2}x{2}. Scale it down.",
                                         width, height, kMaxDimension));
  }
}

void append(std::string& bytes, GstBuffer* buffer, std::size_t skipped) {
  const std::size_t old_size = bytes.size();
  bytes.resize(old_size + gst_buffer_get_size(buffer) - skipped);
  gst_buffer_extract(buffer, skipped, bytes.data() + old_size, bytes.size() - old_size);
}

MiniRef<GstCaps> caps_at(GstPad* pad) {
  GstCaps* current = gst_pad_get_current_caps(pad);
  return MiniRef<GstCaps>(current != nullptr ? current : gst_pad_query_caps(pad, nullptr));
}

GstCaps* new_caps_in(const GstPadProbeInfo& info) {
  GstCaps* caps = nullptr;
  if (GST_IS_EVENT(info.data) && GST_EVENT_TYPE(info.data) == GST_EVENT_CAPS) {
    gst_event_parse_caps(GST_EVENT_CAST(info.data), &caps);
  }
  return caps;
}

void replace_event(GstPadProbeInfo& info, GstEvent* event) {
  const MiniRef<GstEvent> replaced(GST_EVENT_CAST(std::exchange(info.data, event)));
  gst_event_set_seqnum(event, gst_event_get_seqnum(replaced.get()));
}

void add_probe(GstPad* pad, int types, Probe probe) {
  gst_pad_add_probe(
      pad, static_cast<GstPadProbeType>(types),
      [](GstPad*, GstPadProbeInfo* info, gpointer data) {
        return (*static_cast<Probe*>(data))(*info);
      },
      new Probe(std::move(probe)), [](gpointer data) { delete static_cast<Probe*>(data); });
}

void amend_caps(GstPad* pad, const std::function<void(GstCaps*)>& amend) {
  const auto amended = [amend](const GstCaps* given) {
    MiniRef<GstCaps> caps(gst_caps_copy(given));
    amend(caps.get());
    return caps;
  };
  add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [amended](GstPadProbeInfo& info) {
    if (const GstCaps* given = new_caps_in(info)) {
      replace_event(info, gst_event_new_caps(amended(given).get()));
    }
    return GST_PAD_PROBE_OK;
  });
  constexpr int kUnanswered = GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH;
  add_probe(pad, kUnanswered, [pad, amended](GstPadProbeInfo& info) {
    GstQuery* query = GST_PAD_PROBE_INFO_QUERY(&info);
    if (GST_QUERY_TYPE(query) != GST_QUERY_ACCEPT_CAPS) {
      return GST_PAD_PROBE_OK;
    }
    GstCaps* given = nullptr;
    gst_query_parse_accept_caps(query, &given);
    const MiniRef<GstCaps> caps = amended(given);
    if (gst_caps_is_strictly_equal(caps.get(), given)) {
      return GST_PAD_PROBE_OK;
    }
    const auto ask =
        GST_PAD_IS_SINK(pad) ? gst_pad_query_accept_caps : gst_pad_peer_query_accept_caps;
    gst_query_set_accept_caps_result(query, ask(pad, caps.get()));
    return GST_PAD_PROBE_HANDLED;
  });
}

}  // namespace cudavision
