// A video or a photo, which ends. Its parts are in the bin itself, so it seeks and prerolls.
#include <gst/video/video.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <format>
#include <ranges>

#include "common/errors.h"
#include "readers/user_file.h"
#include "source/finishing.h"
#include "source/input.h"
#include "source/parts.h"
#include "source/stall_watch.h"

namespace cudavision {
namespace {

constexpr int kPhotoFrameRate = 30;

bool has_alpha(GstCaps* caps) {
  GstVideoInfo info;
  return gst_caps_is_fixed(caps) && gst_video_info_from_caps(&info, caps) &&
         GST_VIDEO_INFO_HAS_ALPHA(&info);
}

class Recording : public Input {
 public:
  // It waits longer than for a camera, as a decoder may be slow to start beside many others.
  explicit Recording(InputPlan plan)
      : plan_(std::move(plan)),
        stall_watch_(4 * Seconds(plan_.settings.timeout), [this] { end_stall(); }) {
    GstElement* decoder = nullptr;
    if (plan_.address.kind == Address::Kind::kFile) {
      if (const UserFile file{"uri", plan_.address.path}; file.read_start(1).empty()) {
        throw file.error("is empty.");
      }
      GstElement* reader = add_part(plan_.bin, "filesrc");
      g_object_set(reader, "location", plan_.address.path.c_str(), nullptr);
      decoder = add_part(plan_.bin, "decodebin");
      link_in_order({reader, decoder});
      stall_watch_.watch_reader(reader);
    } else {
      decoder = add_part(plan_.bin, "uridecodebin");
      g_object_set(decoder, "uri", plan_.address.uri.c_str(), nullptr);
      on_signal<GstElement*>(decoder, "source-setup",
                             [this](GstElement* reader) { stall_watch_.watch_reader(reader); });
    }
    on_signal<GstPad*, GstCaps*>(decoder, "autoplug-continue", [this](GstPad*, GstCaps* caps) {
      if (!has_type_.exchange(true)) {
        is_photo_ = media_type(caps).starts_with("image/");
      }
      return TRUE;
    });
    plan_.decoding.steer(decoder, plan_.bin);
    on_signal<GstPad*>(decoder, "pad-added",
                       [this](GstPad* pad) { reporting_errors(plan_.bin, [&] { take(pad); }); });
    on_signal<>(decoder, "no-more-pads", [this] {
      if (head_ == nullptr) {
        fail("has no video that can be decoded. `cudavision doctor` lists the decoders.");
      }
    });
  }

  // A demuxer or imagefreeze would go on, whatever is sent to the source before it.
  void end() override { is_ending_ = true; }

  void halt() override { stall_watch_.halt(); }

 private:
  void end_stall() const {
    is_ending_ ? static_cast<void>(gst_pad_push_event(plan_.output, gst_event_new_eos()))
               : fail("gives no further frame, and no end. It may be damaged or cut off.");
  }

  void fail(const std::string& problem) const {
    reporting_errors(plan_.bin, [&] { throw UserFile{"uri", plan_.address.shown}.error(problem); });
  }

  void take(GstPad* pad) {
    MiniRef<GstCaps> caps(gst_pad_get_current_caps(pad));
    if (!caps) {
      caps.reset(gst_pad_query_caps(pad, nullptr));
    }
    if (media_type(caps.get()) != "video/x-raw") {
      return;
    }
    if (head_ == nullptr) {
      add_parts(is_photo_ && has_alpha(caps.get()));
    }
    // It fails for all but the first video track.
    gst_pad_link_full(pad, pad_of(head_, "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
  }

  void add_parts(bool flattens) {
    std::vector<GstElement*> chain;
    if (flattens) {
      add_flattening(plan_.bin, chain);
    }
    add_finishing(plan_.bin, plan_.decoding.keeps_on_gpu, chain);
    if (is_photo_) {
      const long frames = std::max(std::lround(plan_.settings.duration * kPhotoFrameRate), 1L);
      chain.push_back(
          add_part(plan_.bin, "imagefreeze", {{"num-buffers", std::to_string(frames)}}));
      chain.push_back(
          add_part(plan_.bin, "capsfilter",
                   {{"caps", std::format("video/x-raw(ANY),framerate={}/1", kPhotoFrameRate)}}));
    }
    link_in_order(chain);
    const ObjectRef<GstPad> last = pad_of(chain.back(), "src");
    stall_watch_.watch_output(last.get());
    add_probe(last.get(), GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
              [this](GstPadProbeInfo& info) { return pass(info); });
    gst_ghost_pad_set_target(GST_GHOST_PAD(plan_.output), last.get());
    std::ranges::for_each(std::views::reverse(chain), gst_element_sync_state_with_parent);
    head_ = chain.front();
  }

  GstPadProbeReturn pass(GstPadProbeInfo& info) {
    if ((info.type & GST_PAD_PROBE_TYPE_BUFFER) == 0) {
      if (GST_EVENT_TYPE(info.data) == GST_EVENT_EOS && !is_ending_ &&
          plan_.stats->read().frames == 0) {
        fail("has no frame that can be decoded. It may be cut short or damaged.");
        return GST_PAD_PROBE_DROP;
      }
      return GST_PAD_PROBE_OK;
    }
    if (is_ending_) {
      gst_pad_push_event(plan_.output, gst_event_new_eos());
      gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(&info));
      GST_PAD_PROBE_INFO_FLOW_RETURN(&info) = GST_FLOW_EOS;
      return GST_PAD_PROBE_HANDLED;
    }
    plan_.stats->count_frame(0);
    return GST_PAD_PROBE_OK;
  }

  InputPlan plan_;
  std::atomic<GstElement*> head_ = nullptr;
  std::atomic<bool> has_type_ = false;
  std::atomic<bool> is_photo_ = false;
  std::atomic<bool> is_ending_ = false;
  StallWatch stall_watch_;
};

}  // namespace

std::unique_ptr<Input> open_recording(InputPlan plan) {
  return std::make_unique<Recording>(std::move(plan));
}

}  // namespace cudavision
