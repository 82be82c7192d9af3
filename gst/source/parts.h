// Makes stock elements, and joins them to our code.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/handles.h"

namespace cudavision {

using Setting = std::pair<const char*, std::string>;

bool is_installed(const char* factory);

// The bin owns the new element. Throws an error that names the element if it is not installed.
GstElement* add_part(GstElement* bin, const char* factory,
                     std::initializer_list<Setting> settings = {});

void link_in_order(const std::vector<GstElement*>& parts);

ObjectRef<GstPad> pad_of(GstElement* element, const char* name);

// Sets async=false on every sink that a source pad leads to.
void keep_sinks_from_waiting(GstPad* source);

// Such as "video/x-h264". Empty for empty or any caps.
std::string media_type(const GstCaps* caps);

// A field of the caps' first structure. The text is empty if there is no such field.
std::string_view text_in(const GstCaps* caps, const char* field);
int number_in(const GstCaps* caps, const char* field, int otherwise);

// The text of an error or a warning, with the part of its details that users can read.
std::string text_of(GstMessage* message);

// As a part's own error, which cudaurisrc then gives the input's name.
void post_stream_error(GstElement* part, const std::string& text);

// A part's message reaches its bin only if `passes` says so.
void filter_messages(GstElement* part, std::function<bool(GstMessage*)> passes);

// Throws if a header claims a size over the limit of a frame.
void check_claimed_size(std::uint64_t width, std::uint64_t height);

void append(std::string& bytes, GstBuffer* buffer, std::size_t skipped = 0);

// Those that it has, or else those that it could have.
MiniRef<GstCaps> caps_at(GstPad* pad);

// The caps of a probe's caps event, which owns them. Null for any other data.
GstCaps* new_caps_in(const GstPadProbeInfo& info);

// Puts `event` in the place of a probe's own.
void replace_event(GstPadProbeInfo& info, GstEvent* event);

using Probe = std::function<GstPadProbeReturn(GstPadProbeInfo& info)>;
void add_probe(GstPad* pad, int types, Probe probe);

// Lets `amend` change a copy of all caps that pass a pad, or that are asked about through it.
void amend_caps(GstPad* pad, const std::function<void(GstCaps*)>& amend);

// `handler` takes the signal's Arguments after the emitter. It must not throw.
template <class... Arguments, class Handler>
void on_signal(gpointer emitter, const char* signal, Handler handler) {
  const auto call = +[](gpointer, Arguments... arguments, gpointer data) {
    return (*static_cast<Handler*>(data))(arguments...);
  };
  g_signal_connect_data(
      emitter, signal, G_CALLBACK(call), new Handler(std::move(handler)),
      [](gpointer data, GClosure*) { delete static_cast<Handler*>(data); }, G_CONNECT_DEFAULT);
}

}  // namespace cudavision
