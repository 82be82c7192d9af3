#include "source/tracks.h"

#include "readers/regex.h"

namespace cudavision {
namespace {

// Whether `test` holds for any element of those types that takes the caps.
template <class Test>
bool any_taker(const GstCaps* caps, GstElementFactoryListType types, const Test& test) {
  const std::unique_ptr<GList, Releaser<gst_plugin_feature_list_free>> all(
      gst_element_factory_list_get_elements(types, GST_RANK_MARGINAL));
  for (const GList* each = all.get(); each != nullptr; each = each->next) {
    auto* factory = GST_ELEMENT_FACTORY(each->data);
    if (gst_element_factory_can_sink_any_caps(factory, caps) && test(factory)) {
      return true;
    }
  }
  return false;
}

// parsebin also gives out a container that it cannot open.
bool may_hold_video(const std::string& type) {
  return Regex("^(audio|text|closedcaption|subpicture|meta)/").find(type).empty();
}

// A demuxer counts, as RTP can carry a transport stream.
bool has_decoder_for(const GstCaps* caps, bool has_gpu) {
  return media_type(caps) == "video/x-raw" ||
         any_taker(caps, GST_ELEMENT_FACTORY_TYPE_DECODER | GST_ELEMENT_FACTORY_TYPE_DEMUXER,
                   [&](GstElementFactory* factory) { return has_gpu || !is_nvidias(factory); });
}

bool has_decoder_for_rtp(const GstCaps* caps, bool has_gpu) {
  return any_taker(caps, GST_ELEMENT_FACTORY_TYPE_DEPAYLOADER, [&](GstElementFactory* factory) {
    for (const GList* each = gst_element_factory_get_static_pad_templates(factory); each != nullptr;
         each = each->next) {
      auto* pad = static_cast<GstStaticPadTemplate*>(each->data);
      if (pad->direction == GST_PAD_SRC) {
        return has_decoder_for(MiniRef<GstCaps>(gst_static_pad_template_get_caps(pad)).get(),
                               has_gpu);
      }
    }
    return false;
  });
}

}  // namespace

bool Tracks::suits(const GstCaps* caps) {
  std::string codec = media_type(caps);
  bool is_video = may_hold_video(codec);
  bool is_suitable = false;
  if (codec.starts_with("application/x-") &&
      gst_structure_has_field(gst_caps_get_structure(caps, 0), "media")) {
    const MiniRef<GstCaps> rtp(gst_caps_copy(caps));
    GstStructure* fields = gst_caps_get_structure(rtp.get(), 0);
    gst_structure_set_name(fields, "application/x-rtp");  // also for SRTP
    is_video = g_strcmp0(gst_structure_get_string(fields, "media"), "video") == 0;
    is_suitable = is_video && has_decoder_for_rtp(rtp.get(), has_gpu_);
    const char* name = gst_structure_get_string(fields, "encoding-name");
    codec = name != nullptr ? name : codec;
  } else if (codec.starts_with("video/") || codec.starts_with("image/")) {
    // By the codec alone, as a parser can change the rest.
    const MiniRef<GstCaps> plain(gst_caps_new_empty_simple(codec.c_str()));
    is_suitable = has_decoder_for(plain.get(), has_gpu_);
  }
  const std::scoped_lock lock(mutex_);
  has_any_ = true;
  has_suitable_ = has_suitable_ || is_suitable;
  if (is_video && !is_suitable) {
    undecodable_.insert(codec);
  }
  return is_suitable;
}

GstElement* Tracks::add_parser(GstElement* pipeline, GstElement* next) {
  GstElement* parser = add_part(pipeline, "parsebin");
  on_signal<GstPad*>(parser, "pad-added", [=, this](GstPad* pad) {
    const MiniRef<GstCaps> caps = caps_at(pad);
    if (!suits(caps.get()) || gst_pad_link_full(pad, pad_of(next, "sink").get(),
                                                GST_PAD_LINK_CHECK_NOTHING) != GST_PAD_LINK_OK) {
      // Left unlinked, sound that comes before the video would stop the demuxer.
      add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST,
                [](GstPadProbeInfo&) { return GST_PAD_PROBE_DROP; });
    }
  });
  on_signal<GstPad*, GstCaps*>(parser, "unknown-type", [this](GstPad*, GstCaps* caps) {
    const std::scoped_lock lock(mutex_);
    has_any_ = true;
    if (may_hold_video(media_type(caps))) {
      undecodable_.insert(media_type(caps));
    }
  });
  return parser;
}

std::optional<Loss> Tracks::lack() const {
  const std::scoped_lock lock(mutex_);
  if (!has_any_ || has_suitable_) {
    return std::nullopt;
  }
  return Loss{undecodable_.empty() ? "has no video at this path."
                                   : "sends " + without_decoder(undecodable_)};
}

}  // namespace cudavision
