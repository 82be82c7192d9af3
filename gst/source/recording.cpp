// A video or a photo, which ends. Its parts are in the bin itself, so it seeks and prerolls.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <format>
#include <ranges>

#include "common/errors.h"
#include "readers/user_file.h"
#include "source/finishing.h"
#include "source/first_track.h"
#include "source/input.h"
#include "source/parts.h"
#include "source/stall_watch.h"

namespace cudavision {
namespace {

constexpr int kPhotoFrameRate = 30;

class Recording : public Input {
 public:
  // It waits longer than for a camera, as a decoder may be slow to start beside many others. On a
  // GPU that other processes keep busy, that can take half a minute.
  explicit Recording(InputPlan plan)
      : plan_(std::move(plan)),
        stall_watch_(4 * Seconds(plan_.settings.timeout), plan_.decoding.cuda_device ? 3 : 1,
                     [this] { end_stall(); }),
        first_track_(plan_, {[this](GstElement* reader) { stall_watch_.watch_reader(reader); },
                             [this](const FirstTrack::Found& track) { return add_parts(track); },
                             [this](const std::string& problem) { fail(problem); }}) {}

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

  ObjectRef<GstPad> add_parts(const FirstTrack::Found& track) {
    std::vector<GstElement*> chain;
    if (track.is_transparent) {
      add_flattening(plan_.bin, chain);
    }
    add_finishing(plan_.bin, plan_.decoding.keeps_on_gpu, chain);
    if (track.is_still) {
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
    // A seek starts it again, also after the application has ended it.
    add_probe(last.get(), GST_PAD_PROBE_TYPE_EVENT_FLUSH, [this](GstPadProbeInfo&) {
      is_ending_ = false;
      has_sought_ = true;
      return GST_PAD_PROBE_OK;
    });
    gst_ghost_pad_set_target(GST_GHOST_PAD(plan_.output), last.get());
    std::ranges::for_each(std::views::reverse(chain), gst_element_sync_state_with_parent);
    return pad_of(chain.front(), "sink");
  }

  GstPadProbeReturn pass(GstPadProbeInfo& info) {
    if ((info.type & GST_PAD_PROBE_TYPE_BUFFER) == 0) {
      if (GST_EVENT_TYPE(info.data) == GST_EVENT_EOS && !is_ending_ && !has_sought_ &&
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
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> has_sought_ = false;  // perhaps past the end
  StallWatch stall_watch_;
  FirstTrack first_track_;
};

}  // namespace

std::unique_ptr<Input> open_recording(InputPlan plan) {
  return std::make_unique<Recording>(std::move(plan));
}

}  // namespace cudavision
