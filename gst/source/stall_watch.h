// On some damage, a demuxer or a decoder stops without a word. This notices it.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "source/input.h"
#include "source/parts.h"

namespace cudavision {

// It must outlive the streaming on the pads that it is given.
class StallWatch {
 public:
  // Calls on_stall() if for that long nothing is read or put out, although downstream waits.
  // Until the first frame is out, it waits `start_factor` times as long.
  StallWatch(Seconds patience, int start_factor, std::function<void()> on_stall) {
    thread_ = std::jthread([=, this, on_stall = std::move(on_stall)](const std::stop_token& stop) {
      // Twice in a row, as downstream may have let go only a moment ago.
      for (int strikes = 0; sleep_for(patience / 2, stop);) {
        strikes = has_moved_.exchange(false) || is_excused_ || is_pushing() ? 0 : strikes + 1;
        if (strikes >= 2 * (has_started_ ? 1 : start_factor)) {
          on_stall();
          return;
        }
      }
    });
  }

  void watch_reader(GstElement* reader) {
    if (const ObjectRef<GstPad> pad = pad_of(reader, "src")) {
      add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [this](GstPadProbeInfo&) {
        has_moved_ = true;
        return GST_PAD_PROBE_OK;
      });
    }
  }

  void watch_output(GstPad* output) {
    constexpr int kAll = GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM | GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM;
    add_probe(output, kAll, [this](GstPadProbeInfo& info) {
      has_moved_ = true;
      if ((info.type & GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM) != 0) {
        // Such a query waits for downstream's queues.
        if (GST_QUERY_IS_SERIALIZED(info.data)) {
          is_excused_ = (info.type & GST_PAD_PROBE_TYPE_PUSH) != 0;
        }
      } else {
        has_started_ = has_started_ || !GST_IS_EVENT(info.data);
        is_excused_ =
            GST_IS_EVENT(info.data) && (GST_EVENT_TYPE(info.data) == GST_EVENT_EOS ||
                                        GST_EVENT_TYPE(info.data) == GST_EVENT_SEGMENT_DONE);
      }
      return GST_PAD_PROBE_OK;
    });
    output_ = output;
  }

  void halt() { thread_ = {}; }

 private:
  // An idle probe has come and gone within this call, unless the pad is in use.
  [[nodiscard]] bool is_pushing() const {
    const auto leave = [](GstPad*, GstPadProbeInfo*, gpointer) { return GST_PAD_PROBE_REMOVE; };
    return output_ != nullptr &&
           gst_pad_add_probe(output_, GST_PAD_PROBE_TYPE_IDLE, leave, nullptr, nullptr) != 0;
  }

  std::atomic<bool> has_moved_ = false;
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_excused_ = false;
  std::atomic<GstPad*> output_ = nullptr;
  std::jthread thread_;
};

}  // namespace cudavision
